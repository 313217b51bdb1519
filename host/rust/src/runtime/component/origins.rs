//! Where an error comes from. Only words cross the component's boundary, so a store's own errors wait here.

use super::embed::writer::ErrorOrigin;
use crate::Error;
use crate::store::StoreError;
use onceward_core::Side;
use std::cell::RefCell;
use std::collections::VecDeque;

/// A call may meet many failures that it expects, such as names that are free.
const MOST_KEPT: usize = 16;

thread_local! {
    /// Those of the running call, newest first. The component calls a store on its caller's thread.
    static FAILURES: RefCell<VecDeque<StoreError>> = const { RefCell::new(VecDeque::new()) };
}

pub(super) fn remember(failure: &StoreError) {
    if std::error::Error::source(failure).is_none() {
        return;
    }
    // Dropped outside the borrow, since a store's error may run any code.
    let _oldest = FAILURES.try_with(|failures| {
        let mut failures = failures.borrow_mut();
        failures.push_front(failure.clone());
        (failures.len() > MOST_KEPT).then(|| failures.pop_back())
    });
}

/// Runs a call, and gives the store's failures in it. A store may itself make such calls.
pub(super) fn collect<T>(call: impl FnOnce() -> T) -> (T, VecDeque<StoreError>) {
    let swap = |with| FAILURES.try_with(|failures| failures.replace(with)).unwrap_or_default();
    let outer = swap(VecDeque::new());
    let result = call();
    (result, swap(outer))
}

pub(super) fn restore(
    mut error: Error,
    origin: &ErrorOrigin,
    failures: &VecDeque<StoreError>,
) -> Error {
    if origin.in_other_store {
        error = error.on(Side::Other);
    }
    let message = origin.store_message.as_deref();
    match failures.iter().find(|failure| Some(failure.message()) == message) {
        Some(failure) => failure.as_origin_of(error),
        None => error,
    }
}
