//! Receipts, which say that a stream was published, once its file has been taken away.
//!
//! A receipt lies with the stream's staged objects for as long as any of those are left. On a disk, a
//! spent intent says the same. What becomes of either after that depends on who may still ask.

use super::area::Area;
#[cfg(feature = "alloc")]
use super::book;
use super::holder::Holder;
use super::outcome::Published;
use crate::format::staged::{Extent, Place, Role, StagedName};
use crate::format::{RECEIPTS_DIRECTORY, name};
use crate::store::{At, Condition, Fault, Metadata};
use crate::{Code, Result, access, limits};

pub(super) fn note(found: &mut Option<Published>, published: Extent, wanted: Extent) {
    if *found != Some(Published::These) {
        *found = Some(if published == wanted { Published::These } else { Published::Others });
    }
}

/// What the receipts alone say.
pub(super) fn stored(
    area: Area<'_>,
    wanted: Extent,
    holder: Holder<'_>,
) -> Result<Option<Published>> {
    let mut found = None;
    let mut look = |name: &StagedName| {
        if let Role::Receipt { length, .. } = name.role {
            note(&mut found, Extent { attempt: name.attempt, length }, wanted);
        }
    };
    area.each(&mut look)?;
    #[cfg(feature = "alloc")]
    if area.place.is_flink {
        return Ok(found.or(book::recent(area, wanted)?));
    }
    if !matches!(holder, Holder::Owner(_)) {
        match with_latest(area, &mut |latest| latest.each(&mut look)) {
            // Where we may not write, our receipts stay with their streams.
            Err(error) if error.code() == Code::Denied => {}
            listed => listed?,
        }
    }
    Ok(found)
}

/// Calls `act` with the stream's place among the latest receipts. That is not beside the target, so that a
/// directory which a consumer has emptied can be removed.
#[inline(never)]
pub(super) fn with_latest(
    area: Area<'_>,
    act: &mut dyn FnMut(Area<'_>) -> Result<()>,
) -> Result<()> {
    let directory = name::object(area.place.staging, RECEIPTS_DIRECTORY);
    act(Area { place: Place::new(area.place.target, &directory, area.place.lineage), ..area })
}

/// Adds a receipt to the latest ones. On a disk it renames `proof`, the role of the stream's own
/// receipt or spent intent, so that no power cut loses both.
pub(super) fn keep(area: Area<'_>, extent: Extent, proof: Option<Role>) -> Result<()> {
    let receipt = Role::Receipt { length: extent.length, passing: false };
    with_latest(area, &mut |latest| {
        let Some((disk, proof)) = area.store.as_append().zip(proof) else {
            return latest.touch(extent.attempt, receipt);
        };
        area.with_name(extent.attempt, proof, &mut |from| {
            latest.with_name(extent.attempt, receipt, &mut |to| {
                let renamed = disk.rename(from, to, Condition::Absent);
                match renamed {
                    Err(error) if error.fault() == Fault::Exists => Ok(()),
                    renamed => renamed.at(to),
                }
            })
        })
    })
}

/// Makes durable the receipts that were added, before the directory that they left is removed.
pub(super) fn sync_latest(area: Area<'_>) -> Result<()> {
    let Some(disk) = area.store.as_append() else {
        return Ok(());
    };
    with_latest(area, &mut |latest| {
        latest.sync()?;
        access::sync_name(disk, latest.place.staging)
    })
}

/// Deletes the oldest of the latest receipts, once there are too many. `added` of them are new.
#[cfg(feature = "alloc")]
pub(super) fn prune(area: Area<'_>, added: usize) {
    use alloc::vec::Vec;
    // Lineages are random, so this looks about once for each 32 receipts.
    if area.place.lineage % 32 >= added as u64 {
        return;
    }
    let _ = with_latest(area, &mut |latest| {
        let directory = latest.place.directory();
        let mut others = Vec::new();
        each_other(latest, &mut |own, found| {
            others.push((found.modified, name::join(&directory, own)));
        })?;
        others.sort_unstable();
        others.truncate(others.len().saturating_sub(limits::RECEIPTS.max(added)));
        let oldest: Vec<_> = others.into_iter().map(|(_, name)| name).collect();
        access::delete_all(area.store, &oldest);
        Ok(())
    });
}

/// Deletes the oldest of the latest receipts, if there are too many.
#[cfg(not(feature = "alloc"))]
pub(super) fn prune(area: Area<'_>, _added: usize) {
    let _ = with_latest(area, &mut |latest| {
        let mut oldest = crate::format::name::ObjectName::default();
        let mut written = None;
        let mut count = 0;
        each_other(latest, &mut |own, found| {
            if count == 0 || found.modified < written {
                oldest = name::object(latest.place.staging, own);
                written = found.modified;
            }
            count += 1;
        })?;
        if count < limits::RECEIPTS { Ok(()) } else { area.store.delete(&oldest).at(&oldest) }
    });
}

/// Visits the receipts of all other streams.
fn each_other(latest: Area<'_>, visit: &mut dyn FnMut(&str, &Metadata)) -> Result<()> {
    let directory = latest.place.staging;
    let mut others = |own: &str, found: &Metadata| match StagedName::parse(own) {
        Some(name) if name.role.is_receipt() && name.lineage != latest.place.lineage => {
            visit(own, found)
        }
        _ => {}
    };
    latest.store.list(directory, "", &mut others).at(directory)
}
