//! Finding the streams at a location. The walk follows no link.

use super::Query;
use super::ahead::{self, Ahead};
use crate::checkpoint::Directory;
use crate::format::layout;
use crate::format::staged::Place;
use crate::format::{RECEIPTS_DIRECTORY, STAGING_DIRECTORY, check_name, name};
use crate::store::{At, EntryKind, Metadata, Store};
use crate::stream::listed::StagedObject;
use crate::stream::{Resumable, shards};
use crate::{Code, Error, Kind, Result, access, together};
use alloc::{string::String, vec, vec::Vec};

/// What the walk meets.
pub(super) enum Item<'a> {
    /// The objects of one lineage, and its latest record.
    Stream(&'a [StagedObject], Result<Option<Resumable>>),
    /// One of the latest receipts, or all that is left of a published stream.
    Receipt(&'a StagedObject),
    /// Something in a staging directory that is not ours.
    Foreign(String, &'a Metadata),
    /// A staging directory, after all that it holds.
    Staging(&'a str),
    /// A checkpoint store or a savepoint.
    Store(Directory<'a>),
    /// A directory that may not be read.
    Closed(Error),
}

type Visitor<'a> = dyn FnMut(Item<'_>) -> Result<()> + 'a;

/// Sees each entry of each directory that the walk lists: that directory, and the own name.
pub(crate) type Watch<'a> = dyn FnMut(&str, &str, &Metadata) + 'a;

/// Whether the walk goes on into what lies inside a checkpoint store's directory, which is not that store's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Nested {
    Enter,
    Leave,
}

/// Visits everything at the query's location, and returns what the location itself is.
pub(super) fn walk(
    store: &dyn Store,
    query: &Query,
    nested: Nested,
    watch: &mut Watch<'_>,
    visit: &mut Visitor<'_>,
) -> Result<Option<Metadata>> {
    let Query { location, staging, .. } = query;
    for name in [location, staging].into_iter().filter(|name| !name.is_empty()) {
        check_name(name)?;
    }
    let found = if location.is_empty() { None } else { describe(store, location)? };
    let ahead = &mut Ahead::new(store);
    let is_directory = match &found {
        Some(found) => found.kind == EntryKind::Directory,
        None if location.is_empty() => true,
        None if staging.is_empty() => ahead.has_entries(location)?,
        None => !access::entries(store, location, "")?.is_empty(),
    };
    if !is_directory {
        let place = Place::new(location, staging, 0);
        for directory in shards::for_target(store, place)? {
            for prefix in [place.of_flink().target_prefix(), place.target_prefix()] {
                staged_objects(ahead, &directory, &prefix, location, visit)?;
            }
            visit(Item::Staging(&directory))?;
        }
    } else if staging.is_empty() {
        tree(ahead, location, nested, watch, visit)?;
    } else {
        let within = if location == staging { "" } else { location };
        staging_directory(ahead, staging, within, visit)?;
    }
    Ok(found.or_else(|| is_directory.then(|| Metadata::new(EntryKind::Directory, 0))))
}

/// Only watches. It fails unless every directory at the location can be listed.
#[cfg(feature = "audit")]
pub(crate) fn survey(store: &dyn Store, location: &str, watch: &mut Watch<'_>) -> Result<()> {
    let mut refuse_closed = |item: Item<'_>| match item {
        Item::Closed(error) => Err(error),
        _ => Ok(()),
    };
    walk(store, &Query::new(location), Nested::Enter, watch, &mut refuse_closed).map(drop)
}

/// The checkpoint stores at or below a location.
pub(super) fn stores(store: &dyn Store, location: &str) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    walk(store, &Query::new(location), Nested::Enter, &mut |_, _, _| {}, &mut |item| {
        if let Item::Store(directory) = item {
            paths.push(directory.path.into());
        }
        Ok(())
    })?;
    Ok(paths)
}

/// A policy for `prefix/*` denies the key `prefix` itself, which is then a directory to us.
fn describe(store: &dyn Store, location: &str) -> Result<Option<Metadata>> {
    let may_look_inside =
        || store.stat(&name::join(location, STAGING_DIRECTORY)).found_at(location).is_ok();
    match store.stat(location).found_at(location) {
        Err(error) if error.code() == Code::Denied && may_look_inside() => {
            Ok(Some(Metadata::new(EntryKind::Directory, 0)))
        }
        found => found,
    }
}

