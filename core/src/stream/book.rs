//! The receipt book, which keeps the receipts of Flink's streams for good: a savepoint of any age may ask.
//!
//! A commit adds a loose receipt. Old ones are bound into pages, and pages into larger ones, so the book
//! has few objects. Each page is durable before what it replaces is deleted, so two binders do no harm.

use super::area::Area;
use super::outcome::Published;
use crate::format::book::{self, BOOK_DIRECTORY, PAGE_PREFIX, PAGE_SIZE, Receipt};
use crate::format::staged::{Extent, Role, StagedName};
use crate::format::{Handle, name};
use crate::store::{At, EntryKind, Fault, Metadata, Store};
use crate::{Code, Error, Kind, Result, access, limits};
use alloc::{string::String, vec::Vec};

/// So many of the newest receipts stay loose, where a commit that comes late looks for them.
const LOOSE: usize = 64;
/// Receipts in a page of level 0.
const FIRST_PAGE: usize = 128;
/// Pages of one level in one of the next.
const FAN_IN: usize = 16;
const TOP_LEVEL: u64 = 2;

fn path(own: &str) -> String {
    name::join(BOOK_DIRECTORY, own)
}

fn objects(store: &dyn Store, prefix: &str) -> Result<Vec<(String, Metadata)>> {
    let mut entries = access::entries(store, BOOK_DIRECTORY, prefix)?;
    entries.retain(|(_, found)| found.kind == EntryKind::Object);
    Ok(entries)
}

/// Durably notes that the handle's bytes are published.
pub(crate) fn add(store: &dyn Store, handle: &Handle) -> Result<()> {
    let name = path(&Receipt::of(handle).name());
    access::touch(store, &name)?;
    if let Some(disk) = store.as_append() {
        access::sync_name(disk, &name)?;
    }

    // Lineages are random, so this looks about once for each 32 receipts.
    if handle.lineage().is_multiple_of(32) {
        // What cannot be bound now still counts as it is.
        let _ = bind(store);
    }
    Ok(())
}

fn bind(store: &dyn Store) -> Result<()> {
    let entries = objects(store, "")?;
    let mut loose: Vec<_> = entries
        .iter()
        .filter_map(|(own, found)| Some((found.modified, Receipt::parse(own)?)))
        .collect();
    if loose.len() < LOOSE + FIRST_PAGE {
        return Ok(());
    }
    loose.sort_unstable();
    let oldest = loose[..loose.len() - LOOSE].chunks_exact(FIRST_PAGE);
    for group in oldest {
        let receipts: Vec<_> = group.iter().map(|(_, receipt)| *receipt).collect();
        let names: Vec<_> = receipts.iter().map(|receipt| path(&receipt.name())).collect();
        replace(store, &names, &receipts, 0)?;
    }

    for level in 0..TOP_LEVEL {
        bind_pages(store, level)?;
    }
    Ok(())
}

fn bind_pages(store: &dyn Store, level: u64) -> Result<()> {
    let mut pages = objects(store, PAGE_PREFIX)?;
    pages.retain(|(own, _)| book::page_level(own) == Some(level));
    if pages.len() < FAN_IN {
        return Ok(());
    }

    let mut names = Vec::new();
    let mut receipts = Vec::new();
    for (own, found) in &pages {
        if let Some(page) = read_page(store, own, found)? {
            names.push(path(own));
            receipts.extend(page);
        }
        if names.len() == FAN_IN {
            return replace(store, &names, &receipts, level + 1);
        }
    }
    Ok(())
}

fn replace(store: &dyn Store, names: &[String], receipts: &[Receipt], level: u64) -> Result<()> {
    let bytes = book::emit_page(receipts);
    let page = path(&book::page_name(level, &bytes));
    match store.put(&page, &bytes) {
        // Its binder may have died before syncing it.
        Err(error)
            if error.fault() == Fault::Exists && access::starts_with(store, &page, &bytes)? =>
        {
            access::sync_object(store, &page)?;
            access::sync_directory(store, BOOK_DIRECTORY)?;
        }
        put => put.at(&page)?,
    }
    access::delete_all(store, names);
    Ok(())
}

