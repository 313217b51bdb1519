//! Checking every stored byte that a resume record or a manifest vouches for.

use super::outputs::{Origin, Outputs};
use super::walk::{self, Item, Nested, Watch};
use super::{Query, handle};
use crate::checkpoint::Directory;
use crate::format::{Handle, layout};
use crate::report::{StreamHealth, Verification};
use crate::store::{Metadata, Store};
use crate::stream::listed::{self, StagedObject};
use crate::stream::{commit, evidence, query, records};
use crate::{Code, Error, Kind, Result, limits, together};
use alloc::collections::BTreeSet;
use alloc::{string::String, vec, vec::Vec};

/// Where the sinks at a location keep their state.
pub(crate) struct States<'a> {
    pub store: &'a dyn Store,
    pub directory: &'a str,
    /// Gives the name in the report for a name in that store.
    pub named: &'a dyn Fn(&str) -> String,
}

/// Checks a location, and writes nothing.
pub fn verify(store: &dyn Store, query: &Query) -> Result<Verification> {
    let in_store = |directory| States { store, directory, named: &|name| name.into() };
    let states = query.state.as_deref().map(in_store);
    Ok(verify_watching(store, query, states, &mut |_, _, _| {})?.0)
}

/// Also gives the lineages of the streams that have no record to check them by.
pub(crate) fn verify_watching(
    store: &dyn Store,
    query: &Query,
    states: Option<States<'_>>,
    watch: &mut Watch<'_>,
) -> Result<(Verification, Vec<u64>)> {
    let mut report = Verification::default();
    let buffer = &mut vec![0; limits::BUFFER];
    let mut unrecorded = Vec::new();
    let mut recorded = Vec::new();
    let mut stores = Vec::new();
    let given = query.handle.as_ref();
    let mut reached = None;
    let mut look_in = |directory: &str| {
        if let Some(given) = given.filter(|_| reached.is_none()) {
            reached = handle::find_in(store, directory, given)?;
        }
        Ok(())
    };
    let mut outputs = Outputs::new(store, &query.location);
    let mut see = |directory: &str, own: &str, found: &Metadata| {
        outputs.see(directory, own, found);
        watch(directory, own, found);
    };
    let found = walk::walk(store, query, Nested::Enter, &mut see, &mut |item| {
        let checked = match item {
            Item::Stream([object, ..], Ok(Some(latest))) => {
                recorded.push((object.clone(), latest.handle));
                match recorded.len() >= together::at_once(store) {
                    true => report.check_recorded(store, query, &mut recorded, buffer),
                    false => Ok(()),
                }
            }
            Item::Stream([object, ..], Ok(None)) => {
                let is_given = given.is_some_and(|given| given.lineage() == object.name.lineage);
                if !is_given {
                    report.streams_unchecked += 1;
                    unrecorded.push(object.name.lineage);
                }
                Ok(())
            }
            Item::Staging(directory) => look_in(directory),
            Item::Store(directory) => {
                stores.push(String::from(directory.path));
                look_in(&directory.below(layout::STAGED))
            }
            Item::Stream(_, Err(error)) | Item::Closed(error) => Err(error),
            _ => Ok(()),
        };
        report.note(checked)
    })?;

    report.check_recorded(store, query, &mut recorded, buffer)?;

    // Only now, since a sink's output may come after its state.
    for path in &stores {
        let directory = Directory { store, path };
        let checked = outputs.verify(directory, &Origin::Location, query.details, &mut report);
        report.note(checked)?;
    }
    if let Some(states) = states {
        report.check_states(&states, &mut outputs, query.details)?;
    }
    outputs.add_stateless(&mut report);

    if let Some(given) = given {
        let checked = report.check_given(store, query, given, reached.as_ref(), buffer);
        report.note(checked)?;
    }
    // A mistyped location must not pass for a sound one.
    if found.is_none() && report == Verification::default() {
        return Err(Error::new(Code::NotFound, &query.location));
    }
    let mut reported = BTreeSet::new();
    report.findings.retain(|finding| reported.insert(finding.object.clone()));
    Ok((report, unrecorded))
}

/// Whether a live writer has replaced the record that had `handle`. `object` is one of its stream's.
pub(super) fn has_moved_on(
    store: &dyn Store,
    object: &StagedObject,
    handle: &Handle,
) -> Result<bool> {
    let objects = listed::list(store, object.directory(), &object.name.prefix())?;
    Ok(records::latest(store, &objects)?.is_none_or(|now| now.handle != *handle))
}

