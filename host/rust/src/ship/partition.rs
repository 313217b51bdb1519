//! Choosing a record's directory, by its JSON fields and its time.

use super::ShipOptions;
use super::records::BOM;
use crate::sink::{DEFAULT_PARTITION, check_partition, partition_name};
use crate::{Code, Error, Result};
use jiff::{Timestamp, civil::DateTime, fmt::strtime, tz::TimeZone};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::collections::BTreeMap;

enum Level {
    Field(String),
    Time(String),
}

pub struct Partitioner {
    levels: Vec<Level>,
    time_field: Option<String>,
}

/// Values stay as they were written, so a long number keeps its digits.
type Object<'a> = BTreeMap<Cow<'a, str>, &'a RawValue>;

impl Partitioner {
    pub fn new(options: &ShipOptions) -> Result<Self> {
        let level = |text: &String| {
            let bad = |cause: &str| Error::new(Code::BadArgument, text).with_cause(cause);
            if text.is_empty() {
                Err(bad("--partition takes a field's name or a time pattern"))
            } else if text.contains('%') {
                let sample =
                    format_time(text, Timestamp::now()).map_err(|error| bad(&error.to_string()))?;
                check_partition(&sample).map(|()| Level::Time(text.clone()))
            } else {
                Ok(Level::Field(text.clone()))
            }
        };
        let levels: Vec<_> = options.partition.iter().map(level).collect::<Result<_>>()?;
        let bad = |cause| Err(Error::new(Code::BadArgument, "").with_cause(cause));
        if options.time_field.is_some()
            && !levels.iter().any(|level| matches!(level, Level::Time(_)))
        {
            return bad(
                "--time-field needs a --partition with a time pattern, such as dt=%Y-%m-%d",
            );
        }
        let partitioner = Self { levels, time_field: options.time_field.clone() };
        if options.is_csv() && partitioner.reads_records() {
            return bad(
                "fields are read from JSON only, so CSV can be partitioned only by the time of arrival",
            );
        }
        if partitioner.levels.len() > 7 {
            return bad("there are at most 7 levels of --partition");
        }
        Ok(partitioner)
    }

    /// Whether records that arrive together may go to different directories.
    pub fn reads_records(&self) -> bool {
        self.time_field.is_some()
            || self.levels.iter().any(|level| matches!(level, Level::Field(_)))
    }

    /// For records that are not read.
    pub fn for_arrival(&self, arrival: Timestamp) -> String {
        self.directory(&Object::new(), arrival)
    }

    /// A record that lacks a value gets the default at that level. One that is no JSON object lacks all,
    /// and the parser's reason comes with it.
    pub fn choose(&self, record: &[u8], arrival: Timestamp) -> (String, Option<serde_json::Error>) {
        match serde_json::from_slice(record.strip_prefix(BOM).unwrap_or(record)) {
            Ok(object) => (self.directory(&object, arrival), None),
            Err(refusal) => (self.for_arrival(arrival), Some(refusal)),
        }
    }

    fn directory(&self, object: &Object<'_>, arrival: Timestamp) -> String {
        let time = match &self.time_field {
            Some(name) => field(object, name).and_then(|value| parse_time(&value)),
            None => Some(arrival),
        };
        let directory = |level: &Level| match level {
            Level::Field(name) => partition_name(name, &field(object, name).unwrap_or_default()),
            Level::Time(pattern) => time
                .and_then(|time| format_time(pattern, time).ok())
                .filter(|directory| check_partition(directory).is_ok())
                .unwrap_or_else(|| timeless(pattern)),
        };
        self.levels.iter().map(directory).collect::<Vec<_>>().join("/")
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

fn format_time(pattern: &str, time: Timestamp) -> Result<String, jiff::Error> {
    strtime::format(pattern, time)
}

/// RFC 3339, in UTC if it has no offset, or a count since 1970 whose size tells its unit.
fn parse_time(text: &str) -> Option<Timestamp> {
    // A whole number is not read as a float, which would round nanoseconds.
    let number = text.parse::<i128>().ok().or_else(|| {
        text.parse::<f64>()
            .ok()
            .filter(|number| number.is_finite())
            .map(|number| number.floor() as i128)
    });
    if let Some(number) = number {
        let unit = [1, 1_000, 1_000_000, 1_000_000_000]
            .into_iter()
            .find(|unit| number.unsigned_abs() < 100_000_000_000 * *unit as u128)?;
        return Timestamp::from_second(number.div_euclid(unit) as i64).ok();
    }
    text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok())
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
