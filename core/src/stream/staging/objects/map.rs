//! The map of a handle's bytes, where they are staged as pieces.

use crate::Result;
use crate::access;
use crate::format::Handle;
use crate::format::staged::{Attempt, Role};
use crate::report::RangeState;
use crate::store::Store;
use crate::stream::listed::{self, StagedObject};
use crate::stream::map::{Map, state_of};
use alloc::vec::Vec;
use core::cmp::Reverse;

/// `is_sound` saves reading what a check has passed.
pub(super) fn map(
    store: &dyn Store,
    handle: &Handle,
    is_sound: bool,
    buffer: &mut [u8],
) -> Result<Map> {
    let (place, mut map) = (handle.place(), Map::default());
    let objects = listed::of_stream(store, place)?;
    let pieces = |attempt: Attempt| {
        objects.iter().filter_map(move |object: &StagedObject| match object.name.role {
            Role::Piece { start, end } if object.name.attempt == attempt => {
                Some((start, end, object))
            }
            _ => None,
        })
    };
    if is_sound {
        map.add(0..handle.length(), RangeState::Verified, "");
    }
    for (from, link) in handle.ranges().filter(|_| !is_sound) {
        let mut ahead = Vec::new();
        for (start, end, object) in pieces(link.attempt) {
            let size = object.found.size;
            let crc = access::checksum(store, &object.path, 0..size, start.crc, buffer);
            let is_whole = size == end.offset - start.offset && crc == Ok(end.crc);
            if state_of(crc)? != RangeState::Missing {
                ahead.push((start.offset, is_whole, end.offset, &object.path));
            }
        }
        ahead.sort_by_key(|(start, ..)| Reverse(*start));
        let (mut at, mut here) = (from.offset, Vec::new());
        while at < link.end.offset {
            here.extend(core::iter::from_fn(|| ahead.pop_if(|(start, ..)| *start <= at)));
            here.retain(|(_, _, end, _)| *end > at);
            let next = ahead.last().map_or(u64::MAX, |(start, ..)| *start).min(link.end.offset);
            let (state, end, object) = match here.iter().max_by_key(|(_, is_whole, ..)| *is_whole) {
                Some(&(_, true, end, _)) => (RangeState::Verified, end, ""),
                Some(&(_, false, end, path)) => (RangeState::Damaged, end, &**path),
                None => (RangeState::Missing, next, ""),
            };
            map.add(at..end.min(next), state, object);
            at = end.min(next);
        }
    }
    let furthest = pieces(handle.head.attempt).map(|(_, end, _)| end.offset).max();
    map.add(handle.length()..furthest.unwrap_or_default(), RangeState::Ignored, "");
    Ok(map)
}
