//! How far a sink has got in its files.

use super::decide::{self, Question};
use super::ledger::{Entry, Ledger, Role};
use super::snapshot::Snapshot;
use super::{Sources, disk};
use crate::ship::ShipOptions;
use crate::ship::position::{Position, SourcePath};
use crate::ship::records::Syntax;
use std::path::Path;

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

/// The bytes, as they are stored, that a sink has yet to ship.
pub fn lag(mut ledger: Ledger, position: &Position) -> Option<u64> {
    let paths = |paths: &[SourcePath]| Vec::from_iter(paths.iter().map(|path| path.0.clone()));
    let sources =
        &Sources::of(&ledger.sources, &paths(&position.rotated), &paths(&position.exclude)).ok()?;
    let snapshot = &Snapshot::take(sources, &ledger.directories(), &mut Default::default());
    let options = &ShipOptions::new();
    let syntax = &Syntax::new(options).ok()?;
    let question = Question {
        options,
        syntax,
        sources,
        earlier_sources: sources,
        is_followed: position.follows,
        snapshot,
        memory: decide::MEMORY,
        now: disk::now(),
        watched: Default::default(),
    };
    // Unseen generations are entered by the second decision.
    decide::decide(&question, &mut ledger, &mut Default::default());
    decide::decide(&question, &mut ledger, &mut Default::default());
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
    (is_settled && !entries.is_empty()).then(|| entries.iter().map(behind).sum())
}
