//! Cleanup: a verdict and a reason for each object, then the deletion of the dead ones.

use super::walk::{self, Item, Nested};
use super::{Finding, Query};
use crate::format::Handle;
use crate::format::staged::{Extent, Role};
use crate::store::{At, Store, access};
use crate::stream::area::Area;
use crate::stream::listed::{self, StagedObject};
use crate::stream::objects::token;
use crate::stream::{Resumable, commit, receipt, sweep};
use crate::{Code, Error, Result, limits};
use alloc::{string::String, vec, vec::Vec};
use serde::{Deserialize, Serialize};

/// What cleanup makes of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// Ours, and something may still need it.
    Live,
    /// Ours, and nothing needs it.
    Dead,
    /// Not ours. It is never touched.
    Foreign,
}

/// One object in the plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GcEntry {
    /// The object.
    pub object: String,
    /// Its size.
    pub bytes: u64,
    /// What it is.
    pub verdict: Verdict,
    /// Why.
    pub reason: String,
    /// Whether this run deleted it.
    pub deleted: bool,
}

/// The plan, and what came of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GcReport {
    /// Whether this is only the plan.
    pub dry_run: bool,
    /// Every object that was looked at.
    pub objects: Vec<GcEntry>,
    /// The size of the dead objects.
    pub dead_bytes: u64,
    /// The size of those that this run deleted.
    pub freed_bytes: u64,
    /// The size of deleted objects that a versioned store keeps, and bills, as old revisions.
    pub billed_bytes: u64,
    /// What could not be read or deleted. The next run tries again.
    pub failures: Vec<Finding>,
}

impl GcReport {
    /// `deletion` is `None` where none was tried.
    pub(crate) fn add(
        &mut self,
        object: String,
        bytes: u64,
        (verdict, reason): Judgement,
        deletion: Option<Result<()>>,
    ) {
        let deleted =
            deletion.is_some_and(|result| result.map_err(|error| self.fail(&error)).is_ok());
        self.dead_bytes =
            self.dead_bytes.saturating_add(if verdict == Verdict::Dead { bytes } else { 0 });
        self.freed_bytes = self.freed_bytes.saturating_add(if deleted { bytes } else { 0 });
        self.objects.push(GcEntry { object, bytes, verdict, reason: reason.into(), deleted });
    }

    /// Adds objects of one stream, and deletes them if they are dead.
    fn settle(&mut self, store: &dyn Store, objects: &[StagedObject], judged: Judgement) {
        let is_doomed = judged.0 == Verdict::Dead && !self.dry_run;
        let deletions = if is_doomed { listed::delete(store, objects) } else { Vec::new() };
        let mut deletions = deletions.into_iter();
        for object in objects {
            self.add(object.path.clone(), object.found.size, judged, deletions.next());
        }
    }

    pub(crate) fn fail(&mut self, error: &Error) {
        self.failures.push(error.into());
    }

    /// Counts the old revisions in one of our directories, where the store lets us see them.
    pub(crate) fn count_revisions(&mut self, store: &dyn Store, directory: &str) {
        let revisions =
            store.as_history().and_then(|history| history.revisions(directory, "").ok());
        self.billed_bytes = revisions
            .iter()
            .flatten()
            .fold(self.billed_bytes, |sum, old| sum.saturating_add(old.size));
    }
}

/// Deletes what is provably ours and dead at a location, object by object.
pub fn gc(store: &dyn Store, query: &Query) -> Result<GcReport> {
    let mut report = GcReport { dry_run: query.dry_run, ..GcReport::default() };
    let buffer = &mut vec![0; limits::BUFFER];
    let is_chosen =
        |object: &StagedObject| query.lineage.is_none_or(|it| it == object.name.lineage);
    walk::walk(store, query, Nested::Leave, &mut |item| {
        match item {
            Item::Stream(objects @ [first, ..], latest) if is_chosen(first) => {
                collect_stream(store, query, objects, latest, buffer, &mut report)
            }
            Item::Receipt(receipt) if is_chosen(receipt) => {
                let objects = core::slice::from_ref(receipt);
                let judged = match receipt.name.role {
                    Role::Receipt { passing: true, .. } => PUBLISHED,
                    _ if is_old(query, objects) => OLD,
                    _ => RECEIPT,
                };
                report.settle(store, objects, judged);
            }
            Item::Stream(..) | Item::Receipt(_) => {}
            Item::Foreign(..) | Item::Store(_) if query.lineage.is_some() => {}
            Item::Foreign(object, found) => report.add(object, found.size, FOREIGN, None),
            Item::Staging(directory) => {
                report.count_revisions(store, directory);
                if !query.dry_run {
                    sweep::tidy(store, directory);
                }
            }
            Item::Store(directory) => crate::checkpoint::cleanup::gc(directory, &mut report)?,
            Item::Closed(error) => report.fail(&error),
        }
        Ok(())
    })?;
    if query.lineage.is_some() && report.objects.is_empty() && report.failures.is_empty() {
        return Err(Error::new(Code::NotFound, &query.location)
            .with_cause("no unfinished stream has that lineage"));
    }
    Ok(report)
}

