//! Going on with a checkpoint's open file, which may have been published since.

use super::{Notice, Policy};
use crate::format::book::Receipt;
use crate::format::{Handle, name};
use crate::store::{At, EntryKind, Store};
use crate::stream::occupant::{self, Occupant};
use crate::stream::{self, Options, StoreRef, Stream, book, evidence, query, sweep};
use crate::{Code, Error, Kind, Result, Seed, access};
use alloc::{borrow::ToOwned, format, string::String};

/// Checks the bytes that `handle` covers, and continues after them. In a sibling it starts at 0.
pub fn recover<S: StoreRef + Clone>(
    store: S,
    handle: &Handle,
    policy: Policy,
    mut seed: Seed,
    buffer: &mut [u8],
) -> Result<(Stream<S>, Notice)> {
    let error = match resume(store.clone(), handle, seed.fork(), buffer) {
        Ok(stream) => return Ok((stream, None)),
        Err(error) => error,
    };
    if !matches!(error.code(), Code::Published | Code::Missing) && error.kind() != Kind::Conflict {
        return Err(error);
    }

    let length = handle.length();
    let fate = match refusal(store.store(), handle, error, buffer)? {
        Refusal::Published => {
            format!("it was published after this checkpoint, with its {length} bytes")
        }
        Refusal::Lost(_) if policy.assume_published && policy.use_sibling => assumption(handle),
        Refusal::Lost(error) => return Err(error),
    };

    let published = Error::new(Code::Published, handle.target());
    let (directory, own) = name::split(handle.target());
    if own.starts_with('.') {
        return Err(
            published.with_cause(&format!("{fate}, and a compactor will look for this very name"))
        );
    }
    if !policy.use_sibling {
        return Err(published.with_cause(&fate));
    }

    // A reader may go by the ending.
    let (stem, ending) = own.split_at(own.find('.').unwrap_or(own.len()));
    let sibling = format!("{stem}-{:016x}{ending}", seed.next());
    let (stream, _) = super::open(store, &name::join(directory, &sibling), seed)?;
    let notice = format!(
        "{fate}. The job goes on in {sibling:?}, and repeats what it wrote after the checkpoint"
    );
    Ok((stream, Some(notice)))
}

fn resume<S: StoreRef + Clone>(
    store: S,
    handle: &Handle,
    seed: Seed,
    buffer: &mut [u8],
) -> Result<Stream<S>> {
    let stream = Stream::recover(store.clone(), handle.clone(), &Options::new(), seed, buffer)?;
    // A commit that ended meanwhile has not seen this attempt, and left no receipt beside it. On a
    // disk, this attempt's own commit would not ask the book.
    if store.store().as_append().is_some() && evidence::find(store.store(), handle)?.is_some() {
        sweep::delete_attempt(store.store(), stream.handle());
        return Err(Error::new(Code::Published, handle.target()));
    }
    Ok(stream)
}

pub(super) enum Refusal {
    /// A published file has the handle's bytes.
    Published,
    /// They are gone, and no file is known to have them.
    Lost(Error),
}

/// Why the stream did not resume. It fails with `error` if some of its bytes are still staged.
pub(super) fn refusal(
    store: &dyn Store,
    handle: &Handle,
    error: Error,
    buffer: &mut [u8],
) -> Result<Refusal> {
    let lost = Error::new(Code::Missing, handle.target()).with_cause(&lack(handle));
    match occupant::of(store, handle, handle.target(), buffer)? {
        Occupant::Ours if holds_start(store, handle, buffer)? => Ok(Refusal::Published),
        Occupant::Ours => {
            let length = handle.length();
            let cause = format!(
                "it was published, and does not start with this checkpoint's {length} bytes"
            );
            Ok(Refusal::Lost(Error::new(Code::TargetDiffers, handle.target()).with_cause(&cause)))
        }
        _ if !query::is_gone(store, handle, buffer)? => Err(match error.code() {
            Code::Missing => error,
            _ => stream::verify(store, handle, buffer).err().unwrap_or(error),
        }),
        Occupant::Foreign(_) => {
            Ok(Refusal::Lost(lost.with_more_cause("another file has its name")))
        }
        Occupant::None => Ok(Refusal::Lost(lost)),
    }
}

/// Whether the published file starts with the handle's bytes. Once a consumer has it, only its length can tell.
fn holds_start(store: &dyn Store, handle: &Handle, buffer: &mut [u8]) -> Result<bool> {
    let target = handle.target();
    let Some(found) = store.stat(target).found_at(target)? else {
        let is_ours = |receipt: &Receipt| receipt.lineage == handle.lineage();
        let receipt = book::find(store, target, &is_ours)?;
        return Ok(receipt.is_none_or(|receipt| receipt.length >= handle.length()));
    };
    if found.kind != EntryKind::Object || found.size < handle.length() {
        return Ok(false);
    }
    Ok(access::checksum(store, target, 0..handle.length(), 0, buffer)? == handle.crc32())
}

/// What was expected of a stream that has left no bytes.
pub(super) fn lack(handle: &Handle) -> String {
    let place = handle.place();
    let staging = name::below(name::split(handle.target()).0, &place.directory()).to_owned();
    let length = handle.length();
    format!("expected {length} bytes in {staging}/{}* beside it, found none", &*place.prefix())
}

pub(super) fn assumption(handle: &Handle) -> String {
    let length = handle.length();
    format!(
        "its {length} bytes are assumed to be published; if no consumer has them, they are lost"
    )
}
