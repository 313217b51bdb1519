//! The manifests that fit a device: one retained checkpoint, with its state inline, at most one stream
//! and at most one file. The bytes are those of any manifest; this reads and writes them in place.

use super::layout::{CheckpointId, MANIFEST};
use super::wire::{Flaw, Reader, Writer};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct CompactIndex {
    pub id: CheckpointId,
    pub store_id: u64,
    pub latest: Option<CheckpointId>,
    pub files_listed: u64,
    pub rewound: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct CompactManifest<'a> {
    pub index: CompactIndex,
    pub home: &'a str,
    /// `None` in the manifest of a takeover.
    pub state: Option<&'a [u8]>,
    /// Encoded handles.
    pub stream: Option<&'a [u8]>,
    pub pending: Option<&'a [u8]>,
}

fn at_most(limit: usize, found: u32) -> Result<bool, Flaw> {
    match found as usize {
        found if found > limit => Err(Flaw::too_large(limit, found)),
        found => Ok(found > 0),
    }
}

fn handle<'a>(body: &mut Reader<'a>) -> Result<Option<&'a [u8]>, Flaw> {
    at_most(1, body.u32()?)?.then(|| body.bytes()).transpose()
}

fn emit_handle(out: &mut Writer<'_>, handle: Option<&[u8]>) {
    out.u32(handle.is_some().into());
    handle.into_iter().for_each(|handle| out.bytes(handle));
}

impl<'a> CompactManifest<'a> {
    /// `id` is the one in the object's name. A manifest that holds more is [`Flaw::TooLarge`].
    pub fn parse(bytes: &'a [u8], id: CheckpointId) -> Result<Self, Flaw> {
        let body = &mut MANIFEST.open(bytes)?;
        let mut index = CompactIndex {
            id: CheckpointId(body.u64()?),
            store_id: body.u64()?,
            ..Default::default()
        };
        let (home, retains) = (body.text()?, at_most(1, body.u32()?)?);
        index.latest =
            at_most(1, body.u32()?)?.then(|| body.u64().map(CheckpointId)).transpose()?;
        index.files_listed = body.u64()?;
        let mut manifest = Self { index, home, pending: handle(body)?, ..Self::default() };
        // Open streams.
        at_most(0, body.u32()?)?;
        if body.flag()? {
            // Its origin, and a state that is a blob.
            at_most(0, body.flag()?.into())?;
            at_most(0, body.flag()?.into())?;
            manifest.state = Some(body.bytes()?);
            // Blobs.
            at_most(0, body.u32()?)?;
            manifest.stream = handle(body)?;
            let file = handle(body)?;
            at_most(1, u32::from(manifest.pending.is_some()) + u32::from(file.is_some()))?;
            manifest.pending = manifest.pending.or(file);
            // A savepoint's streams.
            at_most(0, body.u32()?)?;
        }
        if !body.0.is_empty() {
            manifest.index.rewound = body.u32()?;
            // Handles of another store.
            at_most(0, body.flag()?.into())?;
        }
        body.clone().finish()?;
        let fits = if manifest.state.is_some() {
            index.latest == Some(id)
        } else {
            index.latest < Some(id)
        };
        if retains && fits && index.id == id { Ok(manifest) } else { Err(Flaw::Malformed) }
    }

    /// If it does not fit, the error is the length needed.
    pub fn emit<'b>(&self, out: &'b mut [u8]) -> Result<&'b [u8], usize> {
        let index = &self.index;
        MANIFEST.emit(out, &|out| {
            out.u64(index.id.0);
            out.u64(index.store_id);
            out.text(self.home);
            out.u32(1);
            out.u32(index.latest.is_some().into());
            index.latest.into_iter().for_each(|latest| out.u64(latest.0));
            out.u64(index.files_listed);
            emit_handle(out, self.pending.filter(|_| self.state.is_none()));
            out.u32(0);
            out.u8(self.state.is_some().into());
            if let Some(state) = self.state {
                out.raw(&[0, 0]);
                out.bytes(state);
                out.u32(0);
                emit_handle(out, self.stream);
                emit_handle(out, self.pending);
                out.u32(0);
            }
            if index.rewound != 0 {
                out.u32(index.rewound);
                out.u8(0);
            }
        })
    }
}
