//! What the storage for SeaTunnel runs on: the core's calls on one namespace, and errors in its terms.

use crate::flink::Failure;
use crate::runtime::MEMORY_LIMIT;
use crate::runtime::component::Pool;
use crate::{Code, Error, Kind, Onceward, StoreOptions, Stores};
pub use onceward_core::seatunnel::{Lease, Pipeline};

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

    fn explain<T>(&self, job: &str, result: crate::Result<T>) -> Result<T> {
        self.once.locate(result).map_err(|error| {
            let remedy = remedy(&error);
            Failure::with_remedy(error, remedy, &self.once.location_of(job))
        })
    }

    /// Stores a checkpoint. Without a lease, it takes the pipeline over.
    pub fn store(
        &self,
        pipeline: Pipeline<'_>,
        lease: Option<Lease>,
        id: u64,
        states: &[u8],
    ) -> Result<Lease> {
        self.explain(
            pipeline.job,
            self.pool.seatunnel_store(pipeline, lease, id, states, self.retain),
        )
    }

    /// The pipelines of a job that may have checkpoints.
    pub fn pipelines(&self, job: &str) -> Result<Vec<u32>> {
        self.explain(job, self.pool.seatunnel_pipelines(job))
    }

    /// The ids of a pipeline's checkpoints, oldest first.
    pub fn ids(&self, pipeline: Pipeline<'_>) -> Result<Vec<u64>> {
        self.explain(pipeline.job, self.pool.seatunnel_ids(pipeline))
    }

    /// One checkpoint, or the latest, with its id.
    pub fn load(&self, pipeline: Pipeline<'_>, id: Option<u64>) -> Result<Option<(u64, Vec<u8>)>> {
        self.explain(pipeline.job, self.pool.seatunnel_load(pipeline, id))
    }

    /// Deletes those of `ids` that are stored.
    pub fn delete(
        &self,
        pipeline: Pipeline<'_>,
        lease: Option<Lease>,
        ids: &[u64],
    ) -> Result<Option<Lease>> {
        self.explain(pipeline.job, self.pool.seatunnel_delete(pipeline, lease, ids))
    }

    /// Deletes all that a job has, unless one of the leases is no longer good.
    pub fn delete_job(&self, job: &str, leases: &[(u32, Lease)]) -> Result<()> {
        self.explain(job, self.pool.seatunnel_delete_job(job, leases))
    }
}

fn remedy(error: &Error) -> &'static str {
    match error.kind() {
        Kind::Damaged if error.object().ends_with(".ser") => {
            "put the file back from a backup, or move it away, so that the job goes on from the one before. \
             `onceward verify` on the job's directory tells which are sound"
        }
        Kind::Damaged => {
            "put the object back from a backup, or run `onceward checkpoint rollback` on the pipeline's \
             directory; the job then repeats the records since the checkpoint before"
        }
        _ if error.code() == Code::NoSpace => {
            "free some space, and restore the job if it has failed; its last checkpoint is whole"
        }
        _ => error.code().remedy(),
    }
}
