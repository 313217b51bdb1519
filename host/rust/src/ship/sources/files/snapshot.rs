//! One look at the files that the sources lead to, and at all that lie beside them.

use super::disk::{self, File, Listed, Notices};
use super::ledger::{Inode, Version};
use super::sources::{Glob, Places, Sources};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stat {
    pub device: u64,
    pub inode: Inode,
    pub version: Version,
    pub is_deleted: bool,
}

/// Tells files apart within one run.
pub type FileId = (u64, Inode);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Written,
    Created,
    Deleted,
    Other,
}

#[derive(Clone)]
pub struct Found {
    pub path: PathBuf,
    pub stat: Stat,
    /// A source names it.
    pub is_covered: bool,
    /// Otherwise it is only held open, and `path` is the last name that it had.
    pub is_named: bool,
    pub held: Option<Arc<File>>,
}

impl Found {
    pub const fn id(&self) -> FileId {
        (self.stat.device, self.stat.inode)
    }

    /// When it was made or last written. A tool may have set its time of writing to any other.
    pub fn made(&self) -> u64 {
        let Version { modified, changed, .. } = self.stat.version;
        self.stat.inode.born.unwrap_or(changed).max(modified.min(changed))
    }
}

#[derive(Default)]
pub struct Snapshot {
    /// In the order of their paths.
    pub files: Vec<Found>,
    /// The places of those that are only held open.
    pub nameless: Vec<usize>,
    /// The other names of files, such as each hop of a source's links, and the name that counts.
    pub aliases: HashMap<PathBuf, PathBuf>,
    pub hops: HashMap<PathBuf, Vec<PathBuf>>,
    pub unreadable: BTreeMap<PathBuf, io::Error>,
    /// Some changes show only to another look.
    pub lacks_notices: bool,
}

impl Snapshot {
    /// `more` are directories to look in, beside those of the sources.
    pub fn take(sources: &Sources, more: &BTreeSet<PathBuf>, notices: &mut Notices) -> Self {
        let mut look = Look { sources, notices, snapshot: Self::default(), wanted: more.clone() };
        let plain =
            sources.rotated.iter().filter(|glob| glob.root == glob.text).map(|glob| &glob.text);
        look.wanted.extend(
            sources.files.iter().chain(plain).filter_map(|file| file.parent()).map(Into::into),
        );
        for glob in sources.globs.iter().chain(&sources.rotated) {
            look.walk(glob, &glob.root, &glob.start());
        }
        let mut done = BTreeSet::new();
        while let Some(directory) = look.wanted.pop_first() {
            if !done.contains(&directory) {
                look.scan(&directory);
                done.insert(directory);
            }
        }

        // Of the names of one file, a source's counts, and then one that is no link.
        let Self { files, aliases, hops, .. } = &mut look.snapshot;
        files.sort_unstable_by(|a, b| {
            let rank = |found: &Found| (!found.is_covered, hops.contains_key(&found.path));
            a.id().cmp(&b.id()).then_with(|| (rank(a), &a.path).cmp(&(rank(b), &b.path)))
        });
        files.dedup_by(|other, kept| {
            let is_same = other.id() == kept.id();
            if is_same {
                aliases.remove(&kept.path);
                aliases.insert(other.path.clone(), kept.path.clone());
            }
            is_same
        });
        look.snapshot.sort();
        look.snapshot
    }

    pub fn sort(&mut self) {
        self.files.sort_unstable_by(|a, b| {
            (a.path.as_os_str(), !a.is_named).cmp(&(b.path.as_os_str(), !b.is_named))
        });
        self.files.shrink_to_fit();
        self.nameless = (0..self.files.len()).filter(|file| !self.files[*file].is_named).collect();
    }

    /// The place of the first file whose path does not come before this one.
    pub fn place_of(&self, path: &Path) -> usize {
        self.files.partition_point(|found| found.path.as_os_str() < path.as_os_str())
    }

    /// The file that has this name.
    pub fn at(&self, path: &Path) -> Option<usize> {
        let path = self.aliases.get(path).map_or(path, PathBuf::as_path);
        let place = self.place_of(path);
        self.files
            .get(place)
            .is_some_and(|found| found.is_named && found.path == path)
            .then_some(place)
    }

    pub fn hides(&self, path: &Path) -> bool {
        !self.unreadable.is_empty()
            && path.ancestors().any(|path| self.unreadable.contains_key(path))
    }
}

struct Look<'a> {
    sources: &'a Sources,
    notices: &'a mut Notices,
    snapshot: Snapshot,
    /// The directories whose files count.
    wanted: BTreeSet<PathBuf>,
}

impl Look<'_> {
    fn note(&mut self, path: &Path, error: io::Error) {
        if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) {
            self.snapshot.unreadable.insert(path.into(), error);
        }
    }

    fn list(&mut self, directory: &Path) -> Vec<Listed> {
        // Where a directory is not there yet, the one above tells when it comes.
        let watched = directory.ancestors().take(2).any(|directory| self.notices.watch(directory));
        self.snapshot.lacks_notices |= !watched;
        disk::list(directory).map_err(|error| self.note(directory, error)).unwrap_or_default()
    }

    fn walk(&mut self, glob: &Glob, directory: &Path, places: &Places) {
        let (has_files, goes_deeper) = glob.reach(places);
        self.wanted.extend(has_files.then(|| directory.into()));
        let listed = if goes_deeper { self.list(directory) } else { Vec::new() };
        for entry in listed.iter().filter(|entry| entry.is_directory || entry.is_link) {
            let below = directory.join(&entry.name);
            if !self.sources.excludes(&below) {
                self.walk(glob, &below, &glob.after(places, &entry.name, entry.is_link));
            }
        }
    }

    /// A listing can miss a file that is being renamed, so it counts once the directory has held still.
    fn scan(&mut self, directory: &Path) {
        let before = self.snapshot.files.len();
        for _ in 0..3 {
            self.snapshot.files.truncate(before);
            let version = disk::directory_version(directory);
            for entry in self.list(directory).iter().filter(|entry| !entry.is_directory) {
                self.add(directory.join(&entry.name), entry.is_link);
            }
            if version == disk::directory_version(directory) {
                break;
            }
        }
        // A directory may let a file be opened, and not be listed.
        if self.snapshot.unreadable.contains_key(directory) {
            let named = self.sources.files.iter().filter(|file| file.parent() == Some(directory));
            named.for_each(|file| self.add(file.clone(), true));
        }
    }

    fn add(&mut self, path: PathBuf, is_link: bool) {
        let is_covered = self.sources.covers(&path);
        if !is_covered && self.sources.is_output(&path) {
            return;
        }
        let hops = std::iter::successors(Some(path.clone()), |link| {
            (is_link && is_covered).then(|| disk::link_target(link))?
        });
        for hop in hops.skip(1).take(40) {
            self.wanted.extend(hop.parent().map(Into::into));
            self.snapshot.aliases.insert(hop.clone(), path.clone());
            self.snapshot.hops.entry(path.clone()).or_default().push(hop);
        }
        match disk::stat(&path) {
            Ok(Some(stat)) => self.snapshot.files.push(Found {
                path,
                stat,
                is_covered,
                is_named: true,
                held: None,
            }),
            Err(error) if is_covered => self.note(&path, error),
            _ => {}
        }
    }
}
