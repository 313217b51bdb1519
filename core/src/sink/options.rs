//! How a sink names, fills and rolls its files.

use crate::format::digest::digest;
use crate::{Code, Error, Result, limits};
use alloc::{string::String, vec::Vec};

/// Settings for opening a sink. All but the name may change from one run to the next.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SinkOptions {
    /// Lets many sinks share a directory: up to 64 ASCII letters, digits, `_`, `.` and `-`.
    pub name: String,
    /// Ends the name of each file, as `.jsonl` does.
    pub suffix: String,
    /// Starts each file.
    pub header: Vec<u8>,
    /// What the host does to the bytes, such as `gzip`. No file mixes two encodings.
    pub encoding: String,
    /// No file grows past this many bytes, unless its one record does. 128 MiB by default.
    pub roll_size: u64,
    /// A file is rolled this many milliseconds after its first record. 15 minutes by default.
    pub roll_age: u64,
    /// And this many after its last. 60 seconds by default.
    pub roll_idle: u64,
    /// Files open at once; one more rolls the one that was written longest ago. 128 by default.
    pub max_open: u32,
    /// Settles [`Code::Gone`] and [`Code::Unconfirmed`]: the pending file was published, and consumed.
    pub assume_published: bool,
    /// The last checkpoint that the caller's coordinator completed, or 0 for none. The prepared ones
    /// up to it are committed, and the later ones dropped.
    pub restore: Option<u64>,
}

impl Default for SinkOptions {
    fn default() -> Self {
        Self {
            name: String::new(),
            suffix: String::new(),
            header: Vec::new(),
            encoding: String::new(),
            roll_size: 128 << 20,
            roll_age: 15 * 60_000,
            roll_idle: 60_000,
            max_open: 128,
            assume_published: false,
            restore: None,
        }
    }
}

fn require(holds: bool, object: &str, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(Code::BadArgument, object).with_cause(rule)) }
}

pub(crate) fn check_writer(name: &str, directory: &str) -> Result<()> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    require(
        name.len() <= 64 && name.bytes().all(is_plain),
        directory,
        "a writer's name has at most 64 ASCII letters, digits, `_`, `.` and `-`",
    )
}

pub(crate) fn check_suffix(suffix: &str, directory: &str) -> Result<()> {
    let is_plain = suffix.len() <= 64 && !suffix.chars().any(|c| c == '/' || c.is_control());
    require(is_plain, directory, "a suffix has at most 64 bytes, and no `/` or control character")
}

impl SinkOptions {
    pub(super) fn check(&self, directory: &str) -> Result<()> {
        check_writer(&self.name, directory)?;
        require(self.roll_size > 0, directory, "the roll size is zero")?;
        require(
            (1..=limits::OPEN_FILES).contains(&self.max_open),
            directory,
            "a sink keeps from 1 to 4,096 files open",
        )?;
        check_suffix(&self.suffix, directory)
    }

    /// Differs between settings whose records must not share a file.
    pub(super) fn format(&self) -> u128 {
        let parts = [self.encoding.as_bytes(), self.suffix.as_bytes(), &self.header];
        digest(parts.into_iter().flat_map(|part| {
            (part.len() as u64).to_le_bytes().into_iter().chain(part.iter().copied())
        }))
    }
}

/// How much a host may gather before it writes, and when it should checkpoint. Within these bounds the
/// files that wait for one checkpoint stay far below [`limits::HANDLES`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Pace {
    /// With so many bytes gathered, in all partitions together, the host writes them.
    pub gathered_bytes: u32,
    /// It also does with so many partitions.
    pub gathered_partitions: u32,
    /// From so many rolled files on, a checkpoint should not wait for its time.
    pub rolled_files: u32,
}

impl SinkOptions {
    /// The pace for a sink with these options.
    pub fn pace(&self) -> Pace {
        const FILES: u32 = 4096;
        // Any two files in a row pass the roll size together.
        let bytes = self.roll_size.saturating_mul((FILES / 2).into());
        Pace {
            gathered_bytes: bytes.min(8 << 20) as u32,
            gathered_partitions: FILES,
            rolled_files: FILES,
        }
    }
}
