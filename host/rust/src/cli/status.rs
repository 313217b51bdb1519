//! `status`: what is durable, pending and published.

use super::args::StatusArgs;
use super::output::Output;
use super::reports::{advise, advise_store, print, print_findings, time};
use crate::Result;
use crate::location::{Location, Place, Stores};
use crate::quantity::bytes;
use crate::report::{Status, StreamStatus};
use crate::ship::status::SourceStatus;
use crate::sink::SinkStatus;
use serde::Serialize;
use serde_json::Value;
use std::io::{self, Write};

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    rest: Value,
    sinks: Vec<Sink<'a>>,
}

#[derive(Serialize)]
struct Sink<'a> {
    #[serde(flatten)]
    status: &'a SinkStatus,
    source: Option<SourceStatus>,
}

/// Where the checkpoints are that the arguments ask about.
pub fn location_of_state(args: &StatusArgs) -> Result<Location> {
    Location::parse(args.state.state.as_ref().unwrap_or(&args.report.location))
}

pub fn run(args: &StatusArgs, stores: &Stores, output: &Output) -> Result<u8> {
    let location = location_of_state(args)?;
    let place = stores.place(&location)?;
    let mut status = place.once.status(&place.query())?;
    advise(output, &place, &mut status.findings);
    status.stores.iter_mut().for_each(|store| advise_store(output, &place, store));

    let with_source = |status| Sink { status, source: SourceStatus::of(&place.once, status) };
    let mut report = Report {
        rest: serde_json::json!(status),
        sinks: status.sinks.iter().map(with_source).collect(),
    };
    report.rest.as_object_mut().map(|fields| fields.remove("sinks"));

    print(output, &place, &report, |out| {
        print_location(out, &location, &status)?;
        status.streams.iter().try_for_each(|stream| print_stream(out, &place, stream))?;
        for store in &status.stores {
            match report.sinks.iter().find(|sink| sink.status.state == store.directory) {
                Some(sink) => {
                    super::sink::status::print(out, &place, sink.status, sink.source.as_ref())?;
                    print_findings(out, &place, &store.findings)?;
                }
                None => super::checkpoint::print_store(out, &place, store)?,
            }
        }
        print_findings(out, &place, &status.findings)
    })?;
    Ok(0)
}

fn print_location(out: &mut dyn Write, location: &Location, status: &Status) -> io::Result<()> {
    match status.published_bytes {
        Some(size) => writeln!(out, "published   {location:?}, {}", bytes(size)),
        None if *status == Status::default() => {
            writeln!(out, "{location:?} is no file, and has no unfinished stream or checkpoint")?;
            writeln!(out, "A directory's published files are not listed.")?;
            writeln!(out, "A job's open files are shown with the directory of its checkpoints.")
        }
        None => Ok(()),
    }
}

fn print_stream(out: &mut dyn Write, place: &Place, stream: &StreamStatus) -> io::Result<()> {
    let state = if stream.sealed { "sealed" } else { "unfinished" };
    let staging = place.once.location_of(&stream.staging);
    match (&stream.target, stream.durable_bytes) {
        (Some(target), Some(durable)) => {
            let target = place.once.location_of(target);
            writeln!(out, "{state:11} {target:?}, {} durable", bytes(durable))?;
        }
        _ if stream.flink => writeln!(
            out,
            "{state:11} a stream that a checkpoint or savepoint of Flink may need, in {staging:?}"
        )?,
        _ => writeln!(out, "{state:11} a stream with no resume record, in {staging:?}")?,
    }
    writeln!(
        out,
        "{:11} lineage {}, {} staged, last written {}",
        "",
        stream.lineage,
        bytes(stream.staged_bytes),
        time(stream.modified_ms)
    )
}
