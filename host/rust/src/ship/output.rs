//! A shipper's sink: headers, partitions and rights on the way in, and events on the way out.

use super::ShipOptions;
use super::partition::Partitioner;
use super::privacy::SourcePrivacy;
use super::records::{self, Group, unended_hint};
use crate::sink::{DEFAULT_PARTITION, Progress, Sink};
use crate::{Code, Error, Event, Level, Onceward, Result};
use encoding_rs::{Encoding, UTF_8};
use jiff::Timestamp;
use serde_json::{Value, json};
use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

pub struct Output<'a> {
    options: &'a ShipOptions,
    sink: Sink,
    client: Onceward,
    partitioner: Partitioner,
    privacy: Option<SourcePrivacy>,
    header: Option<Vec<u8>>,
    /// The warnings that are given only once, and have been.
    warned: HashSet<&'static str>,
    /// After the sink has failed, nothing more can be saved.
    pub is_sound: bool,
}

impl<'a> Output<'a> {
    pub fn new(
        options: &'a ShipOptions,
        sink: Sink,
        client: Onceward,
        partitioner: Partitioner,
        privacy: Option<SourcePrivacy>,
    ) -> Self {
        let warned = HashSet::new();
        Self { options, sink, client, partitioner, privacy, header: None, warned, is_sound: true }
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
        if let Some(privacy) = &self.privacy {
            privacy.apply(rights);
        }

        let name = path.to_string_lossy();
        let message = format!(
            "{name:?} is more private than the files so far, so new ones get at most the mode {:o}; see --mode",
            rights.mode
        );
        self.options.watch.notice(Level::Warning, "narrowed", &message, json!({ "source": name }));
        Ok(())
    }

    /// Says whether it is one. A source that ends inside its header has no records, and may get the rest later.
    pub fn set_header(&mut self, header: &[u8], source: &str) -> Result<bool> {
        let refusal = |cause: &str| Err(Error::new(Code::BadArgument, source).with_cause(cause));
        let (text, encoding, _) = UTF_8.decode(&header[..header.len().min(200)]);
        if encoding != UTF_8 {
            return refusal(
                "it is UTF-16, so its records cannot be told apart; convert it to UTF-8",
            );
        }
        if !records::is_whole_csv(header) {
            let Some(hint) = unended_hint(header) else { return Ok(false) };
            return refusal(&format!(
                "its header does not end ({hint}), so it would take the records with it"
            ));
        }
        if self.header.as_deref() == Some(header) {
            return Ok(true);
        }

        let text = text.trim_end();
        let mut level = Level::Info;
        let mut message = format!("each file starts with the first record of {source:?}, {text:?}");
        if text.is_empty() || text.starts_with("sep=") {
            level = Level::Warning;
            message += ", which names no columns; see --header";
        }
        self.options.watch.notice(level, "header", &message, json!({ "source": source }));

        self.call(|sink| sink.set_header(header))?;
        self.header = Some(header.into());
        Ok(true)
    }

    /// `offset` is where the group starts in `source`.
    pub fn write(&mut self, group: &Group<'_>, source: &str, mut offset: u64) -> Result<()> {
        if offset == 0 && Encoding::for_bom(group.bytes).is_some_and(|(found, _)| found != UTF_8) {
            let message = format!(
                "{source:?} looks like UTF-16: its bytes are kept, but a file may end inside a character"
            );
            self.warn_once("utf-16", &message, json!({ "source": source }));
        }

        let arrival = Timestamp::now();
        if !self.partitioner.reads_records() {
            let partition = self.partitioner.for_arrival(arrival);
            return self.call(|sink| sink.write_batch(&partition, group.bytes, group.ends));
        }
        for record in group.records() {
            let (partition, refusal) = self.partitioner.choose(record, arrival);
            if let Some(cause) = refusal {
                self.warn_of_record(
                    "not-json",
                    &format_args!("is no JSON object ({cause})"),
                    source,
                    offset,
                    &partition,
                );
            } else if partition.contains(DEFAULT_PARTITION) {
                self.warn_of_record(
                    "default-partition",
                    &"lacks a value to partition by",
                    source,
                    offset,
                    &partition,
                );
            }
            self.call(|sink| sink.write_to(&partition, record))?;
            offset += record.len() as u64;
        }
        Ok(())
    }

    fn warn_of_record(
        &mut self,
        name: &'static str,
        flaw: &dyn std::fmt::Display,
        source: &str,
        offset: u64,
        partition: &str,
    ) {
        if !self.warned.contains(name) {
            let message = format!(
                "the record at offset {offset} of {source:?} {flaw}; such records go to {partition:?}"
            );
            self.warn_once(name, &message, json!({ "source": source, "offset": offset }));
        }
    }

    /// Ends the open files after a record with no newline, so that the next is not joined to it.
    pub fn roll(&mut self) -> Result<()> {
        self.call(Sink::roll)
    }

    pub fn wants_checkpoint(&self) -> bool {
        self.sink.wants_checkpoint()
    }

    pub fn checkpoint(&mut self, position: &[u8]) -> Result<Progress> {
        let progress = self.call(|sink| sink.checkpoint(position))?;
        for file in &progress.published {
            let location = self.client.location_of(&file.target);
            self.options.watch.tell(Event::published(Level::Info, location, file.bytes));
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
        Ok(progress)
    }

    /// Ends a sink that has failed, which the caller reports.
    pub fn abandon(self) {
        self.sink.abandon();
    }

    fn warn_once(&mut self, name: &'static str, message: &str, fields: Value) {
        if self.warned.insert(name) {
            self.options.watch.notice(Level::Warning, name, message, fields);
        }
    }
}
