//! Cleanup of a checkpoint store, from one acknowledged manifest.
//!
//! An object is dead only if its name is ours, it was made for that manifest or an earlier one, and
//! nothing that the manifest retains or lists as open reaches it. No later manifest can reach it
//! again, so the plan stays right however long its maker is paused.

use super::{CheckpointId, Directory};
use crate::access;
use crate::format::layout::{self, BlobKey, Stored};
use crate::format::manifest::{Content, Index};
use crate::format::staged::{Attempt, Role, StagedName};
use crate::format::{Handle, name};
use crate::report::{FOREIGN, Judgement};
use crate::report::{GcEntry, GcReport, Verdict};
use crate::store::{At, EntryKind, Metadata, Store};
use crate::stream::listed::StagedObject;
use crate::stream::sweep;
use crate::{Kind, Result, together};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{string::String, vec::Vec};
use core::ops::Range;

const LATER: Judgement = (Verdict::Live, "a save that is under way may need it");

/// What one manifest keeps alive.
pub(super) struct Reach {
    head: CheckpointId,
    retained: Vec<CheckpointId>,
    blobs: BTreeSet<BlobKey>,
    /// The bytes that handles need of each attempt of each lineage.
    ranges: BTreeMap<(u64, Attempt), Vec<Range<u64>>>,
    /// For each lineage that may still be written, the lowest order of the attempts that may do so.
    growing: BTreeMap<u64, u64>,
    /// Why nothing at all may be deleted.
    hold: Option<&'static str>,
}

impl Reach {
    /// `index` carries all of its manifest's pending files. `contents` are the retained ones, oldest first.
    pub fn new(index: &Index, contents: &[&Content]) -> Self {
        let mut reach = Self::of_index(index);
        contents
            .iter()
            .enumerate()
            .for_each(|(at, content)| reach.add(content, at + 1 == contents.len()));
        reach
    }

    fn of_index(index: &Index) -> Self {
        let (blobs, ranges) = Default::default();
        let growing = index.open.iter().map(|(lineage, open)| (*lineage, open.order)).collect();
        let mut reach = Self {
            head: index.id,
            retained: index.retained.clone(),
            blobs,
            ranges,
            growing,
            hold: None,
        };
        let inherited = index.open.values().filter_map(|open| open.handle.as_ref());
        index.carried.iter().chain(inherited).for_each(|handle| reach.add_handle(handle));
        reach
    }

    fn add(&mut self, content: &Content, is_latest: bool) {
        self.blobs.extend(content.references().map(|blob| blob.key));
        for handle in &content.streams {
            self.add_handle(handle);
            if is_latest {
                let lowest = self.growing.entry(handle.lineage()).or_insert(u64::MAX);
                *lowest = handle.head.attempt.order.min(*lowest);
            }
        }
    }

    fn add_handle(&mut self, handle: &Handle) {
        // An empty head needs only its trace, which is an empty segment or piece.
        let ranges =
            handle.ranges().map(|(start, link)| (link.attempt, start.offset..link.end.offset));
        for (attempt, range) in ranges.chain([(handle.head.attempt, 0..0)]) {
            self.ranges.entry((handle.lineage(), attempt)).or_default().push(range);
        }
    }

    fn has_handle_of(&self, lineage: u64) -> bool {
        let first = self.ranges.range((lineage, Attempt::default())..).next();
        first.is_some_and(|((found, _), _)| *found == lineage)
    }

    fn unless_held(&self, judgement: Judgement) -> Judgement {
        self.hold
            .filter(|_| judgement.0 == Verdict::Dead)
            .map_or(judgement, |why| (Verdict::Live, why))
    }

    fn judge(&self, stored: Stored, is_leftover: bool) -> Judgement {
        self.unless_held(match stored {
            Stored::Epoch(_) if !is_leftover => {
                (Verdict::Live, "an epoch marker fences old writers for good")
            }
            _ if stored.made_for() > self.head => LATER,
            _ if is_leftover => (Verdict::Dead, "an unfinished write left it"),
            Stored::Manifest(id) | Stored::Witness(id) if id == self.head => {
                (Verdict::Live, "it belongs to the newest manifest")
            }
            Stored::Manifest(id) if self.retained.binary_search(&id).is_ok() => {
                (Verdict::Live, "its checkpoint is retained")
            }
            Stored::Witness(id) if self.retained.last() == Some(&id) => {
                (Verdict::Live, "it belongs to the latest checkpoint")
            }
            Stored::Blob(key) if self.blobs.contains(&key) => {
                (Verdict::Live, "a retained checkpoint has it")
            }
            Stored::Blob(_) => (Verdict::Dead, "no retained checkpoint has it"),
            _ => (Verdict::Dead, "a newer manifest replaces it"),
        })
    }

    fn judge_staged(&self, name: &StagedName) -> Judgement {
        let needs = |range: &Range<u64>| match name.role {
            Role::Piece { start, end } => {
                end.offset == 0 || (start.offset < range.end && range.start < end.offset)
            }
            // A commit of the handle may be under way, with a copy or an upload.
            _ => true,
        };
        self.unless_held(if name.attempt.order > self.head.0 {
            LATER
        } else if self
            .growing
            .get(&name.lineage)
            .is_some_and(|lowest| name.attempt.order >= *lowest)
        {
            (Verdict::Live, "its stream is open")
        } else if self
            .ranges
            .get(&(name.lineage, name.attempt))
            .is_some_and(|ranges| ranges.iter().any(needs))
        {
            (Verdict::Live, "a retained checkpoint has a handle that needs it")
        } else if name.role.is_receipt() && self.has_handle_of(name.lineage) {
            (Verdict::Live, "a retained checkpoint has a handle of its stream")
        } else {
            (Verdict::Dead, "no retained checkpoint needs it, and its stream is not open")
        })
    }
}

