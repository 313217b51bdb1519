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

use super::area::Area;
#[cfg(feature = "alloc")]
use super::map::Map;
#[cfg(feature = "alloc")]
use super::objects::{self, token};
use super::receipt::{self, Holder, Published};
use super::segments::Segments;
use super::sweep;
use crate::format::handle::Layout;
use crate::format::{Handle, check_name};
use crate::store::{At, Condition, EntryKind, Metadata, Store, access};
use crate::{Code, Error, Kind, Result, Seed, limits};

/// How a commit ended. Either way the file was whole and durable at its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// This call published it.
    Published,
    /// It was published before this call. A consumer may have taken it since.
    AlreadyPublished,
}

/// The bytes that a handle covers, however they are staged.
pub(super) trait Staged {
    /// Fails with `damaged` unless every byte is as it was written.
    fn check(&mut self, buffer: &mut [u8]) -> Result<()>;

    /// Whether no trace of the bytes is left, as after publishing.
    fn is_gone(&mut self) -> Result<bool>;

    /// Fails with `published` or `missing` if the bytes are to be had only because the store keeps what
    /// a commit has deleted.
    #[cfg(feature = "alloc")]
    fn refuse_revival(&mut self) -> Result<()> {
        Ok(())
    }

    /// Checks the bytes, and compares them with a target of the same length.
    fn equals_target(&mut self, buffer: &mut [u8]) -> Result<bool>;

    /// Passes the bytes to `take`, in order, unchecked.
    #[cfg(feature = "alloc")]
    fn read(&mut self, _buffer: &mut [u8], _take: &mut Take<'_>) -> Result<()> {
        Err(Error::new(Code::Unsupported, "").with_cause("the parts of an upload cannot be read"))
    }

    /// Which of the bytes are sound; nothing, for the parts of an upload. `is_sound` saves reading
    /// what a check has passed.
    #[cfg(feature = "alloc")]
    fn map(&mut self, _is_sound: bool, _buffer: &mut [u8]) -> Result<Map> {
        Ok(Map::default())
    }

    /// Checks the bytes, and makes them the target. Fails with `published` if the stream has been.
    fn publish(
        &mut self,
        condition: Condition<'_>,
        holder: Holder<'_>,
        seed: &mut Seed,
        buffer: &mut [u8],
    ) -> Result<()>;
}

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
        settle(store, handle, staged, holder, seed, buffer)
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

/// Whether the target or a receipt shows the handle's bytes to be published. It writes nothing.
#[cfg(feature = "alloc")]
pub(crate) fn is_published(store: &dyn Store, handle: &Handle, buffer: &mut [u8]) -> Result<bool> {
    // In this order, since a consumer may take the file between the two.
    Ok(is_at_target(store, handle, buffer)?
        || receipt::find(store, handle)? == Some(Published::These))
}

/// Whether the table finds the handle's bytes at the target. It writes nothing.
#[cfg(feature = "alloc")]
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

/// The conflict that a commit would meet, if any. It writes nothing.
#[cfg(feature = "alloc")]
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
#[cfg(feature = "alloc")]
pub(crate) fn is_gone(store: &dyn Store, handle: &Handle, buffer: &mut [u8]) -> Result<bool> {
    with_staged(store, handle, buffer, &mut |staged, _| staged.is_gone())
}

/// Whether the handle's bytes are still staged, sound or not, and no commit has deleted them.
#[cfg(feature = "alloc")]
pub(super) fn is_staged(store: &dyn Store, handle: &Handle, buffer: &mut [u8]) -> Result<bool> {
    with_staged(store, handle, buffer, &mut |staged, buffer| match staged
        .check(buffer)
        .and_then(|()| staged.refuse_revival())
    {
        Err(error) if matches!(error.code(), Code::Missing | Code::Published) => Ok(false),
        Err(error) if error.kind() != Kind::Damaged => Err(error),
        _ => Ok(!staged.is_gone()?),
    })
}

/// See [`Staged::map`].
#[cfg(feature = "alloc")]
pub(crate) fn map(
    store: &dyn Store,
    handle: &Handle,
    is_sound: bool,
    buffer: &mut [u8],
) -> Result<Map> {
    with_staged(store, handle, buffer, &mut |staged, buffer| staged.map(is_sound, buffer))
}

/// Passes the handle's bytes to `take`, in order. They are sound only if it then succeeds.
#[cfg(feature = "alloc")]
pub(crate) fn read(
    store: &dyn Store,
    handle: &Handle,
    buffer: &mut [u8],
    take: &mut Take<'_>,
) -> Result<()> {
    let mut crc = 0;
    with_staged(store, handle, buffer, &mut |staged, buffer| {
        staged.read(buffer, &mut |bytes| {
            crc = crate::crc::update(crc, bytes);
            take(bytes)
        })
    })?;
    if crc == handle.crc32() {
        return Ok(());
    }
    verify(store, handle, buffer)?;
    Err(Error::new(Code::Contended, &handle.place().directory()))
}

#[cfg(feature = "alloc")]
pub(crate) type Take<'a> = dyn FnMut(&[u8]) -> Result<()> + 'a;

type Job<'a, T> = dyn FnMut(&mut dyn Staged, &mut [u8]) -> Result<T> + 'a;

