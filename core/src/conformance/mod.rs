//! The rules that an adapter must keep, as a suite that its author runs.
//!
//! ```
//! use onceward_core::{Seed, conformance, store::Store};
//!
//! fn test(store: &dyn Store) {
//!     conformance::check(store, "scratch", Seed::new(1)).unwrap().assert_sound();
//! }
//! ```
//!
//! It makes about 1,200 small objects and two of a part's size, in a new directory, and deletes
//! them. No such suite can see whether a sync reaches the medium, or a step is atomic under a race.

mod append;
mod basics;
mod multipart;
mod overlap;
mod trial;

use crate::format::{check_name, name};
use crate::report::{Check, Diagnosis, Grade};
use crate::store::{EntryKind, Store};
use crate::{Result, Seed, access};
use alloc::{format, vec::Vec};
use trial::{Broken, Trial};

/// Tries every rule that the store's capabilities come with, below `directory`.
pub fn check(store: &dyn Store, directory: &str, mut seed: Seed) -> Result<Diagnosis> {
    let root = name::join(directory, &format!("conformance-{:016x}", seed.next()));
    check_name(&root)?;
    let append = store.as_append().map_or(&[][..], |_| append::RULES);
    let multipart = store.as_multipart().map_or(&[][..], |_| multipart::RULES);
    let overlap = store.as_multipart().and_then(|objects| objects.as_overlap());
    let overlap = overlap.map_or(&[][..], |_| overlap::RULES);
    let mut diagnosis = Diagnosis::default();
    for (rule, demand, test) in [basics::RULES, append, multipart, overlap].into_iter().flatten() {
        let trial = Trial { store, directory: name::join(&root, rule) };
        diagnosis.checks.push(match test(&trial) {
            Ok(()) => Check::new(rule, Grade::Ok, "", ""),
            Err(Broken(seen)) => Check::new(rule, Grade::Failed, &seen, demand),
        });
        // No rule goes deeper than this.
        for below in ["a/b", "a", "ab", ""] {
            empty(store, &trial.name(below));
        }
    }
    empty(store, &root);
    Ok(diagnosis)
}

/// Deletes the objects directly in a directory that this run has made.
fn empty(store: &dyn Store, directory: &str) {
    let entries = access::entries(store, directory, "").unwrap_or_default();
    let objects = entries
        .iter()
        .filter(|(own, found)| found.kind == EntryKind::Object && name::is_plain(own.as_bytes()));
    access::delete_all(store, &Vec::from_iter(objects.map(|(own, _)| name::join(directory, own))));
    if let Some(disk) = store.as_append() {
        disk.remove_empty_directory(directory);
    }
}

impl Diagnosis {
    /// For a test: panics, naming each check that failed, unless none did.
    #[track_caller]
    pub fn assert_sound(&self) {
        let failed = self.checks.iter().filter(|check| check.grade == Grade::Failed);
        let lines: Vec<_> = failed
            .map(|check| {
                format!("`{}` is broken: {}. The rule: {}", check.name, check.detail, check.remedy)
            })
            .collect();
        assert!(lines.is_empty(), "{}", lines.join("\n"));
    }
}
