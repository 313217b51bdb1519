//! Choosing a record's directory, by its source, its fields and its time.

use super::ShipOptions;
use super::options::{refuse_if, regex};
use super::records::BOM;
use super::records::csv::{self, Columns};
use super::records::json::{self, Picked};
use super::time::TimeReader;
use super::time_directory::TimeDirectory;
use crate::sink::partition_name;
use crate::{Code, Error, Result};
use jiff::Timestamp;
use regex_lite::{Captures, Regex};
use std::borrow::Cow;

enum Level {
    Field(String),
    Time(TimeDirectory),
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
    /// Those under which the fields of a JSON record may lie.
    keys: Vec<String>,
    /// A time is looked for in the text of each record.
    reads_lines: bool,
    times: TimeReader,
    columns: Option<Columns>,
}

enum Fields<'a> {
    Json(Picked<'a>),
    Csv(&'a Columns, Vec<String>),
}

fn parse_level(text: &str) -> Result<Level> {
    let bad = |cause: &str| Error::new(Code::BadArgument, text).with_cause(cause);
    if text.is_empty() || text.starts_with('=') {
        return Err(bad("--partition takes a field's name, a time pattern, or KEY=VALUE"));
    }
    if text.contains('%') {
        return TimeDirectory::new(text).map(Level::Time);
    }
    Ok(match text.split_once('=') {
        Some((key, text)) => {
            Level::Source { key: key.into(), text: text.into(), directory: String::new() }
        }
        None => Level::Field(text.into()),
    })
}

impl Partitioner {
    pub fn new(options: &ShipOptions) -> Result<Self> {
        let mut partitioner = Self {
            levels: options.partition.iter().map(|it| parse_level(it)).collect::<Result<_>>()?,
            path_pattern: options.path_pattern.as_deref().map(regex).transpose()?,
            placeholder: regex(r"\{(\w+)\}")?,
            source: None,
            time_field: options.time_field.clone(),
            keys: Vec::new(),
            reads_lines: options.time_format.is_some() && options.time_field.is_none(),
            times: TimeReader::new(options)?,
            columns: None,
        };
        let keys = partitioner.field_names().flat_map(|name| json::keys_of(name));
        partitioner.keys = keys.map(String::from).collect();

        let reads_time = options.time_field.is_some() || options.time_format.is_some();
        refuse_if(
            reads_time && !partitioner.levels.iter().any(|level| matches!(level, Level::Time(_))),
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
        self.reads_lines || !self.keys.is_empty()
    }

    /// Makes `partition` the record's. One that lacks a value gets the default at that level, and one that
    /// is no JSON object lacks all.
    pub fn choose(
        &self,
        record: &[u8],
        arrival: Timestamp,
        partition: &mut String,
    ) -> Option<Flaw> {
        let (record, mut flaw) = (record.strip_prefix(BOM).unwrap_or(record), None);
        let fields = match &self.columns {
            _ if self.keys.is_empty() => Fields::Json(Picked::default()),
            Some(columns) => Fields::Csv(columns, csv::fields(record, columns.separator)),
            None => Fields::Json(Picked::parse(record, &self.keys).unwrap_or_else(|refusal| {
                flaw = Some(Flaw::NotJson(refusal));
                Picked::default()
            })),
        };
        let time = self.time(record, &fields, arrival);

        partition.clear();
        for (at, level) in self.levels.iter().enumerate() {
            if at > 0 {
                partition.push('/');
            }
            match level {
                Level::Source { directory, .. } => partition.push_str(directory),
                Level::Field(name) => {
                    let value = fields.get(name).unwrap_or_default();
                    flaw = flaw.or(value.is_empty().then_some(Flaw::NoValue));
                    partition.push_str(&partition_name(name, &value));
                }
                Level::Time(directory) => directory.push(time.as_ref().ok(), partition),
            }
        }
        flaw.or(time.err())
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
        let mut chosen = String::new();
        self.choose(record, stamp.unwrap_or(around), &mut chosen);
        if stamp.is_some() || self.reads_lines || self.time_field.is_some() {
            return chosen == partition;
        }
        let mut parts = chosen.split('/').zip(partition.split('/'));
        self.levels.iter().all(|level| match level {
            Level::Time(directory) => parts.nth(directory.depth - 1).is_some(),
            _ => parts.next().is_some_and(|(chosen, given)| chosen == given),
        })
    }

    fn time<'a>(
        &'a self,
        record: &[u8],
        fields: &'a Fields<'a>,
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

impl<'a> Fields<'a> {
    fn get(&'a self, name: &'a str) -> Option<Cow<'a, str>> {
        match self {
            Self::Json(picked) => picked.field(name),
            Self::Csv(columns, values) => values.get(columns.place_of(name)?).map(Cow::from),
        }
    }
}
