//! The commit table: the one place that decides whether a stream is published.
//!
//! | staged bytes    | target                                        | result            |
//! |-----------------|-----------------------------------------------|-------------------|
//! | intact          | absent                                        | publish           |
//! | any             | carries our token, or equals the staged bytes | already published |
//! | gone or damaged | has no token; same length and checksum; and   | already published |
//! |                 | is not the one seen at open                   |                   |
//! | intact          | the one seen at open, with overwriting        | replace           |
//! | gone            | that one; same length and checksum            | indeterminate     |
//! | gone or damaged | that one                                      | damaged           |
//! | any             | anything else                                 | conflict          |
//! | damaged         | absent                                        | damaged           |
//! | gone            | absent                                        | indeterminate     |
//!
//! In each row but the conflict, a receipt for the stream comes first. One for these bytes means "already
//! published". One for other bytes means that nothing more is published.

use super::holder::Holder;
use super::outcome::Published;
use super::staging::staged::Staged;
use super::{Outcome, evidence};
use crate::format::Handle;
#[cfg(feature = "alloc")]
use crate::format::token;
use crate::store::{At, Condition, EntryKind, Metadata, Store};
use crate::{Code, Error, Kind, Result, Seed, access, limits};

/// Runs the table, from `target`, until it gives an answer. Any failure is settled by looking at the target again:
/// our own request may have landed, or another writer's.
pub(super) fn settle(
    store: &dyn Store,
    handle: &Handle,
    staged: &mut dyn Staged,
    mut target: Option<Metadata>,
    holder: Holder<'_>,
    seed: &mut Seed,
    buffer: &mut [u8],
) -> Result<Outcome> {
    let look = || store.stat(&handle.target).found_at(&handle.target);
    let mut maybe_landed = false;
    for _ in 0..limits::ROUNDS {
        let error = match decide(store, handle, staged, target.as_ref(), holder, seed, buffer) {
            Ok(_) if maybe_landed => return Ok(Outcome::Published),
            Ok(outcome) => return Ok(outcome),
            Err(error) => error,
        };
        maybe_landed |= error.code() == Code::OutcomeUnknown;

        let before = core::mem::replace(&mut target, look()?);
        if target != before || error.code() == Code::Contended {
            continue;
        }

        let may_be_published = match error.kind() {
            Kind::Damaged | Kind::Indeterminate => true,
            _ => matches!(error.code(), Code::Published | Code::OutcomeUnknown),
        };
        if may_be_published {
            match evidence::find(store, handle)? {
                Some(Published::These) if maybe_landed => return Ok(Outcome::Published),
                Some(Published::These) => return Ok(Outcome::AlreadyPublished),
                Some(Published::Others) => {
                    return Err(Error::new(Code::Published, &handle.target));
                }
                None => {}
            }
        }
        if error.kind() == Kind::Damaged && target.is_none() && staged.is_gone()? {
            return Err(Error::new(Code::Gone, &handle.target));
        }
        return Err(error);
    }
    Err(Error::new(Code::Contended, &handle.target))
}

fn decide(
    store: &dyn Store,
    handle: &Handle,
    staged: &mut dyn Staged,
    target: Option<&Metadata>,
    holder: Holder<'_>,
    seed: &mut Seed,
    buffer: &mut [u8],
) -> Result<Outcome> {
    let condition = match target {
        None => Condition::Absent,
        Some(target) if holds_ours(store, handle, staged, target, buffer)? => {
            return Ok(Outcome::AlreadyPublished);
        }
        Some(target) if is_seen(handle, target) => Condition::Version(&handle.seen),
        Some(target) => return Err(conflict(handle, target)),
    };
    // No check of bytes would miss an empty stream that was published and taken away.
    if handle.length() == 0 && staged.is_gone()? {
        return Err(Error::new(Code::Missing, &handle.target));
    }
    staged.publish(condition, holder, seed, buffer).map(|()| Outcome::Published)
}

