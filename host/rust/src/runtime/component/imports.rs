//! The component's imports, served by any store.

use super::bindings::onceward::core::storage as wit;
use super::bindings::wasi::random::random;
use super::values;
use crate::SharedStore;
use crate::store::{
    self, Append, Exclusion, FileId, History, Multipart, Payload, Pending, Source, StoreResult,
};
use onceward_core::limits;
use wasmtime::component::{Linker, Resource, ResourceTable, WasmList};
use wasmtime::{Result, StoreContextMut, format_err};

const PAGE: usize = 1000;

/// The stores, files and requests that one Wasmtime `Store` has handed to the component.
#[derive(Default)]
pub struct Imports {
    table: ResourceTable,
}

/// A store as the component holds it.
pub struct StoreResource(SharedStore);

pub struct Listing(std::vec::IntoIter<(String, wit::Metadata)>);

pub struct Transfer(Option<Pending<store::Answer>>);

/// Closes on drop, so that a trap leaks no file.
pub struct OpenFile {
    store: SharedStore,
    id: FileId,
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        if let Some(disk) = self.store.as_append() {
            disk.close(self.id);
        }
    }
}

type Store = Resource<StoreResource>;
/// The outer error is a trap; the inner one goes to the component.
type Answer<T> = Result<Result<T, wit::StoreError>>;

fn answer<T>(result: StoreResult<T>) -> Answer<T> {
    Ok(result.map_err(Into::into))
}

fn withdrawn() -> wasmtime::Error {
    format_err!("the store withdrew a capability")
}

impl Imports {
    /// Makes a store into the resource that the `client` constructor takes.
    pub fn add_store(&mut self, store: SharedStore) -> Result<Resource<StoreResource>> {
        Ok(self.table.push(StoreResource(store))?)
    }

    fn store(&self, store: &Store) -> Result<&SharedStore> {
        Ok(&self.table.get(store)?.0)
    }

    fn disk(&self, store: &Store) -> Result<&dyn Append> {
        self.store(store)?.as_append().ok_or_else(withdrawn)
    }

    fn objects(&self, store: &Store) -> Result<&dyn Multipart> {
        self.store(store)?.as_multipart().ok_or_else(withdrawn)
    }

    fn history(&self, store: &Store) -> Result<&dyn History> {
        self.store(store)?.as_history().ok_or_else(withdrawn)
    }

    fn file(&self, file: &Resource<OpenFile>) -> Result<(&dyn Append, FileId)> {
        let file = self.table.get(file)?;
        Ok((file.store.as_append().ok_or_else(withdrawn)?, file.id))
    }

    fn capability(
        &mut self,
        store: &Store,
        has: fn(&SharedStore) -> bool,
    ) -> Result<Option<Store>> {
        let store = self.store(store)?.clone();
        has(&store).then(|| self.add_store(store)).transpose()
    }

    fn transfer(&mut self, request: Pending<String>) -> Result<Resource<Transfer>> {
        Ok(self.table.push(Transfer(Some(Box::new(|| request().map(store::Answer::Id)))))?)
    }

    fn finish(&mut self, transfer: &Resource<Transfer>) -> Result<StoreResult<store::Answer>> {
        let request = self.table.get_mut(transfer)?.0.take();
        Ok(request.ok_or_else(|| format_err!("a transfer was waited for twice"))?())
    }

    fn release<T: 'static>(&mut self, resource: Resource<T>) -> Result<()> {
        self.table.delete(resource)?;
        Ok(())
    }
}

fn check_length(length: u32) -> Result<()> {
    wasmtime::ensure!(length <= limits::CHUNK, "a read of {length} bytes is past the limit");
    Ok(())
}

fn read_into_list(
    length: u32,
    read: impl FnOnce(&mut [u8]) -> StoreResult<usize>,
) -> Answer<Vec<u8>> {
    check_length(length)?;
    let mut bytes = vec![0; length as usize];
    answer(read(&mut bytes).map(|count| {
        bytes.truncate(count);
        bytes
    }))
}

