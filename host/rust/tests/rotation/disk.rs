//! A disk in memory, in place of the source's own. Before each call on it, the loggers may move.

#[path = "logger.rs"]
pub mod logger;

use super::ledger::{Inode, Version};
use super::snapshot::{Change, Stat};
use crate::lock;
use fastrand::Rng;
use logger::Logger;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub struct Node {
    pub bytes: Vec<u8>,
    pub stat: Stat,
}

pub type Shared = Arc<Mutex<Node>>;

#[derive(Default)]
pub struct Disk {
    pub now: Duration,
    /// Times are stored in steps of this many nanoseconds.
    pub tick: u64,
    pub keeps_birth: bool,
    pub gives_notices: bool,
    pub descriptors: u64,
    pub names: BTreeMap<PathBuf, Shared>,
    deleted: Vec<Shared>,
    last_inode: u64,
    renames: u64,
    watched: BTreeSet<PathBuf>,
    notices: Vec<(Change, PathBuf)>,
    pub story: Vec<String>,
}

impl Disk {
    fn stamp(&self) -> u64 {
        self.now.as_nanos() as u64 / self.tick * self.tick
    }

    pub fn tell(&mut self, words: String) {
        self.story.push(format!("{:9.3} {words}", self.now.as_secs_f64() % 10_000.0));
    }

    fn notice(&mut self, change: Change, path: &Path) {
        self.renames += u64::from(change != Change::Written);
        if self.watched.contains(path.parent().unwrap()) {
            self.notices.push((change, path.into()));
        }
    }

    /// As on ext4, the number of a deleted file is used again once nobody has that open.
    pub fn open_or_create(&mut self, path: &Path) -> Shared {
        if let Some(node) = self.names.get(path) {
            return node.clone();
        }
        let closed = self.deleted.iter().position(|node| {
            Arc::strong_count(node) == 1 && lock(node).stat.inode.born != Some(self.stamp())
        });
        let reused = closed.map(|at| lock(&self.deleted.remove(at)).stat.inode.number);
        self.last_inode += 1;
        let (number, now) = (reused.unwrap_or(self.last_inode), self.stamp());
        let inode = Inode { number, born: self.keeps_birth.then_some(now) };
        let version = Version { size: 0, modified: now, changed: now };
        let stat = Stat { device: 1, inode, version, is_deleted: false };
        let node = Arc::new(Mutex::new(Node { bytes: Vec::new(), stat }));
        self.names.insert(path.into(), node.clone());
        self.notice(Change::Created, path);
        node
    }

    pub fn edit(&mut self, node: &Shared, change: impl FnOnce(&mut Vec<u8>)) {
        let (mut own, now) = (lock(node), self.stamp());
        change(&mut own.bytes);
        own.stat.version = Version { size: own.bytes.len() as u64, modified: now, changed: now };
        let name = self.names.iter().find(|(_, named)| Arc::ptr_eq(named, node));
        if let Some(name) = name.map(|(name, _)| name.clone()) {
            self.notice(Change::Written, &name);
        }
    }

    pub fn set_time(&self, node: &Shared, modified: u64) {
        let version = &mut lock(node).stat.version;
        (version.modified, version.changed) = (modified, self.stamp());
    }

    pub fn rename(&mut self, from: &Path, to: &Path) {
        let Some(node) = self.names.remove(from) else { return };
        self.delete(to);
        lock(&node).stat.version.changed = self.stamp();
        self.names.insert(to.into(), node);
        [from, to].into_iter().for_each(|path| self.notice(Change::Other, path));
    }

    pub fn delete(&mut self, path: &Path) {
        let Some(node) = self.names.remove(path) else { return };
        {
            let stat = &mut lock(&node).stat;
            (stat.is_deleted, stat.version.changed) = (true, self.stamp());
        }
        self.deleted.push(node);
        self.notice(Change::Deleted, path);
    }
}

