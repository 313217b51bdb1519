//! How much of its files a sink has yet to make durable. That is known while it waits for its store.

use super::ledger::{Entry, Ledger, Role};
use super::snapshot::{Found, Snapshot};
use super::survey::Survey;
use crate::lock;
use crate::ship::meter::Backlog;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

/// The size up to which its file has nothing to ship.
fn settled_size(entry: &Entry) -> u64 {
    match entry.role {
        Role::Shipping if entry.is_packed && !entry.is_read => 0,
        Role::Shipping if !entry.is_packed => {
            let padding = entry.version.size.saturating_sub(entry.seen);
            // Half a line waits for its writer, and not for the sink.
            let shipped = if entry.rest.is_some() { entry.seen } else { entry.shipped.offset };
            shipped + padding
        }
        _ => u64::MAX,
    }
}

/// For a ledger that is durable, and the snapshot that its entries refer to.
pub fn after(ledger: &Ledger, snapshot: &Snapshot, survey: Arc<Mutex<Survey>>) -> Backlog {
    let entries = ledger.families.values().flat_map(|family| &family.entries);
    let settled: HashMap<_, _> = entries
        .filter_map(|entry| Some((snapshot.files[entry.file?].id(), settled_size(entry))))
        .collect();

    Arc::new(move || {
        let behind = |found: &Found| match settled.get(&found.id()) {
            Some(settled) => found.stat.version.size.saturating_sub(*settled),
            None if found.is_covered => found.stat.version.size,
            None => 0,
        };
        let latest = lock(&survey).snapshot.clone();
        latest.files.iter().map(behind).sum()
    })
}
