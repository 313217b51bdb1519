//! The names in a checkpoint store. Each carries the epoch and sequence that it was made for.

use super::name::ObjectName;
use super::name::{self, Scanner};
use super::wire::Envelope;
use crate::{Code, Error};
use core::fmt;
use core::str::FromStr;

/// Orders checkpoints, without a clock. It reads as `<epoch>-<sequence>`, such as `3-17`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CheckpointId(pub(crate) u64);

impl CheckpointId {
    pub(crate) const fn new(epoch: u32, sequence: u32) -> Self {
        Self((epoch as u64) << 32 | sequence as u64)
    }

    /// Counts the takeovers of the store. It is 0 in a savepoint.
    pub const fn epoch(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// Grows within an epoch, not always by one.
    pub const fn sequence(self) -> u32 {
        self.0 as u32
    }
}

impl fmt::Display for CheckpointId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = heapless::String::<21>::new();
        fmt::write(&mut text, format_args!("{}-{}", self.epoch(), self.sequence()))?;
        f.pad(&text)
    }
}

impl FromStr for CheckpointId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parsed = text.split_once('-').and_then(|(epoch, sequence)| {
            Some(Self::new(epoch.parse().ok()?, sequence.parse().ok()?))
        });
        parsed.ok_or_else(|| {
            Error::new(Code::BadArgument, text).with_cause("a checkpoint's id reads like 3-17")
        })
    }
}

#[cfg(feature = "alloc")]
impl serde::Serialize for CheckpointId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(feature = "alloc")]
impl<'de> serde::Deserialize<'de> for CheckpointId {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        alloc::string::String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

pub(crate) const MANIFEST: Envelope = Envelope { magic: *b"OWMF", version: 1 };

/// Marks an epoch, or a claim, with a number by which its maker knows it.
pub(crate) const MARKER: Envelope = Envelope { magic: *b"OWMK", version: 1 };

/// The directories of a store.
pub(crate) const EPOCHS: &str = "epochs";
pub(crate) const MANIFESTS: &str = "manifests";
pub(crate) const BLOBS: &str = "blobs";
pub(crate) const STAGED: &str = "staged";
#[cfg(feature = "alloc")]
pub(crate) const AREAS: [&str; 4] = [MANIFESTS, BLOBS, STAGED, EPOCHS];

/// In a snapshot: says which store has claimed it.
#[cfg(feature = "alloc")]
pub(crate) const CLAIM: &str = "claimed";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BlobKey {
    pub made_for: CheckpointId,
    pub nonce: u64,
}

/// An object of a store, other than staged bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stored {
    Epoch(u32),
    Manifest(CheckpointId),
    /// Says that this manifest was written, so that its loss is noticed. It may hold a spare copy of it.
    Witness(CheckpointId),
    Blob(BlobKey),
}

impl Stored {
    /// Parses an own name in one of the areas, and says whether it is only a leftover of a `put`.
    pub fn parse(area: &str, own: &str) -> Option<(Self, bool)> {
        let mut scan = Scanner(own.as_bytes());
        let epoch = scan.hex("", 8)? as u32;
        let stored = if scan.word(".epoch") {
            Self::Epoch(epoch)
        } else {
            let id = CheckpointId::new(epoch, scan.hex("-", 8)? as u32);
            if scan.word(".manifest") {
                Self::Manifest(id)
            } else if scan.word(".witness") {
                Self::Witness(id)
            } else {
                let nonce = scan.hex("-", 16)?;
                scan.word(".blob").then_some(Self::Blob(BlobKey { made_for: id, nonce }))?
            }
        };
        Some((stored, scan.leftover()?)).filter(|_| stored.area() == area)
    }

    const fn area(self) -> &'static str {
        match self {
            Self::Epoch(_) => EPOCHS,
            Self::Manifest(_) | Self::Witness(_) => MANIFESTS,
            Self::Blob(_) => BLOBS,
        }
    }

    pub const fn made_for(self) -> CheckpointId {
        match self {
            Self::Epoch(epoch) => CheckpointId::new(epoch, 0),
            Self::Manifest(id) | Self::Witness(id) | Self::Blob(BlobKey { made_for: id, .. }) => id,
        }
    }

    /// Its full name, in the store at `directory`.
    pub fn name(self, directory: &str) -> ObjectName {
        let mut name = name::object(directory, self.area());
        name.push("/");
        name.push_hex(self.made_for().epoch().into(), 8);
        if !matches!(self, Self::Epoch(_)) {
            name.push("-");
            name.push_hex(self.made_for().sequence().into(), 8);
        }
        if let Self::Blob(key) = self {
            name.push("-");
            name.push_hex(key.nonce, 16);
        }
        name.push(match self {
            Self::Epoch(_) => ".epoch",
            Self::Manifest(_) => ".manifest",
            Self::Witness(_) => ".witness",
            Self::Blob(_) => ".blob",
        });
        name
    }
}
