//! The command's source position, which its sink keeps with each checkpoint, as JSON.

use super::recipe::{Recipe, is_default};
use crate::location::ObjectSettings;
use crate::{Code, Error, Result};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::time::Duration;

const VERSION: u64 = 2;

/// A shipper saves a checkpoint this often even while it is idle, so that its state shows that it lives.
pub const HEARTBEAT: Duration = Duration::from_secs(300);

/// What it knows of each file is in the sink's ledger.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    /// Also tells it from a position that a program of the user's gave.
    onceward_source: u64,
    /// Whether the last run read standard input.
    pub is_stdin: bool,
    /// Whether a run has followed files, and none has come to their end since.
    pub follows: bool,
    /// The bytes of standard input, in all runs, that are in the sink.
    pub stdin_offset: u64,
    #[serde(with = "bytes")]
    pub stdin_header: Vec<u8>,
    #[serde(with = "bytes")]
    pub stdin_bom: Vec<u8>,
    /// How many gaps all runs have gone past.
    pub gaps: u64,
    /// The options of the last run that say which files count.
    pub exclude: Vec<SourcePath>,
    pub rotated: Vec<SourcePath>,
    /// `None` until a run has saved it.
    pub recipe: Option<Recipe>,
    /// The files up to this number were begun by a release that recorded neither that nor their ranges.
    #[serde(skip_serializing_if = "is_default")]
    pub recipe_after: u64,
    /// The mode that the last run was given.
    #[serde(skip_serializing_if = "is_default")]
    pub mode: Option<u32>,
    /// What it gave its objects in a bucket.
    #[serde(skip_serializing_if = "is_default")]
    pub objects: ObjectSettings,
    /// The last run's directory, if its state is apart from that.
    #[serde(skip_serializing_if = "is_default")]
    pub output: Option<String>,
    /// When the last heartbeat was, in seconds since 1970.
    #[serde(skip_serializing_if = "is_default")]
    heartbeat: u64,
    /// What version 1 had in place of a ledger, until a run that reads files moves it there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<SourcePath>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Box<RawValue>>,
}

/// An absolute path, which need not be UTF-8.
#[derive(Clone, Serialize, Deserialize)]
pub struct SourcePath(#[serde(with = "path")] pub PathBuf);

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
        let version = serde_json::from_slice::<Versioned>(bytes).map_err(foreign)?.onceward_source;
        if version > VERSION {
            return Err(Error::new(Code::LaterVersion, object).with_values(VERSION, version));
        }
        let stored: Self = serde_json::from_slice(bytes).map_err(foreign)?;
        let is_stdin = if version < 2 { stored.sources.is_empty() } else { stored.is_stdin };
        Ok(Self { onceward_source: VERSION, is_stdin, ..stored })
    }

    /// `None` for one that this release cannot read, such as another program's.
    pub fn recognise(bytes: &[u8]) -> Option<Self> {
        Self::parse(Some(bytes), "").ok()
    }

    /// Makes it differ from the saved one.
    pub fn beat(&mut self) {
        self.heartbeat = crate::now().as_secs();
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a position has only strings and numbers")
    }
}

/// Any bytes, as percent-encoded text.
pub mod bytes {
    use super::*;

    const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&percent_encode(bytes, ESCAPED))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        Ok(percent_decode_str(&String::deserialize(deserializer)?).collect())
    }
}

pub mod path {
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
