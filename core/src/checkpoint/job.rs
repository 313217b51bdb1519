//! The owner of a checkpoint store, as its job uses it.

use super::draft::{Draft, Purpose, within};
use super::load::{self, Checkpoint};
use super::owner::{Owner, check_root};
use super::{Blob, CheckpointId, Directory, FileSummary, JobOptions, OwnerKind, admin, room};
use crate::format::manifest::{BlobRef, Manifest, OpenStream};
use crate::format::{Handle, layout, name};
use crate::report::Finding;
use crate::stream::staging::staged::check_store;
use crate::stream::{StoreRef, Ticket};
use crate::{Code, Error, Kind, Result, Seed, limits};
use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

/// An acknowledged checkpoint, whose files are published.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Saved {
    /// Its id.
    pub id: CheckpointId,
    /// What cleanup could not delete. The next save tries again.
    pub cleanup_failures: Vec<Finding>,
}

/// The one writer of a checkpoint store. Once another takes over, every call is [`Code::Fenced`].
///
/// A checkpoint is made by [`begin`](Self::begin), any of the calls that add to it, and
/// [`save`](Self::save). A failure of any of them drops it.
pub struct Job<S: StoreRef> {
    pub(super) owner: Owner<S>,
    draft: Option<Draft<S>>,
}

impl<S: StoreRef + Clone> Job<S> {
    /// Fences the store's writer, publishes what it left pending, and returns the latest checkpoint.
    ///
    /// A damaged latest checkpoint is an error, found before anyone is fenced.
    pub fn take_over(
        store: S,
        directory: &str,
        options: &JobOptions,
        seed: Seed,
    ) -> Result<(Self, Option<Checkpoint>)> {
        Self::take_over_for(store, directory, OwnerKind::Job, options, &|_| Ok(()), seed)
    }

    /// `accept` sees the latest checkpoint first, and can refuse before anyone is fenced.
    pub(crate) fn take_over_for(
        store: S,
        directory: &str,
        kind: OwnerKind<S>,
        options: &JobOptions,
        accept: &dyn Fn(Option<&Checkpoint>) -> Result<()>,
        mut seed: Seed,
    ) -> Result<(Self, Option<Checkpoint>)> {
        let apart = kind.is_apart();
        if options.retain.is_some_and(|count| !(1..=limits::RETAINED).contains(&count)) {
            return Err(Error::new(Code::BadArgument, directory)
                .with_cause("a store retains from 1 to 10,000 checkpoints"));
        }
        let home = Directory::new(store.store(), directory)?;
        let (head, mut latest) = load::latest(home, |directory, head, content| {
            check_root(directory, head, content.into_iter(), apart)
        })?;
        let newest = head.as_ref().map(|head| head.index.id);
        accept(latest.as_ref())?;
        if let Some(latest) = &latest {
            home.refuse_savepoint(newest)?;
            room::require(home, latest.id, &mut seed)?;
        }

        let mut owner = Owner::fence(store, directory, newest, seed)?;
        owner.kind = kind;
        let established = Self::establish(&mut owner, options, head, &mut latest);
        established.map_err(|error| owner.explain(error))?;

        let mut job = Self { owner, draft: None };
        if !job.owner.next.carried.is_empty() && !options.holds_pending {
            job.owner.publish(|error| options.forgives(error))?;
            // Once no later takeover looks for the files, their receipts can go.
            job.owner.write(job.owner.next.retained.clone(), None)?;
        }
        // On a disk, the next save may need the room.
        if !options.defer_cleanup || job.owner.store.store().as_append().is_some() {
            job.owner.clean();
        }
        Ok((job, latest))
    }

    /// For a repair: takes the store over if `newest` is still its newest manifest, and publishes and
    /// deletes nothing. With that manifest damaged, it goes on from no checkpoint.
    pub(crate) fn take_over_damaged(
        store: S,
        directory: &str,
        kind: OwnerKind<S>,
        newest: Option<CheckpointId>,
        seed: Seed,
    ) -> Result<Self> {
        let mut owner = Owner::fence(store, directory, newest, seed)?;
        let head = owner.directory().head();
        if owner.directory().newest()? != newest {
            return Err(Error::new(Code::Contended, directory));
        }
        match head {
            Ok(Some(head)) => owner.continue_from(&head)?,
            Err(error) if error.kind() != Kind::Damaged => return Err(error),
            _ => owner.note_rewind(),
        }
        owner.next.apart = kind.is_apart();
        owner.kind = kind;
        Ok(Self { owner, draft: None })
    }

    /// See [`Owner::rejoin`].
    pub(crate) fn rejoin(store: S, directory: &str, head: &Manifest, seed: Seed) -> Result<Self> {
        Ok(Self { owner: Owner::rejoin(store, directory, head, seed)?, draft: None })
    }

