//! Commits that share their directory syncs, and their look for other commits.
//!
//! That holds for the usual file on a disk: one sealed segment, with no target and no rival. Any other
//! is committed on its own.

use super::area::Area;
use super::holder::Holder;
use super::intent::Intent;
use super::staging::segments::{self, Segments};
use super::{Outcome, commit, listed, receipt, sweep, waves};
use crate::format::handle::Layout;
use crate::format::staged::{Role, StagedName};
use crate::format::{Handle, name};
use crate::store::{At, Condition, Store};
use crate::{Code, Result, Seed, access, together};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{string::String, vec::Vec};

/// Does what [`commit`](super::commit()) does for each handle, with one result for each. On a disk
/// it syncs each directory for all files together, and on an object store they share their round
/// trips. The files still appear one by one.
pub fn commit_all(
    store: &dyn Store,
    handles: &[Handle],
    mut seed: Seed,
    buffer: &mut [u8],
) -> Vec<Result<Outcome>> {
    if together::at_once(store) > 1 {
        let mut results = BTreeMap::new();
        for wave in waves::split(handles, false) {
            let outcomes = waves::commit(store, handles, &wave, None, &mut seed);
            results.extend(wave.into_iter().zip(outcomes));
        }
        return results.into_values().collect();
    }

    let mut group = Group::new(store, handles, Holder::Caller, false);
    let mut results: Vec<_> =
        handles.iter().map(|handle| group.commit(handle, &mut seed, buffer)).collect();
    if let Err(error) = group.finish() {
        for result in results.iter_mut().filter(|result| result.is_ok()) {
            *result = Err(error.clone());
        }
    }
    results
}

/// No commit of a group counts until [`finish`](Self::finish) has succeeded.
pub(crate) struct Group<'a> {
    store: &'a dyn Store,
    handles: &'a [Handle],
    holder: Holder<'a>,
    /// Whether each file must be durable before the next one appears. Only an owner asks for that.
    in_order: bool,
    /// The intents that are declared and not carried out, by lineage.
    declared: BTreeMap<u64, Intent<'a>>,
    /// The lineages that have more than a segment and our intent; `None` before the first look.
    crowded: Option<BTreeSet<u64>>,
    spent: Vec<Intent<'a>>,
    unsynced: BTreeSet<&'a str>,
}

impl<'a> Group<'a> {
    pub const fn new(
        store: &'a dyn Store,
        handles: &'a [Handle],
        holder: Holder<'a>,
        in_order: bool,
    ) -> Self {
        Self {
            store,
            handles,
            holder,
            in_order,
            declared: BTreeMap::new(),
            crowded: None,
            spent: Vec::new(),
            unsynced: BTreeSet::new(),
        }
    }

    /// `handle` is one of the group's.
    pub fn commit(
        &mut self,
        handle: &'a Handle,
        seed: &mut Seed,
        buffer: &mut [u8],
    ) -> Result<Outcome> {
        if self.rename(handle, seed, buffer)? {
            return Ok(Outcome::Published);
        }
        commit::commit_for(self.store, handle, self.holder, seed, buffer)
    }

    /// Publishes the usual file, and says whether this is one.
    fn rename(&mut self, handle: &'a Handle, seed: &mut Seed, buffer: &mut [u8]) -> Result<bool> {
        let Some(disk) = self.store.as_append() else {
            return Ok(false);
        };
        if self.in_order {
            self.declare(core::slice::from_ref(handle), seed)?;
        } else if self.crowded.is_none() {
            self.declare(self.handles, seed)?;
        }
        let Some(intent) = self.declared.remove(&handle.lineage()) else {
            return Ok(false);
        };
        let is_alone = self.crowded.as_ref().is_some_and(|all| !all.contains(&handle.lineage()));
        let is_usual = is_alone
            && intent.extent == handle.extent()
            && Segments { store: self.store, handle }.is_whole(buffer) == Ok(true);
        if !is_usual {
            return intent.withdraw().map(|()| false);
        }
        match segments::carry_out(&intent, Condition::Absent) {
            Err(error) if matches!(error.code(), Code::Contended | Code::OutcomeUnknown) => {
                return Ok(false);
            }
            renamed => renamed?,
        }
        if self.in_order {
            access::sync_name(disk, &handle.target)?;
        } else {
            self.unsynced.extend(name::above(&handle.target));
        }
        self.spent.push(intent);
        Ok(true)
    }

    /// Does for many files what each would do before its rename. After a failure none is declared.
    fn declare(&mut self, handles: &'a [Handle], seed: &mut Seed) -> Result<()> {
        let declared = self.try_declare(handles, seed);
        if declared.is_err() {
            self.withdraw();
        }
        // Files that are not in order have this one chance, and then each goes on its own.
        if !self.in_order {
            self.crowded.get_or_insert_default();
        }
        declared
    }

