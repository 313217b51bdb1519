//! Whether each file of state that a snapshot names is there, with its length.

use super::Checker;
use crate::audit::address;
use crate::audit::findings::{Findings, Problem};
use crate::audit::flink::handles::{Part, StateFile};
use crate::audit::flink::latest::{Jobs, Latest};
use crate::audit::flink::snapshot::{PUT_BACK, Snapshot};
use crate::audit::sightings::SHARED_DIRECTORIES;
use crate::report::{Outlook, SnapshotHealth};
use crate::store::EntryKind;
use crate::{Code, Result};
use alloc::{format, string::String, vec::Vec};
use core::cell::LazyCell;

impl Checker<'_> {
    pub(super) fn state_files(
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

            let claim = LazyCell::new(|| claim(&self.checked, snapshot, stored));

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
                let fits = |size| size == file.size || size > file.size && file.may_be_longer;
                if size.is_none()
                    && let Some(note) = &*claim
                {
                    health.note(Outlook::Superseded, note.clone());
                } else if !size.is_some_and(fits) {
                    problems.add(health, wrong_state_file(&object(), file, size));
                }
            }
        }
        Ok(())
    }
}

/// Why files may be gone from the directory `stored`, if a later job has taken it over.
fn claim(checked: &Jobs, snapshot: &Snapshot<'_>, stored: &str) -> Option<String> {
    if !address::is_absolute(stored) {
        return None;
    }
    let later = || checked.after(snapshot.moment);
    // Only a job that was restored with the claim to them names another job's files.
    if let Some(Latest { job, .. }) = later().find(|it| it.directories.contains(stored)) {
        return Some(format!(
            "the job {job:?} has claimed its state, and deletes what it no longer needs"
        ));
    }

    if !SHARED_DIRECTORIES.contains(&address::split(stored).1) {
        return None;
    }
    // Once it has replaced them all, only its output links it to the earlier job.
    let is_heir = |it: &&Latest| snapshot.sink_files.iter().any(|file| it.writes_to(file.output()));
    let Latest { job, .. } = later().find(is_heir)?;
    Some(format!("shared state is gone, as it would be if the later job {job:?} has claimed it"))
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
            // With several downloads at once, another one's failure may hide the cause.
            let says = if context.is_empty() { "FileNotFoundException" } else { context };
            problem.expecting(expected).says(says)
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
