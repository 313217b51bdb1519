//! Checkpoints: a job's state, stream handles and files to publish, saved whole or not at all.
//!
//! ```
//! use onceward::{MemoryStore, Onceward, Options, checkpoint::JobOptions};
//! use std::io::{Read, Write};
//!
//! let store = Onceward::new(MemoryStore::new()).checkpoints("state");
//! let (job, latest) = store.take_over(&JobOptions::new())?;
//! assert!(latest.is_none());
//!
//! let mut file = job.open("out/part-0", &Options::new())?;
//! file.write_all(b"records 0 to 99")?;
//! let mut draft = job.begin()?;
//! draft.write_all(b"next record: 100")?;
//! draft.add_file(file.seal()?.handle())?;
//! draft.save()?; // and only now is the file published
//!
//! let mut state = String::new();
//! store.read_state(&store.latest()?.unwrap())?.read_to_string(&mut state)?;
//! assert_eq!(state, "next record: 100");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod draft;
mod job;

pub use draft::{Draft, Saving};
pub(crate) use job::Admission;
pub use job::Job;
pub use onceward_core::checkpoint::{
    Blob, Checkpoint, CheckpointId, CheckpointState, CheckpointSummary, ClaimMode, FileSummary,
    JobOptions, RollbackPlan, Saved, StoreSummary,
};

use crate::report::{Finding, Query};
use crate::runtime::CoreReader;
use crate::{Code, Error, Onceward, Result, log};
use std::io::{self, BufRead};

/// On an object store each read is a request, so reads are large.
const READ: u64 = 4 << 20;

/// A checkpoint store or a savepoint: a directory in a store. Reading it takes no ownership and
/// needs no permission to write.
#[derive(Clone, Debug)]
pub struct CheckpointStore {
    once: Onceward,
    directory: String,
}

impl Onceward {
    /// The checkpoint store in `directory`, which need not exist yet.
    pub fn checkpoints(&self, directory: &str) -> CheckpointStore {
        CheckpointStore { once: self.clone(), directory: directory.into() }
    }

    /// Every checkpoint store and savepoint at or below `directory`, each with its latest checkpoint.
    pub fn checkpoint_stores(&self, directory: &str) -> Result<Vec<StoreSummary>> {
        Ok(self.status(&Query::new(directory))?.stores)
    }
}

impl CheckpointStore {
    /// Fences the store's writer, publishes what it left pending, and returns the latest checkpoint.
    ///
    /// # Errors
    /// - [`Damaged`](crate::Kind::Damaged): the latest checkpoint is. Nobody is fenced; see
    ///   [`plan_rollback`](Self::plan_rollback).
    /// - [`Conflict`](crate::Kind::Conflict): another file has the name of a pending one.
    /// - [`Indeterminate`](crate::Kind::Indeterminate): nothing shows whether a pending file was published.
    ///   See [`JobOptions::assume_published()`].
    /// - [`Fenced`](Code::Fenced): another writer has taken over meanwhile.
    pub fn take_over(&self, options: &JobOptions) -> Result<(Job, Option<Checkpoint>)> {
        let (job, latest) = self.once.locate(self.once.core.take_over(&self.directory, options))?;
        let location = self.once.location_of(&self.directory);
        log::takeover(&location, latest.as_ref().map(|latest| latest.id));
        Ok((Job::new(self.clone(), job), latest))
    }

    /// The latest checkpoint; `None` only if there is none.
    ///
    /// # Errors
    /// [`Damaged`](crate::Kind::Damaged) if it is. The error names the newest sound one.
    pub fn latest(&self) -> Result<Option<Checkpoint>> {
        self.once.locate(self.once.core.load(&self.directory, None))
    }

    /// A retained checkpoint.
    pub fn load(&self, id: CheckpointId) -> Result<Checkpoint> {
        let loaded = self.once.core.load(&self.directory, Some(id));
        self.once.locate(
            loaded.and_then(|loaded| {
                loaded.ok_or_else(|| Error::new(Code::NotFound, &self.directory))
            }),
        )
    }

