//! Checking what checkpoints refer to. Nothing here writes.

use super::{Blob, CheckpointId, Directory};
use crate::access;
use crate::format::Handle;
use crate::format::layout::{self, BlobKey, Stored};
use crate::format::manifest::{BlobRef, Content, Index, State};
use crate::format::sink::SinkNames;
use crate::report::{BlobHealth, CheckpointHealth, StoreHealth, StreamHealth, Verification};
use crate::store::{At, EntryKind, Metadata, Store};
use crate::stream::occupant::{self, Occupant};
use crate::stream::{commit, evidence, query};
use crate::{Code, Error, Kind, Result, Side, limits};
use alloc::collections::{BTreeMap, BTreeSet, btree_map::Entry};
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

/// A handle of a checkpoint's, as it is reached from here.
struct Reached<'a> {
    store: &'a dyn Store,
    handle: Handle,
    /// `None` if it lies beyond the root.
    target: Option<String>,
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
        let identity = (reference.key, reference.size, reference.crc);
        if self.sound.contains(&identity) {
            return Ok(());
        }
        if let Some(error) = self.damaged.get(&reference.key) {
            return Err(error.clone());
        }
        let (store, blob) = (self.directory.store, Blob::of(self.directory, reference));
        let mut check = || {
            let Metadata { kind, size, crc32, .. } =
                store.stat(&blob.object).needed_at(&blob.object)?;
            check_length(&blob, kind, size)?;
            match crc32.map_or_else(
                || access::checksum(store, &blob.object, 0..size, 0, self.buffer()),
                Ok,
            )? {
                crc if crc == blob.crc32 => Ok(()),
                crc => Err(Error::new(Code::WrongChecksum, &blob.object)
                    .with_values(blob.crc32.into(), crc.into())),
            }
        };
        check().inspect_err(|error| _ = self.damaged.insert(reference.key, error.clone()))?;
        self.sound.insert(identity);
        self.sound_bytes = self.sound_bytes.saturating_add(blob.size);
        Ok(())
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

    fn stream(&mut self, index: &Index, handle: &Handle, is_file: bool) -> Result<()> {
        let Some(reached) = self.reach(index, handle) else {
            self.unchecked.insert(handle.lineage());
            return Ok(());
        };
        let checked = self.reached_stream(index.id, &reached, is_file);
        checked.map_err(|error| self.on_output(error))
    }

    fn on_output(&self, error: Error) -> Error {
        if self.output.is_some() { error.on(Side::Other) } else { error }
    }

    fn reached_stream(&mut self, id: CheckpointId, reached: &Reached, is_file: bool) -> Result<()> {
        let Reached { store, handle, .. } = reached;
        let staged = commit::verify(*store, handle, self.buffer());
        let sound_bytes = self.checked.entry(handle.lineage()).or_default();
        if staged.is_ok() {
            *sound_bytes = handle.length().max(*sound_bytes);
        }
        if (is_file || self.is_latest)
            && let Some(conflict) = self.obstacle(reached, is_file)?
        {
            self.conflicts.push(self.on_output(conflict));
        }
        let judged = match &staged {
            Err(error) if error.code() == Code::Missing && self.is_excused(reached, is_file)? => {
                Ok(())
            }
            // A crash came between its commit and its cleanup.
            Err(error)
                if error.kind() == Kind::Damaged
                    && is_file
                    && matches!(self.occupant(reached)?, Occupant::Ours) =>
            {
                Ok(())
            }
            staged => staged.clone(),
        };
        if let Some(Entry::Vacant(slot)) =
            self.details.as_mut().map(|details| details.streams.entry(handle.lineage()))
        {
            let health = query::health(*store, handle, &staged, &judged, &mut self.buffer)?;
            slot.insert(StreamHealth { checkpoint: Some(id), ..health });
        }
        judged
    }

    fn occupant(&mut self, Reached { store, handle, target }: &Reached) -> Result<Occupant> {
        match target {
            Some(target) => occupant::of(*store, handle, target, self.buffer()),
            None => Ok(evidence::find(*store, handle)?.map_or(Occupant::None, |_| Occupant::Ours)),
        }
    }

    fn obstacle(&mut self, reached: &Reached, is_file: bool) -> Result<Option<Error>> {
        // From the job's own root, a pending file is compared with its target byte by byte.
        if is_file && reached.target.as_deref() == Some(reached.handle.target()) {
            return query::obstacle(reached.store, &reached.handle, self.buffer());
        }
        Ok(match self.occupant(reached)? {
            Occupant::Foreign(conflict) => Some(conflict),
            _ => None,
        })
    }

    /// Staged bytes that are gone are no damage if their stream has been published.
    fn is_excused(&mut self, reached: &Reached, is_file: bool) -> Result<bool> {
        let lineage = reached.handle.lineage();
        if !is_file && self.published.contains(&lineage) {
            return Ok(true);
        }
        let is_published = matches!(self.occupant(reached)?, Occupant::Ours);
        if is_published || !is_file {
            return Ok(is_published);
        }
        // A file of which nothing is left may have been consumed; a takeover asks about that.
        let is_gone = query::is_gone(reached.store, &reached.handle, self.buffer())?;
        if is_gone {
            self.unchecked.insert(lineage);
        }
        Ok(is_gone)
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
        for blob in content.references() {
            findings.extend(finding(self.blob(blob))?);
        }
        self.note_blobs(id, &content);
        for handle in &content.streams {
            findings.extend(finding(self.stream(&manifest.index, handle, false))?);
        }
        for handle in pending {
            findings.extend(finding(self.stream(&manifest.index, handle, true))?);
        }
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
