//! What a sink, or a writer of batches, asks of its checkpoint store beyond what any job does.

use super::FileSummary;
use crate::format::sink::staging_home;
use crate::store::Store;
use crate::stream::StoreRef;
use alloc::{string::String, vec::Vec};

/// Where a sink's files go, and which have gone there.
pub(crate) struct Output<S> {
    /// The store and the directory, if the checkpoints are kept apart from them.
    apart: Option<(S, String)>,
    pub(super) published: Vec<FileSummary>,
    /// Whether other processes may go on in its epoch.
    pub(super) shares_epoch: bool,
}

impl<S: StoreRef> Output<S> {
    pub const fn new(apart: Option<(S, String)>) -> Self {
        Self { apart, published: Vec::new(), shares_epoch: false }
    }

    pub const fn of_batches() -> Self {
        Self { apart: None, published: Vec::new(), shares_epoch: true }
    }

    pub(super) const fn is_apart(&self) -> bool {
        self.apart.is_some()
    }

    /// Staging stays with the output: a file is published from within its own store.
    pub(super) fn staging(&self, store_id: u64) -> Option<(&dyn Store, String)> {
        let (store, directory) = self.apart.as_ref()?;
        Some((store.store(), staging_home(directory, store_id)))
    }
}
