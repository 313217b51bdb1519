//! The one step that decides what each file is, from a snapshot and the ledger.
//!
//! It asks the snapshot's files for their content, and does no other I/O. First each entry finds its
//! file. Then each family judges its new files, and what it has lost.

mod claims;
mod family;
mod judge;
mod losses;
mod overlaps;
mod search;
mod strays;

use super::content::Content;
use super::ledger::{Allowance, Entry, Family, Ledger, Role};
use super::mark::Digest;
use super::notes::Note;
use super::snapshot::{FileId, Found, Snapshot};
use super::sources::Sources;
use crate::Error;
use crate::ship::ShipOptions;
use crate::ship::records::Syntax;
use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A rotation takes several steps, so a doubt or a gap is believed only once it has lasted this long.
pub const PATIENCE: Duration = Duration::from_secs(2);

/// The times of files go by a coarse clock.
const CLOCK_STEP: Duration = Duration::from_millis(10);

/// An entry whose file has gone is remembered for so long, or until so many have gone after it.
pub const MEMORY: (Duration, usize) = (Duration::from_secs(7 * 86_400), 10_000);

#[derive(Default)]
pub struct Verdict {
    pub notes: Vec<(&'static Note, PathBuf)>,
    /// The notes that each decision would repeat, each with the digest of its file's first bytes.
    pub lasting: Vec<(&'static Note, PathBuf, Digest)>,
    /// Unless gaps are accepted, their families stay as they were.
    pub gaps: Vec<Error>,
    pub unreadable: Vec<(PathBuf, io::Error)>,
    /// Files with no name whose content another file has.
    pub spent: Vec<FileId>,
    /// A later look must settle something.
    pub is_waiting: bool,
    /// The families with new files that have no entry until then.
    pub unsettled: HashSet<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Free,
    /// It is known as a copy, and may yet be all that is left of its original.
    Copy,
    Taken,
}

pub struct Question<'a> {
    pub options: &'a ShipOptions,
    pub syntax: &'a Syntax,
    pub sources: &'a Sources,
    /// Those of the decision before, in this run or the last.
    pub earlier_sources: &'a Sources,
    /// This run or the last follows its files, so nothing says that they were complete.
    pub is_followed: bool,
    pub snapshot: &'a Snapshot,
    pub memory: (Duration, usize),
    pub now: Duration,
    /// For how long the sink has been watching since the decision before.
    pub watched: Duration,
}

impl Question<'_> {
    fn is_new_source(&self, family: &Path) -> bool {
        let is_first = self.earlier_sources.named().next().is_none();
        is_first || (self.sources.covers(family) && !self.earlier_sources.covers(family))
    }
}

struct Decider<'a> {
    ask: &'a Question<'a>,
    files: &'a [Found],
    standings: Vec<Standing>,
    /// Live files that were written anew with the same content.
    repeated: HashSet<usize>,
    /// A file had moved when it was searched, so what seems lost may not be.
    is_stale: bool,
    verdict: Verdict,
}

pub fn decide(ask: &Question<'_>, ledger: &mut Ledger, allowance: &mut Allowance) -> Verdict {
    let files = &ask.snapshot.files;
    let standings = vec![Standing::Free; files.len()];
    let mut decider = Decider {
        ask,
        files,
        standings,
        repeated: HashSet::new(),
        is_stale: false,
        verdict: Verdict::default(),
    };
    ledger.changed = None;
    forget(ledger, ask);

    decider.bind_by_inode(ledger, allowance);
    decider.learn_names(ledger);
    let mut claims = decider.claims(ledger);
    let has_overlaps = decider.notice_overlaps(ledger, &claims);
    if decider.search(ledger, &claims) || has_overlaps {
        decider.learn_names(ledger);
        claims = decider.claims(ledger);
    }

    // A file that comes a moment from now may get the same time as the newest.
    let newest = files.iter().map(|found| found.stat.version.changed).max();
    let newest =
        newest.map(|time| time - u64::from(ask.now < Duration::from_nanos(time) + CLOCK_STEP));
    for (name, new) in &claims.new {
        let since = if ask.is_new_source(name) { newest } else { Some(0) };
        let entries = Vec::with_capacity(new.len());
        let fresh = || Family { since, entries, ..Family::default() }.into();
        ledger.families.entry(name.clone()).or_insert_with(fresh);
    }
    for (name, family) in &mut ledger.families {
        decider.settle(name, family, &claims, &mut ledger.last_id);
    }
    decider.verdict
}

/// Files that go at once may come back at once, as a volume does, so they do not crowd each other out.
fn forget(ledger: &mut Ledger, ask: &Question<'_>) {
    let (time, count) = ask.memory;
    let entries = ledger.families.values().flat_map(|family| &family.entries);
    let mut gone: Vec<_> = entries.filter_map(|entry| entry.gone).collect();
    gone.sort_unstable();
    let by_count = gone.len().checked_sub(count).and_then(|oldest| gone.get(oldest)).copied();
    let by_time = ask.now.saturating_sub(time).as_secs() + 1;
    let earliest = by_time.max(by_count.unwrap_or(0));

    // A file that is still held open would pass for a new one.
    let is_kept = |entry: &Entry| {
        entry.is_owed() || entry.file.is_some() || entry.gone.is_none_or(|gone| gone >= earliest)
    };
    let is_wanted_now = |entry: &Entry| {
        entry.role == Role::LeftOut && !ask.options.start_at_end && ask.is_new_source(&entry.path)
    };
    ledger.families.retain(|name, family| {
        family.entries.retain(|entry| is_kept(entry) && !is_wanted_now(entry));
        !family.entries.is_empty()
            || family.waits != [None; 2]
            || ask.sources.files.contains(name)
            || ask.snapshot.at(name).is_some()
    });
}

impl Decider<'_> {
    fn note(&mut self, note: &'static Note, path: &Path) {
        self.verdict.notes.push((note, path.into()));
    }

    fn note_once(&mut self, note: &'static Note, file: usize) {
        let found = &self.files[file];
        let head = Content::open(found).and_then(|mut content| content.head());
        self.verdict.lasting.push((
            note,
            found.path.clone(),
            Digest::of(&head.unwrap_or_default()),
        ));
    }

    /// Whether this file has the name that its family is written under.
    fn is_live(&self, file: usize, name: &Path) -> bool {
        self.files[file].is_named && self.files[file].path == name
    }

    /// The entry that is being written, if a line of it is known.
    fn live_entry<'e>(&self, name: &Path, family: &'e Family) -> Option<&'e Entry> {
        let is_it = |entry: &&Entry| entry.file.is_some_and(|file| self.is_live(file, name));
        family
            .entries
            .iter()
            .find(is_it)
            .filter(|entry| entry.role == Role::Shipping && entry.has_line())
    }
}
