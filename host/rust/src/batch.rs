//! Batches: many tasks stage files, and one driver publishes them, once for each batch number.
//!
//! It is for an engine that retries tasks and replays batches, as Spark does. Nothing is held between
//! calls, so each task and each commit may run in a process of its own.
//!
//! ```
//! use onceward::{MemoryStore, Onceward};
//!
//! let batch = Onceward::new(MemoryStore::new()).batch("out", "my-query", 0);
//! let run_task = || {
//!     let mut file = batch.open("day=1", 0, ".txt")?;
//!     file.append(b"rows")?;
//!     Ok::<_, onceward::Error>(file.seal()?.handle().clone())
//! };
//! assert!(batch.commit("first run", &[run_task()?])?.recorded);
//! assert!(!batch.commit("after a crash", &[run_task()?])?.recorded);
//! # Ok::<(), onceward::Error>(())
//! ```

pub use onceward_core::batch::Committed;

use crate::{Handle, Onceward, Options, Result, Stream};

/// One batch of one writer.
#[derive(Clone, Debug)]
pub struct Batch {
    once: Onceward,
    core: onceward_core::batch::Batch,
}

impl Onceward {
    /// Batch `number` in `directory`. Each `writer`, a name that may be empty, has its own numbers,
    /// which rise and may have gaps.
    pub fn batch(&self, directory: &str, writer: &str, number: u64) -> Batch {
        Batch {
            once: self.clone(),
            core: onceward_core::batch::Batch::new(directory, writer, number),
        }
    }

    /// The number of a writer's last recorded batch.
    pub fn last_batch(&self, directory: &str, writer: &str) -> Result<Option<u64>> {
        self.locate(self.core.last_recorded(&self.batch(directory, writer, 0).core))
    }
}

impl Batch {
    /// Its commit deletes the files of all earlier batches in the directory, once its own are published.
    #[must_use]
    pub fn replace(mut self, replace: bool) -> Self {
        self.core.replace = replace;
        self
    }

    /// As [`replace`](Self::replace), but only in the partitions that this batch has files in.
    #[must_use]
    pub fn replace_partitions(mut self, replace: bool) -> Self {
        self.core.replace_partitions = replace;
        self
    }

    /// If an earlier run left a batch half published, the commit deletes that batch's files, and does
    /// not publish the rest. It is for an engine that runs a failed job again under a new number.
    #[must_use]
    pub fn undo_unfinished(mut self, undo: bool) -> Self {
        self.core.undo_unfinished = undo;
        self
    }

    /// Settles an [indeterminate](crate::Kind::Indeterminate) commit: a consumer has the files of an
    /// earlier run that are in question. That run's batch is then finished, and never undone.
    #[must_use]
    pub fn assume_published(mut self, assume: bool) -> Self {
        self.core.assume_published = assume;
        self
    }

    /// For a task: opens a new file in a partition, which is `""` or a directory. Seal it, and hand its
    /// handle to the driver.
    pub fn open(&self, partition: &str, task: u32, suffix: &str) -> Result<Stream> {
        let (target, ticket) =
            self.once.locate(self.once.core.begin_file(&self.core, partition, task, suffix))?;
        self.once.open(&target, &Options::new().ticket(&ticket)?)
    }

    /// For the driver: records `files` as this batch, unless its number has been recorded, then
    /// publishes what is recorded and deletes what lost tasks have staged. It can be repeated.
    ///
    /// `run` names this life of the driver. A run's first commit fences the runs before it.
    ///
    /// # Errors
    /// - [`Fenced`](crate::Code::Fenced): a later run has committed.
    /// - [`Conflict`](crate::Kind::Conflict): a file that is not ours is in the way.
    /// - [`Indeterminate`](crate::Kind::Indeterminate): see [`assume_published`](Self::assume_published).
    pub fn commit(&self, run: &str, files: &[Handle]) -> Result<Committed> {
        let committed = self.once.locate(self.once.core.commit_batch(&self.core, run, files))?;
        crate::log::failed_cleanups(&committed.cleanup_failures);
        Ok(committed)
    }
}
