//! The loop between a source and its sink, with the position and the checkpoint timer.

use super::ShipOptions;
use super::output::Output;
use super::position::{HEARTBEAT, Position};
use super::recipe::Recipe;
use super::records::{Group, Origin, unended_hint};
use super::sources::{Source, Step};
use crate::quantity::bytes;
use crate::sink::Progress;
use crate::{Code, Detail, Error, Event, Level, Location, Result, Watch};
use serde::Serialize;
use serde_json::json;
use std::ops::Range;
use std::time::{Duration, Instant};

/// While a source is idle, the timer and the token are looked at this often.
const NAP: Duration = Duration::from_millis(50);

/// What one run has shipped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Shipped {
    /// How many records.
    pub records: u64,
    /// How many bytes they have, before compression.
    pub bytes: u64,
    /// How many gaps it has gone past.
    #[serde(skip_serializing_if = "is_zero")]
    pub gaps: u64,
}

const fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// Why the loop has ended.
enum Ending {
    Finished,
    Cancelled,
}

/// Is told each position that has become durable.
pub type OnDurable<'a> = Box<dyn FnMut(&Position) -> Result<()> + 'a>;

pub struct Shipper<'a> {
    pub options: &'a ShipOptions,
    pub watch: &'a Watch,
    /// The sink's, for errors.
    pub directory: &'a Location,
    pub output: Output<'a>,
    /// A source moves it on as soon as it has shipped a group.
    pub position: Position,
    /// A source that has somebody to tell sets it.
    pub on_durable: Option<OnDurable<'a>>,
    interval: Duration,
    last_checkpoint: Instant,
    last_heartbeat: Instant,
    shipped: Shipped,
    /// As of the last checkpoint.
    durable: Shipped,
}

impl<'a> Shipper<'a> {
    pub fn new(
        options: &'a ShipOptions,
        directory: &'a Location,
        output: Output<'a>,
        position: Position,
        interval: Duration,
    ) -> Self {
        Self {
            options,
            watch: &options.watch,
            directory,
            output,
            position,
            on_durable: None,
            interval,
            last_checkpoint: Instant::now(),
            last_heartbeat: Instant::now(),
            shipped: Shipped::default(),
            durable: Shipped::default(),
        }
    }

    pub fn run(mut self, source: &mut dyn Source<'a>) -> Result<Shipped> {
        let (ending, directory) = (self.read(source), self.directory);
        let saved = if self.output.is_sound { source.save(&mut self) } else { Ok(()) };
        match saved.and(ending) {
            Ok(Ending::Finished) => self.stop(true),
            Ok(Ending::Cancelled) if self.options.follow => self.stop(false),
            Ok(Ending::Cancelled) => {
                self.stop(false)?;
                Err(directory.error(Code::Interrupted, ""))
            }
            // The source may stay stuck for long, so what came before the fault is published.
            Err(error) if self.output.is_sound => {
                self.stop(true)?;
                Err(error)
            }
            Err(error) => {
                self.output.abandon();
                Err(error)
            }
        }
    }

    pub fn start(&mut self, source: &mut dyn Source<'a>) -> Result<()> {
        let entries = self.output.read_entries()?;
        let recipe = Some(Recipe::of(self.options));
        if self.position.recipe.is_some() && self.position.recipe != recipe {
            self.output.roll()?;
            self.save_position()?;
        }
        self.position.recipe = recipe;
        source.start(self, entries)
    }

    fn read(&mut self, source: &mut dyn Source<'a>) -> Result<Ending> {
        self.start(source)?;
        while !self.watch.is_cancelled() {
            let Step::Again(pause) = source.step(self)? else {
                return Ok(Ending::Finished);
            };
            let until = Instant::now() + pause;
            self.tick(source)?;
            while Instant::now() < until && !self.watch.is_cancelled() {
                std::thread::sleep(NAP);
                self.tick(source)?;
            }
        }
        source.cancelled(self);
        Ok(Ending::Cancelled)
    }

