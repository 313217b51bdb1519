//! `verify`: what is wrong, what would restore, and what was checked.

use super::args::{StateArgs, VerifyArgs};
use super::output::{Output, inert};
use super::remedy::{Commands, Offer};
use super::reports::{print, print_findings};
use crate::location::{Location, Place, Stores, address};
use crate::quantity::bytes;
use crate::report::{
    Engine, Finding, JobHealth, Outlook, Query, SnapshotHealth, Stateless, StoreHealth,
    Verification,
};
use crate::ship::status::confirm_output;
use crate::{Code, Kind, Result};
use std::io::{self, Write};

pub fn run(args: &VerifyArgs, stores: &Stores, output: &Output) -> Result<u8> {
    let location = Location::parse_flinks(&args.report.location)?;
    let place = stores.place(&location)?;
    let mut query = place.query();
    query.details = args.details;
    query.maps.clone_from(&args.maps.map);
    query.state = state_of(&location, &args.state, stores)?;
    let report = check(&place, &query, output)?;

    print(output, &place, &report, |out| {
        print_findings(out, &place, &report.findings)?;
        print_stores(out, &place, &report)?;
        for stateless in &report.stateless {
            print_stateless(out, &place, stateless, &output.adviser.commands)?;
        }
        print_jobs(out, &place, &report.jobs)?;
        print_summary(out, &location, &report)
    })?;
    Ok(exit_code(&report.findings))
}

/// The address of `--state`, if that goes with the location.
pub fn state_of(location: &Location, args: &StateArgs, stores: &Stores) -> Result<Option<String>> {
    let Some(state) = &args.state else { return Ok(None) };
    let state = Location::parse(state)?;
    confirm_output(location, stores, &state)?;
    address(&state).map(Some)
}

/// Its findings have the commands for their remedies.
pub fn check(place: &Place, query: &Query, output: &Output) -> Result<Verification> {
    let mut report = place.once.verify(query)?;
    for finding in &mut report.findings {
        let has_it = |store: &&StoreHealth| {
            store.directory.is_empty()
                || finding.object.starts_with(&format!("{}/", store.directory))
        };
        let store = report.stores.iter().filter(has_it).max_by_key(|store| store.directory.len());
        let is_in_savepoint = store.is_some_and(|store| store.savepoint);
        output.adviser.advise_in(finding, &place.full_name(&finding.object), is_in_savepoint);
    }
    Ok(report)
}

/// A snapshot that is only unsupported is not damaged, and not known to be sound either.
fn exit_code(findings: &[Finding]) -> u8 {
    let is_unsupported =
        |finding: &Finding| finding.impact.is_some() && finding.code == Code::Unsupported.as_str();
    match findings {
        [] => 0,
        _ if findings.iter().all(is_unsupported) => Kind::Refused.exit_code(),
        _ => Kind::Damaged.exit_code(),
    }
}

fn print_stores(out: &mut dyn Write, place: &Place, report: &Verification) -> io::Result<()> {
    for store in &report.stores {
        let sound = store.checkpoints.iter().filter(|checkpoint| checkpoint.sound).count();
        let newest = store.newest_sound.map_or("none".into(), |id| id.to_string());
        let location = place.full_name(&store.directory);
        writeln!(
            out,
            "{location:?}: {sound} of {} checkpoints are sound; newest sound: {newest}",
            store.checkpoints.len()
        )?;
        if store.lacks_output() {
            writeln!(
                out,
                "  This sink's files are elsewhere. To check them, verify its directory, with this as --state."
            )?;
        }
    }
    Ok(())
}

fn print_stateless(
    out: &mut dyn Write,
    place: &Place,
    stateless: &Stateless,
    commands: &Commands,
) -> io::Result<()> {
    let directory = place.full_name(&stateless.directory);
    let Some(name) = stateless.sink.as_ref().filter(|_| !stateless.apart) else {
        return writeln!(
            out,
            "{directory:?}: a sink that writes here keeps its state elsewhere. To check its open files, give its --state. \
             If that is lost, nothing needs its .onceward-staging-* any more."
        );
    };
    let sink = if name.is_empty() { "a sink".into() } else { format!("the sink {name:?}") };
    writeln!(
        out,
        "{directory:?}: it has files of {sink}, and not its state. If that is elsewhere, give its --state."
    )?;
    writeln!(
        out,
        "  {}",
        Offer::new("If it is lost, to see the way out", commands.plan_for_sink(name))
    )
}

