//! Who may read what is copied or shipped to a disk: those whom a mode names, or else no more than may
//! read its source.

use super::Location;
use crate::adapters::local::rights::{self, Inheritance, Rights, without_group};
use crate::{Code, Result, lock};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// Standard input, as a path.
pub const STDIN: &str = "/dev/stdin";

pub const fn is_usable_mode(mode: u32) -> bool {
    mode <= 0o777 && mode & 0o400 != 0
}

/// The rights that the stores of one job share.
#[derive(Clone, Default)]
pub struct Privacy {
    pub rights: Arc<Mutex<Rights>>,
}

impl Privacy {
    /// Takes a mode that the user gave, for output that goes to `location`.
    pub fn set(&self, mode: u32, location: &Location) -> Result<()> {
        if !is_usable_mode(mode) {
            let cause =
                "a mode lets the owner read, and is at most 777 in octal, such as 600 or 640";
            return Err(location.error(Code::BadArgument, cause));
        }
        if !matches!(location, Location::Local(_)) {
            let cause = "--mode is for a disk; a bucket's policy says who reads its objects";
            return Err(location.error(Code::BadArgument, cause));
        }
        *lock(&self.rights) =
            Rights { mode, is_exact: true, covers_directories: true, ..Rights::default() };
        Ok(())
    }

    /// The rights so far, less what the file `found` denies, or a directory that only its `path` leads
    /// through. `None` if that takes nothing away.
    pub fn narrowed_to(&self, path: &Path, found: &Metadata, output: &Location) -> Option<Rights> {
        let Location::Local(_) = output else { return None };
        let output = Path::new("/").join(output.parts().ok()?.iter().collect::<PathBuf>());
        let source = path.canonicalize().unwrap_or_else(|_| path.into());
        let mut mode = rights::plain_mode(&source, found).unwrap_or(found.mode());
        for directory in rights::closed_directories(&source, &output) {
            let group_enters = directory.gid() == found.gid() && directory.mode() & 0o010 != 0;
            mode &= if group_enters { 0o770 } else { 0o700 };
        }
        // The output is ours to write, so only the right to read is passed on.
        let readers = mode & 0o044;
        let allowed = 0o600 | readers | readers >> 1;

        let before = *lock(&self.rights);
        let mut after = for_group(before.mode & allowed, found.gid());
        if before.group.is_some_and(|group| group != found.gid()) {
            let has_group_bits = allowed != without_group(allowed);
            after = match has_group_bits {
                true => for_group(without_group(after.mode), found.gid()),
                false => Rights { mode: before.mode & allowed, ..before },
            };
        }
        let is_narrower = (after.mode, after.group) != (before.mode, before.group);
        (is_narrower && allowed != 0o666).then_some(Rights { covers_directories: true, ..after })
    }

    pub fn apply(&self, rights: Rights) {
        *lock(&self.rights) = rights;
    }

    /// Narrows the rights to those of `source`, if that is a regular file with a name.
    pub fn follow(&self, source: &Path, output: &Location) {
        let found = source.metadata().ok().filter(|found| found.is_file() && found.nlink() > 0);
        if let Some(narrower) = found.and_then(|found| self.narrowed_to(source, &found, output)) {
            self.apply(narrower);
        }
    }
}

/// For a new file with this mode, less the umask, whose middle bits are meant for `group`.
pub fn for_group(mode: u32, group: u32) -> Rights {
    let has_group_readers = (mode ^ without_group(mode)) & 0o055 != 0;
    if !has_group_readers {
        return Rights { mode, ..Rights::default() };
    }
    Rights {
        mode: mode & !umask(),
        is_exact: true,
        group: Some(group),
        drops_acl: true,
        covers_directories: false,
    }
}

/// Only Linux tells it. Elsewhere, to read it is to set it: a file that another thread makes in that
/// moment is private, and never more open.
fn umask() -> u32 {
    static READING: Mutex<()> = Mutex::new(());
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let told = status.lines().find_map(|line| line.strip_prefix("Umask:"));
    if let Some(mask) = told.and_then(|text| u32::from_str_radix(text.trim(), 8).ok()) {
        return mask;
    }
    let _alone = lock(&READING);
    let mask = rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
    rustix::process::umask(mask);
    mask.as_raw_mode() as _
}

/// For a copy at `path`. A directory that gives new files a group or an ACL is meant to share them so.
pub fn as_shared_at(path: &Path, rights: Rights) -> Rights {
    match std::path::absolute(path).ok().as_deref().and_then(Inheritance::for_new) {
        Some((_, inherited)) if inherited != Inheritance::default() => {
            Rights { mode: rights.mode, ..Rights::default() }
        }
        _ => rights,
    }
}

/// For a stream to `target`. Its resume records hold checksums of its bytes, so they too are no more
/// open than a file that is there.
pub fn rights_for(target: &Location, rights: Rights) -> Rights {
    let Location::Local(path) = target else { return rights };
    match path.metadata().and_then(|found| rights::plain_mode(path, &found)) {
        Ok(mode) => Rights { mode: rights.mode & (without_group(mode) | 0o700), ..rights },
        Err(_) => rights,
    }
}
