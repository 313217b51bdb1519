//! Shipping the lines of files into a [sink](crate::sink), each exactly once, through crashes and rotations.
//!
//! ```
//! use onceward::Stores;
//! use onceward::ship::ShipOptions;
//!
//! # let directory = tempfile::tempdir()?;
//! # let log = directory.path().join("app.log");
//! # let archive = directory.path().join("archive");
//! let stores = Stores::new();
//! std::fs::write(&log, "first\n")?;
//! assert_eq!(stores.ship([&log], &archive, &ShipOptions::new())?.records, 1);
//!
//! std::fs::write(&log, "first\nsecond\n")?;
//! assert_eq!(stores.ship([&log], &archive, &ShipOptions::new())?.records, 1); // only what is new
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod envelope;
#[cfg(all(feature = "copy", any(test, fuzzing)))]
pub(crate) mod fuzz;
pub(crate) mod meter;
pub(crate) mod options;
mod output;
mod partition;
pub(crate) mod position;
mod privacy;
mod recipe;
mod records;
pub(crate) mod resend;
mod shaping;
mod shipper;
mod sources;
#[cfg(feature = "cli")]
pub(crate) mod staleness;
#[cfg(feature = "cli")]
pub(crate) mod status;
mod time;
mod time_directory;

pub use options::ShipOptions;
pub use shipper::Shipped;

use crate::location::privacy::Privacy;
use crate::location::{Location, Place, Stores};
use crate::sink::{SinkOptions, SinkStatus};
use crate::{Code, Error, Level, Onceward, Result};
use onceward_core::sink::{LedgerItem, read_ledger, read_status};
use options::refuse_if;
use output::Output;
use partition::Partitioner;
use position::Position;
use privacy::SourcePrivacy;
use records::Syntax;
use serde_json::json;
use shipper::Shipper;
use sources::files::{Files, Ledger, Sources};
use sources::stdin::Stdin;
use std::ffi::{OsStr, OsString};
use std::time::Duration;

impl Stores {
    /// Ships the lines of files or globs into rolled files in `directory`, or those of standard input for
    /// `-`. It is what `onceward sink` does. Run it again to go on from where it was.
    ///
    /// It takes the directory's sink over. It returns at the end of the files, or with
    /// [`follow`](ShipOptions::follow) once it is cancelled.
    ///
    /// # Errors
    /// What was read before a fault of the source is published.
    /// - [`NotFound`](Code::NotFound): a source is not there, and never was.
    /// - [`SourceGap`](Code::SourceGap): lines can no longer be read. See [`ShipOptions::accept_gap`].
    /// - [`TooLarge`](Code::TooLarge): a record is too long. See [`ShipOptions::split_long`].
    /// - [`Interrupted`](Code::Interrupted): it was cancelled before the end of its files.
    /// - [`Fenced`](Code::Fenced): another shipper has taken the directory over.
    /// - Those of [`Onceward::sink`](crate::Onceward::sink).
    pub fn ship(
        &self,
        sources: impl IntoIterator<Item = impl AsRef<OsStr>>,
        directory: impl AsRef<OsStr>,
        options: &ShipOptions,
    ) -> Result<Shipped> {
        let named: Vec<OsString> = sources.into_iter().map(|name| name.as_ref().into()).collect();
        let directory = Location::parse(directory)?.as_directory();
        options.watch.cancel.run(|| ship(self, &named, &directory, options))
    }
}

fn ship(
    stores: &Stores,
    named: &[OsString],
    directory: &Location,
    options: &ShipOptions,
) -> Result<Shipped> {
    let privacy = Privacy::default();
    let place = stores.place_with(directory, &privacy.rights)?;
    if !place.staging.is_empty() {
        return Err(
            directory.error(Code::BadArgument, "a sink stages in DIR, and takes no --staging")
        );
    }

    // Whatever can be refused is, before a running sink is fenced.
    let sources = files_to_read(options, named, directory)?;
    let partitioner = Partitioner::new(options)?;
    let syntax = &Syntax::new(options)?;
    refuse_if(options.host.is_some() && !options.envelope, "--host needs --envelope")?;
    let files = sources.map(|sources| Files::new(sources, options, syntax)).transpose()?;
    files.iter().for_each(Files::hold_files_meanwhile);
    let state = match state_apart(options, directory)? {
        Some(state) => Some(stores.place_with(&state, &privacy.rights)?),
        None => None,
    };
    if let Some(files) = &files
        && !options.follow
    {
        refuse_mistyped(files, state.as_ref().unwrap_or(&place))?;
    }
    let privacy = SourcePrivacy::new(options, privacy, directory, files.as_ref())?;

    let sink_options = sink_options(options, state.as_ref());
    let (sink, position) = place.once.sink(&place.name, &sink_options).map_err(name_the_flag)?;
    let is_resumed = position.is_some();
    let message = format!("{} {directory:?}", if is_resumed { "resuming" } else { "starting" });
    options.watch.notice(Level::Info, "opened", &message, json!({ "resumed": is_resumed }));
    let saved = || saved_status(state.as_ref().unwrap_or(&place), options);
    // A checkpoint with no position is a repair's, after which the sink ships all again.
    let start_at_end = options.start_at_end && (is_resumed || saved()?.is_none());
    let options = &ShipOptions { start_at_end, ..options.clone() };

    let mut position = Position::parse(position.as_deref(), &directory.to_string())?;
    if is_resumed && position.recipe.is_none() {
        position.recipe_after = saved()?.as_ref().map_or(0, SinkStatus::last_unpublished);
    }
    position.mode = options.mode;
    position.objects = stores.object_settings();
    position.output = state.as_ref().map(|_| directory.resolved()).transpose()?;

    let seconds = if matches!(directory, Location::Local(_)) { 1 } else { 10 };
    let interval = options.checkpoint_every.unwrap_or(Duration::from_secs(seconds));
    let output = Output::new(options, syntax, sink, place.once, partitioner, privacy);
    let shipper = Shipper::new(options, directory, output, position, interval);
    match files {
        Some(mut files) => shipper.run(&mut files),
        None => shipper.run(&mut Stdin::new(syntax)?),
    }
}

