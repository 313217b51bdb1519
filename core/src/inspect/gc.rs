//! Cleanup: a verdict and a reason for each object, then the deletion of the dead ones.

use super::Query;
use super::walk::{self, Item, Nested, Watch};
use crate::format::staged::{Extent, Role};
use crate::format::{Handle, name, token};
use crate::report::{FOREIGN, GcReport, Judgement, Verdict};
use crate::store::{At, Store};
use crate::stream::area::Area;
use crate::stream::listed::{self, StagedObject};
use crate::stream::{self, Resumable, evidence, query, sweep};
use crate::{Code, Error, Result, access, limits, together};
use alloc::{string::String, vec, vec::Vec};
use core::cell::RefCell;

/// Deletes what is provably ours and dead at a location, object by object.
pub fn gc(store: &dyn Store, query: &Query) -> Result<GcReport> {
    gc_watching(store, query, &mut |_, _, _| {})
}

pub(crate) fn gc_watching(
    store: &dyn Store,
    query: &Query,
    watch: &mut Watch<'_>,
) -> Result<GcReport> {
    let mut report = GcReport { dry_run: query.dry_run, ..GcReport::default() };
    let buffer = RefCell::new(vec![0; limits::BUFFER]);
    let mut chores = Vec::new();
    let work_off = |chores: &mut Vec<Chore>, report: &mut GcReport| {
        report.gather(store, &core::mem::take(chores), |store, chore, report| {
            chore.work(store, query, &mut buffer.borrow_mut(), report);
        });
    };
    let is_chosen =
        |object: &StagedObject| query.lineage.is_none_or(|it| it == object.name.lineage);
    walk::walk(store, query, Nested::Leave, watch, &mut |item| {
        match item {
            Item::Stream(objects @ [first, ..], latest) if is_chosen(first) => {
                chores.push(Chore::Stream(objects.into(), latest));
            }
            Item::Receipt(receipt) if is_chosen(receipt) => {
                chores.push(Chore::Receipt(receipt.clone()))
            }
            Item::Stream(..) | Item::Receipt(_) => {}
            Item::Foreign(..) | Item::Store(_) if query.lineage.is_some() => {}
            Item::Foreign(object, found) => chores.push(Chore::Foreign(object, found.size)),
            Item::Staging(directory) => chores.push(Chore::Staging(directory.into())),
            Item::Store(directory) => {
                work_off(&mut chores, &mut report);
                crate::checkpoint::cleanup::gc(directory, &mut report)?;
            }
            Item::Closed(error) => report.fail(&error),
        }
        if chores.len() >= together::at_once(store) {
            work_off(&mut chores, &mut report);
        }
        Ok(())
    })?;
    work_off(&mut chores, &mut report);

    if query.lineage.is_some() && report.objects.is_empty() && report.failures.is_empty() {
        return Err(Error::new(Code::NotFound, &query.location)
            .with_cause("no unfinished stream has that lineage"));
    }
    Ok(report)
}

/// What the walk has met, and waits to share its round trips with others.
enum Chore {
    Stream(Vec<StagedObject>, Result<Option<Resumable>>),
    Receipt(StagedObject),
    /// With its size.
    Foreign(String, u64),
    Staging(String),
}

impl Chore {
    fn work(&self, store: &dyn Store, query: &Query, buffer: &mut [u8], report: &mut GcReport) {
        match self {
            Self::Stream(objects, latest) => {
                collect_stream(store, query, objects, latest.clone(), buffer, report)
            }
            Self::Receipt(receipt) => collect_receipt(store, query, receipt, report),
            Self::Foreign(object, size) => report.add(object.clone(), *size, FOREIGN, None),
            Self::Staging(directory) => {
                report.count_revisions(store, directory);
                if !query.dry_run {
                    sweep::tidy(store, directory);
                }
            }
        }
    }
}

const OLD: Judgement = (Verdict::Dead, "its stream is older than the age given");
const PUBLISHED: Judgement = (Verdict::Dead, "its stream is published");
const RECEIPT: Judgement =
    (Verdict::Live, "it tells a holder of the stream's handle that it is published");

