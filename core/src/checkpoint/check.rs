//! Checking what checkpoints refer to. Nothing here writes.

use super::examine::{Case, Examined, Reached};
use super::{Blob, CheckpointId, Directory};
use crate::access;
use crate::format::Handle;
use crate::format::layout::{self, BlobKey, Stored};
use crate::format::manifest::{BlobRef, Content, Index, State};
use crate::format::sink::SinkNames;
use crate::report::{BlobHealth, CheckpointHealth, StoreHealth, StreamHealth, Verification};
use crate::store::{At, EntryKind, Metadata, Store};
use crate::{Code, Error, Kind, Result, Side, limits, together};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{string::String, vec, vec::Vec};

/// Checks each blob once, however many checkpoints share it.
pub(super) struct Checker<'a> {
    directory: Directory<'a>,
    buffer: Vec<u8>,
    sound: BTreeSet<(BlobKey, u64, u32)>,
    damaged: BTreeMap<BlobKey, Error>,
    /// Streams that a later checkpoint publishes, which retires their older handles.
    published: BTreeSet<u64>,
    /// The files, pending or open, that the job could not publish because their names are taken.
    conflicts: Vec<Error>,
    /// Whether the checkpoint at hand is the one that the job goes on from.
    is_latest: bool,
    /// Of blobs.
    sound_bytes: u64,
    /// By lineage: the most bytes that any of its handles has proved sound.
    checked: BTreeMap<u64, u64>,
    unchecked: BTreeSet<u64>,
    output: Option<Output<'a>>,
    details: Option<Details>,
}

/// Where the files are of a sink that keeps its state apart from them.
#[derive(Clone, Copy)]
pub struct Output<'a> {
    /// Their store.
    pub store: &'a dyn Store,
    /// Their directory there.
    pub directory: &'a str,
}

#[derive(Default)]
struct Details {
    blobs: BTreeMap<BlobKey, BlobHealth>,
    /// By lineage, from the newest checkpoint that has it.
    streams: BTreeMap<u64, StreamHealth>,
}

fn check_length(blob: &Blob, kind: EntryKind, size: u64) -> Result<()> {
    match kind {
        EntryKind::Object if size == blob.size => Ok(()),
        EntryKind::Object => {
            Err(Error::new(Code::WrongLength, &blob.object).with_values(blob.size, size))
        }
        _ => Err(Error::new(Code::Unreadable, &blob.object).with_cause("it is not a regular file")),
    }
}

fn check_blob(store: &dyn Store, blob: &Blob, buffer: &mut [u8]) -> Result<()> {
    let Metadata { kind, size, crc32, .. } = store.stat(&blob.object).needed_at(&blob.object)?;
    check_length(blob, kind, size)?;
    let crc = match crc32 {
        Some(crc) => crc,
        None => access::checksum(store, &blob.object, 0..size, 0, buffer)?,
    };
    if crc != blob.crc32 {
        let error = Error::new(Code::WrongChecksum, &blob.object);
        return Err(error.with_values(blob.crc32.into(), crc.into()));
    }
    Ok(())
}

/// Damage, or storage that refuses one object, is a finding. An outage ends the check.
fn finding(checked: Result<()>) -> Result<Option<Error>> {
    match checked {
        Err(error) if error.kind() == Kind::Unavailable => Err(error),
        checked => Ok(checked.err()),
    }
}

impl<'a> Checker<'a> {
    pub fn new(directory: Directory<'a>) -> Self {
        let (sound, damaged, published) = Default::default();
        Self {
            directory,
            buffer: Vec::new(),
            sound,
            damaged,
            published,
            conflicts: Vec::new(),
            is_latest: true,
            sound_bytes: 0,
            checked: BTreeMap::new(),
            unchecked: BTreeSet::new(),
            output: None,
            details: None,
        }
    }

    /// On an object store each read is a request, so reads are larger there.
    pub fn buffer(&mut self) -> &mut [u8] {
        if self.buffer.is_empty() {
            self.buffer = vec![
                0;
                if self.directory.store.as_append().is_some() {
                    limits::BUFFER
                } else {
                    16 * limits::BUFFER
                }
            ];
        }
        &mut self.buffer
    }

    fn blob(&mut self, reference: &BlobRef) -> Result<()> {
        self.blobs(&[reference]).into_iter().collect()
    }

    /// One result for each.
    fn blobs(&mut self, references: &[&BlobRef]) -> Vec<Result<()>> {
        let identity = |reference: &BlobRef| (reference.key, reference.size, reference.crc);
        let directory = self.directory;
        let mut new = references.to_vec();
        new.retain(|it| !self.sound.contains(&identity(it)) && !self.damaged.contains_key(&it.key));

        if !new.is_empty() {
            let checked = together::each_buffered(
                directory.store,
                &new,
                self.buffer(),
                |store, reference, buffer| {
                    check_blob(store, &Blob::of(directory, reference), buffer)
                },
            );
            for (reference, checked) in new.into_iter().zip(checked) {
                if let Err(error) = checked {
                    self.damaged.insert(reference.key, error);
                } else if self.sound.insert(identity(reference)) {
                    self.sound_bytes = self.sound_bytes.saturating_add(reference.size);
                }
            }
        }

        let result = |reference: &&BlobRef| match self.damaged.get(&reference.key) {
            Some(error) if !self.sound.contains(&identity(reference)) => Err(error.clone()),
            _ => Ok(()),
        };
        references.iter().map(result).collect()
    }

