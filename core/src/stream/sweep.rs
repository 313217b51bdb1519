//! Deleting a stream's own objects, one by one, by names that carry its lineage.

use super::commit::check_store;
#[cfg(feature = "alloc")]
use super::listed;
use crate::Result;
use crate::format::Handle;
use crate::format::staged::{Role, StagedName};
use crate::store::Store;

/// Deletes all that the handle's stream has staged, in every attempt. A published target stays.
pub fn discard(store: &dyn Store, handle: &Handle) -> Result<()> {
    check_store(store, handle)?;
    sweep(store, handle, &|_| true)?;
    tidy_after(store, handle);
    Ok(())
}

/// After publishing: deletes the publisher's objects and those of the attempts before it. Those of
/// a later attempt stay, as does whatever cannot be deleted now; `gc` finds them.
pub(super) fn retire(store: &dyn Store, handle: &Handle) {
    let _ = sweep(store, handle, &|name| is_superseded(name, handle));
    tidy_after(store, handle);
}

fn tidy_after(store: &dyn Store, handle: &Handle) {
    let _ = handle.place().with_directory(&mut |directory| {
        tidy(store, directory);
        Ok(())
    });
}

/// Frees the space of copies that crashed commits left half built.
pub(super) fn delete_stale_copies(store: &dyn Store, handle: &Handle) {
    let _ = sweep(store, handle, &|name| {
        matches!(name.role, Role::Scratch(_)) && is_superseded(name, handle)
    });
}

pub(super) fn is_superseded(name: &StagedName, handle: &Handle) -> bool {
    name.attempt == handle.head.attempt || name.attempt.order < handle.head.attempt.order
}

/// Removes our own staging directory once it is empty. One that the user named stays.
pub(crate) fn tidy(store: &dyn Store, directory: &str) {
    if let Some(disk) = store.as_append()
        && crate::format::name::split(directory).1 == crate::format::STAGING_DIRECTORY
    {
        disk.remove_empty_directory(directory);
    }
}

#[cfg(feature = "alloc")]
fn sweep(store: &dyn Store, handle: &Handle, doomed: &dyn Fn(&StagedName) -> bool) -> Result<()> {
    let place = handle.place();
    let mut objects = listed::list(store, &place.directory(), &place.prefix())?;
    objects.retain(|object| doomed(&object.name));
    listed::delete(store, &objects).into_iter().collect()
}

#[cfg(not(feature = "alloc"))]
fn sweep(store: &dyn Store, handle: &Handle, doomed: &dyn Fn(&StagedName) -> bool) -> Result<()> {
    let place = handle.place();
    let is_doomed = |own: &str| StagedName::parse(own).is_some_and(|name| doomed(&name));
    place.with_directory(&mut |directory| {
        crate::store::access::delete_each(store, directory, &place.prefix(), &is_doomed)
    })
}
