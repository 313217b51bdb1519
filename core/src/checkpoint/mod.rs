//! Checkpoints: a job's state, stream handles and files to publish, saved whole or not at all.
//!
//! A store is a directory. One job owns it at a time, and fences the one before. Reading takes no
//! ownership and writes nothing. Without `alloc` there is only the [`CompactJob`].

mod compact;
mod directory;
mod loss;
mod options;

pub use crate::format::layout::CheckpointId;
pub use compact::{CompactCheckpoint, CompactJob};
pub(crate) use directory::Directory;
pub use loss::{confirm_failure, explain};
pub use options::JobOptions;

#[cfg(feature = "alloc")]
mod admin;
#[cfg(feature = "alloc")]
mod blob;
#[cfg(feature = "alloc")]
pub(crate) mod check;
#[cfg(feature = "alloc")]
pub(crate) mod cleanup;
#[cfg(feature = "alloc")]
mod draft;
#[cfg(feature = "alloc")]
mod examine;
#[cfg(feature = "alloc")]
mod job;
#[cfg(feature = "alloc")]
mod load;
#[cfg(feature = "alloc")]
mod manifests;
#[cfg(feature = "alloc")]
mod owner;
#[cfg(feature = "alloc")]
mod room;
#[cfg(feature = "alloc")]
mod snapshot;

#[cfg(feature = "alloc")]
pub use {
    admin::{RollbackPlan, delete, plan_rollback, roll_back},
    blob::{Blob, BlobReader},
    job::{Job, Saved},
    load::{Checkpoint, CheckpointState, CheckpointSummary, FileSummary, StoreSummary, home, load},
    snapshot::{ClaimMode, restore, savepoint},
};
#[cfg(feature = "alloc")]
pub(crate) use {
    draft::within,
    load::{read, summarise},
    owner::OwnerKind,
};
