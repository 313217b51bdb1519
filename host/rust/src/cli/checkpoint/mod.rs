//! `onceward checkpoint`.

pub mod args;

use crate::checkpoint::{ClaimMode, JobOptions, RollbackPlan, Saved, StoreSummary};
use crate::cli::output::Output;
use crate::cli::remedy::Offer;
use crate::cli::reports::{self, advise, advise_store, exit_for, print, print_findings};
use crate::cli::typed::CommandLine;
use crate::copy::state::{Save, StateSource};
use crate::location::checkpoints::{Opened, Opener, Writing};
use crate::location::{Location, Place, Stores};
use crate::quantity::bytes;
use crate::report::Finding;
use crate::{Code, Error, Kind, Result};
use args::{Action, CheckpointArgs, Chosen, Mode, SaveArgs};
use serde_json::json;
use std::io::{self, Write};
use std::path::Path;

pub fn run(
    args: &CheckpointArgs,
    typed: &CommandLine,
    stores: &Stores,
    output: &Output,
) -> Result<u8> {
    let opener = Opener::new(stores);
    if let Some(writing) = writing(&args.action, typed) {
        opener.choose_rights(&writing, args.mode)?;
    }
    let root = args.root.as_deref();
    let open = |location| opener.open(location, root, None);

    match &args.action {
        Action::Save(save_args) => {
            let Opened { place, store, .. } = open(&save_args.store)?;
            let saved = save(save_args, typed).run(&store, &save_args.store.to_string_lossy())?;
            print_saved(output, &place, &saved)
        }
        Action::Load { chosen, blob } => {
            load(&open(&chosen.store)?, chosen, blob.as_deref(), output).map(|()| 0)
        }
        Action::List { location, latest } => {
            list(&stores.place(&Location::parse(location)?)?, *latest, output)
        }
        Action::Delete { chosen, yes, .. } => {
            let opened = open(&chosen.store)?;
            if chosen.id.is_none() && opened.is_state_of_sink() {
                output.warn(
                    "this is a sink's state: without it, the sink will ship everything again, and drop its open files",
                );
                if !yes {
                    return Ok(ask_for_yes(output, "to delete it all the same"));
                }
            }
            let Opened { place, store, .. } = opened;
            let mut failures =
                chosen.id.map_or_else(|| store.delete_all(), |id| store.delete(id))?;
            advise(output, &place, &mut failures);
            print(output, &place, &json!({ "failures": failures }), |out| {
                print_findings(out, &place, &failures)
            })?;
            Ok(exit_for(&failures))
        }
        Action::Rollback { chosen, yes, dry_run } => {
            roll_back(&open(&chosen.store)?, chosen, *yes, *dry_run, output)
        }
        Action::Savepoint { chosen, destination } => {
            let from = open(&chosen.store)?;
            let to = opener.open(destination, None, None)?;
            let id = from.store.savepoint(chosen.id, &to.store)?;
            print(output, &from.place, &json!({ "id": id }), |out| writeln!(out, "{id}"))?;
            Ok(0)
        }
        Action::Restore(restore) => {
            let from = opener.open(&restore.snapshot, None, None)?;
            let to = opener.open(&restore.store, root, from.home.as_deref())?;
            let mode = match restore.claim_mode {
                Mode::NoClaim => ClaimMode::NoClaim,
                Mode::Claim => ClaimMode::Claim,
                Mode::Legacy => ClaimMode::Legacy,
            };
            print_saved(output, &to.place, &to.store.restore(&from.store, restore.id, mode)?)
        }
    }
}

/// `None` for an action that only reads.
fn writing<'a>(action: &'a Action, typed: &CommandLine) -> Option<Writing<'a>> {
    let mut files = Vec::new();
    let (store, copied_store) = match action {
        Action::Load { .. } | Action::List { .. } => return None,
        Action::Save(args) => {
            files = save(args, typed).sources();
            (&args.store, None)
        }
        Action::Delete { chosen, .. } | Action::Rollback { chosen, .. } => (&chosen.store, None),
        Action::Savepoint { chosen, destination } => (destination, Some(&*chosen.store)),
        Action::Restore(restore) => (&restore.store, Some(&*restore.snapshot)),
    };
    Some(Writing { store, copied_store, files })
}

fn save<'a>(args: &'a SaveArgs, typed: &CommandLine) -> Save<'a> {
    let file = args.file.as_deref().unwrap_or(Path::new("-"));
    let state = match &args.state {
        Some(text) => StateSource::Text(text.as_encoded_bytes()),
        None if file != Path::new("-") => StateSource::File(file),
        None if args.command.is_empty() => StateSource::Stdin,
        None => StateSource::Command(&args.command),
    };
    let typed = typed.without(file);
    let mut options = JobOptions::new().assume_published(args.assume_published);
    options.retain = args.retain;
    options.defer_cleanup = true;
    Save {
        state,
        blobs: &args.blob,
        shared_blobs: &args.share,
        expect_size: args.expect_size,
        trust_pipe: args.trust_pipe,
        suggestion: format!("{}` or `{}", typed.with("-- COMMAND"), typed.with("--state TEXT")),
        options,
    }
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
    if latest_only {
        for store in &mut stores {
            store.checkpoints.retain(|checkpoint| Some(checkpoint.id) == store.latest);
        }
    }
    stores.iter_mut().for_each(|store| advise_store(output, place, store));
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
        let time = reports::time(each.saved_ms);
        let state = bytes(each.state_bytes);
        writeln!(
            out,
            "{:>11} {time}, state {state}, blobs {}, streams {}, files {}",
            each.id, each.blobs, each.streams, each.files
        )?;
    }
    for file in &store.open {
        writeln!(out, "{:11} {:?}, {} durable", "open", file.target, bytes(file.bytes))?;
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
        return Ok(ask_for_yes(output, "to roll back"));
    }
    Ok(0)
}

/// Gives the exit code.
fn ask_for_yes(output: &Output, purpose: &str) -> u8 {
    let command = output.adviser.commands.again(&["--yes"]).unwrap_or_default();
    output.warn(Offer::new(&format!("nothing was changed; {purpose}"), command));
    Kind::Invalid.exit_code()
}
