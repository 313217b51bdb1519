//! Replacing the files of earlier batches.
//!
//! They are listed before the batch is recorded, and deleted after it is published. No name is used
//! twice, so a driver that wakes up late deletes nothing newer.

use crate::access;
use crate::checkpoint::within;
use crate::format::batch::parse_file;
use crate::format::{Handle, check_name, name};
use crate::store::{EntryKind, Store};
use crate::{Code, Error, Result, limits};
use alloc::{collections::BTreeSet, string::String, vec::Vec};

/// As Spark and Hive have it.
fn is_hidden(own: &str) -> bool {
    own.starts_with('.') || (own.starts_with('_') && !own.contains('='))
}

/// Adds to `replaced` the files of batches that are below the directories of `scope` or will be, named
/// from `output`. Any other file that readers see there would outlive the replacement and spoil it, and
/// is not ours to delete, so it is an error.
pub(super) fn extend(
    store: &dyn Store,
    output: &str,
    scope: &BTreeSet<&str>,
    pending: &[Handle],
    replaced: &mut Vec<String>,
) -> Result<()> {
    let mut files: BTreeSet<String> = core::mem::take(replaced).into_iter().collect();
    for file in pending {
        if name::above(file.target()).any(|directory| scope.contains(directory)) {
            files.insert(name::below(output, file.target()).into());
        }
    }
    let mut directories: Vec<String> = scope.iter().copied().map(Into::into).collect();
    while let Some(directory) = directories.pop() {
        for (own, found) in access::entries(store, &directory, "")? {
            let path = name::join(&directory, &own);
            let is_plain = name::is_plain(own.as_bytes()) && check_name(&path).is_ok();
            match found.kind {
                _ if is_hidden(&own) => {}
                EntryKind::Directory if is_plain => directories.push(path),
                EntryKind::Object if is_plain && parse_file(&own).is_some() => {
                    files.insert(name::below(output, &path).into());
                }
                _ => {
                    return Err(Error::new(Code::ForeignFile, &path));
                }
            }
        }
        within(limits::REPLACED, files.len(), output, "the batch replaces too many files")?;
    }
    replaced.extend(files);
    Ok(())
}

/// Deletes them for good.
pub(super) fn delete(store: &dyn Store, output: &str, files: &[String]) -> Result<()> {
    let paths: Vec<_> = files.iter().map(|file| name::join(output, file)).collect();
    access::delete_all(store, &paths).into_iter().collect::<Result<()>>()?;
    for directory in BTreeSet::from_iter(paths.iter().map(|path| name::split(path).0)) {
        access::sync_directory(store, directory)?;
    }
    Ok(())
}
