//! How lines are read, and where they go.

use crate::sink::SinkOptions;
use crate::{Result, Watch};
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
    /// Goes on although some of the source can no longer be read.
    pub accept_gap: bool,
    /// A quoted newline does not end a record, and the first record is a header for each file.
    pub csv: bool,
    /// The source is CSV with no header: each file starts with this line, or with none if it is empty.
    pub header: Option<String>,
    /// Cuts a record that is longer than 16 MiB into several, and does not stop at it.
    pub split_long: bool,
    /// One level of directories for each: a JSON field, or a UTC time pattern such as `dt=%Y-%m-%d`.
    pub partition: Vec<String>,
    /// The JSON field that time patterns use. The default is the time of arrival.
    pub time_field: Option<String>,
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

    /// Whether the first record of each source is a header.
    pub(super) const fn reads_header(&self) -> bool {
        self.csv && self.header.is_none()
    }

    /// Whether the producer of standard input sends again what is not durable.
    pub(super) const fn can_resend(&self) -> bool {
        self.acknowledge.is_some() || self.resume_at.is_some()
    }
}