fn with_staged<T>(
    store: &dyn Store,
    handle: &Handle,
    buffer: &mut [u8],
    job: &mut Job<'_, T>,
) -> Result<T> {
    if buffer.len() < limits::MIN_BUFFER {
        return Err(Error::new(Code::BadArgument, "").with_cause("the buffer is too small"));
    }
    match handle.layout {
        Layout::Segments if store.as_append().is_some() => {
            job(&mut Segments { store, handle }, buffer)
        }
        #[cfg(feature = "alloc")]
        Layout::Pieces { chunk } | Layout::Direct { chunk, .. } => {
            // Each read is a request, so reads are as large as a chunk.
            let buffer =
                &mut alloc::vec![0; handle.length().clamp(2, chunk.max(2).into()) as usize];
            job(&mut *objects::staged(store, handle)?, buffer)
        }
        _ => Err(wrong_store(handle)),
    }
}

/// Runs the table until it gives an answer. Any failure is settled by looking at the target again:
/// our own request may have landed, or another writer's.
pub(super) fn settle(
    store: &dyn Store,
    handle: &Handle,
    staged: &mut dyn Staged,
    holder: Holder<'_>,
    seed: &mut Seed,
    buffer: &mut [u8],
) -> Result<Outcome> {
    let look = || store.stat(&handle.target).found_at(&handle.target);
    let (mut target, mut maybe_landed) = (look()?, false);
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
            match receipt::find(store, handle)? {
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

fn holds_ours(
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
            match (has_our_checksum(store, handle, target, buffer)?, is_seen(handle, target)) {
                // The old target always had this checksum. Either it had our bytes too, and an earlier
                // commit cleaned up, or it has others.
                (true, true) if error.code() == Code::Missing => {
                    Err(Error::new(Code::Gone, &handle.target)
                        .with_cause("the old target has the same length and checksum"))
                }
                (_, true) => Err(error),
                (same, false) => Ok(same),
            }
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
    let read = || access::checksum(store, &handle.target, 0..target.size, 0, buffer);
    Ok(target.crc32.map_or_else(read, Ok)? == handle.crc32())
}

pub(super) fn is_seen(handle: &Handle, target: &Metadata) -> bool {
    handle.replaces() && target.kind == EntryKind::Object && *handle.seen == *target.version()
}

pub(super) fn conflict(handle: &Handle, target: &Metadata) -> Error {
    let code = match target.kind {
        EntryKind::Object if handle.overwrite => Code::TargetChanged,
        EntryKind::Object => Code::TargetDiffers,
        _ => Code::TargetNotFile,
    };
    Error::new(code, &handle.target)
}

/// Looks a missing object up in the table before it is called damage: publishing removes it too.
pub(super) fn explain(
    store: &dyn Store,
    handle: &Handle,
    error: Error,
    buffer: &mut [u8],
) -> Error {
    if !matches!(error.code(), Code::Missing | Code::UploadLost) {
        return error;
    }
    let published = Error::new(Code::Published, &handle.target);
    let look = || {
        let target = store.stat(&handle.target).found_at(&handle.target)?;
        let Some(target) = target.filter(|target| !is_seen(handle, target)) else {
            return Ok(if receipt::find(store, handle)?.is_some() { published } else { error });
        };
        match has_our_checksum(store, handle, &target, buffer) {
            Ok(true) if !handle.is_direct() => Ok(published),
            // The file has been taken since we looked.
            Err(unread) if unread.code() == Code::Missing => Ok(conflict(handle, &target)),
            compared => compared.map(|_| conflict(handle, &target)),
        }
    };
    look().unwrap_or_else(|unread| unread)
}

/// Refuses to resume a published stream, in the cases where no missing object would tell.
#[inline(never)]
pub(super) fn refuse_published(
    store: &dyn Store,
    handle: &Handle,
    buffer: &mut [u8],
) -> Result<()> {
    if receipt::find(store, handle)?.is_some() {
        return Err(Error::new(Code::Published, &handle.target));
    }
    with_staged(store, handle, buffer, &mut |staged, _| {
        let Some(target) = store.stat(&handle.target).found_at(&handle.target)? else {
            return Ok(());
        };
        #[cfg(feature = "alloc")]
        if token::is_of_lineage(handle.lineage, &target) {
            return Err(Error::new(Code::Published, &handle.target));
        }
        let both_empty = handle.length() == 0 && target.size == 0 && target.token().is_empty();
        if both_empty && !is_seen(handle, &target) && staged.is_gone()? {
            return Err(Error::new(Code::Published, &handle.target));
        }
        Ok(())
    })
}

pub(crate) fn check_store(store: &dyn Store, handle: &Handle) -> Result<()> {
    if (handle.layout == Layout::Segments) == store.as_append().is_some() {
        Ok(())
    } else {
        Err(wrong_store(handle))
    }
}

pub(super) fn wrong_store(handle: &Handle) -> Error {
    let cause = match handle.layout {
        Layout::Segments => "it was written to a disk or another append store",
        #[cfg(feature = "alloc")]
        _ => "it was written to an object store",
    };
    Error::new(Code::WrongStore, &handle.target).with_cause(cause)
}
