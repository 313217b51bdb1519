//! From what the position knows and what the directories hold, to what must be read, in order.
//!
//! Whatever a family has that the position does not know is new. So no generation is passed over
//! for its name or its time: those only order the new ones.

use super::content::{Content, ask, is_packed, stored_mark};
use super::generations::{Member, Standing, missing_number, sort};
use super::listing::{self, Found};
use super::matching::Matching;
use super::sources::Sources;
use super::unreadable;
use crate::ship::position::{Entry, Mark, Position, SourcePath};
use crate::{Code, Error, Result};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Files that a position knows, at most.
const MOST_FILES: usize = 10_000;

/// A copy that stays for so many nanoseconds with no truncation after it is only a backup.
const BACKUP_AGE: i128 = 60_000_000_000;

/// No generation comes and goes in so short a time.
const WATCHING: Duration = Duration::from_secs(5);

/// Each family's file that was last being written. Its bytes outlive its name.
pub type Held = HashMap<PathBuf, File>;

/// One file, and the place of its entry in the plan.
pub struct Work {
    pub entry: usize,
    pub found: Found,
    /// Nobody will add to it, so its last line needs no newline.
    pub is_finished: bool,
    /// It has no name, and is read through the descriptor that we hold.
    pub is_held: bool,
}

#[derive(Default)]
pub struct Plan {
    pub entries: Vec<Entry>,
    pub work: Vec<Work>,
    /// What the entries leave out.
    pub gaps: Vec<Error>,
    /// What the user should know.
    pub notes: Vec<(Note, PathBuf)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Note {
    /// A glob's file has gone, after all that was seen of it was shipped.
    Removed,
    /// A file has gone and left no rotated copy. Whatever takes its name is a new file.
    Replaced,
    /// A generation from before the sink's first run.
    LeftOut,
    /// It only repeats the start of another file of its family.
    Copy,
    /// It cannot be read, and has come as a shipped generation has gone.
    Assumed,
}

fn gap(path: &Path, cause: &str) -> Error {
    Error::new(Code::SourceGap, &path.to_string_lossy()).with_cause(cause)
}

/// `None` if files were renamed while it looked.
pub fn plan(sources: &Sources, position: &Position, held: &Held) -> Result<Option<Plan>> {
    let listed = listing::list(sources, &position.files)?;
    if let Some(past) = listed.get(MOST_FILES) {
        let error = Error::new(Code::TooLarge, &past.path.to_string_lossy());
        return Err(error
            .with_cause("the sources match too many files; give some to a sink with another --name")
            .with_values(MOST_FILES as u64, listed.len() as u64));
    }
    let mut matching = Matching::new(sources, &position.files, &listed)?;
    let mut planner = Planner {
        sources,
        held,
        listed: &listed,
        plan: Plan::default(),
        families: BTreeMap::new(),
        superseded: HashSet::new(),
    };
    planner.plan.notes.extend(matching.assumed.drain(..).map(|path| (Note::Assumed, path)));
    let is_settled = matching.unknown.is_empty() && matching.files.iter().all(Option::is_some);
    let (entries, files) =
        (std::mem::take(&mut matching.entries), std::mem::take(&mut matching.files));
    let (found, lost): (Vec<_>, Vec<_>) =
        entries.into_iter().zip(files).partition(|(_, found)| found.is_some());
    for (entry, found) in found.into_iter().filter_map(|(entry, found)| Some((entry, found?))) {
        planner.add(entry, found, Standing::Known);
    }
    for (entry, _) in lost {
        planner.lose(entry, &mut matching)?;
    }
    let mut unknown = BTreeMap::<_, Vec<_>>::new();
    matching
        .unknown
        .into_iter()
        .for_each(|found| unknown.entry(found.family.clone()).or_default().push(found));
    let (mut had_generations, before) = (HashMap::new(), Sources::of(&position.sources)?);
    position.files.iter().for_each(|entry| {
        *had_generations.entry(&entry.family.0).or_default() |= entry.is_rotated()
    });
    for (family, files) in unknown {
        let had_generations = had_generations.get(&family).copied();
        planner.discover(&family, files, had_generations.is_none() && !before.covers(&family))?;
        if had_generations == Some(true)
            && position.looked_at.is_none_or(|time| time.elapsed() > WATCHING)
        {
            planner.check_continuity(&family);
        }
    }
    matching.copies.into_iter().for_each(|(found, mark)| planner.note_copy(found, mark));
    let plan = planner.finish()?;
    let has_held_still =
        || Ok(listing::is_same(&listed, &listing::list(sources, &position.files)?));
    Ok((is_settled || has_held_still()?).then_some(plan))
}

struct Planner<'a> {
    sources: &'a Sources,
    held: &'a Held,
    listed: &'a [Found],
    plan: Plan,
    /// Oldest first.
    families: BTreeMap<PathBuf, Vec<Member>>,
    /// The families whose held file nobody will add to.
    superseded: HashSet<PathBuf>,
}