/// What to make of `staged`, the check of a handle's bytes. Bytes that are gone are no damage if they
/// were published, or if a live writer has moved on.
pub(super) fn judge(
    store: &dyn Store,
    handle: &Handle,
    staged: &Result<()>,
    has_moved_on: &dyn Fn() -> Result<bool>,
    buffer: &mut [u8],
) -> Result<()> {
    match staged {
        Err(error) if error.code() == Code::Missing && has_moved_on()? => Ok(()),
        Err(error)
            if error.kind() == Kind::Damaged
                && (query::is_at_target(store, handle, buffer)?
                    || evidence::find(store, handle)?.is_some()) =>
        {
            Ok(())
        }
        staged => staged.clone(),
    }
}

impl Verification {
    /// An outage ends the check. Any other failure is a finding.
    fn note(&mut self, checked: Result<()>) -> Result<()> {
        match checked {
            Err(error) if error.kind() != Kind::Unavailable => self.findings.push((&error).into()),
            checked => checked?,
        }
        Ok(())
    }

    fn check_states(
        &mut self,
        states: &States<'_>,
        outputs: &mut Outputs<'_>,
        details: bool,
    ) -> Result<()> {
        let &States { store, directory, named } = states;
        let locate = |error: Error| error.clone().with_object(&named(error.object()));
        let paths = walk::stores(store, directory).map_err(locate)?;
        if paths.is_empty() {
            let error = Error::new(Code::NotFound, directory).with_cause("it has no sink's state");
            return Err(locate(error));
        }
        for path in &paths {
            let name = named(path);
            if self.stores.iter().all(|known| known.directory != name) {
                let directory = Directory { store, path };
                let checked = outputs.verify(directory, &Origin::Given(named), details, self);
                self.note(checked)?;
            }
        }
        Ok(())
    }

    /// `reached` is the given handle, if some of its stream is at the location.
    fn check_given(
        &mut self,
        store: &dyn Store,
        query: &Query,
        given: &Handle,
        reached: Option<&Handle>,
        buffer: &mut [u8],
    ) -> Result<()> {
        if let Some(handle) = reached {
            return self.add(Checked::of(store, query, handle, &|| Ok(false), buffer));
        }
        let before = (self.streams_checked, self.streams.len());
        match self.add(Checked::of(store, query, given, &|| Ok(false), buffer)) {
            Err(error) if error.code() == Code::Missing && query.location != given.target() => {
                self.streams_checked = before.0;
                self.streams.truncate(before.1);
                Err(Error::new(Code::NotFound, given.target()).with_cause(
                    "the handle's stream is staged in another place, or all of it has been deleted",
                ))
            }
            checked => checked,
        }
    }

    /// Checks the streams with these handles, of each of which one object is given, and empties the list.
    fn check_recorded(
        &mut self,
        store: &dyn Store,
        query: &Query,
        recorded: &mut Vec<(StagedObject, Handle)>,
        buffer: &mut [u8],
    ) -> Result<()> {
        let recorded = core::mem::take(recorded);
        let all =
            together::each_buffered(store, &recorded, buffer, |store, (object, handle), buffer| {
                let has_moved_on = || has_moved_on(store, object, handle);
                Ok(Checked::of(store, query, handle, &has_moved_on, buffer))
            });
        for checked in all {
            let added = self.add(checked?);
            self.note(added)?;
        }
        Ok(())
    }

    fn add(&mut self, checked: Option<Checked>) -> Result<()> {
        let Some(Checked { health, sound_bytes }) = checked else {
            self.streams_unchecked += 1;
            return Ok(());
        };
        self.streams_checked += 1;
        self.streams.extend(health?);
        self.sound_bytes = self.sound_bytes.saturating_add(sound_bytes?);
        Ok(())
    }
}

/// What the check of one handle has found.
struct Checked {
    /// If details are wanted.
    health: Result<Option<StreamHealth>>,
    sound_bytes: Result<u64>,
}

impl Checked {
    /// `None` for an open upload, which a copy of a bucket lacks.
    fn of(
        store: &dyn Store,
        query: &Query,
        handle: &Handle,
        has_moved_on: &dyn Fn() -> Result<bool>,
        buffer: &mut [u8],
    ) -> Option<Self> {
        if handle.is_direct() && store.as_multipart().is_none() {
            return None;
        }
        let staged = commit::verify(store, handle, buffer);
        let judged = judge(store, handle, &staged, has_moved_on, buffer);
        let health = query.details.then(|| query::health(store, handle, &staged, &judged, buffer));
        Some(Self { health: health.transpose(), sound_bytes: judged.map(|()| handle.length()) })
    }
}