impl random::Host for Imports {
    fn get_random_u64(&mut self) -> Result<u64> {
        getrandom::u64().map_err(|error| format_err!("no random numbers: {error}"))
    }
}

impl wit::Host for Imports {}

impl wit::HostStore for Imports {
    fn put(&mut self, store: Store, name: String, bytes: Vec<u8>) -> Answer<()> {
        answer(self.store(&store)?.put(&name, &bytes))
    }

    fn read(&mut self, store: Store, name: String, offset: u64, length: u32) -> Answer<Vec<u8>> {
        let store = self.store(&store)?;
        read_into_list(length, |buffer| store.read(&name, offset, buffer))
    }

    fn stat(&mut self, store: Store, name: String) -> Answer<wit::Metadata> {
        answer(self.store(&store)?.stat(&name).map(|found| (&found).into()))
    }

    fn list(
        &mut self,
        store: Store,
        directory: String,
        prefix: String,
    ) -> Answer<Resource<Listing>> {
        let mut entries = Vec::new();
        match self
            .store(&store)?
            .list(&directory, &prefix, &mut |own, found| entries.push((own.into(), found.into())))
        {
            Ok(()) => Ok(Ok(self.table.push(Listing(entries.into_iter()))?)),
            Err(error) => answer(Err(error)),
        }
    }

    fn delete(&mut self, store: Store, name: String) -> Answer<()> {
        answer(self.store(&store)?.delete(&name))
    }

    fn as_append(&mut self, store: Store) -> Result<Option<Store>> {
        self.capability(&store, |store| store.as_append().is_some())
    }

    fn as_multipart(&mut self, store: Store) -> Result<Option<Store>> {
        self.capability(&store, |store| store.as_multipart().is_some())
    }

    fn as_history(&mut self, store: Store) -> Result<Option<Store>> {
        self.capability(&store, |store| store.as_history().is_some())
    }

    fn drop(&mut self, store: Store) -> Result<()> {
        self.release(store)
    }
}

impl wit::HostListing for Imports {
    fn next(&mut self, listing: Resource<Listing>) -> Answer<Option<Vec<(String, wit::Metadata)>>> {
        let page: Vec<_> = self.table.get_mut(&listing)?.0.by_ref().take(PAGE).collect();
        Ok(Ok(Some(page).filter(|page| !page.is_empty())))
    }

    fn drop(&mut self, listing: Resource<Listing>) -> Result<()> {
        self.release(listing)
    }
}

impl wit::HostAppend for Imports {
    fn create(&mut self, store: Store, name: String) -> Answer<Resource<OpenFile>> {
        match self.disk(&store)?.create(&name) {
            Ok(id) => {
                let file = OpenFile { store: self.store(&store)?.clone(), id };
                Ok(Ok(self.table.push(file)?))
            }
            Err(error) => answer(Err(error)),
        }
    }

    fn sync_existing(&mut self, store: Store, name: String) -> Answer<()> {
        answer(self.disk(&store)?.sync_existing(&name))
    }

    fn sync_directory(&mut self, store: Store, directory: String) -> Answer<()> {
        answer(self.disk(&store)?.sync_directory(&directory))
    }

    fn rename(
        &mut self,
        store: Store,
        from: String,
        to: String,
        condition: wit::Condition,
    ) -> Answer<()> {
        answer(self.disk(&store)?.rename(&from, &to, (&condition).into()))
    }

    fn remove_empty_directory(&mut self, store: Store, directory: String) -> Result<()> {
        self.disk(&store).map(|disk| disk.remove_empty_directory(&directory))
    }

    fn crc32(
        &mut self,
        store: Store,
        name: String,
        offset: u64,
        length: u64,
        crc: u32,
    ) -> Answer<Option<u32>> {
        answer(self.disk(&store)?.crc32(&name, offset, length, crc))
    }

