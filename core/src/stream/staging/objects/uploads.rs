//! Markers, which let cleanup find an open upload and prove that it is ours.
//!
//! One marker is written before the upload begins, and one with its id after. An upload gets its
//! first part only then, so one whose id a crash or a lost reply hid from us holds no bytes.

use super::abort_notice;
use super::bucket::Bucket;
use crate::access;
use crate::format::record::Marker;
use crate::format::staged::Role;
use crate::format::{Handle, name};
use crate::store::{At, Fault, Multipart, OpenUpload, Store, Upload};
use crate::stream::intent::Intent;
use crate::stream::listed::StagedObject;
use crate::together::{self, Beside};
use crate::{Code, Kind, Result, Seed};
use alloc::string::String;

/// How long after the first marker an upload may have begun, and how far a server's clocks may differ.
const WINDOW_MS: u64 = 15 * 60 * 1000;
const SLACK_MS: u64 = 2000;

pub(super) struct Marked {
    pub upload: Upload,
    /// See [`fate`](super::fate).
    pub canary: Option<Upload>,
    /// The marker with the ids.
    marker: String,
    /// The deletion of the one without them.
    _first_marker: Option<Beside>,
}

/// An upload to begin.
pub(super) struct Request<'a> {
    pub object: &'a str,
    pub token: Option<&'a str>,
    /// The intent that it will carry, if any. Its marker then has that nonce, and it gets a canary.
    pub intent: Option<&'a Intent<'a>>,
}

pub(super) fn begin(
    bucket: Bucket<'_>,
    handle: &Handle,
    request: &Request<'_>,
    seed: &mut Seed,
) -> Result<Marked> {
    let place = handle.place();
    let object = request.object;
    let name = if object == handle.target() { place.label() } else { name::split(object).1 };
    let attempt = request.intent.map_or(handle.head.attempt, |intent| intent.extent.attempt);
    let mark = |store: &dyn Store, nonce: u64, id: &str, canary: &str| {
        let marker = place.object(attempt, Role::Upload(nonce));
        let bytes = Marker { name: name.into(), id: id.into(), canary: canary.into() }.emit();
        match store.put(&marker, &bytes) {
            Err(error) if error.fault() != Fault::Exists => Err(error.at(&marker)),
            _ => Ok(String::from(&*marker)),
        }
    };
    let open = |token| {
        let id = bucket.objects.begin(object, token).at(object)?;
        Ok(Upload { name: object.into(), id })
    };

    let first_marker = mark(bucket.store, seed.next(), "", "")?;
    // The canary is the older, so it is never the last to expire.
    let canary = request.intent.map(|_| open(None)).transpose()?;
    let upload = open(request.token)?;
    let mut marked = Marked { upload, canary, marker: String::new(), _first_marker: None };
    let nonce = request.intent.map_or_else(|| seed.next(), |intent| intent.nonce);
    let canary_id = marked.canary.as_ref().map_or("", |canary| &canary.id);
    let (marker, open) = together::both(
        bucket.store,
        |store| mark(store, nonce, &marked.upload.id, canary_id),
        |store| Bucket::of(store, handle)?.objects.uploads(object).at(object),
    );
    marked.marker = marker.inspect_err(|_| _ = marked.abort(bucket.objects))?;

    // A `begin` that was sent twice opened two uploads. If none did, the first marker has done its job.
    let is_known = |open: &OpenUpload| open.id == marked.upload.id || open.id == canary_id;
    if open.is_ok_and(|open| open.iter().all(is_known)) {
        marked._first_marker = Some(Beside::delete(bucket.store, &first_marker));
    }
    Ok(marked)
}

impl Marked {
    /// The canary, if there is one, and then the upload.
    pub fn uploads(&self) -> impl Iterator<Item = &Upload> {
        self.canary.iter().chain([&self.upload])
    }

    /// The canary goes first: alone, it would say that the upload was completed.
    pub fn abort(&self, objects: &dyn Multipart) -> Result<()> {
        self.uploads().try_for_each(|upload| objects.abort(upload).at(&upload.name))
    }

    pub fn finish(self, bucket: Bucket<'_>, completed: bool) {
        if completed || self.abort(bucket.objects).is_ok() {
            let _ = bucket.store.delete(&self.marker);
        }
    }
}

/// The marker's upload, with an empty id if it names none. `None` if the marker tells nothing.
pub(super) fn read_marker(store: &dyn Store, object: &StagedObject) -> Result<Option<Marked>> {
    let bytes = match access::read_whole(store, &object.path, object.found.size, Marker::MAX_SIZE) {
        Err(error) if error.kind() == Kind::Damaged => return Ok(None),
        bytes => bytes?,
    };
    let marker = match Marker::parse(&bytes).map_err(|flaw| flaw.in_object(&object.path)) {
        Ok(marker) => marker,
        Err(error) if error.code() == Code::LaterVersion => return Err(error),
        Err(_) => return Ok(None),
    };
    let name = marker.object(object.directory(), &object.name);
    let canary = Upload { name: name.clone(), id: marker.canary };
    Ok(Some(Marked {
        upload: Upload { name, id: marker.id },
        canary: Some(canary).filter(|canary| !canary.id.is_empty()),
        marker: object.path.clone(),
        _first_marker: None,
    }))
}

/// Aborts the upload that a marker tells of.
pub(crate) fn abort_marked(store: &dyn Store, marker: &StagedObject) -> Result<()> {
    let (Some(objects), Some(marked)) = (store.as_multipart(), read_marker(store, marker)?) else {
        return Ok(());
    };
    if !marked.upload.id.is_empty() {
        return marked.abort(objects);
    }
    let name = &marked.upload.name;
    for open in objects.uploads(name).at(name)? {
        let upload = Upload { name: name.clone(), id: open.id };
        let in_window = |(began, marked): (u64, u64)| {
            (marked.saturating_sub(SLACK_MS)..marked.saturating_add(WINDOW_MS)).contains(&began)
        };
        if open.began.zip(marker.found.modified).is_none_or(in_window) {
            abort_notice::abort_if_unused(objects, &upload)?;
        }
    }
    Ok(())
}
