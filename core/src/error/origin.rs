//! Where an error comes from: which of a call's two stores, and which failure of that store.

use alloc::boxed::Box;
#[cfg(target_has_atomic = "ptr")]
use alloc::sync::Arc;
use core::error::Error;
use core::panic::{RefUnwindSafe, UnwindSafe};

/// One of the two stores of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The store that the call was made on: a sink's output, or what a copy comes from.
    Own,
    /// The store that was passed to it: a sink's state, or where a copy goes.
    Other,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Origin {
    pub side: Option<Side>,
    pub store_message: Option<Box<str>>,
    pub source: Source,
}

/// Two errors that say the same are equal, wherever they come from.
impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Origin {}

/// A store's own error, which the copies of ours share.
#[derive(Clone, Debug, Default)]
pub(crate) struct Source(
    #[cfg(target_has_atomic = "ptr")] pub Option<Arc<dyn Error + Send + Sync>>,
);

impl Source {
    pub fn get(&self) -> Option<&(dyn Error + 'static)> {
        #[cfg(target_has_atomic = "ptr")]
        return self.0.as_deref().map(|source| source as _);
        #[cfg(not(target_has_atomic = "ptr"))]
        None
    }
}

impl PartialEq for Source {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Source {}

// It is only ever read.
impl UnwindSafe for Source {}
impl RefUnwindSafe for Source {}
