//! A checkpoint being put together. Its blobs are durable before any manifest names them.

use super::blob::BlobWriter;
use super::{Directory, room};
use crate::access;
use crate::format::Handle;
use crate::format::layout::{BlobKey, CheckpointId, Stored};
use crate::format::manifest::{BlobRef, Content, State, StreamCopy};
use crate::stream::{StoreRef, Stream};
use crate::{Code, Error, Result, Seed, limits};
use alloc::{collections::BTreeMap, string::String, vec::Vec};

pub(super) struct Draft<S: StoreRef> {
    store: S,
    directory: String,
    id: CheckpointId,
    seed: Seed,
    pub content: Content,
    blobs: BTreeMap<String, BlobRef>,
    /// The state, once it has outgrown the manifest.
    state: Option<BlobWriter<S>>,
    current: Option<(Purpose, BlobWriter<S>)>,
    /// Small blobs that have ended, and go to an object store together.
    unsent: Vec<Stream<S>>,
    /// Every blob that it has begun.
    begun: Vec<BlobKey>,
}

pub(super) enum Purpose {
    Named(String),
    Copy { target: String, is_file: bool, sealed: bool },
}

pub(crate) fn within(limit: usize, found: usize, object: &str, what: &str) -> Result<()> {
    if found > limit {
        return Err(Error::new(Code::TooLarge, object)
            .with_cause(what)
            .with_values(limit as u64, found as u64));
    }
    Ok(())
}

impl<S: StoreRef + Clone> Draft<S> {
    pub fn new(store: S, directory: &str, id: CheckpointId, seed: Seed) -> Self {
        Self {
            store,
            directory: directory.into(),
            id,
            seed,
            content: Content::default(),
            blobs: BTreeMap::new(),
            state: None,
            current: None,
            unsent: Vec::new(),
            begun: Vec::new(),
        }
    }

    fn start(&mut self) -> Result<BlobWriter<S>> {
        let key = BlobKey { made_for: self.id, nonce: self.seed.next() };
        self.begun.push(key);
        BlobWriter::start(self.store.clone(), &self.directory, key, &mut self.seed)
    }

    pub fn write_state(&mut self, bytes: &[u8]) -> Result<()> {
        if let State::Inline(inline) = &mut self.content.state
            && self.state.is_none()
        {
            if inline.len() + bytes.len() <= limits::INLINE_STATE {
                inline.extend_from_slice(bytes);
                return Ok(());
            }
            let (inline, mut writing) = (core::mem::take(inline), self.start()?);
            writing.write(&inline)?;
            self.state = Some(writing);
        }
        self.state.as_mut().map_or(Ok(()), |writing| writing.write(bytes))
    }

    pub fn begin_blob(&mut self, purpose: Purpose) -> Result<()> {
        self.end_blob()?;
        if let Purpose::Named(name) = &purpose {
            self.check_blob_name(name)?;
        }
        self.current = Some((purpose, self.start()?));
        Ok(())
    }

    pub fn write_blob(&mut self, bytes: &[u8]) -> Result<()> {
        let none =
            || Error::new(Code::BadArgument, &self.directory).with_cause("no blob has been begun");
        self.current.as_mut().ok_or_else(none)?.1.write(bytes)
    }

    fn end_blob(&mut self) -> Result<()> {
        let Some((purpose, writing)) = self.current.take() else {
            return Ok(());
        };
        let bytes = writing.finish(&mut self.unsent)?;
        match purpose {
            Purpose::Named(name) => _ = self.blobs.insert(name, bytes),
            Purpose::Copy { target, is_file, sealed } => {
                self.content.copies.push(StreamCopy { target, is_file, sealed, bytes });
            }
        }
        if Stream::are_enough_to_send(&self.unsent) {
            self.send_blobs()?;
        }
        Ok(())
    }

    fn send_blobs(&mut self) -> Result<()> {
        Stream::put_all(&core::mem::take(&mut self.unsent), &mut self.seed)
    }

    pub fn share(&mut self, name: &str, blob: BlobRef) -> Result<()> {
        self.end_blob()?;
        self.check_blob_name(name)?;
        self.blobs.insert(name.into(), blob);
        Ok(())
    }

    fn check_blob_name(&self, name: &str) -> Result<()> {
        within(limits::BLOB_NAME, name.len(), &self.directory, "a blob's name is too long")?;
        within(
            limits::BLOBS,
            self.blobs.len() + 1,
            &self.directory,
            "the checkpoint has too many blobs",
        )?;
        if self.blobs.contains_key(name) {
            return Err(Error::new(Code::BadArgument, &self.directory)
                .with_cause(&alloc::format!("the blob {name:?} is given twice")));
        }
        Ok(())
    }

    pub fn add_handle(&mut self, handle: &Handle, is_file: bool) -> Result<()> {
        if handle.is_direct() {
            return Err(Error::new(Code::BadArgument, handle.target())
                .with_cause("a direct upload is not durable"));
        }
        let handles: &mut Vec<_> =
            if is_file { &mut self.content.files } else { &mut self.content.streams };
        within(
            limits::HANDLES,
            handles.len() + 1,
            &self.directory,
            "the checkpoint has too many streams or files",
        )?;
        handles.push(handle.clone());
        Ok(())
    }

    pub fn finish(mut self) -> Result<Content> {
        self.complete().inspect_err(|_| self.abandon())
    }

    fn complete(&mut self) -> Result<Content> {
        self.end_blob()?;
        if let Some(state) = self.state.take() {
            self.content.state = State::Blob(state.finish(&mut self.unsent)?);
        }
        self.send_blobs()?;
        self.content.blobs = core::mem::take(&mut self.blobs).into_iter().collect();
        // One sync of the directory serves all new blobs.
        if let Some((disk, key)) = self.store.store().as_append().zip(self.begun.first()) {
            access::sync_name(disk, &Stored::Blob(*key).name(&self.directory))?;
        }
        Ok(core::mem::take(&mut self.content))
    }

    /// Gives back the room that it took. Dropping does not, since that stands for a crash.
    pub fn abandon(mut self) {
        // A file that is open keeps its blocks.
        self.state = None;
        self.current = None;
        room::give_back(Directory { store: self.store.store(), path: &self.directory }, self.begun);
    }
}