fn new_entry(found: &Found) -> Entry {
    Entry {
        family: SourcePath(found.family.clone()),
        path: SourcePath(found.path.clone()),
        inode: found.inode,
        shipped: Mark::default(),
        peeked: Mark::default(),
        packed: None,
        size: found.size,
        complete: false,
        after: None,
        read_as: None,
        was_missed: false,
    }
}

impl Planner<'_> {
    fn add(&mut self, mut entry: Entry, found: Found, standing: Standing) {
        entry.was_missed = false;
        self.families.entry(found.family.clone()).or_default().push(Member {
            entry,
            found,
            standing,
        });
    }

    fn members(&self, family: &Path) -> &[Member] {
        self.families.get(family).map_or(&[], |members| members)
    }

    /// An entry whose file is under none of its family's names.
    fn lose(&mut self, entry: Entry, matching: &mut Matching<'_>) -> Result<()> {
        let (family, path) = (entry.family.0.clone(), entry.path.0.clone());
        let is_all_shipped = entry.complete || entry.shipped.offset >= entry.size;
        // Its name is free, or a known file has moved up into it.
        let is_removed = !self.sources.names(&family)
            && (!family.exists()
                || self.members(&family).iter().any(|member| !member.found.is_rotated()));
        let generations =
            self.members(&family).iter().map(|member| &member.found).chain(&matching.unknown);
        let has_generations =
            generations.into_iter().any(|found| found.is_rotated() && found.family == family);
        let note = if is_removed { Note::Removed } else { Note::Replaced };
        if !self.sources.covers(&family) {
            // A source of another run: it is remembered, in case it is given again.
            self.plan.entries.extend(family.exists().then_some(entry));
        } else if is_all_shipped && self.sources.is_away(&family) {
            self.plan.entries.push(Entry { was_missed: false, ..entry });
        } else if entry.complete {
            self.plan
                .notes
                .extend((entry.was_missed && !entry.is_rotated()).then_some((note, path)));
            self.forget(entry);
        } else if let Some((found, newer)) = matching.stray(&entry, self.listed)? {
            let cause =
                "it may be a generation of the source, but its name has no number or date to tell";
            self.plan
                .gaps
                .extend(newer.filter(|_| !entry.is_rotated()).map(|newer| gap(&newer.path, cause)));
            self.add(entry, found, Standing::Known);
        } else if let Some(found) = self.find_held(&entry)? {
            self.superseded.extend(is_removed.then_some(family));
            self.add(entry, found, Standing::Held);
        } else if is_all_shipped && (is_removed || entry.is_rotated()) {
            self.plan
                .notes
                .extend((entry.was_missed && !entry.is_rotated()).then_some((note, path)));
            self.forget(entry);
        } else if has_generations && entry.identity().offset == 0 {
            // It was empty, and if it has had bytes since, it is among the new files.
        } else {
            let cause = format!(
                "the file that was shipped up to offset {} was truncated, replaced or deleted, and no rotated copy of it is beside it",
                entry.shipped.offset
            );
            self.plan.gaps.push(gap(&path, &cause));
        }
        Ok(())
    }

    /// A listing can miss a file that is being renamed, and one that is forgotten would be shipped
    /// again. So it takes two plans.
    fn forget(&mut self, entry: Entry) {
        self.plan
            .entries
            .extend((!entry.was_missed).then_some(Entry { was_missed: true, ..entry }));
    }

    fn find_held(&self, entry: &Entry) -> Result<Option<Found>> {
        let look = |file: &File| {
            let found = Found::new(&entry.family.0, &entry.path.0, &file.metadata()?);
            let is_it = found.inode == entry.inode
                && Content::of(file.try_clone()?).has(entry.identity())?;
            Ok(is_it.then_some(found))
        };
        self.held
            .get(&entry.family.0)
            .map_or(Ok(None), look)
            .map_err(|error| unreadable(&entry.path.0, &error))
    }

    /// Enters a family's new files.
    fn discover(&mut self, family: &Path, mut files: Vec<Found>, is_first: bool) -> Result<()> {
        // A file with no name may be among them, compressed. Its bytes will tell, once they are shipped.
        if self.members(family).iter().any(|member| member.standing == Standing::Held) {
            self.superseded.extend(files.iter().any(|found| found.size > 0).then(|| family.into()));
            return Ok(());
        }
        sort(
            &mut files,
            self.members(family).iter().rev().find_map(|member| member.found.number()),
        );
        for found in files {
            let mut entry = new_entry(&found);
            if is_first && found.is_rotated() && !self.sources.covers(&found.path) {
                let end = stored_mark(&found.path)?.unwrap_or_default();
                match is_packed(&found.path) {
                    true => entry.packed = Some(end),
                    false => entry.shipped = end,
                }
                entry.complete = true;
                self.plan.notes.push((Note::LeftOut, found.path.clone()));
            }
            // What a first run finds follows nothing that could be missing.
            self.add(entry, found, if is_first { Standing::Known } else { Standing::New });
        }
        Ok(())
    }

    /// Generations are deleted oldest first. So new ones follow on only if a known one is left.
    fn check_continuity(&mut self, family: &Path) {
        let members = self.members(family);
        let links = |member: &Member| {
            member.standing != Standing::New
                && (member.found.is_rotated() || member.entry.identity().offset > 0)
        };
        if members.iter().any(Member::is_new_generation) && !members.iter().any(links) {
            let cause = "all its generations that the sink knew are gone, so others may have come and gone too";
            self.plan.gaps.push(gap(family, cause));
        }
    }

    /// A backup is remembered, or it could look new once its original has gone.
    fn note_copy(&mut self, found: Found, mark: Option<Mark>) {
        let now =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i128;
        let made = found.inode.born.map_or(found.modified, i128::from).max(found.modified);
        let is_shipped = |mark: &Mark| {
            self.members(&found.family)
                .iter()
                .any(|member| member.entry.shipped.offset >= mark.offset)
        };
        let backup = mark.filter(|mark| now - made > BACKUP_AGE && is_shipped(mark));
        self.plan.notes.push((Note::Copy, found.path.clone()));
        if let Some(shipped) = backup {
            self.add(
                Entry { shipped, complete: true, ..new_entry(&found) },
                found,
                Standing::Known,
            );
        }
    }

    fn finish(self) -> Result<Plan> {
        let mut plan = self.plan;
        for (family, mut members) in self.families {
            members.sort_by_key(|member| {
                !member.found.is_rotated() && member.standing != Standing::Held
            });
            plan.gaps.extend(missing_number(&members).map(|number| {
                gap(&family, &format!("its rotated generation number {number} is missing"))
            }));
            let highest = members
                .iter()
                .flat_map(|member| [member.found.number(), member.entry.after])
                .max()
                .flatten();
            let last_in_use = members
                .iter()
                .rposition(|member| member.found.size > 0 || member.found.is_rotated());
            for (at, Member { mut entry, found, standing }) in members.into_iter().enumerate() {
                let is_held = standing == Standing::Held;
                if entry.identity().offset == 0
                    && found.size > 0
                    && entry.packed.is_none()
                    && !is_held
                {
                    entry.peeked = ask(&found.path, Content::peek)?.unwrap_or_default().mark();
                }
                let has_changed = entry.inode != found.inode || entry.size != found.size;
                if has_changed
                    && entry.packed.is_some()
                    && stored_mark(&found.path)? != entry.packed
                {
                    entry.packed = None;
                }
                // A writer has left a rotated file once it writes to a later one.
                let is_finished = if is_held {
                    self.superseded.contains(&family)
                } else {
                    is_packed(&found.path) || Some(at) < last_in_use
                };
                entry.after = highest.filter(|_| !found.is_rotated());
                (entry.family, entry.path) =
                    (SourcePath(family.clone()), SourcePath(found.path.clone()));
                (entry.inode, entry.size) = (found.inode, found.size);
                plan.work.push(Work { entry: plan.entries.len(), found, is_finished, is_held });
                plan.entries.push(entry);
            }
        }
        Ok(plan)
    }
}
