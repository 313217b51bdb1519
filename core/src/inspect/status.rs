//! What is durable, pending and published.

use super::Query;
use super::walk::{self, Item, Nested};
use crate::checkpoint::{self, StoreSummary};
use crate::report::Finding;
use crate::sink::{self, SinkStatus};
use crate::store::{EntryKind, Store};
use crate::{Kind, Result};
use alloc::{format, string::String, vec::Vec};
use serde::{Deserialize, Serialize};

/// The state of a target, or of all streams below a directory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// The size of the file at the location, if there is one.
    pub published_bytes: Option<u64>,
    /// If the location is an unfinished target: where its furthest stream can resume.
    pub durable_bytes: Option<u64>,
    /// The unfinished streams.
    pub streams: Vec<StreamStatus>,
    /// The checkpoint stores and savepoints.
    pub stores: Vec<StoreSummary>,
    /// The sinks. Each has one of those stores as its state.
    pub sinks: Vec<SinkStatus>,
    /// What could not be read.
    pub findings: Vec<Finding>,
}

/// One unfinished stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StreamStatus {
    /// The id that all its attempts share.
    pub lineage: String,
    /// Its target. Without a resume record only the holder of its handle knows that.
    pub target: Option<String>,
    /// The length in its latest resume record.
    pub durable_bytes: Option<u64>,
    /// Whether that record is of a sealed stream, which only waits to be committed.
    pub sealed: bool,
    /// Whether it is a file of Flink's, which a checkpoint or savepoint of any age may need.
    pub flink: bool,
    /// The directory that holds its objects.
    pub staging: String,
    /// The space that they take.
    pub staged_bytes: u64,
    /// When it was last written, in milliseconds since 1970.
    pub modified_ms: Option<u64>,
}

/// Reports on a location from listings, resume records and manifests, without reading staged bytes.
pub fn status(store: &dyn Store, query: &Query) -> Result<Status> {
    let mut status = Status::default();
    let found = walk::walk(store, query, Nested::Enter, &mut |_, _, _| {}, &mut |item| {
        match item {
            Item::Stream(objects @ [first, ..], latest) => {
                let latest = latest.map_err(|error| status.findings.push((&error).into()));
                let handle = latest.ok().flatten().map(|latest| latest.handle);
                status.streams.push(StreamStatus {
                    lineage: format!("{:016x}", first.name.lineage),
                    target: handle.as_ref().map(|handle| handle.target().into()),
                    durable_bytes: handle.as_ref().map(|handle| handle.length()),
                    sealed: handle.is_some_and(|handle| handle.is_sealed()),
                    flink: first.name.is_flink,
                    staging: first.directory().into(),
                    staged_bytes: objects
                        .iter()
                        .fold(0, |sum, object| object.found.size.saturating_add(sum)),
                    modified_ms: walk::last_written(objects),
                });
            }
            Item::Store(directory) => {
                let summary = checkpoint::summarise(directory)?;
                match sink::status(directory) {
                    Ok(sink) => status.sinks.extend(sink),
                    Err(error) if error.kind() == Kind::Unavailable => return Err(error),
                    Err(error) if summary.findings.is_empty() => {
                        status.findings.push((&error).into())
                    }
                    Err(_) => {}
                }
                status.stores.push(summary);
            }
            Item::Closed(error) => status.findings.push((&error).into()),
            _ => {}
        }
        Ok(())
    })?;
    status.published_bytes =
        found.filter(|found| found.kind == EntryKind::Object).map(|found| found.size);
    let here =
        status.streams.iter().filter(|stream| stream.target.as_ref() == Some(&query.location));
    status.durable_bytes = here.filter_map(|stream| stream.durable_bytes).max();
    Ok(status)
}
