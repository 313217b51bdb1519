//! Saving and loading the latest checkpoint without a heap.

use super::{CheckpointId, Directory, JobOptions, explain};
use crate::access;
use crate::format::Handle;
use crate::format::compact::{CompactIndex, CompactManifest};
use crate::format::layout::{self, Stored};
use crate::format::staged::StagedName;
use crate::format::wire::Flaw;
use crate::store::{At, Store};
use crate::stream::holder::Holder;
use crate::stream::{Options, Stream, commit};
use crate::{Code, Error, Result, Seed, limits};

/// The latest checkpoint of a [`CompactJob`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CompactCheckpoint<'a> {
    /// Its id.
    pub id: CheckpointId,
    /// The job's state, in the caller's buffer.
    pub state: &'a [u8],
    /// The stream that goes on after it.
    pub stream: Option<Handle>,
}

/// The one writer of a checkpoint store on an append store, for a device with no heap.
///
/// It retains one checkpoint, with a state, one stream that goes on, and one file to publish. The
/// store is an ordinary one, which `verify`, `gc` and a full job understand. Any failure ends the job:
/// take the store over again.
///
/// A buffer of 128 bytes, with room for the directory's name, the state and twice the encoded
/// handles, serves all its calls.
///
/// ```
/// use onceward_core::checkpoint::{CompactJob, JobOptions};
/// use onceward_core::{Result, Seed, store::Store};
///
/// fn log(flash: &dyn Store, seed: Seed, reading: &[u8]) -> Result<()> {
///     let buffer = &mut [0; 1024];
///     let (mut job, latest) = CompactJob::take_over(flash, "state", &JobOptions::new(), seed, buffer)?;
///     let mut stream = match latest.and_then(|latest| latest.stream) {
///         Some(handle) => job.recover(handle, buffer)?,
///         None => job.open("readings.csv")?,
///     };
///     stream.write(reading)?;
///     job.save(b"where the source is", Some(stream.persist()?), None, buffer)?;
///     Ok(())
/// }
/// ```
pub struct CompactJob<'a> {
    directory: Directory<'a>,
    /// What the next manifest starts from.
    next: CompactIndex,
    seed: Seed,
    /// Why it can do no more.
    ended: Option<Code>,
}

