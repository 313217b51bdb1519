//! A rename that never replaces, also where that takes a link and an unlink.
//!
//! A crash between those two leaves the old name, and a consumer may delete the new one. Only the file's
//! change time then shows that it was linked, so a *note* beside it first records that time. The link
//! is made through a *gate*, a symbolic link that the next mover removes to stop this one.
//!
//! The JavaScript package does the same, with the same names and text.

use super::{failure, parent, shared, system};
use crate::store::{Fault, StoreError, StoreResult};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The coarsest clock of a filesystem ticks every two seconds.
const MOST_WAITS: usize = 2500;

fn note_of(from: &Path) -> PathBuf {
    from.with_added_extension("0000000000000000.tmp")
}

/// Whether a symbolic link with this name is a gate, and so ours to delete.
pub fn is_gate(name: &OsStr) -> bool {
    let mut parts = name.as_encoded_bytes().rsplit(|byte| *byte == b'.');
    let is_nonce = |part: &[u8]| part.len() == 16 && part.iter().all(u8::is_ascii_hexdigit);
    let is_moved =
        |part: &[u8]| matches!(part, b"segment" | b"scratch" | b"copy" | b"intent" | b"receipt");
    parts.next() == Some(b"tmp")
        && parts.next().is_some_and(is_nonce)
        && parts.next().is_some_and(is_moved)
}

fn identity(found: &Metadata) -> String {
    format!("{:x}-{:x}-{:x}-{:x}", found.ino(), found.mode(), found.uid(), found.gid())
}

fn changed(found: &Metadata) -> String {
    format!("{:x}.{:x}", found.ctime(), found.ctime_nsec())
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    system::rename_no_replace(from, to).unwrap_or_else(|| link_and_unlink(from, to))
}

/// Stops a move of `from` that was begun. If it has made its link, this finishes it, and fails as a
/// rename of a file that is gone does.
pub fn settle_earlier(from: &Path) -> StoreResult<()> {
    let note = note_of(from);
    shared::refresh(&note);
    let text = match fs::read(&note) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        text => String::from_utf8_lossy(&text.map_err(failure)?).into_owned(),
    };
    // A note that is not whole was never acted on.
    if let [was, was_changed, gate, directory] = text.splitn(4, '\n').collect::<Vec<_>>()[..] {
        if is_gate(gate.as_ref()) && !gate.contains('/') {
            remove(&from.with_file_name(gate)).map_err(failure)?;
        }
        let found = fs::symlink_metadata(from).map_err(failure)?;
        if changed(&found) != was_changed {
            let noted = fs::symlink_metadata(&note).map_err(failure)?;
            // What changes many files at once, as a copy or `chown -R` does, changes the note too.
            let is_untouched =
                (noted.ctime(), noted.ctime_nsec()) == (noted.mtime(), noted.mtime_nsec());
            if identity(&found) != was || !is_untouched {
                return Err(cannot_tell(&note));
            }
            finish(from, directory.as_ref()).map_err(failure)?;
            return Err(Fault::NotFound.into());
        }
    }
    remove(&note).map_err(failure)
}

fn cannot_tell(note: &Path) -> StoreError {
    let cause =
        format!("its staging was copied or changed since; the object to delete is {note:?}");
    StoreError::new(Fault::Changed, &cause)
}

fn link_and_unlink(from: &Path, to: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(from)?;
    let gate = open_gate(from, &found)?;
    let linked = link_through(&gate, from, &found, to);
    let _ = remove(&gate);
    linked?;
    // The target is in place. If this fails, the note says so to the next mover.
    let _ = finish(from, parent(to));
    Ok(())
}

/// It waits until the filesystem's clock has ticked, so that a link will change the file's time.
fn open_gate(from: &Path, found: &Metadata) -> io::Result<PathBuf> {
    let gate = system::temporary_name(from)?;
    for _ in 0..MOST_WAITS {
        symlink(".", &gate)?;
        if changed(&fs::symlink_metadata(&gate)?) != changed(found) {
            return Ok(gate);
        }
        remove(&gate)?;
        std::thread::sleep(Duration::from_millis(1));
    }
    Err(io::Error::other("the filesystem has no rename that never replaces, and no clock"))
}

fn link_through(gate: &Path, from: &Path, found: &Metadata, to: &Path) -> io::Result<()> {
    let own = |path: &Path| PathBuf::from(path.file_name().unwrap_or_default());
    let text = format!(
        "{}\n{}\n{}\n{}",
        identity(found),
        changed(found),
        own(gate).display(),
        parent(to).display()
    );
    let note = note_of(from);
    let mut file = system::create_new(&note, 0o644)?;
    let is_ours = |file: &fs::File| system::link_count(file).is_ok_and(|count| count > 0);
    let mut link = || {
        file.write_all(text.as_bytes())?;
        system::sync_data(&file)?;
        system::sync_directory(parent(from))?;
        // Another mover may have come, and even gone, since the file was looked at.
        if !is_ours(&file) || changed(&fs::symlink_metadata(from)?) != changed(found) {
            return Err(rustix::io::Errno::EXIST.into());
        }
        fs::hard_link(gate.join(own(from)), to)
    };
    link().inspect_err(|_| {
        if is_ours(&file) && fs::symlink_metadata(gate).is_ok() {
            let _ = remove(&note);
        }
    })
}

/// Makes the link in `directory` durable, and then removes the old name.
fn finish(from: &Path, directory: &Path) -> io::Result<()> {
    // The change time that tells of the link is part of the file, not of a directory.
    let synced = system::open_plain(from).and_then(|file| system::sync_if_possible(&file));
    unless_missing(synced)?;
    unless_missing(system::sync_directory(directory))?;

    remove(from)?;
    // A power cut must not bring the old name back without its note.
    system::sync_directory(parent(from))?;
    remove(&note_of(from))
}

pub fn remove(path: &Path) -> io::Result<()> {
    unless_missing(fs::remove_file(path))
}

fn unless_missing(done: io::Result<()>) -> io::Result<()> {
    match done {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        done => done,
    }
}
