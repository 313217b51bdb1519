//! How lines are read, and where they go.

use super::meter::Meter;
use crate::sink::SinkOptions;
use crate::{Code, Error, Result, Watch};
use regex_lite::Regex;
use std::ffi::OsString;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// Settings for [`Stores::ship`](crate::Stores::ship). Messages name them as the command's flags do:
/// `accept_gap` is `--accept-gap`, and `is_final` is `--final`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ShipOptions {
    /// Keeps reading as the files grow and rotate, until it is [cancelled](crate::Cancel).
    pub follow: bool,
    /// The files are complete, so a last line that has no newline is shipped too.
    pub is_final: bool,
    /// Goes on although some of the source can no longer be read, as `--on-gap continue` does.
    pub accept_gap: bool,
    /// Globs for files and directories that are no sources. One with no `/` is for a name alone.
    pub exclude: Vec<String>,
    /// Globs for the generations of the sources, where their names cannot be learned.
    pub rotated: Vec<OsString>,
    /// Of a source that is new to the sink, ships only what is written from now on.
    pub start_at_end: bool,
    /// Ships a last line that has no newline, once its file has been quiet for so long.
    pub unended_after: Option<Duration>,
    /// The sources are in this encoding, such as `utf-16le`, and are shipped as UTF-8.
    pub encoding: Option<String>,
    /// A regular expression for the first line of a record. Other lines belong to the record before.
    pub multiline: Option<String>,
    /// After so long, such a record gets no further line. The default is 2 seconds.
    pub multiline_timeout: Option<Duration>,
    /// The lines are in Kubernetes' CRI format: ships what the container wrote, with partial lines joined.
    pub cri: bool,
    /// Ships each record as a JSON object with its host, file and offset.
    pub envelope: bool,
    /// The host in that object. The default is this machine's name.
    pub host: Option<String>,
    /// A quoted newline does not end a record, and a source's header starts each file.
    pub csv: bool,
    /// The header is on this line of each source, counted from 1. By default it is looked for.
    pub header_line: Option<u32>,
    /// The source is CSV with no header: each file starts with this line, or with none if it is empty.
    pub header: Option<String>,
    /// Cuts a record that is longer than 16 MiB into several, and does not stop at it.
    pub split_long: bool,
    /// One level of directories for each: a JSON field or CSV column, a UTC time pattern such as
    /// `dt=%Y-%m-%d`, or `key=value`, in which `{name}` is a group of `path_pattern`.
    pub partition: Vec<String>,
    /// A regular expression whose named groups pick parts of a source's path.
    pub path_pattern: Option<String>,
    /// The JSON field or CSV column that time patterns use. The default is the time of arrival.
    pub time_field: Option<String>,
    /// `iso8601` or a `strptime` format: for that field, or else to find a time in each line.
    pub time_format: Option<String>,
    /// The zone of a time that has no offset, such as `Europe/Berlin`. The default is UTC.
    pub time_zone: Option<String>,
    /// On a disk, the mode of the files and the state. By default they are no more open than the source.
    pub mode: Option<u32>,
    /// How often the records so far are made durable. The default is 1 second, and 10 on S3.
    pub checkpoint_every: Option<Duration>,
    /// The path or URL of a directory for the state, if that is not to lie with the files.
    pub state: Option<OsString>,
    /// The names, compression and rolling of the files.
    pub sink: SinkOptions,
    /// Follows its progress, and can stop it.
    pub watch: Watch,
    /// Standard input starts at this offset.
    pub(crate) resume_at: Option<u64>,
    pub(crate) acknowledge: Option<Acknowledge>,
    pub(crate) meter: Meter,
}

/// Tells the producer of standard input which offset is durable.
#[derive(Clone)]
pub(crate) struct Acknowledge(pub Arc<dyn Fn(u64) -> Result<()> + Send + Sync>);

impl fmt::Debug for Acknowledge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Acknowledge")
    }
}

impl ShipOptions {
    /// Ships lines to the end of the files, into one directory.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) const fn is_csv(&self) -> bool {
        self.csv || self.header.is_some()
    }

    /// The line that `header` starts each file with.
    pub(super) fn given_header(&self) -> Option<String> {
        let line = self.header.as_ref().filter(|line| !line.is_empty())?;
        Some(format!("{}\n", line.trim_end_matches('\n')))
    }

    /// Whether each source has a header.
    pub(super) const fn reads_header(&self) -> bool {
        self.csv && self.header.is_none()
    }

    /// Whether the producer of standard input sends again what is not durable.
    pub(super) const fn can_resend(&self) -> bool {
        self.acknowledge.is_some() || self.resume_at.is_some()
    }
}

/// For options that do not go together.
pub(super) fn refuse_if(is_wrong: bool, cause: &str) -> Result<()> {
    if is_wrong { Err(Error::new(Code::BadArgument, "").with_cause(cause)) } else { Ok(()) }
}

pub(super) fn regex(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|error| {
        Error::new(Code::BadArgument, pattern)
            .with_cause(&format!("it is no regular expression: {error}"))
    })
}