    fn drop(&mut self, store: Store) -> Result<()> {
        self.release(store)
    }
}

/// `file.write` and `multipart.send` once more, straight from the component's memory. The generated ones
/// copy the bytes first.
pub(super) fn write_in_place<T: 'static>(
    linker: &mut Linker<T>,
    imports: fn(&T) -> &Imports,
    imports_mut: fn(&mut T) -> &mut Imports,
) -> Result<()> {
    type Arguments = (Resource<OpenFile>, WasmList<u8>);
    let write = move |host: StoreContextMut<'_, T>, (file, bytes): Arguments| {
        let (disk, id) = imports(host.data()).file(&file)?;
        answer(disk.append(id, bytes.as_le_slice(&host))).map(|answer| (answer,))
    };

    type Object = (Store, String, WasmList<u8>, u32, Option<String>, Option<wit::Condition>);
    let send = move |mut host: StoreContextMut<'_, T>, object: Object| {
        let (store, name, bytes, crc32, token, condition) = object;
        let payload = Payload { bytes: bytes.as_le_slice(&host), crc32 };
        let condition = condition.as_ref().map(Into::into);
        let objects = imports(host.data()).objects(&store)?;
        let request = objects.send(&name, payload, token.as_deref(), condition);
        let transfer = imports_mut(host.data_mut())
            .transfer(Box::new(|| request().map(|()| String::new())))?;
        Ok((transfer,))
    };

    let mut storage = linker.allow_shadowing(true).instance("onceward:core/storage@0.1.0")?;
    storage.func_wrap("[method]file.write", write)?;
    storage.func_wrap("[method]multipart.send", send)
}

impl wit::HostFile for Imports {
    fn write(&mut self, file: Resource<OpenFile>, bytes: Vec<u8>) -> Answer<()> {
        let (disk, id) = self.file(&file)?;
        answer(disk.append(id, &bytes))
    }

    fn sync(&mut self, file: Resource<OpenFile>) -> Answer<()> {
        let (disk, id) = self.file(&file)?;
        answer(disk.sync(id))
    }

    fn copy(
        &mut self,
        file: Resource<OpenFile>,
        source: String,
        offset: u64,
        length: u64,
    ) -> Answer<u64> {
        let (disk, id) = self.file(&file)?;
        answer(disk.copy(id, &source, offset, length))
    }

    fn drop(&mut self, file: Resource<OpenFile>) -> Result<()> {
        self.release(file)
    }
}

impl wit::HostTransfer for Imports {
    fn wait(&mut self, transfer: Resource<Transfer>) -> Answer<String> {
        answer(self.finish(&transfer)?.map(|answer| match answer {
            store::Answer::Id(tag) => tag,
            _ => String::new(),
        }))
    }

    fn answer(&mut self, transfer: Resource<Transfer>) -> Answer<wit::Answer> {
        answer(self.finish(&transfer)?.map(Into::into))
    }

    fn drop(&mut self, transfer: Resource<Transfer>) -> Result<()> {
        self.release(transfer)
    }
}

impl wit::HostMultipart for Imports {
    fn limits(&mut self, store: Store) -> Result<wit::PartLimits> {
        let crate::store::PartLimits { part_size, max_part_size, max_parts, concurrency, .. } =
            self.objects(&store)?.limits();
        Ok(wit::PartLimits { part_size, max_part_size, max_parts, concurrency })
    }

    fn exclusion(&mut self, store: Store) -> Result<wit::Exclusion> {
        Ok(match self.objects(&store)?.exclusion() {
            Exclusion::Unproven => wit::Exclusion::Unproven,
            Exclusion::Proven => wit::Exclusion::Proven,
            Exclusion::SingleWriter => wit::Exclusion::SingleWriter,
        })
    }

    fn remember_proven(&mut self, store: Store) -> Result<()> {
        self.objects(&store).map(Multipart::remember_proven)
    }

