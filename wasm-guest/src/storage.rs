//! The imported store, behind the core's traits.

use crate::bindings::onceward::core::storage as wit;
use crate::values::{parts, results, revisions, uploads};
use alloc::{boxed::Box, string::String, vec::Vec};
use core::cell::RefCell;
use onceward_core::store::{
    Answer, Append, Call, Condition, Exclusion, Fault, FileId, History, Metadata, Multipart,
    OpenUpload, Overlap, Part, PartLimits, Payload, Pending, Revision, Source, Store, StoreError,
    StoreResult, Upload, Visit,
};

pub struct Imported {
    store: wit::Store,
    append: Option<Files>,
    multipart: Option<wit::Multipart>,
    history: Option<wit::History>,
}

impl Imported {
    pub fn new(store: wit::Store) -> Self {
        Self {
            append: store.as_append().map(|disk| Files { disk, open: RefCell::default() }),
            multipart: store.as_multipart(),
            history: store.as_history(),
            store,
        }
    }
}

impl Store for Imported {
    fn put(&self, name: &str, bytes: &[u8]) -> StoreResult<()> {
        Ok(self.store.put(name, bytes)?)
    }

    fn read(&self, name: &str, offset: u64, buffer: &mut [u8]) -> StoreResult<usize> {
        deliver(&self.store.read(name, offset, buffer.len() as u32)?, buffer)
    }

    fn stat(&self, name: &str) -> StoreResult<Metadata> {
        Ok(self.store.stat(name)?.into())
    }

    fn list(&self, directory: &str, prefix: &str, visit: &mut Visit<'_>) -> StoreResult<()> {
        let listing = self.store.list(directory, prefix)?;
        while let Some(page) = listing.next()? {
            page.into_iter().for_each(|(own, found)| visit(&own, &found.into()));
        }
        Ok(())
    }

    fn delete(&self, name: &str) -> StoreResult<()> {
        Ok(self.store.delete(name)?)
    }

    fn as_append(&self) -> Option<&dyn Append> {
        self.append.as_ref().map(|files| files as _)
    }

    fn as_multipart(&self) -> Option<&dyn Multipart> {
        self.multipart.as_ref().map(|objects| objects as _)
    }

    fn as_history(&self) -> Option<&dyn History> {
        self.history.as_ref().map(|history| history as _)
    }
}

fn deliver(bytes: &[u8], buffer: &mut [u8]) -> StoreResult<usize> {
    let too_many =
        || StoreError::new(Fault::Failed, "a read returned more bytes than were asked for");
    buffer.get_mut(..bytes.len()).ok_or_else(too_many)?.copy_from_slice(bytes);
    Ok(bytes.len())
}

/// Numbers the open files, as the core expects.
struct Files {
    disk: wit::Append,
    open: RefCell<Vec<wit::File>>,
}

impl Files {
    fn with<T>(
        &self,
        id: FileId,
        call: impl FnOnce(&wit::File) -> Result<T, wit::StoreError>,
    ) -> StoreResult<T> {
        let open = self.open.borrow();
        Ok(call(open.iter().find(|file| id_of(file) == id).ok_or(Fault::Failed)?)?)
    }
}

fn id_of(file: &wit::File) -> FileId {
    FileId(file.handle().into())
}

impl Append for Files {
    fn create(&self, name: &str) -> StoreResult<FileId> {
        let file = self.disk.create(name)?;
        let id = id_of(&file);
        self.open.borrow_mut().push(file);
        Ok(id)
    }

    fn append(&self, file: FileId, bytes: &[u8]) -> StoreResult<()> {
        self.with(file, |file| file.write(bytes))
    }

    fn sync(&self, file: FileId) -> StoreResult<()> {
        self.with(file, wit::File::sync)
    }

    fn close(&self, id: FileId) {
        self.open.borrow_mut().retain(|file| id_of(file) != id);
    }

    fn sync_existing(&self, name: &str) -> StoreResult<()> {
        Ok(self.disk.sync_existing(name)?)
    }

    fn sync_directory(&self, directory: &str) -> StoreResult<()> {
        Ok(self.disk.sync_directory(directory)?)
    }

