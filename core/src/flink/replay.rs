//! Telling a job's own earlier part from someone else's file.
//!
//! The SQL sink commits at the end of its input, before its last checkpoint. After a failure there, it
//! writes the same names again.

use crate::format::book::Receipt;
use crate::format::staged::{Place, Role};
use crate::format::{name, token};
use crate::store::{EntryKind, Metadata, Store};
use crate::stream::area::Area;
use crate::stream::intent::{Fate, Intent};
use crate::stream::{book, listed, shards};
use crate::{Result, access, limits};
use alloc::vec;

/// Whether `found` is a file that we published at `target`, for the job that now writes there again.
pub(super) fn is_earlier_run(store: &dyn Store, target: &str, found: &Metadata) -> Result<bool> {
    // Without one, another job may come to the same name.
    if found.kind != EntryKind::Object || !has_uuid(name::split(target).1) {
        return Ok(false);
    }
    // In this order, since a receipt goes from the staging to the book.
    if has_staged_proof(store, target, found)? {
        return Ok(true);
    }

    let crc = match store.as_append() {
        Some(_) => {
            let buffer = &mut vec![0; limits::BUFFER];
            Some(access::checksum(store, target, 0..found.size, 0, buffer)?)
        }
        None => None,
    };
    let describes_it = |receipt: &Receipt| match crc {
        Some(crc) => receipt.length == found.size && receipt.crc == crc,
        None => receipt.length == found.size && token::is_of_lineage(receipt.lineage, found),
    };
    Ok(book::find(store, target, &describes_it)?.is_some())
}

/// A commit that was killed just after it published has left its proof only in the staging.
fn has_staged_proof(store: &dyn Store, target: &str, found: &Metadata) -> Result<bool> {
    let unsharded = Place::new(target, "", 0).of_flink();
    for directory in shards::for_target(store, unsharded)? {
        let is_sharded = *unsharded.directory() != *directory;
        for object in listed::list(store, &directory, &unsharded.target_prefix())? {
            let Some(extent) = object.name.extent().filter(|it| it.length == found.size) else {
                continue;
            };
            let place = Place { lineage: object.name.lineage, is_sharded, ..unsharded };
            let area = Area { store, place };
            let is_proof = match object.name.role {
                _ if store.as_append().is_none() => token::is_of_lineage(place.lineage, found),
                Role::Intent { nonce, .. } => Intent { area, extent, nonce }.fate()? == Fate::Spent,
                _ => true,
            };
            if is_proof {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn has_uuid(own: &str) -> bool {
    const SHAPE: &[u8] = b"00000000-0000-0000-0000-000000000000";
    own.as_bytes().windows(SHAPE.len()).any(|window| {
        window.iter().zip(SHAPE).all(|(byte, shape)| match shape {
            b'-' => *byte == b'-',
            _ => byte.is_ascii_hexdigit(),
        })
    })
}