/// `None` if it has been bound since it was listed, or is damaged. Its files then have no receipt,
/// which a restore reports.
fn read_page(store: &dyn Store, own: &str, found: &Metadata) -> Result<Option<Vec<Receipt>>> {
    let name = path(own);
    let page = access::read_whole(store, &name, found.size, PAGE_SIZE)
        .and_then(|bytes| book::parse_page(&bytes).map_err(|flaw| flaw.in_object(&name)));
    match page {
        Err(error) if error.kind() == Kind::Damaged => Ok(None),
        page => page.map(Some),
    }
}

fn loose(store: &dyn Store, target: &str) -> Result<Vec<Receipt>> {
    let entries = objects(store, &Receipt::prefix(book::hash(target)))?;
    Ok(entries.iter().filter_map(|(own, _)| Receipt::parse(own)).collect())
}

/// Some receipt for `target` that is wanted. It reads the whole book if there is none.
pub(crate) fn find(
    store: &dyn Store,
    target: &str,
    is_wanted: &dyn Fn(&Receipt) -> bool,
) -> Result<Option<Receipt>> {
    if let Some(receipt) = loose(store, target)?.into_iter().find(is_wanted) {
        return Ok(Some(receipt));
    }

    let hash = book::hash(target);
    let mut read = Vec::new();
    // A listing may miss a page that is being bound, so it takes two that show nothing new.
    for round in 0..limits::ROUNDS {
        let mut pages = objects(store, PAGE_PREFIX)?;
        pages.retain(|(own, _)| book::page_level(own).is_some() && !read.contains(own));
        if pages.is_empty() && round > 0 {
            return Ok(None);
        }
        for (own, found) in pages {
            let mut receipts = read_page(store, &own, &found)?.into_iter().flatten();
            if let Some(receipt) = receipts.find(|it| it.target == hash && is_wanted(it)) {
                return Ok(Some(receipt));
            }
            read.push(own);
        }
    }
    Err(Error::new(Code::Contended, BOOK_DIRECTORY))
}

/// Whether a page that was bound at `time` or later has the receipt for the handle's bytes.
pub(crate) fn is_bound_since(
    store: &dyn Store,
    handle: &Handle,
    time: Option<u64>,
) -> Result<bool> {
    let wanted = Receipt::of(handle);
    for (own, found) in objects(store, PAGE_PREFIX)? {
        if book::page_level(&own).is_none() || found.modified < time {
            continue;
        }
        match read_page(store, &own, &found)? {
            Some(page) if !page.contains(&wanted) => {}
            Some(_) => return Ok(true),
            // It may have gone into a page that the listing lacks.
            None => return Ok(find(store, handle.target(), &|it| *it == wanted)?.is_some()),
        }
    }
    Ok(false)
}

/// What the loose receipts say of a stream whose bytes may be staged.
///
/// On an object store, a piece that lands late can make a published stream look unfinished. On a disk
/// nothing does. There, such bytes were put back from a backup, which the book may not have been part of.
pub(super) fn recent(area: Area<'_>, wanted: Extent) -> Result<Option<Published>> {
    if area.store.as_append().is_some() {
        return Ok(None);
    }
    let mut receipts = loose(area.store, area.place.target)?;
    receipts.retain(|receipt| receipt.lineage == area.place.lineage);
    Ok(match receipts.iter().any(|receipt| receipt.is_for(wanted)) {
        true => Some(Published::These),
        false => receipts.first().map(|_| Published::Others),
    })
}

/// What the whole book says of a handle. It counts only once none of the handle's bytes is staged.
pub(crate) fn verdict(store: &dyn Store, handle: &Handle) -> Result<Option<Published>> {
    let holds_bytes = |name: &StagedName| {
        matches!(name.role, Role::Segment | Role::Aside(0) | Role::Piece { .. })
            && handle.has_attempt(name.attempt)
    };
    if Area::of(store, handle).find(&holds_bytes)?.is_some() {
        return Ok(None);
    }

    let is_ours = |receipt: &Receipt| receipt.lineage == handle.lineage();
    let is_exact = |receipt: &Receipt| is_ours(receipt) && receipt.is_for(handle.extent());
    Ok(match find(store, handle.target(), &is_ours)? {
        None => None,
        Some(receipt) if is_exact(&receipt) => Some(Published::These),
        // An operator may have counted these bytes as published too.
        Some(_) if find(store, handle.target(), &is_exact)?.is_some() => Some(Published::These),
        Some(_) => Some(Published::Others),
    })
}
