//! What a master keeps between calls, by which a stale one is known.

use super::catalog::{self, Catalog, Pipeline};
use crate::checkpoint::Directory;
use crate::format::manifest::{Index, Manifest};
use crate::store::Store;
use crate::{Code, Error, Result};
use alloc::format;

/// Names one master's takeover of one pipeline's store.
pub type Lease = u64;

/// How far a master has come with a pipeline.
#[derive(Clone, Copy, Debug)]
pub enum Standing {
    /// It has restored it from the checkpoint with this id, or with 0 from none.
    Knows(u64),
    /// It has taken it over.
    Holds(Lease),
}

/// A store's id is random, so a job that gets an old id again has other leases.
pub(super) const fn lease_of(index: &Index) -> Lease {
    index.store_id.wrapping_add(index.id.epoch() as u64)
}

/// The newest manifest, if no other master has written one since the lease was given.
pub(super) fn leased(home: Directory<'_>, lease: Lease) -> Result<Manifest> {
    let head = home.head()?.filter(|head| lease_of(&head.index) == lease);
    head.ok_or_else(|| Error::new(Code::Fenced, home.path))
}

/// Refuses a master that has not seen the pipeline's latest checkpoint.
pub(super) fn require_known(store: &dyn Store, pipeline: Pipeline<'_>, known: u64) -> Result<()> {
    let cause = match Catalog::read(store, pipeline)?.latest().unwrap_or(0) {
        latest if latest == known => return Ok(()),
        0 => format!("the job has ended since this master restored checkpoint {known}"),
        latest if known == 0 => format!(
            "checkpoint {latest} is stored, and this master has started from nothing. Either another runs \
             the job, or it was started anew under its old id"
        ),
        latest => {
            format!("the latest checkpoint is {latest}, and this master goes on from {known}")
        }
    };
    Err(Error::new(Code::Fenced, &catalog::home(pipeline)?).with_cause(&cause))
}
