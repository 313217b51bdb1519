//! Proof of which bytes of a source a stream holds. It is the note in the stream's resume records.

use super::source::Source;
use crate::{Location, Result};
use std::os::unix::ffi::OsStrExt;
use twox_hash::XxHash3_128;

const NOTE_MAGIC: &[u8] = b"cp1";

/// Identifies the first bytes of a source: a 128-bit hash of them, or of an object's version, to
/// which all its reads are pinned.
#[derive(Clone)]
pub struct Fingerprint {
    /// A hash of the source's location.
    origin: u128,
    is_pinned: bool,
    length: u64,
    hasher: XxHash3_128,
}

/// A fingerprint as it was stored.
pub struct Note {
    origin: u128,
    length: u64,
    hash: u128,
}

impl Fingerprint {
    /// That of none of the source's bytes yet.
    pub(super) fn new(source: &Source<'_>) -> Self {
        let mut hasher = XxHash3_128::new();
        let name = match &source.location {
            Location::Local(path) => {
                std::path::absolute(path).unwrap_or_else(|_| path.clone()).into_os_string()
            }
            object => {
                hasher.write(format!("{object} {} {}", source.size, source.version).as_bytes());
                object.to_string().into()
            }
        };
        let is_pinned = matches!(source.location, Location::S3 { .. });
        Self { origin: XxHash3_128::oneshot(name.as_bytes()), is_pinned, length: 0, hasher }
    }

    /// If a stream with this note holds the source's first `durable` bytes, the fingerprint of those.
    pub(super) fn recognise(
        source: &Source<'_>,
        note: &[u8],
        durable: u64,
    ) -> Result<Option<Self>> {
        let Some(note) = Note::parse(note) else {
            return Ok(None);
        };
        if !(durable..=source.size).contains(&note.length) {
            return Ok(None);
        }

        let mut fingerprint = Self::new(source);
        fingerprint.advance(source, durable)?;
        // A direct upload is durable to its last whole part, and its note may reach further.
        let mut noted = fingerprint.clone();
        noted.advance(source, note.length)?;

        // No bytes prove nothing, so an empty stream is ours only by where it came from.
        let is_ours = noted.hasher.finish_128() == note.hash
            && (note.length > 0 || note.origin == noted.origin);
        Ok(is_ours.then_some(fingerprint))
    }

    fn advance(&mut self, source: &Source<'_>, to: u64) -> Result<()> {
        if self.is_pinned {
            self.length = to;
            return Ok(());
        }
        source.each_block(self.length..to, |_, block| {
            self.add(block);
            source.stop_if_cancelled().map(|()| true)
        })?;
        Ok(())
    }

    /// Whether a stream with this note was copied from the same location.
    pub fn has_origin_of(&self, note: &[u8]) -> bool {
        Note::parse(note).is_some_and(|note| note.origin == self.origin)
    }

    pub fn add(&mut self, bytes: &[u8]) {
        self.length += bytes.len() as u64;
        if !self.is_pinned {
            self.hasher.write(bytes);
        }
    }

    pub fn note(&self) -> Vec<u8> {
        let hash = self.hasher.finish_128();
        [NOTE_MAGIC, &self.origin.to_le_bytes(), &self.length.to_le_bytes(), &hash.to_le_bytes()]
            .concat()
    }
}

impl Note {
    pub fn parse(note: &[u8]) -> Option<Self> {
        let (origin, rest) = note.strip_prefix(NOTE_MAGIC)?.split_first_chunk()?;
        let (length, hash) = rest.split_first_chunk()?;
        Some(Self {
            origin: u128::from_le_bytes(*origin),
            length: u64::from_le_bytes(*length),
            hash: u128::from_le_bytes(hash.try_into().ok()?),
        })
    }
}
