//! Keeping damaged bytes where no cleanup deletes them.

use crate::format::name;
use crate::store::{At, Condition, EntryKind, Fault, Store};
use crate::stream::{Options, Stream, sweep};
use crate::{Code, Error, Kind, Result, Seed, access, limits};
use alloc::{string::String, vec};

/// The own name of the directories that hold them.
pub const ASIDE: &str = ".onceward-damaged";

const STAGING: &str = ".staging";
const PLACEHOLDER: &str = ".placeholder";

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

        let read = |at, block: &mut [u8]| store.read(object, at, block);
        let mut fill = |copy: &mut Stream<&dyn Store>| {
            let buffer = &mut vec![0; limits::BUFFER];
            access::scan(&read, object, 0..found.size, buffer, &mut |_, it| copy.write(it))
        };
        self.publish(&target, Options::new(), seed, &mut fill).map(|()| true)
    }

    /// Gives a damaged object its right bytes. Others never see it missing.
    pub fn replace(&self, object: &str, bytes: &[u8], seed: &mut Seed) -> Result<()> {
        self.publish(object, Options::new().overwrite(true), seed, &mut |it| it.write(bytes))
    }

    fn publish(
        &self,
        target: &str,
        options: Options,
        seed: &mut Seed,
        fill: &mut dyn FnMut(&mut Stream<&dyn Store>) -> Result<()>,
    ) -> Result<()> {
        let staging = name::join(&self.directory, STAGING);
        // What a repair that was cut short has staged.
        sweep::delete_all_in(self.store, &staging)?;

        let mut stream =
            Stream::open(self.store, target, &options.staging(&staging)?, seed.fork())?;
        let published =
            fill(&mut stream).and_then(|()| stream.commit(&mut vec![0; limits::BUFFER]));
        let Err(error) = published else { return Ok(()) };
        let _ = stream.discard();
        match error.kind() {
            // Another repair has changed the object, or deleted our staging.
            Kind::Damaged | Kind::Conflict | Kind::Indeterminate => {
                Err(Error::new(Code::Contended, target))
            }
            _ => Err(error),
        }
    }

    /// Moves an object, if it is there. On a disk that takes no room.
    pub fn take(&self, object: &str, seed: &mut Seed) -> Result<()> {
        let store = self.store;
        let Some(disk) = store.as_append() else {
            self.copy(object, seed)?;
            return store.delete(object).at(object);
        };
        // A put makes its directory durable. Without that, a power cut could take the object with it.
        let placeholder = name::join(&self.directory, PLACEHOLDER);
        store.delete(&placeholder).at(&placeholder)?;
        store.put(&placeholder, &[]).at(&placeholder)?;

        let target = self.name_for(object);
        match disk.rename(object, &target, Condition::Absent) {
            Err(error) if error.fault() == Fault::NotFound => {}
            // A power cut has left both names.
            Err(error) if error.fault() == Fault::Exists => store.delete(object).at(object)?,
            renamed => renamed.at(object).and_then(|()| access::sync_name(disk, &target))?,
        }
        store.delete(&placeholder).at(&placeholder)
    }
}
