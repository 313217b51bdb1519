//! Recognising the engines' directories, from the listings that a walk makes anyway.

use super::address;
use super::flink::metadata::{self, METADATA};
use super::flink::names::{checkpoint_number, is_job_id, is_snapshot_name, savepoint_job};
use super::places::Places;
use super::seatunnel::name::SerName;
use crate::Result;
use crate::store::{EntryKind, Metadata};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{string::String, vec::Vec};

/// The directories of a job that several of its checkpoints have files in.
pub(super) const SHARED_DIRECTORIES: [&str; 2] = ["shared", "taskowned"];

/// Flink's snapshots that belong together.
#[derive(Clone)]
pub(super) struct FlinkJob {
    pub directory: String,
    /// Whether that is the job's own directory, which has its shared state.
    pub owns_directory: bool,
    /// The directory of each snapshot, with whether it has a `_metadata`.
    pub snapshots: Vec<(String, bool)>,
}

impl FlinkJob {
    pub fn has_metadata(&self) -> bool {
        self.snapshots.iter().any(|(_, has_metadata)| *has_metadata)
    }

    /// The highest number in a snapshot's name, with its directory.
    pub fn newest(&self) -> Option<(Option<u64>, &str)> {
        let directories = self.snapshots.iter().map(|(directory, _)| directory.as_str());
        directories
            .map(|directory| (checkpoint_number(address::split(directory).1), directory))
            .max()
    }

    pub fn listed_again(&self, places: &Places<'_>) -> Result<Self> {
        let named = |error| places.named(error);
        let listed = places.list(&self.directory, |entry| checkpoint_number(&entry.own).is_some());
        let mut snapshots = Vec::new();
        for entry in listed.map_err(named)? {
            let directory = address::join(&self.directory, &entry.own);
            let metadata = places.stat(&address::join(&directory, METADATA)).map_err(named)?;
            snapshots.push((directory, metadata.is_some()));
        }
        Ok(Self { snapshots, ..self.clone() })
    }
}

/// All are addresses.
#[derive(Default)]
pub(super) struct Sightings {
    root: String,
    location: String,
    with_metadata: BTreeSet<String>,
    named_as_snapshots: BTreeSet<String>,
    /// How many of the shared directories each has.
    with_shared: BTreeMap<String, usize>,
    with_ser: BTreeSet<String>,
    /// One of the links, which the walk does not follow.
    link: Option<String>,
}

impl Sightings {
    /// `root` is the address of the store that is walked.
    pub fn new(root: &str, location: &str) -> Self {
        Self { root: root.into(), location: location.into(), ..Self::default() }
    }

    pub fn watch(&mut self) -> impl FnMut(&str, &str, &Metadata) {
        |directory, own, found| self.see(directory, own, found.kind)
    }

    fn see(&mut self, directory: &str, own: &str, kind: EntryKind) {
        let here = || address::join(&self.root, directory);
        if kind == EntryKind::Other {
            self.link.get_or_insert_with(|| address::join(&here(), own));
        }
        match kind {
            EntryKind::Directory if is_snapshot_name(own) => {
                self.named_as_snapshots.insert(address::join(&here(), own));
            }
            EntryKind::Directory if SHARED_DIRECTORIES.contains(&own) => {
                *self.with_shared.entry(here()).or_default() += 1;
            }
            EntryKind::Directory => {}
            _ if own == METADATA => _ = self.with_metadata.insert(here()),
            _ if SerName::is_ser(own) => {
                // Java programs give that ending to anything.
                let here = here();
                if SerName::parse(own).is_some() || address::split(&here).1.parse::<u64>().is_ok() {
                    self.with_ser.insert(here);
                }
            }
            _ => {}
        }
    }

    /// A location may be the very file that an engine restores from. Its directory then counts.
    pub fn look_beside_file(&mut self, places: &Places<'_>) -> Result<()> {
        let location = self.location.clone();
        let (directory, own) = address::split(&location);
        if (own == METADATA || SerName::is_ser(own))
            && let Some(name) = address::below(&self.root, directory)
            && let Some(found) = places.stat(&location).map_err(|error| places.named(error))?
        {
            self.see(name, own, found.kind);
            self.location = directory.into();
        }
        Ok(())
    }

    pub fn seatunnel_jobs(&self) -> impl Iterator<Item = &str> {
        self.with_ser.iter().map(String::as_str)
    }

    /// Something that may be a snapshot, and is in none of the jobs.
    pub fn doubt(&self, jobs: &[FlinkJob]) -> Option<String> {
        let snapshots = jobs.iter().flat_map(|job| &job.snapshots);
        let known: BTreeSet<_> = snapshots.map(|(directory, _)| directory).collect();
        let other = self.with_metadata.iter().find(|directory| !known.contains(directory));
        self.link.clone().or_else(|| other.map(|directory| address::join(directory, METADATA)))
    }

    fn is_job_directory(&self, directory: &str) -> bool {
        is_job_id(address::split(directory).1)
            || self.with_shared.get(directory) == Some(&SHARED_DIRECTORIES.len())
    }

    /// Each directory that is a snapshot's, with whether it has a `_metadata`.
    fn snapshots(&self, places: &Places<'_>) -> Result<BTreeMap<&str, bool>> {
        let mut snapshots = BTreeMap::new();
        for directory in self.named_as_snapshots.iter().chain([&self.location]) {
            let (parent, own) = address::split(directory);
            if savepoint_job(own).is_some()
                || is_snapshot_name(own) && self.is_job_directory(parent)
            {
                snapshots.insert(directory.as_str(), false);
            }
        }
        // Parquet has a file of that name too.
        for directory in &self.with_metadata {
            if is_snapshot_name(address::split(directory).1) || metadata::is_in(places, directory)?
            {
                snapshots.insert(directory.as_str(), true);
            }
        }
        Ok(snapshots)
    }

    pub fn flink_jobs(&self, places: &Places<'_>) -> Result<Vec<FlinkJob>> {
        let mut jobs = BTreeMap::<_, Vec<_>>::new();
        for directory in self.with_shared.keys().filter(|it| self.is_job_directory(it)) {
            jobs.insert((directory.as_str(), None), Vec::new());
        }
        for (directory, has_metadata) in self.snapshots(places)? {
            let (parent, own) = address::split(directory);
            let job = match savepoint_job(own) {
                _ if directory == self.location || !is_snapshot_name(own) => (directory, Some("")),
                savepoints => (parent, savepoints),
            };
            jobs.entry(job).or_default().push((directory.into(), has_metadata));
        }

        let job = |((directory, savepoints), snapshots): ((&str, Option<&str>), _)| FlinkJob {
            directory: directory.into(),
            owns_directory: savepoints.is_none(),
            snapshots,
        };
        Ok(jobs.into_iter().map(job).collect())
    }
}
