//! Damaged checkpoints: a manifest is restored from its spare, and what has none is given up.

use super::aside::Aside;
use super::plan::{Consent, Cost, Step, Way};
use super::sinks;
use super::subject::{Subject, full_name};
use crate::checkpoint::{self, CheckpointId, Directory, RollbackPlan, check};
use crate::format::layout::{self, Stored};
use crate::format::name;
use crate::report::{StoreHealth, Verification};
use crate::{Code, Error, Kind, Result};
use alloc::string::{String, ToString};
use alloc::{format, vec, vec::Vec};

/// The newest manifest or that of the latest checkpoint, if it is damaged.
fn damaged_manifest(subject: &Subject<'_>) -> Result<Option<(CheckpointId, Error)>> {
    let mut next = subject.newest;
    while let Some(id) = next {
        match subject.directory.manifest(id) {
            Ok(manifest) => next = manifest.index.retained.last().copied().filter(|it| *it < id),
            Err(error) if error.kind() == Kind::Damaged => return Ok(Some((id, error))),
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}

pub(super) fn restore_manifest(subject: &mut Subject<'_>) -> Result<Option<Step>> {
    let directory = subject.directory;
    let Some((id, error)) = damaged_manifest(subject)? else { return Ok(None) };
    let Some(bytes) = directory.spare(id)? else { return Ok(None) };

    let errors = [error];
    let way = Way::new(Cost::Nothing, format!("restore manifest {id} from its spare copy"));
    let mut step = subject.step(&errors, vec![way])?;
    if step.taken.is_some() {
        subject.keep_damaged(&errors, &mut step)?;
        let name = directory.name(Stored::Manifest(id));
        if errors[0].code() == Code::Missing {
            directory.create(&name, &bytes)?;
        } else {
            let aside = Aside::in_directory(directory.store, directory.path);
            aside.replace(&name, &bytes, &mut subject.seed)?;
        }
    }
    Ok(Some(step))
}

/// For all other damage to a store.
pub(super) fn give_up_damaged(subject: &mut Subject<'_>) -> Result<Option<Step>> {
    let report = &mut Verification::default();
    let (health, mut errors) = check::verify(subject.directory, subject.output, false, report)?;
    if let Some(error) = errors.iter().find(|error| error.code() == Code::LaterVersion) {
        return Err(error.clone());
    }
    // Bytes that cannot be read may be sound, and must not cost their checkpoint.
    let is_unread = |error: &&Error| !matches!(error.kind(), Kind::Damaged | Kind::Conflict);
    if let Some(error) = errors.iter().find(is_unread) {
        return Err(error.clone());
    }
    errors.retain(|error| error.kind() == Kind::Damaged);
    if errors.is_empty() {
        return Ok(None);
    }
    // The steps before this one may have read what a live writer was retiring.
    subject.require_unchanged()?;

    let step = match health.newest_sound {
        _ if health.savepoint => subject.step(&errors, Vec::new())?,
        _ if health.resumable => drop_older(subject, &health, &errors)?,
        Some(to) => roll_back(subject, to, &errors)?,
        None if subject.sink_names().is_some() => sinks::start_over(subject, &errors)?,
        None => delete_all(subject, &errors)?,
    };
    Ok(Some(step))
}

fn listed(ids: &[CheckpointId]) -> String {
    ids.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

fn drop_older(subject: &mut Subject<'_>, health: &StoreHealth, errors: &[Error]) -> Result<Step> {
    let damaged = health.checkpoints.iter().filter(|checkpoint| !checkpoint.sound);
    let ids: Vec<_> = damaged.map(|checkpoint| checkpoint.id).collect();
    let does = format!("drop older checkpoints that the job does not need: {}", listed(&ids));
    let mut step = subject.step(errors, vec![Way::new(Cost::Nothing, does)])?;
    if step.taken.is_some() {
        subject.keep_damaged(errors, &mut step)?;
        let Directory { store, path } = subject.directory;
        for id in ids {
            match checkpoint::delete(store, path, Some(id), subject.seed.fork()) {
                // A live writer has retired it.
                Err(error) if error.code() == Code::NotFound => {}
                deleted => drop(deleted?),
            }
        }
    }
    Ok(step)
}

fn roll_back(subject: &mut Subject<'_>, to: CheckpointId, errors: &[Error]) -> Result<Step> {
    let Directory { store, path } = subject.directory;
    let plan = checkpoint::plan_rollback(store, path, Some(to))?;
    let mut ways = vec![way_back(subject, &plan)];
    // Only its ledger is damaged, so it can keep its open files.
    if let Some((_, saved)) = sinks::readable(subject)? {
        if subject.consent == Consent::Accept(Cost::Repeat) {
            return sinks::start_over(subject, errors);
        }
        ways[0].cost = Cost::Lose;
        ways.insert(0, sinks::way_from_start(&sinks::kept_files(&saved.state)));
    }
    let mut step = subject.step(errors, ways)?;
    if step.taken.is_some() {
        subject.keep_damaged(errors, &mut step)?;
        if subject.sink_names().is_some() {
            sinks::keep_staged(subject, &mut step)?;
        }
        checkpoint::roll_back(store, path, plan.from, to, subject.seed.fork())?;
    }
    Ok(step)
}

fn way_back(subject: &Subject<'_>, plan: &RollbackPlan) -> Way {
    let RollbackPlan { to, dropped, .. } = plan;
    let does = format!("go back to checkpoint {to}, from which the job does its work again");
    let mut way = Way::new(Cost::Repeat, does);
    if !dropped.is_empty() {
        way.does.push(format!("drop the later checkpoints: {}", listed(dropped)));
    }

    let named = |target: &str| full_name(subject.files_store(), target);
    for file in &plan.repeated {
        way.repeats.push(format!("what {:?} has, or a part of it", named(&file.target)));
    }
    for target in &plan.unrecoverable {
        way.repeats.push(format!("what {:?} got after that checkpoint", named(target)));
    }
    if !plan.complete {
        way.repeats.push(format!("all files published since checkpoint {to}, if there are any"));
    }

    // Nothing that can be read says what the job has taken in since.
    way.loses.push(
        "what it has taken in since then, unless its source or producer still gives that".into(),
    );
    if way.repeats.is_empty() {
        way.cost = Cost::Lose;
    }
    way
}

fn delete_all(subject: &mut Subject<'_>, errors: &[Error]) -> Result<Step> {
    let mut way = Way::new(Cost::Lose, "delete all checkpoints, since none is sound".into());
    way.loses.push("the job's state, so that it starts from nothing".into());
    way.repeats.push("all that the job has published".into());
    let mut step = subject.step(errors, vec![way])?;
    if step.taken.is_some() {
        let Directory { store, path } = subject.directory;
        for area in [layout::MANIFESTS, layout::BLOBS, layout::STAGED] {
            subject.keep_area(store, &name::join(path, area), &mut step)?;
        }
        checkpoint::delete(store, path, None, subject.seed.fork())?;
    }
    Ok(step)
}
