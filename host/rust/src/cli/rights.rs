//! Who may read what a command writes to a disk: those whom `--mode` names, or else no more than may
//! read its source.

use crate::adapters::local::rights::{self, Inheritance, Rights, without_group};
use crate::cli::location::Location;
use crate::{Code, Result, lock};
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// Standard input, as a path.
pub const STDIN: &str = "/dev/stdin";

pub fn mode(text: &str) -> Result<u32, String> {
    let mode = u32::from_str_radix(text.strip_prefix("0o").unwrap_or(text), 8).ok();
    mode.filter(|mode| *mode <= 0o777 && mode & 0o400 != 0)
        .ok_or_else(|| "expected an octal mode that lets the owner read, such as 600 or 640".into())
}

/// The rights that a command's stores share.
#[derive(Clone)]
pub struct Privacy {
    pub rights: Arc<Mutex<Rights>>,
    umask: u32,
}

impl Privacy {
    /// To read the umask is to set it, so this comes before any thread.
    pub fn new() -> Self {
        let umask = rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
        rustix::process::umask(umask);
        Self { rights: Arc::default(), umask: umask.as_raw_mode() as _ }
    }

    /// Takes `--mode`, for output that goes to `location`.
    pub fn set(&self, mode: u32, location: &Location) -> Result<()> {
        if !matches!(location, Location::Local(_)) {
            let cause = "--mode is for a disk; a bucket's policy says who reads its objects";
            return Err(location.error(Code::BadArgument, cause));
        }
        *lock(&self.rights) =
            Rights { mode, is_exact: true, covers_directories: true, ..Rights::default() };
        Ok(())
    }

    /// For a copy of a file or directory, wherever that lies.
    pub fn of_copy(&self, path: &Path, found: &Metadata) -> io::Result<Rights> {
        let sticky = if found.is_dir() { found.mode() & 0o1000 } else { 0 };
        Ok(self.for_group(rights::plain_mode(path, found)? | sticky, found.gid()))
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
        let mut after = self.for_group(before.mode & allowed, found.gid());
        if before.group.is_some_and(|group| group != found.gid()) {
            let has_group_bits = allowed != without_group(allowed);
            after = match has_group_bits {
                true => self.for_group(without_group(after.mode), found.gid()),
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

    fn for_group(&self, mode: u32, group: u32) -> Rights {
        let has_group_readers = (mode ^ without_group(mode)) & 0o055 != 0;
        if !has_group_readers {
            return Rights { mode, ..Rights::default() };
        }
        let (mode, group) = (mode & !self.umask, Some(group));
        Rights { mode, is_exact: true, group, drops_acl: true, covers_directories: false }
    }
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
    let rights = as_shared_at(path, rights);
    match path.metadata().and_then(|found| rights::plain_mode(path, &found)) {
        Ok(mode) => Rights { mode: rights.mode & (without_group(mode) | 0o700), ..rights },
        Err(_) => rights,
    }
}
