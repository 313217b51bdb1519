//! Ending a call from another thread.

use crate::arguments::give;
use std::cell::RefCell;

thread_local!(static ATTACHED: RefCell<Option<onceward::Cancel>> = const { RefCell::new(None) });

/// A token that ends calls. Threads can share it.
pub struct Cancel(onceward::Cancel);

pub fn attached() -> Option<onceward::Cancel> {
    // A call may come while its thread ends.
    ATTACHED.try_with(|token| token.borrow().clone()).unwrap_or_default()
}

/// A new token. This cannot fail.
#[unsafe(no_mangle)]
extern "C" fn onceward_cancel_new() -> *mut Cancel {
    give(Cancel(onceward::Cancel::new()))
}

/// Ties the calls that this thread makes from now on to a token, or with NULL to none. The token may be freed while
/// it is attached.
#[unsafe(no_mangle)]
extern "C" fn onceward_cancel_attach(cancel: Option<&Cancel>) {
    let _ = ATTACHED.try_with(|token| token.replace(cancel.map(|cancel| cancel.0.clone())));
}

/// From now on, the token's calls fail with "interrupted" in place of using or waiting for a store. That is as
/// harmless as a crash. Any thread may call this, and so may a signal handler.
#[unsafe(no_mangle)]
extern "C" fn onceward_cancel_trigger(cancel: Option<&Cancel>) {
    if let Some(cancel) = cancel {
        cancel.0.abort();
    }
}

/// Frees a token.
#[unsafe(no_mangle)]
extern "C" fn onceward_cancel_free(cancel: Option<Box<Cancel>>) {
    drop(cancel);
}
