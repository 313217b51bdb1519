//! The mode and the time of a tree's file on a disk, where they are not a new file's to get.

use super::kept::Kept;
use crate::adapters::local::rights::without_group;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

/// Those bits of `mode` that are for a class of users who cannot read a file with the mode `kept`.
pub const fn for_strangers(mode: u32, kept: Kept) -> u32 {
    let shut_out = !kept.mode & mode & 0o044;
    mode & (shut_out | shut_out >> 1 | shut_out >> 2)
}

/// Before an overwrite, since the new file takes the old one's mode: shuts out those who cannot read the source.
pub fn narrow(path: &Path, kept: Kept) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_file() && for_strangers(found.mode(), kept) != 0 => {
            let mode = found.mode() & 0o7777 & !for_strangers(found.mode(), kept);
            set_if_ours(path, mode)
        }
        _ => Ok(()),
    }
}

/// Gives a file that was there the mode that its backup has kept. A group that is another gets no rights of its own.
pub fn restore(path: &Path, kept: Kept) -> io::Result<()> {
    let found = path.symlink_metadata()?;
    let has_group = kept.group == Some(found.gid());
    let mode =
        if has_group { kept.permissions() } else { without_group(kept.permissions()) } & 0o777;
    if !found.is_file() || found.mode() & 0o777 == mode { Ok(()) } else { set_if_ours(path, mode) }
}

fn set_if_ours(path: &Path, mode: u32) -> io::Result<()> {
    match fs::set_permissions(path, Permissions::from_mode(mode)) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        set => set,
    }
}
