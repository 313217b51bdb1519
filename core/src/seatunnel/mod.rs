//! A checkpoint storage for SeaTunnel's engine.
//!
//! Each pipeline has a checkpoint store, `<job>/<pipeline>`. A checkpoint there has one blob, whose
//! name has SeaTunnel's own id. The `.ser` files of an earlier storage, in `<job>`, count too.
//!
//! The engine never says when it is done with a job that failed, so nothing is held between calls. A
//! master keeps only a [`Lease`].

mod catalog;
mod lease;
mod removal;

pub use catalog::{Pipeline, list, load, pipelines};
pub use lease::Lease;
pub use removal::delete_job;

use crate::checkpoint::{Directory, Job, JobOptions};
use crate::format::layout::Stored;
use crate::store::Store;
use crate::{Code, Error, Result, Seed, access, limits};
use alloc::{format, vec::Vec};
use catalog::{Catalog, Source};
use lease::{lease_of, leased};

/// Stores a checkpoint, whole or not at all. Without a lease, it first takes the pipeline over.
///
/// Of the checkpoints that the engine has not deleted, the latest `retain` are kept.
pub fn store(
    store: &dyn Store,
    pipeline: Pipeline<'_>,
    lease: Option<Lease>,
    id: u64,
    states: &[u8],
    retain: u32,
    seed: Seed,
) -> Result<Lease> {
    let path = catalog::home(pipeline)?;
    let home = Directory::new(store, &path)?;
    if states.len() > limits::SEATUNNEL_STATE {
        let error = Error::new(Code::TooLarge, &path).with_cause("the checkpoint is too large");
        return Err(error.with_values(limits::SEATUNNEL_STATE as u64, states.len() as u64));
    }

    let mut job = match lease {
        Some(lease) => Job::rejoin(store, &path, &leased(home, lease)?, seed)?,
        None => {
            // A master that is behind must not fence the one that is ahead.
            require_next(&path, id, Catalog::read(store, pipeline)?.latest())?;
            Job::take_over(store, &path, &JobOptions::new().retain(retain), seed)?.0
        }
    };
    require_next(&path, id, catalog::ids_of(&job).map(|(id, _)| id).max())?;

    job.begin()?;
    job.begin_blob(&catalog::blob_name(id))?;
    states.chunks(limits::BUFFER).try_for_each(|bytes| job.write_blob(bytes))?;
    let saved = job.save()?;

    // The end of a job deletes the markers, and with them the one that would have fenced us.
    if !home.exists(&home.name(Stored::Epoch(saved.id.epoch())))? {
        removal::remove_if_ended(home)?;
        return Err(Error::new(Code::Fenced, &path).with_cause("the job has ended"));
    }
    Ok(lease_of(job.index()))
}

fn require_next(path: &str, id: u64, latest: Option<u64>) -> Result<()> {
    let Some(latest) = latest.filter(|latest| *latest >= id) else { return Ok(()) };
    let cause = format!(
        "checkpoint {id} is not after {latest}, which is stored. Either another master runs this job, or \
         it was started anew under its old id: then restore it, or give it a new id"
    );
    Err(Error::new(Code::Fenced, path).with_cause(&cause))
}

/// Deletes those of `ids` that are stored. Gives the lease, which is a new one if it took the pipeline over.
pub fn delete(
    store: &dyn Store,
    pipeline: Pipeline<'_>,
    lease: Option<Lease>,
    ids: &[u64],
    seed: Seed,
) -> Result<Option<Lease>> {
    let path = catalog::home(pipeline)?;
    let home = Directory::new(store, &path)?;
    let head = lease.map(|lease| leased(home, lease)).transpose()?;

    let mut is_any_ours = false;
    let mut files = Vec::new();
    for (_, source) in
        Catalog::read(store, pipeline)?.into_entries().filter(|it| ids.contains(&it.0))
    {
        match source {
            Source::Ours(_) => is_any_ours = true,
            Source::Ser { name, .. } => files.push(name),
        }
    }
    access::delete_all(store, &files).into_iter().collect::<Result<()>>()?;
    if !is_any_ours {
        return Ok(lease);
    }

    let mut job = match head {
        Some(head) => Job::rejoin(store, &path, &head, seed)?,
        None => Job::take_over(store, &path, &JobOptions::new(), seed)?.0,
    };
    let doomed = catalog::ids_of(&job).filter(|(id, _)| ids.contains(id));
    let doomed: Vec<_> = doomed.map(|(_, checkpoint)| checkpoint).collect();
    job.delete_many(&doomed)?;
    Ok(Some(lease_of(job.index())))
}
