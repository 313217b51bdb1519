//! Which checkpoints a pipeline has, and reading them. Nothing here writes, or fences anyone.

use crate::audit::seatunnel::{name::SerName, ser::Ser};
use crate::checkpoint::{self, BlobReader, CheckpointId, Directory, Job};
use crate::format::manifest::Content;
use crate::format::{check_name, name};
use crate::store::{EntryKind, Store};
use crate::{Code, Error, Kind, Result, access, limits};
use alloc::collections::BTreeSet;
use alloc::{format, string::String, vec, vec::Vec};

const BLOB: &str = "seatunnel-checkpoint-";

/// A pipeline of a job.
#[derive(Clone, Copy, Debug)]
pub struct Pipeline<'a> {
    /// The job's id.
    pub job: &'a str,
    /// The pipeline's.
    pub number: u32,
}

pub(super) fn check_job(job: &str) -> Result<()> {
    check_name(job)?;
    if job.contains('/') {
        return Err(Error::new(Code::BadName, job).with_cause("a job's id has no slash"));
    }
    Ok(())
}

/// The directory of a pipeline's store.
pub(super) fn home(pipeline: Pipeline<'_>) -> Result<String> {
    check_job(pipeline.job).map(|()| format!("{}/{}", pipeline.job, pipeline.number))
}

pub(super) fn blob_name(id: u64) -> String {
    format!("{BLOB}{id}")
}

fn id_in(content: &Content) -> Option<u64> {
    content.blobs.first()?.0.strip_prefix(BLOB)?.parse().ok()
}

/// SeaTunnel's id and ours, for each readable checkpoint that a job retains.
pub(super) fn ids_of<'a>(
    job: &'a Job<&dyn Store>,
) -> impl Iterator<Item = (u64, CheckpointId)> + 'a {
    job.contents().filter_map(|(ours, content)| Some((id_in(content)?, ours)))
}

/// Where a checkpoint is. Of two with one id, the later here counts.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    Ser { time: u64, name: String, size: u64 },
    Ours(CheckpointId),
}

/// A pipeline's checkpoints, in the order of SeaTunnel's ids.
pub(super) struct Catalog(Vec<(u64, Source)>);

impl Catalog {
    /// It fails if a damaged checkpoint may be the latest.
    pub fn read(store: &dyn Store, pipeline: Pipeline<'_>) -> Result<Self> {
        let path = home(pipeline)?;
        let mut entries = ours(Directory::new(store, &path)?)?;
        let has_ours = !entries.is_empty();

        for (own, found) in access::entries(store, pipeline.job, "")? {
            let name = name::join(pipeline.job, &own);
            match SerName::parse(&own) {
                Some(ser) if ser.pipeline == pipeline.number && !ser.is_temporary => {
                    entries.push((ser.id, Source::Ser { time: ser.time, name, size: found.size }));
                }
                None if own.ends_with(".ser") && !has_ours => {
                    let cause =
                        "its name does not say which checkpoint it is, and it may be the latest";
                    return Err(Error::new(Code::Unreadable, &name).with_cause(cause));
                }
                _ => {}
            }
        }
        entries.sort();
        Ok(Self(entries))
    }

    pub fn latest(&self) -> Option<u64> {
        self.0.last().map(|(id, _)| *id)
    }

    pub fn into_entries(self) -> impl DoubleEndedIterator<Item = (u64, Source)> {
        self.0.into_iter()
    }
}

fn ours(home: Directory<'_>) -> Result<Vec<(u64, Source)>> {
    home.with_stable_head(|head| {
        let retained = head.map_or(&[][..], |head| &head.index.retained);
        let mut entries = Vec::new();
        for ours in retained {
            let foreign =
                || Error::new(Code::Unreadable, home.path).with_cause("it is not SeaTunnel's");
            match home
                .checkpoint(*ours)
                .and_then(|(_, content)| id_in(&content).ok_or_else(foreign))
            {
                Ok(id) => entries.push((id, Source::Ours(*ours))),
                // No restore needs an older one.
                Err(error) if error.kind() == Kind::Damaged && retained.last() != Some(ours) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(entries)
    })
}

/// The pipelines of a job that may have checkpoints, in order.
pub fn pipelines(store: &dyn Store, job: &str) -> Result<Vec<u32>> {
    check_job(job)?;
    let mut pipelines = BTreeSet::new();
    for (own, found) in access::entries(store, job, "")? {
        pipelines.extend(match SerName::parse(&own) {
            Some(ser) => Some(ser.pipeline),
            // Reading any pipeline then says what is wrong with it.
            None if own.ends_with(".ser") => Some(1),
            None => own.parse().ok().filter(|_| found.kind != EntryKind::Object),
        });
    }
    Ok(pipelines.into_iter().collect())
}

/// The ids of a pipeline's checkpoints, oldest first.
pub fn list(store: &dyn Store, pipeline: Pipeline<'_>) -> Result<Vec<u64>> {
    let mut ids: Vec<_> =
        Catalog::read(store, pipeline)?.into_entries().map(|(id, _)| id).collect();
    ids.dedup();
    Ok(ids)
}

/// The id and the bytes of one checkpoint, or of that with the highest id. `None` only if there is none.
pub fn load(
    store: &dyn Store,
    pipeline: Pipeline<'_>,
    id: Option<u64>,
) -> Result<Option<(u64, Vec<u8>)>> {
    let mut entries = Catalog::read(store, pipeline)?.into_entries();
    let Some((id, source)) = entries.rfind(|entry| id.is_none_or(|id| id == entry.0)) else {
        return Ok(None);
    };
    let states = match source {
        Source::Ours(ours) => load_ours(store, &home(pipeline)?, ours, id)?,
        Source::Ser { name, size, .. } => load_ser(store, pipeline, &name, size, id)?,
    };
    Ok(Some((id, states)))
}

fn room_for(object: &str, size: u64) -> Result<Vec<u8>> {
    let limit = limits::SEATUNNEL_STATE as u64;
    if size > limit {
        return Err(Error::new(Code::TooLarge, object).with_values(limit, size));
    }
    Ok(vec![0; size as usize])
}

fn load_ours(store: &dyn Store, home: &str, ours: CheckpointId, id: u64) -> Result<Vec<u8>> {
    let loaded = checkpoint::load(store, home, Some(ours))?;
    let blob = loaded.and_then(|mut loaded| loaded.blobs.remove(&blob_name(id)));
    let blob = blob.ok_or_else(|| Error::new(Code::Contended, home))?;
    let mut states = room_for(&blob.object, blob.size)?;
    let mut reader = BlobReader::new(blob)?;
    for block in states.chunks_mut(limits::CHUNK as usize / 8) {
        reader.read(store, block)?;
    }
    Ok(states)
}

fn load_ser(
    store: &dyn Store,
    pipeline: Pipeline<'_>,
    name: &str,
    size: u64,
    id: u64,
) -> Result<Vec<u8>> {
    let ser = Ser::read(store, name, size)?;
    if (&*ser.job, ser.pipeline, ser.id) != (pipeline.job, pipeline.number.into(), id) {
        let cause = format!(
            "it holds checkpoint {} of pipeline {} of job {:?}",
            ser.id, ser.pipeline, ser.job
        );
        return Err(Error::new(Code::Unreadable, name).with_cause(&cause));
    }
    let mut states = room_for(name, ser.states.end - ser.states.start)?;
    for (block, offset) in
        states.chunks_mut(limits::BUFFER).zip((ser.states.start..).step_by(limits::BUFFER))
    {
        access::read_exact(store, name, offset, block)?;
    }
    Ok(states)
}