#[derive(Default)]
pub struct World {
    pub disk: Disk,
    pub loggers: Vec<Logger>,
    pub rng: Rng,
    /// One call in so many lets a logger move first.
    pub calm: u32,
    /// A file that is deleted after so many more calls.
    pub doomed: Option<(usize, PathBuf)>,
}

impl World {
    /// Lets time go by, and the loggers do all that is due in it.
    pub fn pass(&mut self, time: Duration) {
        let end = self.disk.now + time;
        while let Some(logger) = self
            .loggers
            .iter_mut()
            .filter(|logger| logger.wakes <= end)
            .min_by_key(|logger| logger.wakes)
        {
            self.disk.now = self.disk.now.max(logger.wakes);
            logger.step(&mut self.disk, &mut self.rng);
        }
        self.disk.now = end;
    }
}

thread_local!(static WORLD: RefCell<World> = RefCell::default());

pub fn world<T>(act: impl FnOnce(&mut World) -> T) -> T {
    WORLD.with_borrow_mut(act)
}

fn call<T>(act: impl FnOnce(&mut Disk) -> T) -> T {
    world(|world| {
        world.pass(Duration::from_micros(20));
        match world.doomed.take() {
            Some((0, path)) => world.disk.delete(&path),
            Some((calls, path)) => world.doomed = Some((calls - 1, path)),
            None => {}
        }
        if world.rng.u32(..world.calm) == 0 {
            let at = world.rng.usize(..world.loggers.len());
            for _ in 0..world.rng.usize(1..4) {
                world.loggers[at].step(&mut world.disk, &mut world.rng);
            }
        }
        act(&mut world.disk)
    })
}

pub fn now() -> Duration {
    world(|world| world.disk.now)
}

pub fn descriptor_limit() -> u64 {
    world(|world| world.disk.descriptors)
}

pub struct Listed {
    pub name: OsString,
    pub is_directory: bool,
    pub is_link: bool,
}

pub fn list(directory: &Path) -> io::Result<Vec<Listed>> {
    let below = |path: &PathBuf| {
        let rest = path.strip_prefix(directory).ok()?;
        Some((rest.iter().next()?.to_owned(), rest.iter().count() > 1))
    };
    let names: BTreeSet<_> = call(|disk| disk.names.keys().filter_map(below).collect());
    Ok(names
        .into_iter()
        .map(|(name, is_directory)| Listed { name, is_directory, is_link: false })
        .collect())
}

pub fn directory_version(_: &Path) -> Option<u64> {
    call(|disk| Some(disk.renames))
}

pub fn stat(path: &Path) -> io::Result<Option<Stat>> {
    File::open(path).map(|file| Some(lock(&file.0).stat))
}

pub const fn link_target(_: &Path) -> Option<PathBuf> {
    None
}

pub struct File(Shared);

impl File {
    pub fn open(path: &Path) -> io::Result<Self> {
        call(|disk| disk.names.get(path).cloned().map(Self).ok_or(io::ErrorKind::NotFound.into()))
    }

    pub const fn metadata(&self) -> Option<std::fs::Metadata> {
        None
    }

    pub fn stat(&self) -> io::Result<Stat> {
        call(|_| Ok(lock(&self.0).stat))
    }

    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        call(|_| {
            io::Read::read(
                &mut lock(&self.0).bytes.get(offset as usize..).unwrap_or_default(),
                buffer,
            )
        })
    }

    pub const fn sync(&self, _: bool) -> io::Result<()> {
        Ok(())
    }
}

pub struct Notices;

impl Default for Notices {
    fn default() -> Self {
        world(|world| (world.disk.watched, world.disk.notices) = Default::default());
        Self
    }
}

impl Notices {
    pub fn watch(&mut self, directory: &Path) -> bool {
        call(|disk| {
            disk.watched.extend(disk.gives_notices.then(|| directory.into()));
            disk.gives_notices
        })
    }

    pub fn take(&mut self) -> Vec<(Change, PathBuf)> {
        call(|disk| std::mem::take(&mut disk.notices))
    }
}
