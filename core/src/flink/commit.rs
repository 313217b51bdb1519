//! Committing a pending file, which every restore does again.

use super::{Notice, Policy};
use crate::format::Handle;
use crate::format::staged::Role;
use crate::store::{At, EntryKind, Store};
use crate::stream::area::Area;
use crate::stream::outcome::Published;
use crate::stream::{self, book, evidence, listed, query, sweep};
use crate::text::Text;
use crate::{Code, Error, Kind, Result, Seed};

/// Publishes the bytes that `handle` covers, unless they have been.
pub fn commit(
    store: &dyn Store,
    handle: &Handle,
    policy: Policy,
    mut seed: Seed,
    buffer: &mut [u8],
) -> Result<Notice> {
    let area = Area::of(store, handle);
    let staged = listed::of_stream(store, area.place)?;
    // The usual repeat. It reads no file, and makes no partition anew that a consumer has removed.
    if staged.is_empty() && book::verdict(store, handle)? == Some(Published::These) {
        sweep::tidy_after(area);
        return Ok(None);
    }
    // A piece that landed after the commit must not publish again, also once the receipt is no longer loose.
    if store.as_append().is_none()
        && let Some(landed) = staged.iter().map(|object| object.found.modified).max()
        && book::is_bound_since(store, handle, landed)?
    {
        leave_receipt(area, handle)?;
    }

    let Err(error) = stream::commit(store, handle, seed.fork(), buffer) else {
        return Ok(None);
    };
    match error.code() {
        Code::Unconfirmed | Code::Published if policy.assume_published => assume(store, handle),
        Code::Gone | Code::Missing => vanished(store, handle, policy, error, buffer),
        _ if error.kind() == Kind::Conflict => conflict(store, handle, policy, error, seed, buffer),
        _ => Err(error),
    }
}

fn conflict(
    store: &dyn Store,
    handle: &Handle,
    policy: Policy,
    error: Error,
    seed: Seed,
    buffer: &mut [u8],
) -> Result<Notice> {
    match evidence::find(store, handle)? {
        Some(Published::These) => {
            return Ok(Some("it was published, and another file has its name now".into()));
        }
        Some(Published::Others) if policy.assume_published => return assume(store, handle),
        Some(Published::Others) => return Err(Error::new(Code::Published, handle.target())),
        None => {}
    }
    if !policy.replace_existing || query::is_gone(store, handle, buffer)? {
        return vanished(store, handle, policy, error, buffer);
    }

    let mut replacing = handle.clone();
    match store.stat(handle.target()).found_at(handle.target())? {
        Some(found) if found.kind != EntryKind::Object => return Err(error),
        Some(found) => replacing.seen = Text::new(found.version()).unwrap_or_default(),
        None => {}
    }
    replacing.overwrite = true;
    stream::commit(store, &replacing, seed, buffer)?;
    Ok(Some("another file had its name, and has been replaced".into()))
}

/// `error` stands if any of the bytes are staged.
fn vanished(
    store: &dyn Store,
    handle: &Handle,
    policy: Policy,
    error: Error,
    buffer: &mut [u8],
) -> Result<Notice> {
    if !query::is_gone(store, handle, buffer)? {
        return Err(error);
    }
    if policy.assume_published {
        return assume(store, handle);
    }
    let gone = Error::new(Code::Gone, handle.target()).with_cause(&super::recover::lack(handle));
    Err(match error.kind() {
        Kind::Conflict => gone.with_more_cause("another file has its name"),
        _ => gone,
    })
}

/// The receipts let later restores go on, once the operator has taken the setting back.
fn assume(store: &dyn Store, handle: &Handle) -> Result<Notice> {
    book::add(store, handle)?;
    // The book does not count beside staged bytes.
    let area = Area::of(store, handle);
    if area.find(&|_| true)?.is_some() {
        leave_receipt(area, handle)?;
    }
    Ok(Some(super::recover::assumption(handle)))
}

fn leave_receipt(area: Area<'_>, handle: &Handle) -> Result<()> {
    let receipt = Role::Receipt { length: handle.length(), passing: false };
    area.touch(handle.extent().attempt, receipt)?;
    area.sync()
}
