//! Files as a source: read to their end, or followed through rotation.

mod content;
mod generations;
mod listing;
mod matching;
mod plan;
mod reading;
mod sources;
mod twins;

#[cfg(all(feature = "copy", any(test, fuzzing)))]
pub use listing::origins;
pub use sources::Sources;

use super::{Source, Step};
use crate::Level;
use crate::Location;
use crate::ship::ShipOptions;
use crate::ship::position::Position;
use crate::ship::records::Records;
use crate::ship::shipper::Shipper;
use crate::{Code, Error, Result};
use plan::{Held, Note, Plan};
use reading::Read;
use serde_json::json;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(50);

/// A rotation renames files one by one, so a gap is believed only once it has lasted this long.
const PATIENCE: Duration = Duration::from_secs(1);

/// An error of the system is the user's to fix; any other is a compressed file that is damaged.
fn unreadable(path: &Path, error: &io::Error) -> Error {
    let location = Location::Local(path.into());
    match error.raw_os_error() {
        Some(_) => location.io_error(error),
        None => {
            location.error(Code::SourceGap, &format!("it does not decompress to its end: {error}"))
        }
    }
}

pub struct Files {
    sources: Sources,
    records: Records,
    held: Held,
    is_first: bool,
    gap_since: Option<Instant>,
    copies: Vec<PathBuf>,
}

impl Files {
    pub fn new(sources: Sources, options: &ShipOptions) -> Self {
        let records = Records::new(options);
        Self {
            sources,
            records,
            held: Held::new(),
            is_first: true,
            gap_since: None,
            copies: Vec::new(),
        }
    }
}

impl Source for Files {
    fn start(&mut self, shipper: &mut Shipper<'_>) -> Result<()> {
        for path in self.sources.absent()?.iter().filter(|_| shipper.options.follow) {
            let message = format!("waiting for {path:?}, which is not there yet");
            shipper.watch.notice(
                Level::Warning,
                "waiting",
                &message,
                json!({ "source": path.to_string_lossy() }),
            );
        }
        Ok(())
    }

    fn step(&mut self, shipper: &mut Shipper<'_>) -> Result<Step> {
        let Self { sources, records, held, is_first, gap_since, copies } = self;
        let began = Instant::now();
        let planned = plan::plan(sources, &shipper.position, held)?;
        // Many files must not keep a processor busy with looking.
        let mut pause = if shipper.options.follow {
            (began.elapsed() * 4).clamp(PAUSE, 100 * PAUSE)
        } else {
            PAUSE
        };
        match planned {
            Some(plan)
                if plan.gaps.is_empty() || gap_since.get_or_insert(began).elapsed() >= PATIENCE =>
            {
                *gap_since = None;
                let work = take_up(shipper, sources, plan, copies, std::mem::take(is_first))?;
                let before = shipped(&shipper.position);
                // These two are settled only by the next plan.
                let mut is_done = !work.iter().any(|work| work.is_held && work.is_finished)
                    && !shipper.position.files.iter().any(|entry| entry.was_missed);
                for family in work.chunk_by(|a, b| a.found.family == b.found.family) {
                    for work in family {
                        if shipper.watch.is_cancelled()
                            || reading::read(shipper, records, work, held)? != Read::Done
                        {
                            is_done = false;
                            break;
                        }
                    }
                }
                if is_done && !shipper.options.follow {
                    return Ok(Step::Finished);
                }
                if shipped(&shipper.position).abs_diff(before) >= 1 << 20 {
                    pause = Duration::ZERO;
                }
            }
            _ => {}
        }
        Ok(Step::Again(pause))
    }

    fn cancelled(&self, shipper: &Shipper<'_>) {
        for entry in shipper.position.files.iter().filter(|entry| !entry.complete) {
            if let Some((size, ..)) =
                entry.read_as.filter(|(size, ..)| *size > entry.shipped.offset)
            {
                let range = entry.shipped.offset..size;
                shipper.say_held_back(
                    &entry.path.0.to_string_lossy(),
                    range,
                    b"",
                    "it may be half written",
                );
            }
        }
    }
}

/// The files that a new sink would read. A compressor keeps its file private only until it is done.
pub fn plain_paths(sources: &Sources) -> Vec<PathBuf> {
    let plan = plan::plan(sources, &Position::default(), &Held::new()).ok().flatten();
    let paths = plan.into_iter().flat_map(|plan| plan.work).map(|work| work.found.path);
    paths.filter(|path| !content::is_packed(path)).collect()
}

fn shipped(position: &Position) -> u64 {
    position.files.iter().fold(0, |sum, entry| sum.wrapping_add(entry.shipped.offset))
}

/// Makes a plan's entries the position, and returns its work.
fn take_up(
    shipper: &mut Shipper<'_>,
    sources: &Sources,
    plan: Plan,
    copies: &mut Vec<PathBuf>,
    is_first: bool,
) -> Result<Vec<plan::Work>> {
    plan.gaps.into_iter().try_for_each(|gap| shipper.meet_gap(gap))?;
    for (note, path) in &plan.notes {
        let (level, event, message) = match note {
            Note::Removed => {
                (Level::Info, "removed", "was removed; all that was seen of it is shipped")
            }
            Note::Replaced => (
                Level::Warning,
                "replaced",
                "has gone and left no rotated copy; a file with its name is shipped from its start",
            ),
            Note::LeftOut => (
                Level::Info,
                "left-out",
                "is from before this sink, and is left out; a glob that matched it would have shipped it",
            ),
            Note::Assumed => (
                Level::Warning,
                "assumed",
                "cannot be decompressed, and is taken for a shipped generation that has just gone",
            ),
            Note::Copy => (
                Level::Info,
                "copy",
                "only repeats the start of a file that is being shipped, and is left out",
            ),
        };
        // A copy is found again by each plan.
        if *note != Note::Copy || !copies.contains(path) {
            shipper.watch.notice(
                level,
                event,
                &format!("{path:?} {message}"),
                json!({ "source": path.to_string_lossy() }),
            );
        }
    }
    *copies = plan
        .notes
        .into_iter()
        .filter(|(note, _)| *note == Note::Copy)
        .map(|(_, path)| path)
        .collect();
    (shipper.position.files, shipper.position.sources) = (plan.entries, sources.named.clone());
    shipper.position.looked_at = Some(Instant::now());
    // From here on, a generation that the position does not know is a new one.
    if is_first {
        shipper.checkpoint()?;
    }
    Ok(plan.work)
}

/// The bytes, as they are stored, that a sink at this position has yet to ship.
pub fn lag(position: &Position) -> Option<u64> {
    let sources =
        Sources::of(&position.sources).ok().filter(|sources| !sources.named.is_empty())?;
    let plan =
        (0..3).find_map(|_| plan::plan(&sources, position, &Held::new()).transpose())?.ok()?;
    let behind = |work: &plan::Work| match &plan.entries[work.entry] {
        entry if content::is_packed(&work.found.path) => {
            if entry.complete {
                0
            } else {
                work.found.size
            }
        }
        entry => work.found.size.saturating_sub(entry.shipped.offset),
    };
    let is_seen = plan.gaps.is_empty() && !plan.work.is_empty();
    is_seen.then(|| plan.work.iter().map(behind).sum())
}
