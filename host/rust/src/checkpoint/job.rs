//! The owner of a checkpoint store.

use super::{CheckpointId, CheckpointStore, Draft};
use crate::report::Finding;
use crate::runtime::CoreJob;
use crate::{Code, Error, Handle, Options, Result, Stream, lock};
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};

/// The one writer of a checkpoint store. Once another takes over, every call is [`Code::Fenced`].
///
/// # Order of calls
///
/// 1. [`CheckpointStore::take_over`] gives the job and its latest checkpoint. Move your source to the
///    position in that checkpoint's state, and [`recover`](Self::recover) each of its streams.
/// 2. [`open`](Self::open) new streams, and write to them.
/// 3. [`begin`](Self::begin) a checkpoint. Write the source's position to the [`Draft`]. Give it the
///    handle of each stream: [`add_stream`](Draft::add_stream) for one that was persisted and goes on, and
///    [`add_file`](Draft::add_file) for one that was sealed. Then [`save`](Draft::save) it, which publishes
///    those files.
/// 4. Repeat 2 and 3. At the end of the source, seal every stream and save it as a file.
/// 5. [`finish`](Self::finish), which publishes no unfinished stream.
///
/// Dropping it is as harmless as a crash.
pub struct Job(Arc<Shared>);

pub(super) struct Shared {
    store: CheckpointStore,
    inner: Mutex<Inner>,
    busy: AtomicBool,
}

struct Inner {
    core: Box<dyn CoreJob>,
    /// Each stream holds the other end for as long as it lives.
    open: HashMap<u64, Weak<Admission>>,
}

/// Ties a stream to its job, which lists it as open for as long as this lives.
#[derive(Debug)]
pub(crate) struct Admission(Weak<Shared>);

impl Admission {
    /// A stream whose staging a successor has taken away must not report damage.
    pub fn explain(&self, error: Error) -> Error {
        let check = |job: Arc<Shared>| job.store.once.locate(lock(&job.inner).core.check());
        onceward_core::checkpoint::explain(error, || self.0.upgrade().map_or(Ok(()), check))
    }
}

/// The right to make the next manifest, which one caller has at a time.
pub(super) struct Turn(Arc<Shared>);

impl Turn {
    pub fn call<T>(&self, call: impl FnOnce(&mut dyn CoreJob) -> Result<T>) -> Result<T> {
        self.0.store.once.locate(call(&mut *lock(&self.0.inner).core))
    }

    fn clean_up(
        &self,
        call: impl FnOnce(&mut dyn CoreJob) -> Result<Vec<Finding>>,
    ) -> Result<Vec<Finding>> {
        self.0.store.clean_up(call(&mut *lock(&self.0.inner).core))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.busy.store(false, SeqCst);
    }
}

impl Job {
    pub(super) fn new(store: CheckpointStore, core: Box<dyn CoreJob>) -> Self {
        Self(Arc::new(Shared {
            store,
            inner: Mutex::new(Inner { core, open: HashMap::new() }),
            busy: AtomicBool::new(false),
        }))
    }

    /// Opens a stream that is staged in the checkpoint store. `target` is named from the same root
    /// as the store's directory.
    ///
    /// Cleanup spares the stream while its [`Stream`] or [`Sealed`](crate::Sealed) lives. After that,
    /// it lives on only if the next checkpoint to be begun has its handle.
    ///
    /// # Errors
    /// Those of [`Onceward::open`](crate::Onceward::open), and [`Fenced`](Code::Fenced).
    pub fn open(&self, target: &str, options: &Options) -> Result<Stream> {
        self.admit(None, options, |options| self.0.store.once.open(target, options))
    }

    /// Recovers one of a checkpoint's streams, on the same terms.
    ///
    /// # Errors
    /// Those of [`Onceward::recover`](crate::Onceward::recover), and [`Fenced`](Code::Fenced).
    pub fn recover(&self, handle: &Handle, options: &Options) -> Result<Stream> {
        self.admit(Some(handle), options, |options| self.0.store.once.recover(handle, options))
    }

    fn admit(
        &self,
        handle: Option<&Handle>,
        options: &Options,
        start: impl FnOnce(&Options) -> Result<Stream>,
    ) -> Result<Stream> {
        let admission = Arc::new(Admission(Arc::downgrade(&self.0)));
        let mut inner = lock(&self.0.inner);
        let ticket = self.0.store.once.locate(inner.core.admit(handle))?;
        inner.open.insert(ticket.lineage, Arc::downgrade(&admission));
        drop(inner);

        let mut stream =
            start(&options.clone().ticket(&ticket)?).map_err(|error| admission.explain(error))?;
        stream.admission = Some(admission);
        Ok(stream)
    }

    fn take_turn(&self) -> Result<Turn> {
        if self.0.busy.swap(true, SeqCst) {
            let error = Error::new(Code::BadArgument, &self.0.store.directory);
            return self.0.store.once.locate(Err(error
                .with_cause("a checkpoint is under way; save it, wait for it or drop it first")));
        }
        let turn = Turn(self.0.clone());
        let Inner { core, open } = &mut *lock(&self.0.inner);
        for (lineage, _) in open.extract_if(|_, admission| admission.strong_count() == 0) {
            self.0.store.once.locate(core.release(lineage))?;
        }
        Ok(turn)
    }

    /// Starts a checkpoint. Only one is under way at a time.
    ///
    /// # Errors
    /// [`BadArgument`](Code::BadArgument) while another draft lives, and [`Fenced`](Code::Fenced).
    pub fn begin(&self) -> Result<Draft> {
        let turn = self.take_turn()?;
        turn.call(|job| job.begin()).map(|()| Draft::new(turn))
    }

    /// Stops retaining one checkpoint. Returns what could not be deleted.
    pub fn delete(&self, id: CheckpointId) -> Result<Vec<Finding>> {
        self.take_turn()?.clean_up(|job| job.delete(id))
    }

    /// Ends the job and keeps its checkpoints. It publishes what is pending, and deletes the streams
    /// that no checkpoint has. Returns what could not be deleted.
    pub fn finish(self) -> Result<Vec<Finding>> {
        self.take_turn()?.clean_up(|job| job.finish(true))
    }

    /// Ends the job, publishes what is pending, and deletes all its checkpoints, blobs and streams.
    pub fn finish_and_delete(self) -> Result<Vec<Finding>> {
        self.take_turn()?.clean_up(|job| job.finish(false))
    }
}

impl std::fmt::Debug for Job {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Job").field(&self.0.store).finish()
    }
}
