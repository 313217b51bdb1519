//! The end of a job, which leaves nothing of it: not even the markers that a store otherwise keeps for good.

use super::catalog::{self, Pipeline};
use super::lease::{Standing, leased, require_known};
use crate::audit::seatunnel::name::SerName;
use crate::checkpoint::Directory;
use crate::format::layout::{self, Stored};
use crate::format::name;
use crate::store::{EntryKind, Store};
use crate::stream::sweep;
use crate::{Result, access};
use alloc::{string::String, vec::Vec};

/// Deletes all checkpoints of a job, unless another master has come further with one of its pipelines.
/// Of a pipeline that is not in `standings`, the master knows no checkpoint.
///
/// It writes nothing, so it works on a full disk.
pub fn delete_job(store: &dyn Store, job: &str, standings: &[(u32, Standing)]) -> Result<()> {
    let pipelines = catalog::pipelines(store, job)?;
    for &number in &pipelines {
        let pipeline = Pipeline { job, number };
        let standing = standings.iter().find(|(of, _)| *of == number);
        match standing.map_or(Standing::Knows(0), |(_, standing)| *standing) {
            Standing::Knows(known) => require_known(store, pipeline, known)?,
            Standing::Holds(lease) => {
                leased(Directory::new(store, &catalog::home(pipeline)?)?, lease)?;
            }
        }
    }

    // These are older, so they go first. Hadoop keeps `.<name>.crc` beside each.
    let is_ser = |own: &str| {
        let checked = own.strip_prefix('.').and_then(|own| own.strip_suffix(".crc"));
        SerName::parse(checked.unwrap_or(own)).is_some()
    };
    delete_in(store, job, is_ser)?;
    for number in pipelines {
        remove(Directory::new(store, &catalog::home(Pipeline { job, number })?)?)?;
    }
    remove_directory(store, job);
    Ok(())
}

/// For a master that has saved into a store while that was removed. With a marker, it is in use again.
pub(super) fn remove_if_ended(home: Directory<'_>) -> Result<()> {
    let mut has_marker = false;
    home.each(layout::EPOCHS, |_, _| has_marker = true)?;
    if !has_marker {
        remove(home)?;
        remove_directory(home.store, name::split(home.path).0);
    }
    Ok(())
}

/// The markers go first: a master that misses its own knows that it is fenced.
fn remove(home: Directory<'_>) -> Result<()> {
    if !home.store.stat(home.path).is_ok_and(|found| found.kind == EntryKind::Other) {
        for area in [layout::EPOCHS, layout::MANIFESTS, layout::BLOBS] {
            if home.is_own(area) {
                delete_in(home.store, &home.below(area), |own| Stored::parse(area, own).is_some())?;
            }
        }
        if home.is_own(layout::STAGED) {
            delete_staged(home.store, &home.below(layout::STAGED))?;
        }
        remove_directory(home.store, home.path);
    }
    Ok(())
}

/// An upload is aborted before its marker goes.
fn delete_staged(store: &dyn Store, directory: &str) -> Result<()> {
    sweep::delete_all_in(store, directory)?;
    access::sync_directory(store, directory)?;
    remove_directory(store, directory);
    Ok(())
}

/// Deletes the chosen objects of a directory, and then that if it is empty.
fn delete_in(store: &dyn Store, directory: &str, is_chosen: impl Fn(&str) -> bool) -> Result<()> {
    let mut entries = access::entries(store, directory, "")?;
    entries.retain(|(own, found)| found.kind == EntryKind::Object && is_chosen(own));
    let names: Vec<String> = entries.iter().map(|(own, _)| name::join(directory, own)).collect();
    access::delete_all(store, &names).into_iter().collect::<Result<()>>()?;
    access::sync_directory(store, directory)?;
    remove_directory(store, directory);
    Ok(())
}

fn remove_directory(store: &dyn Store, directory: &str) {
    if let Some(disk) = store.as_append() {
        disk.remove_empty_directory(directory);
    }
}
