//! `status --check`: one verdict, for cron or a monitor.

use super::args::StatusArgs;
use super::output::Output;
use super::reports::{print, print_findings, rounded};
use super::status::location_of_state;
use super::verify;
use crate::location::{Location, Stores};
use crate::report::{Finding, Status};
use crate::ship::staleness::{Verdict, judge};
use crate::{Code, Kind, Result};
use serde::Serialize;
use std::io::{self, Write};
use std::time::Duration;

#[derive(Serialize)]
struct Report {
    ok: bool,
    sinks: Vec<Verdict>,
    findings: Vec<Finding>,
}

pub fn run(args: &StatusArgs, stores: &Stores, output: &Output) -> Result<u8> {
    let state = location_of_state(args)?;
    let (status, sinks) = judge(&stores.place(&state)?, args.stale_after)?;
    if status == Status::default() {
        let cause = "it is no file, and has no sink's state, checkpoint or unfinished stream; \
                     a sink that was given --state needs that here too";
        return Err(state.error(Code::NotFound, cause));
    }

    let place = stores.place(&Location::parse(&args.report.location)?)?;
    let findings = verify::check(&place, place.query(), &args.state, output)?.findings;
    let exit = match sinks.iter().any(|sink| sink.stale.is_some()) {
        _ if !findings.is_empty() => Kind::Damaged.exit_code(),
        true => Kind::Unavailable.exit_code(),
        false => 0,
    };

    let report = Report { ok: exit == 0, sinks, findings };
    print(output, &place, &report, |out| {
        print_findings(out, &place, &report.findings)?;
        report.sinks.iter().try_for_each(|sink| print_sink(out, sink))?;
        let stale = report.sinks.iter().filter(|sink| sink.stale.is_some()).count();
        writeln!(
            out,
            "{}; findings: {}; stale sinks: {stale} of {}",
            if report.ok { "ok" } else { "NOT OK" },
            report.findings.len(),
            report.sinks.len()
        )
    })?;
    Ok(exit)
}

fn print_sink(out: &mut dyn Write, sink: &Verdict) -> io::Result<()> {
    let Some(why) = sink.stale else { return Ok(()) };
    let age = rounded(Duration::from_secs(sink.checkpoint_age_seconds.unwrap_or_default()));
    writeln!(out, "stale: {:?}", sink.state)?;
    writeln!(out, "  its latest checkpoint is {age} old, and {why}")?;
    writeln!(out, "  Next: start the sink; if it runs, its log says what it waits for")
}
