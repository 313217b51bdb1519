//! How far a sink has got in its files.

use super::ledger::{Entry, Ledger, Role};
use super::located::{Located, locate};
use crate::ship::ShipOptions;
use crate::ship::position::Position;
use std::path::Path;

/// The bytes, as they are stored, that a sink has yet to ship.
pub struct Lag {
    pub bytes: u64,
    /// Those of them that are in half a line.
    pub held_back: u64,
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

/// `None` if the source is not here as the sink left it.
pub fn lag(mut ledger: Ledger, position: &Position) -> Option<Lag> {
    let Located { sources, .. } = locate(&mut ledger, position, &ShipOptions::new()).ok()?;
    let is_settled = ledger.families.values().all(|family| family.waits == [None; 2]);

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
    (is_settled && !entries.is_empty()).then(|| Lag {
        bytes: entries.iter().map(behind).sum(),
        held_back: entries.iter().filter(|entry| entry.rest.is_some()).map(behind).sum(),
    })
}
