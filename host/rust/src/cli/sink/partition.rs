//! Choosing a record's directory, by its JSON fields and its time.

use super::args::SinkArgs;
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
    pub fn new(args: &SinkArgs) -> Result<Self> {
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
        let levels: Vec<_> = args.partition.iter().map(level).collect::<Result<_>>()?;
        let bad = |cause| Err(Error::new(Code::BadArgument, "").with_cause(cause));
        if args.time_field.is_some() && !levels.iter().any(|level| matches!(level, Level::Time(_)))
        {
            return bad(
                "--time-field needs a --partition with a time pattern, such as dt=%Y-%m-%d",
            );
        }
        let partitioner = Self { levels, time_field: args.time_field.clone() };
        if args.is_csv() && partitioner.reads_records() {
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

    /// A record that lacks a value, or is not JSON, gets the default at that level.
    pub fn choose(&self, record: &[u8], arrival: Timestamp) -> String {
        let text = String::from_utf8_lossy(record.strip_prefix(BOM).unwrap_or(record));
        let mut mended = None;
        let object: Object<'_> = match serde_json::from_str(&text) {
            Ok(object) => object,
            Err(_) => {
                serde_json::from_str(mended.insert(without_non_numbers(&text))).unwrap_or_default()
            }
        };
        let time = match &self.time_field {
            Some(name) => field(&object, name).and_then(|value| parse_time(&value)),
            None => Some(arrival),
        };
        let directory = |level: &Level| match level {
            Level::Field(name) => partition_name(name, &field(&object, name).unwrap_or_default()),
            Level::Time(pattern) => time
                .and_then(|time| format_time(pattern, time).ok())
                .filter(|directory| check_partition(directory).is_ok())
                .unwrap_or_else(|| timeless(pattern)),
        };
        self.levels.iter().map(directory).collect::<Vec<_>>().join("/")
    }
}

/// Python writes `NaN` and `Infinity`, which JSON lacks. They must not hide a record's other fields.
fn without_non_numbers(text: &str) -> String {
    let (mut mended, mut is_quoted) = (String::new(), false);
    for part in text.split_inclusive('"') {
        if is_quoted {
            mended += part;
        } else {
            mended += &["-Infinity", "Infinity", "NaN"]
                .iter()
                .fold(part.to_owned(), |part, word| part.replace(word, "null"));
        }
        let backslashes = part.bytes().rev().skip(1).take_while(|byte| *byte == b'\\').count();
        is_quoted ^= backslashes % 2 == 0;
    }
    mended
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
