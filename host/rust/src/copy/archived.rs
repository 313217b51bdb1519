//! Comparing a source with an S3 object that cannot be read, by what the server says of it.

use super::source::Source;
use crate::Result;
use crate::store::Metadata;
use md5::{Digest, Md5};

/// Whether the object holds the source's bytes; `None` if nothing tells.
///
/// An ETag is the MD5 of the bytes, or of the MD5s of the parts. With a KMS key, or parts of another
/// size, it is something else. So only an equal one proves anything.
pub fn compare(source: &Source<'_>, object: &Metadata, part_size: u32) -> Result<Option<bool>> {
    let is_in_parts = object.version().contains('-');
    let part_size = if is_in_parts { part_size.into() } else { u64::MAX };
    let mut crc = crc32fast::Hasher::new();
    let mut parts = vec![Md5::new()];
    let mut room = part_size;
    source.each_block(0..source.size, |_, mut block| {
        crc.update(block);
        while !block.is_empty() {
            if room == 0 {
                parts.push(Md5::new());
                room = part_size;
            }
            let (taken, rest) = block.split_at(room.min(block.len() as u64) as usize);
            let last = parts.len() - 1;
            parts[last].update(taken);
            room -= taken.len() as u64;
            block = rest;
        }
        source.stop_if_cancelled().map(|()| true)
    })?;
    source.check_unchanged()?;

    let count = parts.len();
    let digests: Vec<u8> = parts.into_iter().flat_map(Md5::finalize).collect();
    let tag = match is_in_parts {
        true => format!("{}-{count}", hex::encode(Md5::digest(&digests))),
        false => hex::encode(digests),
    };
    if tag == object.version() {
        return Ok(Some(true));
    }
    let differs = object.crc32.is_some_and(|theirs| theirs != crc.finalize());
    Ok(differs.then_some(false))
}