pub(super) fn holds_ours(
    store: &dyn Store,
    handle: &Handle,
    staged: &mut dyn Staged,
    target: &Metadata,
    buffer: &mut [u8],
) -> Result<bool> {
    if target.kind != EntryKind::Object || target.size != handle.length() {
        return Ok(false);
    }
    #[cfg(feature = "alloc")]
    if token::is_ours(handle, target) {
        return Ok(true);
    }
    match staged.equals_target(buffer) {
        Err(error) if error.kind() == Kind::Damaged => {
            let is_same = has_our_checksum(store, handle, target, buffer)?;
            if !is_seen(handle, target) {
                return Ok(is_same);
            }
            // The old target always had this checksum. Either it had our bytes too, and an earlier
            // commit cleaned up, or it has others.
            if is_same && error.code() == Code::Missing {
                return Err(Error::new(Code::Gone, &handle.target)
                    .with_cause("the old target has the same length and checksum"));
            }
            Err(error)
        }
        // A target that may be replaced need not be readable, and an archived one is not.
        Err(error)
            if error.code() == Code::StoreFailed
                && error.object() == handle.target()
                && is_seen(handle, target) =>
        {
            Ok(false)
        }
        Ok(true) => require_unreplaced(store, handle, target).map(|()| true),
        compared => compared,
    }
}

/// Reads are not pinned to a version, so they may have met the start of a file that replaced this one.
#[inline(never)]
fn require_unreplaced(store: &dyn Store, handle: &Handle, target: &Metadata) -> Result<()> {
    match &store.stat(&handle.target).found_at(&handle.target)? {
        Some(now) if now != target => Err(Error::new(Code::Contended, &handle.target)),
        _ => Ok(()),
    }
}

/// The weakest evidence, used only when there are no bytes left to compare.
fn has_our_checksum(
    store: &dyn Store,
    handle: &Handle,
    target: &Metadata,
    buffer: &mut [u8],
) -> Result<bool> {
    if target.kind != EntryKind::Object
        || target.size != handle.length()
        || !target.token().is_empty()
    {
        return Ok(false);
    }
    let crc = match target.crc32 {
        Some(crc) => crc,
        None => access::checksum(store, &handle.target, 0..target.size, 0, buffer)?,
    };
    Ok(crc == handle.crc32())
}

pub(super) fn is_seen(handle: &Handle, target: &Metadata) -> bool {
    handle.replaces() && target.kind == EntryKind::Object && *handle.seen == *target.version()
}

pub(super) fn conflict(handle: &Handle, target: &Metadata) -> Error {
    Error::new(conflict_code(handle, target), &handle.target)
}

fn conflict_code(handle: &Handle, target: &Metadata) -> Code {
    match target.kind {
        EntryKind::Object if handle.overwrite => Code::TargetChanged,
        EntryKind::Object => Code::TargetDiffers,
        _ => Code::TargetNotFile,
    }
}

/// Looks a missing object up in the table before it is called damage: publishing removes it too.
///
/// With `may_replace`, the caller has just agreed to overwrite whatever is there, so no target is a conflict.
pub(super) fn explain(
    store: &dyn Store,
    handle: &Handle,
    error: Error,
    may_replace: bool,
    buffer: &mut [u8],
) -> Error {
    if !matches!(error.code(), Code::Missing | Code::UploadLost) {
        return error;
    }
    match cause_of_absence(store, handle, may_replace, buffer) {
        Ok(None) => error,
        Ok(Some(code)) => Error::new(code, &handle.target),
        Err(unread) => unread,
    }
}

/// What the target or a receipt tells of why staged bytes are not there.
fn cause_of_absence(
    store: &dyn Store,
    handle: &Handle,
    may_replace: bool,
    buffer: &mut [u8],
) -> Result<Option<Code>> {
    if let Some(target) = &store.stat(&handle.target).found_at(&handle.target)?
        && !is_seen(handle, target)
    {
        match has_our_checksum(store, handle, target, buffer) {
            Ok(true) if !handle.is_direct() => return Ok(Some(Code::Published)),
            // A file that is missing has been taken since we looked.
            Err(unread) if unread.code() != Code::Missing => return Err(unread),
            _ if may_replace => {}
            _ => return Ok(Some(conflict_code(handle, target))),
        }
    }
    Ok(evidence::find(store, handle)?.map(|_| Code::Published))
}
