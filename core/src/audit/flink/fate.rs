//! What a restore makes of one unfinished file of a sink.

use super::relocation::Relocation;
use super::sink_state::{Role, SinkFile};
use crate::audit::address;
use crate::audit::findings::Problem;
use crate::audit::places::Places;
use crate::report::Outlook;
use crate::store::EntryKind;
use crate::{Code, Result};
use alloc::{boxed::Box, format, string::String};

pub(super) const REWIND: &str = "put the staged file back from a backup, or restore from a snapshot \
    before the file was begun, which repeats the records since then";

pub(super) enum Fate {
    Sound,
    /// With the reason.
    Superseded(String),
    Unchecked(String),
    Wrong(Box<Problem>),
}

impl From<Problem> for Fate {
    fn from(problem: Problem) -> Self {
        Self::Wrong(problem.into())
    }
}

/// A file, and what is known around it.
pub(super) struct Case<'a> {
    pub places: &'a Places<'a>,
    pub relocation: &'a Relocation<'a>,
    pub file: &'a SinkFile,
    /// Whether the job has a later snapshot.
    pub is_old: bool,
    /// Whether the latest no longer has the file, so that the job is done with it.
    pub is_done: bool,
}

impl Case<'_> {
    pub fn address_of(&self, stored: &str) -> Result<String> {
        self.relocation.within(self.file.output(), stored)
    }

    /// `None` if it is not there.
    pub fn size_of(&self, stored: &str) -> Result<Option<u64>> {
        let found = self.places.stat(&self.address_of(stored)?)?;
        // In a copy of a bucket, the native writer's tails make a directory of their file's name.
        Ok(found.filter(|found| found.kind != EntryKind::Directory).map(|found| found.size))
    }

    pub fn problem(&self, outlook: Outlook, code: Code, stored: &str, message: String) -> Problem {
        let address = self.address_of(stored).unwrap_or_else(|_| stored.into());
        Problem::new(outlook, code, &self.places.name_of(&address), message)
    }

    /// What messages call the file.
    pub fn title(&self) -> String {
        let state = if self.file.role == Role::Open { "open" } else { "pending" };
        format!("the {state} file {:?}", address::split(&self.file.target).1)
    }

    pub fn published_since(&self) -> Fate {
        Fate::Superseded(format!("{} has been published since", self.title()))
    }

    /// For a file whose staged bytes are all there. Flink's own writers replace what has its name.
    pub fn unless_taken(&self) -> Result<Fate> {
        let Some(size) = self.size_of(&self.file.target)? else { return Ok(Fate::Sound) };
        let message = format!(
            "another file has the name of {}, and its commit will replace it in silence (expected no \
             file, found {size} bytes)",
            self.title()
        );
        let problem = self.problem(Outlook::Loses, Code::TargetDiffers, &self.file.target, message);
        Ok(problem.values(0, size).next("move that file away before you restore").into())
    }

    /// For a pending file of which only a target is left, with another length than it had.
    pub fn differs(&self, outlook: Outlook, expected: u64, found: u64) -> Problem {
        let message = format!(
            "{} is no longer staged, and the file with its name is not it (expected {expected} bytes, \
             found {found})",
            self.title()
        );
        let problem = self.problem(outlook, Code::WrongLength, &self.file.target, message);
        let remedy = "put the published file back from a backup, or restore from a snapshot before it \
                      was begun, which repeats the records since then";
        problem.values(expected, found).next(remedy)
    }
}
