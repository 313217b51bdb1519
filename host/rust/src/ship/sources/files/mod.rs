//! Files as a source: read to their end, or followed through rotation.

mod backlog;
mod content;
mod decide;
#[cfg_attr(test, path = "../../../../tests/rotation/disk.rs")]
mod disk;
mod ledger;
mod located;
mod mark;
mod naming;
mod notes;
mod reading;
mod replay;
#[cfg(test)]
#[path = "../../../../tests/rotation/simulator.rs"]
mod simulator;
mod snapshot;
mod sources;
#[cfg(feature = "cli")]
pub mod status;
mod survey;
mod turns;

pub use ledger::Ledger;
pub use replay::{Generation, Replay};
pub use sources::Sources;

use super::{Entries, Source, Step};
use crate::ship::ShipOptions;
use crate::ship::position::SourcePath;
use crate::ship::records::{BLOCK, Records, Syntax};
use crate::ship::shipper::Shipper;
use crate::{Code, Error, Level, Location, Result, lock};
use decide::Question;
use ledger::Role;
use mark::Digest;
use notes::Note;
use reading::Stop;
use serde_json::json;
use snapshot::{FileId, Snapshot};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use survey::Survey;
use turns::{Reader, has_work};

const MOST_FILES: usize = 100_000;
const PAUSE: Duration = Duration::from_millis(50);

/// A file with no name is let go once nobody has written it for so long.
const LINGER: Duration = Duration::from_secs(5);

pub struct Files<'a> {
    sources: Sources,
    survey: Arc<Mutex<Survey>>,
    /// The one that was last decided on.
    snapshot: Arc<Snapshot>,
    ledger: Ledger,
    memory: (Duration, usize),
    reader: Reader<'a>,
    /// The families that have work, and from when on.
    queue: BTreeMap<PathBuf, Duration>,
    /// The family of each file that an entry has.
    families: HashMap<FileId, PathBuf>,
    /// When to look and decide again, whatever the kernel tells.
    look_at: Option<Duration>,
    decided: Duration,
    is_waiting: bool,
    /// What ends the run, once all other files are shipped.
    faults: Vec<Error>,
    /// The notes that are given only once for a file, which the digest tells from the next of its name.
    said: BTreeMap<(&'static Note, PathBuf), Digest>,
    /// What has failed since the last decision.
    unreadable: BTreeSet<PathBuf>,
}

impl<'a> Files<'a> {
    /// It starts to hold files at once, since the store may be down.
    pub fn new(sources: Sources, options: &ShipOptions, syntax: &'a Syntax) -> Result<Self> {
        let spare =
            disk::descriptor_limit().saturating_sub(u64::from(options.sink.most_open()) + 64);
        let survey = Survey::new(
            sources.clone(),
            options.watch.clone(),
            (spare - spare / 4).try_into().unwrap_or(usize::MAX),
        );
        let snapshot = survey.snapshot.clone();
        check_count(&snapshot)?;
        let (ledger, queue, families, look_at, decided, is_waiting, faults, said) =
            Default::default();
        let (survey, reader) = (Arc::new(survey.into()), Reader::new(Records::new(syntax)));
        Ok(Self {
            sources,
            survey,
            snapshot,
            ledger,
            memory: decide::MEMORY,
            reader,
            queue,
            families,
            look_at,
            decided,
            is_waiting,
            faults,
            said,
            unreadable: BTreeSet::new(),
        })
    }

    pub fn hold_files_meanwhile(&self) {
        Survey::go_on_meanwhile(&self.survey);
    }

    /// The files that a new sink would read. A compressor keeps its file private only until it is done.
    pub fn plain_paths(&self) -> Vec<PathBuf> {
        let plain = self
            .snapshot
            .files
            .iter()
            .filter(|found| found.is_covered && !naming::is_packed_name(&found.path));
        plain.map(|found| found.path.clone()).collect()
    }