    /// The retained checkpoints; `None` if the directory is not a store.
    pub fn list(&self) -> Result<Option<StoreSummary>> {
        Ok(self
            .once
            .checkpoint_stores(&self.directory)?
            .into_iter()
            .find(|store| store.directory == self.directory))
    }

    /// Reads a checkpoint's state.
    pub fn read_state(&self, checkpoint: &Checkpoint) -> Result<Reader> {
        match &checkpoint.state {
            CheckpointState::Blob(blob) => self.read_blob(blob),
            CheckpointState::Inline(bytes) => {
                let mut inline = io::Cursor::new(bytes.clone());
                Ok(Reader::new(
                    bytes.len() as u64,
                    Box::new(move |buffer| {
                        Ok(io::Read::read(&mut inline, buffer).unwrap_or_default())
                    }),
                ))
            }
        }
    }

    /// Reads one of a checkpoint's blobs.
    pub fn read_blob(&self, blob: &Blob) -> Result<Reader> {
        let once = self.once.clone();
        let mut read = once.locate(once.core.open_blob(blob))?;
        Ok(Reader::new(blob.size, Box::new(move |buffer| once.locate(read(buffer)))))
    }

    /// Takes the store over and deletes one checkpoint. Returns what could not be deleted.
    pub fn delete(&self, id: CheckpointId) -> Result<Vec<Finding>> {
        self.clean_up(self.once.core.delete(&self.directory, Some(id)))
    }

    /// Takes the store over, publishes the pending files that can be, and deletes all checkpoints.
    /// Returns what could not be published or deleted.
    pub fn delete_all(&self) -> Result<Vec<Finding>> {
        self.clean_up(self.once.core.delete(&self.directory, None))
    }

    /// What a rollback to `to`, or to the newest sound checkpoint before the latest, would repeat.
    pub fn plan_rollback(&self, to: Option<CheckpointId>) -> Result<RollbackPlan> {
        self.once.locate(self.once.core.plan_rollback(&self.directory, to))
    }

    /// Takes the store over and carries out a plan. Returns what could not be deleted.
    pub fn roll_back(&self, plan: &RollbackPlan) -> Result<Vec<Finding>> {
        self.clean_up(self.once.core.roll_back(&self.directory, plan.from, plan.to))
    }

    /// Copies the retained checkpoint `id`, or the latest, into a new savepoint, which may be in any
    /// store. Returns which checkpoint it was.
    pub fn savepoint(&self, id: Option<CheckpointId>, to: &Self) -> Result<CheckpointId> {
        let copied =
            self.once.core.savepoint(&self.directory, id, (to.once.store(), &to.directory));
        self.once.locate_across(&to.once, copied)
    }

    /// Takes this store over, and saves a copy of a savepoint, or of another store's checkpoint `id`
    /// or else its latest, as its own latest.
    pub fn restore(
        &self,
        snapshot: &Self,
        id: Option<CheckpointId>,
        mode: ClaimMode,
    ) -> Result<Saved> {
        let to = (self.once.store(), &*self.directory);
        let restored = snapshot.once.core.restore(&snapshot.directory, id, to, mode);
        let saved = snapshot.once.locate_across(&self.once, restored)?;
        log::failed_cleanups(&saved.cleanup_failures);
        Ok(saved)
    }

    /// For a call that gives what it could not delete.
    fn clean_up(&self, result: Result<Vec<Finding>>) -> Result<Vec<Finding>> {
        self.once.locate(result).inspect(|failures| log::failed_cleanups(failures))
    }
}

/// The bytes of a state or a blob. Damage shows as an error no later than the last byte, and that
/// error holds an [`Error`].
pub struct Reader(io::BufReader<Unbuffered>);

struct Unbuffered(CoreReader);

impl Reader {
    fn new(size: u64, read: CoreReader) -> Self {
        Self(io::BufReader::with_capacity(size.clamp(1, READ) as usize, Unbuffered(read)))
    }
}

impl io::Read for Unbuffered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(READ as usize);
        Ok(self.0(&mut buffer[..length])?)
    }
}

impl io::Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl BufRead for Reader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.0.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.0.consume(count);
    }
}

impl std::fmt::Debug for Reader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reader").finish_non_exhaustive()
    }
}
