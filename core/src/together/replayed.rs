//! A store as one run of a job sees it: through the job's journal.

use super::journal::{Label, Run};
use crate::store::{
    Answer, Call, Condition, Exclusion, Fault, History, Metadata, Multipart, OpenUpload, Overlap,
    Part, PartLimits, Payload, Pending, Revision, Source, Store, StoreError, StoreResult, Upload,
    Visit,
};
use alloc::{boxed::Box, string::String, vec, vec::Vec};

pub(super) struct Replayed<'a, 'b> {
    pub store: &'a dyn Store,
    pub run: &'a Run<'b>,
}

fn unfit<T>() -> StoreResult<T> {
    Err(StoreError::new(Fault::Failed, "its answer is not of the kind that the call gives"))
}

fn objects(store: &dyn Store) -> StoreResult<&dyn Multipart> {
    store.as_multipart().ok_or_else(|| Fault::Unsupported.into())
}

/// Makes a call that is no part of an upload, and waits for it.
fn make_now(store: &dyn Store, call: Call<'_>) -> StoreResult<Answer> {
    match call {
        Call::Put { name, bytes } => store.put(name, bytes).map(|()| Answer::Done),
        Call::Stat { name } => store.stat(name).map(Answer::Metadata),
        Call::Delete { name } => store.delete(name).map(|()| Answer::Done),
        Call::List { .. } => Ok(Answer::TooMany),
        Call::Read { name, offset, length } => {
            let mut bytes = vec![0; length as usize];
            let count = store.read(name, offset, &mut bytes)?;
            bytes.truncate(count);
            Ok(Answer::Bytes(bytes))
        }
        _ => Err(Fault::Unsupported.into()),
    }
}

impl Replayed<'_, '_> {
    fn done(&self, call: Call<'_>) -> StoreResult<()> {
        self.start(call)().map(drop)
    }

    /// For the requests that every object store can start.
    fn transfer(
        &self,
        label: Label,
        bytes: usize,
        start: impl FnOnce(&dyn Multipart) -> Pending<String>,
    ) -> Pending<String> {
        let wait = self.run.call(label, bytes, || {
            let started = objects(self.store).map(start);
            Box::new(|| started?().map(Answer::Id))
        });
        Box::new(|| match wait()? {
            Answer::Id(tag) => Ok(tag),
            _ => unfit(),
        })
    }

    fn history(&self) -> StoreResult<&dyn History> {
        self.run.require_live()?;
        self.store.as_history().ok_or_else(|| Fault::Unsupported.into())
    }
}

impl Overlap for Replayed<'_, '_> {
    fn at_once(&self) -> u32 {
        super::at_once(self.store) as u32
    }

    fn start(&self, call: Call<'_>) -> Pending<Answer> {
        let (verb, name, bytes) = match call {
            Call::Put { name, bytes } => ("put", name, bytes.len()),
            Call::Read { name, length, .. } => ("read", name, length as usize),
            Call::Stat { name } => ("stat", name, 0),
            Call::List { directory, .. } => ("list", directory, 0),
            Call::Delete { name } => ("delete", name, 0),
            Call::Begin { name, .. } => ("begin", name, 0),
            Call::Complete { upload, .. } => ("complete", &*upload.id, 0),
            Call::Abort { upload } => ("abort", &*upload.id, 0),
            Call::Parts { upload } => ("parts", &*upload.id, 0),
            Call::Uploads { name } => ("uploads", name, 0),
            Call::Revisions { directory, .. } => ("revisions", directory, 0),
            Call::DeleteMany { names } => ("delete many", names.first().map_or("", |it| it), 0),
        };
        self.run.call(Label::new(verb, name), bytes, || {
            super::start(self.store, call).unwrap_or_else(|| {
                let answer = make_now(self.store, call);
                Box::new(|| answer)
            })
        })
    }
}

impl Store for Replayed<'_, '_> {
    fn put(&self, name: &str, bytes: &[u8]) -> StoreResult<()> {
        self.done(Call::Put { name, bytes })
    }

    fn read(&self, name: &str, offset: u64, buffer: &mut [u8]) -> StoreResult<usize> {
        if self.run.is_live() {
            return self.store.read(name, offset, buffer);
        }
        match self.start(Call::Read { name, offset, length: buffer.len() as u32 })()? {
            Answer::Bytes(bytes) if bytes.len() <= buffer.len() => {
                buffer[..bytes.len()].copy_from_slice(&bytes);
                Ok(bytes.len())
            }
            _ => unfit(),
        }
    }

    fn stat(&self, name: &str) -> StoreResult<Metadata> {
        match self.start(Call::Stat { name })()? {
            Answer::Metadata(found) => Ok(found),
            _ => unfit(),
        }
    }