/// A verdict, and the reason for it.
pub(crate) type Judgement = (Verdict, &'static str);

pub(crate) const FOREIGN: Judgement = (Verdict::Foreign, "it is none of ours here");

const OLD: Judgement = (Verdict::Dead, "its stream is older than the age given");
const PUBLISHED: Judgement = (Verdict::Dead, "its stream is published");
const RECEIPT: Judgement =
    (Verdict::Live, "it tells a holder of the stream's handle that it is published");

fn is_old(query: &Query, objects: &[StagedObject]) -> bool {
    let last_written = walk::last_written(objects);
    query.abandoned_before.zip(last_written).is_some_and(|(cutoff, written)| written <= cutoff)
}

fn collect_stream(
    store: &dyn Store,
    query: &Query,
    objects: &[StagedObject],
    latest: Result<Option<Resumable>>,
    buffer: &mut [u8],
    report: &mut GcReport,
) {
    let recorded = latest.as_ref().ok().and_then(|latest| Some(latest.as_ref()?.handle.clone()));
    let judged = judge(store, query, objects, latest, buffer).unwrap_or_else(|error| {
        report.fail(&error);
        (Verdict::Live, "its stream could not be judged")
    });
    if judged != PUBLISHED {
        return report.settle(store, objects, judged);
    }
    let (receipts, rest): (Vec<_>, Vec<_>) =
        objects.iter().cloned().partition(|object| object.name.role.is_receipt());
    report.settle(store, &rest, PUBLISHED);
    let Some(handle) = recorded else {
        return report.settle(store, &receipts, RECEIPT);
    };
    if query.dry_run {
        return report.settle(store, &receipts, PUBLISHED);
    }
    // A recorded stream's receipt goes last, unless a writer has added to the stream meanwhile.
    let area = Area::of(store, &handle);
    let left = area.sync().and_then(|()| listed::of_stream(store, area.place));
    match left {
        Ok(left) if left.iter().all(|object| object.name.role.is_receipt()) => {
            report.settle(store, &left, PUBLISHED)
        }
        Ok(_) => report.settle(store, &receipts, RECEIPT),
        Err(error) => report.fail(&error),
    }
}

fn judge(
    store: &dyn Store,
    query: &Query,
    objects: &[StagedObject],
    latest: Result<Option<Resumable>>,
    buffer: &mut [u8],
) -> Result<Judgement> {
    let latest = match latest {
        // A later release may keep its stream alive in ways that this one cannot see.
        Err(error) if error.code() == Code::LaterVersion => return Err(error),
        _ if is_old(query, objects) => return Ok(OLD),
        latest => latest?,
    };
    if let Some(receipt) = objects.iter().find(|object| object.name.role.is_receipt()) {
        if !query.dry_run {
            access::sync_object(store, &receipt.path)?;
            access::sync_directory(store, receipt.directory())?;
        }
        return Ok(PUBLISHED);
    }
    if let Some(Resumable { handle, .. }) = latest
        && let Some(extent) = published_extent(store, &handle, buffer)?
    {
        if !query.dry_run {
            commit::adopt(store, handle.target())?;
            let area = Area::of(store, &handle);
            area.touch(extent.attempt, Role::Receipt { length: extent.length, passing: true })?;
            area.sync()?;
        }
        return Ok(PUBLISHED);
    }
    let reason = match query.abandoned_before {
        Some(_) => "its stream is younger than the age given",
        None => "its stream is unfinished, and no age was given",
    };
    Ok((Verdict::Live, reason))
}

/// What a receipt for the handle's stream should say, if that is published.
fn published_extent(
    store: &dyn Store,
    handle: &Handle,
    buffer: &mut [u8],
) -> Result<Option<Extent>> {
    // A stream that is not sealed may grow past a target that equals it now.
    if handle.is_sealed() && commit::is_published(store, handle, buffer)? {
        return Ok(Some(handle.extent()));
    }
    let target = store.stat(handle.target()).found_at(handle.target())?;
    let is_published = target.is_some_and(|target| token::is_of_lineage(handle.lineage(), &target))
        || receipt::find(store, handle)?.is_some();
    // It may have been by another attempt. No handle has this length.
    Ok(is_published.then_some(Extent { length: u64::MAX, ..handle.extent() }))
}