    /// The sources that lead to nothing, each with why.
    pub fn absent(&self) -> Vec<(&PathBuf, Error)> {
        let Snapshot { files, aliases, unreadable, .. } = &*self.snapshot;
        let all = || files.iter().map(|found| &found.path).chain(aliases.keys());
        let paths = || all().filter(|path| !self.sources.excludes(path));
        let named = self
            .sources
            .files
            .iter()
            .filter(|file| self.snapshot.at(file).is_none() || self.sources.excludes(file))
            .map(|file| (file, file));
        let globs =
            self.sources.globs.iter().filter(|glob| !paths().any(|path| glob.matches(path)));
        let hint =
            if self.sources.texts()[1].is_empty() { "" } else { "or --exclude leaves it out" };
        let why = |(source, root): (_, &PathBuf)| match unreadable
            .range(root.clone()..)
            .next()
            .filter(|(path, _)| path.starts_with(root))
        {
            Some((path, error)) => (source, Location::Local(path.clone()).io_error(error)),
            None => (source, Location::Local(PathBuf::clone(source)).error(Code::NotFound, hint)),
        };
        named.chain(globs.map(|glob| (&glob.text, &glob.root))).map(why).collect()
    }

    fn decide(
        &mut self,
        shipper: &mut Shipper<'a>,
        earlier_sources: Option<&Sources>,
    ) -> Result<()> {
        check_count(&self.snapshot)?;
        let (options, snapshot, now) = (shipper.options, self.snapshot.clone(), disk::now());
        let earlier_sources = earlier_sources.unwrap_or(&self.sources);
        let question = Question {
            options,
            syntax: self.reader.records.syntax,
            sources: &self.sources,
            earlier_sources,
            is_followed: shipper.position.follows,
            snapshot: &snapshot,
            memory: self.memory,
            now,
            watched: (now - std::mem::replace(&mut self.decided, now)).min(10 * PAUSE),
        };
        let verdict = decide::decide(&question, &mut self.ledger, &mut self.reader.allowance);

        self.said.retain(|(_, path), _| snapshot.hides(path) || snapshot.at(path).is_some());
        for (note, path) in verdict.notes {
            note.tell(shipper.watch, &path, "");
        }
        for (note, path, head) in verdict.lasting {
            if self.said.insert((note, path.clone()), head) != Some(head) {
                note.tell(shipper.watch, &path, "");
            }
        }
        self.unreadable.clear();
        self.is_waiting = verdict.is_waiting;
        self.reader.unsettled = verdict.unsettled;
        self.look_at = verdict.is_waiting.then_some(now + 2 * PAUSE);
        for (path, error) in snapshot
            .unreadable
            .iter()
            .chain(verdict.unreadable.iter().map(|(path, error)| (path, error)))
        {
            self.meet_unreadable(shipper, path, error);
        }
        self.faults.extend(verdict.gaps.into_iter().filter_map(|gap| shipper.meet_gap(gap).err()));

        let mut survey = lock(&self.survey);
        survey.released.extend(verdict.spent);
        survey.more = self.ledger.directories();
        self.families.clear();
        for (name, family) in
            self.ledger.families.iter_mut().filter(|(name, _)| self.sources.ships(name))
        {
            // What needs no reading is as complete as what is read in this run.
            for entry in family.entries.iter_mut().filter(|entry| entry.is_read) {
                entry.is_final |= options.is_final && entry.rest.is_none();
            }
            let files = family.entries.iter().filter_map(|entry| entry.file);
            self.families.extend(files.map(|file| (snapshot.files[file].id(), name.clone())));
            if family.entries.iter().any(has_work) {
                self.queue.entry(name.clone()).or_insert(now);
            }
        }
        survey.unseen.retain(|_, id| id.is_none_or(|id| !self.families.contains_key(&id)));
        survey.cost += disk::now() - now;
        Ok(())
    }

    fn meet_unreadable(&mut self, shipper: &Shipper<'_>, path: &Path, error: &io::Error) {
        let options = shipper.options;
        self.unreadable.insert(path.into());
        if self.said.insert((&notes::UNREADABLE, path.into()), Digest::default()).is_none() {
            notes::UNREADABLE.tell(shipper.watch, path, &error.to_string());
            // Whoever runs it to the end may go on to delete what it was given.
            let is_owed = self.sources.files.contains(path)
                || (options.is_final && self.snapshot.at(path).is_some());
            self.faults.extend(
                (is_owed && !options.follow).then(|| Location::Local(path.into()).io_error(error)),
            );
        }
        self.look_at = self.look_at.or(Some(disk::now() + LINGER));
    }

