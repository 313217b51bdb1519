//! `onceward checkpoint`.

pub mod args;
pub mod place;
mod save;

use crate::checkpoint::{ClaimMode, RollbackPlan, Saved, StoreSummary};
use crate::cli::location::Location;
use crate::cli::output::{Output, bytes};
use crate::cli::pipe::CommandLine;
use crate::cli::reports::{self, exit_for, print, print_findings};
use crate::cli::stores::{Place, Stores};
use crate::report::Finding;
use crate::{Code, Error, Kind, Result};
use args::{Action, CheckpointArgs, Chosen, Mode};
use place::Opened;
use serde_json::json;
use std::ffi::OsStr;
use std::io::{self, Write};

pub fn run(
    args: &CheckpointArgs,
    typed: &CommandLine,
    stores: &Stores,
    output: &Output,
) -> Result<u8> {
    let open = |location| place::open(stores, location, args.root.as_deref(), None);
    choose_rights(args, stores)?;
    match &args.action {
        Action::Save(save_args) => {
            let Opened { place, store, .. } = open(&save_args.store)?;
            print_saved(output, &place, &save::run(&store, save_args, typed)?)
        }
        Action::Load { chosen, blob } => {
            load(&open(&chosen.store)?, chosen, blob.as_deref(), output).map(|()| 0)
        }
        Action::List { location, latest } => {
            list(&stores.place(&Location::parse(location)?)?, *latest, output)
        }
        Action::Delete { chosen, .. } => {
            let Opened { place, store, .. } = open(&chosen.store)?;
            let failures = chosen.id.map_or_else(|| store.delete_all(), |id| store.delete(id))?;
            print(output, &place, &json!({ "failures": failures }), |out| {
                print_findings(out, &place, &failures)
            })?;
            Ok(exit_for(&failures))
        }
        Action::Rollback { chosen, yes, dry_run } => {
            roll_back(&open(&chosen.store)?, chosen, *yes, *dry_run, output)
        }
        Action::Savepoint { chosen, destination } => {
            let (from, to) = (open(&chosen.store)?, place::open(stores, destination, None, None)?);
            let id = from.store.savepoint(chosen.id, &to.store)?;
            print(output, &from.place, &json!({ "id": id }), |out| writeln!(out, "{id}"))
                .map(|()| 0)
        }
        Action::Restore(restore) => {
            let from = place::open(stores, &restore.snapshot, None, None)?;
            let to =
                place::open(stores, &restore.store, args.root.as_deref(), from.home.as_deref())?;
            let mode = match restore.claim_mode {
                Mode::NoClaim => ClaimMode::NoClaim,
                Mode::Claim => ClaimMode::Claim,
                Mode::Legacy => ClaimMode::Legacy,
            };
            print_saved(output, &to.place, &to.store.restore(&from.store, restore.id, mode)?)
        }
    }
}

/// Without `--mode`, what is written is no more open than its store is, or than what it comes from.
fn choose_rights(args: &CheckpointArgs, stores: &Stores) -> Result<()> {
    let (written, copied): (&OsStr, Option<&OsStr>) = match &args.action {
        Action::Load { .. } | Action::List { .. } => return Ok(()),
        Action::Save(save) => (&save.store, None),
        Action::Delete { chosen, .. } | Action::Rollback { chosen, .. } => (&chosen.store, None),
        Action::Savepoint { chosen, destination } => (destination, Some(&chosen.store)),
        Action::Restore(restore) => (&restore.store, Some(&restore.snapshot)),
    };
    let output = Location::parse(written)?.as_directory();
    if let Some(mode) = args.mode {
        return stores.privacy.set(mode, &output);
    }
    let mut sources = Vec::new();
    for store in copied.into_iter().chain([written]) {
        sources.extend(place::newest_manifest(&Location::parse(store)?));
    }
    if let Action::Save(save) = &args.action {
        sources.extend(save::sources(save).map(Into::into));
    }
    sources.iter().for_each(|source| stores.privacy.follow(source, &output));
    Ok(())
}

/// The checkpoint stands whatever cleanup left, so that is only a warning.
fn print_saved(output: &Output, place: &Place, saved: &Saved) -> Result<u8> {
    for failure in &saved.cleanup_failures {
        output.warn(format_args!(
            "cleanup left {:?}: {}. Next: {}",
            failure.object, failure.message, failure.remedy
        ));
    }
    print(output, place, saved, |out| writeln!(out, "{}", saved.id)).map(|()| 0)
}