    fn rename(&self, from: &str, to: &str, condition: Condition<'_>) -> StoreResult<()> {
        Ok(self.disk.rename(from, to, &condition.into())?)
    }

    fn remove_empty_directory(&self, directory: &str) {
        self.disk.remove_empty_directory(directory);
    }

    fn copy(&self, file: FileId, source: &str, offset: u64, length: u64) -> StoreResult<u64> {
        self.with(file, |file| file.copy(source, offset, length))
    }

    fn crc32(&self, name: &str, offset: u64, length: u64, crc: u32) -> StoreResult<Option<u32>> {
        Ok(self.disk.crc32(name, offset, length, crc)?)
    }
}

fn tag_of(transfer: wit::Transfer) -> Pending<String> {
    Box::new(move || Ok(transfer.wait()?))
}

impl Multipart for wit::Multipart {
    fn limits(&self) -> PartLimits {
        let (given, mut limits) = (self.limits(), PartLimits::default());
        (limits.part_size, limits.max_part_size) = (given.part_size, given.max_part_size);
        (limits.max_parts, limits.concurrency) = (given.max_parts, given.concurrency);
        limits
    }

    fn exclusion(&self) -> Exclusion {
        match self.exclusion() {
            wit::Exclusion::Unproven => Exclusion::Unproven,
            wit::Exclusion::Proven => Exclusion::Proven,
            wit::Exclusion::SingleWriter => Exclusion::SingleWriter,
        }
    }

    fn remember_proven(&self) {
        self.remember_proven();
    }

    fn as_overlap(&self) -> Option<&dyn Overlap> {
        (self.at_once() > 1).then_some(self)
    }

    fn send(
        &self,
        name: &str,
        payload: Payload<'_>,
        token: Option<&str>,
        condition: Option<Condition<'_>>,
    ) -> Pending<()> {
        let transfer = self.send(
            name,
            payload.bytes,
            payload.crc32,
            token,
            condition.map(Into::into).as_ref(),
        );
        Box::new(move || Ok(transfer.wait().map(drop)?))
    }

    fn begin(&self, name: &str, token: Option<&str>) -> StoreResult<String> {
        Ok(self.begin(name, token)?)
    }

    fn send_part(&self, upload: &Upload, number: u32, payload: Payload<'_>) -> Pending<String> {
        tag_of(self.send_part(&upload.into(), number, payload.bytes, payload.crc32))
    }

    fn copy_part(&self, upload: &Upload, number: u32, source: &Source) -> Pending<String> {
        let Source { name, revision, version, offset, length } = source.clone();
        tag_of(self.copy_part(
            &upload.into(),
            number,
            &wit::Source { name, revision, version, offset, length },
        ))
    }

    fn complete(
        &self,
        upload: &Upload,
        tags: &[String],
        condition: Option<Condition<'_>>,
    ) -> StoreResult<()> {
        Ok(self.complete(&upload.into(), tags, condition.map(Into::into).as_ref())?)
    }

    fn abort(&self, upload: &Upload) -> StoreResult<()> {
        Ok(self.abort(&upload.into())?)
    }

    fn parts(&self, upload: &Upload) -> StoreResult<Vec<Part>> {
        Ok(parts(self.parts(&upload.into())?))
    }

    fn uploads(&self, name: &str) -> StoreResult<Vec<OpenUpload>> {
        Ok(uploads(self.uploads(name)?))
    }

    fn delete_many(&self, names: &[String]) -> Vec<StoreResult<()>> {
        results(self.delete_many(names))
    }
}

impl Overlap for wit::Multipart {
    fn at_once(&self) -> u32 {
        self.at_once()
    }

    fn start(&self, call: Call<'_>) -> Pending<Answer> {
        let transfer = self.start(&call.into());
        Box::new(move || Ok(transfer.answer()?.into()))
    }
}

impl History for wit::History {
    fn revisions(&self, directory: &str, prefix: &str) -> StoreResult<Vec<Revision>> {
        Ok(revisions(self.revisions(directory, prefix)?))
    }

    fn read_revision(
        &self,
        name: &str,
        revision: &str,
        offset: u64,
        buffer: &mut [u8],
    ) -> StoreResult<usize> {
        deliver(&self.read(name, revision, offset, buffer.len() as u32)?, buffer)
    }
}
