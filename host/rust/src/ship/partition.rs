//! Choosing a record's directory, by its source, its fields and its time.

use super::ShipOptions;
use super::options::{refuse_if, regex};
use super::records::BOM;
use super::records::csv::{self, Columns};
use super::time::TimeReader;
use crate::sink::{DEFAULT_PARTITION, check_partition, partition_name};
use crate::{Code, Error, Result};
use jiff::{Timestamp, fmt::strtime};
use regex_lite::{Captures, Regex};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::collections::BTreeMap;

enum Level {
    Field(String),
    /// It makes `depth` directories.
    Time {
        pattern: String,
        depth: usize,
    },
    /// `key=text`, in which `{name}` stands for a part of the path.
    Source {
        key: String,
        text: String,
        directory: String,
    },
}

/// Why a record has the default for a value.
pub enum Flaw {
    NotJson(serde_json::Error),
    NoValue,
    /// With the text that should have been a time.
    UnreadableTime(String),
}

pub struct Partitioner {
    levels: Vec<Level>,
    path_pattern: Option<Regex>,
    placeholder: Regex,
    /// The one that the levels are set for.
    source: Option<String>,
    time_field: Option<String>,
    /// A time is looked for in the text of each record.
    reads_lines: bool,
    times: TimeReader,
    columns: Option<Columns>,
}

/// Values stay as they were written, so a long number keeps its digits.
type Object<'a> = BTreeMap<Cow<'a, str>, &'a RawValue>;

