//! Telling a sink that has stopped from one that is idle, by what it has stored.

use super::position::HEARTBEAT;
use super::status::SourceStatus;
use crate::Result;
use crate::location::Place;
use crate::report::Status;
use crate::sink::SinkStatus;
use serde::Serialize;
use std::time::{Duration, Instant};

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
pub fn judge(place: &Place, limit: Duration) -> Result<(Status, Vec<Verdict>)> {
    let status = place.once.status(&place.query())?;
    let mut verdicts: Vec<_> =
        status.sinks.iter().map(|it| Verdict::of(place, it, limit)).collect();

    let began = Instant::now();
    let is_in_doubt = |verdict: &Verdict| verdict.stale.is_some() && verdict.may_be_waking;
    while verdicts.iter().any(is_in_doubt) && began.elapsed() < WAKING {
        std::thread::sleep(Duration::from_secs(1));
        let later = place.once.status(&place.query())?.sinks;
        for (sink, verdict) in status.sinks.iter().zip(&mut verdicts) {
            if later.iter().any(|it| it.state == sink.state && it.checkpoint != sink.checkpoint) {
                verdict.stale = None;
            }
        }
    }
    Ok((status, verdicts))
}
