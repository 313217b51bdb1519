//! A stream's objects as a listing shows them, and their deletion in a safe order.

use super::objects::{probe, uploads};
use crate::format::name;
use crate::format::staged::{Place, Role, StagedName};
use crate::store::{EntryKind, Metadata, Store, access};
use crate::{Code, Error, Result};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{string::String, vec, vec::Vec};

/// A stored object whose name is in our format.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct StagedObject {
    /// Its full name.
    pub path: String,
    pub name: StagedName,
    pub found: Metadata,
}

impl StagedObject {
    pub fn recognise(directory: &str, own: &str, found: &Metadata) -> Option<Self> {
        let name = StagedName::parse(own).filter(|_| found.kind == EntryKind::Object)?;
        Some(Self { path: name::join(directory, own), name, found: found.clone() })
    }

    pub fn directory(&self) -> &str {
        name::split(&self.path).0
    }
}

/// Our objects in `directory` whose own names start with `prefix`, sorted by name.
pub(crate) fn list(store: &dyn Store, directory: &str, prefix: &str) -> Result<Vec<StagedObject>> {
    let entries = access::entries(store, directory, prefix)?;
    Ok(entries
        .iter()
        .filter_map(|(own, found)| StagedObject::recognise(directory, own, found))
        .collect())
}

/// The objects of one stream, sorted by name.
pub(crate) fn of_stream(store: &dyn Store, place: Place<'_>) -> Result<Vec<StagedObject>> {
    list(store, &place.directory(), &place.prefix())
}

/// Deletes objects of one directory, with one result for each. Each turn waits for the ones before it to succeed:
///
/// 1. intents, which would pass for spent once their carriers are gone;
/// 2. the rest, and a marker only after its upload;
/// 3. records, so that a sweep which is cut short can be found and finished;
/// 4. receipts, so that no staged bytes outlive the word that they are published.
pub(crate) fn delete(store: &dyn Store, objects: &[StagedObject]) -> Vec<Result<()>> {
    let turn_of = |role: Role| match role {
        Role::Intent { .. } => 1,
        Role::Record { .. } => 3,
        Role::Receipt { .. } => 4,
        _ => 2,
    };
    let mut results = vec![Ok(()); objects.len()];
    let mut failed = BTreeMap::new();
    for turn in 1..=4 {
        let mut due = Vec::new();
        for (at, object) in objects.iter().enumerate() {
            if turn_of(object.name.role) != turn {
                continue;
            }
            results[at] = match failed.get(&object.name.lineage) {
                Some(code) => Err(held_back(*code, &object.path)),
                None => abort_uploads(store, object),
            };
            if results[at].is_ok() {
                due.push(at);
            }
        }
        let names: Vec<_> = due.iter().map(|at| objects[*at].path.clone()).collect();
        let outcomes = access::delete_all(store, &names);
        let synced = if turn == 1 { sync_before_carriers(store, objects) } else { Ok(()) };
        for (at, outcome) in due.into_iter().zip(outcomes) {
            results[at] = outcome.and(synced.clone());
        }
        for (object, result) in objects.iter().zip(&results) {
            if let Err(error) = result {
                failed.entry(object.name.lineage).or_insert(error.code());
            }
        }
    }
    results
}

fn abort_uploads(store: &dyn Store, object: &StagedObject) -> Result<()> {
    match (object.name.role, store.as_multipart()) {
        (Role::Upload(_), _) => uploads::abort_marked(store, object),
        (Role::Scratch(_), Some(objects)) => probe::abort_all(objects, &object.path),
        _ => Ok(()),
    }
}

/// A power cut must not bring an intent back without its carrier.
fn sync_before_carriers(store: &dyn Store, objects: &[StagedObject]) -> Result<()> {
    let intents = objects.iter().filter(|object| object.name.role.is_intent());
    let lineages: BTreeSet<_> = intents.map(|object| object.name.lineage).collect();
    let carrier = objects
        .iter()
        .find(|object| object.name.role.may_carry() && lineages.contains(&object.name.lineage));
    carrier.map_or(Ok(()), |carrier| access::sync_directory(store, carrier.directory()))
}

fn held_back(code: Code, name: &str) -> Error {
    Error::new(code, name).with_cause("kept until the rest of its stream can be deleted")
}