    /// Takes up what has changed on the disk.
    fn refresh(&mut self, shipper: &mut Shipper<'a>) -> Result<()> {
        let (mut survey, now) = (lock(&self.survey), disk::now());
        survey.asked = now;
        // A run that is to end looks again only for what it has begun.
        let is_open = shipper.options.follow && self.faults.is_empty();
        let is_due = self.look_at.is_some_and(|time| time <= now);
        survey.wants_look |= is_due;
        survey.refresh();
        let mut written = std::mem::take(&mut survey.written);
        if !Arc::ptr_eq(&self.snapshot, &survey.snapshot)
            && (is_open || (is_due && self.is_waiting))
        {
            self.snapshot = survey.snapshot.clone();
            drop(survey);
            self.decide(shipper, None)?;
            survey = lock(&self.survey);
        }

        let nameless = self.snapshot.nameless.iter().map(|file| &self.snapshot.files[*file]);
        for (found, stat) in
            nameless.filter_map(|found| Some((found, found.held.as_ref()?.stat().ok()?)))
        {
            let mut entries = self
                .families
                .get(&found.id())
                .into_iter()
                .flat_map(|name| &self.ledger.families[name].entries);
            let entry = entries.find(|entry| {
                entry.inode == stat.inode && entry.role == Role::Shipping && entry.file.is_some()
            });
            let is_spent =
                entry.map_or(!self.is_waiting, |entry| entry.is_read && !self.reader.has_only_copy);
            if entry.is_some_and(|entry| entry.version != stat.version) {
                written.insert(found.id());
            } else if is_spent && now.abs_diff(Duration::from_nanos(stat.version.changed)) >= LINGER
            {
                survey.wants_look |= survey.released.insert(found.id());
            }
        }
        for id in written.into_iter().filter(|_| is_open) {
            let family = self
                .families
                .get(&id)
                .and_then(|name| Some((name, self.ledger.families.get_mut(name)?)));
            let Some((name, family)) = family else { continue };
            for entry in family.entries.iter_mut().filter(|entry| entry.inode == id.1) {
                entry.is_read = false;
                survey.wants_look |= entry.role != Role::Shipping;
            }
            self.queue.entry(name.clone()).and_modify(|time| *time = now.min(*time)).or_insert(now);
        }
        Ok(())
    }

    fn take_turn(&mut self, shipper: &mut Shipper<'a>, name: PathBuf, share: u64) -> Result<()> {
        self.queue.remove(&name);
        let Some(family) = self.ledger.families.get_mut(&name) else { return Ok(()) };
        self.ledger.changed.iter_mut().for_each(|changed| _ = changed.insert(name.clone()));
        let now = disk::now();
        match self.reader.read_family(shipper, &self.snapshot, &name, family, share) {
            Ok(()) => {}
            // A run that is to end ships its files one after the other.
            Err(Stop::Turn) if !shipper.options.follow => {
                _ = self.queue.insert(name, Duration::ZERO)
            }
            Err(Stop::Turn) => _ = self.queue.insert(name, disk::now()),
            Err(Stop::Later) => _ = self.queue.insert(name, now + 4 * PAUSE),
            Err(Stop::Changed) => (self.look_at, self.is_waiting) = (Some(now), true),
            Err(Stop::Unreadable(error)) => self.meet_unreadable(shipper, &name, &error),
            Err(Stop::Fault(error)) if shipper.output.is_sound => self.faults.push(error),
            Err(Stop::Fault(error)) => return Err(error),
        }
        Ok(())
    }
}

fn check_count(snapshot: &Snapshot) -> Result<()> {
    let covered = || snapshot.files.iter().filter(|found| found.is_covered && found.is_named);
    let Some(past) = covered().nth(MOST_FILES) else { return Ok(()) };
    let cause = "the sources match too many files; move those away that are shipped, or leave some for a later run of this same sink with --exclude";
    Err(Location::Local(past.path.clone())
        .error(Code::TooLarge, cause)
        .with_values(MOST_FILES as u64, covered().count() as u64))
}

