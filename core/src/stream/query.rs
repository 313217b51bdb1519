//! Questions about a handle's bytes. Nothing here writes.

use super::outcome::Published;
use super::staging::staged::Take;
use super::staging::with_staged;
use super::table::{conflict, holds_ours, is_seen};
use super::{evidence, verify};
use crate::format::Handle;
use crate::report::StreamHealth;
use crate::store::{At, Store};
use crate::{Code, Error, Kind, Result, crc, limits};
use alloc::vec::Vec;

/// Whether the target or a receipt shows the handle's bytes to be published.
pub(crate) fn is_published(store: &dyn Store, handle: &Handle, buffer: &mut [u8]) -> Result<bool> {
    // In this order, since a consumer may take the file between the two.
    Ok(is_at_target(store, handle, buffer)?
        || evidence::find(store, handle)? == Some(Published::These))
}

/// Whether the table finds the handle's bytes at the target.
pub(crate) fn is_at_target(store: &dyn Store, handle: &Handle, buffer: &mut [u8]) -> Result<bool> {
    for _ in 0..limits::ROUNDS {
        let Some(target) = store.stat(&handle.target).found_at(&handle.target)? else {
            return Ok(false);
        };
        match with_staged(store, handle, buffer, &mut |staged, buffer| {
            holds_ours(store, handle, staged, &target, buffer)
        }) {
            // It was replaced while it was read.
            Err(error) if error.code() == Code::Contended => {}
            Err(error) if matches!(error.kind(), Kind::Damaged | Kind::Indeterminate) => {
                return Ok(false);
            }
            held => return held,
        }
    }
    Err(Error::new(Code::Contended, &handle.target))
}

/// The conflict that a commit would meet, if any.
pub(crate) fn obstacle(
    store: &dyn Store,
    handle: &Handle,
    buffer: &mut [u8],
) -> Result<Option<Error>> {
    let look = || store.stat(&handle.target).found_at(&handle.target);
    let Some(target) = look()?.filter(|target| !is_seen(handle, target)) else {
        return Ok(None);
    };
    // A consumer may have taken our own file meanwhile.
    let is_other = !is_at_target(store, handle, buffer)? && look()?.as_ref() == Some(&target);
    Ok(is_other.then(|| conflict(handle, &target)))
}

/// Whether no trace of the handle's bytes is left.
pub(crate) fn is_gone(store: &dyn Store, handle: &Handle, buffer: &mut [u8]) -> Result<bool> {
    with_staged(store, handle, buffer, &mut |staged, _| staged.is_gone())
}

/// Whether the handle's bytes are still staged, sound or not, and no commit has deleted them.
pub(super) fn is_staged(store: &dyn Store, handle: &Handle, buffer: &mut [u8]) -> Result<bool> {
    with_staged(store, handle, buffer, &mut |staged, buffer| {
        let checked = staged.check(buffer).and_then(|()| staged.refuse_revival());
        match checked {
            Err(error) if matches!(error.code(), Code::Missing | Code::Published) => Ok(false),
            Err(error) if error.kind() != Kind::Damaged => Err(error),
            _ => Ok(!staged.is_gone()?),
        }
    })
}

/// For a report. `staged` is how the check of the bytes ended, and `judged` what was made of that.
pub(crate) fn health(
    store: &dyn Store,
    handle: &Handle,
    staged: &Result<()>,
    judged: &Result<()>,
    buffer: &mut [u8],
) -> Result<StreamHealth> {
    let is_sound = staged.is_ok();
    let has_ranges = match judged {
        Ok(()) => is_sound,
        Err(error) => error.kind() == Kind::Damaged,
    };
    let mut ranges = Vec::new();
    if has_ranges {
        ranges =
            with_staged(store, handle, buffer, &mut |bytes, buffer| bytes.map(is_sound, buffer))?.0;
    }
    Ok(StreamHealth { handle: handle.into(), checkpoint: None, sound: judged.is_ok(), ranges })
}

/// Passes the handle's bytes to `take`, in order. They are sound only if it then succeeds.
pub(crate) fn read(
    store: &dyn Store,
    handle: &Handle,
    buffer: &mut [u8],
    take: &mut Take<'_>,
) -> Result<()> {
    let mut crc = 0;
    with_staged(store, handle, buffer, &mut |staged, buffer| {
        staged.read(buffer, &mut |bytes| {
            crc = crc::update(crc, bytes);
            take(bytes)
        })
    })?;
    if crc == handle.crc32() {
        return Ok(());
    }
    verify(store, handle, buffer)?;
    Err(Error::new(Code::Contended, &handle.place().directory()))
}
