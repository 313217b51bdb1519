//! Making a symbolic link on a disk.

use super::CopyOptions;
use super::kept::Kept;
use super::source::Source;
use crate::adapters::local::system;
use crate::{Code, Location, Outcome, RECEIPTS_DIRECTORY, Result, STAGING_DIRECTORY};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{fs, io};
use twox_hash::XxHash3_128;

/// No system takes a link to a longer path.
const LONGEST: u64 = 4096;

/// Makes `path` a link with the source's bytes as its text. It appears in one step.
pub fn copy(
    source: &Source<'_>,
    kept: Kept,
    path: &Path,
    options: &CopyOptions,
) -> Result<Outcome> {
    let target = Location::Local(path.into());
    if !(1..=LONGEST).contains(&source.size) {
        return Err(source
            .location
            .error(Code::BadArgument, "it is marked as a link, and holds no path"));
    }
    // Other files would be staged through it. Some filesystems ignore case.
    let own = path.file_name().unwrap_or_default();
    if [STAGING_DIRECTORY, RECEIPTS_DIRECTORY].iter().any(|ours| own.eq_ignore_ascii_case(ours)) {
        return Err(source
            .location
            .error(Code::BadName, "no link can have the name of our staging; --exclude it"));
    }
    let mut text = vec![0; source.size as usize];
    source.read_at(0, &mut text)?;
    let text = PathBuf::from(OsString::from_vec(text));

    let is_taken = match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => false,
        Err(error) => return Err(target.io_error(&error)),
        Ok(found) if !found.is_symlink() && !found.is_file() => {
            return Err(target.error(Code::TargetNotFile, ""));
        }
        Ok(_) => true,
    };
    let is_same = fs::read_link(path).is_ok_and(|found| found.as_os_str() == text.as_os_str());
    if is_taken && !is_same && !options.overwrite {
        return Err(target.error(Code::TargetDiffers, ""));
    }

    let make = || {
        let path = std::path::absolute(path)?;
        let directory = path.parent().unwrap_or(&path);
        system::create_durable_directories(directory)?;
        match (is_taken, is_same) {
            (false, _) => std::os::unix::fs::symlink(&text, &path)?,
            (true, false) => replace(&text, &path, directory)?,
            (true, true) => {}
        }
        kept.set_time(&path)?;
        system::sync_directory(directory)
    };
    if !options.dry_run {
        make().map_err(|error| target.io_error(&error))?;
    }
    Ok(if is_same { Outcome::AlreadyPublished } else { Outcome::Published })
}

/// The new link's first name is the same in each run, so the next one finds what a crash has left.
fn replace(text: &Path, path: &Path, directory: &Path) -> io::Result<()> {
    let own = path.file_name().unwrap_or_default().as_bytes();
    let new =
        directory.join(format!("{STAGING_DIRECTORY}-{:032x}.link", XxHash3_128::oneshot(own)));
    if new.is_symlink() {
        fs::remove_file(&new)?;
    }
    std::os::unix::fs::symlink(text, &new)?;
    fs::rename(&new, path).inspect_err(|_| drop(fs::remove_file(&new)))
}
