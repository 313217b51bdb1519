//! What a family's new file is: new data, a copy, or from before the sink.

use super::super::content::{Content, OPAQUE};
use super::super::ledger::{Entry, Family, Role};
use super::super::mark::{Digest, HEAD};
use super::super::naming::{self, are_twins, own_name};
use super::super::notes;
use super::super::snapshot::Found;
use super::claims::{Claims, around};
use super::{Decider, Standing};
use std::collections::{HashMap, HashSet};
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
    /// A copy of more of the live file than is shipped. That may yet be truncated, and start alike.
    Ahead,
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
    /// Its files by their first lines and by their first bytes, oldest first.
    pub members: HashMap<Digest, Vec<usize>>,
    /// Those that are not compressed, and so may have been copied.
    pub plain: Vec<usize>,
    /// The shipped entries that have no file, by their first lines, oldest first.
    pub lost: HashMap<Option<Digest>, Vec<&'a Entry>>,
}

impl Judge<'_> {
    pub fn admit(&mut self, entry: &Entry) {
        for start in entry.lead.into_iter().chain([entry.identity().head]) {
            self.members.entry(start).or_default().extend(entry.file);
        }
        self.plain.extend(entry.file.filter(|_| !entry.is_packed));
    }
}

impl Decider<'_> {
    pub(super) fn judge(&mut self, judge: &Judge<'_>, file: usize) -> io::Result<(Entry, Finding)> {
        let (found, is_live) = (&self.files[file], self.is_live(file, judge.name));
        let content = &mut Content::open(found)?;
        let mut entry = Entry { path: found.path.clone(), file: Some(file), ..Entry::default() };
        entry.observe(content, self.ask.now)?;

        let is_new_family = judge.family.entries.iter().all(Entry::is_empty);
        let is_first_sight = is_new_family && self.ask.is_new_source(judge.name);
        let skips_all = is_first_sight && self.ask.options.start_at_end;
        let is_old =
            !found.is_covered && (is_first_sight || Some(found.made()) <= judge.family.since);
        let mut finding = match is_live {
            true if skips_all && !content.is_packed() => {
                let end = content.last_line_end(self.ask.syntax)?;
                entry.advance(content.trail_to(end, false)?.mark());
                return Ok((entry, Finding::New));
            }
            _ if skips_all || is_old => Finding::LeftOut,
            _ if entry.version.size == 0 => return Ok((entry, Finding::New)),
            true => {
                if self.extends_predecessor(judge, content)? {
                    self.repeated.insert(file);
                }
                self.compare_twins(judge, file, content)?
            }
            false => self.compare_generation(judge, &mut entry, file, content)?,
        };
        if finding == Finding::New && found.is_covered && is_new_family {
            finding = self.compare_namesakes(judge, file, content)?;
        }

        if finding >= Finding::Ahead {
            let is_copy = finding != Finding::LeftOut;
            let end = if content.is_packed() && !is_copy { KNOWN_BY } else { u64::MAX };
            entry.advance(content.trail_to(end, false)?.mark());
            entry.role = if is_copy { Role::Copy } else { Role::LeftOut };
            match &content.flaw {
                Some(flaw) if is_copy && flaw.ends_with(OPAQUE) => {
                    self.note_once(&notes::ASSUMED, file)
                }
                None if is_copy && entry.seen > 0 => self.note_once(&notes::COPY, file),
                _ => {}
            }
        }
        Ok((entry, finding))
    }

    fn open(&self, file: usize) -> io::Result<Content> {
        Content::open(&self.files[file])
    }

    pub(super) fn twins(&self, file: usize) -> impl Iterator<Item = usize> {
        let twins =
            naming::twins(&self.files[file].path).filter_map(|path| self.ask.snapshot.at(&path));
        twins.filter(move |twin| *twin != file)
    }

    /// Whether a new live file starts with all of the one before, as when a tool keeps a backup.
    fn extends_predecessor(&self, judge: &Judge<'_>, content: &mut Content) -> io::Result<bool> {
        let mut shipped = judge.family.entries.iter().filter(|entry| entry.role == Role::Shipping);
        match shipped.rfind(|entry| entry.file.is_some() && entry.shipped.offset > 0) {
            Some(last) => Ok(content.trail_at(&last.shipped, false)?.is_some()),
            None => Ok(false),
        }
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
                && self.standings[source] != Standing::Copy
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
        entry: &mut Entry,
        file: usize,
        content: &mut Content,
    ) -> io::Result<Finding> {
        let length = content.length_from(0)?;
        entry.measure(content, length);
        let mut finding = match content.flaw {
            _ if length == 0
                && (judge.is_steady
                    || content.flaw.is_none()
                    || self.twins(file).next().is_some()) =>
            {
                return Ok(Finding::Copy);
            }
            // A compressor deletes its input only once its output has lost this name.
            Some(_) if naming::is_temporary(&entry.path) => return Ok(Finding::Copy),
            Some(_) => Finding::NotReady,
            None => Finding::New,
        };

        let members = |start: Option<Digest>| {
            start.and_then(|start| judge.members.get(&start)).map_or(&[][..], Vec::as_slice)
        };
        let near = self.twins(file).chain(self.ask.snapshot.at(judge.name));
        let near =
            near.filter(|other| judge.plain.contains(other) || members(entry.lead).contains(other));
        let lists = [members(Some(entry.identity().head)), members(entry.lead), &judge.plain];
        // A cut file is rare, and a gap unless its input is found.
        let most = if finding == Finding::NotReady { usize::MAX } else { COMPARED };
        let time = |file: &usize| self.files[*file].stat.version.modified;
        let likely = lists.into_iter().flat_map(|list| {
            let of_its_time = around(list, list.partition_point(|it| time(it) < time(&file)), 2);
            list.iter().rev().take(most).chain(of_its_time).copied()
        });
        let mut others: Vec<_> = near.chain(likely).collect();
        let mut once = HashSet::new();
        others.retain(|other| once.insert(*other));
        for other in others {
            let original = &mut self.open(other)?;
            if content.repeats(original)? {
                let is_its_start = match finding {
                    Finding::NotReady => length > 0 && !self.is_live(other, judge.name),
                    _ => entry.lead.is_none() && self.is_live(other, judge.name),
                };
                let weighed = self.weigh_repeat(judge, file, content, other, original);
                finding = if is_its_start { Finding::Copy } else { finding.max(weighed) };
            } else if entry.lead.is_some()
                && (judge.is_steady || !self.is_live(other, judge.name))
                && !original.bytes(0, 1)?.is_empty()
                && original.repeats(content)?
            {
                finding = finding.max(Finding::MayBeCopy);
            }
            if finding == Finding::Copy {
                let shipped =
                    self.live_entry(judge.name, judge.family).map_or(0, |live| live.shipped.offset);
                let is_ahead = self.is_live(other, judge.name) && length > shipped;
                return Ok(if is_ahead { Finding::Ahead } else { finding });
            }
        }

        for lost in judge.lost.get(&entry.lead).into_iter().flatten().rev().take(2 * COMPARED) {
            let is_its_start = length <= lost.shipped.offset
                && lost.path == judge.name
                && is_start_of(content, lost)?;
            // A short file cannot be compared with the entry's hashes.
            if is_its_start && length >= HEAD as u64 && was_made_before(&self.files[file], lost) {
                return Ok(Finding::Copy);
            }
            if is_its_start || content.trail_at(&lost.shipped, true)?.is_some() {
                finding = finding.max(Finding::MayBeCopy);
            }
        }
        Ok(finding)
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
            || !found.is_named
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
            let is_same_time = time == its_time && (has_moved || original.is_packed());
            is_same_time
                || (!original.is_packed()
                    && (is_backup || (has_moved && time > its_time && !is_next)))
        };
        if is_copy { Finding::Copy } else { Finding::MayBeCopy }
    }
}

/// Whether content is shorter than an entry, and starts so as far as the entry's hashes can tell.
pub fn is_start_of(content: &mut Content, entry: &Entry) -> io::Result<bool> {
    let head = content.head()?;
    let starts_so = match head.len() < entry.identity().head_length() {
        true => entry.lead.is_some() && Digest::of_lead(&head) == entry.lead,
        false => entry.identity().starts(&head),
    };
    Ok(starts_so && content.length_from(0)? < entry.seen)
}

/// A file may get more lines between its copy and its truncation. No later generation is older than those.
pub fn was_made_before(found: &Found, entry: &Entry) -> bool {
    found.stat.inode.born.unwrap_or(u64::MAX).min(found.stat.version.modified)
        <= entry.version.modified
}