    /// The checks of a load: all of the state, and one listing for the blobs.
    pub fn state_and_lengths(&mut self, content: &Content) -> Result<()> {
        if let State::Blob(blob) = &content.state {
            self.blob(blob)?;
        }
        let mut listed = BTreeMap::new();
        if !content.blobs.is_empty() {
            self.directory.each(layout::BLOBS, |stored, found| {
                if let Stored::Blob(key) = stored {
                    listed.insert(key, (found.kind, found.size));
                }
            })?;
        }
        content.blobs.iter().try_for_each(|(_, reference)| match listed.get(&reference.key) {
            Some(&(EntryKind::Object, size)) if size == reference.size => Ok(()),
            _ => self.blob(reference),
        })
    }

    fn reach(&self, index: &Index, handle: &Handle) -> Option<Reached<'a>> {
        if let Some(Output { store, directory }) = self.output.filter(|_| index.apart) {
            let (handle, target) = Directory::reach_in(directory, index, handle)?;
            return Some(Reached { store, handle, target: Some(target) });
        }
        Some(Reached {
            store: self.directory.store,
            handle: self.directory.reach(index, handle)?,
            target: self.directory.reach_target(index, handle.target()),
        })
    }

    /// What is wrong with these streams, or pending files, of a checkpoint.
    fn streams(&mut self, index: &Index, handles: &[Handle], is_file: bool) -> Result<Vec<Error>> {
        let mut cases = Vec::new();
        for handle in handles {
            let lineage = handle.lineage();
            let Some(reached) = self.reach(index, handle) else {
                self.unchecked.insert(lineage);
                continue;
            };
            cases.push(Case {
                reached,
                is_file,
                goes_on: self.is_latest,
                is_published_later: !is_file && self.published.contains(&lineage),
                wants_health: self
                    .details
                    .as_ref()
                    .is_some_and(|it| !it.streams.contains_key(&lineage)),
            });
        }
        let Some(store) = cases.first().map(|case| case.reached.store) else {
            return Ok(Vec::new());
        };

        let examined =
            together::each_buffered(store, &cases, self.buffer(), |store, case, buffer| {
                case.examine(store, buffer)
            });
        let mut findings = Vec::new();
        for (case, examined) in cases.iter().zip(examined) {
            let judged =
                examined.and_then(|it| self.note_stream(index.id, &case.reached.handle, it));
            findings.extend(finding(judged.map_err(|error| self.on_output(error)))?);
        }
        Ok(findings)
    }

    fn on_output(&self, error: Error) -> Error {
        if self.output.is_some() { error.on(Side::Other) } else { error }
    }

    fn note_stream(&mut self, id: CheckpointId, handle: &Handle, examined: Examined) -> Result<()> {
        let lineage = handle.lineage();
        let sound_bytes = self.checked.entry(lineage).or_default();
        if examined.is_sound {
            *sound_bytes = handle.length().max(*sound_bytes);
        }
        if examined.has_left_no_trace {
            self.unchecked.insert(lineage);
        }
        if let Some(conflict) = examined.conflict {
            self.conflicts.push(self.on_output(conflict));
        }
        if let Some((details, health)) = self.details.as_mut().zip(examined.health) {
            details
                .streams
                .entry(lineage)
                .or_insert(StreamHealth { checkpoint: Some(id), ..health });
        }
        examined.judged
    }

    fn note_blobs(&mut self, id: CheckpointId, content: &Content) {
        let Some(details) = &mut self.details else { return };
        let names: BTreeMap<_, _> =
            content.blobs.iter().map(|(name, blob)| (blob.key, name)).collect();
        for blob in content.references() {
            let health = details.blobs.entry(blob.key).or_insert_with(|| BlobHealth {
                name: names.get(&blob.key).map(|name| (*name).clone()),
                object: Blob::of(self.directory, blob).object,
                bytes: blob.size,
                sound: !self.damaged.contains_key(&blob.key),
                checkpoints: Vec::new(),
            });
            health.checkpoints.push(id);
        }
    }

    /// All that is wrong with one checkpoint. Later ones must be checked first.
    fn checkpoint(&mut self, id: CheckpointId, pending: &[Handle]) -> Result<Vec<Error>> {
        let (manifest, content) = match self.directory.checkpoint(id) {
            Ok(read) => read,
            Err(error) => return Ok(finding(Err(error))?.into_iter().collect()),
        };
        let mut findings = Vec::new();
        let references: Vec<_> = content.references().collect();
        for references in references.chunks(together::at_once(self.directory.store)) {
            for checked in self.blobs(references) {
                findings.extend(finding(checked)?);
            }
        }
        self.note_blobs(id, &content);
        findings.extend(self.streams(&manifest.index, &content.streams, false)?);
        findings.extend(self.streams(&manifest.index, pending, true)?);
        self.published.extend(content.files.iter().map(Handle::lineage));
        Ok(findings)
    }

    /// Checks the retained checkpoints, newest first, for as long as `visit` wants more. With the
    /// newest manifest damaged, all that are left count as retained.
    fn each(
        &mut self,
        below: Option<CheckpointId>,
        mut visit: impl FnMut(Option<CheckpointId>, Vec<Error>) -> bool,
    ) -> Result<()> {
        let directory = self.directory;
        let (ids, mut pending) = match directory.head() {
            Ok(head) => head
                .map(|head| (head.index.retained.clone(), head.pending().cloned().collect()))
                .unwrap_or_default(),
            Err(error) => {
                visit(None, finding(Err(error))?.into_iter().collect());
                let mut ids = Vec::new();
                for id in directory.ids()? {
                    match directory.manifest(id) {
                        Ok(manifest) => ids.extend(manifest.content.map(|_| id)),
                        Err(error) => drop(finding(Err(error))?),
                    }
                }
                (ids, Vec::new())
            }
        };
        for id in ids.into_iter().rev() {
            let pending = core::mem::take(&mut pending);
            if below.is_some_and(|below| id >= below) {
                self.published.extend(
                    directory
                        .checkpoint(id)
                        .iter()
                        .flat_map(|(_, content)| &content.files)
                        .map(Handle::lineage),
                );
                continue;
            }
            let known_conflicts = self.conflicts.len();
            let findings = self.checkpoint(id, &pending)?;
            self.is_latest = false;
            // A live writer may have retired it meanwhile.
            let is_retired = || match directory.head() {
                Err(error)
                    if error.kind() == Kind::Damaged || error.code() == Code::LaterVersion =>
                {
                    Ok(false)
                }
                head => Ok(head?.is_none_or(|head| !head.index.retained.contains(&id))),
            };
            if (!findings.is_empty() || self.conflicts.len() > known_conflicts) && is_retired()? {
                self.conflicts.truncate(known_conflicts);
            } else if !visit(Some(id), findings) {
                break;
            }
        }
        Ok(())
    }
}

