//! The order in which a stream's objects go, so that a crash in between misleads nobody.

use crate::format::staged::Role;
use crate::store::Store;
use crate::stream::listed::StagedObject;
use crate::stream::staging::objects::{probe, uploads};
use crate::{Code, Error, Result, access, together};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{vec, vec::Vec};

/// Deletes objects of one directory, with one result for each. Each turn waits for the ones before it to succeed:
///
/// 1. intents, which would pass for spent once their carriers are gone;
/// 2. the rest, and a marker only after its upload;
/// 3. records, so that a sweep which is cut short can be found and finished;
/// 4. receipts, so that no staged bytes outlive the word that they are published.
pub(crate) fn delete_listed(store: &dyn Store, objects: &[StagedObject]) -> Vec<Result<()>> {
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
            match failed.get(&object.name.lineage) {
                Some(code) => results[at] = Err(held_back(*code, &object.path)),
                None => due.push(at),
            }
        }
        for wave in waves_of_aborts(objects, &due) {
            let aborted =
                together::each(store, &wave, |store, at| abort_uploads(store, &objects[*at]));
            for (at, result) in wave.into_iter().zip(aborted) {
                results[at] = result;
            }
        }
        due.retain(|at| results[*at].is_ok());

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

/// Two markers for one target may lead to the same upload, so they take turns. MinIO can never drop an
/// upload whose abort has met an abort notice.
fn waves_of_aborts(objects: &[StagedObject], due: &[usize]) -> Vec<Vec<usize>> {
    let rivalry = |at: usize| {
        let name = &objects[at].name;
        let is_marker = matches!(name.role, Role::Upload(_));
        (name.hash, if is_marker { None } else { Some(at) })
    };
    together::waves(due.iter().map(|at| (*at, rivalry(*at))))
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