impl<'a> Source<'a> for Files<'a> {
    fn start(&mut self, shipper: &mut Shipper<'a>, entries: Entries) -> Result<()> {
        for (path, _) in self
            .absent()
            .into_iter()
            .filter(|(_, why)| shipper.options.follow && why.code() == Code::NotFound)
        {
            notes::WAITING.tell(shipper.watch, path, "");
        }
        let object = shipper.directory.to_string();
        self.ledger = Ledger::load(entries, &mut shipper.position, &object)?;
        let earlier =
            std::mem::replace(&mut self.ledger.sources, self.sources.named().cloned().collect());
        let position = &mut shipper.position;
        [position.rotated, position.exclude] =
            self.sources.texts().map(|texts| texts.into_iter().map(SourcePath).collect());
        position.is_stdin = false;
        position.follows |= shipper.options.follow;

        let mut survey = lock(&self.survey);
        survey.more = self.ledger.directories();
        survey.look();
        self.snapshot = survey.snapshot.clone();
        drop(survey);
        self.decide(shipper, Some(&Sources::of(&earlier, &[], &[])?))?;

        // A header that is in doubt is refused before any record goes out.
        for name in self.queue.keys().filter(|_| shipper.options.reads_header()) {
            let family = self.ledger.families.get_mut(name).expect("it has work");
            if let Err(Stop::Fault(error)) =
                self.reader.read_family(shipper, &self.snapshot, name, family, 0)
            {
                return Err(error);
            }
        }
        // From here on, a generation that the ledger does not know is a new one.
        self.checkpoint(shipper)
    }

    fn step(&mut self, shipper: &mut Shipper<'a>) -> Result<Step> {
        self.refresh(shipper)?;
        let began = disk::now();
        let mut due: Vec<_> = self
            .queue
            .iter()
            .filter(|(_, time)| **time <= began)
            .map(|(name, time)| (*time, name.clone()))
            .collect();
        due.sort_by_key(|(time, _)| *time);
        let share = if shipper.options.follow {
            ((64 << 20) / due.len().max(1)).clamp(BLOCK, 4 << 20) as u64
        } else {
            u64::MAX
        };
        let is_idle = due.is_empty();
        for (_, name) in due {
            self.take_turn(shipper, name, share)?;
            if shipper.is_due() || shipper.watch.is_cancelled() || disk::now() - began > 4 * PAUSE {
                break;
            }
        }
        if self.reader.has_only_copy {
            self.checkpoint(shipper)?;
        }

        let unreadable = self.unreadable.len() as u64;
        shipper.options.meter.update(|readings| readings.unreadable_files = unreadable);

        let is_done = self.queue.is_empty() && !self.is_waiting;
        let has_backlog = !is_idle && self.queue.values().any(|time| *time <= disk::now());
        if !self.faults.is_empty() && !has_backlog && (is_done || shipper.options.follow) {
            self.faults.dedup_by_key(|fault| fault.to_string());
            self.faults[1..]
                .iter()
                .for_each(|fault| shipper.watch.tell(crate::Event::failed(fault.clone())));
            return Err(self.faults.swap_remove(0));
        }
        if is_done {
            shipper.position.follows = shipper.options.follow;
        }
        Ok(match has_backlog {
            _ if is_done && !shipper.options.follow => Step::Finished,
            true => Step::Again(Duration::ZERO),
            false => Step::Again(PAUSE),
        })
    }

    fn save(&mut self, shipper: &mut Shipper<'a>) -> Result<()> {
        if let Err(error) = self.reader.sync() {
            let message = format!(
                "a source could not be synced, so a power cut may take lines from it that are shipped: {error}"
            );
            shipper.watch.notice(Level::Warning, "unsynced", &message, json!({}));
        }
        self.ledger.save(|key, value| shipper.output.set_entry(key, value))
    }

    fn checkpoint(&mut self, shipper: &mut Shipper<'a>) -> Result<()> {
        let has_changed = self.ledger.changed.as_ref().is_none_or(|names| !names.is_empty());
        self.save(shipper)?;
        shipper.checkpoint()?;
        let meter = &shipper.options.meter;
        if has_changed && meter.wants_backlog {
            let backlog = backlog::after(&self.ledger, &self.snapshot, self.survey.clone());
            meter.update(|readings| readings.backlog = Some(backlog));
        }
        self.reader.has_only_copy = false;
        lock(&self.survey).unrecorded.retain(|id| !self.families.contains_key(id));
        Ok(())
    }

    fn cancelled(&self, shipper: &Shipper<'_>) {
        for entry in self
            .ledger
            .families
            .values()
            .flat_map(|family| &family.entries)
            .filter(|entry| entry.rest.is_some())
        {
            shipper.say_held_back(
                &entry.path.to_string_lossy(),
                entry.shipped.offset..entry.seen,
                b"",
                "it may be half written",
            );
        }
    }
}
