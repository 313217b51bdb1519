//! A disk that keeps, across a power cut, only what was synced and whatever else it pleases.

use fastrand::Rng;
use onceward_core::store::{Condition, EntryKind, Fault, Metadata, StoreResult};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub struct File {
    pub bytes: Vec<u8>,
    synced: usize,
    /// Pages that a failed sync called clean. They read well until the power goes.
    dropped: Vec<Range<usize>>,
    /// Whether the disk has its count of links. Only its own sync sees to that, not a directory's.
    is_linked: bool,
}

/// A change of names that is not durable yet.
enum Change {
    Directory(String),
    Link(String, usize),
    Unlink(String),
    /// Both names change, or neither.
    Rename(String, String, usize),
}

impl Change {
    fn names(&self) -> [&str; 2] {
        match self {
            Self::Directory(name) | Self::Link(name, _) | Self::Unlink(name) => [name, name],
            Self::Rename(from, to, _) => [from, to],
        }
    }
}

#[derive(Clone, Default)]
struct Tree {
    files: BTreeMap<String, usize>,
    directories: BTreeSet<String>,
}

impl Tree {
    fn apply(&mut self, change: &Change) {
        match change {
            Change::Directory(name) => _ = self.directories.insert(name.clone()),
            Change::Link(name, file) => _ = self.files.insert(name.clone(), *file),
            Change::Unlink(name) => _ = self.files.remove(name),
            Change::Rename(from, to, file) => {
                self.files.remove(from);
                self.files.insert(to.clone(), *file);
                // A journal does not keep a rename without the directories that it leads into.
                self.directories.extend(above(to).map(Into::into));
            }
        }
    }
}

#[derive(Default)]
pub struct Disk {
    pub files: Vec<File>,
    /// Whether every shard seems to be there, so that new streams go to one.
    pub is_crowded: bool,
    now: Tree,
    durable: Tree,
    unsynced: Vec<Change>,
}

fn parent(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(parent, _)| parent)
}

fn above(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').map(|(at, _)| &name[..at])
}

impl Disk {
    fn change(&mut self, change: Change) {
        self.now.apply(&change);
        self.unsynced.push(change);
    }

    fn make_directories(&mut self, name: &str) {
        for directory in above(name) {
            if !self.now.directories.contains(directory) {
                self.change(Change::Directory(directory.into()));
            }
        }
    }

    pub fn find(&self, name: &str) -> StoreResult<usize> {
        Ok(*self.now.files.get(name).ok_or(Fault::NotFound)?)
    }

    pub fn names(&self) -> &BTreeMap<String, usize> {
        &self.now.files
    }

    pub fn describe(&self, file: usize) -> Metadata {
        let size = self.files[file].bytes.len();
        let mut found = Metadata::new(EntryKind::Object, size as u64)
            .with_version(&(file << 24 | size).to_string());
        found.modified = Some(0);
        found
    }

    pub fn stat(&self, name: &str) -> StoreResult<Metadata> {
        let is_shard = name.rsplit('/').next().unwrap().starts_with(".onceward-shard-");
        match self.now.directories.contains(name) || self.is_crowded && is_shard {
            true => Ok(Metadata::new(EntryKind::Directory, 0)),
            false => self.find(name).map(|file| self.describe(file)),
        }
    }

    pub fn create(&mut self, name: &str) -> StoreResult<usize> {
        if self.find(name).is_ok() {
            return Err(Fault::Exists.into());
        }
        self.make_directories(name);
        self.files.push(File::default());
        self.change(Change::Link(name.into(), self.files.len() - 1));
        Ok(self.files.len() - 1)
    }

    /// The bytes are synced before the file gets its name, and its link is not.
    pub fn put_unsynced(&mut self, name: &str, bytes: &[u8]) -> StoreResult<usize> {
        let file = self.create(name)?;
        self.files[file] = File { bytes: bytes.into(), synced: bytes.len(), ..File::default() };
        Ok(file)
    }

    pub fn sync(&mut self, file: usize) {
        self.files[file].synced = self.files[file].bytes.len();
        self.files[file].is_linked = true;
    }

    /// Finishes a put.
    pub fn sync_link(&mut self, name: &str, file: usize) {
        self.sync(file);
        self.sync_name(name);
    }

    pub fn fail_sync(&mut self, file: usize) {
        let File { bytes, synced, dropped, .. } = &mut self.files[file];
        dropped.push(std::mem::replace(synced, bytes.len())..bytes.len());
    }

    pub fn sync_directory(&mut self, directory: &str) -> StoreResult<()> {
        if !directory.is_empty() && !self.now.directories.contains(directory) {
            return Err(Fault::NotFound.into());
        }
        self.keep(|change| change.names().iter().any(|name| parent(name) == directory));
        Ok(())
    }

    pub fn sync_name(&mut self, name: &str) {
        above(name).chain([""]).for_each(|directory| _ = self.sync_directory(directory));
    }

    /// Makes the chosen changes durable, and those before them that touch the same names.
    fn keep(&mut self, mut is_chosen: impl FnMut(&Change) -> bool) {
        let (mut touched, mut kept) = (Vec::new(), Vec::new());
        for change in self.unsynced.iter().rev() {
            let keeps =
                is_chosen(change) || change.names().iter().any(|name| touched.contains(name));
            touched.extend(change.names().into_iter().filter(|_| keeps));
            kept.push(keeps);
        }
        self.unsynced.retain(|change| {
            let keeps = kept.pop().unwrap();
            if keeps {
                self.durable.apply(change);
            }
            !keeps
        });
    }

    pub fn rename(&mut self, from: &str, to: &str, condition: Condition<'_>) -> StoreResult<()> {
        let file = self.find(from)?;
        crate::world::check(condition, self.stat(to).ok())?;
        self.make_directories(to);
        self.change(Change::Rename(from.into(), to.into(), file));
        Ok(())
    }

    pub fn delete(&mut self, name: &str) {
        if self.find(name).is_ok() {
            self.change(Change::Unlink(name.into()));
        }
    }

    pub fn cut_power(&mut self, rng: &mut Rng) {
        // In quarters: some cuts keep nothing, and some all.
        let luck = rng.u8(..5);
        self.keep(|_| rng.u8(..4) < luck);
        self.unsynced.clear();
        for file in self.files.iter_mut().filter(|file| !file.is_linked) {
            file.is_linked = rng.u8(..4) < luck;
        }
        let Tree { files, directories } = &mut self.durable;
        let known = directories.clone();
        let is_reached = |name: &str| above(name).all(|directory| known.contains(directory));
        files.retain(|name, file| is_reached(name) && self.files[*file].is_linked);
        directories.retain(|name| is_reached(name));
        self.now = self.durable.clone();
        for File { bytes, synced, dropped, .. } in &mut self.files {
            dropped.drain(..).for_each(|range| bytes[range].fill(0));
            if *synced < bytes.len() {
                let torn = rng.usize(*synced..=bytes.len());
                match rng.u8(..4) {
                    0 => bytes.truncate(*synced),
                    1 => bytes.truncate(torn),
                    2 => bytes[torn..].fill(0),
                    _ => rng.fill(&mut bytes[*synced..torn]),
                }
            }
            *synced = bytes.len();
        }
    }
}
