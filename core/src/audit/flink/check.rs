//! Whether each snapshot of a job will restore.

use super::fate::{Case, Fate};
use super::handles::{Part, StateFile};
use super::latest::{Jobs, Latest};
use super::metadata::{self, METADATA};
use super::recoverable::Staging;
use super::sink_state::SinkFile;
use super::snapshot::{self, Gap, Opened, PUT_BACK, Snapshot};
use super::{ours, staged_file, upload};
use crate::audit::address;
use crate::audit::findings::{Findings, Problem};
use crate::audit::places::{Entry, Places};
use crate::audit::sightings::{self, FlinkJob};
use crate::report::{Engine, JobHealth, Outlook, SnapshotHealth};
use crate::store::EntryKind;
use crate::{Code, Error, Kind, Result, limits};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{format, rc::Rc, string::String, vec, vec::Vec};
use core::cmp::Reverse;

/// How often a running job's directory is listed again.
const RELISTINGS: usize = 3;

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
            for _ in 0..RELISTINGS {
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
            let id = match sightings::checkpoint_number(address::split(directory).1) {
                None if *has_metadata => metadata::id_in(self.places, directory)?,
                id => id,
            };
            order.push((id, directory, *has_metadata));
        }
        order.sort();

        let mut snapshots = Vec::new();
        for (id, directory, has_metadata) in order.into_iter().rev() {
            if self.latest.is_none() {
                self.latest =
                    self.checked.of_savepoint(directory).filter(|it| it.moment.id > id).cloned();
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

    fn state_files(
        &mut self,
        snapshot: &Snapshot<'_>,
        health: &mut SnapshotHealth,
        problems: &mut Findings,
    ) -> Result<()> {
        let places = self.places;
        for (stored, files) in &snapshot.references.files {
            let listed = snapshot.relocation.directory(stored).and_then(|directory| {
                let listing = self.listings.entry(directory.clone());
                let listing = listing.or_insert_with(|| places.list(&directory, |_| true));
                Ok((directory, listing.as_ref().map_err(Clone::clone)?))
            });
            let (directory, entries) = match listed {
                Ok(listed) => listed,
                Err(error) => {
                    self.leave_unchecked(health, "the state", error)?;
                    continue;
                }
            };

            // Only a job that was restored with the claim to them names another job's files.
            let is_heir =
                |it: &&Latest| address::is_absolute(stored) && it.directories.contains(stored);
            let heir = self.checked.after(snapshot.moment).find(is_heir);

            // Many handles may name one file. The one that reaches furthest counts.
            let mut files: Vec<_> = files.iter().collect();
            files.sort_unstable_by(|a, b| a.own.cmp(&b.own).then(b.size.cmp(&a.size)));
            files.dedup_by(|a, b| a.own == b.own);
            for file in files {
                let found = entries.binary_search_by(|entry| entry.own.cmp(&file.own));
                let found = found.ok().map(|at| &entries[at]);
                let object = || places.name_of(&address::join(&directory, &file.own));
                if found.is_some_and(|found| found.kind == EntryKind::Other) {
                    health
                        .note(Outlook::Unproven, format!("not checked: {:?} is a link", object()));
                    continue;
                }
                health.state_files += 1;
                let size = found.filter(|it| it.kind == EntryKind::Object).map(|it| it.size);
                match (size, heir) {
                    (Some(size), _)
                        if size == file.size || size > file.size && file.may_be_longer => {}
                    (None, Some(Latest { job, .. })) => {
                        let note = format!(
                            "the job {job:?} has claimed its state, and deletes what it no longer needs"
                        );
                        health.note(Outlook::Superseded, note);
                    }
                    _ => problems.add(health, wrong_state_file(&object(), file, size)),
                }
            }
        }
        Ok(())
    }

    fn sink_files(
        &mut self,
        snapshot: &Snapshot<'_>,
        health: &mut SnapshotHealth,
        problems: &mut Findings,
    ) -> Result<()> {
        let buffer = &mut vec![0; limits::BUFFER];
        for file in &snapshot.sink_files {
            let mut fate = self.sink_file(snapshot, file, &health.object, buffer);
            // A running job may have committed the file between two looks.
            if matches!(fate, Ok(Fate::Wrong(_))) {
                fate = self.sink_file(snapshot, file, &health.object, buffer);
            }
            match fate {
                Err(error) => {
                    let error = self.places.survive(error)?.with_object(file.output());
                    self.leave_unchecked(health, "the sink's files", error)?;
                    continue;
                }
                Ok(Fate::Unchecked(reason)) => {
                    health.note(Outlook::Unproven, format!("not checked: {reason}"));
                    continue;
                }
                Ok(Fate::Sound) => {}
                Ok(Fate::Superseded(reason)) if health.outlook < Outlook::Superseded => {
                    health.note(Outlook::Superseded, reason);
                }
                Ok(Fate::Superseded(_)) => {}
                Ok(Fate::Wrong(problem)) => {
                    problems.add(health, problem.of_operator(&file.operator))
                }
            }
            health.sink_files += 1;
        }
        Ok(())
    }

    fn sink_file(
        &mut self,
        snapshot: &Snapshot<'_>,
        file: &SinkFile,
        object: &str,
        buffer: &mut [u8],
    ) -> Result<Fate> {
        // A savepoint's name has only six digits of its job's id, which other jobs may share.
        let is_savepoint = sightings::savepoint_job(address::split(object).1).is_some();
        let latest = self.latest.as_ref().filter(|it| !is_savepoint || it.writes_to(file.output()));
        let case = &Case {
            places: self.places,
            relocation: &snapshot.relocation,
            file,
            is_old: latest.is_some(),
            is_done: latest.is_some_and(|latest| !latest.targets.contains(&file.target)),
        };
        let fate = self.judge(case, object, buffer)?;
        if !matches!(fate, Fate::Wrong(_)) || case.is_done {
            return Ok(fate);
        }

        // Nothing shows which snapshot a job was restored from, so this one is not called sound for it.
        let is_heir =
            |it: &&Latest| it.writes_to(file.output()) && !it.targets.contains(&file.target);
        let Some(heir) = self.checked.after(snapshot.moment).find(is_heir) else { return Ok(fate) };
        let reason = format!(
            "{} is gone, as it would be if the later job {:?} was restored from this one",
            case.title(),
            heir.job
        );
        Ok(match self.judge(&Case { is_old: true, is_done: true, ..*case }, object, buffer)? {
            Fate::Sound => Fate::Unchecked(reason),
            Fate::Superseded(_) => Fate::Superseded(reason),
            fate => fate,
        })
    }

    fn judge(&mut self, case: &Case<'_>, object: &str, buffer: &mut [u8]) -> Result<Fate> {
        let file = case.file;
        match &file.staging {
            Staging::Local(staged) => staged_file::judge(case, staged),
            Staging::Upload(upload) => upload::judge(case, upload),
            Staging::Other => Ok(Fate::Unchecked(format!(
                "the sink's files in {:?}, since only the writers for a disk and for S3 are known",
                file.output()
            ))),
            Staging::Ours(ours) => match &**ours {
                Err(error) => Ok(ours::judge_corrupt(case, object, error)),
                Ok(ours) => {
                    let fate = ours::judge(case, ours, buffer)?;
                    if self.lineages.insert(ours.handle.lineage()) && matches!(fate, Fate::Sound) {
                        self.sound_bytes = self.sound_bytes.saturating_add(ours.handle.length());
                    }
                    Ok(fate)
                }
            },
        }
    }
}

fn wrong_state_file(object: &str, file: &StateFile, size: Option<u64>) -> Problem {
    let (what, context) = match file.part {
        Part::Keyed => ("keyed state", "Could not restore keyed state backend"),
        Part::Changelog => ("the changelog", "Could not restore keyed state backend"),
        Part::Operator => ("operator state", "Could not restore operator state backend"),
        Part::Channel => ("records in flight", ""),
    };
    let expected = file.size;
    let problem = match size {
        None => {
            let message =
                format!("a file of {what} is missing (expected {expected} bytes, found none)");
            let problem = Problem::new(Outlook::Fails, Code::Missing, object, message);
            problem
                .expecting(expected)
                .says(format!("{context} … FileNotFoundException").trim_start_matches(" … "))
        }
        Some(size) => {
            let message = format!(
                "a file of {what} has the wrong length (expected {expected} bytes, found {size})"
            );
            let problem = Problem::new(Outlook::Fails, Code::WrongLength, object, message);
            problem.values(expected, size).says(context)
        }
    };
    problem.of_operator(&file.operator).next(PUT_BACK)
}