impl<'a> CompactJob<'a> {
    /// The latest checkpoint; `None` only if the store has none. It writes nothing.
    pub fn load<'b>(
        store: &dyn Store,
        directory: &str,
        buffer: &'b mut [u8],
    ) -> Result<Option<CompactCheckpoint<'b>>> {
        let directory = Directory::new(store, directory)?;
        let (index, _) = read_head(directory, buffer)?;
        // What `read_head` has left in the buffer, and checked.
        index.latest.map(|id| checkpoint(directory, id, buffer)).transpose()
    }

    /// Fences the store's writer, publishes what it left pending, and returns the latest checkpoint.
    ///
    /// A damaged latest checkpoint is an error, found before anyone is fenced.
    pub fn take_over<'b>(
        store: &'a dyn Store,
        directory: &'a str,
        options: &JobOptions,
        mut seed: Seed,
        buffer: &'b mut [u8],
    ) -> Result<(Self, Option<CompactCheckpoint<'b>>)> {
        let directory = Directory::new(store, directory)?;
        if store.as_append().is_none() || options.retain.is_some_and(|count| count != 1) {
            return Err(Error::new(Code::BadArgument, directory.path)
                .with_cause("a compact job retains one checkpoint, on an append store"));
        }
        let newest = directory.newest()?;
        directory.refuse_savepoint(newest)?;
        read_head(directory, buffer)?;
        let store_id = seed.next();
        let id = CheckpointId::new(directory.claim_epoch(newest, store_id)?, 0);
        let next = CompactIndex { id, store_id, ..CompactIndex::default() };
        let mut job = Self { directory, next, seed, ended: None };
        let latest = job.work(|job| job.establish(options, buffer))?;
        Ok((job, latest))
    }

    fn establish<'b>(
        &mut self,
        options: &JobOptions,
        buffer: &'b mut [u8],
    ) -> Result<Option<CompactCheckpoint<'b>>> {
        let (head, pending) = read_head(self.directory, buffer)?;
        if head.id != CheckpointId::default() {
            self.directory.build_on(head.id)?;
            self.next = CompactIndex { id: self.next.id, ..head };
        }
        let mut acknowledged = self.write(None, None, pending.as_ref(), buffer)?;
        self.directory.mark_used(self.next.store_id)?;
        if let Some(file) = &pending {
            match self.publish(file, buffer) {
                Err(error) if !options.forgives(&error) => return Err(error),
                _ => acknowledged = self.write(None, None, None, buffer)?,
            }
        }
        let read = |id| read(self.directory, id, &mut *buffer).map(drop);
        self.next.latest.map(read).transpose()?;
        let latest =
            self.next.latest.map(|id| checkpoint(self.directory, id, buffer)).transpose()?;
        let stream = latest.as_ref().and_then(|latest| latest.stream.as_ref());
        self.clean(layout::EPOCHS, acknowledged);
        self.clean(layout::MANIFESTS, acknowledged);
        // No attempt of ours has begun, so only the handle keeps anything alive.
        let is_dead = |name: StagedName| {
            name.attempt.order <= acknowledged.0
                && !stream.is_some_and(|stream| {
                    stream.lineage == name.lineage && stream.has_attempt(name.attempt)
                })
        };
        self.delete_each(layout::STAGED, &|own| StagedName::parse(own).is_some_and(is_dead));
        Ok(latest)
    }

    /// Starts a stream that is staged in the checkpoint store. Give its handle to every save until it
    /// is published: cleanup takes a stream that a save leaves out.
    pub fn open(&mut self, target: &str) -> Result<Stream<&'a dyn Store>> {
        let lineage = self.seed.next();
        self.work(|job| {
            Stream::open(job.directory.store, target, &job.admit(lineage)?, job.seed.fork())
        })
    }

    /// Resumes the latest checkpoint's stream.
    pub fn recover(&mut self, handle: Handle, buffer: &mut [u8]) -> Result<Stream<&'a dyn Store>> {
        self.work(|job| {
            let options = job.admit(handle.lineage())?;
            Stream::recover(job.directory.store, handle, &options, job.seed.fork(), buffer)
        })
    }

    fn admit(&self, lineage: u64) -> Result<Options> {
        Options { admitted: Some((lineage, self.next.id.0)), ..Options::new() }
            .staging(&self.directory.below(layout::STAGED))
    }

    /// Acknowledges a checkpoint, publishes its `file`, and deletes the checkpoint before it.
    pub fn save(
        &mut self,
        state: &[u8],
        stream: Option<&Handle>,
        file: Option<&Handle>,
        buffer: &mut [u8],
    ) -> Result<CheckpointId> {
        self.work(|job| {
            job.next.latest = Some(job.next.id);
            job.next.files_listed = job.next.files_listed.saturating_add(file.is_some().into());
            let id = job.write(Some(state), stream, file, buffer)?;
            let mut acknowledged = id;
            if let Some(file) = file {
                job.publish(file, buffer)?;
                // Once no takeover looks for the file, its receipt can go.
                acknowledged = job.write(None, None, None, buffer)?;
                let is_its_own = |name: StagedName| name.lineage == file.lineage;
                job.delete_each(layout::STAGED, &|own| {
                    StagedName::parse(own).is_some_and(is_its_own)
                });
            }
            job.clean(layout::MANIFESTS, acknowledged);
            Ok(id)
        })
    }

    fn publish(&mut self, file: &Handle, buffer: &mut [u8]) -> Result<()> {
        let seed = &mut self.seed.fork();
        let holder = Holder::Owner(&|| self.check());
        commit::commit_for(self.directory.store, file, holder, seed, buffer).map(drop)
    }

    /// Fails with [`Code::Fenced`] if another writer has begun to take over.
    pub fn check(&self) -> Result<()> {
        match self.directory.is_fenced(self.next.id.epoch())? {
            true => Err(Error::new(Code::Fenced, self.directory.path)),
            false => Ok(()),
        }
    }

    fn work<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if let Some(code) = self.ended {
            return Err(Error::new(code, self.directory.path));
        }
        step(self).map_err(|error| {
            let error = explain(error, || self.check());
            self.ended =
                Some(if error.code() == Code::Fenced { Code::Fenced } else { Code::Poisoned });
            error
        })
    }

    /// Acknowledges the next manifest.
    fn write(
        &mut self,
        state: Option<&[u8]>,
        stream: Option<&Handle>,
        pending: Option<&Handle>,
        buffer: &mut [u8],
    ) -> Result<CheckpointId> {
        let (index, home) = (self.next, self.directory.path);
        if index.id.sequence() == u32::MAX
            || state.is_some_and(|state| state.len() > limits::INLINE_STATE)
        {
            return Err(Error::new(Code::TooLarge, home)
                .with_cause("the state is past 64 KiB, or the epoch is used up"));
        }
        self.next.id.0 += 1;
        let (stream, buffer) = encode(stream, buffer)?;
        let (pending, buffer) = encode(pending, buffer)?;
        let room = buffer.len();
        let manifest = CompactManifest { index, home, state, stream, pending };
        let bytes = manifest.emit(buffer).map_err(|needed| too_small(home, room, needed as u64))?;
        match self.directory.acknowledge(index.id, bytes, &[], &mut false)? {
            true => Ok(index.id),
            false => Err(Error::new(Code::Fenced, home)),
        }
    }

    /// Deletes what was made before the acknowledged manifest, but for the latest checkpoint and the markers.
    fn clean(&self, area: &str, acknowledged: CheckpointId) {
        self.delete_each(area, &|own| match Stored::parse(area, own) {
            Some((stored, true)) => stored.made_for() <= acknowledged,
            Some((Stored::Manifest(id), _)) => id < acknowledged && Some(id) != self.next.latest,
            Some((Stored::Witness(id), _)) => id < acknowledged,
            _ => false,
        });
    }

    /// What fails is tried again next time.
    fn delete_each(&self, area: &str, is_dead: &dyn Fn(&str) -> bool) {
        if self.directory.is_own(area) {
            let _ =
                access::delete_each(self.directory.store, &self.directory.below(area), "", is_dead);
        }
    }
}

