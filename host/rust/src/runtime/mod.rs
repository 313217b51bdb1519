//! Where the core runs: inside Wasmtime, or linked natively. Both sit behind the same traits.

#[cfg(feature = "component")]
pub mod component;
mod native;

#[cfg(feature = "ship")]
pub(crate) use native::seed;

use crate::report::{Diagnosis, Finding, GcReport, Query, Status, Verification};
use crate::{Handle, Options, Outcome, Result, SharedStore};
use onceward_core::batch::{Batch, Committed};
use onceward_core::checkpoint::{
    Blob, Checkpoint, CheckpointId, ClaimMode, JobOptions, RollbackPlan, Saved,
};
use onceward_core::sink::{Progress, SinkOptions, Span};
use onceward_core::stream::{Resumable, Ticket};
use std::sync::Arc;

#[cfg(feature = "component")]
const MEMORY_LIMIT: usize = 256 << 20;

/// Where the core runs. The default is the component, if that feature is on.
#[derive(Clone, Debug)]
pub struct Runtime(Choice);

#[derive(Clone, Debug)]
enum Choice {
    Native,
    #[cfg(feature = "component")]
    Component {
        memory_limit: usize,
    },
}

impl Runtime {
    /// The core as ordinary Rust code.
    pub const fn native() -> Self {
        Self(Choice::Native)
    }

    /// The core as a sandboxed component, with at most 256 MiB for each open stream or running call.
    /// A sink gets [`OPEN_BYTES`](crate::limits::OPEN_BYTES) more.
    #[cfg(feature = "component")]
    pub const fn component() -> Self {
        Self::component_with_memory(MEMORY_LIMIT)
    }

    /// The component, with this many bytes. Going past them is a [`Trapped`](crate::Code::Trapped) error.
    #[cfg(feature = "component")]
    pub const fn component_with_memory(memory_limit: usize) -> Self {
        Self(Choice::Component { memory_limit })
    }

    pub(crate) fn start(&self, store: SharedStore) -> Arc<dyn Core> {
        match self.0 {
            Choice::Native => Arc::new(native::Native(store)),
            #[cfg(feature = "component")]
            Choice::Component { memory_limit } => {
                Arc::new(component::Pool::new(store, memory_limit))
            }
        }
    }
}

impl Default for Runtime {
    fn default() -> Self {
        #[cfg(feature = "component")]
        return Self::component();
        #[cfg(not(feature = "component"))]
        Self::native()
    }
}

/// The WIT's `client`.
pub(crate) trait Core: CoreBatches + CoreCheckpoints + Send + Sync {
    fn open(&self, target: &str, options: &Options) -> Result<Box<dyn CoreStream>>;
    fn recover(&self, handle: &Handle, options: &Options) -> Result<Box<dyn CoreStream>>;
    fn commit(&self, handle: &Handle) -> Result<Outcome>;
    fn commit_all(&self, handles: &[Handle]) -> Result<Vec<Result<Outcome>>>;
    fn discard(&self, handle: &Handle) -> Result<()>;
    fn verify_handle(&self, handle: &Handle) -> Result<()>;
    fn adopt(&self, name: &str) -> Result<()>;
    fn resumable(&self, target: &str, staging: &str) -> Result<Vec<Resumable>>;
    fn status(&self, query: &Query) -> Result<Status>;
    fn verify(&self, query: &Query, other: &[OtherStore]) -> Result<Verification>;
    fn gc(&self, query: &Query, other: &[OtherStore]) -> Result<GcReport>;
    fn doctor(&self, query: &Query) -> Result<Diagnosis>;
    fn conformance(&self, query: &Query) -> Result<Diagnosis>;
    fn open_sink(
        &self,
        directory: &str,
        state: Option<Elsewhere<'_>>,
        options: &SinkOptions,
    ) -> Result<OpenedSink>;
}

/// The WIT's `stream`.
pub(crate) trait CoreStream: Send {
    fn write(&mut self, bytes: &[u8]) -> Result<()>;
    fn persist(&mut self) -> Result<Handle>;
    fn seal(&mut self) -> Result<Handle>;
    fn commit(&mut self) -> Result<Outcome>;
    fn discard(&mut self) -> Result<()>;
    fn set_note(&mut self, note: &[u8]) -> Result<()>;
}

/// A store that a report may read too, after the path or URL of its root.
pub(crate) type OtherStore = (String, SharedStore);

/// A store, and a directory in it.
pub(crate) type Elsewhere<'a> = (&'a SharedStore, &'a str);

