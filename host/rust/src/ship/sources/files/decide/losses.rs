//! What a family has lost, and whether that is a gap.

use super::super::ledger::{Entry, Family, Role};
use super::super::notes;
use super::Decider;
use crate::quantity::bytes;
use crate::{Code, Error};
use std::collections::BTreeSet;
use std::path::Path;

/// A truncation follows its copy within so many nanoseconds.
const COPY_TO_TRUNCATION: u64 = 60_000_000_000;

const REPLACED: &str = "it was truncated, replaced or deleted";
const UNWATCHED: &str = "while the sink was down, and no copy of it is found; if its generations are elsewhere, give --rotated";
const OUTRUN: &str =
    "all its generations that the sink knew are gone, so others may have come and gone too";

fn gap(path: &Path, cause: &str) -> Error {
    Error::new(Code::SourceGap, &path.to_string_lossy()).with_cause(cause)
}

/// Whether a copy was made of it, though it got more lines before it was truncated.
fn was_copied<'e>(lost: &Entry, mut others: impl Iterator<Item = &'e Entry>) -> bool {
    let is_recent = |copy: &Entry| {
        copy.version.modified.saturating_add(COPY_TO_TRUNCATION) > lost.version.modified
    };
    others.any(|copy| copy.role == Role::Copy && copy.lead == lost.lead && is_recent(copy))
}

impl Decider<'_> {
    pub(super) fn has_name(&self, entry: &Entry) -> bool {
        entry.file.is_some_and(|file| self.files[file].is_named)
    }

    /// It has no file, and that is not yet accounted for.
    pub(super) fn is_lost(&self, entry: &Entry) -> bool {
        let is_open = entry.gone.is_none() || (entry.is_owed() && entry.rest.is_none());
        entry.file.is_none() && is_open && !self.ask.snapshot.hides(&entry.path)
    }

    pub(super) fn gaps(
        &mut self,
        name: &Path,
        family: &Family,
        judged: &[Entry],
        new: &[usize],
    ) -> Vec<Error> {
        let mut gaps = Vec::new();
        for lost in family
            .entries
            .iter()
            .filter(|entry| self.is_lost(entry) && entry.role == Role::Shipping)
        {
            let offset = lost.shipped.offset;
            let is_replaced =
                lost.path == name && self.ask.snapshot.at(name).is_some() && !lost.is_empty();
            if lost.is_owed() && lost.rest.is_none() {
                let owed = bytes(lost.seen - offset);
                let cause = format!(
                    "{REPLACED} with at least {owed} not shipped, from offset {offset} on, and no copy of it is found"
                );
                gaps.push(gap(&lost.path, &cause));
            } else if is_replaced
                && !lost.is_final
                && lost.quiet_since.is_none()
                && !was_copied(lost, family.entries.iter().chain(judged))
            {
                gaps.push(gap(
                    name,
                    &format!("after offset {offset} was shipped, {REPLACED} {UNWATCHED}"),
                ));
            }
        }

        let is_generation = |entry: &&Entry| self.has_name(entry) && entry.path != name;
        let unseen: Vec<_> = judged
            .iter()
            .filter(is_generation)
            .filter(|entry| entry.role == Role::Shipping)
            .collect();
        if unseen.is_empty() || !gaps.is_empty() {
            return gaps;
        }
        // Generations are deleted oldest first, so unseen ones follow on only if a known one is left.
        let copies = judged
            .iter()
            .filter(|entry| entry.role == Role::Copy && self.is_copy_of_known(entry, family));
        let newest = family.entries.iter().chain(copies).rfind(is_generation);
        let last = family.entries.iter().rfind(|entry| entry.gone.is_none() && !entry.is_empty());
        match (newest, last.filter(|last| !self.has_name(last))) {
            (Some(newest), _) => {
                let files =
                    family.entries.iter().filter_map(|entry| entry.file).chain(new.iter().copied());
                let present = files.filter_map(|file| self.count(name, file)).collect();
                let missing = self.missing_number(name, newest, &unseen, &present);
                gaps.extend(missing.map(|number| {
                    gap(name, &format!("its rotated generation number {number} is missing"))
                }));
            }
            (None, Some(last)) if last.quiet_since.is_none() => gaps.push(gap(name, OUTRUN)),
            (None, Some(_)) => self.note(&notes::OUTRUN, name),
            (None, None) => {}
        }
        gaps
    }

    fn is_copy_of_known(&self, copy: &Entry, family: &Family) -> bool {
        family
            .entries
            .iter()
            .rev()
            .take(16)
            .any(|entry| !self.has_name(entry) && entry.lead == copy.lead)
    }

    /// A number is missing only between two that were seen.
    fn missing_number(
        &self,
        name: &Path,
        newest_known: &Entry,
        unseen: &[&Entry],
        present: &BTreeSet<u128>,
    ) -> Option<u128> {
        let counted = |entry: &Entry| Some((self.count(name, entry.file?)?, entry.version.changed));
        let mut run: Vec<_> =
            unseen.iter().copied().chain([newest_known]).filter_map(counted).collect();
        run.sort_unstable();
        let counts_down = counted(newest_known) == run.last().copied();
        run.windows(2).find_map(|pair| {
            let [(low, low_renamed), (high, high_renamed)] = [pair[0], pair[1]];
            // Such numbers are raised one by one, from the highest, and that may be under way.
            let is_shifting = counts_down && high == low + 2 && high_renamed > low_renamed;
            (low + 1..high).find(|number| !present.contains(number) && !is_shifting)
        })
    }

    /// Notes which entries have a file with a name. Those of a `dormant` family are only remembered.
    pub(super) fn write_off(
        &mut self,
        name: &Path,
        family: &mut Family,
        judged: &[Entry],
        is_dormant: bool,
    ) {
        let has_successor = || self.ask.snapshot.at(name).is_some();
        let mut notes = Vec::new();
        for at in 0..family.entries.len() {
            let entry = &family.entries[at];
            if self.has_name(entry)
                || self.ask.snapshot.hides(&entry.path)
                || (is_dormant && has_successor())
            {
                family.entries[at].gone = entry.gone.filter(|_| !self.has_name(entry));
                continue;
            }
            if entry.gone.is_none()
                && entry.path == name
                && entry.role == Role::Shipping
                && !is_dormant
            {
                let is_unwatched =
                    entry.quiet_since.is_none() && self.ask.options.follow && !entry.is_final;
                notes.extend(match has_successor() {
                    true if entry.is_empty()
                        || was_copied(entry, family.entries.iter().chain(judged)) =>
                    {
                        None
                    }
                    true => Some(&notes::REPLACED),
                    false => {
                        Some(if is_unwatched { &notes::REMOVED_UNWATCHED } else { &notes::REMOVED })
                    }
                });
            }
            let entry = &mut family.entries[at];
            entry.gone.get_or_insert(self.ask.now.as_secs());
            if entry.file.is_none() && (entry.rest.is_none() || is_dormant) {
                (entry.seen, entry.rest) = (entry.shipped.offset, None);
            }
        }
        notes.into_iter().for_each(|note| self.note(note, name));
        let has_nothing =
            |entry: &Entry| entry.gone.is_some() && entry.file.is_none() && entry.seen == 0;
        family.entries.retain(|entry| !has_nothing(entry));
    }
}
