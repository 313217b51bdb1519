//! Comparing with an S3 object by what the server says of it, so that none is downloaded.

use super::labels::{self, HASH, SOURCE};
use crate::Result;
use crate::copy::source::{Object, Source};
use crate::store::Multipart;
use md5::{Digest, Md5};
use twox_hash::XxHash3_128;

/// Whether two sources of one size hold the same bytes; `None` if only those can tell.
pub fn without_download(source: &Source<'_>, target: &Source<'_>) -> Result<Option<bool>> {
    match (source.object(), target.object()) {
        (Some(source), Some(target)) => Ok(of_objects(source, target)),
        (Some(object), None) => with_file(object, target),
        (None, Some(object)) => with_file(object, source),
        (None, None) => Ok(None),
    }
}

/// Another program may change the bytes and pass our label on. So that counts only beside the server's own checksum.
fn hash_of(object: &Object) -> Option<&String> {
    object.found.crc32.and(object.labels.metadata.get(HASH))
}

fn of_objects(source: &Object, target: &Object) -> Option<bool> {
    if source.found.crc32.zip(target.found.crc32).is_some_and(|(one, other)| one != other) {
        return Some(false);
    }
    let tag = source.found.version();
    let is_its_copy = target.labels.metadata.get(SOURCE).is_some_and(|copied| copied == tag);
    if !tag.is_empty() && (is_its_copy || tag == target.found.version()) {
        return Some(true);
    }
    hash_of(source).zip(hash_of(target)).map(|(one, other)| one == other)
}

fn with_file(object: &Object, file: &Source<'_>) -> Result<Option<bool>> {
    let stored_hash = hash_of(object);
    let mut crc = crc32fast::Hasher::new();
    let mut hash = XxHash3_128::new();
    let mut tag = Tag::like(object);
    file.each_block(0..file.size, |_, block| {
        crc.update(block);
        match stored_hash {
            Some(_) => hash.write(block),
            None => tag.add(block),
        }
        file.stop_if_cancelled().map(|()| true)
    })?;
    file.check_unchanged()?;

    if object.found.crc32.is_some_and(|theirs| theirs != crc.finalize()) {
        return Ok(Some(false));
    }
    Ok(match stored_hash {
        Some(stored) => Some(*stored == labels::hash(hash.finish_128())),
        None => (tag.finish() == object.found.version()).then_some(true),
    })
}

/// An ETag is the MD5 of the bytes, or of the MD5s of the parts. With a KMS key, or parts of another
/// size, it is something else. So only an equal one proves anything.
struct Tag {
    /// `None` for an object that is not in parts.
    part_size: Option<u64>,
    ended: Vec<u8>,
    part: Md5,
    filled: u64,
}

impl Tag {
    fn like(object: &Object) -> Self {
        let is_in_parts = object.found.version().contains('-');
        let part_size = is_in_parts.then(|| object.store.limits().part_size.into());
        Self { part_size, ended: Vec::new(), part: Md5::new(), filled: 0 }
    }

    fn add(&mut self, mut bytes: &[u8]) {
        let part_size = self.part_size.unwrap_or(u64::MAX);
        while !bytes.is_empty() {
            if self.filled == part_size {
                self.ended.extend(self.part.finalize_reset());
                self.filled = 0;
            }
            let (taken, rest) =
                bytes.split_at((part_size - self.filled).min(bytes.len() as u64) as usize);
            self.part.update(taken);
            self.filled += taken.len() as u64;
            bytes = rest;
        }
    }

    fn finish(mut self) -> String {
        let last = self.part.finalize();
        let count = self.ended.len() / last.len() + 1;
        self.ended.extend(last);
        match self.part_size {
            Some(_) => format!("{}-{count}", hex::encode(Md5::digest(&self.ended))),
            None => hex::encode(self.ended),
        }
    }
}
