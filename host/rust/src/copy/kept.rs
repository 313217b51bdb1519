//! What a copy keeps of a file beside its bytes: its kind, its mode and its time.

use crate::adapters::local::rights::{self, Rights, STICKY, without_group};
use crate::location::privacy::for_group;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT};
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

const KIND: u32 = 0o170_000;
const LINK: u32 = 0o120_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kept {
    /// With the bits of its kind. Setuid and setgid are left out, since no owner is kept.
    pub mode: u32,
    /// Its group, if the mode gives that other rights than everyone has.
    pub group: Option<u32>,
    pub modified: Option<Timespec>,
}

impl Kept {
    pub fn of(path: &Path, found: &Metadata) -> io::Result<Self> {
        let rights = if found.is_symlink() { 0o777 } else { rights::plain_mode(path, found)? };
        let sticky = if found.is_dir() { found.mode() & STICKY } else { 0 };
        Ok(Self {
            mode: found.mode() & KIND | sticky | rights,
            group: (rights != without_group(rights)).then(|| found.gid()),
            modified: Some(Timespec { tv_sec: found.mtime(), tv_nsec: found.mtime_nsec() as _ }),
        })
    }

    pub const fn is_link(self) -> bool {
        self.mode & KIND == LINK
    }

    pub const fn permissions(self) -> u32 {
        self.mode & (STICKY | 0o777)
    }

    /// Whether it gives anyone but the owner a right that `other` does not.
    #[cfg(feature = "s3")]
    pub fn is_more_open_than(self, other: Self) -> bool {
        let is_other_group = self.group.is_some() && self.group != other.group;
        let allowed = if is_other_group { without_group(other.mode) } else { other.mode };
        self.mode & !allowed & 0o077 != 0
    }

    /// With no group to give them to, the middle bits allow no more than the last.
    const fn mode_of_copy(self) -> u32 {
        match self.group {
            Some(_) => self.permissions(),
            None => without_group(self.permissions()),
        }
    }

    /// For a new file, as `cp` makes it: less the umask.
    pub fn rights(self) -> Rights {
        for_group(self.mode_of_copy(), self.group.unwrap_or_default())
    }

    /// For one that comes back from a backup, whatever the umask is.
    pub fn exact_rights(self) -> Rights {
        Rights {
            mode: self.mode_of_copy(),
            is_exact: true,
            group: self.group,
            drops_acl: true,
            covers_directories: false,
        }
    }

    /// Gives the time to what is at `path`, and not to what a link there leads to. It sets none that is
    /// right already, and so needs no right to.
    pub fn set_time(self, path: &Path) -> io::Result<()> {
        let Some(modified) = self.modified else { return Ok(()) };
        let found = path.symlink_metadata()?;
        if (found.mtime(), found.mtime_nsec()) == (modified.tv_sec, modified.tv_nsec as _) {
            return Ok(());
        }
        let last_access = Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT };
        let times = Timestamps { last_access, last_modification: modified };
        match rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW) {
            // It is another user's, or its filesystem keeps no times.
            Err(rustix::io::Errno::PERM | rustix::io::Errno::OPNOTSUPP) => Ok(()),
            set => Ok(set?),
        }
    }
}
