//! What a family has lost, and whether that is a gap.

use super::super::content::Content;
use super::super::ledger::{Entry, Family, Role};
use super::super::naming::{is_kin, is_temporary, own_name, stem};
use super::super::notes;
use super::super::snapshot::Found;
use super::Decider;
use super::claims::around;

use crate::{Code, Error};
use std::collections::BTreeSet;
use std::path::Path;

/// A truncation follows its copy within so many nanoseconds.
const COPY_TO_TRUNCATION: u64 = 60_000_000_000;

const REPLACED: &str = "it was truncated, replaced or deleted";
const UNWATCHED: &str = "while the sink was down, and no copy of it is found; if its generations are elsewhere, give --rotated";
const OUTRUN: &str =
    "all its generations that the sink knew are gone, so others may have come and gone too";

#[derive(Default)]
pub struct Losses {
    pub gaps: Vec<Error>,
    /// Nothing shows that no generation has come and gone.
    pub may_be_outrun: bool,
}

fn gap(path: &Path, cause: &str) -> Error {
    Error::new(Code::SourceGap, &path.to_string_lossy()).with_cause(cause)
}

/// Whether it was copied from a live file that got more lines before it was truncated.
fn is_cut_copy(copy: &Entry, lost: &Entry) -> bool {
    let is_start = copy.role == Role::Copy
        && copy.lead == lost.lead
        && copy.shipped.offset <= lost.shipped.offset;
    let age = lost
        .version
        .modified
        .checked_sub(copy.version.modified.min(copy.inode.born.unwrap_or(u64::MAX)));
    is_start && age.is_some_and(|age| age < COPY_TO_TRUNCATION)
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

    pub(super) fn losses(
        &self,
        name: &Path,
        family: &Family,
        judged: &[Entry],
        new: &[usize],
    ) -> Losses {
        let (mut gaps, all) = (Vec::new(), || family.entries.iter().chain(judged));
        for lost in family
            .entries
            .iter()
            .filter(|entry| self.is_lost(entry) && entry.role == Role::Shipping)
        {
            let offset = lost.shipped.offset;
            let is_replaced =
                lost.path == name && self.ask.snapshot.at(name).is_some() && !lost.is_empty();
            if lost.is_owed() && lost.rest.is_none() {
                let cause = format!(
                    "{REPLACED} with bytes from offset {offset} on not shipped, and no copy of it is found"
                );
                gaps.push(gap(&lost.path, &cause));
            } else if is_replaced
                && !lost.is_final
                && lost.quiet_since.is_none()
                && !all().any(|copy| self.has_name(copy) && is_cut_copy(copy, lost))
                && !self.is_shipped_as_other(name, lost)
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
            .filter(|entry| {
                entry.role == Role::Shipping && (entry.path != name || !self.has_name(entry))
            })
            .collect();
        if unseen.is_empty() || !gaps.is_empty() {
            return Losses { gaps, may_be_outrun: false };
        }
        // Generations are deleted oldest first, so unseen ones follow on only if the last known one is left.
        let is_known = |entry: &&Entry| {
            entry.role != Role::Copy && (!entry.is_empty() || is_generation(entry))
        };
        let oldest_held =
            unseen.first().copied().filter(|oldest| !self.has_name(oldest) && unseen.len() > 1);
        let Some(last) = oldest_held.or(family.entries.iter().rfind(is_known)) else {
            return Losses { gaps, may_be_outrun: !self.has_name(unseen[0]) };
        };
        let copies = || all().filter(|copy| last.path == name && is_cut_copy(copy, last));
        let is_fresh_loss = last.gone.is_none() || copies().any(|copy| copy.gone.is_none());
        let is_no_older = |entry: &&Entry| {
            is_known(entry)
                && is_generation(entry)
                && entry.version.modified > last.version.modified
        };
        let later = family.entries.iter().filter(is_no_older);
        let has_older = family
            .entries
            .iter()
            .any(|entry| is_known(&entry) && is_generation(&entry) && !is_temporary(&entry.path));
        // With no live file, numbered files may be a ring or a spool, which loses its old ones.
        let is_log = last.path == name
            || self.ask.snapshot.at(name).is_some()
            || self.ask.sources.files.contains(name);
        let mut may_be_outrun = false;
        match later.chain(copies()).chain([last]).rfind(|entry| self.has_name(entry)) {
            Some(newest) => {
                let newest = family
                    .entries
                    .iter()
                    .rfind(is_generation)
                    .filter(|_| newest.path == name)
                    .unwrap_or(newest);
                let files =
                    family.entries.iter().filter_map(|entry| entry.file).chain(new.iter().copied());
                let generations =
                    files.filter(|file| self.files[*file].is_named && !self.is_live(*file, name));
                let missing = self.missing_number(name, newest, &unseen, generations);
                gaps.extend(missing.map(|number| {
                    gap(name, &format!("its rotated generation number {number} is missing"))
                }));
            }
            None if is_fresh_loss
                && last.quiet_since.is_none()
                && is_log
                && !(has_older && last.path == name) =>
            {
                gaps.push(gap(name, OUTRUN))
            }
            None => may_be_outrun = true,
        }
        Losses { gaps, may_be_outrun }
    }

    /// Its copy may have passed for new data, before it was truncated.
    fn is_shipped_as_other(&self, name: &Path, lost: &Entry) -> bool {
        let holds = |found: &Found| Content::open(found)?.trail_at(lost.identity(), true);
        let near = around(self.files, self.ask.snapshot.place_of(name), 16).iter();
        let mut later = near.filter(|found| {
            found.path != name && is_kin(&found.path, name) && found.made() >= lost.version.modified
        });
        later.any(|found| matches!(holds(found), Ok(Some(_))))
    }

    /// A number is missing only between two that were seen.
    fn missing_number(
        &self,
        name: &Path,
        newest_known: &Entry,
        unseen: &[&Entry],
        generations: impl Iterator<Item = usize>,
    ) -> Option<u128> {
        let known = self.count(name, newest_known.file?);
        let later =
            unseen.iter().filter(|entry| entry.version.modified >= newest_known.version.modified);
        let seen: BTreeSet<_> =
            later.filter_map(|entry| self.count(name, entry.file?)).chain(known).collect();
        let (numbered, unnumbered): (Vec<_>, Vec<_>) = generations
            .map(|file| (self.count(name, file), file))
            .partition(|(number, _)| number.is_some());
        let between = |number: &u128| seen.first() <= Some(number) && Some(number) <= seen.last();
        let run: BTreeSet<_> = numbered
            .into_iter()
            .filter_map(|(number, file)| Some((number.filter(between)?, file)))
            .collect();

        let mut missing =
            run.iter().zip(run.iter().skip(1)).flat_map(|((low, low_file), (high, high_file))| {
                let [lower, higher] = [low_file, high_file].map(|file| &self.files[*file]);
                // Numbers that count down are raised one by one, from the highest, and that may be under way.
                let is_shifting = known.as_ref() == seen.last()
                    && *high == low + 2
                    && higher.stat.version.changed > lower.stat.version.changed;
                // Hours and days start over, and leap at the end of a month.
                let has_wrapped = known > Some(*high)
                    && !seen.contains(high)
                    && higher.stat.version.modified < newest_known.version.modified;
                let added = own_name(&lower.path).replacen(stem(&own_name(name)), "", 1);
                let starts_over = *low <= 1 && added.contains(&format!("0{low}"));
                let is_new_month = (28..=31).contains(&(low % 100)) && high % 100 == 1;
                let is_foreign = *high >= 1000 && high / 100 >= *low;
                let is_leap = high - low > 10 && (starts_over || is_new_month || is_foreign);
                (low + 1..*high).filter(move |_| !is_shifting && !has_wrapped && !is_leap)
            });
        // One that still has a temporary name has no number yet.
        missing.nth(unnumbered.len())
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
        let newest = family.entries.iter().rposition(|entry| entry.role == Role::Shipping);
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
            let is_unwatched = entry.quiet_since.is_none()
                && !entry.is_final
                && (self.ask.is_followed || self.ask.sources.files.contains(name));
            // The live file that came after it may have had no entry yet.
            let is_last_trace =
                is_unwatched && newest == Some(at) && judged.is_empty() && !has_successor();
            if entry.gone.is_none()
                && (entry.path == name || is_last_trace)
                && entry.role == Role::Shipping
                && !is_dormant
            {
                notes.extend(match has_successor() {
                    true if entry.is_empty()
                        || family
                            .entries
                            .iter()
                            .chain(judged)
                            .any(|copy| is_cut_copy(copy, entry)) =>
                    {
                        None
                    }
                    true => Some(&notes::REPLACED),
                    false => {
                        Some(if is_unwatched { &notes::REMOVED_UNWATCHED } else { &notes::REMOVED })
                    }
                });
            }
            let was_in_use = entry.path != name && entry.role == Role::Shipping && !entry.is_left;
            let mut later = family.entries[at + 1..].iter().chain(judged);
            if was_in_use
                && self.is_lost(entry)
                && !is_dormant
                && (has_successor() || later.any(|later| self.has_name(later)))
            {
                notes.push(&notes::CUT_OFF);
            }
            let entry = &mut family.entries[at];
            entry.gone.get_or_insert(self.ask.now.as_secs());
            if entry.file.is_none() && (entry.rest.is_none() || is_dormant) {
                (entry.seen, entry.rest, entry.is_measured) = (entry.shipped.offset, None, true);
            }
        }
        notes.into_iter().for_each(|note| self.note(note, name));
        let has_nothing =
            |entry: &Entry| entry.gone.is_some() && entry.file.is_none() && entry.seen == 0;
        family.entries.retain(|entry| !has_nothing(entry));
    }
}
