//! Checking every stored byte that a resume record or a manifest vouches for.

use super::walk::{self, Item, Nested};
use super::{ByteRange, Finding, HandleSummary, Query, handle};
use crate::checkpoint::{self, CheckpointId};
use crate::format::{Handle, layout};
use crate::store::Store;
use crate::stream::{commit, listed, receipt, records};
use crate::{Code, Error, Kind, Result, limits};
use alloc::{string::String, vec, vec::Vec};
use serde::{Deserialize, Serialize};

/// What a check found. All is well if there is no finding.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verification {
    /// What is wrong.
    pub findings: Vec<Finding>,
    /// Streams that were checked against their records or checkpoints.
    pub streams_checked: u64,
    /// Streams that have no record, and can be checked only against their handles.
    pub streams_unchecked: u64,
    /// Bytes that proved sound.
    pub sound_bytes: u64,
    /// The checkpoint stores and savepoints.
    pub stores: Vec<StoreHealth>,
    /// With [details](Query::details): each stream that was checked, as of its latest handle.
    pub streams: Vec<StreamHealth>,
}

/// What is there of one stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StreamHealth {
    /// What its handle says.
    pub handle: HandleSummary,
    /// The checkpoint that has the handle, if one does.
    pub checkpoint: Option<CheckpointId>,
    /// Whether nothing is wrong with it.
    pub sound: bool,
    /// Its staged bytes. There are none if it has been published, or has moved on.
    pub ranges: Vec<ByteRange>,
}

impl StreamHealth {
    /// `staged` is how the check of its bytes ended, and `judged` what was made of that.
    pub(crate) fn of(
        store: &dyn Store,
        handle: &Handle,
        (staged, judged): (&Result<()>, &Result<()>),
        buffer: &mut [u8],
    ) -> Result<Self> {
        let ranges = match (staged, judged) {
            (Err(_), Ok(())) => Vec::new(),
            (_, Err(error)) if error.kind() != Kind::Damaged => Vec::new(),
            _ => commit::map(store, handle, staged.is_ok(), buffer)?.0,
        };
        Ok(Self { handle: handle.into(), checkpoint: None, sound: judged.is_ok(), ranges })
    }
}

/// One stored blob.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlobHealth {
    /// Its name; `None` for a large state, or a savepoint's copy of a stream.
    pub name: Option<String>,
    /// The object.
    pub object: String,
    /// Its size, as written.
    pub bytes: u64,
    /// Whether it is as it was written.
    pub sound: bool,
    /// The checkpoints that have it, newest first.
    pub checkpoints: Vec<CheckpointId>,
}

/// What can be recovered from a checkpoint store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoreHealth {
    /// Its directory.
    pub directory: String,
    /// Its retained checkpoints, oldest first.
    pub checkpoints: Vec<CheckpointHealth>,
    /// The newest of them that is sound.
    pub newest_sound: Option<CheckpointId>,
    /// Whether a job can go on with no rollback: the newest manifest and the latest checkpoint are sound.
    pub resumable: bool,
    /// Whether another file has the name of one that the job has yet to publish. A finding says which.
    pub blocked: bool,
    /// With [details](Query::details): the blobs of the readable checkpoints.
    pub blobs: Vec<BlobHealth>,
}

/// One checkpoint's verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckpointHealth {
    /// Its id.
    pub id: CheckpointId,
    /// Whether its manifest, state, blobs and staged streams are all as they were written.
    pub sound: bool,
}

/// Checks a location, and writes nothing.
pub fn verify(store: &dyn Store, query: &Query) -> Result<Verification> {
    let (mut report, buffer) = (Verification::default(), &mut vec![0; limits::BUFFER]);
    let (given, mut reached) = (query.handle.as_ref(), None);
    let mut look_in = |directory: &str| {
        if let Some(given) = given.filter(|_| reached.is_none()) {
            reached = handle::find_in(store, directory, given)?;
        }
        Ok(())
    };
    let found = walk::walk(store, query, Nested::Enter, &mut |item| {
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
                report.streams_unchecked += u64::from(!is_given);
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
    Ok(report)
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
                    && (commit::is_at_target(store, handle, buffer)?
                        || receipt::find(store, handle)?.is_some()) =>
            {
                Ok(())
            }
            staged => staged.clone(),
        };
        if query.details {
            self.streams.push(StreamHealth::of(store, handle, (&staged, &judged), buffer)?);
        }
        judged.map(|()| self.sound_bytes = self.sound_bytes.saturating_add(handle.length()))
    }
}
