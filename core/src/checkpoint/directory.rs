//! A store's directory, and the steps of fencing. None of this needs a heap.
//!
//! A successor creates its marker and *then* lists. An owner puts its manifest and *then* sees that
//! the next marker is absent. So the successor sees every manifest that was acknowledged.

use crate::access;
use crate::format::layout::{self, CheckpointId, MARKER, Stored};
use crate::format::name::ObjectName;
use crate::format::{check_name, name};
use crate::store::{Append, At, EntryKind, Fault, Metadata, Store, StoreResult};
use crate::{Code, Error, Kind, Result, limits, stream};

#[derive(Clone, Copy)]
pub(crate) struct Directory<'a> {
    pub store: &'a dyn Store,
    pub path: &'a str,
}

impl<'a> Directory<'a> {
    pub fn new(store: &'a dyn Store, path: &'a str) -> Result<Self> {
        if !path.is_empty() {
            check_name(path)?;
        }
        Ok(Self { store, path })
    }

    pub fn name(&self, stored: Stored) -> ObjectName {
        stored.name(self.path)
    }

    pub fn below(&self, own: &str) -> ObjectName {
        name::object(self.path, own)
    }

    /// Visits our objects in an area, without leftovers.
    pub fn each(&self, area: &str, mut visit: impl FnMut(Stored, &Metadata)) -> Result<()> {
        let mut ours = |own: &str, found: &Metadata| {
            if let Some((stored, false)) = Stored::parse(area, own) {
                visit(stored, found);
            }
        };
        self.store.list(&self.below(area), "", &mut ours).at(&self.below(area))
    }

    /// The newest manifest that was written, by its own or its witness's word.
    pub fn newest(&self) -> Result<Option<CheckpointId>> {
        let mut newest = None;
        self.each(layout::MANIFESTS, |stored, _| newest = newest.max(Some(stored.made_for())))?;
        Ok(newest)
    }

    /// Runs `look` on the newest manifest's id, which is `None` only if none was ever acknowledged. A live
    /// writer retires what it reads, and in a shared epoch a late one may put other bytes under a retired
    /// name. So damage counts only once that id holds still.
    pub fn at_newest<T>(
        &self,
        mut look: impl FnMut(Option<CheckpointId>) -> Result<T>,
    ) -> Result<T> {
        let mut newest = self.newest()?;
        for _ in 0..limits::ROUNDS * limits::ROUNDS {
            let is_sound = if newest.is_none() { self.check_never_used() } else { Ok(()) };
            match is_sound.and_then(|()| look(newest)) {
                Err(error) if error.kind() == Kind::Damaged => {
                    if core::mem::replace(&mut newest, self.newest()?) == newest {
                        return Err(error);
                    }
                }
                looked => return looked,
            }
        }
        Err(Error::new(Code::Contended, self.path))
    }

    /// A store that has lost all its manifests must not pass for a new one.
    fn check_never_used(&self) -> Result<()> {
        if self.exists(&self.name(Stored::Epoch(0)))? {
            return Err(Error::new(Code::Missing, &self.below(layout::MANIFESTS))
                .with_cause("the store has lost all its manifests"));
        }
        Ok(())
    }

    /// A link in an area's place would lead a listing out of the store.
    pub fn is_own(&self, area: &str) -> bool {
        let is_link = |found: Metadata| found.kind != EntryKind::Directory;
        self.store.as_append().is_none() || !self.store.stat(&self.below(area)).is_ok_and(is_link)
    }

    pub fn exists(&self, name: &str) -> Result<bool> {
        Ok(self.store.stat(name).found_at(name)?.is_some())
    }

    /// Whether a writer has begun to take over from this epoch.
    pub fn is_fenced(&self, epoch: u32) -> Result<bool> {
        epoch.checked_add(1).map_or(Ok(false), |next| self.exists(&self.name(Stored::Epoch(next))))
    }

