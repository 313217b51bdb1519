//! Keeping bytes as private as the file that they replace, come from or will become.

use super::rights::{self, Inheritance, Rights, without_group};
use super::{acl, parent, system};
use crate::STAGING_DIRECTORY;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

/// Makes the empty `file`, whose name is `path`, no more open than `like` is or would be.
///
/// If that takes a change, it returns a new file under the same name: someone may have opened this one.
pub fn restrict(file: &File, path: &Path, like: &Path, rights: Rights) -> io::Result<Option<File>> {
    let inherited = Inheritance::for_new(path).map(|(_, inherited)| inherited);
    let birthplace = match Inheritance::for_new(like) {
        Some((directory, wanted)) if Some(&wanted) != inherited.as_ref() => directory,
        _ => return narrow(file, path, like, parent(path), rights),
    };
    match remake(path, birthplace, rights) {
        Ok(moved) => Ok(narrow(&moved, path, like, birthplace, rights)?.or(Some(moved))),
        // Another user may be the one to publish it.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            remake(path, parent(path), Rights { mode: rights.mode & 0o700, ..rights }).map(Some)
        }
        Err(error) => Err(error),
    }
}

/// Replaces the empty file with one that is made in `birthplace`, and so has that directory's group and ACL.
fn remake(path: &Path, birthplace: &Path, rights: Rights) -> io::Result<File> {
    if birthplace == parent(path) {
        fs::remove_file(path)?;
        return rights.create(|mode| system::create_new(path, mode));
    }
    let temporary = system::temporary_name(&birthplace.join(STAGING_DIRECTORY))?;
    let file = rights.create(|mode| system::create_new(&temporary, mode))?;
    fs::rename(&temporary, path).inspect_err(|_| drop(fs::remove_file(&temporary)))?;
    Ok(file)
}

/// Takes away what the file `like`, or a directory above it, denies.
fn narrow(
    file: &File,
    path: &Path,
    like: &Path,
    birthplace: &Path,
    rights: Rights,
) -> io::Result<Option<File>> {
    let model = match fs::symlink_metadata(like) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        found => Some(found?).filter(Metadata::is_file),
    };
    let closed = rights::closed_directories(like, path).pop();
    if model.is_none() && closed.is_none() {
        return Ok(None);
    }
    let own = file.metadata()?;
    let mut mode = own.mode() & 0o777;
    let mut group = own.gid();
    if let Some(model) = model {
        let is_sibling = parent(like) == parent(path) && model.gid() == own.gid();
        let allowed = if is_sibling {
            model.mode()
        } else {
            without_group(rights::plain_mode(like, &model)?)
        };
        mode &= allowed | 0o700;
    }
    // Those who may enter the directory keep what everyone had.
    let closed = closed.filter(|_| mode & 0o077 != 0);
    if let Some(directory) = &closed {
        let shared = if directory.gid() == own.gid() { mode & 0o070 } else { (mode & 0o007) << 3 };
        let may_enter = directory.mode() & 0o010 != 0;
        mode = (mode & 0o700) | if may_enter { shared } else { 0 };
        group = directory.gid();
    }
    if mode == own.mode() & 0o777 && group == own.gid() {
        return Ok(None);
    }
    let narrower =
        remake(path, birthplace, Rights { mode, is_exact: true, group: Some(group), ..rights })?;
    if let Some(directory) = closed {
        let _ = fchown(&narrower, Some(directory.uid()), None);
    }
    Ok(Some(narrower))
}

/// Gives `new` the owner, group, ACL and mode of the file at `path`, as far as we may. Without the group or
/// the ACL, others keep only what all of them had. The result says so, if anyone loses by it.
pub fn inherit(new: &File, path: &Path, old: &Metadata) -> io::Result<Option<String>> {
    let acl = acl::read(path)?;
    let set_mode = |mode| drop(new.set_permissions(Permissions::from_mode(mode | 0o400)));
    // So that no step between gives anyone more than the last.
    set_mode(old.mode() & 0o700);
    let has_group =
        new.metadata()?.gid() == old.gid() || fchown(new, None, Some(old.gid())).is_ok();
    let is_kept = has_group && acl::write(new, acl.as_ref()).is_ok();
    let mode = match is_kept {
        true => old.mode() & 0o777,
        false => without_group(rights::plain_mode(path, old)?),
    };
    if !is_kept {
        let _ = acl::write(new, None);
    }
    set_mode(mode);
    let _ = fchown(new, Some(old.uid()), None);
    if new.metadata()?.mode() & !mode & 0o077 != 0 {
        let cause =
            "the staged file is another user's, and more open than the one that it replaces";
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, cause));
    }
    system::sync_if_possible(new)?;
    let is_narrowed = !is_kept && (acl.is_some() || mode != old.mode() & 0o777);
    let lost = if has_group { "ACL" } else { "group" };
    Ok(is_narrowed.then(|| {
        let before = old.mode() & 0o777;
        format!(
            "{path:?} cannot keep its {lost}, so its mode is narrowed from {before:o} to {mode:o}"
        )
    }))
}
