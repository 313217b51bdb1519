//! Streams with resume records: one that is damaged, and one that its disk has no room to finish.

use super::aside::Aside;
use super::plan::{Consent, Cost, Step, Way};
use super::subject::{finding, full_name};
use crate::format::{Handle, STAGING_DIRECTORY, name};
use crate::inspect::{self, Query, Recorded};
use crate::store::Store;
use crate::stream::listed::StagedObject;
use crate::stream::{self, Resumable};
use crate::{Code, Error, Kind, Result, Seed, limits};
use alloc::{format, vec, vec::Vec};

/// Repairs the streams at a location that belong to no checkpoint. `free_bytes` gives the room in a
/// directory of a disk.
pub fn streams(
    store: &dyn Store,
    query: &Query,
    free_bytes: &dyn Fn(&str) -> Option<u64>,
    consent: Consent,
    mut seed: Seed,
) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    // A record that is set aside may leave an older one of its stream as the latest.
    for _ in 0..=limits::INHERITED {
        let mut has_changed = false;
        let mut misfits = Vec::new();
        for Recorded { objects, latest } in inspect::recorded(store, query)? {
            match latest {
                Err(error) if error.kind() == Kind::Damaged => {
                    let step = set_aside(store, &objects, &error, consent, &mut seed)?;
                    has_changed |= step.taken.is_some();
                    steps.push(step);
                }
                Err(_) => {}
                Ok(latest) => {
                    let free = free_bytes(objects[0].directory());
                    let free = free.filter(|free| *free < room_needed(&latest.handle));
                    misfits.extend(free.map(|free| (latest, free)));
                }
            }
        }
        if has_changed {
            continue;
        }
        for (latest, free) in misfits {
            steps.push(start_over(store, query, &latest, free, consent)?);
        }
        break;
    }
    Ok(steps)
}

fn set_aside(
    store: &dyn Store,
    objects: &[StagedObject],
    error: &Error,
    consent: Consent,
    seed: &mut Seed,
) -> Result<Step> {
    let (records, rest): (Vec<_>, Vec<_>) = objects.iter().partition(|it| it.name.role.is_record());
    let is_damaged = |object: &&StagedObject| object.path == error.object();
    let damaged_record = records.iter().copied().find(is_damaged);
    // The records go last, so that a repair that is cut short finds the stream again.
    let taken: Vec<_> = match damaged_record {
        Some(record) => vec![record],
        None => rest.iter().copied().filter(is_damaged).chain(records.iter().copied()).collect(),
    };
    let is_abandoned = damaged_record.is_none() || records.len() == 1;
    let does = match is_abandoned {
        true => {
            "set the stream aside: its file is written again from the start, and other streams resume"
        }
        false => "set the resume record aside: the stream resumes from the one before",
    };

    let staging = name::unsharded(objects[0].directory());
    let (above, own) = name::split(staging);
    let aside = Aside::in_directory(store, if own == STAGING_DIRECTORY { above } else { staging });
    let findings = vec![finding(store, error)];
    let ways = vec![Way::new(Cost::Nothing, does.into())];
    let mut step = Step::new(full_name(store, staging), findings, ways, consent);
    if is_abandoned && taken.len() < objects.len() {
        step.abandoned = Some(format!("{:016x}", objects[0].name.lineage));
    }
    if step.taken.is_some() {
        taken.iter().try_for_each(|object| aside.take(&object.path, seed))?;
        step.aside.push(full_name(store, &aside.directory));
    }
    Ok(step)
}

/// A stream that is resumed has several segments, and its commit joins them in a copy.
fn room_needed(handle: &Handle) -> u64 {
    if handle.is_sealed() && handle.inherited.is_empty() { 0 } else { handle.length() }
}

fn start_over(
    store: &dyn Store,
    query: &Query,
    Resumable { handle, note }: &Resumable,
    free: u64,
    consent: Consent,
) -> Result<Step> {
    let cause = "a resumed stream is joined in a copy, for which there is no room";
    let error = Error::new(Code::NoSpace, handle.target()).with_cause(cause);
    let error = error.with_values(room_needed(handle), free);
    let does = format!(
        "delete its {} staged bytes, so that the file is written again in one go, which needs no copy",
        handle.length()
    );

    let mut way = Way::new(Cost::Nothing, does);
    // Only a copy keeps a note, and whoever names its target has its source in mind.
    if note.is_empty() || query.location != handle.target() {
        way.cost = Cost::Lose;
        way.loses.push("those bytes, unless their source or producer gives them again".into());
    }
    let subject = full_name(store, handle.target());
    let step = Step::new(subject, vec![finding(store, &error)], vec![way], consent);
    if step.taken.is_some() {
        stream::discard(store, handle)?;
    }
    Ok(step)
}
