//! Which checkpoints a pipeline has, and reading them. Nothing here writes, or fences anyone.

use crate::audit::seatunnel::{name::SerName, ser::Ser};
use crate::checkpoint::{self, BlobReader, CheckpointId, Directory, Job};
use crate::format::manifest::{Content, Manifest};
use crate::format::{check_name, name};
use crate::store::{EntryKind, Store};
use crate::{Code, Error, Kind, Result, access, limits};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{format, string::String, vec, vec::Vec};

/// Bytes in one read. A host copies each.
const READ: usize = 8 << 20;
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

pub(super) struct SerFile {
    pub id: u64,
    time: u64,
    pub name: String,
    size: u64,
}

/// A pipeline's files, and the name of any `.ser` file that does not say which it is.
pub(super) fn ser_files(
    store: &dyn Store,
    pipeline: Pipeline<'_>,
) -> Result<(Vec<SerFile>, Option<String>)> {
    let mut files = Vec::new();
    let mut misnamed = None;
    for (own, found) in access::entries(store, pipeline.job, "")? {
        let name = name::join(pipeline.job, &own);
        match SerName::parse(&own) {
            Some(ser) if ser.pipeline == pipeline.number && !ser.is_temporary => {
                files.push(SerFile { id: ser.id, time: ser.time, name, size: found.size });
            }
            None if is_misnamed(&own) => misnamed = Some(name),
            _ => {}
        }
    }
    Ok((files, misnamed))
}

fn is_misnamed(own: &str) -> bool {
    own.ends_with(".ser") && SerName::parse(own).is_none()
}

/// The file that is latest by the clock, if it may be of a later run than the one with the highest id.
///
/// A clock that steps back leaves each id once, with no gap. A job that starts anew under its old id does not.
fn rival(files: &[SerFile]) -> Option<&SerFile> {
    let last = files.iter().max_by_key(|file| (file.time, file.id))?;
    let highest = files.iter().map(|file| file.id).max()?;
    let from_there = files.iter().filter(|file| file.id >= last.id).count() as u64;
    (from_there - 1 != highest - last.id).then_some(last)
}

enum Source {
    Ser(SerFile),
    Ours(CheckpointId),
}

/// A pipeline's checkpoints, by SeaTunnel's ids. Of two with one id, ours counts.
pub(super) struct Catalog(BTreeMap<u64, Source>);

impl Catalog {
    /// It fails if a damaged checkpoint may be the latest.
    pub fn read(store: &dyn Store, pipeline: Pipeline<'_>) -> Result<Self> {
        let ours = ours(Directory::new(store, &home(pipeline)?)?)?;
        let (files, misnamed) = ser_files(store, pipeline)?;
        let doubt = match (&misnamed, rival(&files)) {
            (Some(name), _) => Some((
                name,
                "its name does not say which checkpoint it is, and it may be the latest",
            )),
            (_, Some(file)) => Some((
                &file.name,
                "it is the latest by the clock, and other files have its id or far higher ones, as from two runs \
                 of the job; keep only those of the run to go on from",
            )),
            _ => None,
        };
        if let Some((name, cause)) = doubt.filter(|_| ours.is_empty()) {
            return Err(Error::new(Code::Unreadable, name).with_cause(cause));
        }

        let mut catalog = BTreeMap::new();
        for file in files {
            catalog.insert(file.id, Source::Ser(file));
        }
        for (id, checkpoint) in ours {
            catalog.insert(id, Source::Ours(checkpoint));
        }
        Ok(Self(catalog))
    }

    pub fn latest(&self) -> Option<u64> {
        self.0.keys().next_back().copied()
    }
}

/// SeaTunnel's id for one of ours.
fn read_id(home: Directory<'_>, ours: CheckpointId) -> Result<u64> {
    let (_, content) = home.checkpoint(ours)?;
    let foreign = || Error::new(Code::Unreadable, home.path).with_cause("it is not SeaTunnel's");
    id_in(&content).ok_or_else(foreign)
}

