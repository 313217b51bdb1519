//! Commits to an object store that share their round trips.

use super::Outcome;
use super::commit::commit_for;
use super::holder::Holder;
use super::staging::objects::probe;
use super::staging::staged::check_store;
use crate::format::{Handle, name};
use crate::store::Store;
use crate::{Result, Seed, limits, together};
use alloc::vec::Vec;

/// How the owner of the files sees that it is not fenced.
#[derive(Clone, Copy)]
pub(crate) struct Fence<'a> {
    /// That of its checkpoints.
    pub store: &'a dyn Store,
    pub check: &'a dyn Fn(&dyn Store) -> Result<()>,
}

/// Parts the handles, by their places in the list, into waves that may be committed together. Two to
/// one target keep their order. With `in_order`, so do two to one directory.
pub(crate) fn split(handles: &[Handle], in_order: bool) -> Vec<Vec<usize>> {
    let rivalry = |target| if in_order { name::split(target).0 } else { target };
    together::waves(handles.iter().map(Handle::target).map(rivalry).enumerate())
}

/// One probe for all the jobs that follow. After a failure, each that needs one reports its own.
pub(crate) fn probe_ahead(store: &dyn Store, first: &Handle, seed: &mut Seed) {
    if check_store(store, first).is_ok() {
        let _ = probe::require_exclusion(store, first, seed);
    }
}

/// Commits one wave, with one result for each of its handles. With no fence, they are the caller's.
pub(crate) fn commit(
    store: &dyn Store,
    handles: &[Handle],
    wave: &[usize],
    fence: Option<Fence<'_>>,
    seed: &mut Seed,
) -> Vec<Result<Outcome>> {
    if let [first, _, ..] = wave {
        probe_ahead(store, &handles[*first], seed);
    }

    let seeded: Vec<_> = wave.iter().map(|at| (&handles[*at], seed.fork())).collect();
    let state = fence.map_or(store, |fence| fence.store);
    together::each_with(store, state, &seeded, |store, state, (handle, seed)| {
        let check = || fence.map_or(Ok(()), |fence| (fence.check)(state));
        let holder = if fence.is_some() { Holder::Owner(&check) } else { Holder::Caller };
        commit_for(store, handle, holder, &mut seed.again(), &mut [0; limits::MIN_BUFFER])
    })
}
