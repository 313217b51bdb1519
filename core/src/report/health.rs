//! What `verify` found.

use super::{Finding, HandleSummary, JobHealth};
use crate::format::layout::CheckpointId;
use alloc::{string::String, vec::Vec};
use serde::{Deserialize, Serialize};

/// What a check found. All is well if there is no finding.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verification {
    /// What is wrong.
    pub findings: Vec<Finding>,
    /// Streams that were checked against their records or checkpoints.
    pub streams_checked: u64,
    /// Streams that have no record, and can be checked only against their handles.
    pub streams_unchecked: u64,
    /// Bytes that proved sound.
    pub sound_bytes: u64,
    /// The checkpoint stores and savepoints.
    pub stores: Vec<StoreHealth>,
    /// The directories that a sink has written to, and whose state was not seen.
    pub stateless: Vec<Stateless>,
    /// With `details`: each stream that was checked, as of its latest handle.
    pub streams: Vec<StreamHealth>,
    /// The snapshots that Flink and SeaTunnel keep themselves.
    pub jobs: Vec<JobHealth>,
    /// The filesystem or buckets in which snapshots name files, and for which no store was given.
    pub unreached: Vec<String>,
}

impl Verification {
    /// Whether there was anything to check. A published file carries nothing to check it by.
    pub const fn is_of_anything(&self) -> bool {
        let streams = self.streams_checked + self.streams_unchecked;
        streams > 0 || !(self.findings.is_empty() && self.stores.is_empty() && self.jobs.is_empty())
    }
}

/// A sink's output, without its state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stateless {
    /// The directory.
    pub directory: String,
    /// The sink's name, if a published file shows it; empty if it has none.
    pub sink: Option<String>,
    /// Whether it shows that the sink keeps its state in another place. If not, the state may be lost.
    pub apart: bool,
}

/// What is there of one stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StreamHealth {
    /// What its handle says.
    pub handle: HandleSummary,
    /// The checkpoint that has the handle, if one does.
    pub checkpoint: Option<CheckpointId>,
    /// Whether nothing is wrong with it.
    pub sound: bool,
    /// Its staged bytes. There are none if it has been published, or has moved on.
    pub ranges: Vec<ByteRange>,
}

/// A range of a stream. An ignored one overlaps those of the attempts after it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ByteRange {
    /// The offset of its first byte.
    pub start: u64,
    /// The offset after its last.
    pub end: u64,
    /// What was found.
    pub state: RangeState,
    /// The object that holds it, where that is damaged.
    pub object: Option<String>,
}

/// What was found of some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RangeState {
    /// They are as they were written.
    Verified,
    /// Nothing holds them.
    Missing,
    /// Their object was cut or changed, so none of it can be trusted.
    Damaged,
    /// They were written after the handle was made, and a recovery passes over them.
    Ignored,
}

/// One stored blob.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlobHealth {
    /// Its name; `None` for a large state, or a savepoint's copy of a stream.
    pub name: Option<String>,
    /// The object.
    pub object: String,
    /// Its size, as written.
    pub bytes: u64,
    /// Whether it is as it was written.
    pub sound: bool,
    /// The checkpoints that have it, newest first.
    pub checkpoints: Vec<CheckpointId>,
}

/// What can be recovered from a checkpoint store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoreHealth {
    /// Its directory.
    pub directory: String,
    /// Whether it is a savepoint.
    pub savepoint: bool,
    /// If it is a sink's state: that sink's name, which may be empty.
    pub sink: Option<String>,
    /// Whether that sink's output is in another place.
    pub apart: bool,
    /// The directory of that output, if it was seen. Only then are its open files checked.
    pub output: Option<String>,
    /// Its retained checkpoints, oldest first.
    pub checkpoints: Vec<CheckpointHealth>,
    /// The newest of them that is sound.
    pub newest_sound: Option<CheckpointId>,
    /// Whether a job can go on with no rollback: the newest manifest and the latest checkpoint are sound.
    pub resumable: bool,
    /// Whether another file has the name of one that the job has yet to publish. A finding says which.
    pub blocked: bool,
    /// With `details`: the blobs of the readable checkpoints.
    pub blobs: Vec<BlobHealth>,
}

impl StoreHealth {
    /// Whether it is the state of a sink whose output is elsewhere, and was not seen.
    #[doc(hidden)]
    pub const fn lacks_output(&self) -> bool {
        self.apart && self.output.is_none()
    }
}

/// One checkpoint's verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckpointHealth {
    /// Its id.
    pub id: CheckpointId,
    /// Whether its manifest, state, blobs and staged streams are all as they were written.
    pub sound: bool,
}