    pub fn ship(&mut self, group: &Group<'_>, origin: Origin<'_>) -> Result<()> {
        let (records, bytes) = self.output.write(group, origin)?;
        self.shipped.records += records;
        self.shipped.bytes += bytes;
        self.options.meter.update(|readings| {
            readings.read.records += records;
            readings.read.bytes += group.bytes.len() as u64;
        });
        Ok(())
    }

    pub fn is_due(&self) -> bool {
        self.last_checkpoint.elapsed() >= self.interval || self.output.wants_checkpoint()
    }

    fn tick(&mut self, source: &mut dyn Source<'a>) -> Result<()> {
        crate::pulse::beat();
        if self.is_due() { source.checkpoint(self) } else { Ok(()) }
    }

    /// The source must have [saved](Source::save) what it keeps beside the position.
    pub fn checkpoint(&mut self) -> Result<()> {
        if self.last_heartbeat.elapsed() >= HEARTBEAT {
            self.position.beat();
            self.last_heartbeat = Instant::now();
        }
        let progress = self.save_position()?;
        // From its end, so that a slow store still leaves time for records.
        self.last_checkpoint = Instant::now();
        self.options.meter.update(|readings| {
            readings.durable = readings.read;
            readings.last_checkpoint = Some(self.last_checkpoint);
            readings.stdin_offset = self.position.is_stdin.then_some(self.position.stdin_offset);
        });

        if self.durable != self.shipped || !progress.published.is_empty() {
            self.durable = self.shipped;
            let Shipped { records, bytes, .. } = self.shipped;
            self.watch.tell(Event {
                level: Level::Debug,
                message: "all records so far are durable".into(),
                detail: Detail::Checkpoint { records, bytes, watermark: progress.watermark },
            });
        }
        match &mut self.on_durable {
            Some(tell) => tell(&self.position),
            None => Ok(()),
        }
    }

    fn save_position(&mut self) -> Result<Progress> {
        let progress = self.output.checkpoint(&self.position.to_bytes())?;
        self.options.meter.update(|readings| {
            readings.published_files += progress.published.len() as u64;
            readings.published_records += progress.published_records;
            readings.published_bytes += progress.published.iter().map(|it| it.bytes).sum::<u64>();
            readings.open_files = progress.open;
        });
        Ok(progress)
    }

    /// Checkpoints for the last time, after rolling the open files if `publish`.
    fn stop(mut self, publish: bool) -> Result<Shipped> {
        let rolled = if publish { self.output.roll() } else { Ok(()) };
        if let Err(error) = rolled.and_then(|()| self.checkpoint()) {
            self.output.abandon();
            return Err(error);
        }
        let Shipped { records, bytes: size, .. } = self.shipped;
        let message = format!("stopped; this run shipped {records} records, {}", bytes(size));
        self.watch.notice(Level::Info, "stopped", &message, json!(self.shipped));
        Ok(self.shipped)
    }

    pub fn say_held_back(&self, source: &str, range: Range<u64>, unfinished: &[u8], why: &str) {
        let hint = unended_hint(unfinished, self.options.is_csv())
            .map(|hint| format!(" ({hint})"))
            .unwrap_or_default();
        let offset = range.start;
        let size = range.end - range.start;
        let message = format!(
            "held back {} at offset {offset} of {source:?}, which no newline ends{hint}; {why}",
            bytes(size)
        );
        let fields = json!({ "source": source, "offset": offset, "bytes": size });
        self.watch.notice(Level::Warning, "held-back", &message, fields);
    }

    /// Passes over a gap if that was allowed, and never in silence.
    pub fn meet_gap(&mut self, gap: Error) -> Result<()> {
        if !self.options.accept_gap {
            return Err(gap.with_more_cause("--accept-gap or --on-gap continue goes on without it"));
        }
        self.shipped.gaps += 1;
        self.position.gaps += 1;
        self.options.meter.update(|readings| readings.gaps += 1);
        let message = format!("accepted a gap at {:?}: {}", gap.object(), gap.cause());
        self.watch.notice(Level::Warning, "gap", &message, json!({ "source": gap.object() }));
        Ok(())
    }
}
