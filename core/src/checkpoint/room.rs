//! A disk that is almost full. Freeing space takes a marker and a manifest, so a save that fails
//! must leave the room for them.

use super::{CheckpointId, Directory};
use crate::format::layout::{BlobKey, Stored};
use crate::format::manifest::Manifest;
use crate::store::At;
use crate::{Code, Result, Seed};
use alloc::{format, vec};

/// A marker and a manifest for a takeover, and again for a delete, in blocks of 4 KiB.
const RESERVE: usize = 16 << 10;

/// Refuses a takeover that could use up the last blocks. Its marker would stay for good.
pub(super) fn require(
    directory: Directory<'_>,
    newest: CheckpointId,
    seed: &mut Seed,
) -> Result<()> {
    let Some(disk) = directory.store.as_append() else {
        return Ok(());
    };
    // Cleanup knows this name as a leftover.
    let name = format!("{}.{:016x}.tmp", &*directory.name(Stored::Manifest(newest)), seed.next());
    let filled = disk.create(&name).and_then(|file| {
        let filled = disk.append(file, &vec![0; RESERVE]);
        disk.close(file);
        filled
    });
    let _ = directory.store.delete(&name);
    match filled.at(directory.path) {
        Err(error) if error.code() == Code::NoSpace => Err(error),
        // The takeover meets any other fault itself, and knows better what to say.
        _ => Ok(()),
    }
}

/// Deletes blobs that no manifest has named, or ever will. What stays is left to cleanup.
pub(super) fn give_back(directory: Directory<'_>, blobs: impl IntoIterator<Item = BlobKey>) {
    if directory.store.as_append().is_none() {
        return;
    }
    for key in blobs {
        let _ = directory.store.delete(&directory.name(Stored::Blob(key)));
    }
}

/// Does that for the new blobs of a manifest that found no room, and so was not written.
pub(super) fn give_back_for(directory: Directory<'_>, unwritten: &Manifest) {
    let blobs = unwritten.content.iter().flat_map(|content| content.references());
    let keys = blobs.map(|blob| blob.key);
    give_back(directory, keys.filter(|key| key.made_for == unwritten.index.id));
}