    fn list(&self, directory: &str, prefix: &str, visit: &mut Visit<'_>) -> StoreResult<()> {
        if !self.run.is_live() {
            match self.start(Call::List { directory, prefix })()? {
                Answer::Entries(entries) => {
                    entries.iter().for_each(|(own, found)| visit(own, found));
                    return Ok(());
                }
                Answer::TooMany => self.run.require_live()?,
                _ => return unfit(),
            }
        }
        self.store.list(directory, prefix, visit)
    }

    fn delete(&self, name: &str) -> StoreResult<()> {
        self.done(Call::Delete { name })
    }

    fn as_multipart(&self) -> Option<&dyn Multipart> {
        self.store.as_multipart().map(|_| self as _)
    }

    fn as_history(&self) -> Option<&dyn History> {
        self.store.as_history().map(|_| self as _)
    }
}

impl Multipart for Replayed<'_, '_> {
    fn limits(&self) -> PartLimits {
        self.store.as_multipart().map(Multipart::limits).unwrap_or_default()
    }

    fn exclusion(&self) -> Exclusion {
        let now = self.store.as_multipart().map_or(Exclusion::Unproven, Multipart::exclusion);
        self.run.exclusion(now)
    }

    fn remember_proven(&self) {
        if let Some(objects) = self.store.as_multipart()
            && self.run.note_proven()
        {
            objects.remember_proven();
        }
    }

    fn as_overlap(&self) -> Option<&dyn Overlap> {
        Some(self)
    }

    fn send(
        &self,
        name: &str,
        payload: Payload<'_>,
        token: Option<&str>,
        condition: Option<Condition<'_>>,
    ) -> Pending<()> {
        let wait = self.transfer(Label::new("send", name), payload.bytes.len(), |objects| {
            let wait = objects.send(name, payload, token, condition);
            Box::new(|| wait().map(|()| String::new()))
        });
        Box::new(|| wait().map(drop))
    }

    fn begin(&self, name: &str, token: Option<&str>) -> StoreResult<String> {
        match self.start(Call::Begin { name, token })()? {
            Answer::Id(id) => Ok(id),
            _ => unfit(),
        }
    }

    fn send_part(&self, upload: &Upload, number: u32, payload: Payload<'_>) -> Pending<String> {
        let start = |objects: &dyn Multipart| objects.send_part(upload, number, payload);
        self.transfer(Label::new("send part", &upload.id), payload.bytes.len(), start)
    }

    fn copy_part(&self, upload: &Upload, number: u32, source: &Source) -> Pending<String> {
        let start = |objects: &dyn Multipart| objects.copy_part(upload, number, source);
        // The server's work is bounded as ours would be.
        let bytes = source.length.min(u32::MAX as u64 / 4) as usize;
        self.transfer(Label::new("copy part", &upload.id), bytes, start)
    }

    fn complete(
        &self,
        upload: &Upload,
        tags: &[String],
        condition: Option<Condition<'_>>,
    ) -> StoreResult<()> {
        self.done(Call::Complete { upload, tags, condition })
    }

    fn abort(&self, upload: &Upload) -> StoreResult<()> {
        self.done(Call::Abort { upload })
    }

    fn parts(&self, upload: &Upload) -> StoreResult<Vec<Part>> {
        match self.start(Call::Parts { upload })()? {
            Answer::Parts(parts) => Ok(parts),
            _ => unfit(),
        }
    }

    fn uploads(&self, name: &str) -> StoreResult<Vec<OpenUpload>> {
        match self.start(Call::Uploads { name })()? {
            Answer::Uploads(uploads) => Ok(uploads),
            _ => unfit(),
        }
    }

    fn delete_many(&self, names: &[String]) -> Vec<StoreResult<()>> {
        match self.start(Call::DeleteMany { names })() {
            Ok(Answer::Deleted(results)) => results,
            other => vec![other.and(unfit()); names.len()],
        }
    }
}

impl History for Replayed<'_, '_> {
    fn revisions(&self, directory: &str, prefix: &str) -> StoreResult<Vec<Revision>> {
        if !self.run.is_live() {
            match self.start(Call::Revisions { directory, prefix })()? {
                Answer::Revisions(revisions) => return Ok(revisions),
                Answer::TooMany => {}
                _ => return unfit(),
            }
        }
        self.history()?.revisions(directory, prefix)
    }

    fn read_revision(
        &self,
        name: &str,
        revision: &str,
        offset: u64,
        buffer: &mut [u8],
    ) -> StoreResult<usize> {
        self.history()?.read_revision(name, revision, offset, buffer)
    }
}
