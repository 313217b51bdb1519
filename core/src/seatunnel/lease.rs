//! What a master keeps between calls, by which a stale one is known.

use crate::checkpoint::Directory;
use crate::format::manifest::{Index, Manifest};
use crate::{Code, Error, Result};

/// Names one master's takeover of one pipeline's store.
pub type Lease = u64;

/// A store's id is random, so a job that gets an old id again has other leases.
pub(super) const fn lease_of(index: &Index) -> Lease {
    index.store_id.wrapping_add(index.id.epoch() as u64)
}

/// The newest manifest, if no other master has written one since the lease was given.
pub(super) fn leased(home: Directory<'_>, lease: Lease) -> Result<Manifest> {
    let head = home.head()?.filter(|head| lease_of(&head.index) == lease);
    head.ok_or_else(|| Error::new(Code::Fenced, home.path))
}
