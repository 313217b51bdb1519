//! Reading the time at which a record says that it happened.

use super::ShipOptions;
use super::options::regex;
use crate::{Code, Error, Result};
use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use regex_lite::Regex;
use std::borrow::Cow;

/// A line's time starts within so many of its first bytes.
const SEARCHED: usize = 256;

const ISO: &str = r"\d{4}-\d\d-\d\d([Tt ]\d\d:\d\d(:\d\d([.,]\d{1,9})?)?([Zz]|[+-]\d\d(:?\d\d)?| ([+-](0\d|1[0-4]):?[034][05]|[+-]0\d|(UTC|GMT)([+-][\d:]+)?)\b)?)?";

enum Format {
    /// ISO 8601, or a count since 1970.
    Usual,
    Iso(Regex),
    Strptime(String),
}

pub struct TimeReader {
    format: Format,
    /// For a time that has no offset.
    zone: TimeZone,
    is_csv: bool,
}

impl TimeReader {
    pub fn new(options: &ShipOptions) -> Result<Self> {
        let zone = |name: &String| {
            DateTimeParser::new().parse_time_zone(name).map_err(|_| {
                Error::new(Code::BadArgument, name).with_cause(
                    "--time-zone takes an offset such as +02:00, or a name in this machine's time zone database, such as Europe/Berlin",
                )
            })
        };
        let zone = options.time_zone.as_ref().map_or(Ok(TimeZone::UTC), zone)?;
        let is_csv = options.is_csv();
        let format = match options.time_format.as_deref() {
            None => return Ok(Self { format: Format::Usual, zone, is_csv }),
            Some("iso8601") => return Ok(Self { format: Format::Iso(regex(ISO)?), zone, is_csv }),
            Some(format) => format,
        };

        let reader = Self { format: Format::Strptime(format.into()), zone, is_csv };
        let now = Timestamp::now();
        let sample =
            strtime::format(format, &now.to_zoned_datetime(TimeZone::UTC)).unwrap_or_default();
        match reader.value(&sample, now) {
            Some(_) => Ok(reader),
            None => Err(Error::new(Code::BadArgument, format).with_cause(
                "--time-format takes iso8601, or a strptime format that gives a date, such as '%d/%b/%Y:%H:%M:%S %z'; for a zone's abbreviation, give --time-zone",
            )),
        }
    }

    /// The time that a field holds.
    pub fn value(&self, text: &str, arrival: Timestamp) -> Option<Timestamp> {
        match &self.format {
            // The most common spelling needs none of the looks at others.
            Format::Usual | Format::Iso(_) if text.ends_with('Z') => text.parse().ok(),
            Format::Usual => self.digits(text, arrival).or_else(|| self.iso(text)),
            Format::Iso(_) => self.iso(text),
            Format::Strptime(format) => self.complete(strtime::parse(format, text).ok()?, arrival),
        }
    }

    /// The first time in a line.
    pub fn in_line(&self, line: &[u8], arrival: Timestamp) -> Option<Timestamp> {
        let line = &line[..line.len().min(2 * SEARCHED)];
        match &self.format {
            Format::Usual => None,
            Format::Iso(iso) => self.iso(iso.find(&String::from_utf8_lossy(line))?.as_str()),
            Format::Strptime(format) => {
                let is_inside_word =
                    |at: usize| at > 0 && line[at - 1..=at].iter().all(u8::is_ascii_alphanumeric);
                let follows_letter =
                    |at: &usize| line[at - 1].is_ascii_alphabetic() && line[*at].is_ascii_digit();
                let end = line.len().min(SEARCHED);
                let words = (0..end).filter(|at| !is_inside_word(*at));
                words.chain((1..end).filter(follows_letter)).find_map(|at| {
                    let (time, _) = BrokenDownTime::parse_prefix(format, &line[at..]).ok()?;
                    self.complete(time, arrival)
                })
            }
        }
    }