/// The newest checkpoint, before `below` if that is given, in which every byte is sound.
pub(super) fn newest_sound(
    directory: Directory<'_>,
    below: Option<CheckpointId>,
) -> Result<Option<CheckpointId>> {
    let mut newest = None;
    Checker::new(directory).each(below, |id, findings| {
        newest = id.filter(|_| findings.is_empty());
        newest.is_none()
    })?;
    Ok(newest)
}

/// Fails with the first thing that is wrong with a checkpoint, or if it is not retained.
pub(super) fn require_sound(directory: Directory<'_>, id: CheckpointId) -> Result<()> {
    let mut verdict = Err(directory.no_such(Some(id)));
    Checker::new(directory).each(
        Some(CheckpointId(id.0.saturating_add(1))),
        |checked, findings| {
            if checked == Some(id) {
                verdict = findings.into_iter().next().map_or(Ok(()), Err);
            }
            checked.is_none()
        },
    )?;
    verdict
}

/// Checks every retained checkpoint. Gives what is wrong too: one error for each object, which is on
/// the [other side](Side::Other) if it is named in the store of `output`.
pub(crate) fn verify(
    directory: Directory<'_>,
    output: Option<Output<'_>>,
    details: bool,
    report: &mut Verification,
) -> Result<(StoreHealth, Vec<Error>)> {
    let mut checker = Checker::new(directory);
    checker.details = details.then(Details::default);
    checker.output = output;
    let mut checkpoints = Vec::new();
    let mut errors = Vec::new();
    let mut resumable = None;
    checker.each(None, |id, findings| {
        resumable.get_or_insert(findings.is_empty());
        checkpoints.extend(id.map(|id| CheckpointHealth { id, sound: findings.is_empty() }));
        errors.extend(findings);
        true
    })?;
    let blocked = !checker.conflicts.is_empty();
    errors.extend(checker.conflicts);
    let mut reported = BTreeSet::new();
    errors.retain(|error| reported.insert(String::from(error.object())));

    let Details { blobs, streams } = checker.details.unwrap_or_default();
    report.streams.extend(streams.into_values());
    let sound_bytes = checker.checked.values().chain([&checker.sound_bytes]);
    report.sound_bytes =
        sound_bytes.fold(report.sound_bytes, |sum, more| sum.saturating_add(*more));
    report.streams_checked += checker.checked.len() as u64;
    report.streams_unchecked += checker.unchecked.len() as u64;

    let newest_sound =
        checkpoints.iter().find(|checkpoint| checkpoint.sound).map(|checkpoint| checkpoint.id);
    checkpoints.reverse();
    let health = StoreHealth {
        directory: directory.path.into(),
        savepoint: directory.newest()?.is_some_and(|id| id.epoch() == 0),
        sink: SinkNames::of_state(directory.path).map(|names| names.0.into()),
        apart: false,
        output: output.map(|output| output.directory.into()),
        checkpoints,
        newest_sound,
        resumable: resumable.unwrap_or(true),
        blocked,
        blobs: blobs.into_values().collect(),
    };
    Ok((health, errors))
}
