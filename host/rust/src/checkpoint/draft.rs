//! A checkpoint that is under way.

use super::Saved;
use super::job::Turn;
use crate::runtime::CoreJob;
use crate::stream::BLOCK;
use crate::{Code, Error, Handle, Result};
use std::io::{self, Read};
use std::thread::JoinHandle;

/// A checkpoint being put together. What is written to it is the state, of any size.
///
/// After any error it can only be dropped. It is `Send`, so another thread can fill and save it
/// while the job goes on.
#[must_use = "a checkpoint does not exist until it is saved"]
pub struct Draft {
    turn: Turn,
    gathered: Vec<u8>,
    /// The core does not learn of a source that fails in the middle of a blob.
    failure: Option<Error>,
    process: u32,
}

impl Draft {
    pub(super) fn new(turn: Turn) -> Self {
        Self { turn, gathered: Vec::new(), failure: None, process: std::process::id() }
    }

    fn call<T>(&mut self, call: impl FnOnce(&mut dyn CoreJob) -> Result<T>) -> Result<T> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        self.turn.call(call).inspect_err(|error| self.failure = Some(error.clone()))
    }

    /// Adds bytes to the state.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        for block in bytes.chunks(BLOCK) {
            self.gathered.extend_from_slice(block);
            if self.gathered.len() >= BLOCK {
                self.drain()?;
            }
        }
        Ok(())
    }

    fn drain(&mut self) -> Result<()> {
        let gathered = std::mem::take(&mut self.gathered);
        self.call(|job| job.write_state(&gathered))
    }

    /// Writes a new blob, which later checkpoints can share by its name.
    pub fn add_blob(&mut self, name: &str, mut source: impl Read) -> Result<()> {
        self.call(|job| job.begin_blob(name))?;
        let mut block = Vec::new();
        loop {
            block.clear();
            match source.by_ref().take(BLOCK as u64).read_to_end(&mut block) {
                Ok(0) => return Ok(()),
                Ok(_) => self.call(|job| job.write_blob(&block))?,
                Err(error) => {
                    let failure =
                        Error::new(Code::InputFailed, name).with_cause(&error.to_string());
                    return Err(self.failure.insert(failure.with_source(error)).clone());
                }
            }
        }
    }

    /// Includes the blob that the newest retained checkpoint with this name has, without writing it
    /// again. Returns `false`, and does nothing, if none has it.
    #[must_use = "the blob is not in the checkpoint unless this is true"]
    pub fn share_blob(&mut self, name: &str) -> Result<bool> {
        self.call(|job| job.share_blob(name))
    }

    /// Includes a stream that goes on after this checkpoint.
    pub fn add_stream(&mut self, handle: &Handle) -> Result<()> {
        self.call(|job| job.add_stream(handle))
    }

    /// Includes a file to publish once this checkpoint is acknowledged.
    pub fn add_file(&mut self, handle: &Handle) -> Result<()> {
        self.call(|job| job.add_file(handle))
    }

    /// Acknowledges the checkpoint, publishes its files, and deletes what is no longer retained.
    ///
    /// # Errors
    /// After any, the checkpoint is whole or absent, and which may show only later. The job can go on: its
    /// next checkpoint lists these files again, and each is still published once.
    /// - [`Fenced`](Code::Fenced): another writer has taken over. Stop.
    /// - [`Conflict`](crate::Kind::Conflict): it is saved, but another file has the name of one of its files.
    /// - [`TooLarge`](Code::TooLarge): it has more handles or blobs than [`limits`](crate::limits) allow.
    pub fn save(mut self) -> Result<Saved> {
        self.drain()?;
        let saved = self.call(|job| job.save())?;
        crate::log::failed_cleanups(&saved.cleanup_failures);
        Ok(saved)
    }

    /// Saves on a new thread. Streams go on meanwhile; opening one waits for the save.
    pub fn save_in_background(self) -> Saving {
        let started = std::thread::Builder::new().spawn(|| self.save());
        Saving(started.map_err(|error| crate::no_thread(&error)))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // A forked child must not delete the blobs that its parent will save.
        if self.process == std::process::id() && !std::thread::panicking() {
            let _ = self.turn.call(|job| job.give_up());
        }
    }
}

impl io::Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(self.drain()?)
    }
}

impl std::fmt::Debug for Draft {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Draft").finish_non_exhaustive()
    }
}

/// A save that runs in the background.
#[derive(Debug)]
#[must_use = "a checkpoint is not acknowledged until `wait` returns"]
pub struct Saving(Result<JoinHandle<Result<Saved>>>);

impl Saving {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_finished(&self) -> bool {
        self.0.as_ref().map_or(true, JoinHandle::is_finished)
    }

    /// The result of the save.
    pub fn wait(self) -> Result<Saved> {
        self.0?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
