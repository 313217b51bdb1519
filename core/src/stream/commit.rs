//! Publishing a stream: the [table](super::table) decides, and then the result is made durable.

use super::area::Area;
use super::holder::Holder;
use super::staging::staged::check_store;
use super::staging::with_staged;
use super::table::settle;
use super::{Outcome, sweep};
use crate::format::{Handle, check_name};
use crate::store::{At, Store};
use crate::{Result, Seed, access};

/// Publishes the bytes that `handle` covers, sealed or not, and deletes their staging.
///
/// It can be repeated after any failure or crash, also once the file has been taken away. Every byte
/// is checked first.
pub fn commit(
    store: &dyn Store,
    handle: &Handle,
    mut seed: Seed,
    buffer: &mut [u8],
) -> Result<Outcome> {
    commit_for(store, handle, Holder::Caller, &mut seed, buffer)
}

pub(crate) fn commit_for(
    store: &dyn Store,
    handle: &Handle,
    holder: Holder<'_>,
    seed: &mut Seed,
    buffer: &mut [u8],
) -> Result<Outcome> {
    check_store(store, handle)?;
    let outcome = with_staged(store, handle, buffer, &mut |staged, buffer| {
        let target = store.stat(&handle.target).found_at(&handle.target)?;
        settle(store, handle, staged, target, holder, seed, buffer)
    })?;

    match store.as_append() {
        Some(disk) if outcome == Outcome::Published => access::sync_name(disk, &handle.target)?,
        _ => adopt(store, &handle.target)?,
    }
    // With no journal, a rename is two writes. A carrier that came back would be published again.
    if holder.may_ask_again() {
        Area::of(store, handle).sync()?;
    }

    sweep::retire(store, handle, outcome, holder)?;
    Ok(outcome)
}

/// Makes durable a file that was found, before anything relies on it. Its writer may not have.
#[doc(hidden)]
pub fn adopt(store: &dyn Store, name: &str) -> Result<()> {
    check_name(name)?;
    let Some(disk) = store.as_append() else {
        return Ok(());
    };
    access::sync_object(store, name)?;
    access::sync_name(disk, name)
}

/// Checks the length and checksum of all bytes that `handle` covers. It writes nothing.
pub fn verify(store: &dyn Store, handle: &Handle, buffer: &mut [u8]) -> Result<()> {
    with_staged(store, handle, buffer, &mut |staged, buffer| staged.check(buffer))
}
