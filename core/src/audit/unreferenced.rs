//! Adding the files that no snapshot needs to the plan of `gc`. None is ever deleted for it.

use super::address;
use super::places::{Entry, Places};
use crate::report::{Finding, GcEntry, GcReport, Verdict};
use crate::{Error, Result, limits};
use alloc::{collections::BTreeMap, string::String};

pub(super) struct Unreferenced<'a> {
    places: &'a Places<'a>,
    report: &'a mut GcReport,
    /// Where each object stands in the report.
    listed: BTreeMap<String, usize>,
}

impl<'a> Unreferenced<'a> {
    pub fn new(places: &'a Places<'a>, report: &'a mut GcReport) -> Self {
        let objects = report.objects.iter().map(|entry| entry.object.clone());
        Self { places, listed: objects.zip(0..).collect(), report }
    }

    pub fn add(&mut self, directory: &str, entry: &Entry, reason: String) {
        let objects = &mut self.report.objects;
        let new = GcEntry {
            object: self.places.name_of(&address::join(directory, &entry.own)),
            bytes: entry.size,
            verdict: Verdict::Unreferenced,
            reason,
            deleted: false,
            modified_ms: entry.modified,
        };
        match self.listed.get(&new.object) {
            Some(&at) if objects[at].verdict == Verdict::Dead => return,
            Some(&at) => objects[at] = new,
            None if self.report.unreferenced_files < limits::UNREFERENCED => objects.push(new),
            None => {}
        }
        self.report.unreferenced_files += 1;
        self.report.unreferenced_bytes = self.report.unreferenced_bytes.saturating_add(entry.size);
    }

    pub fn hold_back(&mut self, finding: Finding) {
        self.report.failures.push(finding);
    }

    /// For a directory that could not be listed. One that no store reaches is just not ours to list.
    pub fn pass_over(&mut self, error: Error) -> Result<()> {
        let error = self.places.survive(error)?;
        if self.places.reaches(error.object()) {
            self.report.fail(&self.places.named(error));
        }
        Ok(())
    }
}