fn load(
    Opened { place, store, .. }: &Opened,
    chosen: &Chosen,
    blob: Option<&str>,
    output: &Output,
) -> Result<()> {
    let lacks = |what: &str| {
        Error::new(Code::NotFound, &place.once.location_of(&place.name)).with_cause(what)
    };
    let checkpoint = chosen.id.map_or_else(
        || store.latest()?.ok_or_else(|| lacks("it holds no checkpoint")),
        |id| store.load(id),
    )?;
    let mut reader = match blob {
        None => store.read_state(&checkpoint)?,
        Some(name) => store.read_blob(checkpoint.blobs.get(name).ok_or_else(|| {
            lacks(&format!("checkpoint {} has no blob {name:?}", checkpoint.id))
        })?)?,
    };
    print(output, place, &checkpoint, |out| io::copy(&mut reader, out).map(drop))
}

fn list(place: &Place, latest_only: bool, output: &Output) -> Result<u8> {
    let mut stores = place.once.checkpoint_stores(&place.name)?;
    for store in stores.iter_mut().filter(|_| latest_only) {
        store.checkpoints.retain(|checkpoint| Some(checkpoint.id) == store.latest);
    }
    print(output, place, &json!({ "stores": stores }), |out| match stores.is_empty() {
        true => writeln!(
            out,
            "no checkpoint store is at or below {:?}",
            place.once.location_of(&place.name)
        ),
        false => stores.iter().try_for_each(|store| print_store(out, place, store)),
    })?;
    Ok(stores.iter().map(|store| exit_for(&store.findings)).max().unwrap_or_default())
}

pub fn print_store(out: &mut dyn Write, place: &Place, store: &StoreSummary) -> io::Result<()> {
    let kind = if store.savepoint { "savepoint" } else { "checkpoints" };
    let latest = store.latest.map_or("none".into(), |id| id.to_string());
    writeln!(out, "{kind:11} {:?}, latest {latest}", place.once.location_of(&store.directory))?;
    for each in &store.checkpoints {
        let (time, state) = (reports::time(each.saved_ms), bytes(each.state_bytes));
        writeln!(
            out,
            "{:>11} {time}, state {state}, blobs {}, streams {}, files {}",
            each.id, each.blobs, each.streams, each.files
        )?;
    }
    print_findings(out, place, &store.findings)
}

fn print_plan(out: &mut dyn Write, plan: &RollbackPlan) -> io::Result<()> {
    let dropped: Vec<_> = plan.dropped.iter().map(ToString::to_string).collect();
    writeln!(
        out,
        "rollback to {} drops: {}",
        plan.to,
        if dropped.is_empty() { "no checkpoint".into() } else { dropped.join(", ") }
    )?;
    for file in &plan.repeated {
        writeln!(out, "would be repeated: {:?}, {}", file.target, bytes(file.bytes))?;
    }
    for target in &plan.unrecoverable {
        writeln!(out, "published since, so the job cannot recover its stream: {target:?}")?;
    }
    match (plan.complete, plan.repeated.is_empty()) {
        (false, _) => {
            writeln!(out, "other files may be repeated too: a later manifest is damaged or deleted")
        }
        (true, true) => writeln!(out, "no published file would be repeated"),
        (true, false) => Ok(()),
    }
}

fn roll_back(
    Opened { place, store, .. }: &Opened,
    chosen: &Chosen,
    yes: bool,
    dry_run: bool,
    output: &Output,
) -> Result<u8> {
    let plan = store.plan_rollback(chosen.id)?;
    if !output.json {
        output.data(|out| print_plan(out, &plan))?;
    }
    let failures: Vec<Finding> = if yes { store.roll_back(&plan)? } else { Vec::new() };
    print(output, place, &json!({ "plan": plan, "done": yes, "failures": failures }), |out| {
        print_findings(out, place, &failures)
    })?;
    if yes {
        output.say(format_args!("the latest checkpoint is now {}", plan.to));
    } else if !dry_run {
        output.warn("nothing was changed; add --yes to roll back");
        return Ok(Kind::Invalid.exit_code());
    }
    Ok(0)
}