/// Fills a buffer with a blob's next bytes.
pub(crate) type CoreReader = Box<dyn FnMut(&mut [u8]) -> Result<usize> + Send>;

/// The functions of the WIT's `checkpoints`.
pub(crate) trait CoreCheckpoints {
    fn take_over(
        &self,
        directory: &str,
        options: &JobOptions,
    ) -> Result<(Box<dyn CoreJob>, Option<Checkpoint>)>;
    fn open_blob(&self, blob: &Blob) -> Result<CoreReader>;
    fn load(&self, directory: &str, id: Option<CheckpointId>) -> Result<Option<Checkpoint>>;
    fn delete(&self, directory: &str, id: Option<CheckpointId>) -> Result<Vec<Finding>>;
    fn plan_rollback(&self, directory: &str, to: Option<CheckpointId>) -> Result<RollbackPlan>;
    fn roll_back(
        &self,
        directory: &str,
        from: CheckpointId,
        to: CheckpointId,
    ) -> Result<Vec<Finding>>;
    fn savepoint(
        &self,
        directory: &str,
        id: Option<CheckpointId>,
        to: Elsewhere<'_>,
    ) -> Result<CheckpointId>;
    fn restore(
        &self,
        directory: &str,
        id: Option<CheckpointId>,
        to: Elsewhere<'_>,
        mode: ClaimMode,
    ) -> Result<Saved>;
}

/// The WIT's `job`.
pub(crate) trait CoreJob: Send {
    fn admit(&mut self, recovering: Option<&Handle>) -> Result<Ticket>;
    fn release(&mut self, lineage: u64) -> Result<()>;
    fn check(&mut self) -> Result<()>;
    fn begin(&mut self) -> Result<()>;
    fn give_up(&mut self) -> Result<()>;
    fn write_state(&mut self, bytes: &[u8]) -> Result<()>;
    fn begin_blob(&mut self, name: &str) -> Result<()>;
    fn write_blob(&mut self, bytes: &[u8]) -> Result<()>;
    fn share_blob(&mut self, name: &str) -> Result<bool>;
    fn add_stream(&mut self, handle: &Handle) -> Result<()>;
    fn add_file(&mut self, handle: &Handle) -> Result<()>;
    fn save(&mut self) -> Result<Saved>;
    fn delete(&mut self, id: CheckpointId) -> Result<Vec<Finding>>;
    fn finish(&mut self, keep: bool) -> Result<Vec<Finding>>;
}

/// A sink, and the position that its source goes on from.
pub(crate) type OpenedSink = (Box<dyn CoreSink>, Option<Vec<u8>>);

/// The WIT's `sink`.
pub(crate) trait CoreSink: Send {
    fn write(
        &mut self,
        partition: &str,
        bytes: &[u8],
        ends: &[u32],
        spans: &[Span],
        now: u64,
    ) -> Result<u32>;
    fn write_frame(
        &mut self,
        partition: &str,
        bytes: &[u8],
        records: u32,
        spans: &[Span],
        now: u64,
    ) -> Result<u32>;
    fn set_entry(&mut self, key: &str, value: Option<&[u8]>) -> Result<()>;
    fn read_entries(&mut self) -> Result<Vec<(String, Vec<u8>)>>;
    fn touch(&mut self, partition: &str, now: u64) -> Result<()>;
    fn set_header(&mut self, header: &[u8]) -> Result<()>;
    fn roll(&mut self) -> Result<()>;
    fn begin_file(&mut self, partition: &str, suffix: &str) -> Result<(String, Ticket)>;
    fn add_file(&mut self, handle: &Handle) -> Result<()>;
    fn drop_file(&mut self, lineage: u64) -> Result<()>;
    fn check(&mut self) -> Result<()>;
    fn checkpoint(&mut self, position: &[u8], now: u64) -> Result<Progress>;
    fn finish(&mut self, position: &[u8]) -> Result<Progress>;
    fn prepare(&mut self, number: u64, position: &[u8], now: u64) -> Result<()>;
    fn commit(&mut self, number: u64) -> Result<Progress>;
    fn abort(&mut self, number: u64) -> Result<()>;
}

/// The WIT's `batch`.
pub(crate) trait CoreBatches {
    fn begin_file(
        &self,
        batch: &Batch,
        partition: &str,
        task: u32,
        suffix: &str,
    ) -> Result<(String, Ticket)>;
    fn last_recorded(&self, batch: &Batch) -> Result<Option<u64>>;
    fn commit_batch(&self, batch: &Batch, run: &str, files: &[Handle]) -> Result<Committed>;
}
