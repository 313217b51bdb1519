//! Deleting a stream's own objects, one by one, by names that carry its lineage.

#[cfg(feature = "alloc")]
mod order;

#[cfg(feature = "alloc")]
pub(crate) use order::delete_listed;

use super::area::Area;
use super::holder::Holder;
use super::staging::staged::check_store;
use super::{Outcome, receipt};
#[cfg(feature = "alloc")]
use super::{book, listed};
use crate::Result;
use crate::format::staged::{Role, StagedName};
use crate::format::{Handle, name};
use crate::store::Store;

/// Deletes all that the handle's stream has staged, in every attempt. A published target stays.
pub fn discard(store: &dyn Store, handle: &Handle) -> Result<()> {
    check_store(store, handle)?;
    let area = Area::of(store, handle);
    sweep(area, &|_| true)?;
    tidy_after(area);
    Ok(())
}

/// What a stream has staged, by what it means to a file that is published.
#[derive(Default)]
struct Remains {
    /// The role of a receipt for the handle's bytes, or else of an intent.
    proof: Option<Role>,
    has_record: bool,
    /// Whether there is anything else: bytes, or the traces of other commits.
    has_more: bool,
}

impl Remains {
    fn of(area: Area<'_>, handle: &Handle) -> Result<Self> {
        let mut remains = Self::default();
        area.each(&mut |name| {
            if name.extent() == Some(handle.extent()) {
                remains.proof = remains.proof.max(Some(name.role));
            } else if name.role.is_record() {
                remains.has_record = true;
            } else {
                remains.has_more |= !name.role.is_receipt();
            }
        })?;
        Ok(remains)
    }

    fn has_leftovers(&self) -> bool {
        self.has_more || self.has_record
    }
}

/// Once the target is durable: leaves a receipt, and deletes the publisher's objects and those of the
/// attempts before it. Those of a later attempt stay, as does whatever cannot be deleted now; `gc`
/// finds them.
pub(super) fn retire(
    store: &dyn Store,
    handle: &Handle,
    outcome: Outcome,
    holder: Holder<'_>,
) -> Result<()> {
    let area = Area::of(store, handle);
    // An intent on a disk says for good that it has published. The uploads that say so may expire.
    let is_intent_enough = match store.as_append() {
        Some(_) => true,
        None => !handle.is_direct() && !holder.may_ask_again(),
    };
    match leave_receipt(area, handle, holder) {
        Ok(remains) => _ = delete_remains(area, handle, &remains, holder),
        Err(_) if outcome == Outcome::Published && is_intent_enough => {}
        Err(error) => return Err(error),
    }
    tidy_after(area);
    Ok(())
}

/// A segment that was renamed leaves nothing behind, and its intent is then receipt enough.
fn leave_receipt(area: Area<'_>, handle: &Handle, holder: Holder<'_>) -> Result<Remains> {
    let mut remains = Remains::of(area, handle)?;
    if remains.has_leftovers() {
        let passing = remains.has_record || !holder.may_ask_again();
        let new = Role::Receipt { length: handle.length(), passing };
        // One that is there is touched too, which syncs it.
        let receipt = remains.proof.filter(|proof| proof.is_receipt()).unwrap_or(new);
        area.touch(handle.extent().attempt, receipt)?;
        area.sync()?;
        remains.proof = Some(receipt);
    }
    Ok(remains)
}

fn delete_remains(
    area: Area<'_>,
    handle: &Handle,
    remains: &Remains,
    holder: Holder<'_>,
) -> Result<()> {
    let has_leftovers = remains.has_leftovers();
    if has_leftovers {
        sweep(area, &|name| is_superseded(name, handle) && !name.role.is_receipt())?;
    }
    if matches!(holder, Holder::Owner(_)) {
        return Ok(());
    }
    #[cfg(feature = "alloc")]
    if handle.is_flink {
        book::add(area.store, handle)?;
    }
    if has_leftovers {
        // Bytes or a resume record that a power cut brought back must still find the receipt.
        area.sync()?;
        if area.find(&|name| !name.role.is_receipt())?.is_some() {
            return Ok(());
        }
    }
    let is_passing = matches!(remains.proof, Some(Role::Receipt { passing: true, .. }));
    let joins_latest = matches!(holder, Holder::Caller) && !is_passing;
    #[cfg(feature = "alloc")]
    let joins_latest = joins_latest && !handle.is_flink;
    if joins_latest {
        receipt::keep(area, handle.extent(), remains.proof)?;
        receipt::sync_latest(area)?;
        receipt::prune(area, 1);
    }
    match remains.proof {
        Some(_) => sweep(area, &|name| name.extent().is_some()),
        None => Ok(()),
    }
}

pub(crate) fn tidy_after(area: Area<'_>) {
    let _ = area.place.with_directory(&mut |directory| {
        tidy(area.store, directory);
        Ok(())
    });
}

/// Frees the space of copies that crashed commits left half built.
pub(super) fn delete_stale_copies(store: &dyn Store, handle: &Handle) {
    let _ = sweep(Area::of(store, handle), &|name| {
        matches!(name.role, Role::Scratch(_)) && is_superseded(name, handle)
    });
}

/// Deletes what the handle's attempt has made since its stream was published and cleaned up.
#[cfg(feature = "alloc")]
pub(crate) fn delete_attempt(store: &dyn Store, handle: &Handle) {
    let area = Area::of(store, handle);
    let _ = sweep(area, &|name| name.attempt == handle.head.attempt && name.extent().is_none());
    tidy_after(area);
}

fn is_superseded(name: &StagedName, handle: &Handle) -> bool {
    name.attempt == handle.head.attempt || name.attempt.order < handle.head.attempt.order
}

/// Deletes every staged object in a directory, whatever its stream.
#[cfg(feature = "alloc")]
pub(crate) fn delete_all_in(store: &dyn Store, directory: &str) -> Result<()> {
    delete_listed(store, &listed::list(store, directory, "")?).into_iter().collect()
}

/// Removes a directory of our own once it is empty. One that the user named stays.
pub(crate) fn tidy(store: &dyn Store, directory: &str) {
    if let Some(disk) = store.as_append()
        && name::is_our_directory(name::split(directory).1)
    {
        disk.remove_empty_directory(directory);
    }
    #[cfg(feature = "alloc")]
    if name::unsharded(directory) != directory {
        tidy(store, name::unsharded(directory));
    }
}

#[cfg(feature = "alloc")]
fn sweep(area: Area<'_>, doomed: &dyn Fn(&StagedName) -> bool) -> Result<()> {
    let mut objects = listed::of_stream(area.store, area.place)?;
    objects.retain(|object| doomed(&object.name));
    delete_listed(area.store, &objects).into_iter().collect()
}

/// In the order that `delete_listed` keeps where there is a heap.
#[cfg(not(feature = "alloc"))]
fn sweep(area: Area<'_>, doomed: &dyn Fn(&StagedName) -> bool) -> Result<()> {
    let delete = |is_due: fn(Role) -> bool| {
        let is_doomed = |own: &str| {
            StagedName::parse(own).is_some_and(|name| is_due(name.role) && doomed(&name))
        };
        area.place.with_directory(&mut |directory| {
            let prefix = area.place.prefix();
            crate::access::delete_each(area.store, directory, &prefix, &is_doomed)
        })
    };
    delete(Role::is_intent)?;
    area.sync()?;
    delete(Role::may_carry)?;
    delete(|_| true)
}
