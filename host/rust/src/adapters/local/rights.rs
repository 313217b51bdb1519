//! The permissions that new files and directories get.

use super::acl::{self, Acl};
use super::{parent, system};
use onceward_core::format::is_our_directory;
use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, chown, fchown};
use std::path::Path;

pub const STICKY: u32 = 0o1000;
const SET_GROUP: u32 = 0o2000;

/// Who may use a new file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rights {
    pub mode: u32,
    /// Whether the mode holds whatever the umask is.
    pub is_exact: bool,
    /// The group that the mode's middle bits are meant for. Where we cannot give it, no group has them.
    pub group: Option<u32>,
    /// Whether those whom a directory's default ACL names are left out.
    pub drops_acl: bool,
    /// Whether new directories are closed to those who cannot read the files.
    pub covers_directories: bool,
}

impl Default for Rights {
    fn default() -> Self {
        Self {
            mode: 0o666,
            is_exact: false,
            group: None,
            drops_acl: false,
            covers_directories: false,
        }
    }
}

/// The mode without what its group has, or lacks, beyond everyone else.
pub const fn without_group(mode: u32) -> u32 {
    let common = mode & (mode >> 3) & 0o7;
    (mode & !0o77) | common << 3 | common
}

/// A file's mode, as far as it holds for a file with another ACL.
pub fn plain_mode(path: &Path, found: &Metadata) -> io::Result<u32> {
    Ok(match acl::read(path)? {
        Some(acl) => (found.mode() & 0o700) | (acl.common_bits() * 0o11),
        None => found.mode() & 0o777,
    })
}

/// The directories above `path` that not everyone may enter, unless they are above `other` too.
pub fn closed_directories(path: &Path, other: &Path) -> Vec<Metadata> {
    let own = path.ancestors().skip(1).take_while(|directory| !other.starts_with(directory));
    let found = own.filter_map(|directory| directory.metadata().ok());
    found.filter(|directory| directory.mode() & 0o001 == 0).collect()
}

/// What a directory gives to the files that are made in it.
#[derive(Default, PartialEq, Eq)]
pub struct Inheritance {
    group: Option<u32>,
    acl: Option<Acl>,
}

impl Inheritance {
    /// For a new file at `path`: the nearest directory above it that exists, and what that passes on.
    pub fn for_new(path: &Path) -> Option<(&Path, Self)> {
        let mut above = path.ancestors().skip(1);
        let (directory, found) = above.find_map(|each| Some((each, each.metadata().ok()?)))?;
        let group = (found.mode() & SET_GROUP != 0).then(|| found.gid());
        Some((directory, Self { group, acl: acl::read_default(directory).ok()? }))
    }
}

impl Rights {
    /// Makes a file with `open`, which takes the mode. At no time is the file more open than asked for.
    pub(super) fn create(&self, open: impl FnOnce(u32) -> io::Result<File>) -> io::Result<File> {
        // Its owner must read it back.
        let mode = self.mode | 0o400;
        if !self.is_exact {
            return open(mode);
        }
        let file = open(mode & 0o700)?;
        self.widen(&file, mode);
        Ok(file)
    }

    /// Where the filesystem has no permissions, or refuses these, the file stays as it is.
    fn widen(&self, file: &File, mode: u32) {
        let has_group = self.group.is_none_or(|group| fchown(file, None, Some(group)).is_ok());
        let has_no_others = !self.drops_acl || acl::write(file, None).is_ok();
        let mode = if has_group && has_no_others { mode } else { without_group(mode) };
        let _ = file.set_permissions(Permissions::from_mode(mode));
    }

    /// Makes a directory with this mode, and all rights for its owner.
    pub fn create_directory(&self, path: &Path) -> io::Result<()> {
        let mode = self.mode | 0o700;
        if !self.is_exact {
            return DirBuilder::new().mode(mode).create(path);
        }
        DirBuilder::new().mode(0o700).create(path)?;
        self.open_directory(path)
    }

    /// Gives a directory that is still private this mode, and all rights for its owner.
    pub fn open_directory(&self, path: &Path) -> io::Result<()> {
        let directory = File::open(path)?;
        let inherited = directory.metadata()?.mode() & SET_GROUP;
        self.widen(&directory, self.mode | 0o700 | inherited);
        Ok(())
    }

    /// Makes the directories from below `root` down to `path`.
    pub(super) fn create_directories(&self, root: &Path, path: &Path) -> io::Result<()> {
        let Ok(below) = path.strip_prefix(root) else { return Ok(()) };
        if below.as_os_str().is_empty() || path.is_dir() {
            return Ok(());
        }
        self.create_directories(root, parent(path))?;
        let above = parent(path).metadata()?;
        let readers = self.mode & 0o044;
        let mode = if self.covers_directories { self.mode | readers >> 2 } else { 0o777 };
        let created = match self.covers_directories {
            _ if is_shared(below, &above) => create_like(path, &above),
            true => Self { mode, ..*self }.create_directory(path),
            false => fs::create_dir(path),
        };
        created.or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })
    }
}

/// Whether all who may write in the directory `above` may need this one, a name from the store's root.
fn is_shared(name: &Path, above: &Metadata) -> bool {
    let is_for_all = name.file_name().and_then(OsStr::to_str).is_some_and(is_our_directory);
    // Where users cannot remove each other's files, they must not add to each other's state.
    let is_unnamed_writer =
        name.iter().any(|part| part == ".onceward-batches") && above.mode() & STICKY == 0;
    let has_other_writers = above.mode() & 0o022 != 0 || above.uid() != system::user();
    (is_for_all || is_unnamed_writer) && has_other_writers
}

/// Makes a directory as open as the one `above`. It gets its name last, so that no crash leaves a closed one.
fn create_like(path: &Path, above: &Metadata) -> io::Result<()> {
    let temporary = system::temporary_name(path)?;
    DirBuilder::new().mode(0o700).create(&temporary)?;
    let has_group = chown(&temporary, None, Some(above.gid())).is_ok();
    let has_owner = chown(&temporary, Some(above.uid()), None).is_ok();
    let mode = above.mode() & 0o3777 | 0o700;
    let acl = acl::read(parent(path)).ok().flatten();
    // This stays where there are no ACLs.
    let plain = if has_group && acl.is_none() { mode } else { without_group(mode) };
    let acl = if has_group && has_owner { acl } else { Some(Acl::naming_owners(above, acl)) };
    if let Ok(directory) = File::open(&temporary) {
        let _ = acl::write(&directory, None);
        let _ = directory.set_permissions(Permissions::from_mode(plain));
        let _ = acl::write(&directory, acl.as_ref());
    }
    fs::rename(&temporary, path).inspect_err(|_| drop(fs::remove_dir(&temporary)))
}
