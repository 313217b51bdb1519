//! `sink`: records from files or standard input, into rolled files that each appear once.

pub mod args;
mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod log;
mod partition;
mod position;
mod privacy;
mod records;
mod shipper;
pub mod status;
mod stdin;

use crate::cli::location::Location;
use crate::cli::output::Output;
use crate::cli::signals;
use crate::cli::stores::{Place, Stores};
use crate::sink::{Compression, SinkOptions};
use crate::{Code, Error, Result};
use args::{Format, SinkArgs};
use log::{Level, Log};
use partition::Partitioner;
use position::Position;
use privacy::SourcePrivacy;
use serde_json::json;
use shipper::Shipper;
use std::time::Duration;

/// Why a source stopped.
enum Ending {
    Finished,
    Signalled,
}

pub fn run(args: &SinkArgs, stores: &Stores, output: &Output) -> u8 {
    let log = Log { output, format: args.log };
    ship(args, stores, log).map_or_else(|error| log.fail(&error), |()| 0)
}

fn ship(args: &SinkArgs, stores: &Stores, log: Log<'_>) -> Result<()> {
    signals::catch();
    let (named, directory) = crate::cli::args::split_paths(&args.paths)?;
    let directory = Location::parse(directory)?.as_directory();
    let place = stores.place(&directory)?;
    if !place.staging.is_empty() {
        return Err(
            directory.error(Code::BadArgument, "a sink stages in DIR, and takes no --staging")
        );
    }
    // Whatever can be refused is, before a running sink is fenced.
    let (sources, partitioner) = (sources(args, named, &directory)?, Partitioner::new(args)?);
    let state = state(args, stores, &directory)?;
    if let Some(sources) = sources.as_ref().filter(|_| !args.follow) {
        refuse_mistyped(sources, state.as_ref().unwrap_or(&place))?;
    }
    let privacy = SourcePrivacy::new(args, stores, &directory, sources.as_ref())?;
    let options =
        state.iter().fold(options(args), |options, state| options.state(&state.once, &state.name));
    let (sink, position) = place.once.sink(&place.name, &options).map_err(name_the_flag)?;
    let message =
        format!("{} {directory:?}", if position.is_some() { "resuming" } else { "starting" });
    log.event(Level::Info, "opened", &message, json!({ "resumed": position.is_some() }));
    let position = Position::parse(position.as_deref(), &directory.to_string())?;
    let seconds = if matches!(directory, Location::Local(_)) { 1 } else { 10 };
    let interval = args.checkpoint_every.unwrap_or(Duration::from_secs(seconds));
    let mut shipper =
        Shipper::new((args, log), (sink, position), place.once, partitioner, interval);
    shipper.privacy = privacy;
    let ending = match sources {
        Some(sources) => files::run(&mut shipper, sources),
        None => stdin::run(&mut shipper),
    };
    match ending {
        Ok(Ending::Finished) => shipper.stop(true),
        Ok(Ending::Signalled) if args.follow => shipper.stop(false),
        Ok(Ending::Signalled) => {
            shipper.stop(false).and(Err(directory.error(Code::Interrupted, "")))
        }
        // The source may stay stuck for long, so what came before the fault is published.
        Err(error) if shipper.is_sound => shipper.stop(true).and(Err(error)),
        Err(error) => {
            shipper.abandon();
            Err(error)
        }
    }
}

/// `None` for standard input.
fn sources(
    args: &SinkArgs,
    named: &[std::ffi::OsString],
    directory: &Location,
) -> Result<Option<files::Sources>> {
    let bad = |cause| Err(Error::new(Code::BadArgument, "").with_cause(cause));
    match named {
        [only] if only == "-" => Ok(None),
        all if all.iter().any(|source| source == "-") => {
            bad("standard input cannot be mixed with files")
        }
        _ if args.ack || args.resume_at.is_some() => {
            bad("--ack and --resume-at are for standard input")
        }
        all => files::Sources::parse(all, directory).map(Some),
    }
}

/// A source that is not there must not pass for an empty one, unless a sink here has read it before.
fn refuse_mistyped(sources: &files::Sources, state: &Place) -> Result<()> {
    let mut absent = sources.absent()?;
    if !absent.is_empty() {
        for sink in state.once.status(&state.query())?.sinks {
            let known = Position::parse(Some(&sink.position), "").unwrap_or_default().sources;
            absent.retain(|path| !known.iter().any(|known| known.0 == *path));
        }
    }
    absent
        .first()
        .map_or(Ok(()), |path| Err(Location::Local(path.into()).error(Code::NotFound, "")))
}

/// `None` if it is kept in the sink's own directory.
fn state(args: &SinkArgs, stores: &Stores, directory: &Location) -> Result<Option<Place>> {
    let Some(state) = &args.state else {
        return Ok(None);
    };
    let state = Location::parse(state)?.as_directory();
    let is_apart = state.name_below(directory)?.is_none_or(|below| !below.is_empty());
    is_apart.then(|| stores.place(&state)).transpose()
}

fn options(args: &SinkArgs) -> SinkOptions {
    let mut options = SinkOptions::new()
        .name(args.name.as_deref().unwrap_or_default())
        .suffix(args.suffix.as_deref().unwrap_or_default())
        .assume_published(args.assume_published)
        .compression(match args.compress {
            None => Compression::None,
            Some(Format::Gzip) => Compression::Gzip,
            #[cfg(feature = "zstd")]
            Some(Format::Zstd) => Compression::Zstd,
        });
    options = args.roll_size.into_iter().fold(options, SinkOptions::roll_size);
    options = args.roll_every.into_iter().fold(options, SinkOptions::roll_age);
    options = args.roll_idle.into_iter().fold(options, SinkOptions::roll_idle);
    options = args.max_open.into_iter().fold(options, SinkOptions::max_open);
    if let Some(line) = args.header.as_ref().filter(|line| !line.is_empty()) {
        options = options.header(format!("{}\n", line.trim_end_matches('\n')).as_bytes());
    }
    options
}

fn name_the_flag(error: Error) -> Error {
    match error.code() {
        Code::Gone => error.with_cause("--assume-published counts it as published"),
        Code::Unconfirmed => {
            let cause = format!("{}; --assume-published counts it as published", error.cause());
            error.with_cause(&cause)
        }
        Code::StateLost => error.with_cause("see --state and --name"),
        _ => error,
    }
}
