//! Trying, on objects of its own, everything that the guarantees need of a store.

use super::Query;
use super::rehearsal::{Rehearsal, holds};
use crate::access;
use crate::format::staged::{Attempt, Place, Role};
use crate::format::{check_name, name};
use crate::report::{Diagnosis, Grade};
use crate::store::{Append, At, Condition, Exclusion, Fault, Store, StoreResult};
use crate::stream::staging::objects::probe;
use crate::stream::sweep;
use crate::{Code, Result, Seed};
use alloc::string::String;

/// Tries the store in the staging directory of the directory `query.location`, and cleans up.
///
/// A store that cannot be reached, or rejects its settings, is an error and not a diagnosis.
pub fn doctor(store: &dyn Store, query: &Query, mut seed: Seed) -> Result<Diagnosis> {
    let target = name::join(&query.location, "doctor");
    check_name(&target)?;
    if !query.staging.is_empty() {
        check_name(&query.staging)?;
    }
    let place = Place::new(&target, &query.staging, seed.next());
    let names = [0, 1, 2]
        .map(|number| String::from(&*place.object(Attempt::default(), Role::Scratch(number))));
    let ([first, second, third], bytes) = (&names, probe::sample().bytes);
    let mut diagnosis = Diagnosis::default();
    if store.as_multipart().is_some() {
        match probe::require_prefixes(store, first) {
            Err(error) if error.code() == Code::Unsupported => {
                diagnosis.add("list by prefix", Grade::Failed, Err(error));
                return Ok(diagnosis);
            }
            listed => listed.map_err(|error| error.with_object(&query.location))?,
        }
    }
    let written = match store.put(first, bytes).at(first) {
        Err(error) if error.kind() != crate::Kind::Refused => {
            return Err(error.with_object(&query.location));
        }
        written => written,
    };
    diagnosis.add("write", Grade::Failed, written);
    if diagnosis.is_sound() {
        diagnosis.add("read after write", Grade::Failed, reads_back(store, first, bytes));
        let listed = access::entries(store, &place.directory(), &place.prefix());
        diagnosis.add(
            "list after write",
            Grade::Failed,
            listed.and_then(|found| holds(found.len() == 1, "a new object is not listed")),
        );
        if let Some(disk) = store.as_append() {
            diagnosis.add(
                "create-only put",
                Grade::Failed,
                refuses(store.put(first, bytes), first, "a put replaced a file"),
            );
            try_disk(store, disk, &names, &mut diagnosis);
        } else if let Some(objects) = store.as_multipart() {
            let single = objects.exclusion() == Exclusion::SingleWriter;
            let if_not = if single { Grade::Warning } else { Grade::Failed };
            diagnosis.add("create-only put", if_not, probe::create_only_put(objects, first));
            diagnosis.add(
                "conditional replace",
                if_not,
                probe::matching_replace(store, objects, first)
                    .and_then(|()| probe::conditional_replace(objects, first)),
            );
            diagnosis.add(
                "conditional complete",
                if_not,
                probe::conditional_complete(store, first),
            );
            let rehearsal = Rehearsal { store, objects, piece: third, target: second };
            diagnosis.add("server-side copy", Grade::Failed, rehearsal.commit());
            diagnosis.add("pinned copy", Grade::Warning, rehearsal.copy_of_another_version(first));
            diagnosis.add(
                "list and abort uploads",
                Grade::Warning,
                probe::abort_all(objects, second),
            );
        }
        let deleted = access::delete_all(store, &[first.clone(), second.clone(), third.clone()]);
        diagnosis.add("delete", Grade::Warning, deleted.into_iter().collect());
    }
    sweep::tidy(store, &place.directory());
    Ok(diagnosis)
}

fn refuses(answer: StoreResult<()>, name: &str, otherwise: &str) -> Result<()> {
    match answer {
        Err(error) if error.fault() == Fault::Exists => Ok(()),
        answer => answer.at(name).and_then(|()| holds(false, otherwise)),
    }
}

fn reads_back(store: &dyn Store, name: &str, bytes: &[u8]) -> Result<()> {
    let size = store.stat(name).needed_at(name)?.size;
    holds(
        access::read_whole(store, name, size, bytes.len())? == bytes,
        "an object reads back as other bytes",
    )
}

fn try_disk(
    store: &dyn Store,
    disk: &dyn Append,
    [first, second, third]: &[String; 3],
    diagnosis: &mut Diagnosis,
) {
    let synced = disk.create(second).and_then(|file| {
        let synced = disk.append(file, b"other").and_then(|()| disk.sync(file));
        disk.close(file);
        synced
    });
    diagnosis.add("append and sync", Grade::Failed, synced.at(second));
    diagnosis.add("directory sync", Grade::Failed, access::sync_name(disk, second));
    let refused =
        refuses(disk.rename(second, first, Condition::Absent), first, "a rename replaced a file");
    diagnosis.add(
        "no-replace rename",
        Grade::Failed,
        refused.and_then(|()| disk.rename(second, third, Condition::Absent).at(third)),
    );
    let replaced = store
        .stat(first)
        .and_then(|seen| disk.rename(third, first, Condition::Version(seen.version())));
    diagnosis.add("conditional replace", Grade::Warning, replaced.at(first));
}
