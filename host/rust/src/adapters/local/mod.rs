//! A directory on a local filesystem.

pub(crate) mod acl;
mod append;
mod moving;
mod privacy;
pub(crate) mod rights;
mod shared;
pub(crate) mod system;

use crate::store::{
    Append, EntryKind, Fault, FileId, Metadata, Store, StoreError, StoreResult, Visit,
};
use crate::{interrupt, lock};
use rights::Rights;
use rustix::io::Errno;
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

const NAME_MAX: usize = 255;

/// Keeps files below a directory, with real syncs and a rename that never replaces.
#[derive(Debug)]
pub struct LocalStore {
    root: PathBuf,
    location: String,
    rights: Arc<Mutex<Rights>>,
    open: Mutex<HashMap<FileId, Arc<append::OpenFile>>>,
    files_opened: AtomicU64,
}

impl LocalStore {
    /// A store below `root`, which is created when something is first written.
    pub fn new(root: impl AsRef<Path>) -> Self {
        let given = root.as_ref();
        let (location, given) = match given.as_os_str().as_bytes() {
            b"" | b"." => (String::new(), Path::new(".")),
            _ => (given.to_string_lossy().into_owned(), given),
        };
        // Absolute, so that a later change of the working directory does not move the store.
        let root = std::path::absolute(given).unwrap_or_else(|_| given.into());
        Self {
            root,
            location,
            rights: Arc::default(),
            open: Mutex::default(),
            files_opened: 0.into(),
        }
    }

    /// The permissions of new files, before the umask; 0o666 by default. That covers the files and
    /// the state of sinks and checkpoints. Their owner can always read them.
    ///
    /// A file that overwrites another takes that one's mode, group and ACL. Where it cannot, it gets
    /// narrower rights, and a line on standard error says so.
    #[must_use]
    pub fn with_mode(self, mode: u32) -> Self {
        self.with_rights(Arc::new(Rights { mode: mode & 0o777, ..Rights::default() }.into()))
    }

    /// Whoever shares them may change them, for the files that are made from then on.
    pub(crate) fn with_rights(self, rights: Arc<Mutex<Rights>>) -> Self {
        Self { rights, ..self }
    }

    fn rights(&self) -> Rights {
        *lock(&self.rights)
    }

    fn create_file(&self, path: &Path) -> io::Result<File> {
        self.with_parent(path, || self.rights().create(|mode| system::create_new(path, mode)))
    }

    /// Checks the name itself too: a component is not trusted to stay below the root.
    fn path(&self, name: &str) -> StoreResult<PathBuf> {
        interrupt::check(Fault::Transient)?;
        if name.is_empty() {
            return Ok(self.root.clone());
        }
        for part in name.split('/') {
            if matches!(part, "" | "." | "..") || part.contains('\0') {
                return Err(StoreError::new(Fault::Invalid, "the name leaves the store's root"));
            }
            if part.len() > NAME_MAX {
                return Err(StoreError::new(Fault::Invalid, "a file name has at most 255 bytes"));
            }
        }
        let path = self.root.join(name);
        shared::refresh(&path);
        Ok(path)
    }

    /// Runs `make`, creating the directories above `path` if it needs them. Another writer may
    /// remove an empty one at any moment, hence the repeats.
    fn with_parent<T>(&self, path: &Path, make: impl Fn() -> io::Result<T>) -> io::Result<T> {
        for _ in 0..16 {
            match make() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                made => return made,
            }
            system::create_durable_directories(&self.root)?;
            match self.rights().create_directories(&self.root, parent(path)) {
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::NotFound | io::ErrorKind::AlreadyExists
                    ) => {}
                created => created?,
            }
        }
        make()
    }

    /// Returns the file, whose name is not durable yet.
    fn put_file(&self, path: &Path, bytes: &[u8]) -> io::Result<File> {
        let fill = |mut file: &File| file.write_all(bytes).and_then(|()| system::sync_data(file));
        // A file with no name leaves nothing behind a crash. Not every system has them.
        let unnamed = || self.rights().create(|mode| system::create_unnamed(parent(path), mode));
        if let Ok(file) = self.with_parent(path, unnamed) {
            fill(&file)?;
            match self.with_parent(path, || system::name_unnamed(&file, path)) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {}
                named => return named.map(|()| file),
            }
        }
        let temporary = system::temporary_name(path)?;
        let file = self.create_file(&temporary)?;
        let named = fill(&file).and_then(|()| {
            system::rename_no_replace(&temporary, path)
                .unwrap_or_else(|| fs::hard_link(&temporary, path))
        });
        let _ = fs::remove_file(temporary);
        named.map(|()| file)
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn failure(error: impl Into<io::Error>) -> StoreError {
    let error = error.into();
    let fault = match Errno::from_io_error(&error) {
        Some(Errno::NOENT) => Fault::NotFound,
        Some(Errno::EXIST) => Fault::Exists,
        Some(Errno::NOSPC | Errno::DQUOT) => Fault::NoSpace,
        Some(Errno::ACCESS | Errno::PERM) => Fault::Denied,
        Some(Errno::ROFS) => Fault::ReadOnly,
        Some(Errno::NAMETOOLONG | Errno::ILSEQ) => Fault::Invalid,
        Some(Errno::NOTDIR) => {
            return StoreError::new(Fault::Failed, "a parent of it is a file, not a directory");
        }
        Some(Errno::XDEV) => {
            return StoreError::new(Fault::Unsupported, "its staging is on another filesystem");
        }
        Some(Errno::OPNOTSUPP | Errno::NOSYS) => Fault::Unsupported,
        None if error.kind() == io::ErrorKind::PermissionDenied => Fault::Denied,
        _ => Fault::Failed,
    };
    StoreError::new(fault, &error.to_string())
}

