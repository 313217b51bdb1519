//! Checking every stored byte that a resume record or a manifest vouches for.

use super::walk::{self, Item, Nested, Watch};
use super::{Query, handle};
use crate::format::{Handle, layout};
use crate::report::Verification;
use crate::store::Store;
use crate::stream::{commit, evidence, listed, query, records};
use crate::{Code, Error, Kind, Result, checkpoint, limits};
use alloc::{vec, vec::Vec};

/// Checks a location, and writes nothing.
pub fn verify(store: &dyn Store, query: &Query) -> Result<Verification> {
    Ok(verify_watching(store, query, &mut |_, _, _| {})?.0)
}

/// Also gives the lineages of the streams that have no record to check them by.
pub(crate) fn verify_watching(
    store: &dyn Store,
    query: &Query,
    watch: &mut Watch<'_>,
) -> Result<(Verification, Vec<u64>)> {
    let mut unrecorded = Vec::new();
    let (mut report, buffer) = (Verification::default(), &mut vec![0; limits::BUFFER]);
    let (given, mut reached) = (query.handle.as_ref(), None);
    let mut look_in = |directory: &str| {
        if let Some(given) = given.filter(|_| reached.is_none()) {
            reached = handle::find_in(store, directory, given)?;
        }
        Ok(())
    };
    let found = walk::walk(store, query, Nested::Enter, watch, &mut |item| {
        let checked = match item {
            Item::Stream([object, ..], Ok(Some(latest))) => {
                let has_moved_on = || {
                    let objects = listed::list(store, object.directory(), &object.name.prefix())?;
                    Ok(records::latest(store, &objects)?
                        .is_none_or(|now| now.handle != latest.handle))
                };
                report.check(store, query, &latest.handle, &has_moved_on, buffer)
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
            Item::Store(directory) => look_in(&directory.below(layout::STAGED))
                .and_then(|()| checkpoint::check::verify(directory, query.details, &mut report)),
            Item::Stream(_, Err(error)) | Item::Closed(error) => Err(error),
            _ => Ok(()),
        };
        report.note(checked)
    })?;
    if let Some(handle) = reached.as_ref().or(given) {
        let checked = report.check(store, query, handle, &|| Ok(false), buffer);
        report.note(checked)?;
    }
    // A mistyped location must not pass for a sound one.
    if found.is_none() && report == Verification::default() {
        return Err(Error::new(Code::NotFound, &query.location));
    }
    Ok((report, unrecorded))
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

    /// Staged bytes that are gone are no damage if they were published, or if a live writer has moved on.
    fn check(
        &mut self,
        store: &dyn Store,
        query: &Query,
        handle: &Handle,
        has_moved_on: &dyn Fn() -> Result<bool>,
        buffer: &mut [u8],
    ) -> Result<()> {
        // A copy of a bucket lacks its open uploads.
        if handle.is_direct() && store.as_multipart().is_none() {
            self.streams_unchecked += 1;
            return Ok(());
        }
        self.streams_checked += 1;
        let staged = commit::verify(store, handle, buffer);
        let judged = match &staged {
            Err(error) if error.code() == Code::Missing && has_moved_on()? => Ok(()),
            Err(error)
                if error.kind() == Kind::Damaged
                    && (query::is_at_target(store, handle, buffer)?
                        || evidence::find(store, handle)?.is_some()) =>
            {
                Ok(())
            }
            staged => staged.clone(),
        };
        if query.details {
            self.streams.push(query::health(store, handle, &staged, &judged, buffer)?);
        }
        judged.map(|()| self.sound_bytes = self.sound_bytes.saturating_add(handle.length()))
    }
}