fn too_small(object: &str, room: usize, needed: u64) -> Error {
    Error::new(Code::TooLarge, object)
        .with_cause("the buffer is too small")
        .with_values(room as u64, needed)
}

/// Encodes a handle into the start of `buffer`, and returns the rest too.
fn encode<'b>(
    handle: Option<&Handle>,
    buffer: &'b mut [u8],
) -> Result<(Option<&'b [u8]>, &'b mut [u8])> {
    let length = handle.map_or(Ok(0), |handle| handle.encode(buffer).map(<[u8]>::len))?;
    let (encoded, rest) = buffer.split_at_mut(length);
    Ok((handle.map(|_| &*encoded), rest))
}

fn flawed(directory: Directory<'_>, id: CheckpointId, flaw: Flaw) -> Error {
    let name = directory.name(Stored::Manifest(id));
    match flaw {
        Flaw::TooLarge(values) => Error::new(Code::TooLarge, &name)
            .with_cause("it holds more than a compact job can")
            .with(values),
        flaw => flaw.in_object(&name),
    }
}

/// Reads a manifest into the start of `buffer`.
fn read<'b>(
    directory: Directory<'_>,
    id: CheckpointId,
    buffer: &'b mut [u8],
) -> Result<CompactManifest<'b>> {
    let (name, room) = (directory.name(Stored::Manifest(id)), buffer.len());
    let size = directory.store.stat(&name).needed_at(&name)?.size;
    if size > room as u64 {
        return Err(too_small(&name, room, size));
    }
    let bytes = access::up_to(buffer, size);
    access::read_exact(directory.store, &name, 0, bytes)?;
    CompactManifest::parse(bytes, id).map_err(|flaw| flawed(directory, id, flaw))
}

/// A handle names its target from its writer's root.
fn check_root(directory: Directory<'_>, home: &str, handle: Option<&[u8]>) -> Result<()> {
    if handle.is_some() && home != directory.path {
        return Err(Error::new(Code::BadArgument, directory.path)
            .with_cause("it holds streams, so it must be opened from the root that its job uses"));
    }
    Ok(())
}

/// The newest manifest's index and pending file. It leaves the latest checkpoint's manifest in `buffer`.
fn read_head(
    directory: Directory<'_>,
    buffer: &mut [u8],
) -> Result<(CompactIndex, Option<Handle>)> {
    directory.at_newest(|newest| {
        let Some(id) = newest else {
            return Ok(Default::default());
        };
        let head = read(directory, id, buffer)?;
        let pending = head
            .pending
            .map(Handle::parse)
            .transpose()
            .map_err(|flaw| flawed(directory, id, flaw))?;
        check_root(directory, head.home, head.pending.or(head.stream))?;
        let index = head.index;
        if let Some(id) = index.latest.filter(|latest| *latest != id) {
            let latest = read(directory, id, buffer)?;
            check_root(directory, latest.home, latest.stream)?;
        }
        Ok((index, pending))
    })
}

/// The checkpoint whose manifest is at the start of `buffer`.
fn checkpoint<'b>(
    directory: Directory<'_>,
    id: CheckpointId,
    buffer: &'b [u8],
) -> Result<CompactCheckpoint<'b>> {
    let parse = || {
        let manifest = CompactManifest::parse(crate::format::wire::first(buffer), id)?;
        let stream = manifest.stream.map(Handle::parse).transpose()?;
        Ok(CompactCheckpoint { id, state: manifest.state.ok_or(Flaw::Malformed)?, stream })
    };
    parse().map_err(|flaw| flawed(directory, id, flaw))
}
