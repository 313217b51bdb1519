//! Finding out whether a store honours conditions. Some accept them and ignore them.

use super::bucket::{Bucket, payload};
use crate::format::staged::{Mark, Place, Role};
use crate::format::{Handle, name};
use crate::store::{
    At, Condition, Exclusion, Fault, Multipart, Payload, Store, StoreResult, Upload,
};
use crate::{Code, Error, Result, Seed};

const BYTES: &[u8] = b"probe";

/// A version that no object has.
pub(crate) const NO_VERSION: &str = "00000000000000000000000000000000";

pub(crate) fn sample() -> Payload<'static> {
    payload(BYTES, Mark::default(), Mark::default().after(BYTES))
}

pub(super) fn require_exclusion(
    bucket: Bucket<'_>,
    handle: &Handle,
    seed: &mut Seed,
) -> Result<()> {
    let name = || handle.place().object(handle.head.attempt, Role::Scratch(seed.next()));
    require(bucket.store, name).map_err(|error| match error.code() {
        Code::Unconditional => error.with_object(&handle.target),
        _ => error,
    })
}

/// Probes an object store once, under a name that nothing else uses.
pub(crate) fn require<N: core::ops::Deref<Target = str>>(
    store: &dyn Store,
    name: impl FnOnce() -> N,
) -> Result<()> {
    let Some(objects) =
        store.as_multipart().filter(|objects| objects.exclusion() == Exclusion::Unproven)
    else {
        return Ok(());
    };
    let name = &*name();
    require_prefixes(store, name)?;
    let probe = || {
        objects.send(name, sample(), None, None)().at(name)?;
        // An adapter learns from this how its server wants a version, and that way is proven next.
        match matching_replace(store, objects, name) {
            Err(error) if matches!(error.code(), Code::Contended | Code::Unsupported) => {}
            replaced => replaced?,
        }
        [create_only_put, conditional_replace, conditional_complete]
            .iter()
            .try_for_each(|probe| probe(objects, name))
    };
    // Another writer's cleanup may take the object away in mid-probe, which proves nothing.
    let probed = probe().or_else(|error| match error.code() {
        Code::Unconditional | Code::Contended => probe(),
        _ => Err(error),
    });
    // Cleanup finds an upload that is left only by this object.
    if probed.is_ok() || abort_all(objects, name).is_ok() {
        let _ = store.delete(name);
    }
    probed.inspect(|()| objects.remember_proven())
}

/// A single writer has no probe, so it looks before it stages anything.
pub(crate) fn require_prefixes_if_single(store: &dyn Store, place: Place<'_>) -> Result<()> {
    if store.as_multipart().is_none_or(|objects| objects.exclusion() != Exclusion::SingleWriter) {
        return Ok(());
    }
    require_prefixes(store, &name::join(&place.directory(), &place.prefix()))
}

/// Refuses a store that lists only whole directories, before anything is written to it.
pub(crate) fn require_prefixes(store: &dyn Store, name: &str) -> Result<()> {
    let (directory, own) = name::split(name);
    let listed = store.list(directory, own, &mut |_, _| {}).at(directory);
    match listed.map_err(|error| explain_listing(store, directory, error)) {
        Err(error) if matches!(error.code(), Code::Unsupported | Code::Transient) => Err(error),
        // The write that follows says what else is wrong.
        _ => Ok(()),
    }
}

/// What to report when a listing by a prefix has failed.
pub(crate) fn explain_listing(store: &dyn Store, directory: &str, error: Error) -> Error {
    let is_refused = store.as_multipart().is_some() && error.code() == Code::Rejected;
    if !is_refused || store.list(directory, "", &mut |_, _| {}).is_err() {
        return error;
    }
    Error::new(Code::Unsupported, directory).with_cause(
        "it lists only prefixes that end in a slash, as a directory bucket does; write to a general purpose bucket",
    )
}

/// Replaces the object at `name` on the condition that it is as it is.
pub(crate) fn matching_replace(
    store: &dyn Store,
    objects: &dyn Multipart,
    name: &str,
) -> Result<()> {
    let seen = store.stat(name).at(name)?;
    objects.send(name, sample(), None, Some(Condition::Version(seen.version())))().at(name)
}

fn expect(answer: StoreResult<()>, refusal: Fault, name: &str, what: &str) -> Result<()> {
    match answer {
        Err(error) if error.fault() == refusal => Ok(()),
        Err(error) if error.fault() != Fault::Unsupported => Err(error.at(name)),
        _ => Err(Error::new(Code::Unconditional, name).with_cause(what)),
    }
}

// Each probe needs an object at `name`, and tries a write that must be refused.

pub(crate) fn create_only_put(objects: &dyn Multipart, name: &str) -> Result<()> {
    let answer = objects.send(name, sample(), None, Some(Condition::Absent))();
    expect(answer, Fault::Exists, name, "a create-only put is not refused")
}

pub(crate) fn conditional_replace(objects: &dyn Multipart, name: &str) -> Result<()> {
    let answer = objects.send(name, sample(), None, Some(Condition::Version(NO_VERSION)))();
    expect(answer, Fault::Changed, name, "a put that names another version is not refused")
}

pub(crate) fn conditional_complete(objects: &dyn Multipart, name: &str) -> Result<()> {
    let upload = Upload { name: name.into(), id: objects.begin(name, None).at(name)? };
    let part = objects.send_part(&upload, 1, sample())();
    let answer = part.and_then(|tag| objects.complete(&upload, &[tag], Some(Condition::Absent)));
    abort_all(objects, name).or_else(|error| match error.code() {
        // A policy may allow aborting and not listing.
        Code::Denied => objects.abort(&upload).at(name),
        _ => Err(error),
    })?;
    expect(answer, Fault::Exists, name, "a create-only multipart upload is not refused")
}

/// Aborts the uploads to a name that is ours alone.
pub(crate) fn abort_all(objects: &dyn Multipart, name: &str) -> Result<()> {
    let abort =
        |open: crate::store::OpenUpload| objects.abort(&Upload { name: name.into(), id: open.id });
    objects.uploads(name).and_then(|open| open.into_iter().try_for_each(abort)).at(name)
}