/// `None` for standard input.
fn files_to_read(
    options: &ShipOptions,
    named: &[OsString],
    directory: &Location,
) -> Result<Option<Sources>> {
    let bad = |cause| Err(Error::new(Code::BadArgument, "").with_cause(cause));
    let is_for_files =
        options.start_at_end || !options.exclude.is_empty() || !options.rotated.is_empty();
    match named {
        [] => bad("give at least one file to ship"),
        _ if options.follow && options.is_final => bad("files that are followed cannot be --final"),
        [only] if only == "-" && is_for_files => {
            bad("--exclude, --rotated and --start-at are for files")
        }
        [only] if only == "-" => Ok(None),
        all if all.iter().any(|source| source == "-") => {
            bad("standard input cannot be mixed with files")
        }
        _ if options.can_resend() => bad("--ack and --resume-at are for standard input"),
        all => Sources::parse(all, &options.rotated, &options.exclude, directory).map(Some),
    }
}

/// A source that is not there must not pass for an empty one, unless a sink here has read it before.
fn refuse_mistyped(files: &Files<'_>, state: &Place) -> Result<()> {
    let mut absent = files.absent();
    if absent.is_empty() {
        return Ok(());
    }
    for sink in state.once.status(&state.query())?.sinks {
        let known = read_saved(&state.once, &sink).unwrap_or_default().1.sources;
        absent.retain(|(path, _)| !known.contains(path));
    }
    absent.into_iter().next().map_or(Ok(()), |(_, why)| Err(why))
}

/// `None` if the sink has no checkpoint.
fn saved_status(state: &Place, options: &ShipOptions) -> Result<Option<SinkStatus>> {
    state.once.locate(read_status(&**state.once.store(), &state.name, options.sink.own_name()))
}

/// What a shipper has saved, read without taking its sink over. `client` has the sink's state.
fn read_saved(client: &Onceward, sink: &SinkStatus) -> Result<(Position, Ledger)> {
    let mut position = Position::parse(Some(&sink.position), &sink.state)?;
    let entries =
        read_ledger(&**client.store(), &sink.state)?.into_iter().filter_map(|item| match item {
            LedgerItem::Entry(key, value) => Some((key, value)),
            LedgerItem::Range(_) => None,
        });
    let ledger = Ledger::load(entries.collect(), &mut position, &sink.state)?;
    Ok((position, ledger))
}

/// `None` if the state is kept in the sink's own directory.
fn state_apart(options: &ShipOptions, directory: &Location) -> Result<Option<Location>> {
    let Some(state) = &options.state else {
        return Ok(None);
    };
    let state = Location::parse(state)?.as_directory();
    let is_apart = state.name_below(directory)?.is_none_or(|below| !below.is_empty());
    Ok(is_apart.then_some(state))
}

fn sink_options(options: &ShipOptions, state: Option<&Place>) -> SinkOptions {
    let mut sink = options.sink.clone();
    if let Some(state) = state {
        sink = sink.state(&state.once, &state.name);
    }
    if let Some(line) = options.given_header() {
        sink = sink.header(line.as_bytes());
    }
    sink
}

fn name_the_flag(error: Error) -> Error {
    match error.code() {
        Code::Gone => error.with_cause("--assume-published counts it as published"),
        Code::Unconfirmed => error.with_more_cause("--assume-published counts it as published"),
        Code::StateLost => error.with_cause("see --state and --name"),
        _ => error,
    }
}
