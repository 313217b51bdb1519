//! All that some snapshots refer to, for cleanup.

use super::check::no_metadata;
use super::recoverable::Staging;
use super::snapshot::{self, Gap, Opened, Snapshot};
use crate::audit::address;
use crate::audit::findings::Problem;
use crate::audit::places::Places;
use crate::audit::sightings::{FlinkJob, Sightings};
use crate::inspect;
use crate::report::{Finding, Outlook};
use crate::{Code, Error, Result};
use alloc::{collections::BTreeSet, format, string::String, vec::Vec};

#[derive(Default)]
pub(in crate::audit) struct Needs {
    /// The own names of files and the ids of uploads. They are random, so no path has to agree.
    pub(super) names: BTreeSet<String>,
    pub lineages: BTreeSet<u64>,
    /// The addresses that the sinks' directories have now.
    pub(super) outputs: BTreeSet<String>,
    /// The same with no guess, which is all that a deletion may rest on.
    certain_outputs: BTreeSet<String>,
    /// Those of the directories that have state files.
    pub(super) directories: BTreeSet<String>,
    /// Those of the targets of uploads.
    pub(super) uploads: BTreeSet<String>,
    /// Those of the snapshots that have been read, since locations may overlap.
    added: BTreeSet<String>,
}

fn survey(places: &Places<'_>, location: &str) -> Result<Sightings> {
    let (store, name) = places.locate(location)?;
    let root = &address::parse(location.strip_suffix(name).unwrap_or(location));
    let mut sightings = Sightings::new(root, location);
    let surveyed = inspect::survey(store, name, &mut sightings.watch());
    surveyed.map_err(|error| {
        let object = address::join(root, error.object());
        error.with_object(&object)
    })?;
    sightings.look_beside_file(places)?;
    Ok(sightings)
}

impl Needs {
    /// Adds every snapshot at these locations. Unless all can be read, nothing may be deleted.
    pub fn add_given(&mut self, places: &Places<'_>, locations: &[String]) -> Result<()> {
        for location in locations {
            let added = self.add_location(places, &places.address_of(location));
            added.map_err(|error| places.named(error))?;
        }
        Ok(())
    }

    /// Adds the snapshots that lie among the files to be cleaned up, whether or not they were given.
    pub fn add_own_location(&mut self, places: &Places<'_>) -> Result<()> {
        let added = survey(places, &places.location).and_then(|sightings| {
            let mut jobs = sightings.flink_jobs(places)?;
            jobs.retain(FlinkJob::has_metadata);
            self.add_or_refuse(places, &jobs)
        });
        added.map_err(|error| places.named(error))
    }

    fn add_location(&mut self, places: &Places<'_>, location: &str) -> Result<()> {
        let sightings = survey(places, location)?;
        let jobs = sightings.flink_jobs(places)?;
        if let Some(object) = sightings.doubt(&jobs) {
            let cause = "it may be a snapshot, but is a link or does not start as one, so nothing was deleted. \
                         Give the snapshots' own directories, one by one";
            return Err(Error::new(Code::BadArgument, &object).with_cause(cause));
        }
        if jobs.iter().all(|job| job.snapshots.is_empty()) {
            let cause = "it holds no checkpoint or savepoint of Flink's, so nothing was deleted";
            return Err(Error::new(Code::NotFound, location).with_cause(cause));
        }
        self.add_or_refuse(places, &jobs)
    }

    fn add_or_refuse(&mut self, places: &Places<'_>, jobs: &[FlinkJob]) -> Result<()> {
        let Some(finding) = self.add_jobs(places, jobs)? else { return Ok(()) };
        let code = Code::from_name(&finding.code).unwrap_or(Code::Unreadable);
        let cause = format!(
            "{}. What it needs is not known, so nothing was deleted. If you give the snapshot up, move its directory away",
            finding.message
        );
        Err(Error::new(code, &finding.object).with_cause(&cause))
    }

    /// Gives the reason, if a snapshot's needs cannot be known.
    pub(super) fn add_jobs(
        &mut self,
        places: &Places<'_>,
        jobs: &[FlinkJob],
    ) -> Result<Option<Finding>> {
        for job in jobs {
            let whole: Vec<_> = job.snapshots.iter().filter(|(_, is_whole)| *is_whole).collect();
            if whole.is_empty() && !job.snapshots.is_empty() {
                return Ok(Some(no_metadata(places, job).into_finding()));
            }
            for (directory, _) in whole {
                if self.added.contains(directory) {
                    continue;
                }
                let unknown = match snapshot::open(places, directory)? {
                    Opened::Read(snapshot) => self.add(places, directory, *snapshot),
                    Opened::Unreadable(problem) => Some(*problem),
                    Opened::Vanished => Some(Problem::new(
                        Outlook::Unproven,
                        Code::Contended,
                        &places.name_of(directory),
                        "the job has replaced this checkpoint meanwhile",
                    )),
                };
                if let Some(problem) = unknown {
                    return Ok(Some(problem.into_finding()));
                }
                self.added.insert(directory.clone());
            }
        }
        Ok(None)
    }

    fn add(
        &mut self,
        places: &Places<'_>,
        directory: &str,
        snapshot: Snapshot<'_>,
    ) -> Option<Problem> {
        let Snapshot { references, relocation, sink_files, gaps, .. } = snapshot;
        for (stored, files) in references.files {
            self.directories.extend(relocation.directory(&stored));
            self.names.extend(files.into_iter().map(|file| file.own));
        }

        let own = |address: &str| String::from(address::split(address).1);
        for file in &sink_files {
            if address::is_absolute(&file.target) {
                self.outputs.extend(relocation.directory(file.output()));
                self.certain_outputs
                    .insert(places.mapped(file.output()).unwrap_or_else(|| file.output().into()));
            }
            match &file.staging {
                Staging::Local(staged) => _ = self.names.insert(own(&staged.staged)),
                Staging::Upload(upload) => {
                    self.names.insert(upload.id.clone());
                    self.names.extend(upload.tail.iter().map(|(tail, _)| own(tail)));
                    self.uploads.extend(relocation.within(file.output(), &upload.target));
                }
                Staging::Ours(ours) => match &**ours {
                    Ok(ours) => _ = self.lineages.insert(ours.handle.lineage()),
                    Err(error) => {
                        let error = error.clone().with_object(&places.name_of(directory));
                        return Some(Problem::of_error(Outlook::Fails, &error));
                    }
                },
                Staging::Other => {}
            }
        }

        gaps.into_iter().next().map(|gap| match gap {
            Gap::Flawed(problem) => *problem,
            Gap::Unread(error) => Problem::of_error(Outlook::Unproven, &places.named(error)),
        })
    }

    /// The sinks' directories, by their names in the query's own store.
    pub fn outputs_in_store(&self, places: &Places<'_>) -> BTreeSet<String> {
        let name = |output: &String| match address::below(output, &places.root) {
            Some(_) => Some(String::new()),
            None => address::below(&places.root, output).map(String::from),
        };
        self.certain_outputs.iter().filter_map(name).collect()
    }
}
