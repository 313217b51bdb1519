//! Resume records: handles kept in the store, so that a stream is found from its target's name.

use super::area::Area;
use super::listed::{self, StagedObject};
use super::staging::objects::probe;
use super::{evidence, query, shards, sweep};
use crate::access;
use crate::format::handle::Layout;
use crate::format::name::ObjectName;
use crate::format::record::ResumeRecord;
use crate::format::staged::{Place, Role, StagedName};
use crate::format::{Handle, check_name};
use crate::store::{At, Fault, Store};
use crate::{Code, Error, Result, limits};
use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

/// Keeps one record for its attempt.
pub(super) struct Journal {
    note: Vec<u8>,
    /// The latest record, and the handle's length in it.
    kept: Option<(ObjectName, u64)>,
}

impl Journal {
    pub fn new(note: &[u8]) -> Result<Self> {
        let mut journal = Self { note: Vec::new(), kept: None };
        journal.set_note(note).map(|()| journal)
    }

    pub fn set_note(&mut self, note: &[u8]) -> Result<()> {
        if note.len() > limits::NOTE {
            let error = Error::new(Code::TooLarge, "").with_cause("the note is too long");
            return Err(error.with_values(limits::NOTE as u64, note.len() as u64));
        }
        self.note = note.into();
        Ok(())
    }

    pub fn keep(&mut self, store: &dyn Store, handle: &Handle) -> Result<()> {
        let role = Role::Record { length: handle.length(), sealed: handle.sealed };
        let name = handle.place().object(handle.head.attempt, role);
        if let Some((kept, length)) = &self.kept {
            let implied = match handle.layout {
                Layout::Segments => false,
                // The name of the tail's last piece says as much, which saves a request. See `extend`.
                Layout::Pieces { chunk } => {
                    let same_chunk =
                        length / u64::from(chunk) == handle.length() / u64::from(chunk);
                    same_chunk && self.note.is_empty() && !handle.sealed
                }
                // Its last part may be short, and nothing can follow that.
                Layout::Direct { .. } => handle.sealed,
            };
            if implied || *kept == name {
                return Ok(());
            }
        }
        match store.put(&name, &ResumeRecord::emit(handle, &self.note)) {
            // Only this attempt writes the name, so it is our own earlier try.
            Err(error) if error.fault() == Fault::Exists => {}
            put => put.at(&name)?,
        }
        if let Some((older, _)) = &self.kept {
            // Another attempt may have published the stream, and its receipt went with the records.
            if store.stat(older).found_at(older)?.is_none() {
                sweep::delete_attempt(store, handle);
                return Err(Error::new(Code::Missing, older));
            }
            let _ = store.delete(older);
        }
        self.kept = Some((name, handle.length()));
        Ok(())
    }
}

/// Once a recovery has a record of its own: fails if the stream was published while it was under way.
/// From here on, that record keeps the receipt from being deleted.
pub(super) fn require_unretired(
    store: &dyn Store,
    recovered: &Handle,
    attempt: &Handle,
    buffer: &mut [u8],
) -> Result<()> {
    let is_published = evidence::find(store, recovered)?.is_some();
    let is_its_record =
        |name: &StagedName| name.role.is_record() && recovered.has_attempt(name.attempt);
    let has_record = Area::of(store, recovered).find(&is_its_record)?.is_some();
    // Its earlier attempts may have kept no records.
    if !is_published && (has_record || query::is_staged(store, recovered, buffer)?) {
        return Ok(());
    }
    sweep::delete_attempt(store, attempt);
    let code = if is_published { Code::Published } else { Code::Missing };
    Err(Error::new(code, recovered.target()))
}

/// A stream that can be resumed, as its latest record has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Resumable {
    /// Its latest handle.
    pub handle: Handle,
    /// The note that its writer set.
    #[serde(with = "hex")]
    pub note: Vec<u8>,
}

/// The recorded streams to `target`, one for each lineage. `staging` is empty for the default.
///
/// A stream whose latest record is damaged is an error, so that it is not passed over in silence.
#[doc(hidden)]
pub fn resumable(store: &dyn Store, target: &str, staging: &str) -> Result<Vec<Resumable>> {
    check_name(target)?;
    if !staging.is_empty() {
        check_name(staging)?;
    }
    let place = Place::new(target, staging, 0);
    let mut found = Vec::new();
    let mut objects = Vec::new();
    for directory in shards::for_target(store, place)? {
        let listed = listed::list(store, &directory, &place.target_prefix());
        objects.extend(listed.map_err(|error| probe::explain_listing(store, &directory, error))?);
    }
    for stream in objects.chunk_by(|a, b| a.name.lineage == b.name.lineage) {
        match latest(store, stream) {
            // It is another user's, which we could not resume either.
            Err(error) if error.code() == Code::Denied && store.as_append().is_some() => {}
            latest => found.extend(latest?.filter(|latest| latest.handle.target() == target)),
        }
    }
    Ok(found)
}

/// Reads the latest record among the objects of one stream.
pub(crate) fn latest(store: &dyn Store, stream: &[StagedObject]) -> Result<Option<Resumable>> {
    let mut relisted;
    let mut stream = stream;
    for _ in 0..limits::ROUNDS {
        let records =
            stream.iter().filter(|object| matches!(object.name.role, Role::Record { .. }));
        let Some(object) = records.max_by_key(|object| (object.name.attempt, object.name.role))
        else {
            return Ok(None);
        };
        match access::read_whole(store, &object.path, object.found.size, ResumeRecord::MAX_SIZE) {
            // A live writer has replaced it.
            Err(error) if error.code() == Code::Missing => {
                relisted = listed::list(store, object.directory(), &object.name.prefix())?;
                stream = &relisted;
            }
            bytes => {
                let parsed = ResumeRecord::parse(&bytes?, object.directory(), &object.name);
                let ResumeRecord { mut handle, note } =
                    parsed.map_err(|flaw| flaw.in_object(&object.path))?;
                if note.is_empty() {
                    extend(&mut handle, stream);
                }
                return Ok(Some(Resumable { handle, note }));
            }
        }
    }
    Err(Error::new(Code::Contended, stream.first().map_or("", |object| &object.path)))
}

/// Adds the pieces that were persisted after the record, within its last chunk. Those are written
/// one after another, so the furthest one is durable along with all before it.
fn extend(handle: &mut Handle, stream: &[StagedObject]) {
    let Layout::Pieces { chunk } = handle.layout else {
        return;
    };
    let chunk_end = (handle.length() / u64::from(chunk) + 1) * u64::from(chunk);
    for object in stream {
        if let Role::Piece { start, end } = object.name.role
            && object.name.attempt == handle.head.attempt
            && start.offset < chunk_end
            && end.offset > handle.length()
        {
            handle.head.end = end;
        }
    }
}