/// Deletes what is dead in these areas.
pub(super) fn sweep_areas(
    directory: Directory<'_>,
    areas: &[&str],
    reach: &Reach,
    report: &mut GcReport,
) {
    report.gather(directory.store, areas, |store, area, report| {
        sweep_area(Directory { store, ..directory }, area, reach, false, report);
    });
}

/// Judges one area and, unless it is a dry run, deletes what is dead. Reports the rest too if `all`.
fn sweep_area(
    directory: Directory<'_>,
    area: &str,
    reach: &Reach,
    all: bool,
    report: &mut GcReport,
) {
    if !directory.is_own(area) {
        return;
    }
    let first = report.objects.len();
    let store = directory.store;
    for shard in sweep_directory(store, &directory.below(area), area, reach, all, report) {
        sweep_directory(store, &shard, area, reach, all, report);
        if !report.dry_run {
            sweep::tidy(store, &shard);
        }
    }
    report.objects[first..].sort_unstable_by(|a: &GcEntry, b| a.object.cmp(&b.object));
}

/// Does that for one directory of the area, and returns the shards in it.
fn sweep_directory(
    store: &dyn Store,
    path: &str,
    area: &str,
    reach: &Reach,
    all: bool,
    report: &mut GcReport,
) -> Vec<String> {
    let mut shards = Vec::new();
    let (mut dead, mut dead_staged) = (Vec::<(String, u64, Judgement)>::new(), Vec::new());
    let mut judge = |own: &str, found: &Metadata| {
        if area == layout::STAGED && found.kind == EntryKind::Directory && name::is_shard(own) {
            return shards.push(name::join(path, own));
        }
        let staged = StagedObject::recognise(path, own, found).filter(|_| area == layout::STAGED);
        let stored = Stored::parse(area, own).filter(|_| found.kind == EntryKind::Object);
        let judged = staged.as_ref().map(|object| reach.judge_staged(&object.name));
        let judged = judged
            .or(stored.map(|(stored, is_leftover)| reach.judge(stored, is_leftover)))
            .unwrap_or(FOREIGN);
        match staged {
            _ if judged.0 != Verdict::Dead && !all => {}
            _ if judged.0 != Verdict::Dead || report.dry_run => {
                report.add(name::join(path, own), found.size, judged, None)
            }
            Some(object) => dead_staged.push((object, judged)),
            None => dead.push((name::join(path, own), found.size, judged)),
        }
    };
    if let Err(error) = store.list(path, "", &mut judge).at(path) {
        report.fail(&error);
    }
    let names: Vec<_> = dead.iter().map(|(name, ..)| name.clone()).collect();
    for ((name, size, judged), deletion) in dead.into_iter().zip(access::delete_all(store, &names))
    {
        report.add(name, size, judged, Some(deletion));
    }
    let (objects, judgements): (Vec<_>, Vec<_>) = dead_staged.into_iter().unzip();
    for ((object, judged), deletion) in
        objects.iter().zip(judgements).zip(sweep::delete_listed(store, &objects))
    {
        report.add(object.path.clone(), object.found.size, judged, Some(deletion));
    }
    shards
}

/// Cleanup by someone who is not the owner. It fences nobody.
pub(crate) fn gc(directory: Directory<'_>, report: &mut GcReport) -> Result<()> {
    let held = |why| Reach {
        hold: Some(why),
        ..Reach::of_index(&Index { id: CheckpointId(u64::MAX), ..Index::default() })
    };
    let reach = match acknowledged_reach(directory, report.dry_run) {
        Ok(Some(reach)) => reach,
        Ok(None) => held("the store has no manifest yet"),
        Err(error) if error.kind() == Kind::Unavailable => return Err(error),
        Err(error) => {
            report.fail(&error);
            held("an unreadable manifest may need it")
        }
    };
    for (own, found) in access::entries(directory.store, directory.path, "")? {
        match (own.as_str(), found.kind) {
            (area, EntryKind::Directory) if layout::AREAS.contains(&area) => {}
            (layout::CLAIM, EntryKind::Object) => report.add(
                name::join(directory.path, &own),
                found.size,
                (Verdict::Live, "a restore has claimed the store"),
                None,
            ),
            _ => report.add(name::join(directory.path, &own), found.size, FOREIGN, None),
        }
    }
    report.gather(directory.store, &layout::AREAS, |store, area, report| {
        sweep_area(Directory { store, ..directory }, area, &reach, true, report);
        report.count_revisions(store, &directory.below(area));
    });
    Ok(())
}

fn acknowledged_reach(directory: Directory<'_>, dry_run: bool) -> Result<Option<Reach>> {
    directory.with_stable_head(|head| {
        let Some(head) = head else {
            return Ok(None);
        };
        let mut reach = Reach::of_index(&head.index);
        head.pending().for_each(|handle| reach.add_handle(handle));
        let mut ids = &head.index.retained[..];
        if let (Some(content), [earlier @ .., _]) = (&head.content, ids) {
            reach.add(content, true);
            ids = earlier;
        }
        for ids in ids.chunks(together::at_once(directory.store)) {
            let contents = directory.checkpoints(ids, |_, content| content.without_state());
            for (id, content) in ids.iter().zip(contents) {
                reach.add(&content?, head.index.retained.last() == Some(id));
            }
        }
        let is_acknowledged = directory.is_acknowledged(reach.head, !dry_run)?;
        reach.hold = (!is_acknowledged).then_some("a takeover is under way");
        Ok(Some(reach))
    })
}