fn tree(
    ahead: &mut Ahead<'_>,
    top: &str,
    nested: Nested,
    watch: &mut Watch<'_>,
    visit: &mut Visitor<'_>,
) -> Result<()> {
    let mut pending = vec![String::from(top)];
    loop {
        ahead.read(&pending)?;
        let Some(directory) = pending.pop() else {
            return Ok(());
        };
        let mut below = Vec::new();
        let mut note = |own: &str, found: &Metadata| {
            watch(&directory, own, found);
            if found.kind == EntryKind::Directory && name::is_plain(own.as_bytes()) {
                below.push(String::from(own));
            }
        };
        // A shard is not among them: its streams belong to whoever owns the directory above it.
        let listed = if ahead::is_staging(&directory) {
            staging_directory(ahead, &directory, "", visit)
        } else {
            ahead.list(&directory, "", &mut note)
        };
        match listed {
            Err(error) if error.code() == Code::Denied && directory != top => {
                visit(Item::Closed(error))?
            }
            listed => listed?,
        }
        let checkpoints = Directory { store: ahead.store, path: &directory };
        if is_store(checkpoints, &below)? {
            visit(Item::Store(checkpoints))?;
            below.retain(|own| nested == Nested::Enter && !layout::AREAS.contains(&own.as_str()));
        }
        below.sort_by(|a, b| b.cmp(a));
        pending.extend(below.iter().map(|own| name::join(&directory, own)));
    }
}

/// Anyone may have a directory named `manifests`, so it takes a name in our format in it.
fn is_store(directory: Directory<'_>, subdirectories: &[String]) -> Result<bool> {
    let mut found = false;
    for area in [layout::MANIFESTS, layout::EPOCHS] {
        if !found && subdirectories.iter().any(|own| own == area) {
            match directory.each(area, |_, _| found = true) {
                // The walk comes to it later, and reports it then.
                Err(error) if error.code() == Code::Denied => {}
                listed => listed?,
            }
        }
    }
    Ok(found)
}

fn staging_directory(
    ahead: &mut Ahead<'_>,
    directory: &str,
    within: &str,
    visit: &mut Visitor<'_>,
) -> Result<()> {
    staged_objects(ahead, directory, "", within, visit)?;
    visit(Item::Staging(directory))
}

/// Passes over streams whose target lies outside `within`, or may: only a record or the prefix tells.
fn staged_objects(
    ahead: &mut Ahead<'_>,
    directory: &str,
    prefix: &str,
    within: &str,
    visit: &mut Visitor<'_>,
) -> Result<()> {
    let mut objects = Vec::new();
    for (own, found) in access::sorted(prefix, |keep| ahead.list(directory, prefix, keep))? {
        match StagedObject::recognise(directory, &own, &found) {
            Some(object) => objects.push(object),
            None if found.kind == EntryKind::Directory
                && (own == RECEIPTS_DIRECTORY || name::is_shard(&own)) =>
            {
                staging_directory(ahead, &name::join(directory, &own), within, visit)?
            }
            None => visit(Item::Foreign(name::join(directory, &own), &found))?,
        }
    }
    let is_within = |target: &str| {
        within.is_empty()
            || target
                .strip_prefix(within)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let streams: Vec<_> = ahead::streams(&objects).collect();
    for streams in streams.chunks(together::at_once(ahead.store)) {
        for (stream, latest) in streams.iter().zip(ahead.records(streams)) {
            match latest {
                Ok(Some(latest)) if !is_within(latest.handle.target()) => {}
                Err(error) if error.kind() == Kind::Unavailable => return Err(error),
                Ok(None) | Err(_) if prefix.is_empty() && !within.is_empty() => {}
                _ if stream.iter().all(|object| object.name.role.is_receipt()) => {
                    stream.iter().try_for_each(|receipt| visit(Item::Receipt(receipt)))?
                }
                latest => visit(Item::Stream(stream, latest))?,
            }
        }
    }
    Ok(())
}

/// When any of a stream's objects last changed; `None` if the store does not say for all.
pub(super) fn last_written(stream: &[StagedObject]) -> Option<u64> {
    stream.iter().try_fold(0, |latest, object| Some(object.found.modified?.max(latest)))
}
