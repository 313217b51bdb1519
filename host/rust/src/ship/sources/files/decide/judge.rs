//! What a family's new file is: new data, a copy, or from before the sink.

use super::super::content::{Content, OPAQUE};
use super::super::ledger::{Entry, Family, Role};
use super::super::mark::Digest;
use super::super::naming::{self, are_twins, own_name};
use super::claims::Claims;
use super::{Decider, Standing};
use crate::ship::sources::files::notes;
use std::collections::HashMap;
use std::io;
use std::path::Path;

/// So much of a compressed file that is left out is read, to know it by.
const KNOWN_BY: u64 = 1 << 20;

/// A new file is compared with so many of the latest that start as it does.
const COMPARED: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    New,
    /// It repeats other content, and nothing shows why.
    MayBeCopy,
    /// It is compressed, and cut short.
    NotReady,
    Copy,
    LeftOut,
}

/// What the new files of one family are compared with.
pub struct Judge<'a> {
    pub name: &'a Path,
    pub family: &'a Family,
    pub claims: &'a Claims,
    /// The live file has not started anew.
    pub is_steady: bool,
    /// Its files by their first lines, oldest first. `None` has all.
    pub members: HashMap<Option<Digest>, Vec<usize>>,
}

impl Judge<'_> {
    pub fn admit(&mut self, entry: &Entry) {
        for lead in [None].into_iter().chain(entry.lead.map(Some)) {
            self.members
                .entry(lead)
                .or_default()
                .extend(entry.file.filter(|_| entry.role != Role::Copy));
        }
    }
}

