//! Loading and listing checkpoints. Nothing here writes.

use super::check::{self, Checker};
use super::{Blob, BlobReader, CheckpointId, Directory};
use crate::format::Handle;
use crate::format::layout::{self, Stored};
use crate::format::manifest::{Content, Manifest, State};
use crate::report::Finding;
use crate::store::Store;
use crate::{Code, Error, Kind, Result, limits};
use alloc::{collections::BTreeMap, format, string::String, vec::Vec};
use serde::{Deserialize, Serialize};

/// A loaded checkpoint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Checkpoint {
    /// Its id.
    pub id: CheckpointId,
    /// The job's state.
    pub state: CheckpointState,
    /// Its blobs, by name.
    pub blobs: BTreeMap<String, Blob>,
    /// The streams that go on after it, in the order that they were added.
    pub streams: Vec<Handle>,
    /// The files that it publishes.
    pub files: Vec<Handle>,
}

/// Where a checkpoint's state is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckpointState {
    /// A small state is in the manifest.
    Inline(#[serde(with = "hex")] Vec<u8>),
    /// A large one is in a blob.
    Blob(Blob),
}

impl CheckpointState {
    /// A state that the core itself has saved, in the manifest with this name.
    pub(crate) fn read_whole(self, store: &dyn Store, manifest: &str) -> Result<Vec<u8>> {
        match self {
            Self::Inline(bytes) => Ok(bytes),
            Self::Blob(blob) if blob.size <= limits::SINK_STATE as u64 => {
                let mut bytes = alloc::vec![0; blob.size as usize];
                BlobReader::new(blob)?.read(store, &mut bytes).map(|_| bytes)
            }
            Self::Blob(_) => Err(Error::new(Code::Unreadable, manifest)),
        }
    }
}

/// The retained checkpoint `id`, or the latest; `None` only if the store has no checkpoint.
///
/// It checks the manifest, the state and the length of each blob. A blob's checksum is checked when
/// it is read, and a stream when it is recovered. An error for damage names the newest sound checkpoint.
pub fn load(
    store: &dyn Store,
    directory: &str,
    id: Option<CheckpointId>,
) -> Result<Option<Checkpoint>> {
    let directory = Directory::new(store, directory)?;
    let Some(id) = id else {
        return Ok(latest(directory, |_, _, _| Ok(()))?.1);
    };
    let loaded = match directory
        .with_stable_head(|head| Ok(head.is_some_and(|head| head.index.retained.contains(&id))))
    {
        Ok(false) => Err(directory.no_such(Some(id))),
        Err(error) if error.kind() != Kind::Damaged => Err(error),
        // With the newest manifest damaged, an older one is what is left to look at.
        _ => read(directory, id),
    };
    loaded.map(Some).map_err(|error| with_newest_sound(directory, error))
}

/// The newest manifest and the latest checkpoint, which `accept` may refuse.
pub(super) fn latest(
    directory: Directory<'_>,
    accept: impl Fn(Directory<'_>, &Manifest, Option<&Content>) -> Result<()>,
) -> Result<(Option<Manifest>, Option<Checkpoint>)> {
    let loaded = directory.with_stable_head(|head| {
        let Some(head) = head else {
            return Ok((None, None));
        };
        let id = head.index.retained.last().copied();
        let content = id
            .map(|id| head.content.clone().map_or_else(|| Ok(directory.checkpoint(id)?.1), Ok))
            .transpose()?;
        accept(directory, head, content.as_ref())?;
        Ok((
            Some(head.clone()),
            id.zip(content).map(|(id, content)| checked(directory, id, content)).transpose()?,
        ))
    });
    loaded.map_err(|error| with_newest_sound(directory, error))
}

/// The store's directory as its job names it; `None` if it has no manifest that can be read.
#[doc(hidden)]
pub fn home(store: &dyn Store, directory: &str) -> Result<Option<String>> {
    Ok(Directory::new(store, directory)?.newest_index()?.map(|index| index.home))
}

pub(crate) fn read(directory: Directory<'_>, id: CheckpointId) -> Result<Checkpoint> {
    checked(directory, id, directory.checkpoint(id)?.1)
}

fn checked(directory: Directory<'_>, id: CheckpointId, content: Content) -> Result<Checkpoint> {
    Checker::new(directory).state_and_lengths(&content)?;
    Ok(Checkpoint::of(directory, id, content))
}

impl Checkpoint {
    /// It checks nothing.
    pub(crate) fn of(directory: Directory<'_>, id: CheckpointId, content: Content) -> Self {
        let blobs = content.blobs.into_iter();
        Self {
            id,
            state: match content.state {
                State::Inline(bytes) => CheckpointState::Inline(bytes),
                State::Blob(blob) => CheckpointState::Blob(Blob::of(directory, &blob)),
            },
            blobs: blobs.map(|(name, blob)| (name, Blob::of(directory, &blob))).collect(),
            streams: content.streams,
            files: content.files,
        }
    }
}

/// Falling back could repeat output, so it is never automatic; the error only points the way.
fn with_newest_sound(directory: Directory<'_>, error: Error) -> Error {
    if error.kind() != Kind::Damaged {
        return error;
    }
    let way_out = match check::newest_sound(directory, None) {
        Ok(Some(id)) => format!("the newest sound checkpoint is {id}, which a rollback returns to"),
        Ok(None) => "no checkpoint is sound".into(),
        Err(_) => return error,
    };
    error.with_more_cause(&way_out)
}

/// A checkpoint store or a savepoint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoreSummary {
    /// Its directory.
    pub directory: String,
    /// Its directory as its job names it, from the root that its streams' names start at.
    pub home: String,
    /// Whether it is a savepoint.
    pub savepoint: bool,
    /// How many checkpoints it keeps.
    pub retain: u32,
    /// Its latest checkpoint; `None` if it has none, or its newest manifest is damaged.
    pub latest: Option<CheckpointId>,
    /// Its readable checkpoints, oldest first.
    pub checkpoints: Vec<CheckpointSummary>,
    /// The streams that go on after its latest checkpoint. A savepoint has copies, and so none.
    pub open: Vec<FileSummary>,
    /// Files that its newest manifest does not know to be published.
    pub pending: Vec<FileSummary>,
    /// The manifests that could not be read.
    pub findings: Vec<Finding>,
}

