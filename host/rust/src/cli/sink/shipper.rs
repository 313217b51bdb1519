//! Between a source and the sink: headers, partitions, the checkpoint timer and the log.

use super::args::SinkArgs;
use super::log::{Level, Log};
use super::partition::Partitioner;
use super::position::Position;
use super::privacy::SourcePrivacy;
use super::records::{self, Group};
use crate::cli::output::bytes;
use crate::sink::{DEFAULT_PARTITION, Progress, Sink};
use crate::{Code, Error, Onceward, Result, limits};
use serde_json::{Value, json};
use std::collections::HashSet;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

pub struct Shipper<'a> {
    pub args: &'a SinkArgs,
    pub log: Log<'a>,
    /// A source moves it on as soon as it has shipped a group.
    pub position: Position,
    pub privacy: Option<SourcePrivacy>,
    sink: Sink,
    output: Onceward,
    partitioner: Partitioner,
    interval: Duration,
    last_checkpoint: Instant,
    header: Option<Vec<u8>>,
    /// The records and bytes of this run, and how many bytes the last checkpoint had.
    records: u64,
    bytes: u64,
    durable_bytes: u64,
    acknowledged: Option<u64>,
    warned: HashSet<&'static str>,
    /// After the sink has failed, nothing more can be saved.
    pub is_sound: bool,
}

impl<'a> Shipper<'a> {
    pub fn new(
        (args, log): (&'a SinkArgs, Log<'a>),
        (sink, position): (Sink, Position),
        output: Onceward,
        partitioner: Partitioner,
        interval: Duration,
    ) -> Self {
        Self {
            args,
            log,
            position,
            privacy: None,
            sink,
            output,
            partitioner,
            interval,
            last_checkpoint: Instant::now(),
            header: None,
            records: 0,
            bytes: 0,
            durable_bytes: 0,
            acknowledged: None,
            warned: HashSet::new(),
            is_sound: true,
        }
    }

    fn call<T>(&mut self, call: impl FnOnce(&mut Sink) -> Result<T>) -> Result<T> {
        call(&mut self.sink).inspect_err(|_| self.is_sound = false)
    }

    /// Before records of `source` are shipped: starts files that are no more open than it is.
    pub fn keep_private(&mut self, source: &File, path: &Path) -> Result<()> {
        let needed = self.privacy.as_ref().and_then(|privacy| privacy.needed_by(source, path));
        let Some(rights) = needed else {
            return Ok(());
        };
        self.roll()?;
        self.privacy.iter().for_each(|privacy| privacy.apply(rights));
        let name = path.to_string_lossy();
        let message = format!(
            "{name:?} is more private than the files so far, so new ones get at most the mode {:o}; see --mode",
            rights.mode
        );
        self.log.event(Level::Warning, "narrowed", &message, json!({ "source": name }));
        Ok(())
    }

    /// Says whether it is one. A source that ends inside its header has no records, and may get the rest later.
    pub fn set_header(&mut self, header: &[u8], source: &str) -> Result<bool> {
        if is_utf16(header) {
            return Err(Error::new(Code::BadArgument, source).with_cause(
                "it is UTF-16, so its records cannot be told apart; convert it to UTF-8",
            ));
        }
        let is_ended = records::is_whole_csv(header);
        if let Some(hint) = unended_hint(header).filter(|_| !is_ended) {
            let cause =
                format!("its header does not end ({hint}), so it would take the records with it");
            return Err(Error::new(Code::BadArgument, source).with_cause(&cause));
        }
        if is_ended && self.header.as_deref() != Some(header) {
            let text = String::from_utf8_lossy(&header[..header.len().min(200)]);
            let text = text.trim_start_matches('\u{feff}').trim_end();
            let (level, doubt) = match text.is_empty() || text.starts_with("sep=") {
                true => (Level::Warning, ", which names no columns; see --header"),
                false => (Level::Info, ""),
            };
            let message =
                format!("each file starts with the first record of {source:?}, {text:?}{doubt}");
            self.log.event(level, "header", &message, json!({ "source": source }));
            self.call(|sink| sink.set_header(header))?;
            self.header = Some(header.into());
        }
        Ok(is_ended)
    }

    /// `offset` is where the group starts in `source`.
    pub fn ship(&mut self, group: &Group<'_>, source: &str, mut offset: u64) -> Result<()> {
        let arrival = jiff::Timestamp::now();
        if offset == 0 && is_utf16(group.bytes) {
            let message = format!(
                "{source:?} looks like UTF-16: its bytes are kept, but a file may end inside a character"
            );
            self.warn_once("utf-16", &message, json!({ "source": source }));
        }
        if !self.partitioner.reads_records() {
            let partition = self.partitioner.choose(b"", arrival);
            self.call(|sink| sink.write_batch(&partition, group.bytes, group.ends))?;
        } else {
            for record in group.records() {
                let partition = self.partitioner.choose(record, arrival);
                if partition.contains(DEFAULT_PARTITION)
                    && !self.warned.contains("default-partition")
                {
                    let message = format!(
                        "the record at offset {offset} of {source:?} lacks a value to partition by; such records go to {partition:?}"
                    );
                    self.warn_once(
                        "default-partition",
                        &message,
                        json!({ "source": source, "offset": offset }),
                    );
                }
                self.call(|sink| sink.write_to(&partition, record))?;
                offset += record.len() as u64;
            }
        }
        self.records += group.ends.len() as u64;
        self.bytes += group.bytes.len() as u64;
        Ok(())
    }

