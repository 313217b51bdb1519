//! How far a shipper has got, and how far it lags behind its source.

use super::position::Position;
use super::sources::files::status::{Lag, lag, offsets};
use crate::sink::SinkStatus;
use crate::{Code, Location, Onceward, Result, Stores};
use serde::{Serialize, Serializer};
use serde_json::value::to_raw_value;
use std::num::NonZeroU64;

/// The position of a sink that a shipper keeps.
#[derive(Serialize)]
pub struct SourceStatus {
    /// Of standard input, if that is what it last read.
    pub stdin_offset: Option<u64>,
    /// The files that may still grow.
    #[serde(serialize_with = "one_on_each_line")]
    pub files: Vec<FilePosition>,
    /// The bytes, as they are stored, that are not in the sink. `None` if that cannot be seen from here.
    pub lag_bytes: Option<u64>,
    /// How many gaps all its runs have gone past, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gaps: Option<NonZeroU64>,
    /// Whether it has whole records to ship, if that can be seen from here.
    #[serde(skip)]
    pub is_behind: Option<bool>,
    /// Whether it is meant to be running.
    #[serde(skip)]
    pub follows: bool,
}

#[derive(Serialize)]
pub struct FilePosition {
    pub path: String,
    pub offset: u64,
}

/// JSON that is indented would take four lines for each.
fn one_on_each_line<S: Serializer>(
    files: &[FilePosition],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let line = |file| to_raw_value(file).expect("it has only a string and a number");
    serializer.collect_seq(files.iter().map(line))
}

impl SourceStatus {
    /// `client` has the sink's state.
    pub fn of(client: &Onceward, sink: &SinkStatus) -> Option<Self> {
        let (position, ledger) = super::read_saved(client, sink).ok()?;
        let file = |(path, offset): (&std::path::Path, u64)| FilePosition {
            path: path.to_string_lossy().into(),
            offset,
        };
        let files = offsets(&ledger).map(file).collect();
        let lag = if position.is_stdin { Lag::default() } else { lag(ledger, &position) };
        Some(Self {
            stdin_offset: position.is_stdin.then_some(position.stdin_offset),
            files,
            gaps: NonZeroU64::new(position.gaps),
            lag_bytes: lag.bytes,
            is_behind: lag.is_behind,
            follows: position.follows,
        })
    }
}

/// Fails if the sinks with this state are known to write elsewhere. A copy of their output has their staging.
pub fn confirm_output(output: &Location, stores: &Stores, state: &Location) -> Result<()> {
    let place = stores.place(state)?;
    let own = format!("{}/", output.resolved()?.trim_end_matches('/'));
    let sinks = place.once.status(&place.query())?.sinks;
    let recorded = |sink: &SinkStatus| Position::recognise(&sink.position)?.output;
    let Some(outputs) = sinks.iter().map(recorded).collect::<Option<Vec<_>>>() else {
        return Ok(());
    };
    if outputs.is_empty() || outputs.iter().any(|other| format!("{other}/").starts_with(&own)) {
        return Ok(());
    }

    let place = stores.place(&output.as_directory())?;
    let mut has_staging = false;
    let listed =
        place.once.store().list(&place.name, ".onceward-staging-", &mut |_, _| has_staging = true);
    listed.map_err(|error| error.at(&output.to_string()))?;
    let cause = format!("the sink with that state writes to {:?}", outputs[0]);
    if has_staging { Ok(()) } else { Err(output.error(Code::NotFound, &cause)) }
}