enum Fields<'a> {
    Json(Object<'a>),
    Csv(&'a Columns, Vec<String>),
}

fn parse_level(text: &String) -> Result<Level> {
    let bad = |cause: &str| Error::new(Code::BadArgument, text).with_cause(cause);
    if text.is_empty() || text.starts_with('=') {
        return Err(bad("--partition takes a field's name, a time pattern, or KEY=VALUE"));
    }
    if text.contains('%') {
        let sample =
            strtime::format(text, Timestamp::now()).map_err(|error| bad(&error.to_string()))?;
        check_partition(&sample)?;
        return Ok(Level::Time { pattern: text.clone(), depth: sample.split('/').count() });
    }
    Ok(match text.split_once('=') {
        Some((key, text)) => {
            Level::Source { key: key.into(), text: text.into(), directory: String::new() }
        }
        None => Level::Field(text.clone()),
    })
}

impl Partitioner {
    pub fn new(options: &ShipOptions) -> Result<Self> {
        let mut partitioner = Self {
            levels: options.partition.iter().map(parse_level).collect::<Result<_>>()?,
            path_pattern: options.path_pattern.as_deref().map(regex).transpose()?,
            placeholder: regex(r"\{(\w+)\}")?,
            source: None,
            time_field: options.time_field.clone(),
            reads_lines: options.time_format.is_some() && options.time_field.is_none(),
            times: TimeReader::new(options)?,
            columns: None,
        };
        let reads_time = options.time_field.is_some() || options.time_format.is_some();
        refuse_if(
            reads_time
                && !partitioner.levels.iter().any(|level| matches!(level, Level::Time { .. })),
            "--time-field or --time-format needs a --partition with a time pattern, such as dt=%Y-%m-%d",
        )?;
        refuse_if(
            options.time_zone.is_some() && !reads_time,
            "--time-zone needs --time-field or --time-format; directories are always in UTC",
        )?;
        refuse_if(partitioner.levels.len() > 7, "there are at most 7 levels of --partition")?;
        partitioner.check_placeholders()?;
        if let Some(header) = &options.header {
            partitioner.set_header(header.as_bytes(), "--header")?;
        }
        Ok(partitioner)
    }

    fn check_placeholders(&self) -> Result<()> {
        let groups = self.path_pattern.iter().flat_map(Regex::capture_names);
        let groups: Vec<_> = groups.flatten().collect();
        let texts = self.levels.iter().filter_map(|level| match level {
            Level::Source { text, .. } => Some(text),
            _ => None,
        });
        let used: Vec<_> = texts.flat_map(|text| self.placeholder.captures_iter(text)).collect();
        refuse_if(
            used.is_empty() && self.path_pattern.is_some(),
            "--path-pattern needs a --partition that uses one of its groups, such as 'pod={pod}'",
        )?;
        match used.iter().find(|used| !groups.contains(&&used[1])) {
            Some(lacking) => Err(Error::new(Code::BadArgument, &lacking[0]).with_cause(&format!(
                "give a --path-pattern that has this group, such as '/(?<{}>[^/]+)/[^/]*$'",
                &lacking[1]
            ))),
            None => Ok(()),
        }
    }

    fn field_names(&self) -> impl Iterator<Item = &String> {
        let of_levels = self.levels.iter().filter_map(|level| match level {
            Level::Field(name) => Some(name),
            _ => None,
        });
        of_levels.chain(&self.time_field)
    }

    /// From here on, fields are the columns that this header names.
    pub fn set_header(&mut self, header: &[u8], source: &str) -> Result<()> {
        let columns = Columns::of(header);
        if let Some(name) = self.field_names().find(|name| columns.place_of(name).is_none()) {
            let cause =
                format!("it has no column {name:?} to partition by, only {:?}", columns.names);
            return Err(Error::new(Code::BadArgument, source).with_cause(&cause));
        }
        self.columns = Some(columns);
        Ok(())
    }

    /// For the records that follow. Says whether its path fits the pattern.
    pub fn set_source(&mut self, source: &str) -> bool {
        if self.source.as_deref() == Some(source) {
            return true;
        }
        self.source = Some(source.into());
        let parts = self.path_pattern.as_ref().and_then(|pattern| pattern.captures(source));
        let part = |used: &Captures<'_>| {
            let part = parts.as_ref().and_then(|parts| parts.name(&used[1]));
            part.map_or("", |part| part.as_str())
        };
        for level in &mut self.levels {
            if let Level::Source { key, text, directory } = level {
                *directory = partition_name(key, &self.placeholder.replace_all(text, part));
            }
        }
        parts.is_some() || self.path_pattern.is_none()
    }

    /// Whether records that arrive together may go to different directories.
    pub fn reads_records(&self) -> bool {
        self.reads_lines || self.field_names().next().is_some()
    }

    /// A record that lacks a value gets the default at that level. One that is no JSON object lacks all.
    pub fn choose(&self, record: &[u8], arrival: Timestamp) -> (String, Option<Flaw>) {
        let (record, mut flaw) = (record.strip_prefix(BOM).unwrap_or(record), None);
        let fields = match &self.columns {
            _ if self.field_names().next().is_none() => Fields::Json(Object::new()),
            Some(columns) => Fields::Csv(columns, csv::fields(record, columns.separator)),
            None => Fields::Json(serde_json::from_slice(record).unwrap_or_else(|refusal| {
                flaw = Some(Flaw::NotJson(refusal));
                Object::new()
            })),
        };
        let time = self.time(record, &fields, arrival);
        let mut directory = |level: &Level| match level {
            Level::Source { directory, .. } => directory.clone(),
            Level::Field(name) => {
                let value = fields.get(name).unwrap_or_default();
                flaw = flaw.take().or(value.is_empty().then_some(Flaw::NoValue));
                partition_name(name, &value)
            }
            Level::Time { pattern, .. } => (time.as_ref().ok())
                .and_then(|time| strtime::format(pattern, *time).ok())
                .filter(|directory| check_partition(directory).is_ok())
                .unwrap_or_else(|| timeless(pattern)),
        };
        let directories: Vec<_> = self.levels.iter().map(&mut directory).collect();
        (directories.join("/"), flaw.or(time.err()))
    }

    /// Whether a record went to `partition`, as far as that shows without its time of arrival. `stamp` is
    /// a time that came with it, and `around` one near its arrival.
    pub fn fits(
        &self,
        record: &[u8],
        stamp: Option<Timestamp>,
        around: Timestamp,
        partition: &str,
    ) -> bool {
        let (chosen, _) = self.choose(record, stamp.unwrap_or(around));
        if stamp.is_some() || self.reads_lines || self.time_field.is_some() {
            return chosen == partition;
        }
        let mut parts = chosen.split('/').zip(partition.split('/'));
        self.levels.iter().all(|level| match level {
            Level::Time { depth, .. } => parts.nth(depth - 1).is_some(),
            _ => parts.next().is_some_and(|(chosen, given)| chosen == given),
        })
    }

    fn time(
        &self,
        record: &[u8],
        fields: &Fields<'_>,
        arrival: Timestamp,
    ) -> Result<Timestamp, Flaw> {
        let unreadable = |text: &[u8]| {
            let start = String::from_utf8_lossy(&text[..text.len().min(80)]);
            Flaw::UnreadableTime(start.trim_end().into())
        };
        match &self.time_field {
            Some(name) => {
                let value =
                    fields.get(name).filter(|value| !value.is_empty()).ok_or(Flaw::NoValue)?;
                self.times.value(&value, arrival).ok_or_else(|| unreadable(value.as_bytes()))
            }
            None if self.reads_lines => {
                self.times.in_line(record, arrival).ok_or_else(|| unreadable(record))
            }
            None => Ok(arrival),
        }
    }
}

impl Fields<'_> {
    fn get(&self, name: &str) -> Option<String> {
        match self {
            Self::Json(object) => field(object, name),
            Self::Csv(columns, values) => values.get(columns.place_of(name)?).cloned(),
        }
    }
}

/// A field as text; `a.b` also names `b` inside `a`. `None` for null.
fn field(object: &Object<'_>, name: &str) -> Option<String> {
    let Some(value) = object.get(name) else {
        let (outer, inner) = name.split_once('.')?;
        return field(&serde_json::from_str(object.get(outer)?.get()).ok()?, inner);
    };
    serde_json::from_str(value.get()).unwrap_or_else(|_| Some(value.get().into()))
}

/// The pattern with the default for each value, so that all records lie at one depth.
fn timeless(pattern: &str) -> String {
    let part = |part: &str| match part.split_once('%') {
        None => part.to_owned(),
        Some((lead, _)) => {
            format!("{}{DEFAULT_PARTITION}", &lead[..lead.find('=').map_or(0, |at| at + 1)])
        }
    };
    pattern.split('/').map(part).collect::<Vec<_>>().join("/")
}
