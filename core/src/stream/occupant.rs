//! Whose file lies at the target of a stream that is not finished.

use super::evidence;
use super::staging::staged::check_store;
use super::table::{conflict, is_seen};
use crate::format::{Handle, token};
use crate::store::{At, EntryKind, Store};
use crate::{Error, Kind, Result, access};

pub(crate) enum Occupant {
    /// Nothing, or the file that the stream is to replace.
    None,
    /// The stream, as it was published since. A consumer may have taken it.
    Ours,
    /// Another file, and the conflict that a commit would meet.
    Foreign(Error),
}

/// `target` is the handle's, as it is named from the root of `store`. It writes nothing.
pub(crate) fn of(
    store: &dyn Store,
    handle: &Handle,
    target: &str,
    buffer: &mut [u8],
) -> Result<Occupant> {
    let look = || store.stat(target).found_at(target);
    let found = look()?.filter(|found| !is_seen(handle, found));
    let mut is_ours = false;
    if let Some(found) = &found {
        let fits = match handle.is_sealed() {
            true => found.size == handle.length(),
            false => found.size >= handle.length() && handle.length() > 0,
        };
        is_ours = token::is_of_lineage(handle.lineage(), found);
        // With no token, the checksum of its start is all there is to go by.
        if fits && found.kind == EntryKind::Object && found.token().is_empty() {
            is_ours = match access::checksum(store, target, 0..handle.length(), 0, buffer) {
                Err(error) if error.kind() == Kind::Damaged => false,
                crc => crc? == handle.crc32(),
            };
        }
    }
    if is_ours || evidence::find(store, handle)?.is_some() {
        return Ok(Occupant::Ours);
    }
    // In a copy of a bucket, no version shows whether this is the file that the stream is to replace.
    if handle.replaces() && check_store(store, handle).is_err() {
        return Ok(Occupant::None);
    }
    Ok(match found {
        Some(found) if look()?.as_ref() == Some(&found) => {
            Occupant::Foreign(conflict(handle, &found).with_object(target))
        }
        _ => Occupant::None,
    })
}
