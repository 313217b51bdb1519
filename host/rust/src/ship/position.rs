//! The command's source position, which its sink keeps with each checkpoint, as JSON.

use crate::{Code, Error, Result};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

const VERSION: u64 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Position {
    /// Also tells it from a position that a program of the user's gave.
    onceward_source: u64,
    /// The bytes of standard input, in all runs, that are in the sink.
    pub stdin_offset: u64,
    #[serde(with = "bytes")]
    pub stdin_header: Vec<u8>,
    /// The files and globs of the last run; none if it read standard input.
    pub sources: Vec<SourcePath>,
    /// Within a family, oldest first.
    pub files: Vec<Entry>,
    /// When this run last looked at them.
    #[serde(skip)]
    pub looked_at: Option<std::time::Instant>,
}

/// An absolute path, which need not be UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourcePath(#[serde(with = "path")] pub PathBuf);

/// One source file, whatever its name is by now.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    /// The name that it was written under. Its family are the generations of that name.
    pub family: SourcePath,
    /// Where it was last seen.
    pub path: SourcePath,
    /// Only a hint at which file it is: its bytes decide.
    pub inode: Inode,
    /// What is in the sink.
    pub shipped: Mark,
    /// Its first bytes, to know it by until some are shipped.
    pub peeked: Mark,
    /// Once all of a compressed file is shipped, that file as it is stored.
    pub packed: Option<Mark>,
    /// How long it was when it was last seen.
    pub size: u64,
    /// All of it is shipped, and nobody writes it any more. It may be deleted.
    pub complete: bool,
    /// The highest number that a rotated generation had while this one was being written.
    pub after: Option<u64>,
    /// Its size, its time and whether it was finished, when this run last read it.
    #[serde(skip)]
    pub read_as: Option<(u64, i128, bool)>,
    /// The last look did not find it.
    #[serde(skip)]
    pub was_missed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Inode {
    pub number: u64,
    /// In nanoseconds, where the filesystem keeps it. It tells a reused number apart.
    pub born: Option<u64>,
}

/// The start of a file, up to an offset, known by the hashes of its first and last bytes.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub offset: u64,
    pub head: String,
    pub tail: String,
}

impl Entry {
    /// What a file must start with to be this one.
    pub const fn identity(&self) -> &Mark {
        if self.shipped.offset > 0 { &self.shipped } else { &self.peeked }
    }

    pub fn is_rotated(&self) -> bool {
        self.path != self.family
    }
}

impl Position {
    /// `object` is the sink, for errors.
    pub fn parse(bytes: Option<&[u8]>, object: &str) -> Result<Self> {
        let Some(bytes) = bytes else {
            return Ok(Self { onceward_source: VERSION, ..Self::default() });
        };
        #[derive(Deserialize)]
        struct Versioned {
            onceward_source: u64,
        }
        let foreign = |_| {
            Error::new(Code::BadArgument, object).with_cause(
                "another program keeps this sink, and its position is not ours; give a --name",
            )
        };
        match serde_json::from_slice::<Versioned>(bytes).map_err(foreign)?.onceward_source {
            ..=VERSION => serde_json::from_slice(bytes).map_err(foreign),
            later => Err(Error::new(Code::LaterVersion, object).with_values(VERSION, later)),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a position has only strings and numbers")
    }
}

/// Any bytes, as percent-encoded text.
mod bytes {
    use super::*;

    const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&percent_encode(bytes, ESCAPED))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        Ok(percent_decode_str(&String::deserialize(deserializer)?).collect())
    }
}

mod path {
    use super::*;

    pub fn serialize<S: Serializer>(
        path: &std::path::Path,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        bytes::serialize(path.as_os_str().as_bytes(), serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        Ok(OsString::from_vec(bytes::deserialize(deserializer)?).into())
    }
}
