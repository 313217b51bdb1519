//! Savepoints, and restoring from them or from another job's store.
//!
//! Both copy every byte and check it on the way, so the copy shares nothing with its source and the
//! two may be in different stores.

use super::check::Checker;
use super::draft::{Draft, Purpose};
use super::owner::Owner;
use super::{Blob, BlobReader, CheckpointId, Directory, Job, JobOptions, Saved, admin, room};
use crate::access;
use crate::format::Handle;
use crate::format::layout::{self, Stored};
use crate::format::manifest::{BlobRef, Content, Index, Manifest, State};
use crate::report::{Finding, GcReport};
use crate::store::{At, Store};
use crate::stream::staging::staged::Take;
use crate::stream::{Options, Stream, evidence, query};
use crate::{Code, Error, Result, Seed, Side};
use alloc::{string::String, vec::Vec};

/// What becomes of the snapshot that a store is restored from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClaimMode {
    /// It is left as it is, and may be deleted as soon as the restore returns.
    #[default]
    NoClaim,
    /// It is claimed, so that no other store can claim it, then copied and deleted.
    Claim,
    /// The same as `NoClaim`, for people coming from Flink.
    Legacy,
}

/// For an error of the store that is copied from.
fn on_source(error: Error) -> Error {
    error.on(Side::Own)
}

/// For an error of the store that is copied to.
fn on_destination(error: Error) -> Error {
    error.on(Side::Other)
}

/// One checkpoint, to be copied.
struct Snapshot<'a> {
    directory: Directory<'a>,
    index: Index,
    content: Content,
    /// Files that must be published along with it.
    pending: Vec<Handle>,
    checker: Checker<'a>,
}

/// A stream or a file in a snapshot.
enum Item {
    Staged(Handle),
    Copied(BlobRef),
}

impl<'a> Snapshot<'a> {
    fn open(
        directory: Directory<'a>,
        head: Option<&Manifest>,
        id: Option<CheckpointId>,
    ) -> Result<Self> {
        let retained = head.map_or(&[][..], |head| &head.index.retained);
        let chosen = id.or(retained.last().copied()).filter(|id| retained.contains(id));
        let (manifest, content) =
            directory.checkpoint(chosen.ok_or_else(|| directory.no_such(id))?)?;
        let own = manifest.index.carried.iter().chain(&content.files);
        let pending = own
            .filter(|file| head.is_some_and(|head| head.pending().any(|pending| pending == *file)))
            .cloned()
            .collect();
        Ok(Self {
            directory,
            index: manifest.index,
            content,
            pending,
            checker: Checker::new(directory),
        })
    }

    /// The streams and files, with their targets, whether each is a file, and whether it is sealed.
    fn items(&mut self) -> Result<Vec<(String, bool, bool, Item)>> {
        let copied =
            self.content.copies.iter().map(|copy| {
                (copy.target.clone(), copy.is_file, copy.sealed, Item::Copied(copy.bytes))
            });
        let mut items: Vec<_> = copied.collect();
        let streams = self.content.streams.iter().map(|handle| (handle, false));
        for (handle, is_file) in streams.chain(self.pending.iter().map(|handle| (handle, true))) {
            let handle = self
                .directory
                .reach(&self.index, handle)
                .ok_or_else(|| self.directory.wrong_root(&self.index))?;
            if !is_file
                || Self::is_unpublished(
                    self.directory,
                    &self.index,
                    &handle,
                    self.checker.buffer(),
                )?
            {
                items.push((
                    handle.target().into(),
                    is_file,
                    handle.is_sealed(),
                    Item::Staged(handle),
                ));
            }
        }
        Ok(items)
    }

    /// A restored job must publish a pending file unless the target or a receipt shows that it is published.
    fn is_unpublished(
        directory: Directory<'_>,
        index: &Index,
        file: &Handle,
        buffer: &mut [u8],
    ) -> Result<bool> {
        let at_home = index.home == directory.path;
        let is_published = match at_home {
            true => query::is_published(directory.store, file, buffer)?,
            false => evidence::find(directory.store, file)?.is_some(),
        };
        if is_published {
            return Ok(false);
        }
        match query::is_gone(directory.store, file, buffer)? {
            true if at_home => Err(Error::new(Code::Gone, file.target())
                .with_cause("the store's next checkpoint or takeover settles this")),
            true => Err(directory.wrong_root(index)),
            false => Ok(true),
        }
    }

    /// Passes an item's bytes to `write`, which puts them in the destination.
    fn read(&mut self, item: &Item, write: &mut Take<'_>) -> Result<()> {
        let take = &mut |bytes: &[u8]| write(bytes).map_err(on_destination);
        self.read_item(item, take).map_err(on_source)
    }

    fn read_item(&mut self, item: &Item, take: &mut Take<'_>) -> Result<()> {
        let store = self.directory.store;
        let buffer = self.checker.buffer();
        match item {
            Item::Staged(handle) => query::read(store, handle, buffer, take),
            Item::Copied(blob) => {
                let mut reader = BlobReader::new(Blob::of(self.directory, blob))?;
                while let count @ 1.. = reader.read(store, buffer)? {
                    take(&buffer[..count])?;
                }
                Ok(())
            }
        }
    }