fn print_jobs(out: &mut dyn Write, place: &Place, jobs: &[JobHealth]) -> io::Result<()> {
    for job in jobs {
        let directory = place.full_name(&job.directory);
        match (job.engine, job.pipeline) {
            (Engine::Flink, _) => writeln!(out, "Flink's snapshots in {directory:?}")?,
            (_, Some(pipeline)) => {
                writeln!(out, "SeaTunnel's checkpoints of pipeline {pipeline} in {directory:?}")?
            }
            (_, None) => writeln!(out, "SeaTunnel's files of no pipeline in {directory:?}")?,
        }
        for snapshot in &job.snapshots {
            print_snapshot(out, place, job.engine, snapshot)?;
        }
        match &job.newest_sound {
            Some(object) => writeln!(out, "  newest sound: {:?}", place.full_name(object))?,
            None if job.snapshots.is_empty() => writeln!(
                out,
                "  it has none: the job has ended or just begun, or they were deleted"
            )?,
            None => writeln!(out, "  newest sound: none")?,
        }
    }

    let mut snapshots = jobs.iter().flat_map(|job| &job.snapshots);
    if snapshots.any(|snapshot| snapshot.outlook == Outlook::Unproven) {
        writeln!(out, "Where a directory is somewhere else now, say so with --map FROM=TO.")?;
    }
    let mut blind_spots: Vec<_> = jobs.iter().map(|job| &job.blind_spots).collect();
    blind_spots.dedup();
    blind_spots.iter().try_for_each(|words| writeln!(out, "{words}"))
}

fn print_snapshot(
    out: &mut dyn Write,
    place: &Place,
    engine: Engine,
    snapshot: &SnapshotHealth,
) -> io::Result<()> {
    let outlook = match snapshot.outlook {
        Outlook::Restores => "will restore",
        Outlook::Unproven => "nothing is wrong, but not all could be checked",
        Outlook::Leaked => "leaked",
        Outlook::Loses => "will restore, and LOSES or repeats data in silence",
        Outlook::Superseded => "superseded: it will not restore, but is not damaged",
        Outlook::Unsupported => "cannot be read here",
        Outlook::Unfinished => "unfinished",
        _ => "will NOT restore",
    };
    let name = place.full_name(&snapshot.object);
    write!(
        out,
        "  {:?}: {outlook}",
        name.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
    )?;

    let SnapshotHealth { findings, state_files, sink_files, .. } = snapshot;
    if engine == Engine::Flink && snapshot.outlook != Outlook::Unfinished {
        write!(
            out,
            " (findings: {findings}; state files: {state_files}; sink files: {sink_files})"
        )?;
    }
    writeln!(out)?;
    for note in &snapshot.notes {
        writeln!(out, "    {}", inert(note))?;
    }
    Ok(())
}

fn print_summary(
    out: &mut dyn Write,
    location: &Location,
    report: &Verification,
) -> io::Result<()> {
    if !report.is_of_anything() {
        writeln!(
            out,
            "Nothing was checked: {location:?} has no unfinished stream, and no checkpoint of onceward's, \
             Flink's or SeaTunnel's. Links in it are not followed."
        )?;
    }
    if report.streams_unchecked > 0 {
        writeln!(
            out,
            "streams not checked, for lack of a resume record, of their job's root or of Flink's snapshot: {}",
            report.streams_unchecked
        )?;
    }
    writeln!(
        out,
        "Files that are already published are not checked: they carry nothing to check."
    )?;

    let snapshots = report.jobs.iter().flat_map(|job| &job.snapshots);
    let snapshots = snapshots.filter(|snapshot| snapshot.outlook != Outlook::Unfinished).count();
    let ours: usize = report.stores.iter().map(|store| store.checkpoints.len()).sum();
    writeln!(
        out,
        "findings: {}; streams checked: {}; read and found sound: {}; checkpoints checked: {}",
        report.findings.len(),
        report.streams_checked,
        bytes(report.sound_bytes),
        ours + snapshots
    )
}