fn describe(found: &fs::Metadata) -> Metadata {
    let kind = match found.file_type() {
        kind if kind.is_file() => EntryKind::Object,
        kind if kind.is_dir() => EntryKind::Directory,
        _ => EntryKind::Other,
    };
    // The change time moves with every write, and unlike the modification time cannot be set back.
    let version = format!(
        "{:x}-{:x}-{:x}.{:x}",
        found.ino(),
        found.size(),
        found.ctime(),
        found.ctime_nsec()
    );
    let mut metadata = Metadata::new(kind, found.size()).with_version(&version);
    metadata.modified = found.modified().ok().and_then(super::milliseconds);
    metadata
}

/// Fills `buffer` from `offset`, unless the file ends first.
fn read_fully(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
    let mut count = 0;
    while count < buffer.len() {
        match file.read_at(&mut buffer[count..], offset + count as u64) {
            Ok(0) => break,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            read => count += read?,
        }
    }
    Ok(count)
}

impl Store for LocalStore {
    fn put(&self, name: &str, bytes: &[u8]) -> StoreResult<()> {
        let path = self.path(name)?;
        let mut directories = path.ancestors().skip(1).take(name.split('/').count());
        // A directory that can never be synced must refuse the file, and not leave it in doubt.
        for directory in directories.clone() {
            match system::open_directory(directory) {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    return Err(failure(error));
                }
                _ => {}
            }
        }
        let file = self.put_file(&path, bytes).map_err(failure)?;
        // The file is in place, so a failure from here on leaves it unknown whether it will last.
        let unknown = |error: io::Error| StoreError::new(Fault::OutcomeUnknown, &error.to_string());
        // Its count of links is part of the file. A name of a file that counts none is dropped.
        system::sync_if_possible(&file).map_err(unknown)?;
        directories.try_for_each(system::sync_directory).map_err(unknown)
    }

    fn read(&self, name: &str, offset: u64, buffer: &mut [u8]) -> StoreResult<usize> {
        system::open_plain(&self.path(name)?)
            .and_then(|file| read_fully(&file, offset, buffer))
            .map_err(failure)
    }

    fn stat(&self, name: &str) -> StoreResult<Metadata> {
        fs::symlink_metadata(self.path(name)?).map(|found| describe(&found)).map_err(failure)
    }

    fn list(&self, directory: &str, prefix: &str, visit: &mut Visit<'_>) -> StoreResult<()> {
        let entries = match fs::read_dir(self.path(directory)?) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            entries => entries.map_err(failure)?,
        };
        for entry in entries {
            let entry = entry.map_err(failure)?;
            let own = entry.file_name();
            if !own.as_bytes().starts_with(prefix.as_bytes()) {
                continue;
            }
            // It is listed, so a cache may be what calls it missing.
            let found = entry.metadata().or_else(|_| {
                shared::refresh(&entry.path());
                entry.metadata()
            });
            match (found, own.to_str()) {
                (Err(error), _) if error.kind() == io::ErrorKind::NotFound => {}
                (Ok(found), Some(text)) if found.is_symlink() && moving::is_gate(&own) => {
                    let mut gate = describe(&found);
                    gate.kind = EntryKind::Object;
                    visit(text, &gate)
                }
                (found, Some(own)) => visit(own, &describe(&found.map_err(failure)?)),
                (_, None) => visit(&own.to_string_lossy(), &Metadata::new(EntryKind::Other, 0)),
            }
        }
        Ok(())
    }

    fn delete(&self, name: &str) -> StoreResult<()> {
        moving::remove(&self.path(name)?).map_err(failure)
    }

    fn as_append(&self) -> Option<&dyn Append> {
        Some(self)
    }

    fn location(&self) -> &str {
        &self.location
    }
}
