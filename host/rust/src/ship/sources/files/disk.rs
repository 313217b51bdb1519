//! All that the source asks of the operating system. The rotation simulator stands in for this file.

use super::ledger::{Inode, Version};
use super::snapshot::{Change, Stat};
use std::ffi::OsString;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant, UNIX_EPOCH};

/// Since 1970, by a clock that never steps.
pub fn now() -> Duration {
    static START: LazyLock<(Duration, Instant)> = LazyLock::new(|| (crate::now(), Instant::now()));
    START.0 + START.1.elapsed()
}

pub fn descriptor_limit() -> u64 {
    rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX)
}

pub struct Listed {
    pub name: OsString,
    pub is_directory: bool,
    pub is_link: bool,
}

pub fn list(directory: &Path) -> io::Result<Vec<Listed>> {
    let listed = |entry: std::fs::DirEntry| {
        let kind = entry.file_type().ok();
        let is_directory = kind.is_some_and(|kind| kind.is_dir());
        Listed {
            name: entry.file_name(),
            is_directory,
            is_link: kind.is_some_and(|kind| kind.is_symlink()),
        }
    };
    std::fs::read_dir(directory)?.map(|entry| entry.map(listed)).collect()
}

/// `None` for anything but a regular file.
pub fn stat(path: &Path) -> io::Result<Option<Stat>> {
    crate::pulse::beat();
    path.metadata().map(|found| found.is_file().then(|| stat_of(&found)))
}

/// It changes whenever a name in the directory does.
pub fn directory_version(path: &Path) -> Option<Version> {
    path.metadata().ok().map(|found| stat_of(&found).version)
}

fn stat_of(found: &Metadata) -> Stat {
    let nanoseconds = |seconds: i64, part: i64| {
        seconds.saturating_mul(1_000_000_000).saturating_add(part).max(0) as u64
    };
    let born = found.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    Stat {
        device: found.dev(),
        inode: Inode { number: found.ino(), born: born.map(|born| born.as_nanos() as u64) },
        version: Version {
            size: found.len(),
            modified: nanoseconds(found.mtime(), found.mtime_nsec()),
            changed: nanoseconds(found.ctime(), found.ctime_nsec()),
        },
        is_deleted: found.nlink() == 0,
    }
}

/// Where a link points, with the directories on the way resolved.
pub fn link_target(path: &Path) -> Option<PathBuf> {
    let target = path.parent()?.join(path.read_link().ok()?);
    Some(target.parent()?.canonicalize().ok()?.join(target.file_name()?))
}

pub struct File(std::fs::File);

impl File {
    /// It does not wait, even if a pipe has taken the name.
    pub fn open(path: &Path) -> io::Result<Self> {
        std::fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).map(Self)
    }

    pub fn metadata(&self) -> Option<Metadata> {
        self.0.metadata().ok()
    }

    pub fn stat(&self) -> io::Result<Stat> {
        self.0.metadata().map(|found| stat_of(&found))
    }

    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        crate::pulse::beat();
        self.0.read_at(buffer, offset)
    }

    /// Makes its bytes durable, or those of its whole filesystem.
    pub fn sync(&self, whole_filesystem: bool) -> io::Result<()> {
        match whole_filesystem {
            #[cfg(target_os = "linux")]
            true => Ok(rustix::fs::syncfs(&self.0)?),
            #[cfg(not(target_os = "linux"))]
            true => Ok(rustix::fs::sync()),
            false => self.0.sync_data(),
        }
    }
}

/// The kernel's word on what has changed in some directories. Only Linux gives it here.
#[derive(Default)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub struct Notices {
    queue: Option<std::os::fd::OwnedFd>,
    directories: std::collections::HashMap<i32, PathBuf>,
}

#[cfg(not(target_os = "linux"))]
impl Notices {
    pub fn watch(&mut self, _: &Path) -> bool {
        false
    }

    pub fn take(&mut self) -> Vec<(Change, PathBuf)> {
        Vec::new()
    }
}

#[cfg(target_os = "linux")]
impl Notices {
    /// Says whether changes in the directory will be told.
    pub fn watch(&mut self, directory: &Path) -> bool {
        use rustix::fs::inotify::{CreateFlags, WatchFlags as On, add_watch, init};
        self.queue =
            self.queue.take().or_else(|| init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).ok());
        let changes = On::CREATE | On::DELETE | On::MOVE | On::MODIFY | On::MOVE_SELF;
        let watch = self.queue.as_ref().and_then(|queue| add_watch(queue, directory, changes).ok());
        watch.inspect(|watch| _ = self.directories.insert(*watch, directory.into())).is_some()
    }

    pub fn take(&mut self) -> Vec<(Change, PathBuf)> {
        use rustix::fs::inotify::{ReadFlags, Reader};
        use std::os::unix::ffi::OsStrExt;
        let (mut changes, mut buffer) = (Vec::new(), [std::mem::MaybeUninit::uninit(); 16 << 10]);
        let Some(queue) = &self.queue else { return changes };
        let mut reader = Reader::new(queue, &mut buffer);
        // Busy writers could keep the queue from ever being empty.
        while (changes.len() < 1 << 14 || !reader.is_buffer_empty())
            && let Ok(event) = reader.next()
        {
            let name =
                std::ffi::OsStr::from_bytes(event.file_name().unwrap_or_default().to_bytes());
            let path = self.directories.get(&event.wd()).map(|directory| directory.join(name));
            let change = match event.events() {
                ReadFlags::MODIFY => Change::Written,
                ReadFlags::CREATE => Change::Created,
                ReadFlags::DELETE => Change::Deleted,
                _ => Change::Other,
            };
            if event.events() == ReadFlags::IGNORED {
                self.directories.remove(&event.wd());
            }
            changes.push((change, path.unwrap_or_default()));
        }
        changes
    }
}