    fn send(
        &mut self,
        store: Store,
        name: String,
        bytes: Vec<u8>,
        crc32: u32,
        token: Option<String>,
        condition: Option<wit::Condition>,
    ) -> Result<Resource<Transfer>> {
        let (payload, condition) =
            (Payload { bytes: &bytes, crc32 }, condition.as_ref().map(Into::into));
        let request = self.objects(&store)?.send(&name, payload, token.as_deref(), condition);
        self.transfer(Box::new(|| request().map(|()| String::new())))
    }

    fn begin(&mut self, store: Store, name: String, token: Option<String>) -> Answer<String> {
        answer(self.objects(&store)?.begin(&name, token.as_deref()))
    }

    fn send_part(
        &mut self,
        store: Store,
        upload: wit::Upload,
        number: u32,
        bytes: Vec<u8>,
        crc32: u32,
    ) -> Result<Resource<Transfer>> {
        let request = self.objects(&store)?.send_part(
            &upload.into(),
            number,
            Payload { bytes: &bytes, crc32 },
        );
        self.transfer(request)
    }

    fn copy_part(
        &mut self,
        store: Store,
        upload: wit::Upload,
        number: u32,
        source: wit::Source,
    ) -> Result<Resource<Transfer>> {
        let wit::Source { name, revision, version, offset, length } = source;
        let source = Source { name, revision, version, offset, length };
        let request = self.objects(&store)?.copy_part(&upload.into(), number, &source);
        self.transfer(request)
    }

    fn complete(
        &mut self,
        store: Store,
        upload: wit::Upload,
        tags: Vec<String>,
        condition: Option<wit::Condition>,
    ) -> Answer<()> {
        answer(self.objects(&store)?.complete(
            &upload.into(),
            &tags,
            condition.as_ref().map(Into::into),
        ))
    }

    fn abort(&mut self, store: Store, upload: wit::Upload) -> Answer<()> {
        answer(self.objects(&store)?.abort(&upload.into()))
    }

    fn parts(&mut self, store: Store, upload: wit::Upload) -> Answer<Vec<(u32, String)>> {
        answer(self.objects(&store)?.parts(&upload.into()).map(values::parts))
    }

    fn uploads(&mut self, store: Store, name: String) -> Answer<Vec<(String, Option<u64>)>> {
        answer(self.objects(&store)?.uploads(&name).map(values::uploads))
    }

    fn delete_many(
        &mut self,
        store: Store,
        names: Vec<String>,
    ) -> Result<Vec<Result<(), wit::StoreError>>> {
        Ok(values::results(self.objects(&store)?.delete_many(&names)))
    }

    fn at_once(&mut self, store: Store) -> Result<u32> {
        Ok(self.objects(&store)?.as_overlap().map_or(1, |overlap| overlap.at_once()))
    }

    fn start(&mut self, store: Store, call: wit::Call) -> Result<Resource<Transfer>> {
        if let wit::Call::Read((_, _, length)) = call {
            check_length(length)?;
        }
        let overlap = self.objects(&store)?.as_overlap().ok_or_else(withdrawn)?;
        let request = values::with_call(call, |call| overlap.start(call));
        Ok(self.table.push(Transfer(Some(request)))?)
    }

    fn drop(&mut self, store: Store) -> Result<()> {
        self.release(store)
    }
}

impl wit::HostHistory for Imports {
    fn revisions(
        &mut self,
        store: Store,
        directory: String,
        prefix: String,
    ) -> Answer<Vec<wit::Revision>> {
        answer(self.history(&store)?.revisions(&directory, &prefix).map(values::revisions))
    }

    fn read(
        &mut self,
        store: Store,
        name: String,
        revision: String,
        offset: u64,
        length: u32,
    ) -> Answer<Vec<u8>> {
        let history = self.history(&store)?;
        read_into_list(length, |buffer| history.read_revision(&name, &revision, offset, buffer))
    }

    fn drop(&mut self, store: Store) -> Result<()> {
        self.release(store)
    }
}
