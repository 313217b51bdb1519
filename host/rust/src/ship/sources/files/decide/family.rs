//! Settling one family: its new files are entered together, so that they are shipped in order.

use super::super::content::Content;
use super::super::ledger::{Entry, Family, Role};
use super::super::mark::{Digest, HEAD};
use super::super::naming::{self, Stamp, has_ending, is_packed_name};
use super::super::notes;
use super::claims::Claims;
use super::judge::{Finding, Judge};
use super::losses::Losses;
use super::{Decider, PATIENCE};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

/// The entries before the one that is being written. One more look shows that nothing came between.
fn left(entries: &mut [Entry]) -> &mut [Entry] {
    let in_use =
        entries.iter().rposition(|entry| entry.role == Role::Shipping && !entry.is_empty());
    &mut entries[..in_use.unwrap_or(0)]
}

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
        let is_unsure = self.is_stale && family.entries.iter().any(|entry| self.is_lost(entry));
        let Some((judged, findings)) =
            (!is_unsure).then(|| self.judge_all(name, family, claims, new)).flatten()
        else {
            self.await_unjudged(name, family, new);
            return self.put_off(name);
        };

        self.await_all(name, family, &judged);
        let Losses { mut gaps, may_be_outrun } =
            if is_dormant { Losses::default() } else { self.losses(name, family, &judged, new) };
        let is_doubtful =
            |finding: &Finding| matches!(finding, Finding::MayBeCopy | Finding::NotReady);
        let is_unended = |entry: &Entry| self.is_lost(entry) && entry.rest.is_some();
        let is_moving = self.is_moving(name, family, &judged, new);
        let has_doubt =
            is_moving || findings.iter().any(is_doubtful) || family.entries.iter().any(is_unended);
        for (waited, waits) in family.waits.iter_mut().zip([has_doubt, !gaps.is_empty()]) {
            *waited =
                waits.then(|| waited.map_or(Duration::ZERO, |waited| waited + self.ask.watched));
        }
        if family.waits.iter().flatten().any(|waited| *waited < PATIENCE) {
            return self.put_off(name);
        }
        let is_stopped = !gaps.is_empty() && !self.ask.options.accept_gap;
        self.verdict.gaps.append(&mut gaps);
        if is_stopped {
            return;
        }

        if may_be_outrun {
            self.note(&notes::OUTRUN, name);
        }
        self.write_off(name, family, &judged, is_dormant);
        family.awaited.clear();
        left(&mut family.entries)
            .iter_mut()
            .for_each(|entry| entry.is_left |= entry.file.is_some());
        // The others wait no longer for a file that is still being written. Copies do, which may be its.
        let is_busy = |entry: &Entry, finding: &Finding| {
            let written = Duration::from_nanos(entry.version.changed);
            is_doubtful(finding) && self.ask.now.abs_diff(written) < PATIENCE
        };
        let busy: Vec<_> =
            judged.iter().zip(&findings).map(|(entry, finding)| is_busy(entry, finding)).collect();
        let has_busy = busy.contains(&true);
        if has_busy {
            self.put_off(name);
        }
        for ((entry, finding), is_busy) in judged.into_iter().zip(findings).zip(busy) {
            if is_busy && finding == Finding::MayBeCopy {
                family.awaited.push(entry.identity().head);
            }
            if is_busy || finding == Finding::Ahead || (has_busy && finding == Finding::Copy) {
                continue;
            }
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
        family.waits = [family.waits[0].filter(|_| has_busy), None];
        self.verdict.is_waiting |=
            left(&mut family.entries).iter().any(|entry| entry.file.is_some() && !entry.is_left);
    }

    fn put_off(&mut self, name: &Path) {
        self.verdict.is_waiting = true;
        self.verdict.unsettled.insert(name.into());
    }

    /// One that is deleted while its family waits does not go in silence.
    fn await_all(&mut self, name: &Path, family: &mut Family, judged: &[Entry]) {
        let heads: HashSet<_> = judged
            .iter()
            .chain(&family.entries)
            .take_while(|_| !family.awaited.is_empty())
            .map(|entry| entry.identity().head)
            .collect();
        if !family.awaited.iter().all(|head| heads.contains(head)) {
            self.note(&notes::OUTRUN, name);
        }
        let unseen =
            judged.iter().filter(|entry| entry.role == Role::Shipping && entry.path != name);
        family.awaited = unseen.map(|entry| entry.identity().head).collect();
    }

    fn await_unjudged(&self, name: &Path, family: &mut Family, new: &[usize]) {
        for file in new.iter().filter(|file| !self.is_live(**file, name)) {
            let head = Content::open(&self.files[*file]).and_then(|mut content| content.head());
            let whole = head.ok().filter(|head| Digest::of_lead(head).is_some());
            family.awaited.extend(whole.map(|head| Digest::of(&head)));
        }
        family.awaited.sort_unstable();
        family.awaited.dedup();
    }

    /// A look can miss a file, or give it a name that it has lost. So unseen generations take two alike.
    fn is_moving(&self, name: &Path, family: &mut Family, judged: &[Entry], new: &[usize]) -> bool {
        let has_unseen =
            judged.iter().any(|entry| entry.role == Role::Shipping && entry.path != name);
        let known = family.entries.iter().filter_map(|entry| entry.file);
        let files: BTreeSet<_> =
            known.chain(new.iter().copied()).take_while(|_| has_unseen).collect();
        let listing: Vec<_> = files.into_iter().map(|file| self.files[file].stat.inode).collect();
        std::mem::replace(&mut family.listing, listing) != family.listing && has_unseen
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
        let mut judge = Judge {
            name,
            family,
            claims,
            is_steady: live.is_some(),
            members: HashMap::new(),
            plain: Vec::new(),
            lost: HashMap::new(),
        };
        for entry in family.entries.iter().take_while(|_| !new.is_empty()) {
            judge.admit(entry);
            if entry.file.is_none() && entry.shipped.offset > 0 {
                judge.lost.entry(entry.lead).or_default().push(entry);
            }
        }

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
                    if finding != Finding::Ahead {
                        judge.admit(&entry);
                    }
                    judged.push((age, (entry, finding)));
                }
                Err(error) if error.kind() == ErrorKind::NotFound => return None,
                Err(error) => self.verdict.unreadable.push((self.files[file].path.clone(), error)),
            }
        }
        judged.sort_by_key(|(age, _)| *age);
        let (entries, findings): (Vec<_>, Vec<_>) =
            judged.into_iter().map(|(_, each)| each).unzip();

        // A copy looks new if its original was truncated as they were compared.
        let new_live =
            entries.last().filter(|entry| entry.file.is_some_and(|file| self.is_live(file, name)));
        if let Some((Some(file), mark)) =
            live.or(new_live.map(|live| (live.file, *live.identity())))
            && entries.iter().any(|entry| entry.file != Some(file))
            && let Ok(None) =
                Content::open(&self.files[file]).and_then(|mut live| live.trail_at(&mark, false))
        {
            return None;
        }
        let cut =
            entries.iter().zip(&findings).filter(|(_, finding)| **finding == Finding::NotReady);
        let cut: Vec<_> = cut.filter_map(|(entry, _)| entry.file).collect();
        // A file that is known only by a banner may have started anew all the same.
        let is_vague = |live: &Entry| live.shipped.offset < HEAD as u64 && !live.is_read;
        let may_have_rotated = self.live_entry(name, family).is_none_or(is_vague);
        let has_learned = may_have_rotated && self.adopt_stray(name, family, claims, &cut);
        (!has_learned).then_some((entries, findings))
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
