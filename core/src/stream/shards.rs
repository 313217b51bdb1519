//! Shards, which keep work on many streams of one directory linear.
//!
//! A disk lists a whole directory, whatever the prefix, and each recovery or commit lists its own.
//! So once a staging directory is crowded, new streams go to 256 directories in it, by their targets.

use super::listed::{self, StagedObject};
use crate::Result;
use crate::format::name;
use crate::format::staged::Place;
use crate::store::{At, EntryKind, Store};
use alloc::{string::String, vec::Vec};

/// Entries in a staging directory, from which on it is crowded.
const CROWDED: usize = 128;

/// Whether a new stream belongs in its shard. Either place is right, so a failure to look is none.
pub(super) fn is_wanted(store: &dyn Store, place: Place<'_>) -> bool {
    if store.as_append().is_none() {
        return false;
    }
    if exists(store, place) == Ok(true) {
        return true;
    }
    let mut entries = 0;
    let _ = store.list(&place.directory(), "", &mut |_, _| entries += 1);
    entries >= CROWDED
}

/// Whether the place's shard is there. A link is none, since it would lead out of the store.
fn exists(store: &dyn Store, place: Place<'_>) -> Result<bool> {
    if store.as_append().is_none() {
        return Ok(false);
    }
    let shard = place.in_shard().directory();
    let found = store.stat(&shard).found_at(&shard)?;
    Ok(found.is_some_and(|found| found.kind == EntryKind::Directory))
}

/// The directories that may hold streams to the place's target.
pub(crate) fn for_target(store: &dyn Store, place: Place<'_>) -> Result<Vec<String>> {
    let mut directories = Vec::from([String::from(&*place.directory())]);
    if exists(store, place)? {
        directories.insert(0, String::from(&*place.in_shard().directory()));
    }
    Ok(directories)
}

/// Our objects in a staging directory and in its shards, with one list for each directory.
pub(crate) fn list_all(store: &dyn Store, staging: &str) -> Result<Vec<Vec<StagedObject>>> {
    let mut unsharded = Vec::new();
    let mut lists = Vec::new();
    for (own, found) in crate::access::entries(store, staging, "")? {
        if found.kind == EntryKind::Directory && name::is_shard(&own) {
            lists.push(listed::list(store, &name::join(staging, &own), "")?);
        } else {
            unsharded.extend(StagedObject::recognise(staging, &own, &found));
        }
    }
    lists.push(unsharded);
    Ok(lists)
}