fn ours(home: Directory<'_>) -> Result<Vec<(u64, CheckpointId)>> {
    home.with_stable_head(|head| {
        let retained = head.map_or(&[][..], |head| &head.index.retained);
        let mut entries = Vec::new();
        for ours in retained {
            match read_id(home, *ours) {
                Ok(id) => entries.push((id, *ours)),
                // No restore needs an older one.
                Err(error) if error.kind() == Kind::Damaged && retained.last() != Some(ours) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(entries)
    })
}

/// Our id for one of SeaTunnel's: both rise together.
///
/// A checkpoint that cannot be read may hide it. The catalog then finds it, or gives the error.
fn bisect(home: Directory<'_>, id: u64) -> Result<Option<CheckpointId>> {
    let retained = home.head()?.map_or(Vec::new(), |head| head.index.retained);
    let id_of = |ours: &CheckpointId| read_id(home, *ours).ok();
    Ok(retained.binary_search_by_key(&Some(id), id_of).ok().map(|at| retained[at]))
}

/// The pipelines of a job that may have checkpoints, in order.
pub fn pipelines(store: &dyn Store, job: &str) -> Result<Vec<u32>> {
    check_job(job)?;
    let mut pipelines = BTreeSet::new();
    for (own, found) in access::entries(store, job, "")? {
        pipelines.extend(match SerName::parse(&own) {
            Some(ser) => Some(ser.pipeline),
            // Reading any pipeline then says what is wrong with it.
            None if is_misnamed(&own) => Some(1),
            None => own.parse().ok().filter(|_| found.kind != EntryKind::Object),
        });
    }
    Ok(pipelines.into_iter().collect())
}

/// The ids of a pipeline's checkpoints, oldest first.
pub fn list(store: &dyn Store, pipeline: Pipeline<'_>) -> Result<Vec<u64>> {
    Ok(Catalog::read(store, pipeline)?.0.into_keys().collect())
}

/// The id and the bytes of one checkpoint, or of that with the highest id. `None` only if there is none.
pub fn load(
    store: &dyn Store,
    pipeline: Pipeline<'_>,
    id: Option<u64>,
) -> Result<Option<(u64, Vec<u8>)>> {
    let path = home(pipeline)?;
    // The engine loads them all, one by one. Each must not cost the whole catalog.
    if let Some(id) = id
        && let Some(ours) = bisect(Directory::new(store, &path)?, id)?
    {
        return Ok(Some((id, load_ours(store, &path, ours, id)?)));
    }

    let catalog = Catalog::read(store, pipeline)?;
    let Some(id) = id.or(catalog.latest()) else { return Ok(None) };
    let states = match catalog.0.get(&id) {
        None => return Ok(None),
        Some(Source::Ours(ours)) => load_ours(store, &path, *ours, id)?,
        Some(Source::Ser(file)) => load_ser(store, pipeline, &file.name, file.size, id)?,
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
    let read = || {
        let directory = Directory::new(store, home)?;
        // A restore commits the checkpoint's records, so no power cut may take it back afterwards.
        directory.build_on(ours)?;
        let blob = checkpoint::read(directory, ours)?.blobs.remove(&blob_name(id));
        let blob = blob.ok_or_else(|| Error::new(Code::Unreadable, home))?;
        let mut states = room_for(&blob.object, blob.size)?;
        let mut reader = BlobReader::new(blob)?;
        for block in states.chunks_mut(READ) {
            reader.read(store, block)?;
        }
        Ok(states)
    };
    let is_retained = |head: Manifest| head.index.retained.contains(&ours);
    read().or_else(|error: Error| match error.kind() {
        // A live master may have deleted it meanwhile.
        Kind::Damaged if !Directory::new(store, home)?.head()?.is_some_and(is_retained) => {
            Err(Error::new(Code::Contended, home))
        }
        _ => Err(error),
    })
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
    for (block, offset) in states.chunks_mut(READ).zip((ser.states.start..).step_by(READ)) {
        access::read_exact(store, name, offset, block)?;
    }
    Ok(states)
}
