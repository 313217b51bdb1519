//! The system calls that durability rests on, and what stands in where one is missing.

use rustix::fs::{Access, CWD, Mode, OFlags};
use rustix::io::Errno;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

pub fn create_new(path: &Path, mode: u32) -> io::Result<File> {
    OpenOptions::new().write(true).create_new(true).mode(mode).open(path)
}

/// Opens for reading, without following a link or waiting on a pipe.
pub fn open_plain(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// `None` where the system or the filesystem has no such call.
pub fn rename_no_replace(from: &Path, to: &Path) -> Option<io::Result<()>> {
    #[cfg(any(target_os = "linux", target_vendor = "apple"))]
    match rustix::fs::renameat_with(CWD, from, CWD, to, rustix::fs::RenameFlags::NOREPLACE) {
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {}
        renamed => return Some(renamed.map_err(Into::into)),
    }
    None
}

/// A name beside `path` that cleanup knows as a leftover.
pub fn temporary_name(path: &Path) -> io::Result<PathBuf> {
    let nonce = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
    Ok(path.with_added_extension(format!("{nonce:016x}.tmp")))
}

pub fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Makes a file's bytes and length durable.
pub fn sync_data(file: &File) -> io::Result<()> {
    file.sync_data().or_else(|error| sync_plainly(file, error))
}

/// Makes all of a file durable. Some filesystems, such as read-only ones, have nothing to sync and say so.
pub fn sync_if_possible(file: &File) -> io::Result<()> {
    match file.sync_all().or_else(|error| sync_plainly(file, error)) {
        Err(error) if Errno::from_io_error(&error) == Some(Errno::INVAL) => Ok(()),
        synced => synced,
    }
}

/// On macOS a sync is `F_FULLFSYNC`, which SMB does not have. A sync that was tried is never repeated.
fn sync_plainly(file: &File, error: io::Error) -> io::Result<()> {
    let is_unknown_call =
        matches!(Errno::from_io_error(&error), Some(Errno::NOTSUP | Errno::NOTTY | Errno::INVAL));
    if cfg!(target_vendor = "apple") && is_unknown_call {
        return Ok(rustix::fs::fsync(file)?);
    }
    Err(error)
}

/// Opens a directory to sync it. `None` for one that we only pass through, which holds no name of ours.
pub fn open_directory(path: &Path) -> io::Result<Option<File>> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            if rustix::fs::access(path, Access::WRITE_OK).is_err() {
                return Ok(None);
            }
            let cause = format!("{path:?} cannot be read, which syncing a directory needs");
            Err(io::Error::new(error.kind(), cause))
        }
        opened => opened.map(Some),
    }
}

pub fn sync_directory(path: &Path) -> io::Result<()> {
    open_directory(path)?.map_or(Ok(()), |directory| sync_if_possible(&directory))
}

/// Creates a directory and those above it, syncing each new name.
pub fn create_durable_directories(path: &Path) -> io::Result<()> {
    let Some(parent) = path.parent().filter(|_| !path.exists()) else {
        return Ok(());
    };
    create_durable_directories(parent)?;
    match fs::create_dir(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => sync_directory(parent),
    }
}

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(not(target_os = "linux"))]
pub use portable::*;

#[cfg(target_os = "linux")]
mod linux {
    use super::*;
    use rustix::fs::{AtFlags, StatxFlags};
    use std::os::fd::AsRawFd;

    pub fn create_unnamed(directory: &Path, mode: u32) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::TMPFILE | OFlags::CLOEXEC;
        Ok(rustix::fs::open(directory, flags, Mode::from_raw_mode(mode))?.into())
    }

    pub fn name_unnamed(file: &File, path: &Path) -> io::Result<()> {
        let from = format!("/proc/self/fd/{}", file.as_raw_fd());
        Ok(rustix::fs::linkat(CWD, from, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    /// Asks for nothing else: reading a file's times makes its next write update them on disk.
    pub fn link_count(file: &File) -> io::Result<u64> {
        Ok(rustix::fs::statx(file, "", AtFlags::EMPTY_PATH, StatxFlags::NLINK)?.stx_nlink.into())
    }

    /// Shares blocks where the filesystem can, and otherwise copies inside the kernel.
    pub fn copy_range(from: &File, mut offset: u64, to: &File, length: u64) -> io::Result<u64> {
        Ok(rustix::fs::copy_file_range(from, Some(&mut offset), to, None, length as usize)? as u64)
    }

    /// Only a hint. It waits for nothing, so any write error is still there for the sync to report.
    pub fn start_write_back(file: &File, offset: u64, length: u64) {
        // SAFETY: the call takes no pointer, and the descriptor is open.
        unsafe {
            libc::sync_file_range(
                file.as_raw_fd(),
                offset as _,
                length as _,
                libc::SYNC_FILE_RANGE_WRITE,
            )
        };
    }
}

#[cfg(not(target_os = "linux"))]
mod portable {
    use super::*;

    pub fn create_unnamed(_: &Path, _: u32) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn name_unnamed(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn link_count(file: &File) -> io::Result<u64> {
        file.metadata().map(|found| std::os::unix::fs::MetadataExt::nlink(&found))
    }

    pub fn copy_range(_: &File, _: u64, _: &File, _: u64) -> io::Result<u64> {
        Ok(0)
    }

    pub fn start_write_back(_: &File, _: u64, _: u64) {}
}