/// A savepoint of any age may name a stream of Flink's, so it takes a user who asks for this very one,
/// or who gives all the job's snapshots.
fn is_kept_for_flink(query: &Query, objects: &[StagedObject]) -> bool {
    let may_be_needed = |object: &StagedObject| match &query.flink_needs {
        Some(needs) if needs.lineages.contains(&object.name.lineage) => true,
        _ if query.lineage.is_some() => false,
        Some(needs) => !name::above(&object.path).any(|above| needs.outputs.contains(above)),
        None => true,
    };
    objects.iter().any(|object| object.name.is_flink && may_be_needed(object))
}

fn is_old(query: &Query, objects: &[StagedObject]) -> bool {
    if is_kept_for_flink(query, objects) {
        return false;
    }
    let last_written = walk::last_written(objects);
    query.abandoned_before.zip(last_written).is_some_and(|(cutoff, written)| written <= cutoff)
}

/// On an object store the walk lists far ahead, and the stream may have been resumed since.
fn is_still_old(store: &dyn Store, query: &Query, objects: &[StagedObject]) -> Result<bool> {
    match objects.first().filter(|_| is_old(query, objects)) {
        Some(first) if store.as_multipart().is_some() && !query.dry_run => {
            let now = listed::list(store, first.directory(), &first.name.prefix())?;
            Ok(now.is_empty() || is_old(query, &now))
        }
        first => Ok(first.is_some()),
    }
}

fn collect_receipt(
    store: &dyn Store,
    query: &Query,
    receipt: &StagedObject,
    report: &mut GcReport,
) {
    let objects = core::slice::from_ref(receipt);
    let judged = match receipt.name.role {
        Role::Receipt { passing: true, .. } => PUBLISHED,
        _ if is_old(query, objects) => OLD,
        _ => RECEIPT,
    };
    // A resume record that a power cut brought back must still find the receipt.
    let needs_sync = judged == PUBLISHED && !query.dry_run;
    if needs_sync && let Err(error) = access::sync_directory(store, receipt.directory()) {
        return report.fail(&error);
    }
    settle(report, store, objects, judged);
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
        return settle(report, store, objects, judged);
    }
    let (receipts, rest): (Vec<_>, Vec<_>) =
        objects.iter().cloned().partition(|object| object.name.role.is_receipt());
    settle(report, store, &rest, PUBLISHED);
    let Some(handle) = recorded else {
        return settle(report, store, &receipts, RECEIPT);
    };
    if query.dry_run {
        return settle(report, store, &receipts, PUBLISHED);
    }
    // A recorded stream's receipt goes last, unless a writer has added to the stream meanwhile.
    let area = Area::of(store, &handle);
    let left = area.sync().and_then(|()| listed::of_stream(store, area.place));
    match left {
        Ok(left) if left.iter().all(|object| object.name.role.is_receipt()) => {
            settle(report, store, &left, PUBLISHED)
        }
        Ok(_) => settle(report, store, &receipts, RECEIPT),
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
        _ if is_still_old(store, query, objects)? => return Ok(OLD),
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
            stream::adopt(store, handle.target())?;
            let area = Area::of(store, &handle);
            area.touch(extent.attempt, Role::Receipt { length: extent.length, passing: true })?;
            area.sync()?;
        }
        return Ok(PUBLISHED);
    }
    let reason = match query.abandoned_before {
        _ if is_kept_for_flink(query, objects) => {
            "a checkpoint or savepoint of Flink may need its stream"
        }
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
    if handle.is_sealed() && query::is_published(store, handle, buffer)? {
        return Ok(Some(handle.extent()));
    }
    let target = store.stat(handle.target()).found_at(handle.target())?;
    let is_published = target.is_some_and(|target| token::is_of_lineage(handle.lineage(), &target))
        || evidence::find(store, handle)?.is_some();
    // It may have been by another attempt. No handle has this length.
    Ok(is_published.then_some(Extent { length: u64::MAX, ..handle.extent() }))
}

/// Adds objects of one stream to the report, and deletes them if they are dead.
fn settle(report: &mut GcReport, store: &dyn Store, objects: &[StagedObject], judged: Judgement) {
    let is_doomed = judged.0 == Verdict::Dead && !report.dry_run;
    let deletions = if is_doomed { sweep::delete_listed(store, objects) } else { Vec::new() };
    let mut deletions = deletions.into_iter();
    for object in objects {
        report.add(object.path.clone(), object.found.size, judged, deletions.next());
    }
}
