//! One stream's objects in one directory. None of this needs a heap.

use crate::Result;
use crate::access;
use crate::format::Handle;
use crate::format::staged::{Attempt, Place, Role, StagedName, UseName};
use crate::store::{At, EntryKind, Metadata, Store};

#[derive(Clone, Copy)]
pub(crate) struct Area<'a> {
    pub store: &'a dyn Store,
    pub place: Place<'a>,
}

impl<'a> Area<'a> {
    /// Where the handle's stream is staged.
    pub fn of(store: &'a dyn Store, handle: &'a Handle) -> Self {
        Self { store, place: handle.place() }
    }

    pub fn with_name(&self, attempt: Attempt, role: Role, act: &mut UseName<'_>) -> Result<()> {
        self.place.with_object(attempt, role, act)
    }

    /// Visits the stream's objects, in any order.
    #[inline(never)]
    pub fn each(&self, visit: &mut dyn FnMut(&StagedName)) -> Result<()> {
        let mut ours = |own: &str, found: &Metadata| match StagedName::parse(own) {
            Some(name) if found.kind == EntryKind::Object && name.lineage == self.place.lineage => {
                visit(&name)
            }
            _ => {}
        };
        self.place.with_directory(&mut |directory| {
            self.store.list(directory, &self.place.prefix(), &mut ours).at(directory)
        })
    }

    /// Some object that is chosen, if there is one.
    pub fn find(&self, is_chosen: &dyn Fn(&StagedName) -> bool) -> Result<Option<StagedName>> {
        let mut chosen = None;
        self.each(&mut |name| {
            if is_chosen(name) {
                chosen = Some(*name);
            }
        })?;
        Ok(chosen)
    }

    #[inline(never)]
    pub fn exists(&self, attempt: Attempt, role: Role) -> Result<bool> {
        let mut is_there = false;
        self.with_name(attempt, role, &mut |name| {
            is_there = self.store.stat(name).found_at(name)?.is_some();
            Ok(())
        })?;
        Ok(is_there)
    }

    /// Creates an empty object, unless it is there. It is durable after [`sync`](Self::sync).
    pub fn touch(&self, attempt: Attempt, role: Role) -> Result<()> {
        self.with_name(attempt, role, &mut |name| access::touch(self.store, name))
    }

    pub fn delete(&self, attempt: Attempt, role: Role) -> Result<()> {
        self.with_name(attempt, role, &mut |name| self.store.delete(name).at(name))
    }

    /// Makes durable which objects are there.
    pub fn sync(&self) -> Result<()> {
        self.place.with_directory(&mut |directory| access::sync_directory(self.store, directory))
    }
}
