//! How far a shipper has got, how far it lags behind its source, and whether it still runs.

use super::position::HEARTBEAT;
use super::sources::files::status::{lag, offsets};
use crate::Onceward;
use crate::location::Place;
use crate::report::Status;
use crate::sink::SinkStatus;
use serde::{Serialize, Serializer};
use serde_json::value::to_raw_value;
use std::num::NonZeroU64;
use std::time::{Duration, Instant};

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
    is_behind: Option<bool>,
    /// Whether it is meant to be running.
    #[serde(skip)]
    follows: bool,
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
        let lag = if position.is_stdin { None } else { lag(ledger, &position) };
        Some(Self {
            stdin_offset: position.is_stdin.then_some(position.stdin_offset),
            files,
            gaps: NonZeroU64::new(position.gaps),
            lag_bytes: lag.as_ref().map(|lag| lag.bytes),
            is_behind: lag.map(|lag| lag.bytes > lag.held_back),
            follows: position.follows,
        })
    }
}

/// A sink that runs needs no longer to save what has just come, unless it was told to.
const WAKING: Duration = Duration::from_secs(15);

/// Whether a sink does its work.
#[derive(Serialize)]
pub struct Verdict {
    /// The directory of its state.
    pub state: String,
    pub name: String,
    pub checkpoint_age_seconds: Option<u64>,
    pub lag_bytes: Option<u64>,
    /// How many files may still grow.
    pub sources: usize,
    /// Why it should have saved a checkpoint by now.
    pub stale: Option<&'static str>,
    /// It may have been idle until a moment ago.
    #[serde(skip)]
    may_be_waking: bool,
}

impl Verdict {
    fn of(place: &Place, sink: &SinkStatus, limit: Duration) -> Self {
        let source = SourceStatus::of(&place.once, sink);
        let source = source.as_ref();
        let age =
            sink.saved_ms.map(|saved| crate::now().saturating_sub(Duration::from_millis(saved)));
        let follows = source.is_some_and(|source| source.follows);
        let has_missed_heartbeat = age > Some(2 * HEARTBEAT);
        let has_files = !sink.open.is_empty() || !sink.pending.is_empty();
        let is_behind = source.and_then(|source| source.is_behind);
        let stale = match is_behind {
            _ if age <= Some(limit) => None,
            Some(true) => Some("its source has records that it has not shipped"),
            _ if follows && has_missed_heartbeat => {
                Some("it follows files, and one that runs saves a checkpoint every 5 minutes")
            }
            None if has_files => Some("it has files that it has not published"),
            _ => None,
        };
        Self {
            state: place.full_name(&sink.state),
            name: sink.name.clone(),
            checkpoint_age_seconds: age.map(|age| age.as_secs()),
            lag_bytes: source.and_then(|source| source.lag_bytes),
            sources: source.map_or(0, |source| source.files.len()),
            stale,
            may_be_waking: follows && is_behind == Some(true) && !has_missed_heartbeat,
        }
    }
}

/// The status of a place, and a verdict on each sink there. One is stale if it has work, and its latest
/// checkpoint is older than `limit`.
pub fn judge(place: &Place, limit: Duration) -> crate::Result<(Status, Vec<Verdict>)> {
    let began = Instant::now();
    let mut suspects = None;
    loop {
        let status = place.once.status(&place.query())?;
        let mut verdicts: Vec<_> =
            status.sinks.iter().map(|it| Verdict::of(place, it, limit)).collect();
        let first: &Vec<_> = suspects.get_or_insert_with(|| {
            let stale = status.sinks.iter().zip(&verdicts).filter(|(_, it)| it.stale.is_some());
            stale.map(|(sink, _)| (sink.state.clone(), sink.checkpoint)).collect()
        });
        for (sink, verdict) in status.sinks.iter().zip(&mut verdicts) {
            verdict.stale.take_if(|_| !first.contains(&(sink.state.clone(), sink.checkpoint)));
        }
        let is_in_doubt = verdicts.iter().any(|it| it.stale.is_some() && it.may_be_waking);
        if !is_in_doubt || began.elapsed() >= WAKING {
            return Ok((status, verdicts));
        }
        std::thread::sleep(Duration::from_secs(1));
    }
}
