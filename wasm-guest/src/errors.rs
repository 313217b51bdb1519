//! The core's errors as the WIT has them.

use crate::bindings::exports::onceward::core::writer as wit;
use alloc::string::{String, ToString};
use core::cell::RefCell;
use onceward_core::checkpoint;
use onceward_core::{Code, Error, Kind, Result, Side};

/// The `error` record cannot gain a field without breaking the hosts that read it.
static LAST_ORIGIN: Unshared<RefCell<wit::ErrorOrigin>> =
    Unshared(RefCell::new(wit::ErrorOrigin { in_other_store: false, store_message: None }));

struct Unshared<T>(T);

// SAFETY: a component has one thread.
unsafe impl<T> Sync for Unshared<T> {}

pub fn last_origin() -> wit::ErrorOrigin {
    LAST_ORIGIN.0.borrow().clone()
}

/// A name that is no code of ours says nothing of a loss.
pub fn confirm_failure(code: &str, look: impl FnOnce() -> Result<()>) -> Result<(), wit::Error> {
    let code = Code::from_name(code).unwrap_or(Code::StoreFailed);
    Ok(checkpoint::confirm_failure(code, look)?)
}

impl From<Error> for wit::Error {
    fn from(error: Error) -> Self {
        LAST_ORIGIN.0.replace(wit::ErrorOrigin {
            in_other_store: error.side() == Side::Other,
            store_message: error.store_message().map(String::from),
        });
        Self {
            kind: match error.kind() {
                Kind::Invalid => wit::ErrorKind::Invalid,
                Kind::Unavailable => wit::ErrorKind::Unavailable,
                Kind::Refused => wit::ErrorKind::Refused,
                Kind::Damaged => wit::ErrorKind::Damaged,
                Kind::Conflict => wit::ErrorKind::Conflict,
                Kind::Fenced => wit::ErrorKind::Fenced,
                Kind::Indeterminate => wit::ErrorKind::Indeterminate,
            },
            code: error.code().as_str().into(),
            object: error.object().into(),
            values: error.expected().zip(error.found()),
            cause: error.cause().into(),
            message: error.message().to_string(),
            remedy: error.code().remedy().into(),
        }
    }
}
