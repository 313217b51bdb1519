//! What a handle says of itself.

use crate::format::Handle;
use crate::format::handle::Layout;
use alloc::{format, string::String};
use serde::{Deserialize, Serialize};

/// A handle's fields, for a host that keeps handles as bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HandleSummary {
    /// The name that the stream will be published under.
    pub target: String,
    /// How many bytes are durable.
    pub length: u64,
    /// Their CRC-32.
    pub crc32: u32,
    /// Whether the stream can only be committed.
    pub sealed: bool,
    /// The id that all handles of the stream share.
    pub lineage: String,
    /// The directory that holds its bytes.
    pub staging: String,
    /// How they are staged: `segments` on a disk; `pieces` or `direct` on an object store.
    pub layout: String,
}

impl From<&Handle> for HandleSummary {
    fn from(handle: &Handle) -> Self {
        let layout = match handle.layout {
            Layout::Segments => "segments",
            Layout::Pieces { .. } => "pieces",
            Layout::Direct { .. } => "direct",
        };
        Self {
            target: handle.target().into(),
            length: handle.length(),
            crc32: handle.crc32(),
            sealed: handle.is_sealed(),
            lineage: format!("{:016x}", handle.lineage()),
            staging: String::from(&*handle.place().directory()),
            layout: layout.into(),
        }
    }
}
