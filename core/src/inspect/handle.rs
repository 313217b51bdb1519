//! What a handle says of itself, and where its bytes are in a directory that has been moved or copied.

use crate::Result;
use crate::format::handle::Layout;
use crate::format::staged::resolve_label;
use crate::format::{Handle, STAGING_DIRECTORY, name};
use crate::store::Store;
use crate::stream::listed;
use crate::text::Text;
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

/// The handle as it is reached from our root, if its stream has objects in the staging `directory`.
pub(super) fn find_in(
    store: &dyn Store,
    directory: &str,
    handle: &Handle,
) -> Result<Option<Handle>> {
    let directory = name::unsharded(directory);
    let is_beside = name::split(directory).1 == STAGING_DIRECTORY;
    if handle.staging.is_empty() != is_beside {
        return Ok(None);
    }

    let target = Text::new(&resolve_label(directory, handle.target()));
    let staging = Text::new(if is_beside { "" } else { directory });
    let Some((target, staging)) = target.zip(staging) else {
        return Ok(None);
    };
    let reached = Handle { target, staging, ..handle.clone() };
    let is_there = !listed::of_stream(store, reached.place())?.is_empty();
    Ok(is_there.then_some(reached))
}
