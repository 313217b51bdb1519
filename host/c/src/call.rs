//! The boundary: a token ends a call, and an error or a panic becomes a value.

use crate::cancel;
use crate::error::Failure;
use onceward::binding::panicked;
use onceward::{Code, Error, Kind, Result};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The body of every function that can fail.
pub fn call(work: impl FnOnce() -> Result<()>) -> *mut Failure {
    let outcome = catch_unwind(AssertUnwindSafe(|| match cancel::attached() {
        Some(token) => token.run(work).map_err(|error| explain(error, &token)),
        None => work(),
    }));
    match outcome.unwrap_or_else(|panic| Err(panicked(&*panic))) {
        Ok(()) => std::ptr::null_mut(),
        Err(error) => Failure::give(&error),
    }
}

/// The body of every function that frees. A value may reach its store as it goes.
pub fn free<T>(object: Option<Box<T>>) {
    let _ = catch_unwind(AssertUnwindSafe(|| match cancel::attached() {
        Some(token) => token.run(|| drop(object)),
        None => drop(object),
    }));
}

fn explain(error: Error, token: &onceward::Cancel) -> Error {
    if token.is_cancelled() && error.kind() == Kind::Unavailable {
        return Error::new(Code::Interrupted, error.object());
    }
    error
}
