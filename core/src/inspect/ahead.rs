//! Reading the directories of a tree ahead of its walk, a level at a time.

use crate::format::staged::StagedName;
use crate::format::{RECEIPTS_DIRECTORY, STAGING_DIRECTORY, layout, name};
use crate::store::{Answer, At, Call, EntryKind, Metadata, Store, Visit};
use crate::stream::listed::StagedObject;
use crate::stream::{Resumable, records};
use crate::{Kind, Result, together};
use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::{string::String, vec::Vec};

/// No more is read ahead once so many entries wait for the walk.
const MOST_ENTRIES: usize = 20_000;

/// Listings under way at once. Each may have a thousand entries.
const WIDTH: usize = 128;

type Entries = Vec<(String, Metadata)>;

pub(super) struct Ahead<'a> {
    pub store: &'a dyn Store,
    /// `None` for one that is too long, or failed: the walk lists that itself.
    listings: BTreeMap<String, Option<Entries>>,
    entries: usize,
    /// By the path of a stream's first object.
    records: BTreeMap<String, Result<Option<Resumable>>>,
}

pub(super) fn is_staging(directory: &str) -> bool {
    matches!(name::split(directory).1, STAGING_DIRECTORY | RECEIPTS_DIRECTORY)
}

/// Objects that are sorted by name, stream by stream.
pub(super) fn streams(objects: &[StagedObject]) -> impl Iterator<Item = &[StagedObject]> {
    let stream_of = |name: &StagedName| (name.hash, name.lineage);
    objects.chunk_by(move |a, b| stream_of(&a.name) == stream_of(&b.name))
}

impl<'a> Ahead<'a> {
    pub const fn new(store: &'a dyn Store) -> Self {
        Self { store, listings: BTreeMap::new(), entries: 0, records: BTreeMap::new() }
    }

    /// As [`Store::list`].
    pub fn list(&mut self, directory: &str, prefix: &str, visit: &mut Visit<'_>) -> Result<()> {
        let Some(entries) = self.listings.remove(directory).flatten() else {
            return self.store.list(directory, prefix, visit).at(directory);
        };
        self.entries -= entries.len();
        entries.iter().for_each(|(own, found)| visit(own, found));
        Ok(())
    }

    /// If it has, the walk must start at this directory.
    pub fn has_entries(&mut self, directory: &str) -> Result<bool> {
        self.read(&[directory.into()])?;
        if let Some(Some(entries)) = self.listings.get(directory) {
            return Ok(!entries.is_empty());
        }
        let mut has_entries = false;
        self.store.list(directory, "", &mut |_, _| has_entries = true).at(directory)?;
        Ok(has_entries)
    }

    /// The latest record of each stream.
    pub fn records(&mut self, streams: &[&[StagedObject]]) -> Vec<Result<Option<Resumable>>> {
        let known: Vec<_> =
            streams.iter().map(|it| (*it, self.records.remove(&it[0].path))).collect();
        together::each(self.store, &known, |store, (stream, known)| {
            known.clone().unwrap_or_else(|| records::latest(store, stream))
        })
    }

    /// Unless the next directory has been read: reads it, with as much as there is room for of what
    /// follows. `pending` has the directories that the walk knows of, the next one last.
    pub fn read(&mut self, pending: &[String]) -> Result<()> {
        let width = together::at_once(self.store).min(WIDTH);
        if width == 1 || pending.last().is_none_or(|next| self.listings.contains_key(next)) {
            return Ok(());
        }
        let unread =
            pending.iter().rev().take(2 * WIDTH).filter(|it| !self.listings.contains_key(*it));
        let mut queue: VecDeque<String> = unread.cloned().collect();
        let mut staged = Vec::new();
        loop {
            let level: Vec<_> = queue.drain(..queue.len().min(width)).collect();
            self.read_level(level, &mut queue, &mut staged)?;
            if queue.is_empty() || self.entries >= MOST_ENTRIES {
                break;
            }
        }

        let found: Vec<_> = staged.iter().flat_map(|objects| streams(objects)).collect();
        for (stream, latest) in found.iter().zip(self.records(&found)) {
            self.records.insert(stream[0].path.clone(), latest);
        }
        Ok(())
    }

    /// Adds the directories in these to `queue`, and the objects of each staging directory to `staged`.
    fn read_level(
        &mut self,
        level: Vec<String>,
        queue: &mut VecDeque<String>,
        staged: &mut Vec<Vec<StagedObject>>,
    ) -> Result<()> {
        let start =
            |directory: &String| together::start(self.store, Call::List { directory, prefix: "" });
        let started: Vec<_> = level.iter().map(start).collect();
        for (directory, wait) in level.into_iter().zip(started) {
            let mut entries = match wait.map(|wait| wait().at(&directory)) {
                Some(Ok(Answer::Entries(entries))) => entries,
                Some(Err(error)) if error.kind() == Kind::Unavailable => return Err(error),
                _ => {
                    self.listings.insert(directory, None);
                    continue;
                }
            };
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            if is_staging(&directory) {
                let recognise =
                    |(own, found): &(String, _)| StagedObject::recognise(&directory, own, found);
                staged.push(entries.iter().filter_map(recognise).collect());
            } else {
                queue.extend(walked_below(&entries).map(|own| name::join(&directory, own)));
            }
            self.entries += entries.len();
            self.listings.insert(directory, Some(entries));
        }
        Ok(())
    }
}

/// The directories that a walk is sure to enter. It may enter none of a checkpoint store's.
fn walked_below(entries: &Entries) -> impl Iterator<Item = &str> {
    let is_walked = |(own, found): &&(String, Metadata)| {
        found.kind == EntryKind::Directory && name::is_plain(own.as_bytes())
    };
    let below: BTreeSet<&str> = entries.iter().filter(is_walked).map(|(own, _)| &**own).collect();
    let may_be_store = below.contains(layout::MANIFESTS) || below.contains(layout::EPOCHS);
    below.into_iter().filter(move |_| !may_be_store)
}
