//! The manifest: the whole state of a checkpoint store at one moment, and at most one new checkpoint.
//!
//! It names blobs by numbers, not by text, so it cannot point outside its store.

use super::layout::{BlobKey, CheckpointId, MANIFEST};
use super::wire::{Flaw, Reader, Writer};
use super::{Handle, check_name};
use crate::limits;
use alloc::{collections::BTreeMap, string::String, vec::Vec};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Manifest {
    pub index: Index,
    /// `None` in the manifest of a takeover, a deletion or a rollback.
    pub content: Option<Content>,
}

/// What is true of the store as a whole. Only the newest manifest's counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Index {
    pub id: CheckpointId,
    /// Drawn at the first takeover.
    pub store_id: u64,
    /// The store's directory, from the root that its handles' names start at.
    pub home: String,
    pub retain: u32,
    /// Oldest first.
    pub retained: Vec<CheckpointId>,
    /// How many files all checkpoints so far have listed.
    pub files_listed: u64,
    /// Files of earlier checkpoints that are not known to be published.
    pub carried: Vec<Handle>,
    /// The streams that are being written, by lineage.
    pub open: BTreeMap<u64, OpenStream>,
    /// The epoch in which the store last went back from its latest checkpoint, or 0.
    pub rewound: u32,
    /// Whether its handles belong to another store, as a sink's may.
    pub apart: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct OpenStream {
    /// The lowest order that the attempt which writes it may have.
    pub order: u64,
    /// Its latest known handle, for the bytes that it has from earlier attempts.
    pub handle: Option<Handle>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Content {
    /// The store and the checkpoint that it was restored from.
    pub origin: Option<(u64, CheckpointId)>,
    pub state: State,
    /// Sorted by name, each name once.
    pub blobs: Vec<(String, BlobRef)>,
    pub streams: Vec<Handle>,
    pub files: Vec<Handle>,
    /// A savepoint's streams and files.
    pub copies: Vec<StreamCopy>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Inline(Vec<u8>),
    Blob(BlobRef),
}

impl Default for State {
    fn default() -> Self {
        Self::Inline(Vec::new())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BlobRef {
    pub key: BlobKey,
    pub size: u64,
    pub crc: u32,
}

/// The bytes of a handle, as a blob, which can be staged again in any kind of store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StreamCopy {
    pub target: String,
    pub is_file: bool,
    pub sealed: bool,
    pub bytes: BlobRef,
}

impl Content {
    /// The same without a state that lies in the manifest, which an owner need not keep in memory.
    pub fn without_state(mut self) -> Self {
        if let State::Inline(_) = self.state {
            self.state = State::default();
        }
        self
    }

    /// Every blob that it needs.
    pub fn references(&self) -> impl Iterator<Item = &BlobRef> {
        let state = if let State::Blob(blob) = &self.state { Some(blob) } else { None };
        state
            .into_iter()
            .chain(self.blobs.iter().map(|(_, blob)| blob))
            .chain(self.copies.iter().map(|copy| &copy.bytes))
    }

    pub fn blob(&self, name: &str) -> Option<BlobRef> {
        let at = self.blobs.binary_search_by(|(own, _)| own.as_str().cmp(name)).ok()?;
        Some(self.blobs[at].1)
    }

    fn parse(body: &mut Reader<'_>, id: CheckpointId) -> Result<Self, Flaw> {
        let content = Self {
            origin: if body.flag()? {
                Some((body.u64()?, CheckpointId(body.u64()?)))
            } else {
                None
            },
            state: if body.flag()? {
                State::Blob(BlobRef::parse(body)?)
            } else {
                State::Inline(body.bytes()?.into())
            },
            blobs: parse_list(body, limits::BLOBS, |body| {
                Ok((body.text()?.into(), BlobRef::parse(body)?))
            })?,
            streams: parse_handles(body)?,
            files: parse_handles(body)?,
            copies: parse_list(body, 2 * limits::HANDLES, |body| {
                let target = body.text()?;
                check_name(target).map_err(|_| Flaw::BadName)?;
                Ok(StreamCopy {
                    target: target.into(),
                    is_file: body.flag()?,
                    sealed: body.flag()?,
                    bytes: BlobRef::parse(body)?,
                })
            })?,
        };
        let sound = content.blobs.is_sorted_by(|a, b| a.0 < b.0)
            && content.references().all(|blob| blob.key.made_for <= id);
        if sound { Ok(content) } else { Err(Flaw::Malformed) }
    }

    fn emit(&self, out: &mut Writer<'_>) {
        out.u8(self.origin.is_some().into());
        if let Some((store_id, id)) = self.origin {
            out.u64(store_id);
            out.u64(id.0);
        }
        out.u8(matches!(self.state, State::Blob(_)).into());
        match &self.state {
            State::Inline(bytes) => out.bytes(bytes),
            State::Blob(blob) => blob.emit(out),
        }
        emit_list(out, self.blobs.iter(), |out, (name, blob)| {
            out.text(name);
            blob.emit(out);
        });
        emit_handles(out, &self.streams);
        emit_handles(out, &self.files);
        emit_list(out, self.copies.iter(), |out, copy| {
            out.text(&copy.target);
            out.u8(copy.is_file.into());
            out.u8(copy.sealed.into());
            copy.bytes.emit(out);
        });
    }
}

impl BlobRef {
    fn parse(body: &mut Reader<'_>) -> Result<Self, Flaw> {
        let key = BlobKey { made_for: CheckpointId(body.u64()?), nonce: body.u64()? };
        Some(Self { key, size: body.u64()?, crc: body.u32()? })
            .filter(|blob| blob.size <= limits::LENGTH)
            .ok_or(Flaw::Malformed)
    }

    fn emit(&self, out: &mut Writer<'_>) {
        out.u64(self.key.made_for.0);
        out.u64(self.key.nonce);
        out.u64(self.size);
        out.u32(self.crc);
    }
}

impl Manifest {
    /// The files that this manifest obliges its owner, or a successor, to publish.
    pub fn pending(&self) -> impl Iterator<Item = &Handle> {
        self.index.carried.iter().chain(self.content.iter().flat_map(|content| &content.files))
    }

    /// `id` is the one in the object's name.
    pub fn parse(bytes: &[u8], id: CheckpointId) -> Result<Self, Flaw> {
        let body = &mut MANIFEST.open(bytes)?;
        let mut index = Index {
            id: CheckpointId(body.u64()?),
            store_id: body.u64()?,
            home: body.text()?.into(),
            retain: body.u32()?,
            retained: parse_list(body, limits::RETAINED as usize, |body| {
                body.u64().map(CheckpointId)
            })?,
            files_listed: body.u64()?,
            carried: parse_handles(body)?,
            open: parse_list(body, limits::HANDLES, |body| {
                Ok((
                    body.u64()?,
                    OpenStream { order: body.u64()?, handle: parse_handles(body)?.pop() },
                ))
            })?
            .into_iter()
            .collect(),
            ..Index::default()
        };
        let content = body.flag()?.then(|| Content::parse(body, id)).transpose()?;
        if !body.0.is_empty() {
            (index.rewound, index.apart) = (body.u32()?, body.flag()?);
        }
        body.clone().finish()?;
        if !index.home.is_empty() {
            check_name(&index.home).map_err(|_| Flaw::BadName)?;
        }
        let latest = index.retained.last();
        let sound = index.id == id
            && (1..=limits::RETAINED).contains(&index.retain)
            && index.retained.is_sorted_by(|a, b| a < b)
            && if content.is_some() { latest == Some(&id) } else { latest < Some(&id) };
        if sound { Ok(Self { index, content }) } else { Err(Flaw::Malformed) }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let index = &self.index;
        MANIFEST.to_vec(&|out| {
            out.u64(index.id.0);
            out.u64(index.store_id);
            out.text(&index.home);
            out.u32(index.retain);
            emit_list(out, index.retained.iter(), |out, id| out.u64(id.0));
            out.u64(index.files_listed);
            emit_handles(out, &index.carried);
            emit_list(out, index.open.iter(), |out, (lineage, open)| {
                out.u64(*lineage);
                out.u64(open.order);
                emit_handles(out, open.handle.as_slice());
            });
            out.u8(self.content.is_some().into());
            self.content.iter().for_each(|content| content.emit(out));
            if index.rewound != 0 || index.apart {
                out.u32(index.rewound);
                out.u8(index.apart.into());
            }
        })
    }
}

/// Grows as items parse, so that a false count allocates nothing.
pub(super) fn parse_list<T>(
    body: &mut Reader<'_>,
    limit: usize,
    mut item: impl FnMut(&mut Reader<'_>) -> Result<T, Flaw>,
) -> Result<Vec<T>, Flaw> {
    match body.u32()? as usize {
        found if found > limit => Err(Flaw::too_large(limit, found)),
        count => (0..count).map(|_| item(body)).collect(),
    }
}

pub(super) fn emit_list<T>(
    out: &mut Writer<'_>,
    items: impl ExactSizeIterator<Item = T>,
    item: impl Fn(&mut Writer<'_>, T),
) {
    out.u32(items.len() as u32);
    items.for_each(|each| item(out, each));
}

fn parse_handles(body: &mut Reader<'_>) -> Result<Vec<Handle>, Flaw> {
    parse_list(body, limits::HANDLES, |body| Handle::parse(body.bytes()?))
}

fn emit_handles(out: &mut Writer<'_>, handles: &[Handle]) {
    emit_list(out, handles.iter(), |out, handle| out.bytes(&handle.to_bytes()));
}
