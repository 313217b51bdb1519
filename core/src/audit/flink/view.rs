//! The store that our plugin wrote to, put together from where its directories are now. It takes no write.

use super::fate::Case;
use crate::audit::address;
use crate::format::book::BOOK_DIRECTORY;
use crate::store::{
    Append, Condition, Fault, FileId, History, Metadata, Revision, Store, StoreResult, Visit,
};
use crate::{Result, format::name};
use alloc::{string::String, vec::Vec};

pub(super) struct View<'a> {
    case: &'a Case<'a>,
    /// The address of its root, as the plugin knew it.
    root: String,
    is_disk: bool,
}

impl<'a> View<'a> {
    pub fn new(case: &'a Case<'a>, root: &str, is_disk: bool) -> Self {
        Self { case, root: address::parse(root), is_disk }
    }

    pub fn address_of(&self, name: &str) -> Result<String> {
        let stored = address::join(&self.root, name);
        if name != BOOK_DIRECTORY && name::split(name).0 != BOOK_DIRECTORY {
            return self.case.address_of(&stored);
        }
        self.case.relocation.within(&address::join(&self.root, BOOK_DIRECTORY), &stored)
    }

    /// The output has been reached, so only receipts can be out of reach. They then count as absent.
    fn on<T>(
        &self,
        name: &str,
        call: impl FnOnce(&dyn Store, &str) -> StoreResult<T>,
    ) -> StoreResult<T> {
        let address = self.address_of(name).map_err(|_| Fault::NotFound)?;
        let (store, name) = self.case.places.locate(&address).map_err(|_| Fault::NotFound)?;
        call(store, name)
    }
}

impl Store for View<'_> {
    fn put(&self, _: &str, _: &[u8]) -> StoreResult<()> {
        Err(Fault::ReadOnly.into())
    }

    fn read(&self, name: &str, offset: u64, buffer: &mut [u8]) -> StoreResult<usize> {
        self.on(name, |store, name| store.read(name, offset, buffer))
    }

    fn stat(&self, name: &str) -> StoreResult<Metadata> {
        self.on(name, |store, name| store.stat(name))
    }

    fn list(&self, directory: &str, prefix: &str, visit: &mut Visit<'_>) -> StoreResult<()> {
        match self.on(directory, |store, name| store.list(name, prefix, visit)) {
            Err(error) if error.fault() == Fault::NotFound => Ok(()),
            listed => listed,
        }
    }

    fn delete(&self, _: &str) -> StoreResult<()> {
        Err(Fault::ReadOnly.into())
    }

    fn as_append(&self) -> Option<&dyn Append> {
        self.is_disk.then_some(self)
    }

    fn as_history(&self) -> Option<&dyn History> {
        Some(self)
    }
}

impl Append for View<'_> {
    fn create(&self, _: &str) -> StoreResult<FileId> {
        Err(Fault::ReadOnly.into())
    }

    fn append(&self, _: FileId, _: &[u8]) -> StoreResult<()> {
        Err(Fault::ReadOnly.into())
    }

    fn sync(&self, _: FileId) -> StoreResult<()> {
        Err(Fault::ReadOnly.into())
    }

    fn close(&self, _: FileId) {}

    fn sync_existing(&self, _: &str) -> StoreResult<()> {
        Ok(())
    }

    fn sync_directory(&self, _: &str) -> StoreResult<()> {
        Ok(())
    }

    fn rename(&self, _: &str, _: &str, _: Condition<'_>) -> StoreResult<()> {
        Err(Fault::ReadOnly.into())
    }

    fn crc32(&self, name: &str, offset: u64, length: u64, crc: u32) -> StoreResult<Option<u32>> {
        self.on(name, |store, name| {
            store.as_append().map_or(Ok(None), |disk| disk.crc32(name, offset, length, crc))
        })
    }
}

impl History for View<'_> {
    fn revisions(&self, directory: &str, prefix: &str) -> StoreResult<Vec<Revision>> {
        self.on(directory, |store, name| {
            store.as_history().map_or(Ok(Vec::new()), |history| history.revisions(name, prefix))
        })
    }

    fn read_revision(
        &self,
        name: &str,
        revision: &str,
        offset: u64,
        buffer: &mut [u8],
    ) -> StoreResult<usize> {
        self.on(name, |store, name| {
            store.as_history().ok_or(Fault::NotFound)?.read_revision(name, revision, offset, buffer)
        })
    }
}
