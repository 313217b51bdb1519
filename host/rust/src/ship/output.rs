//! A shipper's sink: headers, partitions and rights on the way in, and events on the way out.

use super::ShipOptions;
use super::partition::{Flaw, Partitioner};
use super::privacy::SourcePrivacy;
use super::recipe::host_of;
use super::records::{Charset, Group, Origin, Syntax};
use super::shaping;
use crate::sink::{self, Progress, Sink};
use crate::{Event, Level, Onceward, Result};
use jiff::Timestamp;
use onceward_core::sink::Span;
use serde_json::{Value, json};
use std::collections::HashSet;
use std::fs::Metadata;
use std::path::Path;

impl Origin<'_> {
    const fn span(self, bytes: &[u8]) -> Span {
        let end = self.offset + bytes.len() as u64;
        Span { source: self.id, start: self.offset, end, upto: bytes.len() as u32 }
    }
}

/// What has gone out of a group.
#[derive(Default)]
struct Tally {
    records: u64,
    bytes: u64,
    has_newline: bool,
}

impl Tally {
    fn add(&mut self, records: usize, bytes: &[u8]) {
        self.records += records as u64;
        self.bytes += bytes.len() as u64;
        self.has_newline = bytes.ends_with(b"\n");
    }
}

pub struct Output<'a> {
    options: &'a ShipOptions,
    syntax: &'a Syntax,
    /// For envelopes.
    host: Option<String>,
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
        syntax: &'a Syntax,
        sink: Sink,
        client: Onceward,
        partitioner: Partitioner,
        privacy: Option<SourcePrivacy>,
    ) -> Self {
        Self {
            options,
            syntax,
            host: host_of(options),
            sink,
            client,
            partitioner,
            privacy,
            header: None,
            warned: HashSet::new(),
            is_sound: true,
        }
    }

    fn call<T>(&mut self, call: impl FnOnce(&mut Sink) -> Result<T>) -> Result<T> {
        call(&mut self.sink).inspect_err(|_| self.is_sound = false)
    }

    /// Before records of `source` are shipped: starts files that are no more open than it is.
    pub fn keep_private(&mut self, source: &Metadata, path: &Path) -> Result<()> {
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

    /// `header` is as its source has it. `above` is what stands before it there, when that is first read.
    pub fn set_header(
        &mut self,
        header: &[u8],
        above: &[u8],
        charset: Charset,
        source: &str,
    ) -> Result<()> {
        let shown = |bytes: &[u8]| {
            let (text, _) = charset.decode(bytes);
            String::from_utf8_lossy(&text[..text.len().min(200)]).trim().to_owned()
        };
        let (watch, fields) = (&self.options.watch, json!({ "source": source }));
        let title = shown(above);
        if !title.is_empty() {
            let message = format!("left out what {source:?} has above its header: {title:?}");
            watch.notice(Level::Warning, "title", &message, fields.clone());
        }

        let (decoded, _) = charset.decode(header);
        if self.header.as_deref() == Some(&decoded) {
            return Ok(());
        }
        self.partitioner.set_header(&decoded, source)?;
        let message =
            format!("each file starts with the header of {source:?}, {:?}", shown(header));
        watch.notice(Level::Info, "header", &message, fields);

        self.call(|sink| sink.set_header(&decoded))?;
        self.header = Some(decoded.into());
        Ok(())
    }

    pub fn say_headless(&self, source: &str) {
        let message = format!(
            "{source:?} names no columns, or has no row below them; nothing of it is shipped so far"
        );
        self.options.watch.notice(Level::Warning, "header", &message, json!({ "source": source }));
    }

    /// Says how many records went out, and how many bytes.
    pub fn write(&mut self, group: &Group<'_>, origin: Origin<'_>) -> Result<(u64, u64)> {
        let source = origin.name;
        if origin.offset == 0 && group.charset.misses_utf16(group.bytes) {
            let message = format!(
                "{source:?} looks like UTF-16: its bytes are kept, but a file may end inside a character; see --encoding"
            );
            self.warn_once("utf-16", &message, json!({ "source": source }));
        }
        if !self.partitioner.set_source(source) {
            let message = format!(
                "{source:?} does not fit --path-pattern; such files go to the default partition"
            );
            self.warn_once("unfit-path", &message, json!({ "source": source }));
        }

        let arrival = Timestamp::now();
        let rewrites = self.syntax.is_cri || self.syntax.encoding.is_some() || self.host.is_some();
        let mut tally = Tally::default();
        if rewrites {
            let mut origin = origin;
            for record in group.records() {
                self.rewrite_record(record, group.charset, origin, arrival, &mut tally)?;
                origin.offset += record.len() as u64;
            }
        } else if self.partitioner.reads_records() {
            self.write_partitioned(group, origin, arrival)?;
            tally.add(group.ends.len(), group.bytes);
        } else {
            let mut partition = String::new();
            self.partitioner.choose(b"", arrival, &mut partition);
            let span = origin.span(group.bytes);
            self.call(|sink| sink.write_from(&partition, group.bytes, group.ends, Some(span)))?;
            tally.add(group.ends.len(), group.bytes);
        }

        // One checkpoint must have both an unended record and the end of its file.
        if group.is_last && !tally.has_newline {
            self.roll()?;
        }
        Ok((tally.records, tally.bytes))
    }

    /// For records that stay as they are.
    fn write_partitioned(
        &mut self,
        group: &Group<'_>,
        mut origin: Origin<'_>,
        arrival: Timestamp,
    ) -> Result<()> {
        let now = sink::now();
        let mut partition = String::new();
        for record in group.records() {
            if let Some(flaw) = self.partitioner.choose(record, arrival, &mut partition) {
                self.warn_of_flaw(&flaw, origin, &partition);
            }
            self.call(|sink| sink.gather(&partition, record, Some(origin.span(record)), now))?;
            origin.offset += record.len() as u64;
        }
        Ok(())
    }

    fn rewrite_record(
        &mut self,
        record: &[u8],
        charset: Charset,
        origin: Origin<'_>,
        arrival: Timestamp,
        tally: &mut Tally,
    ) -> Result<()> {
        let (text, has_flaws) = charset.decode(record);
        if has_flaws {
            let flaw = "has bytes that --encoding does not fit; each becomes U+FFFD";
            self.warn_of_record("undecodable", flaw, origin);
        }
        let mut partition = String::new();
        for message in shaping::messages(&text, self.syntax) {
            let written = message.stamp.map_or(arrival, |stamp| stamp.time);
            let flaw = self.partitioner.choose(&message.text, written, &mut partition);
            flaw.into_iter().for_each(|flaw| self.warn_of_flaw(&flaw, origin, &partition));

            let bytes = shaping::bytes_of(message, origin, self.host.as_deref());
            let span = origin.span(record);
            self.call(|sink| sink.gather(&partition, &bytes, Some(span), sink::now()))?;
            tally.add(1, &bytes);
        }
        Ok(())
    }

    fn warn_of_flaw(&mut self, flaw: &Flaw, origin: Origin<'_>, partition: &str) {
        let (name, flaw) = match flaw {
            Flaw::NotJson(cause) => ("not-json", format!("is no JSON object ({cause})")),
            Flaw::NoValue => ("default-partition", "lacks a value to partition by".into()),
            Flaw::UnreadableTime(text) => {
                let expected = match &self.options.time_format {
                    Some(format) => format!("it does not fit --time-format {format:?}"),
                    None => {
                        "it is not RFC 3339 or a count since 1970, so give --time-format".into()
                    }
                };
                ("unreadable-time", format!("has a time that cannot be read, {text:?}: {expected}"))
            }
        };
        self.warn_of_record(name, &format!("{flaw}; such records go to {partition:?}"), origin);
    }

    fn warn_of_record(&mut self, name: &'static str, flaw: &str, origin: Origin<'_>) {
        if !self.warned.contains(name) {
            let Origin { name: source, offset, .. } = origin;
            let message = format!("the record at offset {offset} of {source:?} {flaw}");
            self.warn_once(name, &message, json!({ "source": source, "offset": offset }));
        }
    }

    pub fn read_entries(&mut self) -> Result<Vec<(String, Vec<u8>)>> {
        self.call(Sink::read_entries)
    }

    pub fn set_entry(&mut self, key: &str, value: Option<&[u8]>) -> Result<()> {
        self.call(|sink| sink.set_entry(key, value))
    }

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