    /// Creates an object, and says whether the name now durably holds these bytes and no others.
    pub fn create(&self, name: &str, bytes: &[u8]) -> Result<bool> {
        let unsettled = match self.store.put(name, bytes) {
            Err(error) if matches!(error.fault(), Fault::Exists | Fault::OutcomeUnknown) => error,
            put => return put.at(name).map(|()| true),
        };
        // Our own earlier try may be there. If nothing is, that try may still land.
        let unknown = |cause: &str| Error::new(Code::OutcomeUnknown, name).with_cause(cause);
        let is_ours = || {
            let size = self.store.stat(name).needed_at(name)?.size;
            let is_ours =
                size == bytes.len() as u64 && access::starts_with(self.store, name, bytes)?;
            if is_ours { stream::adopt(self.store, name).map(|()| true) } else { Ok(false) }
        };
        match unsettled.fault() {
            // On a disk that was a failed sync, which reading back must not pass off as a success.
            Fault::OutcomeUnknown if self.store.as_append().is_some() => {
                Err(unknown(unsettled.message()))
            }
            _ => is_ours().map_err(|error: Error| match (unsettled.fault(), error.code()) {
                // Trying again would meet the same refusal.
                (Fault::Exists, Code::Denied) => error,
                _ => unknown(unsettled.message()),
            }),
        }
    }

    pub fn create_marker(&self, name: &str, number: u64) -> Result<bool> {
        self.create(name, MARKER.emit(&mut [0; 32], &|out| out.u64(number)).unwrap_or_default())
    }

    /// Creates the next epoch's marker, which fences the writer. `newest` only says where to start looking.
    pub fn claim_epoch(&self, newest: Option<CheckpointId>, nonce: u64) -> Result<u32> {
        let mut epoch = newest.map_or(0, CheckpointId::epoch);
        loop {
            epoch = epoch.checked_add(1).ok_or_else(|| {
                Error::new(Code::TooLarge, self.path).with_cause("its epochs are used up")
            })?;
            let marker = self.name(Stored::Epoch(epoch));
            if self.create_marker(&marker, nonce)? {
                return Ok(epoch);
            }
            // Its maker may have died before its sync, and the markers must stay consecutive.
            stream::adopt(self.store, &marker)?;
        }
    }

    /// Makes a manifest durable before ours refers to it. Its writer may have died before its sync.
    pub fn build_on(&self, id: CheckpointId) -> Result<()> {
        stream::adopt(self.store, &self.name(Stored::Manifest(id)))
    }

    pub fn refuse_savepoint(&self, newest: Option<CheckpointId>) -> Result<()> {
        if newest.is_some_and(|id| id.epoch() == 0) {
            return Err(Error::new(Code::BadArgument, self.path)
                .with_cause("it is a savepoint; restore it into a store"));
        }
        Ok(())
    }

    /// Puts a manifest, *then* looks for a successor, and says whether there is none. Its witness gets
    /// the bytes `spare`. `has_landed` is set once the manifest is known to be there.
    pub fn acknowledge(
        &self,
        id: CheckpointId,
        bytes: &[u8],
        spare: &[u8],
        has_landed: &mut bool,
    ) -> Result<bool> {
        let is_ours = self.create(&self.name(Stored::Manifest(id)), bytes)?;
        *has_landed = true;
        // A rival's manifest may not be durable yet, and its witness would outlast it.
        if !is_ours {
            return Ok(false);
        }
        // No guarantee relies on a witness, so it is not worth a sync, a round trip, or a failed save.
        let witness = self.name(Stored::Witness(id));
        #[cfg(feature = "alloc")]
        let _sending;
        match self.store.as_append() {
            Some(disk) => _ = write_unsynced(disk, &witness, spare),
            #[cfg(feature = "alloc")]
            None => _sending = crate::together::Beside::put(self.store, &witness, spare),
            #[cfg(not(feature = "alloc"))]
            None => {}
        }
        Ok(!self.is_fenced(id.epoch())?)
    }

    /// Leaves marker 0, by which the loss of all manifests is noticed.
    pub fn mark_used(&self, store_id: u64) -> Result<()> {
        let name = self.name(Stored::Epoch(0));
        if !self.exists(&name)? {
            self.create_marker(&name, store_id)?;
        }
        Ok(())
    }
}

fn write_unsynced(disk: &dyn Append, name: &str, bytes: &[u8]) -> StoreResult<()> {
    let file = disk.create(name)?;
    let written = if bytes.is_empty() { Ok(()) } else { disk.append(file, bytes) };
    disk.close(file);
    written
}
