//! `status`, `verify`, `gc` and `doctor`: asking the core, and printing its answer.

use crate::cli::args::{GcArgs, ReportArgs, VerifyArgs};
use crate::cli::output::{Output, inert};
use crate::location::{Location, Place, Stores};
use crate::quantity::bytes;
use crate::report::{Finding, Grade, Verdict};
use crate::ship::status::SourceStatus;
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

pub fn print_findings(out: &mut dyn Write, place: &Place, findings: &[Finding]) -> io::Result<()> {
    findings.iter().try_for_each(|finding| {
        writeln!(
            out,
            "{} ({}): {:?}",
            finding.kind,
            finding.code,
            place.once.location_of(&finding.object)
        )?;
        writeln!(out, "  {}\n  Next: {}", inert(&finding.message), finding.remedy)
    })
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

pub fn status(args: &ReportArgs, stores: &Stores, output: &Output) -> Result<u8> {
    let location = Location::parse(&args.location)?;
    let place = stores.place(&location)?;
    let status = place.once.status(&place.query())?;
    let sources: Vec<_> =
        status.sinks.iter().map(|sink| SourceStatus::of(&place.once, sink)).collect();
    let mut report = serde_json::json!(status);
    for (at, source) in sources.iter().enumerate() {
        report["sinks"][at]["source"] = serde_json::json!(source);
    }
    print(output, &place, &report, |out| {
        match status.published_bytes {
            Some(size) => writeln!(out, "published   {location:?}, {}", bytes(size))?,
            None if status == Default::default() => {
                writeln!(
                    out,
                    "{location:?} is no file, and has no unfinished stream or checkpoint"
                )?;
                writeln!(out, "A directory's published files are not listed.")?;
                writeln!(
                    out,
                    "A job's open files are shown with the directory of its checkpoints."
                )?;
            }
            None => {}
        }
        for stream in &status.streams {
            let state = if stream.sealed { "sealed" } else { "unfinished" };
            match (&stream.target, stream.durable_bytes) {
                (Some(target), Some(durable)) => writeln!(
                    out,
                    "{state:11} {:?}, {} durable",
                    place.once.location_of(target),
                    bytes(durable)
                )?,
                _ if stream.flink => writeln!(
                    out,
                    "{state:11} a stream that a checkpoint or savepoint of Flink may need, in {:?}",
                    place.once.location_of(&stream.staging)
                )?,
                _ => writeln!(
                    out,
                    "{state:11} a stream with no resume record, in {:?}",
                    place.once.location_of(&stream.staging)
                )?,
            }
            writeln!(
                out,
                "{:11} lineage {}, {} staged, last written {}",
                "",
                stream.lineage,
                bytes(stream.staged_bytes),
                time(stream.modified_ms)
            )?;
        }
        for store in &status.stores {
            match status.sinks.iter().zip(&sources).find(|(sink, _)| sink.state == store.directory)
            {
                Some((sink, source)) => {
                    crate::cli::sink::status::print(out, &place, sink, source.as_ref())?;
                    print_findings(out, &place, &store.findings)?;
                }
                None => crate::cli::checkpoint::print_store(out, &place, store)?,
            }
        }
        print_findings(out, &place, &status.findings)
    })?;
    Ok(0)
}

pub fn verify(args: &VerifyArgs, stores: &Stores, output: &Output) -> Result<u8> {
    let place = stores.place(&Location::parse(&args.report.location)?)?;
    let mut query = place.query();
    query.details = args.details;
    let report = place.once.verify(&query)?;
    print(output, &place, &report, |out| {
        print_findings(out, &place, &report.findings)?;
        for store in &report.stores {
            let sound = store.checkpoints.iter().filter(|checkpoint| checkpoint.sound).count();
            let newest = store.newest_sound.map_or("none".into(), |id| id.to_string());
            let location = place.once.location_of(&store.directory);
            writeln!(
                out,
                "{location:?}: {sound} of {} checkpoints are sound; newest sound: {newest}",
                store.checkpoints.len()
            )?;
        }
        if report.streams_unchecked > 0 {
            writeln!(
                out,
                "streams not checked, for lack of a resume record or of their job's root: {}",
                report.streams_unchecked
            )?;
        }
        writeln!(out, "Files that are already published are not checked.")?;
        let (findings, streams) = (report.findings.len(), report.streams_checked);
        writeln!(
            out,
            "findings: {findings}; streams checked: {streams}; read and found sound: {}",
            bytes(report.sound_bytes)
        )
    })?;
    Ok(if report.findings.is_empty() { 0 } else { Kind::Damaged.exit_code() })
}

pub fn gc(args: &GcArgs, stores: &Stores, output: &Output) -> Result<u8> {
    let place = stores.place(&Location::parse(&args.report.location)?)?;
    let mut query = place.query();
    query.dry_run = args.dry_run;
    query.lineage = args.lineage;
    if let Some(age) = args.older_than {
        query.abandon_older_than(age, crate::now());
    }
    let report = place.once.gc(&query)?;
    print(output, &place, &report, |out| {
        for entry in &report.objects {
            let verdict = match entry.verdict {
                Verdict::Dead if entry.deleted => "deleted",
                Verdict::Dead => "dead",
                Verdict::Live => "live",
                _ => "foreign",
            };
            writeln!(
                out,
                "{verdict:8} {:>12} {:?}: {}",
                entry.bytes,
                place.once.location_of(&entry.object),
                entry.reason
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
