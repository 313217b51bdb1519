//! The holder of an epoch: how it gets one, what it goes on from, and how it sees a successor.

mod files;
mod kind;
mod manifests;

pub(crate) use kind::OwnerKind;

use super::{Directory, FileSummary, explain};
use crate::format::layout::{self, CheckpointId};
use crate::format::manifest::{Content, Index, Manifest};
use crate::format::sink::staging_home;
use crate::format::staged::{Attempt, Place, Role};
use crate::store::Store;
use crate::stream::StoreRef;
use crate::stream::staging::objects::probe::{self, Litter};
use crate::{Code, Error, Kind, Result, Seed, Side, limits, together};
use alloc::{collections::BTreeMap, string::String, vec::Vec};

/// How many checkpoints a store retains until it is told otherwise.
pub(super) const DEFAULT_RETAIN: u32 = 3;

type Contents = BTreeMap<CheckpointId, Result<Content>>;

/// The holder of an epoch.
pub(super) struct Owner<S: StoreRef> {
    pub store: S,
    pub path: String,
    pub seed: Seed,
    /// What the next manifest starts from. Its `id` is that manifest's.
    pub next: Index,
    /// The contents of the retained checkpoints, as far as they are readable, without their state.
    pub contents: Contents,
    /// A manifest that may have landed, and whatever it retires may be gone. It must be
    /// acknowledged before any other is made.
    unsettled: Option<Manifest>,
    /// The last acknowledged manifest's index, with all of its pending files as carried.
    acknowledged: Option<Index>,
    /// The areas in which something may have died.
    pub blobs_dirty: bool,
    pub staged_dirty: bool,
    fenced: bool,
    pub kind: OwnerKind<S>,
    /// The files that were published in order, since they were last asked for.
    pub published: Vec<FileSummary>,
}

impl<S: StoreRef> Owner<S> {
    /// Creates the next epoch's marker. `newest` only says where to start looking for it.
    pub fn fence(
        store: S,
        path: &str,
        newest: Option<CheckpointId>,
        mut seed: Seed,
    ) -> Result<Self> {
        let directory = Directory::new(store.store(), path)?;
        directory.refuse_savepoint(newest)?;
        let nonce = seed.next();
        let litter = probe_store(directory, newest, nonce)?;
        let epoch = directory.claim_epoch(newest, nonce)?;
        drop(litter);
        let next = Index {
            id: CheckpointId::new(epoch, 0),
            store_id: nonce,
            home: path.into(),
            retain: DEFAULT_RETAIN,
            ..Index::default()
        };
        Ok(Self::new(store, path, next, seed))
    }

    /// Goes on in the epoch of `head`, which the caller's own run has started.
    pub fn rejoin(store: S, path: &str, head: &Manifest, seed: Seed) -> Result<Self> {
        let mut owner =
            Self::new(store, path, Index { id: head.index.id, ..Index::default() }, seed);
        owner.kind = OwnerKind::Batches;
        owner.advance()?;
        owner.continue_from(head).map_err(|error| owner.explain(error))?;
        Ok(owner)
    }

    fn new(store: S, path: &str, next: Index, seed: Seed) -> Self {
        Self {
            store,
            path: path.into(),
            seed,
            next,
            contents: BTreeMap::new(),
            unsettled: None,
            acknowledged: None,
            blobs_dirty: true,
            staged_dirty: true,
            fenced: false,
            kind: OwnerKind::Job,
            published: Vec::new(),
        }
    }

