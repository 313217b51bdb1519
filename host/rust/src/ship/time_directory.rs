//! The directories that a time pattern such as `dt=%Y-%m-%d/hour=%H` gives.

use crate::sink::{DEFAULT_PARTITION, check_partition};
use crate::{Code, Error, Result};
use jiff::Timestamp;
use jiff::fmt::strtime;
use std::cell::RefCell;

pub struct TimeDirectory {
    pattern: String,
    /// How many directories it makes.
    pub depth: usize,
    /// The last minute since 1970 that was asked for, with its directory. `None` if the pattern has seconds.
    last: Option<RefCell<(i64, String)>>,
}

impl TimeDirectory {
    pub fn new(pattern: &str) -> Result<Self> {
        let sample = strtime::format(pattern, Timestamp::now()).map_err(|error| {
            Error::new(Code::BadArgument, pattern).with_cause(&error.to_string())
        })?;
        check_partition(&sample)?;

        let mut directory =
            Self { pattern: pattern.into(), depth: sample.split('/').count(), last: None };
        let [first, last] = [Timestamp::UNIX_EPOCH, Timestamp::constant(59, 999_999_999)]
            .map(|time| strtime::format(pattern, time).ok());
        if first == last {
            directory.last = Some(RefCell::new((0, directory.of(Timestamp::UNIX_EPOCH))));
        }
        Ok(directory)
    }

    /// Adds those of `time` to `partition`.
    pub fn push(&self, time: Option<&Timestamp>, partition: &mut String) {
        match (time, &self.last) {
            (None, _) => *partition += &self.timeless(),
            (Some(time), Some(last)) if *time >= Timestamp::UNIX_EPOCH => {
                let minute = time.as_second() / 60;
                let mut last = last.borrow_mut();
                if last.0 != minute {
                    *last = (minute, self.of(*time));
                }
                *partition += &last.1;
            }
            (Some(time), _) => *partition += &self.of(*time),
        }
    }

    fn of(&self, time: Timestamp) -> String {
        let directory = strtime::format(&self.pattern, time).ok();
        directory.filter(|it| check_partition(it).is_ok()).unwrap_or_else(|| self.timeless())
    }

    /// The pattern with the default for each value, so that all records lie at one depth.
    fn timeless(&self) -> String {
        let part = |part: &str| match part.split_once('%') {
            None => part.to_owned(),
            Some((lead, _)) => {
                format!("{}{DEFAULT_PARTITION}", &lead[..lead.find('=').map_or(0, |at| at + 1)])
            }
        };
        self.pattern.split('/').map(part).collect::<Vec<_>>().join("/")
    }
}

#[test]
fn no_time_gets_the_directory_of_the_one_before() {
    for pattern in ["dt=%F/minute=%H%M", "at=%s", "second=%S", "fraction=%3f"] {
        let directory = TimeDirectory::new(pattern).unwrap();
        for milliseconds in [0, -1, 1, 59_999, 60_000, 61_500, 59_000, -60_001, 86_400_000] {
            let time = Timestamp::from_millisecond(milliseconds).unwrap();
            let mut partition = String::new();
            directory.push(Some(&time), &mut partition);
            assert_eq!(partition, strtime::format(pattern, time).unwrap());
        }
    }
}
