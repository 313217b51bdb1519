//! A shipper's sources, as a repair asks them for the records of a lost file.

mod rebuild;

use super::ShipOptions;
use super::position::Position;
use super::sources::files::{Ledger, Replay};
use crate::location::privacy::Privacy;
use crate::{Code, Location, Result};
use jiff::Timestamp;
use onceward_core::repair::{LostFile, Rewind, SavedSink, Source, Supply};
use rebuild::Rebuild;

/// The number that ranges have for standard input.
const STDIN: u64 = 0;

pub struct Resender<'a> {
    /// The sink's directory.
    output: &'a Location,
    privacy: &'a Privacy,
    /// `None` for the sink of another program.
    position: Option<Position>,
    /// `None` if it is not known how its records were made.
    files: Option<Files>,
}

struct Files {
    options: ShipOptions,
    replay: Replay,
    saved: Timestamp,
}

impl<'a> Resender<'a> {
    /// It keeps `privacy` as the sink would.
    pub const fn new(output: &'a Location, privacy: &'a Privacy) -> Self {
        Self { output, privacy, position: None, files: None }
    }

    /// Whether its ranges cover all its records.
    fn knows_all_of(&self, file: &LostFile) -> bool {
        let position = self.position.as_ref().filter(|position| position.recipe.is_some());
        let first = position.zip(file.ranges.first());
        first.is_some_and(|(position, range)| range.file > position.recipe_after)
    }
}

impl Source for Resender<'_> {
    fn open(&mut self, sink: SavedSink) -> Result<()> {
        let object = self.output.resolved()?;
        self.files = None;
        self.position = match Position::parse(Some(&sink.position), &object) {
            Err(error) if error.code() == Code::BadArgument => None,
            parsed => Some(parsed?),
        };
        let Some(mut position) = self.position.clone() else { return Ok(()) };
        let Some(recipe) = position.recipe.take() else { return Ok(()) };

        let ledger = Ledger::load(sink.entries, &mut position, &object)?;
        let saved = sink.saved_ms.and_then(|time| Timestamp::from_millisecond(time as i64).ok());
        self.files = Some(Files {
            options: ShipOptions { mode: position.mode, ..recipe.into_options()? },
            replay: Replay::new(ledger, &position)?,
            saved: saved.unwrap_or_else(Timestamp::now),
        });
        Ok(())
    }

    fn resend(
        &mut self,
        file: &LostFile,
        write: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<Option<Supply>> {
        let is_of_files =
            self.knows_all_of(file) && file.ranges.iter().all(|range| range.source != STDIN);
        let Some(Files { options, replay, saved }) = self.files.as_mut().filter(|_| is_of_files)
        else {
            return Ok(None);
        };

        let mut rebuild = Rebuild::new(options, &file.partition, *saved, write)?;
        let mut supply = Supply::default();
        for range in rebuild::joined(&file.ranges) {
            let (start, end) = (range.offsets.start, range.offsets.end);
            let Some(mut generation) = replay.open(range.source, end)? else {
                let name = replay.last_path(range.source);
                let name = name.map_or("a source".into(), |path| format!("{path:?}"));
                supply.lacking.push(format!(
                    "{} bytes at offsets {start} to {end} of {name}: no file beside it is as it was when they were shipped. If you have it, put it back first",
                    range.bytes
                ));
                continue;
            };
            if options.mode.is_none() {
                self.privacy.follow(&generation.path, self.output);
            }

            let place = format!("offsets {start} to {end} of {:?}", generation.path);
            let taken = rebuild.add(&mut generation, range.offsets)?;
            let difference = format!("{} bytes at {place}", taken.abs_diff(range.bytes));
            if taken < range.bytes {
                supply.lacking.push(format!("{difference}, which cannot be picked out any more"));
            } else if taken > range.bytes {
                supply.surplus.push(format!("{difference}, which other files have too"));
            }
            if taken > 0 {
                supply.found.push(place);
            }
        }
        rebuild.finish().map(|()| Some(supply))
    }

    fn rewind(&self, files: &[&LostFile]) -> Option<Rewind> {
        let mut position = self.position.clone()?;
        let ranges = || files.iter().flat_map(|file| &file.ranges);
        if !files.iter().all(|file| self.knows_all_of(file))
            || ranges().any(|it| it.source != STDIN)
        {
            return None;
        }

        let start = ranges().map(|range| range.offsets.start).min()?;
        let end = std::mem::replace(&mut position.stdin_offset, start);
        let lost: u64 = ranges().map(|range| range.bytes).sum();
        let mut repeats = Vec::new();
        if let others @ 1.. = end.saturating_sub(start).saturating_sub(lost) {
            repeats.push(format!(
                "{others} bytes at offsets {start} to {end} of standard input, which other files have"
            ));
        }
        let does = format!(
            "go back to offset {start} of standard input, from which its producer must send all again"
        );
        Some(Rewind { position: position.to_bytes(), does, repeats })
    }

    fn confirm_output(&self, position: &[u8]) -> Result<()> {
        match Position::recognise(position).and_then(|position| position.output) {
            Some(own) if own != self.output.resolved()? => {
                let cause = format!("the sink with that state writes to {own:?}");
                Err(self.output.absolute()?.error(Code::BadArgument, &cause))
            }
            _ => Ok(()),
        }
    }
}
