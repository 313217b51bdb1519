//! Settling one family: all its new files are entered at once, when nothing about them is in doubt.

use super::super::content::Content;
use super::super::ledger::{Entry, Family, Role};
use super::super::naming::{self, Stamp, has_ending, is_packed_name};
use super::super::notes;
use super::claims::Claims;
use super::judge::{Finding, Judge};
use super::{Decider, PATIENCE};
use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::Path;

impl Decider<'_> {
    pub(super) fn settle(
        &mut self,
        name: &Path,
        family: &mut Family,
        claims: &Claims,
        last_id: &mut u64,
    ) {
        // The release that had no ledger left out or shipped all that is older than its live file.
        let before_live = family.entries.last().map(|live| live.version.modified.saturating_sub(1));
        family.since = family.since.or(before_live);
        let is_dormant = !self.ask.sources.ships(name);
        let new = claims.new.get(name).filter(|_| !is_dormant).map_or(&[][..], Vec::as_slice);
        let Some((judged, findings)) = self.judge_all(name, family, claims, new) else {
            self.verdict.is_waiting = true;
            return;
        };

        let mut gaps = if is_dormant { Vec::new() } else { self.gaps(name, family, &judged, new) };
        let is_doubtful = |(_, finding): &(&Entry, &Finding)| {
            matches!(finding, Finding::MayBeCopy | Finding::NotReady)
        };
        let doubtful = judged.iter().zip(&findings).filter(is_doubtful);
        let size = doubtful.map(|(entry, _)| entry.version.size).reduce(u64::wrapping_add);
        let is_unended = |entry: &Entry| self.is_lost(entry) && entry.rest.is_some();
        if size.is_some() || !gaps.is_empty() || family.entries.iter().any(is_unended) {
            let lasting = family.doubt.filter(|(before, _)| *before == size);
            let (_, since) = *family.doubt.insert(lasting.unwrap_or((size, self.ask.now)));
            if self.ask.now - since < PATIENCE {
                self.verdict.is_waiting = true;
                return;
            }
        }
        let is_stopped = !gaps.is_empty() && !self.ask.options.accept_gap;
        self.verdict.gaps.append(&mut gaps);
        if is_stopped {
            return;
        }

        self.write_off(name, family, &judged, is_dormant);
        for (entry, finding) in judged.into_iter().zip(findings) {
            if finding == Finding::MayBeCopy
                || entry.file.is_some_and(|file| self.repeated.contains(&file))
            {
                self.note(&notes::REPEATED, &entry.path);
            } else if finding == Finding::LeftOut {
                self.note(&notes::LEFT_OUT, &entry.path);
            }
            *last_id += 1;
            let gone = (!self.has_name(&entry)).then_some(self.ask.now.as_secs());
            family.entries.push(Entry { id: *last_id, gone, ..entry });
        }
        family.entries.sort_by_key(|entry| entry.file.is_some_and(|file| self.is_live(file, name)));
        family.doubt = None;
    }

    /// The entries for a family's new files, oldest first. `None` if it takes another look.
    fn judge_all(
        &mut self,
        name: &Path,
        family: &mut Family,
        claims: &Claims,
        new: &[usize],
    ) -> Option<(Vec<Entry>, Vec<Finding>)> {
        let live = self.live_entry(name, family).map(|live| (live.file, *live.identity()));
        let mut judge =
            Judge { name, family, claims, is_steady: live.is_some(), members: HashMap::new() };
        family.entries.iter().take_while(|_| !new.is_empty()).for_each(|entry| judge.admit(entry));

        // What a copy could be made from is judged before it.
        let mut order: Vec<_> =
            self.oldest_first(name, family, new).into_iter().enumerate().collect();
        order.sort_by_key(|(_, file)| {
            let path = &self.files[*file].path;
            (!self.is_live(*file, name), is_packed_name(path), has_ending(path))
        });
        let mut judged = Vec::new();
        for (age, file) in order {
            match self.judge(&judge, file) {
                Ok((entry, finding)) => {
                    judge.admit(&entry);
                    judged.push((age, (entry, finding)));
                }
                Err(error) if error.kind() == ErrorKind::NotFound => return None,
                Err(error) => self.verdict.unreadable.push((self.files[file].path.clone(), error)),
            }
        }
        judged.sort_by_key(|(age, _)| *age);
        let (entries, findings): (Vec<_>, Vec<_>) =
            judged.into_iter().map(|(_, each)| each).unzip();

        let is_settled = match live {
            // A copy looks new if its original was truncated as they were compared.
            Some((file, mark)) if !entries.is_empty() => {
                let trail = Content::open(&self.files[file?])
                    .and_then(|mut live| live.trail_at(&mark, false));
                !matches!(trail, Ok(None))
            }
            Some(_) => true,
            None => {
                let cut = entries
                    .iter()
                    .zip(&findings)
                    .filter(|(_, finding)| **finding == Finding::NotReady);
                !self.adopt_stray(
                    name,
                    family,
                    claims,
                    &Vec::from_iter(cut.filter_map(|(entry, _)| entry.file)),
                )
            }
        };
        is_settled.then_some((entries, findings))
    }

    /// The count in the name of a generation.
    pub(super) fn count(&self, name: &Path, file: usize) -> Option<u128> {
        let found = Some(&self.files[file]).filter(|found| found.is_named && found.path != name)?;
        Stamp::of(&found.path, &self.names_of(name)).count()
    }

    fn oldest_first(&self, name: &Path, family: &Family, new: &[usize]) -> Vec<usize> {
        let (live, rotated): (Vec<usize>, Vec<usize>) =
            new.iter().partition(|file| self.is_live(**file, name));
        let stamped = |file: usize| {
            (&self.files[file], Stamp::of(&self.files[file].path, &self.names_of(name)), file)
        };
        let mut rotated: Vec<_> = rotated.into_iter().map(stamped).collect();
        if !rotated.is_empty() {
            let known = family.entries.iter().rev().filter(|entry| entry.role != Role::Copy);
            naming::sort(
                &mut rotated,
                known.filter_map(|entry| self.count(name, entry.file?)).next(),
            );
        }
        let with_bytes = rotated.into_iter().filter(|(found, ..)| found.stat.version.size > 0);
        with_bytes.map(|(.., file)| file).chain(live).collect()
    }
}