    /// Ends the open files after a record with no newline, so that the next is not joined to it.
    pub fn roll(&mut self) -> Result<()> {
        self.call(Sink::roll)
    }

    /// Checkpoints if one is due.
    pub fn tick(&mut self) -> Result<()> {
        let is_due =
            self.last_checkpoint.elapsed() >= self.interval || self.sink.wants_checkpoint();
        if is_due { self.checkpoint() } else { Ok(()) }
    }

    pub fn checkpoint(&mut self) -> Result<()> {
        let position = self.position.to_bytes();
        let progress = self.call(|sink| sink.checkpoint(&position))?;
        // From its end, so that a slow store still leaves time for records.
        self.last_checkpoint = Instant::now();
        self.report(&progress)
    }

    /// Checkpoints for the last time, after rolling the open files if `publish`.
    pub fn stop(mut self, publish: bool) -> Result<()> {
        let rolled = if publish { self.roll() } else { Ok(()) };
        let saved = rolled.and_then(|()| self.checkpoint());
        if saved.is_err() {
            self.abandon();
            return saved;
        }
        let message =
            format!("stopped; this run shipped {} records, {}", self.records, bytes(self.bytes));
        self.log.event(
            Level::Info,
            "stopped",
            &message,
            json!({ "records": self.records, "bytes": self.bytes }),
        );
        Ok(())
    }

    /// Ends a sink that has failed, which the caller reports.
    pub fn abandon(self) {
        self.sink.abandon();
    }

    fn report(&mut self, progress: &Progress) -> Result<()> {
        for file in &progress.published {
            let location = self.output.location_of(&file.target);
            let message = format!("published {location:?}, {}", bytes(file.bytes));
            self.log.event(
                Level::Info,
                "published",
                &message,
                json!({ "file": location, "bytes": file.bytes }),
            );
        }
        if std::mem::replace(&mut self.durable_bytes, self.bytes) != self.bytes
            || !progress.published.is_empty()
        {
            let fields = json!({ "records": self.records, "bytes": self.bytes, "watermark": progress.watermark });
            self.log.event(Level::Debug, "checkpoint", "all records so far are durable", fields);
        }
        if progress.evicted > 0 {
            let message = "too many partitions are open, so files roll early; raise --max-open, or use fewer partitions";
            self.warn_once("evicted", message, json!({}));
        }
        match progress.cleanup_failures.first() {
            Some(failure) => {
                let message =
                    format!("cleanup will try again: {:?}: {}", failure.object, failure.message);
                self.warn_once("cleanup-failed", &message, json!({ "error": failure }));
            }
            None => _ = self.warned.remove("cleanup-failed"),
        }
        let offset = self.position.stdin_offset;
        if self.args.ack && self.acknowledged.replace(offset) != Some(offset) {
            self.log.output.data(|out| writeln!(out, "{offset}"))?;
        }
        Ok(())
    }

    fn warn_once(&mut self, event: &'static str, message: &str, fields: Value) {
        if self.warned.insert(event) {
            self.log.event(Level::Warning, event, message, fields);
        }
    }

    pub fn say_held_back(&self, source: &str, range: Range<u64>, unfinished: &[u8], why: &str) {
        let hint = unended_hint(unfinished).map(|hint| format!(" ({hint})")).unwrap_or_default();
        let (offset, size) = (range.start, range.end - range.start);
        let message = format!(
            "held back {} at offset {offset} of {source:?}, which no newline ends{hint}; {why}",
            bytes(size)
        );
        self.log.event(
            Level::Warning,
            "held-back",
            &message,
            json!({ "source": source, "offset": offset, "bytes": size }),
        );
    }

    /// Passes over a gap if that was allowed, and never in silence.
    pub fn meet_gap(&self, gap: Error) -> Result<()> {
        if !self.args.accept_gap {
            let cause = format!("{}; --accept-gap goes on without it", gap.cause());
            return Err(gap.with_cause(&cause));
        }
        let message = format!("accepted a gap at {:?}: {}", gap.object(), gap.cause());
        self.log.event(Level::Warning, "gap", &message, json!({ "source": gap.object() }));
        Ok(())
    }
}

/// Why bytes that look like several lines are not even one record.
fn unended_hint(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        _ if bytes.contains(&b'\n') => Some("a quote in it is not closed"),
        [before @ .., _] if before.contains(&b'\r') => Some("a lone CR does not end a line"),
        _ => None,
    }
}

fn is_utf16(start: &[u8]) -> bool {
    matches!(start, [0xff, 0xfe, _, 0, ..] | [0xfe, 0xff, 0, ..])
}

pub fn too_long(source: &str, offset: u64, is_csv: bool) -> Error {
    let quote = if is_csv { ", or has a quote that is not closed" } else { "" };
    Error::new(Code::TooLarge, source).with_cause(&format!(
        "the record at offset {offset} is longer than {}{quote}. All before it is published; --split-long cuts it",
        bytes(limits::RECORD as u64)
    ))
}