/// A checkpoint, as a list shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckpointSummary {
    /// Its id.
    pub id: CheckpointId,
    /// When it was saved, in milliseconds since 1970. Order never comes from this.
    pub saved_ms: Option<u64>,
    /// The size of its state.
    pub state_bytes: u64,
    /// How many blobs it has.
    pub blobs: u64,
    /// Their size, shared ones included.
    pub blob_bytes: u64,
    /// How many streams go on after it.
    pub streams: u64,
    /// How many files it publishes.
    pub files: u64,
}

/// A file that a checkpoint lists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileSummary {
    /// Its name, from the job's root.
    pub target: String,
    /// Its size.
    pub bytes: u64,
}

impl From<&Handle> for FileSummary {
    fn from(handle: &Handle) -> Self {
        Self { target: handle.target().into(), bytes: handle.length() }
    }
}

/// Reads the manifests and nothing else.
pub(crate) fn summarise(directory: Directory<'_>) -> Result<StoreSummary> {
    let mut summary = StoreSummary::default();
    let steady = directory.with_stable_head(|head| {
        summary = head.map_or_else(StoreSummary::default, |head| StoreSummary {
            home: head.index.home.clone(),
            savepoint: head.index.id.epoch() == 0,
            retain: head.index.retain,
            latest: head.index.retained.last().copied(),
            pending: head.pending().map(Into::into).collect(),
            ..StoreSummary::default()
        });
        let missing = add_checkpoints(
            directory,
            head.map_or(&[], |head| &head.index.retained),
            true,
            &mut summary,
        )?;
        missing.map_or(Ok(()), Err)
    });
    match steady {
        Err(error) if error.kind() != Kind::Damaged && error.code() != Code::LaterVersion => {
            return Err(error);
        }
        Err(error) if !summary.findings.contains(&(&error).into()) => {
            summary =
                StoreSummary { findings: [(&error).into()].into(), ..StoreSummary::default() };
            add_checkpoints(directory, &directory.ids()?, false, &mut summary)?;
        }
        _ => {}
    }
    Ok(StoreSummary { directory: directory.path.into(), ..summary })
}

/// Returns the error for a missing manifest, if there is one: it may only have been retired.
fn add_checkpoints(
    directory: Directory<'_>,
    ids: &[CheckpointId],
    retained: bool,
    summary: &mut StoreSummary,
) -> Result<Option<Error>> {
    let (mut times, mut missing) = (BTreeMap::new(), None);
    directory.each(layout::MANIFESTS, |stored, found| {
        if let Stored::Manifest(id) = stored {
            times.insert(id, found.modified);
        }
    })?;
    let latest = summary.latest;
    let read = directory.checkpoints(ids, |Manifest { index, .. }, content| {
        let open = if latest == Some(index.id) { &content.streams[..] } else { &[] };
        let open: Vec<FileSummary> = open.iter().map(Into::into).collect();
        let saved_ms = times.get(&index.id).copied().flatten();
        (CheckpointSummary::of(index.id, saved_ms, &content), index.home, open)
    });
    for read in read {
        match read {
            Ok((checkpoint, home, open)) => {
                summary.checkpoints.push(checkpoint);
                summary.open.extend(open);
                if !retained {
                    summary.home = home;
                }
            }
            Err(error) if error.kind() != Kind::Damaged && error.code() != Code::LaterVersion => {
                return Err(error);
            }
            Err(error) => {
                summary.findings.extend(retained.then(|| (&error).into()));
                missing = missing.or(Some(error).filter(|error| error.code() == Code::Missing));
            }
        }
    }
    Ok(missing)
}

impl CheckpointSummary {
    fn of(id: CheckpointId, saved_ms: Option<u64>, content: &Content) -> Self {
        let copied_files = content.copies.iter().filter(|copy| copy.is_file).count();
        Self {
            id,
            saved_ms,
            state_bytes: match &content.state {
                State::Inline(bytes) => bytes.len() as u64,
                State::Blob(blob) => blob.size,
            },
            blobs: content.blobs.len() as u64,
            blob_bytes: content
                .blobs
                .iter()
                .fold(0, |sum, (_, blob)| blob.size.saturating_add(sum)),
            streams: (content.streams.len() + content.copies.len() - copied_files) as u64,
            files: (content.files.len() + copied_files) as u64,
        }
    }
}