    fn try_declare(&mut self, handles: &'a [Handle], seed: &mut Seed) -> Result<()> {
        let mut created = Vec::new();
        let mut directories = BTreeSet::new();
        for handle in handles {
            let intent = Intent::for_segment(self.store, handle, seed);
            if may_be_usual(handle)
                && !self.declared.contains_key(&handle.lineage())
                && intent.area.exists(handle.head.attempt, Role::Segment)?
            {
                self.declared.insert(handle.lineage(), intent);
                create_unsynced(self.store, &intent.name())?;
                created.push(intent);
                directories.insert(String::from(&*handle.place().directory()));
            }
        }
        if directories.is_empty() {
            return Ok(());
        }
        // Only now, so that a filesystem with a journal writes them all at the first sync.
        for intent in created {
            access::sync_object(self.store, &intent.name())?;
        }
        for directory in &directories {
            access::sync_directory(self.store, directory)?;
        }
        // One look serves an owner for all its files: earlier writers are fenced, and declare no more.
        if self.crowded.is_none() {
            self.crowded = Some(self.find_crowded()?);
        }
        self.holder.check()
    }

    fn find_crowded(&self) -> Result<BTreeSet<u64>> {
        let mut heads = BTreeMap::new();
        let mut staging = BTreeSet::new();
        let mut latest = BTreeSet::new();
        for handle in self.handles {
            heads.insert(handle.lineage(), handle.head.attempt);
            staging.insert(String::from(&*handle.place().directory()));
            if matches!(self.holder, Holder::Caller) {
                latest.insert(name::join(&handle.staging, name::RECEIPTS_DIRECTORY));
            }
        }
        let is_expected = |name: &StagedName| {
            let is_our_intent = |intent: &Intent<'_>| intent.role() == name.role;
            heads.get(&name.lineage) == Some(&name.attempt)
                && (name.role == Role::Segment
                    || self.declared.get(&name.lineage).is_some_and(is_our_intent))
        };
        let mut crowded = BTreeSet::new();
        // Twice, since an intent may give way to its receipt during a listing.
        for directory in staging.iter().chain(&staging).chain(&latest) {
            let prefix = match self.handles {
                [lone] if staging.contains(directory) => lone.place().prefix(),
                _ => Default::default(),
            };
            let objects = match listed::list(self.store, directory, &prefix) {
                Err(error) if error.code() == Code::Denied && latest.contains(directory) => {
                    continue;
                }
                objects => objects?,
            };
            let unexpected = objects.iter().filter(|object| !is_expected(&object.name));
            crowded.extend(unexpected.map(|object| object.name.lineage));
        }
        Ok(crowded)
    }

    fn withdraw(&mut self) {
        for intent in core::mem::take(&mut self.declared).values() {
            // One that stays is open, and so misleads nobody.
            let _ = intent.withdraw();
        }
    }

    pub fn finish(mut self) -> Result<()> {
        self.withdraw();
        for above_target in self.unsynced.iter().rev() {
            access::sync_directory(self.store, above_target)?;
        }
        let by_directory =
            |intent: &Intent<'a>| (String::from(&*intent.area.place.directory()), intent.area);
        let staging: BTreeMap<_, _> = self.spent.iter().map(by_directory).collect();
        // See `commit_for`.
        staging.values().try_for_each(Area::sync)?;
        if matches!(self.holder, Holder::Caller) {
            self.keep_receipts();
            staging.into_values().for_each(sweep::tidy_after);
        }
        Ok(())
    }

    /// An intent that cannot be moved stays where it is, and says the same there.
    fn keep_receipts(&self) {
        let mut latest = BTreeMap::<&str, (Area<'_>, usize)>::new();
        for intent in &self.spent {
            let area = intent.area;
            let _ = receipt::keep(area, intent.extent, Some(intent.role()));
            latest.entry(area.place.staging).or_insert((area, 0)).1 += 1;
        }
        for (area, added) in latest.into_values() {
            let _ = receipt::sync_latest(area);
            receipt::prune(area, added);
        }
    }
}

fn create_unsynced(store: &dyn Store, name: &str) -> Result<()> {
    if let Some(disk) = store.as_append() {
        let file = disk.create(name).at(name)?;
        disk.close(file);
    }
    Ok(())
}

fn may_be_usual(handle: &Handle) -> bool {
    handle.layout == Layout::Segments
        && handle.sealed
        && handle.inherited.is_empty()
        && !handle.replaces()
        && !handle.is_flink
}