    fn establish(
        owner: &mut Owner<S>,
        options: &JobOptions,
        known: Option<Manifest>,
        latest: &mut Option<Checkpoint>,
    ) -> Result<()> {
        let apart = owner.kind.is_apart();
        if let Some(head) = owner.continue_from_head(known)? {
            let latest = owner.contents.values().next_back().into_iter().flatten();
            check_root(owner.directory(), &head, latest, apart)?;
        }
        let newest = owner.next.retained.last().copied();
        if newest != latest.as_ref().map(|latest| latest.id) {
            // The old writer saved once more.
            *latest = newest.map(|id| load::read(owner.directory(), id)).transpose()?;
        }
        owner.next.apart = apart;
        owner.next.retain = options.retain.unwrap_or(owner.next.retain);
        owner.establish(owner.next.retained.clone())
    }

    /// Lists a stream as open, so that cleanup spares it until it is [released](Self::release) or
    /// published. `recovering` is its handle, if it is not a new one; the new attempt replaces an
    /// earlier one that is still open.
    pub fn admit(&mut self, recovering: Option<&Handle>) -> Result<Ticket> {
        let owner = &mut self.owner;
        owner.check_owner()?;
        within(
            limits::HANDLES,
            owner.next.open.len() + 1,
            &owner.path,
            "too many streams are open",
        )?;
        let lineage = recovering.map_or_else(|| owner.seed.next(), Handle::lineage);
        let order = owner.next.id.0;
        owner.next.open.insert(lineage, OpenStream { order, handle: recovering.cloned() });
        Ok(Ticket::new(&name::join(&owner.staging().1, layout::STAGED), lineage, order))
    }

    /// From the next save on, the stream lives only as long as a retained checkpoint has its handle.
    pub fn release(&mut self, lineage: u64) {
        self.owner.staged_dirty |= self.owner.next.open.remove(&lineage).is_some();
    }

    /// Fails with [`Code::Fenced`] if another writer has begun to take over. Ask this when one of the
    /// job's streams fails: the successor may have published or deleted its staging.
    pub fn check(&mut self) -> Result<()> {
        let looked = self.owner.look_for_successor();
        looked.map_err(|error| self.owner.on_state(error))
    }

    /// Starts a checkpoint, dropping one that was begun and not saved.
    pub fn begin(&mut self) -> Result<()> {
        self.ready()?;
        let owner = &mut self.owner;
        self.draft =
            Some(Draft::new(owner.store.clone(), &owner.path, owner.next.id, owner.seed.fork()));
        Ok(())
    }

    /// For a caller that writes blobs ahead of the rest of its checkpoint.
    pub(crate) fn begin_unless_begun(&mut self) -> Result<()> {
        if self.draft.is_some() { Ok(()) } else { self.begin() }
    }

    /// Drops a checkpoint that was begun and not saved, and gives back the room that it took on a disk.
    pub fn give_up(&mut self) {
        if let Some(draft) = self.draft.take() {
            draft.abandon();
            self.mark_litter();
        }
    }

    fn ready(&mut self) -> Result<()> {
        self.give_up();
        self.owner.settle()
    }

    const fn mark_litter(&mut self) {
        self.owner.blobs_dirty = true;
        self.owner.staged_dirty = true;
    }

    fn take_draft(&mut self) -> Result<Draft<S>> {
        self.owner.check_owner()?;
        self.draft.take().ok_or_else(|| {
            Error::new(Code::BadArgument, &self.owner.path)
                .with_cause("no checkpoint is under way, or it has failed")
        })
    }

    pub(super) fn edit(&mut self, change: impl FnOnce(&mut Draft<S>) -> Result<()>) -> Result<()> {
        let mut draft = self.take_draft()?;
        if let Err(error) = change(&mut draft) {
            draft.abandon();
            return Err(self.fail(error));
        }
        self.draft = Some(draft);
        Ok(())
    }

    fn fail(&mut self, error: Error) -> Error {
        self.mark_litter();
        self.owner.explain(error)
    }

    /// Adds bytes to the state.
    pub fn write_state(&mut self, bytes: &[u8]) -> Result<()> {
        self.edit(|draft| draft.write_state(bytes))
    }

    /// Starts a new blob, and ends the one before.
    pub fn begin_blob(&mut self, name: &str) -> Result<()> {
        self.edit(|draft| draft.begin_blob(Purpose::Named(name.into())))
    }

    /// Adds bytes to the blob that was begun last.
    pub fn write_blob(&mut self, bytes: &[u8]) -> Result<()> {
        self.edit(|draft| draft.write_blob(bytes))
    }

    /// Includes the blob that the newest retained checkpoint with this name has, without writing
    /// it again. Returns `false`, and does nothing, if none has it.
    pub fn share_blob(&mut self, name: &str) -> Result<bool> {
        let found = self.find_blob(name);
        self.edit(|draft| found.map_or(Ok(()), |blob| draft.share(name, blob)))
            .map(|()| found.is_some())
    }