    fn iso(&self, text: &str) -> Option<Timestamp> {
        let zone = text
            .rsplit_once(' ')
            .map(|(time, zone)| (time, zone.trim_start_matches("UTC").trim_start_matches("GMT")));
        let text = match zone {
            Some((time, "")) => Cow::from([time, "Z"].concat()),
            Some((time, offset)) if offset.starts_with(['+', '-']) => {
                [time, offset].concat().into()
            }
            _ => text.into(),
        };
        let has_hours = text.contains(['T', 't', ' ']);
        text.parse().ok().or_else(|| self.place(text.parse().ok()?, has_hours))
    }

    fn digits(&self, text: &str, arrival: Timestamp) -> Option<Timestamp> {
        // A spreadsheet counts days since 1900.
        let count = count(text).filter(|time| !self.is_csv || time.as_second() >= 100_000);
        match (self.compact(text), count) {
            // Ten digits may be both a date with its hour and a count of seconds.
            (Some(date), Some(count)) if text.len() == 10 => {
                [date, count].into_iter().min_by_key(|time| time.duration_since(arrival).abs())
            }
            (date, count) => date.or(count),
        }
    }

    /// `20300131`, and the same with hours, minutes, seconds or milliseconds.
    fn compact(&self, text: &str) -> Option<Timestamp> {
        let is_compact = [8, 10, 12, 14, 17].contains(&text.len())
            && (text.starts_with("19") || text.starts_with("20"))
            && text.bytes().all(|byte| byte.is_ascii_digit());
        if !is_compact {
            return None;
        }
        let time = DateTime::strptime("%Y%m%d%H%M%S", format!("{text:0<14.14}")).ok()?;
        self.place(time, text.len() > 8)
    }

    /// A time with no year, as syslog has it, is the last such time up to a day after its arrival.
    fn complete(&self, mut time: BrokenDownTime, arrival: Timestamp) -> Option<Timestamp> {
        let settle = |time: &BrokenDownTime| {
            let local = || self.place(time.to_datetime().ok()?, time.hour().is_some());
            time.to_timestamp()
                .ok()
                .or_else(|| Some(time.to_zoned_datetime().ok()?.timestamp()))
                .or_else(local)
        };
        if let Some(settled) = settle(&time) {
            return Some(settled);
        }
        if time.year().is_some() {
            return None;
        }
        let latest = arrival.checked_add(SignedDuration::from_hours(24)).ok()?;
        let year = TimeZone::UTC.to_datetime(latest).year();
        (year - 4..=year).rev().find_map(|year| {
            time.set_year(Some(year)).ok()?;
            settle(&time).filter(|settled| *settled <= latest)
        })
    }

    /// A date alone stays that date, whatever the zone.
    fn place(&self, time: DateTime, has_hours: bool) -> Option<Timestamp> {
        let zone = if has_hours { self.zone.clone() } else { TimeZone::UTC };
        zone.to_timestamp(time).ok()
    }
}

/// A count since 1970, whose size tells its unit.
fn count(text: &str) -> Option<Timestamp> {
    // A whole number is not read as a float, which would round nanoseconds.
    let number = text.parse::<i128>().ok().or_else(|| {
        let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
        number.map(|number| number.floor() as i128)
    })?;
    let unit = [1, 1_000, 1_000_000, 1_000_000_000]
        .into_iter()
        .find(|unit| number.unsigned_abs() < 100_000_000_000 * *unit as u128)?;
    Timestamp::from_second(number.div_euclid(unit) as i64).ok().filter(|_| !may_be_date(text))
}

/// As a count, such digits would be a time before 1974 or after 2286.
fn may_be_date(text: &str) -> bool {
    let fits = |format, text: &str| Date::strptime(format, text).is_ok();
    let is_short_date = || fits("%y%m%d", text) || fits("%Y%m%d", &format!("{text}01"));
    let is_digits = text.bytes().all(|byte| byte.is_ascii_digit());
    is_digits && ([8, 14].contains(&text.len()) || (text.len() == 6 && is_short_date()))
}
