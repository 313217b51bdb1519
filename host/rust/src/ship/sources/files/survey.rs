//! Finding files and holding them open. It goes on while the shipper waits for its store.

use super::disk::{self, File, Notices};
use super::notes;
use super::snapshot::{Change, FileId, Found, Snapshot};
use super::sources::Sources;
use crate::{Watch, lock};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// A shipper that has not asked for so long is held up.
const STALLED: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_millis(100);

pub struct Survey {
    sources: Sources,
    watch: Watch,
    notices: Notices,
    most_held: usize,
    pub snapshot: Arc<Snapshot>,
    /// Directories to look in, beside those of the sources.
    pub more: BTreeSet<PathBuf>,
    pub wants_look: bool,
    /// The files that were written to, since the shipper took these.
    pub written: HashSet<FileId>,
    /// Files with no name that are no longer needed.
    pub released: HashSet<FileId>,
    /// The sources that have come since the last checkpoint.
    pub unrecorded: HashSet<FileId>,
    pub asked: Duration,
    /// Sources that were made, and are neither held open nor in the ledger. A look may have found the file.
    pub unseen: HashMap<PathBuf, Option<FileId>>,
    warned: HashSet<FileId>,
    looked: Duration,
    /// How long the last look took, with the decision on it.
    pub cost: Duration,
}

impl Survey {
    pub fn new(sources: Sources, watch: Watch, most_held: usize) -> Self {
        let (notices, snapshot, more, written, released, unrecorded, unseen, warned) =
            Default::default();
        let (asked, looked, cost, wants_look) =
            (disk::now(), Duration::ZERO, Duration::ZERO, false);
        let mut survey = Self {
            sources,
            watch,
            notices,
            most_held,
            snapshot,
            more,
            wants_look,
            written,
            released,
            unrecorded,
            asked,
            unseen,
            warned,
            looked,
            cost,
        };
        survey.look();
        survey.unrecorded.clear();
        survey
    }

    /// Without a thread, files are looked for only between calls to the store.
    pub fn go_on_meanwhile(survey: &Arc<Mutex<Self>>) {
        let survey = Arc::downgrade(survey);
        let _ = std::thread::Builder::new().spawn(move || {
            while survey.upgrade().map(|survey| lock(&survey).stand_in()).is_some() {
                std::thread::sleep(TICK);
            }
        });
    }

    /// Looks in place of a shipper that is held up, and names what a crash would then lose unseen.
    pub fn stand_in(&mut self) {
        let waited = disk::now() - self.asked;
        if waited > 2 * TICK {
            self.refresh();
        }
        let is_at_risk = |found: &&Found| !found.is_named || self.unrecorded.contains(&found.id());
        for found in self.snapshot.files.iter().take_while(|_| waited > STALLED).filter(is_at_risk)
        {
            if self.warned.insert(found.id()) {
                notes::AT_RISK.tell(&self.watch, &found.path, "");
            }
        }
    }

    /// Takes the kernel's notices, and looks again if they ask for it or it is time.
    pub fn refresh(&mut self) {
        for (change, path) in self.notices.take() {
            if change == Change::Written {
                self.written.extend(self.snapshot.at(&path).map(|at| self.snapshot.files[at].id()));
                continue;
            }
            self.wants_look = true;
            if self.unseen.remove(&path).is_some() && change == Change::Deleted {
                notes::MISSED.tell(&self.watch, &path, "");
            } else if change == Change::Created && self.sources.covers(&path) {
                self.unseen.insert(path, None);
            }
        }

        // However many files there are, looking takes a bounded share of the time.
        let pause = match (self.wants_look, self.snapshot.lacks_notices) {
            (true, _) => self.cost * 3,
            (false, true) => (self.cost * 20).clamp(TICK, 50 * TICK),
            (false, false) => (self.cost * 300).clamp(5 * TICK, 600 * TICK),
        };
        if disk::now() >= self.looked + pause {
            self.look();
        }
    }

    pub fn look(&mut self) {
        let began = disk::now();
        let mut next = Snapshot::take(&self.sources, &self.more, &mut self.notices);
        let released = std::mem::take(&mut self.released);
        let mut before: HashMap<_, _> =
            self.snapshot.files.iter().map(|found| (found.id(), found)).collect();
        for found in &mut next.files {
            match before.remove(&found.id()) {
                Some(before) => found.held.clone_from(&before.held),
                None => self.unrecorded.extend(found.is_covered.then_some(found.id())),
            }
        }
        for found in before.into_values().filter(|found| !released.contains(&found.id())) {
            let stat = found.held.as_ref().and_then(|file| file.stat().ok());
            next.files.extend(stat.map(|stat| Found { stat, is_named: false, ..found.clone() }));
        }
        next.sort();
        self.hold(&mut next.files);
        self.unseen.retain(|path, id| {
            let found = next.at(path).map(|at| &next.files[at]);
            *id = found.map(Found::id);
            found.is_none_or(|found| found.held.is_none())
        });

        let is_same = |(a, b): (&Found, &Found)| {
            (a.stat, a.path.as_os_str(), a.is_named, a.held.is_some())
                == (b.stat, b.path.as_os_str(), b.is_named, b.held.is_some())
        };
        let last = &self.snapshot;
        if self.wants_look
            || next.files.len() != last.files.len()
            || !next.files.iter().zip(&last.files).all(is_same)
            || !next.unreadable.keys().eq(last.unreadable.keys())
            || self.looked.is_zero()
        {
            self.warned.retain(|id| !released.contains(id));
            self.snapshot = next.into();
        }
        (self.wants_look, self.looked) = (false, disk::now());
        self.cost = self.looked - began;
    }

    /// Bytes outlive their name only behind a descriptor. Those that were written last get one.
    fn hold(&self, files: &mut [Found]) {
        let mut wanted: Vec<_> =
            files.iter_mut().filter(|found| found.is_covered || found.held.is_some()).collect();
        wanted
            .sort_by_key(|found| (found.is_named, std::cmp::Reverse(found.stat.version.modified)));
        for (rank, found) in wanted.into_iter().enumerate() {
            if rank >= self.most_held && found.is_named {
                found.held = None;
            } else if found.held.is_none() {
                let is_it =
                    |file: &File| file.stat().is_ok_and(|stat| stat.inode == found.stat.inode);
                found.held = File::open(&found.path).ok().filter(is_it).map(Arc::new);
            }
        }
    }
}
