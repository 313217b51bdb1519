//! The mode and the time of a tree's file on a disk, where they are not a new file's to get.

use super::kept::Kept;
use crate::adapters::local::acl;
use crate::adapters::local::rights::without_group;
use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

/// Those bits of `mode` that are for a class of users who cannot read a file with the mode `kept`.
pub const fn for_strangers(mode: u32, kept: Kept) -> u32 {
    let shut_out = !kept.mode & mode & 0o044;
    mode & (shut_out | shut_out >> 1 | shut_out >> 2)
}

/// Before an overwrite, since the new file takes the old one's mode: shuts out those who cannot read the
/// source. `group` is the one that a new file would get for its readers.
pub fn narrow(path: &Path, kept: Kept, group: Option<u32>) -> io::Result<()> {
    let Some(found) = path.symlink_metadata().ok().filter(Metadata::is_file) else {
        return Ok(());
    };
    let before = found.mode() & 0o7777;
    let mut mode = before & !for_strangers(before, kept);
    if group.is_some_and(|group| group != found.gid()) {
        mode = without_group(mode);
    }
    if mode == before { Ok(()) } else { set_if_ours(path, mode) }
}

/// Gives a published file its time, and with `restores_mode` the mode that its backup has kept.
pub fn finish(path: &Path, kept: Kept, restores_mode: bool) -> io::Result<()> {
    let found = path.symlink_metadata()?;
    // Its other names may lie outside the destination.
    if !found.is_file() || found.nlink() > 1 {
        return Ok(());
    }
    kept.set_time(path)?;
    if !restores_mode {
        return Ok(());
    }

    let mut mode = kept.permissions() & 0o777;
    // Another group gets no rights of its own.
    if kept.group != Some(found.gid()) {
        mode = without_group(mode);
    }
    // With an ACL, the middle bits are a mask for all whom that names.
    if acl::read(path)?.is_some() {
        mode &= found.mode() | 0o707;
    }
    if found.mode() & 0o777 == mode { Ok(()) } else { set_if_ours(path, mode) }
}

fn set_if_ours(path: &Path, mode: u32) -> io::Result<()> {
    match fs::set_permissions(path, Permissions::from_mode(mode)) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        set => set,
    }
}