    fn copy_all(&mut self, draft: &mut Draft<&dyn Store>) -> Result<()> {
        for (target, is_file, sealed, item) in self.items().map_err(on_source)? {
            draft.begin_blob(Purpose::Copy { target, is_file, sealed })?;
            self.read(&item, &mut |bytes| draft.write_blob(bytes))?;
        }
        self.copy_state_and_blobs(draft)
    }

    fn copy_state_and_blobs(&mut self, draft: &mut Draft<&dyn Store>) -> Result<()> {
        match core::mem::take(&mut self.content.state) {
            State::Inline(bytes) => draft.write_state(&bytes)?,
            State::Blob(blob) => {
                self.read(&Item::Copied(blob), &mut |bytes| draft.write_state(bytes))?
            }
        }
        for (name, blob) in core::mem::take(&mut self.content.blobs) {
            draft.begin_blob(Purpose::Named(name))?;
            self.read(&Item::Copied(blob), &mut |bytes| draft.write_blob(bytes))?;
        }
        Ok(())
    }
}

/// Copies the retained checkpoint `id`, or the latest, into a new savepoint. It fences nobody.
///
/// A savepoint needs nothing outside its directory, can be moved, and is never cleaned up.
pub fn savepoint(
    from: (&dyn Store, &str),
    id: Option<CheckpointId>,
    to: (&dyn Store, &str),
    mut seed: Seed,
) -> Result<CheckpointId> {
    let from = Directory::new(from.0, from.1)?;
    let to = Directory::new(to.0, to.1).map_err(on_destination)?;
    write_savepoint(from, id, to, &mut seed).map_err(on_destination)
}

fn write_savepoint(
    from: Directory<'_>,
    id: Option<CheckpointId>,
    to: Directory<'_>,
    seed: &mut Seed,
) -> Result<CheckpointId> {
    let taken = || {
        Error::new(Code::TargetDiffers, to.path)
            .with_cause("it holds a savepoint or a checkpoint store")
    };
    if to.newest()?.is_some() || to.exists(&to.name(Stored::Epoch(1)))? {
        // An earlier try may have made it and failed to sync it, and the caller will now rely on it.
        to.build_on(CheckpointId(0))?;
        return Err(taken());
    }
    let (index, source_id, content) = from
        .with_stable_head(|head| {
            let mut snapshot = Snapshot::open(from, head, id)?;
            let mut draft = Draft::new(to.store, to.path, CheckpointId(0), seed.fork());
            if let Err(error) = snapshot.copy_all(&mut draft) {
                draft.abandon();
                return Err(on_destination(error));
            }
            let index = Index {
                store_id: seed.next(),
                home: snapshot.index.home,
                retain: 1,
                retained: [CheckpointId(0)].into(),
                ..Index::default()
            };
            Ok((index, snapshot.index.id, draft.finish().map_err(on_destination)?))
        })
        .map_err(on_source)?;

    let manifest = Manifest { index, content: Some(content) };
    let bytes = manifest.to_bytes();
    super::draft::within(
        crate::limits::MANIFEST,
        bytes.len(),
        to.path,
        "the manifest is too large",
    )?;
    let created = to.create(&to.name(Stored::Manifest(CheckpointId(0))), &bytes);
    if created.as_ref().is_err_and(|error| error.code() == Code::NoSpace) {
        room::give_back_for(to, &manifest);
    }
    if !created? {
        return Err(taken());
    }
    // What earlier, unfinished tries left.
    super::cleanup::gc(to, &mut GcReport::default())?;
    remove_empty_areas(to);
    Ok(source_id)
}

/// Takes the store `to` over, and saves a copy of a snapshot as its latest checkpoint.
///
/// The snapshot is a savepoint, or the checkpoint `id`, or else the latest, of another store. A
/// claim that a crash cut short is finished by the same call.
pub fn restore(
    from: (&dyn Store, &str),
    id: Option<CheckpointId>,
    to: (&dyn Store, &str),
    mode: ClaimMode,
    mut seed: Seed,
) -> Result<Saved> {
    let from = Directory::new(from.0, from.1)?;
    let to = Directory::new(to.0, to.1).map_err(on_destination)?;
    let claim = from.below(layout::CLAIM);
    let claimant = if mode == ClaimMode::Claim { from.marker(&claim)? } else { None };
    let own_id = to.head().map_err(on_destination)?.map(|head| head.index.store_id);
    // A request that is refused fences nobody.
    match claimant {
        Some(_) if claimant != own_id => return Err(Error::new(Code::Claimed, from.path)),
        Some(_) => {}
        None => from.with_stable_head(|head| {
            let snapshot = Snapshot::open(from, head, id)?.index;
            let refusal = match head.and_then(|head| head.index.retained.last()) {
                _ if mode != ClaimMode::Claim => return Ok(()),
                _ if own_id == Some(snapshot.store_id) => {
                    "a store cannot claim itself, or a copy of itself"
                }
                Some(latest) if *latest != snapshot.id => {
                    "a claim deletes the whole store, so it takes only the latest checkpoint"
                }
                _ => return Ok(()),
            };
            Err(Error::new(Code::BadArgument, from.path).with_cause(refusal))
        })?,
    }

    let taken_over = Job::take_over(to.store, to.path, &JobOptions::new(), seed.fork());
    let (mut job, _) = taken_over.map_err(on_destination)?;
    if mode != ClaimMode::Claim {
        return from.with_stable_head(|head| copy(Snapshot::open(from, head, id)?, &mut job));
    }
    if !from.create_marker(&claim, job.owner.next.store_id)? {
        return Err(Error::new(Code::Claimed, from.path));
    }
    let mut saved = consume(from, &mut job, claimant.is_some(), seed)?;
    if saved.cleanup_failures.is_empty() {
        saved.cleanup_failures = failures(access::delete_all(from.store, &[String::from(&*claim)]));
        remove_empty_areas(from);
        if let Some(disk) = from.store.as_append()
            && !from.path.is_empty()
        {
            disk.remove_empty_directory(from.path);
        }
    }
    Ok(saved)
}

