//! Sizes and times, as people write them.

use std::time::Duration;

/// What was expected, if the text is not that.
pub type Parsed<T> = Result<T, &'static str>;

pub fn size(text: &str) -> Parsed<u64> {
    parse_size::parse_size(text).map_err(|_| "expected a size such as 4096, 500kB or 64MiB")
}

pub fn positive_size(text: &str) -> Parsed<u64> {
    match size(text)? {
        0 => Err("expected a size above zero"),
        size => Ok(size),
    }
}

/// Bytes a second.
pub fn rate(text: &str) -> Parsed<u64> {
    positive_size(text.strip_suffix("/s").unwrap_or(text))
}

pub fn time(text: &str) -> Parsed<Duration> {
    humantime::parse_duration(text).map_err(|_| "expected a time such as 500ms, 5s, 15m or 7d")
}

pub fn time_or_forever(text: &str) -> Parsed<Duration> {
    match text {
        "forever" => Ok(Duration::MAX),
        _ => time(text).map_err(|_| "expected a time such as 500ms, 5s, 15m or 7d, or forever"),
    }
}

/// A number that is too large stands for ever.
pub fn seconds(count: f64) -> Parsed<Duration> {
    if count.is_nan() || count < 0.0 {
        return Err("a time is below zero");
    }
    Ok(Duration::try_from_secs_f64(count).unwrap_or(Duration::MAX))
}

/// A size for people, and exactly.
pub fn bytes(count: u64) -> String {
    const UNITS: [&str; 6] = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match count {
        1 => "1 byte".into(),
        ..1024 => format!("{count} bytes"),
        _ => {
            let power = count.ilog(1024);
            let amount = count as f64 / 1024_u64.pow(power) as f64;
            format!("{amount:.2} {} ({count} bytes)", UNITS[power as usize - 1])
        }
    }
}
