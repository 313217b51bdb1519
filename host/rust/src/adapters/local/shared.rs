//! Filesystems that other machines write too. The kernel caches their names, even the missing ones,
//! so a fenced writer would not see its successor's marker.
//!
//! The JavaScript package does the same.

use super::system;
use std::fs::{self, File};
use std::path::Path;

/// The name of the network or FUSE filesystem that has `path`, or would have it.
pub fn kind(path: &Path) -> Option<&'static str> {
    let found = path.ancestors().find_map(|each| rustix::fs::statfs(each).ok())?;
    name_of(&found)
}

#[cfg(target_os = "linux")]
fn name_of(found: &rustix::fs::StatFs) -> Option<&'static str> {
    Some(match found.f_type as u32 {
        0x6969 => "NFS",
        0x517b | 0xff53_4d42 | 0xfe53_4d42 => "SMB",
        0x6573_5546 => "FUSE",
        0x00c3_6400 => "CephFS",
        0x0102_1997 => "9P",
        0x5346_414f | 0x6b41_4653 => "AFS",
        0x0bd0_0bd0 => "Lustre",
        0x0116_1970 => "GFS2",
        0x7461_636f => "OCFS2",
        0x4750_4653 => "GPFS",
        _ => return None,
    })
}

#[cfg(not(target_os = "linux"))]
fn name_of(found: &rustix::fs::StatFs) -> Option<&'static str> {
    const MNT_LOCAL: u64 = 0x1000;
    (u64::from(found.f_flags) & MNT_LOCAL == 0).then_some("a network filesystem")
}

/// Makes the next look at `path` as new as this call. On a local disk it always is.
pub fn refresh(path: &Path) {
    if path.parent().and_then(kind).is_some() {
        ask_server(path);
    }
}

fn ask_server(path: &Path) {
    let Some(directory) = path.parent() else { return };
    // NFS checks a directory as it is opened, and forgets the names in one that has changed.
    // With the dot, a pipe in its place is not opened.
    let itself = directory.join(".");
    if File::open(&itself).is_err() {
        ask_server(directory);
        let _ = File::open(&itself);
    }

    // FUSE and SMB look a name up anew before they create it. Linux links no directory, so this
    // creates nothing.
    if cfg!(target_os = "linux") {
        let _ = fs::hard_link(&itself, path);
    }

    // NFS checks a file's length and times as it is opened.
    if fs::symlink_metadata(path).is_ok_and(|found| found.is_file()) {
        let _ = system::open_plain(path);
    }
}
