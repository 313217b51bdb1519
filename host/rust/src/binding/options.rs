//! Options as JSON. Times are in seconds, and a null sets nothing.

use super::invalid;
use crate::batch::Batch;
use crate::checkpoint::JobOptions;
use crate::report::{Query, parse_lineage};
use crate::sink::{Compression, SinkOptions};
use crate::{Options, Result, quantity};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::time::Duration;

/// Reads any of the settings here.
pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    // Read as an object first, so that the message has no line or column, and a list is refused.
    let object = serde_json::from_str(json).map(serde_json::Value::Object);
    let parsed = object.and_then(serde_json::from_value);
    parsed.map_err(|error| invalid(&format!("an option is wrong: {error}")))
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
struct Seconds(Duration);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(count: f64) -> quantity::Parsed<Self> {
        quantity::seconds(count).map(Self)
    }
}

/// For opening or recovering a stream.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StreamSettings {
    overwrite: bool,
    staging: Option<String>,
    defer_checksums: bool,
    resume_at: Option<u64>,
}

impl StreamSettings {
    /// The host's options.
    pub fn build(self) -> Result<Options> {
        let mut options =
            Options::new().overwrite(self.overwrite).defer_checksums(self.defer_checksums);
        options.resume_at = self.resume_at;
        match &self.staging {
            Some(directory) => options.staging(directory),
            None => Ok(options),
        }
    }
}

/// For `status`, `verify` and `gc`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QuerySettings {
    staging: Option<String>,
    state: Option<String>,
    details: bool,
    dry_run: bool,
    older_than: Option<Seconds>,
    lineage: Option<String>,
    maps: Vec<(String, String)>,
    snapshots: Vec<String>,
}

impl QuerySettings {
    /// The query at `location`.
    pub fn build(self, location: &str) -> Result<Query> {
        let mut query = Query::new(location);
        query.staging = self.staging.unwrap_or_default();
        query.state = self.state;
        query.details = self.details;
        query.dry_run = self.dry_run;
        query.maps = self.maps;
        query.snapshots = self.snapshots;
        query.lineage = self.lineage.as_deref().map(parse_lineage).transpose()?;
        if let Some(Seconds(age)) = self.older_than {
            query.abandon_older_than(age, crate::now());
        }
        Ok(query)
    }
}

/// For a takeover.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JobSettings {
    retain: Option<u32>,
    assume_published: bool,
}

impl JobSettings {
    /// The host's options.
    pub fn build(self) -> JobOptions {
        let mut options = JobOptions::new().assume_published(self.assume_published);
        options.retain = self.retain;
        options
    }
}

/// For the commit of a batch.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BatchSettings {
    replace: bool,
    replace_partitions: bool,
    undo_unfinished: bool,
    assume_published: bool,
}

impl BatchSettings {
    /// The batch with these settings.
    pub fn apply(self, batch: Batch) -> Batch {
        batch
            .replace(self.replace)
            .replace_partitions(self.replace_partitions)
            .undo_unfinished(self.undo_unfinished)
            .assume_published(self.assume_published)
    }
}

/// For opening a sink.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SinkSettings {
    name: String,
    suffix: String,
    header: String,
    compression: Option<String>,
    roll_size: Option<u64>,
    roll_age: Option<Seconds>,
    roll_idle: Option<Seconds>,
    max_open: Option<u32>,
    assume_published: bool,
    restore: Option<u64>,
}

impl SinkSettings {
    /// The host's options.
    pub fn build(self) -> Result<SinkOptions> {
        let compression = match self.compression.as_deref() {
            None => Compression::None,
            #[cfg(feature = "gzip")]
            Some("gzip") => Compression::Gzip,
            #[cfg(feature = "zstd")]
            Some("zstd") => Compression::Zstd,
            Some(_) => return Err(invalid("the compression is \"gzip\", \"zstd\" or none")),
        };
        let mut options = SinkOptions::new()
            .name(&self.name)
            .suffix(&self.suffix)
            .header(self.header.as_bytes())
            .compression(compression)
            .assume_published(self.assume_published);
        if let Some(bytes) = self.roll_size {
            options = options.roll_size(bytes);
        }
        if let Some(Seconds(time)) = self.roll_age {
            options = options.roll_age(time);
        }
        if let Some(Seconds(time)) = self.roll_idle {
            options = options.roll_idle(time);
        }
        if let Some(count) = self.max_open {
            options = options.max_open(count);
        }
        if let Some(number) = self.restore {
            options = options.restore(number);
        }
        Ok(options)
    }
}

/// For a copy.
#[cfg(feature = "copy")]
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CopySettings {
    recursive: bool,
    links: Option<crate::copy::Links>,
    exclude: Vec<String>,
    dry_run: bool,
    overwrite: bool,
    durable: bool,
    persist_every: Option<u64>,
    persist_interval: Option<Seconds>,
}

#[cfg(feature = "copy")]
impl CopySettings {
    /// The host's options.
    pub fn build(self) -> crate::copy::CopyOptions {
        let mut options = crate::copy::CopyOptions::new()
            .recursive(self.recursive)
            .dry_run(self.dry_run)
            .overwrite(self.overwrite)
            .durable(self.durable);
        options.links = self.links;
        options.exclude = self.exclude;
        if let Some(bytes) = self.persist_every {
            options = options.persist_every(bytes);
        }
        if let Some(Seconds(time)) = self.persist_interval {
            options = options.persist_interval(time);
        }
        options
    }
}

#[cfg(feature = "ship")]
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StartAt {
    #[default]
    Start,
    End,
}

/// For a shipper.
#[cfg(feature = "ship")]
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ShipSettings {
    follow: bool,
    r#final: bool,
    accept_gap: bool,
    exclude: Vec<String>,
    rotated: Vec<String>,
    start_at: StartAt,
    unended_after: Option<Seconds>,
    encoding: Option<String>,
    multiline: Option<String>,
    multiline_timeout: Option<Seconds>,
    cri: bool,
    envelope: bool,
    host: Option<String>,
    header_line: Option<u32>,
    csv: bool,
    header: Option<String>,
    split_long: bool,
    partition: Vec<String>,
    path_pattern: Option<String>,
    time_field: Option<String>,
    time_format: Option<String>,
    time_zone: Option<String>,
    mode: Option<u32>,
    checkpoint_every: Option<Seconds>,
    sink: SinkSettings,
}

#[cfg(feature = "ship")]
impl ShipSettings {
    /// The host's options.
    pub fn build(self) -> Result<crate::ship::ShipOptions> {
        Ok(crate::ship::ShipOptions {
            follow: self.follow,
            is_final: self.r#final,
            accept_gap: self.accept_gap,
            rotated: self.rotated.into_iter().map(Into::into).collect(),
            exclude: self.exclude,
            start_at_end: matches!(self.start_at, StartAt::End),
            encoding: self.encoding,
            multiline: self.multiline,
            cri: self.cri,
            envelope: self.envelope,
            host: self.host,
            header_line: self.header_line,
            path_pattern: self.path_pattern,
            time_format: self.time_format,
            time_zone: self.time_zone,
            unended_after: self.unended_after.map(|Seconds(time)| time),
            multiline_timeout: self.multiline_timeout.map(|Seconds(time)| time),

            csv: self.csv,
            header: self.header,
            split_long: self.split_long,
            partition: self.partition,
            time_field: self.time_field,
            mode: self.mode,
            checkpoint_every: self.checkpoint_every.map(|Seconds(time)| time),
            sink: self.sink.build()?,
            ..Default::default()
        })
    }
}
