//! How far a sink has got in its files.

use super::ledger::{Entry, Ledger, Role};
use super::located::{Located, locate};
use crate::ship::ShipOptions;
use crate::ship::position::Position;
use std::path::Path;

/// Each is `None` if it cannot be seen from here.
#[derive(Default)]
pub struct Lag {
    /// The bytes, as they are stored, that a sink has yet to ship.
    pub bytes: Option<u64>,
    /// Whether it has more to see to than half a line.
    pub is_behind: Option<bool>,
}

/// The files that may still grow, each with its offset.
pub fn offsets(ledger: &Ledger) -> impl Iterator<Item = (&Path, u64)> {
    ledger.families.iter().flat_map(|(name, family)| {
        let may_grow = move |entry: &&Entry| {
            entry.role == Role::Shipping
                && entry.gone.is_none()
                && (entry.path == *name || entry.is_owed())
        };
        family.entries.iter().filter(may_grow).map(|entry| (&*entry.path, entry.shipped.offset))
    })
}

pub fn lag(mut ledger: Ledger, position: &Position) -> Lag {
    let Ok(Located { sources, snapshot, .. }) = locate(&mut ledger, position, &ShipOptions::new())
    else {
        return Lag::default();
    };
    // There is a gap or a doubt, or else the source is on another machine.
    if ledger.families.values().any(|family| family.waits != [None; 2]) {
        let is_here = snapshot.files.iter().any(|found| found.is_covered);
        return Lag { bytes: None, is_behind: is_here.then_some(true) };
    }

    let families = ledger.families.iter().filter(|(name, _)| sources.ships(name));
    let entries: Vec<_> = families
        .flat_map(|(_, family)| &family.entries)
        .filter(|entry| entry.role == Role::Shipping && entry.file.is_some())
        .collect();
    let behind = |entry: &&Entry| match entry.is_packed {
        true if entry.is_read => 0,
        true => entry.version.size,
        false => entry.seen - entry.shipped.offset,
    };
    if entries.is_empty() {
        return Lag::default();
    }
    Lag {
        bytes: Some(entries.iter().map(behind).sum()),
        is_behind: Some(entries.iter().any(|entry| entry.rest.is_none() && behind(entry) > 0)),
    }
}
