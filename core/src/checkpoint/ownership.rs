//! The holder of an epoch: the manifests that it writes, and what it then publishes and deletes.

use super::cleanup::{self, Reach};
use super::draft::within;
use super::{Directory, Output, explain, room};
use crate::format::Handle;
use crate::format::layout::{self, CheckpointId};
use crate::format::manifest::{Content, Index, Manifest, State};
use crate::format::staged::{Attempt, Place, Role};
use crate::inspect::{Finding, GcReport};
use crate::store::Store;
use crate::stream::StoreRef;
use crate::stream::group::Group;
use crate::stream::objects::probe;
use crate::stream::receipt::Holder;
use crate::{Code, Error, Kind, Result, Seed, limits};
use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    vec::Vec,
};

/// How many checkpoints a store retains until it is told otherwise.
pub(super) const DEFAULT_RETAIN: u32 = 3;

/// What an attempt to publish a file came to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Pending,
    Published,
    Forgiven,
}

/// The holder of an epoch.
pub(super) struct Owner<S: StoreRef> {
    pub store: S,
    pub path: String,
    pub seed: Seed,
    /// What the next manifest starts from. Its `id` is that manifest's.
    pub next: Index,
    /// The contents of the retained checkpoints, as far as they are readable, without their state.
    pub contents: BTreeMap<CheckpointId, Result<Content>>,
    /// A manifest that may have landed, and whatever it retires may be gone. It must be
    /// acknowledged before any other is made.
    unsettled: Option<Manifest>,
    /// The last acknowledged manifest's index, with all of its pending files as carried.
    acknowledged: Option<Index>,
    /// The areas in which something may have died.
    pub blobs_dirty: bool,
    pub staged_dirty: bool,
    fenced: bool,
    /// Only sinks and writers of batches have one.
    pub output: Option<Output<S>>,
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
        probe_store(directory, newest, nonce)?;
        let epoch = directory.claim_epoch(newest, nonce)?;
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
        owner.output = Some(Output::of_batches());
        owner.advance()?;
        owner.adopt(head).map_err(|error| owner.explain(error))?;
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
            output: None,
        }
    }

    pub fn directory(&self) -> Directory<'_> {
        Directory { store: self.store.store(), path: &self.path }
    }

    /// The store that the streams are in, and the directory whose `staged` holds their bytes.
    pub fn staging(&self) -> (&dyn Store, String) {
        let apart = self.output.as_ref().and_then(|output| output.staging(self.next.store_id));
        apart.unwrap_or_else(|| (self.store.store(), self.path.clone()))
    }

    /// Says in the next manifest that the store has gone back from its latest checkpoint.
    pub const fn note_rewind(&mut self) {
        self.next.rewound = self.next.id.epoch();
    }

    /// Goes on from a manifest that was read after our marker was made.
    pub fn adopt(&mut self, manifest: &Manifest) -> Result<()> {
        let (directory, index) = (self.directory(), &manifest.index);
        directory.build_on(index.id)?;
        let mut contents = BTreeMap::new();
        for id in &index.retained {
            match directory.checkpoint(*id) {
                Err(error) if error.kind() != Kind::Damaged => return Err(error),
                read => contents.insert(*id, read.map(|(_, content)| without_state(content))),
            };
        }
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

    /// Acknowledges the manifest that an earlier failure left in doubt, if there is one.
    pub fn settle(&mut self) -> Result<()> {
        self.check_owner()?;
        self.unsettled.take().map_or(Ok(()), |manifest| self.acknowledge(manifest, true))
    }

    /// Writes and acknowledges the next manifest, which retains only `retained`, and `content`.
    pub fn write(
        &mut self,
        mut retained: Vec<CheckpointId>,
        content: Option<Content>,
    ) -> Result<CheckpointId> {
        for handle in content.iter().flat_map(|content| &content.streams) {
            let open = self.next.open.get_mut(&handle.lineage());
            if let Some(open) = open.filter(|open| handle.head.attempt.order >= open.order) {
                open.handle = Some(handle.clone());
            }
        }
        let mut index = self.next.clone();
        if let Some(content) = &content {
            // After a failed save the caller cannot know whether its files are pending, and lists them again.
            let listed: BTreeSet<_> = content.files.iter().map(Handle::lineage).collect();
            index.carried.retain(|file| !listed.contains(&file.lineage()));
            retained.push(index.id);
            retained.drain(..retained.len().saturating_sub(index.retain as usize));
            index.files_listed = index.files_listed.saturating_add(content.files.len() as u64);
        }
        let manifest = Manifest { index: Index { retained, ..index }, content };
        within(
            limits::HANDLES,
            manifest.pending().count(),
            &self.path,
            "too many files wait to be published",
        )?;
        let id = manifest.index.id;
        self.advance()?;
        self.acknowledge(manifest, false).map(|()| id)
    }

    /// A sequence number is never used twice, whatever became of it.
    pub fn advance(&mut self) -> Result<()> {
        within(
            u32::MAX as usize - 1,
            self.next.id.sequence() as usize,
            &self.path,
            "take the store over again to go on",
        )?;
        self.next.id.0 += 1;
        Ok(())
    }

    fn acknowledge(&mut self, manifest: Manifest, mut in_doubt: bool) -> Result<()> {
        let (directory, id, bytes) = (self.directory(), manifest.index.id, manifest.to_bytes());
        within(limits::MANIFEST, bytes.len(), &self.path, "the manifest is too large")?;
        match directory.acknowledge(id, &bytes, &mut in_doubt) {
            Ok(is_owner) => self.fenced = !is_owner,
            Err(error) => {
                if !in_doubt && error.code() == Code::NoSpace {
                    room::give_back_for(directory, &manifest);
                }
                self.unsettled =
                    (in_doubt || error.code() == Code::OutcomeUnknown).then_some(manifest);
                return Err(self.explain(error));
            }
        }
        self.fenced = self.fenced || self.is_overtaken()?;
        self.check_owner()?;
        let index = Index { carried: manifest.pending().cloned().collect(), ..manifest.index };
        self.contents.extend(manifest.content.map(|content| (id, Ok(without_state(content)))));
        for (_, retired) in
            self.contents.extract_if(.., |id, _| index.retained.binary_search(id).is_err())
        {
            self.blobs_dirty |=
                retired.as_ref().map_or(true, |content| content.references().next().is_some());
            self.staged_dirty |= retired
                .map_or(true, |content| !content.streams.is_empty() || !content.files.is_empty());
        }
        self.next =
            Index { id: self.next.id, open: core::mem::take(&mut self.next.open), ..index.clone() };
        // The receipts of the files that the manifest before listed are no longer needed.
        let before = self.acknowledged.replace(index);
        self.staged_dirty |= before.is_some_and(|before| !before.carried.is_empty());
        Ok(())
    }

    /// Acknowledges the epoch's first manifest. Only after it may anything be published or deleted.
    pub fn establish(&mut self, retained: Vec<CheckpointId>) -> Result<()> {
        self.write(retained, None)?;
        self.directory().mark_used(self.next.store_id)
    }

    pub fn check_owner(&self) -> Result<()> {
        if self.fenced { Err(Error::new(Code::Fenced, &self.path)) } else { Ok(()) }
    }

    /// Looks for a successor's marker.
    pub fn look_for_successor(&mut self) -> Result<()> {
        self.fenced = self.fenced || self.has_successor()?;
        self.check_owner()
    }

    fn has_successor(&self) -> Result<bool> {
        Ok(self.directory().is_fenced(self.next.id.epoch())? || self.is_overtaken()?)
    }

    /// In a shared epoch, another process may have used our sequence number and retired it since.
    /// The manifest that retired it then shows.
    fn is_overtaken(&self) -> Result<bool> {
        let is_shared = self.output.as_ref().is_some_and(|output| output.shares_epoch);
        Ok(is_shared && self.directory().newest()? >= Some(self.next.id))
    }

    pub fn explain(&mut self, error: Error) -> Error {
        explain(error, || self.look_for_successor())
    }

    /// Publishes the files of acknowledged checkpoints. One that fails stays pending, unless
    /// `forgive` lets it go, and the first such failure is returned after all were tried. A sink's
    /// files are tried in order, and only up to a failure.
    pub fn publish(&mut self, mut forgive: impl FnMut(&Error) -> bool) -> Result<()> {
        if self.next.apart && self.output.is_none() && !self.next.carried.is_empty() {
            return Err(self.directory().wrong_root(&self.next));
        }
        let files = core::mem::take(&mut self.next.carried);
        self.staged_dirty |= !files.is_empty();
        let (mut seed, in_order) = (self.seed.fork(), self.output.is_some());
        let (mut failure, mut buffer, mut fates) = (None::<Error>, Vec::new(), Vec::new());
        let check = || match self.has_successor()? {
            true => Err(Error::new(Code::Fenced, &self.path)),
            false => Ok(()),
        };
        let mut group = Group::new(self.staging().0, &files, Holder::Owner(&check), in_order);
        for file in &files {
            let stops_all = |failure: &Error| {
                in_order || matches!(failure.kind(), Kind::Unavailable | Kind::Fenced)
            };
            if failure.as_ref().is_some_and(stops_all) {
                break;
            }
            buffer.resize(limits::BUFFER, 0);
            fates.push(match group.commit(file, &mut seed, &mut buffer) {
                Ok(_) => Fate::Published,
                Err(error) if forgive(&error) => Fate::Forgiven,
                Err(error) => {
                    failure.get_or_insert(error);
                    Fate::Pending
                }
            });
        }
        if let Err(error) = group.finish() {
            failure.get_or_insert(error);
            fates.clear();
        }
        fates.resize(files.len(), Fate::Pending);
        for (file, fate) in files.into_iter().zip(fates) {
            if fate == Fate::Pending {
                self.next.carried.push(file);
                continue;
            }
            self.next.open.remove(&file.lineage());
            if let Some(output) = self.output.as_mut().filter(|_| fate == Fate::Published) {
                output.published.push((&file).into());
            }
        }
        failure.map_or(Ok(()), |error| Err(self.explain(error)))
    }

    /// Deletes what the last acknowledged manifest no longer reaches. Failures are only reported.
    pub fn clean(&mut self) -> Vec<Finding> {
        let mut report = GcReport::default();
        let contents: Result<Vec<_>, _> = self.contents.values().map(Result::as_ref).collect();
        match (contents, &self.acknowledged) {
            (Err(unreadable), _) => report.fail(unreadable),
            (Ok(contents), Some(index)) => {
                let (store, path) = self.staging();
                let areas = [
                    (self.directory(), layout::MANIFESTS, true),
                    (self.directory(), layout::BLOBS, self.blobs_dirty),
                    (Directory { store, path: &path }, layout::STAGED, self.staged_dirty),
                    // Blobs are staged with the checkpoints, wherever the streams are.
                    (self.directory(), layout::STAGED, self.blobs_dirty && index.apart),
                ];
                let reach = Reach::new(index, &contents);
                for (directory, area, _) in areas.into_iter().filter(|(.., dirty)| *dirty) {
                    cleanup::sweep_area(directory, area, &reach, false, &mut report);
                }
            }
            (Ok(_), None) => {}
        }
        let again = !report.failures.is_empty();
        (self.blobs_dirty, self.staged_dirty) = (again, again);
        report.failures
    }
}

/// Probes an object store under a name for the next epoch. Once a rival has that epoch, its cleanup
/// takes the probe away, so the probe moves on to the one after.
fn probe_store(directory: Directory<'_>, newest: Option<CheckpointId>, nonce: u64) -> Result<()> {
    let staging = directory.below(layout::STAGED);
    let place = Place::new("probe", &staging, nonce);
    probe::require_prefixes_if_single(directory.store, place)?;

    let mut epoch = newest.map_or(0, CheckpointId::epoch);
    for _ in 0..limits::ROUNDS {
        let order = CheckpointId::new(epoch.saturating_add(1), 0).0;
        let name = || place.object(Attempt { order, nonce }, Role::Scratch(0));
        let error = match probe::require(directory.store, name) {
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

fn without_state(content: Content) -> Content {
    let state = if let State::Inline(_) = content.state { State::default() } else { content.state };
    Content { state, ..content }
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
