//! Whether each snapshot of a job will restore.

mod sink_files;
mod state_files;

use super::latest::{Jobs, Latest};
use super::metadata::{self, METADATA};
use super::names;
use super::snapshot::{self, Gap, Opened};
use crate::audit::address;
use crate::audit::findings::{Findings, Problem};
use crate::audit::places::{Entry, Places};
use crate::audit::sightings::FlinkJob;
use crate::report::{Engine, JobHealth, Outlook, SnapshotHealth};
use crate::{Code, Error, Kind, Result, limits};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{format, rc::Rc, string::String, vec::Vec};
use core::cmp::Reverse;

pub(in crate::audit) struct Checker<'a> {
    places: &'a Places<'a>,
    findings: &'a mut Findings,
    /// Our own streams that were checked.
    pub lineages: BTreeSet<u64>,
    pub sound_bytes: u64,
    /// The directories that the job's snapshots have needed. Each is listed once.
    listings: BTreeMap<String, Result<Vec<Entry>>>,
    /// The job's latest snapshot that could be read.
    latest: Option<Rc<Latest>>,
    checked: Jobs,
}

/// For a job that has nothing to restore from.
pub(super) fn no_metadata(places: &Places<'_>, job: &FlinkJob) -> Problem {
    let object = job.newest().map_or(job.directory.clone(), |(_, it)| address::join(it, METADATA));
    let message = "no snapshot here has its _metadata, so there is none to restore (expected the file, \
                   found none)";
    let remedy = "put the file back from a backup, or restore from a savepoint. Flink deletes a job's \
                  checkpoints when it ends, unless it is set to retain them; and a job that has just started has none yet";
    let problem = Problem::new(Outlook::Fails, Code::Missing, &places.name_of(&object), message);
    problem.says("Cannot find meta data file '_metadata' in directory").next(remedy)
}

impl<'a> Checker<'a> {
    pub fn new(places: &'a Places<'a>, findings: &'a mut Findings) -> Self {
        let lineages = BTreeSet::new();
        Self {
            places,
            findings,
            lineages,
            sound_bytes: 0,
            listings: BTreeMap::new(),
            latest: None,
            checked: Jobs::default(),
        }
    }

    pub fn jobs(&mut self, jobs: &[FlinkJob]) -> Result<Vec<JobHealth>> {
        let is_any_whole = jobs.iter().any(FlinkJob::has_metadata);
        let mut report = Vec::new();
        // A job is checked after those that may have gone on from it.
        let mut jobs: Vec<_> = jobs.iter().collect();
        jobs.sort_by_cached_key(|job| {
            Reverse(job.owns_directory.then(|| job.newest().map(|it| it.0)))
        });
        for job in jobs {
            let mut snapshots = self.job(job)?;
            // A running job has replaced them all since they were listed.
            let is_whole = |it: &SnapshotHealth| it.outlook != Outlook::Unfinished;
            for _ in 0..limits::ROUNDS {
                if job.owns_directory && job.has_metadata() && !snapshots.iter().any(is_whole) {
                    snapshots = self.job(&job.listed_again(self.places)?)?;
                }
            }
            let directory = self.places.name_of(&job.directory);
            // Beside other jobs, one with only shared files may have handed them on.
            let has_lost_all = !job.has_metadata() && (!job.snapshots.is_empty() || !is_any_whole);
            if has_lost_all
                && job.snapshots.iter().all(|(it, _)| self.checked.of_savepoint(it).is_none())
            {
                let mut none = SnapshotHealth::new(directory.clone(), None);
                let newest = snapshots.first_mut().unwrap_or(&mut none);
                self.findings.add(newest, no_metadata(self.places, job));
            }
            report.push(JobHealth::new(Engine::Flink, directory, snapshots));
        }

        for from in self.places.unused_maps() {
            for newest in report.iter_mut().filter_map(|job| job.snapshots.first_mut()) {
                newest.note(
                    Outlook::Restores,
                    format!("the map from {from:?} had no effect: no snapshot names a file there"),
                );
            }
        }
        Ok(report)
    }

    fn job(&mut self, job: &FlinkJob) -> Result<Vec<SnapshotHealth>> {
        self.listings.clear();
        self.latest = None;
        let mut order = Vec::new();
        for (directory, has_metadata) in &job.snapshots {
            let id = match names::checkpoint_number(address::split(directory).1) {
                None if *has_metadata => metadata::id_in(self.places, directory)?,
                id => id,
            };
            order.push((id, directory, *has_metadata));
        }
        order.sort();

        let mut snapshots = Vec::new();
        for (id, directory, has_metadata) in order.into_iter().rev() {
            if self.latest.is_none() {
                self.latest = self
                    .checked
                    .of_savepoint(directory)
                    .filter(|it| Some(it.moment.id) > id)
                    .cloned();
            }

            let mut health = SnapshotHealth::new(self.places.name_of(directory), id);
            if !has_metadata {
                let note = "it has no _metadata, so it is being written, or was given up";
                health.note(Outlook::Unfinished, note.into());
                snapshots.push(health);
            } else if self.snapshot(directory, &mut health)? {
                snapshots.push(health);
            }
        }

        if let Some(latest) = self.latest.take().filter(|_| job.owns_directory) {
            self.checked.add(latest);
        }
        Ok(snapshots)
    }

    /// Says whether the snapshot is still there.
    fn snapshot(&mut self, directory: &str, health: &mut SnapshotHealth) -> Result<bool> {
        let mut snapshot = match snapshot::open(self.places, directory)? {
            Opened::Read(snapshot) => snapshot,
            Opened::Vanished => return Ok(false),
            Opened::Unreadable(problem) => {
                self.findings.add(health, *problem);
                return Ok(true);
            }
        };

        let mut problems = Findings::default();
        self.state_files(&snapshot, health, &mut problems)?;
        self.sink_files(&snapshot, health, &mut problems)?;
        if self.latest.is_none() && snapshot.gaps.is_empty() {
            self.latest = Some(Latest::new(directory, &snapshot).into());
        }
        for gap in snapshot.gaps.drain(..) {
            match gap {
                Gap::Flawed(problem) => problems.add(health, *problem),
                // The check of the state files has said why.
                Gap::Unread(error) if matches!(error.kind(), Kind::Damaged | Kind::Invalid) => {}
                Gap::Unread(error) => self.leave_unchecked(health, "a sink's state", error)?,
            }
        }
        for note in snapshot.relocation.notes() {
            health.note(Outlook::Restores, note);
        }

        // A running job may be discarding it.
        if health.findings > 0 && self.places.stat(&address::join(directory, METADATA)) == Ok(None)
        {
            return Ok(false);
        }
        self.findings.merge(&health.object, problems);
        Ok(true)
    }

    fn leave_unchecked(&self, health: &mut SnapshotHealth, what: &str, error: Error) -> Result<()> {
        let error = self.places.survive(error)?;
        let directory = error.object();
        let note = match error.code() {
            Code::NotFound => {
                format!("not checked: {what} in {directory:?}, which is not found from here")
            }
            _ => format!("not checked: {what} in {directory:?}: {}", error.message()),
        };
        health.note(Outlook::Unproven, note);
        Ok(())
    }
}
