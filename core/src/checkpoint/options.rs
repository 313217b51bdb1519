//! How a store is taken over.

use crate::{Code, Error};

/// Settings for taking a store over.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct JobOptions {
    /// See [`retain`](Self::retain()).
    pub retain: Option<u32>,
    /// See [`assume_published`](Self::assume_published()).
    pub assume_published: bool,
    /// For a job that saves at once: on an object store, the takeover leaves its cleanup to that save.
    #[doc(hidden)]
    pub defer_cleanup: bool,
    /// The takeover publishes nothing, and leaves the pending files to its caller.
    #[cfg(feature = "alloc")]
    pub(crate) holds_pending: bool,
}

impl JobOptions {
    /// The store's own retention, and no assumptions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the last `count` checkpoints, from the next save on. The store remembers it; a new one keeps 3.
    #[must_use]
    pub const fn retain(mut self, count: u32) -> Self {
        self.retain = Some(count);
        self
    }

    /// Settles [`Gone`](Code::Gone) and [`Unconfirmed`](Code::Unconfirmed) in this takeover, and no
    /// later: a pending file of which nothing can tell was published, and a consumer has it.
    #[must_use]
    pub const fn assume_published(mut self, assume: bool) -> Self {
        self.assume_published = assume;
        self
    }

    pub(super) const fn forgives(&self, error: &Error) -> bool {
        self.assume_published && matches!(error.code(), Code::Gone | Code::Unconfirmed)
    }
}
