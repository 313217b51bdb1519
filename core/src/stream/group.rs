//! Commits that share the work which follows a rename: directory syncs, and the search for leftovers.

use super::commit::{self, Outcome};
use super::{listed, sweep};
use crate::format::{Handle, name};
use crate::store::{At, Store, access};
use crate::{Result, Seed};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{string::String, vec::Vec};

/// Does what [`commit`](super::commit()) does for each handle, with one result for each. On a disk
/// it syncs each directory once, not once for each file. The files still appear one by one.
pub fn commit_all(
    store: &dyn Store,
    handles: &[Handle],
    mut seed: Seed,
    buffer: &mut [u8],
) -> Vec<Result<Outcome>> {
    let mut group = Group::new(store, false);
    let results: Vec<_> =
        handles.iter().map(|handle| group.commit(handle, &mut seed, buffer)).collect();
    let finished = group.finish();
    results
        .into_iter()
        .map(|result| result.and_then(|outcome| finished.clone().and(Ok(outcome))))
        .collect()
}

/// No commit of a group counts until [`finish`](Self::finish) has succeeded.
pub(crate) struct Group<'a> {
    store: &'a dyn Store,
    /// Whether each file must be durable before the next one appears.
    in_order: bool,
    unsynced: BTreeSet<&'a str>,
    /// By staging directory, then by how the names of their objects begin.
    renamed: BTreeMap<String, BTreeMap<String, &'a Handle>>,
}

impl<'a> Group<'a> {
    pub const fn new(store: &'a dyn Store, in_order: bool) -> Self {
        Self { store, in_order, unsynced: BTreeSet::new(), renamed: BTreeMap::new() }
    }

    pub fn commit(
        &mut self,
        handle: &'a Handle,
        seed: &mut Seed,
        buffer: &mut [u8],
    ) -> Result<Outcome> {
        let store = self.store;
        let outcome = commit::place(store, handle, seed, buffer)?;
        // Staged bytes that outlive their commit could be published again, so they never wait.
        let waits = store.as_append().filter(|_| {
            outcome == Outcome::Published && commit::is_gone(store, handle, buffer) == Ok(true)
        });
        let Some(disk) = waits else {
            return commit::conclude(store, handle, outcome);
        };
        if self.in_order {
            access::sync_name(disk, &handle.target)?;
        } else {
            let above = |object: &&'a str| (!object.is_empty()).then(|| name::split(object).0);
            self.unsynced.extend(core::iter::successors(Some(&*handle.target), above).skip(1));
        }
        let place = handle.place();
        let neighbours = self.renamed.entry((*place.directory()).into()).or_default();
        neighbours.insert((*place.prefix()).into(), handle);
        Ok(outcome)
    }

    pub fn finish(self) -> Result<()> {
        let Some(disk) = self.store.as_append() else {
            return Ok(());
        };
        for directory in self.unsynced.iter().rev() {
            disk.sync_directory(directory).found_at(directory)?;
        }
        for (directory, handles) in &self.renamed {
            // As after a single commit, `gc` finds whatever cannot be deleted now.
            let mut objects =
                listed::list(self.store, directory, shared_prefix(handles)).unwrap_or_default();
            objects.retain(|object| {
                let owner = handles.get(&object.name.prefix());
                owner.is_some_and(|handle| sweep::is_superseded(&object.name, handle))
            });
            listed::delete(self.store, &objects);
            sweep::tidy(self.store, directory);
        }
        Ok(())
    }
}

/// A lone file does not pay for listing what other streams have staged.
fn shared_prefix<'a>(handles: &'a BTreeMap<String, &Handle>) -> &'a str {
    handles.keys().next().filter(|_| handles.len() == 1).map_or("", String::as_str)
}
