//! `status --check`: one verdict, for cron or a monitor.

use super::args::StatusArgs;
use super::output::Output;
use super::reports::{print, print_findings, rounded};
use super::status::location_of_state;
use super::verify;
use crate::location::{Location, Stores};
use crate::report::{Finding, Status, StoreHealth, Verification};
use crate::ship::staleness::{Verdict, judge};
use crate::sink::SinkStatus;
use crate::{Code, Error, Kind, Result};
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

    let location = Location::parse(&args.report.location)?;
    let place = stores.place(&location)?;
    let mut query = place.query();
    query.state = verify::state_of(&location, &args.state, stores)?;
    let Verification { findings, stores: checked, .. } = verify::check(&place, &query, output)?;
    let is_unseen = |sink: &SinkStatus| {
        let is_half = |it: &StoreHealth| it.directory == sink.state && it.lacks_output();
        !sink.open.is_empty() && args.state.state.is_none() && checked.iter().any(is_half)
    };
    if let Some(sink) = status.sinks.iter().find(|sink| is_unseen(sink)) {
        let cause = "this sink's open files are elsewhere; give its directory, and this as --state";
        return Err(Error::new(Code::NotFound, &place.full_name(&sink.state)).with_cause(cause));
    }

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
