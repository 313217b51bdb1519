//! Who owns a checkpoint store. A sink and a writer of batches ask more of it than a job does.

use alloc::string::String;

pub(crate) enum OwnerKind<S> {
    /// A program's own job, or a command that deletes or rolls back.
    Job,
    Sink {
        /// The store and the directory of its files, if its checkpoints are kept apart from them.
        output: Option<(S, String)>,
    },
    /// The commits of one run share an epoch, though each may be a process of its own.
    Batches,
}

impl<S> OwnerKind<S> {
    /// Whether consumers follow its files: they appear in order, and a manifest then says that they have.
    pub const fn publishes_in_order(&self) -> bool {
        !matches!(self, Self::Job)
    }

    pub const fn shares_epoch(&self) -> bool {
        matches!(self, Self::Batches)
    }

    pub const fn is_apart(&self) -> bool {
        matches!(self, Self::Sink { output: Some(_) })
    }
}
