//! Finding out whether a store honours conditions. Some accept them and ignore them.

use super::bucket::payload;
use crate::format::name::ObjectName;
use crate::format::staged::{Mark, Place, Role};
use crate::format::{Handle, name};
use crate::store::{
    At, Condition, Exclusion, Fault, Multipart, Payload, Store, StoreResult, Upload,
};
use crate::together::{self, Beside};
use crate::{Code, Error, Result, Seed};
use alloc::{vec, vec::Vec};

const BYTES: &[u8] = b"probe";

/// A version that no object has.
pub(crate) const NO_VERSION: &str = "00000000000000000000000000000000";

pub(crate) fn sample() -> Payload<'static> {
    payload(BYTES, Mark::default(), Mark::default().after(BYTES))
}

/// The deletion of a probe's objects, which goes on beside the first work.
pub(crate) type Litter = Vec<Beside>;

/// Gives the name of a probe's first or second object. Nothing else uses them.
type Names<'a> = dyn Fn(u64) -> ObjectName + 'a;

fn unproven(store: &dyn Store) -> bool {
    store.as_multipart().is_some_and(|objects| objects.exclusion() == Exclusion::Unproven)
}

fn objects(store: &dyn Store) -> Result<&dyn Multipart> {
    store.as_multipart().ok_or_else(|| Error::new(Code::WrongStore, ""))
}

/// Probes with objects of the handle's stream. A refusal names its target.
fn probe_for(
    store: &dyn Store,
    handle: &Handle,
    seed: &mut Seed,
    probe: impl FnOnce(&Names<'_>) -> Result<Litter>,
) -> Result<Litter> {
    if !unproven(store) {
        return Ok(Litter::new());
    }
    let nonce = seed.next();
    let names = |which| handle.place().object(handle.head.attempt, Role::Scratch(nonce ^ which));
    probe(&names).map_err(|error| match error.code() {
        Code::Unconditional => error.with_object(&handle.target),
        _ => error,
    })
}

pub(in crate::stream) fn require_exclusion(
    store: &dyn Store,
    handle: &Handle,
    seed: &mut Seed,
) -> Result<()> {
    probe_for(store, handle, seed, |names| require(store, names)).map(drop)
}

/// Proves only what one conditional put of the handle's file needs. The store stays unproven.
pub(in crate::stream) fn require_for_put(
    store: &dyn Store,
    handle: &Handle,
    may_replace: bool,
    seed: &mut Seed,
) -> Result<Litter> {
    probe_for(store, handle, seed, |names| {
        let name = &*names(0);
        require_prefixes(store, name)?;
        let probed = twice(|| probe_puts(store, name, may_replace));
        let litter = vec![Beside::delete(store, name)];
        probed.map(|()| litter)
    })
}

/// Probes an object store once.
pub(crate) fn require(store: &dyn Store, names: &Names<'_>) -> Result<Litter> {
    if !unproven(store) {
        return Ok(Litter::new());
    }
    // A put to a name voids the uploads to it, so each has its own.
    let of_puts = &*names(0);
    let of_uploads = &*names(1);
    require_prefixes(store, of_puts)?;
    let (puts, uploads) = together::both(
        store,
        |store| twice(|| probe_puts(store, of_puts, true)),
        |store| twice(|| probe_uploads(store, of_uploads)),
    );

    let mut litter = vec![Beside::delete(store, of_puts)];
    // Cleanup finds an upload that is left only by this object.
    if uploads.is_ok() || abort_all(objects(store)?, of_uploads).is_ok() {
        litter.push(Beside::delete(store, of_uploads));
    }
    puts.and(uploads)?;
    objects(store)?.remember_proven();
    Ok(litter)
}

/// Another writer's cleanup may take the object away in mid-probe, which proves nothing.
fn twice(probe: impl Fn() -> Result<()>) -> Result<()> {
    probe().or_else(|error| match error.code() {
        Code::Unconditional | Code::Contended => probe(),
        _ => Err(error),
    })
}

fn probe_puts(store: &dyn Store, name: &str, replaces_too: bool) -> Result<()> {
    let objects = objects(store)?;
    objects.send(name, sample(), None, None)().at(name)?;
    create_only_put(objects, name)?;
    if !replaces_too {
        return Ok(());
    }
    // An adapter learns from this how its server wants a version, and that way is proven next.
    match matching_replace(store, objects, name) {
        Err(error) if matches!(error.code(), Code::Contended | Code::Unsupported) => {}
        replaced => replaced?,
    }
    conditional_replace(objects, name)
}

fn probe_uploads(store: &dyn Store, name: &str) -> Result<()> {
    objects(store)?.send(name, sample(), None, None)().at(name)?;
    conditional_complete(store, name)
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

pub(crate) fn conditional_complete(store: &dyn Store, name: &str) -> Result<()> {
    let direct = objects(store)?;
    let upload = Upload { name: name.into(), id: direct.begin(name, None).at(name)? };
    let part = direct.send_part(&upload, 1, sample())();
    let answer = part.and_then(|tag| direct.complete(&upload, &[tag], Some(Condition::Absent)));

    // A `begin` that was sent twice opened two uploads.
    let (aborted, open) = together::both(
        store,
        |store| objects(store)?.abort(&upload).at(name),
        |store| objects(store)?.uploads(name).at(name),
    );
    aborted?;
    match open {
        // A policy may allow aborting and not listing.
        Err(error) if error.code() == Code::Denied => {}
        Ok(open) if open.iter().all(|open| open.id == upload.id) => {}
        open => open.and_then(|_| abort_all(direct, name))?,
    }
    expect(answer, Fault::Exists, name, "a create-only multipart upload is not refused")
}

/// Aborts the uploads to a name that is ours alone.
pub(crate) fn abort_all(objects: &dyn Multipart, name: &str) -> Result<()> {
    let abort =
        |open: crate::store::OpenUpload| objects.abort(&Upload { name: name.into(), id: open.id });
    objects.uploads(name).and_then(|open| open.into_iter().try_for_each(abort)).at(name)
}