impl Decider<'_> {
    pub(super) fn judge(&mut self, judge: &Judge<'_>, file: usize) -> io::Result<(Entry, Finding)> {
        let (found, is_live) = (&self.files[file], self.is_live(file, judge.name));
        let content = &mut Content::open(found)?;
        let mut entry = Entry { path: found.path.clone(), file: Some(file), ..Entry::default() };
        entry.observe(content, self.ask.now)?;

        let is_new_family = judge.family.entries.iter().all(Entry::is_empty);
        let skips_all = self.ask.options.start_at_end
            && is_new_family
            && !self.ask.earlier_sources.covers(judge.name);
        let is_old = !found.is_covered && Some(found.made()) <= judge.family.since;
        let mut finding = match is_live {
            true if skips_all && !content.is_packed() => {
                let end = content.last_line_end(self.ask.syntax)?;
                entry.advance(content.trail_to(end, false)?.mark());
                return Ok((entry, Finding::New));
            }
            _ if skips_all || is_old => Finding::LeftOut,
            _ if entry.version.size == 0 => return Ok((entry, Finding::New)),
            true => self.compare_twins(judge, file, content)?,
            false => self.compare_generation(judge, &entry, file, content)?,
        };
        if finding == Finding::New && found.is_covered && is_new_family {
            finding = self.compare_namesakes(judge, file, content)?;
        }

        if finding >= Finding::Copy {
            let is_copy = finding == Finding::Copy;
            let end = if content.is_packed() && !is_copy { KNOWN_BY } else { u64::MAX };
            entry.advance(content.trail_to(end, false)?.mark());
            entry.role = if is_copy { Role::Copy } else { Role::LeftOut };
            match &content.flaw {
                Some(flaw) if is_copy && flaw.ends_with(OPAQUE) => {
                    self.note(&notes::ASSUMED, &found.path)
                }
                None if is_copy => self.note(&notes::COPY, &found.path),
                _ => {}
            }
        }
        Ok((entry, finding))
    }

    fn open(&self, file: usize) -> io::Result<Content> {
        Content::open(&self.files[file])
    }

    fn twins(&self, file: usize) -> impl Iterator<Item = usize> {
        let twins =
            naming::twins(&self.files[file].path).filter_map(|path| self.ask.snapshot.at(&path));
        twins.filter(move |twin| *twin != file)
    }

    /// A source may be another form of one that is shipped.
    fn compare_twins(
        &self,
        judge: &Judge<'_>,
        file: usize,
        content: &mut Content,
    ) -> io::Result<Finding> {
        for twin in self.twins(file) {
            let is_shipped = match self.standings[twin] {
                Standing::Taken => {
                    judge.family.entries.iter().all(|entry| entry.file != Some(twin))
                }
                standing => {
                    standing == Standing::Free && self.files[twin].is_covered && twin < file
                }
            };
            if is_shipped && content.repeats(&mut self.open(twin)?)? {
                return Ok(Finding::Copy);
            }
        }
        Ok(Finding::New)
    }

    /// A new source that repeats the one that it is named after is a copy only if a truncation follows.
    fn compare_namesakes(
        &self,
        judge: &Judge<'_>,
        file: usize,
        content: &mut Content,
    ) -> io::Result<Finding> {
        for source in judge.claims.namesakes(self, file) {
            let is_longer =
                own_name(&self.files[file].path).len() > own_name(&self.files[source].path).len();
            if is_longer
                && self.standings[source] == Standing::Taken
                && content.repeats(&mut self.open(source)?)?
            {
                return Ok(Finding::MayBeCopy);
            }
        }
        Ok(Finding::New)
    }

    fn compare_generation(
        &self,
        judge: &Judge<'_>,
        entry: &Entry,
        file: usize,
        content: &mut Content,
    ) -> io::Result<Finding> {
        let length = content.length_from(0)?;
        let mut finding = match content.flaw {
            _ if length == 0 && (judge.is_steady || content.flaw.is_none()) => {
                return Ok(Finding::Copy);
            }
            Some(_) => Finding::NotReady,
            None => Finding::New,
        };

        let members = judge.members.get(&entry.lead).map_or(&[][..], Vec::as_slice);
        let twins = self.twins(file).filter(|twin| members.contains(twin));
        for other in twins.chain(members.iter().rev().take(COMPARED).copied()) {
            let original = &mut self.open(other)?;
            if content.repeats(original)? {
                finding = finding.max(self.weigh_repeat(judge, file, content, other, original));
            } else if entry.lead.is_some()
                && !self.is_live(other, judge.name)
                && original.repeats(content)?
            {
                finding = finding.max(Finding::MayBeCopy);
            }
            if finding == Finding::Copy {
                return Ok(finding);
            }
        }

        let is_alike = |lost: &&Entry| {
            lost.file.is_none() && lost.lead == entry.lead && lost.shipped.offset > 0
        };
        for lost in judge.family.entries.iter().rev().take(2 * COMPARED).filter(is_alike) {
            if length <= lost.shipped.offset && self.is_cut_copy(file, content, lost)? {
                return Ok(Finding::Copy);
            }
            if length < lost.shipped.offset || content.trail_at(&lost.shipped, true)?.is_some() {
                finding = finding.max(Finding::MayBeCopy);
            }
        }
        Ok(finding)
    }

    /// A file may get more lines between its copy and its truncation. Then its copy is older, and shorter.
    pub(super) fn is_cut_copy(
        &self,
        file: usize,
        content: &mut Content,
        lost: &Entry,
    ) -> io::Result<bool> {
        let (stat, head) = (self.files[file].stat, content.head()?);
        let made = stat.inode.born.unwrap_or(u64::MAX).min(stat.version.modified);
        let starts_so = match head.len() < lost.identity().head_length() {
            true => lost.lead.is_some() && Digest::of_lead(&head) == lost.lead,
            false => lost.identity().starts(&head),
        };
        Ok(starts_so && made <= lost.version.modified && content.length_from(0)? < lost.seen)
    }

    /// For a file that only repeats the start of another.
    fn weigh_repeat(
        &self,
        judge: &Judge<'_>,
        file: usize,
        content: &Content,
        other: usize,
        original: &Content,
    ) -> Finding {
        let (found, repeated) = (&self.files[file], &self.files[other]);
        let (time, its_time) = (found.stat.version.modified, repeated.stat.version.modified);
        let names = self.names_of(judge.name);
        let is_copy = if judge.is_steady
            || (are_twins(&found.path, &repeated.path) && repeated.is_named)
        {
            true
        } else if self.is_live(other, judge.name) {
            if repeated.stat.inode.born > Some(time) {
                return Finding::New;
            }
            !content.is_packed() && time > its_time
        } else {
            let is_backup = self.standings[other] == Standing::Taken
                && found.stat.inode.born.is_some_and(|born| born < its_time);
            let is_next = repeated.is_named
                && !naming::has_ending(&repeated.path)
                && naming::shape(&found.path, &names) == naming::shape(&repeated.path, &names);
            let has_moved = content.is_packed() || found.path.parent() != repeated.path.parent();
            !original.is_packed() && (is_backup || (has_moved && time >= its_time && !is_next))
        };
        if is_copy { Finding::Copy } else { Finding::MayBeCopy }
    }
}
