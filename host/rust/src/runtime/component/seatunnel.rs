//! Calls on the component's `seatunnel` interface, with errors in that engine's terms.

use super::embed::seatunnel as wit;
use super::instance::{Answer, Host, Pool};
use crate::flink::Failure;
use crate::runtime::MEMORY_LIMIT;
use crate::{Onceward, StoreOptions, Stores};
use onceward_core::seatunnel::{Lease, remedy};
use wasmtime::component::ResourceAny;

pub use wit::Standing;

type Result<T> = std::result::Result<T, Failure>;

/// The checkpoints of all jobs below one path or URL.
pub struct Namespace {
    once: Onceward,
    pool: Pool,
    retain: u32,
}

impl Namespace {
    /// Each pipeline keeps at most `retain` checkpoints.
    pub fn new(location: &str, options: StoreOptions, retain: u32) -> crate::Result<Self> {
        let once = Stores::with_options(options).client(location)?;
        Ok(Self { pool: Pool::new(once.store().clone(), MEMORY_LIMIT), once, retain })
    }

    /// `call` gets the client.
    fn call<T>(
        &self,
        job: &str,
        call: impl FnOnce(&wit::Guest, &mut Host, ResourceAny) -> Answer<T>,
    ) -> Result<T> {
        let result = self.pool.lease().and_then(|mut instance| {
            instance.call(|exports, host, this| call(exports.onceward_core_seatunnel(), host, this))
        });
        self.once.locate(result).map_err(|error| {
            let remedy = remedy(&error);
            Failure::with_remedy(error, remedy, &self.once.location_of(job))
        })
    }

    /// Fences the pipeline's earlier masters, if `known` is its latest checkpoint.
    pub fn take_over(&self, job: &str, pipeline: u32, known: u64) -> Result<Lease> {
        self.call(job, |guest, host, this| {
            guest.call_take_over(host, this, job, pipeline, known, self.retain)
        })
    }

    /// Stores a checkpoint.
    pub fn save(
        &self,
        job: &str,
        pipeline: u32,
        lease: Lease,
        id: u64,
        states: &[u8],
    ) -> Result<()> {
        self.call(job, |guest, host, this| {
            guest.call_save(host, this, job, pipeline, lease, id, states)
        })
    }

    /// The pipelines of a job that may have checkpoints.
    pub fn pipelines(&self, job: &str) -> Result<Vec<u32>> {
        self.call(job, |guest, host, this| guest.call_pipelines(host, this, job))
    }

    /// The ids of a pipeline's checkpoints, oldest first.
    pub fn ids(&self, job: &str, pipeline: u32) -> Result<Vec<u64>> {
        self.call(job, |guest, host, this| guest.call_ids(host, this, job, pipeline))
    }

    /// One checkpoint, or the latest, with its id.
    pub fn load(
        &self,
        job: &str,
        pipeline: u32,
        id: Option<u64>,
    ) -> Result<Option<(u64, Vec<u8>)>> {
        self.call(job, |guest, host, this| guest.call_load(host, this, job, pipeline, id))
    }

    /// Deletes those of `ids` that are stored.
    pub fn delete(&self, job: &str, pipeline: u32, lease: Lease, ids: &[u64]) -> Result<()> {
        self.call(job, |guest, host, this| guest.call_delete(host, this, job, pipeline, lease, ids))
    }

    /// Deletes all that a job has, unless another master has come further.
    pub fn delete_job(&self, job: &str, standings: &[(u32, Standing)]) -> Result<()> {
        self.call(job, |guest, host, this| guest.call_delete_job(host, this, job, standings))
    }
}