    pub fn directory(&self) -> Directory<'_> {
        Directory { store: self.store.store(), path: &self.path }
    }

    /// The store that the streams are in, and the directory whose `staged` holds their bytes.
    pub fn staging(&self) -> (&dyn Store, String) {
        match &self.kind {
            // A file is published from within its own store.
            OwnerKind::Sink { output: Some((store, directory)) } => {
                (store.store(), staging_home(directory, self.next.store_id))
            }
            _ => (self.store.store(), self.path.clone()),
        }
    }

    /// Says in the next manifest that the store has gone back from its latest checkpoint.
    pub const fn note_rewind(&mut self) {
        self.next.rewound = self.next.id.epoch();
    }

    /// Goes on from a manifest that was read after our marker was made.
    pub fn continue_from(&mut self, manifest: &Manifest) -> Result<()> {
        let contents = read_contents(self.directory(), manifest)?;
        self.continue_with(manifest, contents)
    }

    /// Goes on from the newest manifest, and gives it. That is most often `known`, which was read
    /// before our marker was made.
    pub fn continue_from_head(&mut self, known: Option<Manifest>) -> Result<Option<Manifest>> {
        let directory = self.directory();
        if let Some(known) = known {
            let (newest, contents) = together::both(
                directory.store,
                |store| Directory { store, ..directory }.newest(),
                |store| read_contents(Directory { store, ..directory }, &known),
            );
            if newest? == Some(known.index.id) {
                self.continue_with(&known, contents?)?;
                return Ok(Some(known));
            }
        }
        let head = self.directory().head()?;
        head.iter().try_for_each(|head| self.continue_from(head))?;
        Ok(head)
    }

    fn continue_with(&mut self, manifest: &Manifest, contents: Contents) -> Result<()> {
        let directory = self.directory();
        let index = &manifest.index;
        directory.build_on(index.id)?;
        if !index.apart {
            check_root(directory, manifest, contents.values().flatten(), false)?;
        }

        self.contents = contents;
        let carried = manifest.pending().cloned().collect();
        self.next = Index {
            id: self.next.id,
            home: self.path.clone(),
            carried,
            open: BTreeMap::new(),
            ..index.clone()
        };
        Ok(())
    }

    pub fn check_owner(&self) -> Result<()> {
        if self.fenced { Err(Error::new(Code::Fenced, &self.path)) } else { Ok(()) }
    }

    /// Looks for a successor's marker.
    pub fn look_for_successor(&mut self) -> Result<()> {
        self.fenced = self.fenced || self.has_successor(self.store.store())?;
        self.check_owner()
    }

    /// `store` leads to its own.
    fn has_successor(&self, store: &dyn Store) -> Result<bool> {
        let directory = Directory { store, path: &self.path };
        Ok(directory.is_fenced(self.next.id.epoch())? || self.is_overtaken(directory)?)
    }

    /// In a shared epoch, another process may have used our sequence number and retired it since.
    /// The manifest that retired it then shows.
    fn is_overtaken(&self, directory: Directory<'_>) -> Result<bool> {
        Ok(self.kind.shares_epoch() && directory.newest()? >= Some(self.next.id))
    }

    /// For an error of the checkpoints themselves, which a sink may keep in another store than its files.
    pub fn on_state(&self, error: Error) -> Error {
        if self.kind.is_apart() { error.on(Side::Other) } else { error }
    }

    pub fn explain(&mut self, error: Error) -> Error {
        explain(error, || self.look_for_successor())
    }
}

/// Those of the checkpoints that a manifest retains. It has its own already.
fn read_contents(directory: Directory<'_>, manifest: &Manifest) -> Result<Contents> {
    let mut contents = Contents::new();
    let mut ids = &manifest.index.retained[..];
    if let (Some(own), [earlier @ .., last]) = (&manifest.content, ids)
        && *last == manifest.index.id
    {
        contents.insert(*last, Ok(own.clone().without_state()));
        ids = earlier;
    }
    let read = directory.checkpoints(ids, |_, content| content.without_state());
    for (id, content) in ids.iter().zip(read) {
        match content {
            Err(error) if error.kind() != Kind::Damaged => return Err(error),
            content => contents.insert(*id, content),
        };
    }
    Ok(contents)
}

/// Probes an object store under a name for the next epoch. Once a rival has that epoch, its cleanup
/// takes the probe away, so the probe moves on to the one after.
fn probe_store(
    directory: Directory<'_>,
    newest: Option<CheckpointId>,
    nonce: u64,
) -> Result<Litter> {
    let staging = directory.below(layout::STAGED);
    let place = Place::new("probe", &staging, nonce);
    probe::require_prefixes_if_single(directory.store, place)?;

    let mut epoch = newest.map_or(0, CheckpointId::epoch);
    for _ in 0..limits::ROUNDS {
        let order = CheckpointId::new(epoch.saturating_add(1), 0).0;
        let names = |which| place.object(Attempt { order, nonce }, Role::Scratch(which));
        let error = match probe::require(directory.store, &names) {
            Err(error) if matches!(error.code(), Code::Contended | Code::Unconditional) => error,
            probed => return probed,
        };
        let now = directory.newest()?.map_or(0, CheckpointId::epoch);
        if now == epoch {
            return Err(error);
        }
        epoch = now;
    }
    Err(Error::new(Code::Contended, directory.path))
}

/// Refuses a store whose handles name their targets from another root. `apart` says whether the
/// caller has the other store that they may be in.
pub(super) fn check_root<'a>(
    directory: Directory<'_>,
    head: &Manifest,
    mut contents: impl Iterator<Item = &'a Content>,
    apart: bool,
) -> Result<()> {
    let has_handles =
        head.pending().next().is_some() || contents.any(|content| !content.streams.is_empty());
    let is_reached = head.index.apart == apart && (apart || head.index.home == directory.path);
    if has_handles && !is_reached { Err(directory.wrong_root(&head.index)) } else { Ok(()) }
}
