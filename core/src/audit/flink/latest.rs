//! The latest snapshot of each job, which shows how far the job has gone on from its others.

use super::names;
use super::snapshot::{Moment, Snapshot};
use crate::audit::address;
use alloc::{collections::BTreeSet, format, rc::Rc, string::String, vec::Vec};

pub(super) struct Latest {
    pub moment: Moment,
    /// The own name of its job's directory.
    pub job: String,
    /// The targets of its unfinished files.
    pub targets: BTreeSet<String>,
    /// The directories of its state, as it names them.
    pub directories: BTreeSet<String>,
}

impl Latest {
    pub fn new(directory: &str, snapshot: &Snapshot<'_>) -> Self {
        Self {
            moment: snapshot.moment,
            job: address::parent_name(directory).into(),
            targets: snapshot.sink_files.iter().map(|file| file.target.clone()).collect(),
            directories: snapshot.references.files.keys().cloned().collect(),
        }
    }

    pub fn writes_to(&self, output: &str) -> bool {
        let start = format!("{output}/");
        self.targets.range(start.clone()..).next().is_some_and(|target| target.starts_with(&start))
    }
}

/// The latest checkpoint of each job that has been checked.
#[derive(Default)]
pub(super) struct Jobs(Vec<Rc<Latest>>);

impl Jobs {
    pub fn add(&mut self, latest: Rc<Latest>) {
        self.0.push(latest);
    }

    /// For a savepoint's directory, whose name has the start of its job's id.
    pub fn of_savepoint(&self, directory: &str) -> Option<&Rc<Latest>> {
        let start = names::savepoint_job(address::split(directory).1)?;
        self.0.iter().find(|latest| latest.job.starts_with(start))
    }

    /// Those that may have been restored from a snapshot: such a job counts on from its number.
    pub fn after(&self, moment: Moment) -> impl Iterator<Item = &Latest> {
        let latest = self.0.iter().map(Rc::as_ref);
        latest.filter(move |it| it.moment.id > moment.id && it.moment.modified > moment.modified)
    }
}
