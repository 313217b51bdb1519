//! Keeping damaged bytes where no cleanup deletes them.

use crate::format::{STAGING_DIRECTORY, name};
use crate::store::{At, Condition, EntryKind, Fault, Store};
use crate::stream::{Options, Stream, listed, sweep};
use crate::{Code, Error, Result, Seed, access, limits};
use alloc::{string::String, vec};

/// The own name of the directories that hold them.
pub const ASIDE: &str = ".onceward-damaged";

pub(super) struct Aside<'a> {
    store: &'a dyn Store,
    pub directory: String,
}

impl<'a> Aside<'a> {
    pub fn in_directory(store: &'a dyn Store, home: &str) -> Self {
        Self { store, directory: name::join(home, ASIDE) }
    }

    fn name_for(&self, object: &str) -> String {
        name::join(&self.directory, name::split(object).1)
    }

    /// Copies an object, and says whether it has any bytes to keep. An earlier copy of it stays.
    pub fn copy(&self, object: &str, seed: &mut Seed) -> Result<bool> {
        let store = self.store;
        let found = store.stat(object).found_at(object)?;
        let Some(found) = found.filter(|found| found.kind == EntryKind::Object && found.size > 0)
        else {
            return Ok(false);
        };
        let target = self.name_for(object);
        if store.stat(&target).found_at(&target)?.is_some() {
            return crate::stream::adopt(store, &target).map(|()| true);
        }

        // What a copy that was cut short has staged.
        let litter = listed::list(store, &name::join(&self.directory, STAGING_DIRECTORY), "")?;
        sweep::delete_listed(store, &litter).into_iter().collect::<Result<()>>()?;
        let mut copy = Stream::open(store, &target, &Options::new(), seed.fork())?;
        let buffer = &mut vec![0; limits::BUFFER];
        let read = |at, block: &mut [u8]| store.read(object, at, block);
        let copied =
            access::scan(&read, object, 0..found.size, buffer, &mut |_, it| copy.write(it));
        match copied.and_then(|()| copy.commit(buffer)) {
            // Another repair has deleted the object, or our staging.
            Err(error) if matches!(error.code(), Code::Missing | Code::Gone) => {
                Err(Error::new(Code::Contended, object))
            }
            committed => committed.map(|_| true).inspect_err(|_| drop(copy.discard())),
        }
    }

    /// Moves an object, if it is there. On a disk that takes no room.
    pub fn take(&self, object: &str, seed: &mut Seed) -> Result<()> {
        let Some(disk) = self.store.as_append() else {
            self.copy(object, seed)?;
            return self.store.delete(object).at(object);
        };
        let target = self.name_for(object);
        match disk.rename(object, &target, Condition::Absent) {
            Err(error) if error.fault() == Fault::NotFound => Ok(()),
            // A power cut has left both names.
            Err(error) if error.fault() == Fault::Exists => self.store.delete(object).at(object),
            renamed => renamed.at(object).and_then(|()| access::sync_name(disk, &target)),
        }
    }
}
