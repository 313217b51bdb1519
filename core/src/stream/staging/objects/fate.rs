//! What has become of an upload that carries an intent.
//!
//! An upload that is gone was completed, or dropped by the server. To tell which, a second one is
//! begun just before it, to the same name, and never completed: the *canary*. Whatever drops open
//! uploads drops that one too.

use super::bucket::payload;
use super::uploads::{self, Marked};
use crate::format::name;
use crate::format::staged::{Mark, Role};
use crate::store::{At, Multipart, Pending, Upload};
use crate::stream::intent::{Fate, Intent};
use crate::stream::listed::StagedObject;
use crate::{Code, Error, Result};
use alloc::{format, string::String};

/// Makes the first part one that no file has.
pub(super) fn send_filler(
    objects: &dyn Multipart,
    upload: &Upload,
    intent: &Intent<'_>,
) -> Pending<String> {
    let bytes = intent.nonce.to_le_bytes();
    objects.send_part(upload, 1, payload(&bytes, Mark::default(), Mark::default().after(&bytes)))
}

fn objects<'a>(intent: &Intent<'a>) -> Result<&'a dyn Multipart> {
    let wrong_store = || Error::new(Code::WrongStore, intent.area.place.target);
    intent.area.store.as_multipart().ok_or_else(wrong_store)
}

fn marker_name(intent: &Intent<'_>) -> String {
    String::from(&*intent.area.place.object(intent.extent.attempt, Role::Upload(intent.nonce)))
}

/// The intent's uploads; `None` if their marker is gone or unreadable.
fn marked(intent: &Intent<'_>) -> Result<Option<Marked>> {
    let (store, path) = (intent.area.store, marker_name(intent));
    let (directory, own) = name::split(&path);
    let found = store.stat(&path).found_at(&path)?;
    match found.and_then(|found| StagedObject::recognise(directory, own, &found)) {
        Some(marker) => uploads::read_marker(store, &marker),
        None => Ok(None),
    }
}

fn is_open(objects: &dyn Multipart, upload: &Upload) -> Result<bool> {
    Ok(objects.parts(upload).found_at(&upload.name)?.is_some_and(|parts| !parts.is_empty()))
}

fn judge(intent: &Intent<'_>, marked: Option<&Marked>) -> Result<Fate> {
    let objects = objects(intent)?;
    if let Some(Marked { upload, canary: Some(canary), .. }) = marked {
        if is_open(objects, upload)? {
            return Ok(Fate::Open);
        }
        if is_open(objects, canary)? {
            return Ok(Fate::Spent);
        }
    }
    // Whoever aborts the uploads deletes the intent first, and the marker last.
    let is_marked = intent.area.exists(intent.extent.attempt, Role::Upload(intent.nonce))?;
    Ok(if is_marked && intent.is_declared()? { Fate::Unknown } else { Fate::Void })
}

pub(in crate::stream) fn of(intent: &Intent<'_>) -> Result<Fate> {
    judge(intent, marked(intent)?.as_ref())
}

/// Replaces the first part, so that no request which is on its way can complete the upload. Aborting
/// it would do so too, but would not tell whether it was in time.
pub(in crate::stream) fn spoil(intent: &Intent<'_>) -> Result<Fate> {
    let marked = marked(intent)?;
    if let Some(Marked { upload, .. }) = &marked {
        send_filler(objects(intent)?, upload, intent)().found_at(&upload.name)?;
    }
    Ok(match judge(intent, marked.as_ref())? {
        Fate::Open => Fate::Void,
        fate => fate,
    })
}

/// Aborts both uploads, and deletes their marker.
pub(in crate::stream) fn abort(intent: &Intent<'_>) -> Result<()> {
    if let Some(marked) = marked(intent)? {
        marked.abort(objects(intent)?)?;
    }
    intent.area.delete(intent.extent.attempt, Role::Upload(intent.nonce))
}

pub(in crate::stream) fn unconfirmed(intent: &Intent<'_>) -> Error {
    let place = intent.area.place;
    let cause = format!("the store has dropped its upload of {:?}", place.target);
    Error::new(Code::Unconfirmed, &place.object(intent.extent.attempt, intent.role()))
        .with_cause(&cause)
}
