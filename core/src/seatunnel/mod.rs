//! A checkpoint storage for SeaTunnel's engine.
//!
//! Each pipeline has a checkpoint store, `<job>/<pipeline>`. A checkpoint there has one blob, whose
//! name has SeaTunnel's own id. The `.ser` files of an earlier storage, in `<job>`, count too.
//!
//! The engine never says when it is done with a job that failed, so nothing is held between calls. A
//! master keeps only a [`Lease`].

mod advice;
mod catalog;
mod lease;
mod removal;

pub use advice::remedy;
pub use catalog::{Pipeline, list, load, pipelines};
pub use lease::{Lease, Standing};
pub use removal::delete_job;

use crate::checkpoint::{Directory, Job, JobOptions};
use crate::format::layout::Stored;
use crate::store::Store;
use crate::{Code, Error, Result, Seed, access, limits};
use alloc::{format, vec::Vec};
use lease::{lease_of, leased, require_known};

/// Fences the pipeline's earlier masters. `known` is the id that this one goes on from, or 0, and must be the latest.
///
/// Of the checkpoints that the engine does not delete, the latest `retain` are then kept.
pub fn take_over(
    store: &dyn Store,
    pipeline: Pipeline<'_>,
    known: u64,
    retain: u32,
    seed: Seed,
) -> Result<Lease> {
    let path = catalog::home(pipeline)?;
    // A master that is behind must not fence the one that is ahead.
    require_known(store, pipeline, known)?;
    let (job, _) = Job::take_over(store, &path, &JobOptions::new().retain(retain), seed)?;
    require_known(store, pipeline, known)?;
    Ok(lease_of(job.index()))
}

/// Stores a checkpoint, whole or not at all. Its id must be above all others.
pub fn save(
    store: &dyn Store,
    pipeline: Pipeline<'_>,
    lease: Lease,
    id: u64,
    states: &[u8],
    seed: Seed,
) -> Result<()> {
    let path = catalog::home(pipeline)?;
    let home = Directory::new(store, &path)?;
    if states.len() > limits::SEATUNNEL_STATE {
        let error = Error::new(Code::TooLarge, &path).with_cause("the checkpoint is too large");
        return Err(error.with_values(limits::SEATUNNEL_STATE as u64, states.len() as u64));
    }

    let mut job = Job::rejoin(store, &path, &leased(home, lease)?, seed)?;
    if let Some(latest) = catalog::ids_of(&job).map(|(id, _)| id).max().filter(|it| *it >= id) {
        let cause = format!("checkpoint {id} is not after {latest}, which is stored");
        return Err(Error::new(Code::Fenced, &path).with_cause(&cause));
    }
    job.begin()?;
    job.begin_blob(&catalog::blob_name(id))?;
    states.chunks(limits::BUFFER).try_for_each(|bytes| job.write_blob(bytes))?;
    let saved = job.save()?;

    // The end of a job deletes the markers, and with them the one that would have fenced us.
    if !home.exists(&home.name(Stored::Epoch(saved.id.epoch())))? {
        removal::remove_if_ended(home)?;
        return Err(Error::new(Code::Fenced, &path).with_cause("the job has ended"));
    }
    Ok(())
}

/// Deletes those of `ids` that are stored.
pub fn delete(
    store: &dyn Store,
    pipeline: Pipeline<'_>,
    lease: Lease,
    ids: &[u64],
    seed: Seed,
) -> Result<()> {
    let path = catalog::home(pipeline)?;
    let head = leased(Directory::new(store, &path)?, lease)?;
    let mut job = Job::rejoin(store, &path, &head, seed)?;

    let (mut files, _) = catalog::ser_files(store, pipeline)?;
    files.retain(|file| ids.contains(&file.id));
    let names: Vec<_> = files.into_iter().map(|file| file.name).collect();
    access::delete_all(store, &names).into_iter().collect::<Result<()>>()?;

    let doomed = catalog::ids_of(&job).filter(|(id, _)| ids.contains(id));
    let doomed: Vec<_> = doomed.map(|(_, checkpoint)| checkpoint).collect();
    if doomed.is_empty() { Ok(()) } else { job.delete_many(&doomed) }
}
