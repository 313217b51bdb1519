//! A live file whose content is also the start of a generation that no entry knows.

use super::super::content::Content;
use super::super::ledger::{Entry, Family, Ledger, Role};
use super::super::mark::HEAD;
use super::claims::Claims;
use super::{Decider, PATIENCE, Standing};
use std::io;
use std::time::Duration;

impl Decider<'_> {
    /// Says whether an entry has lost its live file.
    pub(super) fn notice_overlaps(&mut self, ledger: &mut Ledger, claims: &Claims) -> bool {
        let mut has_changed = false;
        let mut generations: Vec<_> = claims.families.iter().collect();
        generations.sort_unstable();
        for (generation, name) in generations {
            let Some(family) = ledger.families.get_mut(name) else { continue };
            let Some(live) = self.live_entry(name, family).and_then(|entry| entry.file) else {
                continue;
            };
            let time = |file: usize| self.files[file].stat.version.modified;
            let outcome = match time(*generation).cmp(&time(live)) {
                _ if family.since >= Some(self.files[*generation].made()) => continue,
                std::cmp::Ordering::Less => self.start_anew(family, live, *generation),
                std::cmp::Ordering::Greater => {
                    self.hand_on(family, live, *generation, &mut ledger.last_id)
                }
                std::cmp::Ordering::Equal => continue,
            };
            has_changed |= outcome.unwrap_or(false);
        }
        has_changed
    }

    /// A live file that is younger than its own backup, and has nothing more, was written anew.
    fn start_anew(&mut self, family: &mut Family, live: usize, backup: usize) -> io::Result<bool> {
        let (backup, found) = (&self.files[backup], &self.files[live]);
        let mut content = Content::open(found)?;
        let is_same = content.repeats(&mut Content::open(backup)?)?
            && Content::open(backup)?.repeats(&mut content)?;
        if !is_same || content.file.stat()? != found.stat {
            return Ok(false);
        }
        // A write sets the time before it adds its bytes.
        let written = Duration::from_nanos(found.stat.version.modified);
        if self.ask.now.abs_diff(written) < PATIENCE / 10 {
            self.verdict.is_waiting = true;
            return Ok(false);
        }
        let own = family.entries.iter_mut().filter(|entry| entry.file == Some(live));
        own.for_each(|entry| entry.file = None);
        self.standings[live] = Standing::Free;
        self.repeated.insert(live);
        Ok(true)
    }

    /// A mirror may get a generation before the next live file. The one that it has is then a stale copy.
    fn hand_on(
        &mut self,
        family: &mut Family,
        live: usize,
        generation: usize,
        last_id: &mut u64,
    ) -> io::Result<bool> {
        let (stale, found) = (&self.files[live], &self.files[generation]);
        let (mut content, mut longer) = (Content::open(stale)?, Content::open(found)?);
        let size = stale.stat.version.size;
        // A compressor may give a late time to an old generation, which starts with the same banner.
        let may_be_banner = longer.is_packed() && size < HEAD as u64;
        let goes_on = self.standings[generation] == Standing::Free
            && !may_be_banner
            && content.repeats(&mut longer)?
            && !longer.bytes(size, 1)?.is_empty()
            && content.file.stat()? == stale.stat;
        let entry = family.entries.iter_mut().find(|entry| entry.file == Some(live));
        let Some(entry) = entry.filter(|_| goes_on && !content.is_packed()) else {
            return Ok(false);
        };

        let mut copy = Entry { role: Role::Copy, path: stale.path.clone(), ..Entry::default() };
        copy.observe(&mut content, self.ask.now)?;
        copy.advance(content.trail_to(size, false)?.mark());
        entry.observe(&mut longer, self.ask.now)?;
        self.take(entry, generation);
        self.take(&mut copy, live);
        *last_id += 1;
        family.entries.push(Entry { id: *last_id, ..copy });
        Ok(true)
    }
}