    fn find_blob(&self, name: &str) -> Option<BlobRef> {
        self.owner.contents.values().rev().flatten().find_map(|content| content.blob(name))
    }

    /// The blob that [`share_blob`](Self::share_blob) would include.
    pub(crate) fn saved_blob(&self, name: &str) -> Option<Blob> {
        self.find_blob(name).map(|blob| Blob::of(self.owner.directory(), &blob))
    }

    /// Includes a stream that goes on after this checkpoint.
    pub fn add_stream(&mut self, handle: &Handle) -> Result<()> {
        self.add_handle(handle, false)
    }

    /// Includes a file to publish once this checkpoint is acknowledged.
    pub fn add_file(&mut self, handle: &Handle) -> Result<()> {
        self.add_handle(handle, true)
    }

    fn add_handle(&mut self, handle: &Handle, is_file: bool) -> Result<()> {
        let belongs = check_store(self.owner.staging().0, handle);
        self.edit(|draft| belongs.and_then(|()| draft.add_handle(handle, is_file)))
    }

    /// Acknowledges the checkpoint, publishes its files, and deletes what is no longer retained.
    ///
    /// After an error the checkpoint is whole or absent. If only a file could not be published, the
    /// cause says so, and each later save or takeover tries that file again.
    pub fn save(&mut self) -> Result<Saved> {
        let content = self.take_draft()?.finish();
        let id = content
            .and_then(|content| self.owner.write(self.owner.next.retained.clone(), Some(content)));
        let id = id.map_err(|error| self.fail(error))?;

        let pending = self.pending().len();
        let published = self.owner.publish(|_| false);
        if published.is_ok()
            && self.owner.kind.publishes_in_order()
            && self.pending().len() < pending
        {
            // A sink's consumers wait for this record.
            self.owner.write(self.owner.next.retained.clone(), None)?;
        }

        let cleanup_failures = self.owner.clean();
        let unpublished = |error: Error| {
            error.with_more_cause(&alloc::format!(
                "checkpoint {id} is saved, but not all its files are published"
            ))
        };
        published.map(|()| Saved { id, cleanup_failures }).map_err(unpublished)
    }

    /// The files of acknowledged checkpoints that are not known to be published.
    pub(crate) fn pending(&self) -> &[Handle] {
        &self.owner.next.carried
    }

    /// From the next save on, those files are never published.
    pub(crate) fn drop_pending(&mut self) {
        self.owner.next.carried.clear();
    }

    /// The next save retains no checkpoint but its own.
    pub(crate) fn drop_checkpoints(&mut self) {
        self.owner.next.retained.clear();
    }

    /// The next save says that the store has gone back from its latest checkpoint.
    pub(crate) const fn note_rewind(&mut self) {
        self.owner.note_rewind();
    }

    pub(crate) fn take_published(&mut self) -> Vec<FileSummary> {
        core::mem::take(&mut self.owner.published)
    }

    /// The epoch in which the store last went back from its latest checkpoint, or 0.
    pub(crate) const fn rewound(&self) -> u32 {
        self.owner.next.rewound
    }

    /// Stops retaining one checkpoint, and returns what could not be deleted.
    pub fn delete(&mut self, id: CheckpointId) -> Result<Vec<Finding>> {
        self.ready()?;
        let owner = &mut self.owner;
        owner.write(admin::without(owner.directory(), &owner.next, id)?, None)?;
        Ok(owner.clean())
    }

    /// Stops retaining several checkpoints that have no files. What cannot be deleted is left to the next save.
    #[cfg(feature = "audit")]
    pub(crate) fn delete_many(&mut self, ids: &[CheckpointId]) -> Result<()> {
        self.ready()?;
        let mut retained = self.owner.next.retained.clone();
        retained.retain(|id| !ids.contains(id));
        self.owner.write(retained, None)?;
        self.owner.clean();
        Ok(())
    }

    /// What the next manifest starts from.
    #[cfg(feature = "audit")]
    pub(crate) const fn index(&self) -> &crate::format::manifest::Index {
        &self.owner.next
    }

    /// The retained checkpoints that can be read, without their state.
    #[cfg(feature = "audit")]
    pub(crate) fn contents(
        &self,
    ) -> impl Iterator<Item = (CheckpointId, &crate::format::manifest::Content)> {
        self.owner.contents.iter().filter_map(|(id, content)| Some((*id, content.as_ref().ok()?)))
    }

    /// Publishes what is pending and releases every stream. Unless `keep`, it then deletes all
    /// checkpoints. Returns what could not be deleted.
    pub fn finish(&mut self, keep: bool) -> Result<Vec<Finding>> {
        self.ready()?;
        self.owner.publish(|_| false)?;
        self.owner.next.open.clear();
        self.owner.write(if keep { self.owner.next.retained.clone() } else { Vec::new() }, None)?;
        self.mark_litter();
        Ok(self.owner.clean())
    }
}
