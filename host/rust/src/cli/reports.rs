//! Printing reports and their findings, and the commands `gc` and `doctor`.

use crate::checkpoint::StoreSummary;
use crate::cli::args::{GcArgs, ReportArgs};
use crate::cli::output::{Output, inert, next_steps};
use crate::location::{Location, Place, Stores};
use crate::quantity::bytes;
use crate::report::{Finding, Grade, Impact, Verdict};
use crate::{Code, Kind, Result};
use serde::Serialize;
use std::io::{self, Write};
use std::time::{Duration, UNIX_EPOCH};

/// Prints a report as JSON, with the root that its names start from, or else as `text` does.
pub fn print(
    output: &Output,
    place: &Place,
    report: &impl Serialize,
    text: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    #[derive(Serialize)]
    struct Rooted<'a, T> {
        root: &'a str,
        #[serde(flatten)]
        report: T,
    }
    let root = Some(place.once.store().location()).filter(|root| !root.is_empty()).unwrap_or(".");
    if output.json { output.print_json(&Rooted { root, report }) } else { output.data(text) }
}

/// Gives each finding the commands for its remedy.
pub fn advise(output: &Output, place: &Place, findings: &mut [Finding]) {
    for finding in findings {
        output.adviser.advise(finding, &place.full_name(&finding.object));
    }
}

/// The same, for those of a checkpoint store.
pub fn advise_store(output: &Output, place: &Place, store: &mut StoreSummary) {
    for finding in &mut store.findings {
        output.adviser.advise_in(finding, &place.full_name(&finding.object), store.savepoint);
    }
}

pub fn print_findings(out: &mut dyn Write, place: &Place, findings: &[Finding]) -> io::Result<()> {
    for finding in findings {
        let object = place.full_name(&finding.object);
        writeln!(out, "{} ({}): {object:?}", finding.kind, finding.code)?;
        writeln!(out, "  {}", inert(&finding.message))?;
        if let Some(impact) = &finding.impact {
            print_impact(out, place, impact)?;
        }
        next_steps(finding).iter().try_for_each(|line| writeln!(out, "  {}", inert(line)))?;
    }
    Ok(())
}

fn print_impact(out: &mut dyn Write, place: &Place, impact: &Impact) -> io::Result<()> {
    if let Some(operator) = &impact.operator {
        writeln!(out, "  Operator: {operator:?}")?;
    }
    if let Some((newest, older)) = impact.snapshots.split_first() {
        write!(out, "  Snapshot: {:?}", place.full_name(newest))?;
        if !older.is_empty() {
            write!(out, ", and {} more", older.len())?;
        }
        writeln!(out)?;
    }
    match &impact.engine_says {
        Some(words) => writeln!(out, "  The job's log: {}", inert(words)),
        None => Ok(()),
    }
}

pub fn time(milliseconds: Option<u64>) -> String {
    // The formatter fails past the year 9999.
    let known = milliseconds
        .filter(|time| *time < 253_402_300_800_000)
        .map(|time| UNIX_EPOCH + Duration::from_millis(time));
    known.map_or("an unknown time".into(), |time| {
        humantime::format_rfc3339_seconds(time).to_string()
    })
}

pub fn gc(args: &GcArgs, stores: &Stores, output: &Output) -> Result<u8> {
    let place = stores.place(&Location::parse_flinks(&args.report.location)?)?;
    let mut query = place.query();
    query.dry_run = args.dry_run;
    query.lineage = args.lineage;
    query.maps.clone_from(&args.maps.map);
    query.snapshots.clone_from(&args.snapshots);
    if let Some(age) = args.older_than {
        query.abandon_older_than(age, crate::now());
    }
    let mut report = place.once.gc(&query)?;
    advise(output, &place, &mut report.failures);
    print(output, &place, &report, |out| {
        for entry in &report.objects {
            let verdict = match entry.verdict {
                Verdict::Dead if entry.deleted => "deleted",
                Verdict::Dead => "dead",
                Verdict::Live => "live",
                Verdict::Unreferenced => "unused",
                _ => "foreign",
            };
            let object = place.full_name(&entry.object);
            write!(out, "{verdict:8} {:>12} {object:?}", entry.bytes)?;
            if let Some(modified) = entry.modified_ms {
                let age = crate::now().saturating_sub(Duration::from_millis(modified));
                write!(out, ", {} old", rounded(age))?;
            }
            writeln!(out, ": {}", inert(&entry.reason))?;
        }
        if report.unreferenced_files > 0 {
            writeln!(
                out,
                "files that these snapshots do not use, and that were not deleted: {} ({})",
                report.unreferenced_files,
                bytes(report.unreferenced_bytes)
            )?;
        }
        print_findings(out, &place, &report.failures)?;
        if report.billed_bytes > 0 {
            writeln!(
                out,
                "old versions still billed: {}; expire them with a lifecycle rule",
                bytes(report.billed_bytes)
            )?;
        }
        match report.dry_run {
            true => writeln!(out, "would free {}", bytes(report.dead_bytes)),
            false => writeln!(out, "freed {}", bytes(report.freed_bytes)),
        }
    })?;
    Ok(exit_for(&report.failures))
}

/// In its largest unit, as `--older-than` takes it.
pub fn rounded(age: Duration) -> String {
    let units = [(86_400, "d"), (3600, "h"), (60, "m")];
    let (seconds, unit) =
        units.into_iter().find(|unit| age.as_secs() >= unit.0).unwrap_or((1, "s"));
    format!("{}{unit}", age.as_secs() / seconds)
}

/// The exit code of the first finding.
pub fn exit_for(findings: &[Finding]) -> u8 {
    findings
        .first()
        .and_then(|finding| Code::from_name(&finding.code))
        .map_or(0, |code| code.kind().exit_code())
}

pub fn doctor(args: &ReportArgs, stores: &Stores, output: &Output) -> Result<u8> {
    let (location, place, diagnosis) = stores.doctor(&Location::parse(&args.location)?)?;
    print(output, &place, &diagnosis, |out| {
        for check in &diagnosis.checks {
            let grade = match check.grade {
                Grade::Ok => "ok",
                Grade::Warning => "warning",
                _ => "FAILED",
            };
            writeln!(
                out,
                "{}",
                format!("{:24} {grade:8} {}", check.name, inert(&check.detail)).trim_end()
            )?;
            if !check.remedy.is_empty() {
                writeln!(out, "{:33} Next: {}", "", check.remedy)?;
            }
        }
        writeln!(
            out,
            "{location:?} {} keep the guarantees",
            if diagnosis.is_sound() { "can" } else { "cannot" }
        )
    })?;
    Ok(if diagnosis.is_sound() { 0 } else { Kind::Refused.exit_code() })
}