/// Copies a claimed snapshot, unless an earlier run did, and deletes it. It is read only now, since
/// its job may have saved again, or another claim may have finished.
fn consume(
    from: Directory<'_>,
    job: &mut Job<&dyn Store>,
    is_resumed: bool,
    seed: Seed,
) -> Result<Saved> {
    let newest = from.newest()?.filter(|newest| newest.epoch() > 0);
    let former_owner =
        newest.map(|newest| Owner::fence(from.store, from.path, Some(newest), seed)).transpose()?;
    let head = from.head()?;
    let source =
        head.as_ref().and_then(|head| Some((head.index.store_id, *head.index.retained.last()?)));
    let latest = job
        .owner
        .contents
        .last_key_value()
        .and_then(|(id, content)| Some((*id, content.as_ref().ok()?.origin?)));
    let mut saved =
        match latest.filter(|(_, origin)| source.map_or(is_resumed, |source| source == *origin)) {
            Some((id, _)) => Saved { id, cleanup_failures: Vec::new() },
            None if source.is_none() => {
                let _ = from.store.delete(&from.below(layout::CLAIM));
                return Err(from.no_such(None));
            }
            None => copy(Snapshot::open(from, head.as_ref(), None)?, job)?,
        };
    saved.cleanup_failures.extend(match former_owner.zip(head) {
        Some((owner, head)) => admin::empty(owner, head.index.store_id)?,
        None => delete_savepoint(from)?,
    });
    Ok(saved)
}

fn failures(results: Vec<Result<()>>) -> Vec<Finding> {
    results.iter().filter_map(|result| result.as_ref().err()).map(Into::into).collect()
}

fn copy(snapshot: Snapshot<'_>, job: &mut Job<&dyn Store>) -> Result<Saved> {
    save_copy(snapshot, job).map_err(on_destination)
}

fn save_copy(mut snapshot: Snapshot<'_>, job: &mut Job<&dyn Store>) -> Result<Saved> {
    job.begin()?;
    for (target, is_file, sealed, item) in snapshot.items().map_err(on_source)? {
        let ticket = job.admit(None)?;
        let mut stream = Stream::open(
            job.owner.store,
            &target,
            &Options::new().ticket(&ticket)?,
            job.owner.seed.fork(),
        )?;
        job.release(ticket.lineage);
        snapshot.read(&item, &mut |bytes| stream.write(bytes))?;
        let handle =
            if sealed { stream.seal(snapshot.checker.buffer())? } else { stream.persist()? };
        job.edit(|draft| draft.add_handle(handle, is_file))?;
    }
    job.edit(|draft| {
        draft.content.origin = Some((snapshot.index.store_id, snapshot.index.id));
        snapshot.copy_state_and_blobs(draft)
    })?;
    job.save()
}

/// Deletes a claimed savepoint, its manifest first, so that what is left never passes for whole.
fn delete_savepoint(directory: Directory<'_>) -> Result<Vec<Finding>> {
    for area in [layout::MANIFESTS, layout::BLOBS] {
        let mut names = Vec::new();
        if directory.is_own(area) {
            directory.each(area, |stored, _| {
                names.extend(
                    (stored.made_for() == CheckpointId(0))
                        .then(|| String::from(&*directory.name(stored))),
                )
            })?;
        }
        let failures = failures(access::delete_all(directory.store, &names));
        if !failures.is_empty() {
            return Ok(failures);
        }
        if let Some(disk) = directory.store.as_append() {
            disk.sync_directory(&directory.below(area)).found_at(directory.path)?;
        }
    }
    Ok(Vec::new())
}

fn remove_empty_areas(directory: Directory<'_>) {
    if let Some(disk) = directory.store.as_append() {
        layout::AREAS.iter().for_each(|area| disk.remove_empty_directory(&directory.below(area)));
    }
}
