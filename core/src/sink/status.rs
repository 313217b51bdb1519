//! Reading a sink's state. Nothing here writes.

use super::ledger::{self, LedgerItem};
use crate::checkpoint::{self, Checkpoint, CheckpointId, Directory, FileSummary};
use crate::format::layout::Stored;
use crate::format::manifest::Manifest;
use crate::format::sink::{SinkNames, SinkState};
use crate::format::{Handle, name};
use crate::store::{At, Store};
use crate::{Kind, Result};
use alloc::{string::String, vec::Vec};
use serde::{Deserialize, Serialize};

/// A sink, as of its latest checkpoint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SinkStatus {
    /// The directory of its state.
    pub state: String,
    /// Its name; empty if it has none.
    pub name: String,
    /// Whether its output is in another place. Its files are then named from its output directory.
    pub apart: bool,
    /// Its latest checkpoint.
    pub checkpoint: CheckpointId,
    /// When that was saved, in milliseconds since 1970.
    pub saved_ms: Option<u64>,
    /// The source position up to which all records are durable and committed.
    #[serde(with = "hex")]
    pub position: Vec<u8>,
    /// Consumers may move or delete the files with this number or a lower one. It is 0 while a
    /// takeover is under way.
    pub watermark: u64,
    /// The files that are being filled, with their durable size.
    pub open: Vec<FileSummary>,
    /// The files that are complete, and not yet on record as published.
    pub pending: Vec<FileSummary>,
    /// How many files it has published.
    pub published_files: u64,
    /// Their size.
    pub published_bytes: u64,
    /// The checkpoints that wait for their coordinator.
    pub prepared: Vec<u64>,
}

impl SinkStatus {
    /// The highest number of an open or pending file, or 0.
    #[doc(hidden)]
    pub fn last_unpublished(&self) -> u64 {
        let files = self.open.iter().chain(&self.pending);
        files.filter_map(|file| SinkNames(&self.name).number(&file.target)).max().unwrap_or(0)
    }
}

pub(super) fn read_state(directory: Directory<'_>, checkpoint: Checkpoint) -> Result<SinkState> {
    let manifest = directory.name(Stored::Manifest(checkpoint.id));
    let bytes = checkpoint.state.read_whole(directory.store, &manifest)?;
    SinkState::parse(&bytes, checkpoint.streams)
        .map_err(|flaw| flaw.in_object(&manifest).with_more_cause("it holds no sink's state"))
}

/// `None` for a checkpoint store that is no sink's, or has no checkpoint.
pub(crate) fn status(directory: Directory<'_>) -> Result<Option<SinkStatus>> {
    let Some(names) = SinkNames::of_state(directory.path) else {
        return Ok(None);
    };
    directory.with_stable_head(|head| {
        let Some((head, &id)) = head.and_then(|head| Some((head, head.index.retained.last()?)))
        else {
            return Ok(None);
        };
        let state = read_state(directory, checkpoint::read(directory, id)?)?;
        let output = if head.index.apart { "" } else { name::split(directory.path).0 };
        let summary = |file: &Handle| FileSummary {
            target: name::join(output, name::below(&state.directory, file.target())),
            bytes: file.length(),
        };
        let prepared_files = state.prepared.iter().flat_map(|checkpoint| &checkpoint.sealed);
        let manifest = directory.name(Stored::Manifest(id));
        // A successor, or a power cut, could go back to a manifest in which more files are pending.
        let is_final = match directory.is_acknowledged(head.index.id, true) {
            Err(error) if error.kind() == Kind::Refused => false,
            answer => answer?,
        };
        Ok(Some(SinkStatus {
            state: directory.path.into(),
            name: names.0.into(),
            apart: head.index.apart,
            checkpoint: id,
            saved_ms: directory.store.stat(&manifest).needed_at(&manifest)?.modified,
            position: state.committed.position.clone().unwrap_or_default(),
            watermark: if is_final { state.watermark(names, head.pending()) } else { 0 },
            open: state.newest().open.iter().map(|(file, _)| summary(file)).collect(),
            pending: head.pending().chain(prepared_files).map(summary).collect(),
            published_files: state.files.saturating_sub(head.pending().count() as u64),
            published_bytes: head
                .pending()
                .map(Handle::length)
                .fold(state.bytes, u64::saturating_sub),
            prepared: state.prepared.iter().map(|checkpoint| checkpoint.number).collect(),
        }))
    })
}

/// The sink with this name whose state is right in `directory`. `None` if it has no checkpoint.
pub fn read_status(store: &dyn Store, directory: &str, name: &str) -> Result<Option<SinkStatus>> {
    status(Directory::new(store, &SinkNames(name).state(directory))?)
}

/// A sink's latest checkpoint, read whole.
pub(crate) struct Saved {
    pub state: SinkState,
    /// An error if a page of it is damaged.
    pub ledger: Result<Vec<LedgerItem>>,
}

impl Saved {
    /// `None` for a checkpoint store that is no sink's, or has no checkpoint.
    pub fn read(directory: Directory<'_>, head: &Manifest) -> Result<Option<Self>> {
        let names = SinkNames::of_state(directory.path);
        let Some((names, id)) = names.zip(head.index.retained.last()) else {
            return Ok(None);
        };
        let (_, content) = directory.checkpoint(*id)?;
        let checkpoint = Checkpoint::of(directory, *id, content);
        let blobs = checkpoint.blobs.clone();
        let state = read_state(directory, checkpoint)?;

        let watermark = state.watermark(names, head.pending());
        let find = |name: &str| blobs.get(name).cloned();
        let reader = ledger::reader(&state.committed.ledger, watermark, directory.path, find);
        let ledger = reader.and_then(|mut reader| {
            core::iter::from_fn(|| reader.next(directory.store).transpose()).collect()
        });
        Ok(Some(Self { state, ledger }))
    }
}

/// All that the ledger holds as of a sink's last committed checkpoint. `state` is that of its [`SinkStatus`].
pub fn read_ledger(store: &dyn Store, state: &str) -> Result<Vec<LedgerItem>> {
    let directory = Directory::new(store, state)?;
    directory.with_stable_head(|head| {
        let saved = head.map(|head| Saved::read(directory, head)).transpose()?.flatten();
        saved.map_or(Ok(Vec::new()), |saved| saved.ledger)
    })
}
