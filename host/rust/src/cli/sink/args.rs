//! The arguments of `sink`.

use crate::quantity::{positive_size, size, time};
use clap::{Args, ValueEnum, ValueHint};
use std::ffi::OsString;
use std::time::Duration;

#[derive(Args)]
#[command(override_usage = "onceward sink [OPTIONS] <SRC>... <DIR>")]
pub struct SinkArgs {
    /// Files, quoted globs or - for standard input, and then where the files appear as part-<number>
    #[arg(value_name = "PATH", required = true, value_hint = ValueHint::AnyPath)]
    pub paths: Vec<OsString>,

    /// Keep reading as the files grow and rotate, until SIGTERM
    #[arg(long, help_heading = "Source")]
    pub follow: bool,
    /// The files are complete: ship a last line that has no newline too
    #[arg(long = "final", conflicts_with = "follow", help_heading = "Source")]
    pub is_final: bool,
    /// What to do when some of the source can no longer be read
    #[arg(long, value_name = "ACTION", default_value = "stop", help_heading = "Source")]
    pub on_gap: OnGap,
    /// The same as --on-gap continue
    #[arg(long, help_heading = "Source")]
    pub accept_gap: bool,
    /// Take these files or directories for no sources; a glob with no / is for a name alone. Repeat it for more
    #[arg(long, value_name = "GLOB", help_heading = "Source")]
    pub exclude: Vec<String>,
    /// These are generations of the sources, as in another directory. Repeat it for more
    #[arg(long, value_name = "GLOB", value_hint = ValueHint::AnyPath, help_heading = "Source")]
    pub rotated: Vec<OsString>,
    /// Where to start in the files that are there when the sink first gets a source
    #[arg(long, value_name = "PLACE", default_value = "start", help_heading = "Source")]
    pub start_at: StartAt,
    /// Ship a last line that has no newline, once its source has been quiet this long
    #[arg(long, value_name = "TIME", value_parser = time, help_heading = "Source")]
    pub unended_after: Option<Duration>,
    /// Standard input: print the durable offset at the start, and each time that it moves
    #[arg(long, help_heading = "Source")]
    pub ack: bool,
    /// Standard input: it starts at offset N, so drop what is durable already
    #[arg(long, value_name = "N", value_parser = size, help_heading = "Source")]
    pub resume_at: Option<u64>,

    /// The source is in this encoding, such as utf-16le or windows-1252; ship it as UTF-8
    #[arg(long, value_name = "NAME", help_heading = "Records")]
    pub encoding: Option<String>,
    /// A record starts at a line that matches this regular expression, and has the lines up to the next
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true, help_heading = "Records")]
    pub multiline: Option<String>,
    /// Such a record ends when no line has come for this long [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = time, help_heading = "Records")]
    pub multiline_timeout: Option<Duration>,
    /// The lines are in Kubernetes' CRI format: ship what the container wrote, with partial lines joined
    #[arg(long, help_heading = "Records")]
    pub cri: bool,
    /// Ship each record as a JSON object with host, file, offset and message
    #[arg(long, help_heading = "Records")]
    pub envelope: bool,
    /// The host in that object [default: this machine's name]
    #[arg(long, value_name = "NAME", help_heading = "Records")]
    pub host: Option<String>,
    /// A quoted newline does not end a record, and the source's header starts each file
    #[arg(long, help_heading = "Records")]
    pub csv: bool,
    /// The header is on line N, and what is above it is left out [default: it is looked for]
    #[arg(long, value_name = "N", help_heading = "Records")]
    pub header_line: Option<u32>,
    /// The source is CSV with no header: start each file with this line, or with none if it is empty
    #[arg(long, value_name = "LINE", help_heading = "Records")]
    pub header: Option<String>,
    /// Cut a record that is longer than 16 MiB into several, and do not stop at it
    #[arg(long, help_heading = "Records")]
    pub split_long: bool,

    /// Start a new file before one passes this size [default: 128MiB]
    #[arg(long, value_name = "SIZE", value_parser = positive_size, help_heading = "Files")]
    pub roll_size: Option<u64>,
    /// Publish a file this long after its first record [default: 15m]
    #[arg(long, value_name = "TIME", value_parser = time, help_heading = "Files")]
    pub roll_every: Option<Duration>,
    /// Publish a file this long after its last record [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = time, help_heading = "Files")]
    pub roll_idle: Option<Duration>,
    /// End each name with this, such as .jsonl
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Files")]
    pub suffix: Option<String>,
    /// Compress the files, and add .gz or .zst to their names
    #[arg(long, value_name = "FORMAT", help_heading = "Files")]
    pub compress: Option<Format>,
    /// Sort records into directories, by a JSON field or CSV column, by a UTC time pattern such as
    /// dt=%Y-%m-%d, or by KEY=VALUE; repeat it for more levels
    #[arg(long, value_name = "LEVEL", help_heading = "Files")]
    pub partition: Vec<String>,
    /// A regular expression for a source's path. In --partition KEY=VALUE, a group's name in braces stands for its part
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true, help_heading = "Files")]
    pub path_pattern: Option<String>,
    /// The JSON field or CSV column that time patterns use [default: the time of arrival]
    #[arg(long, value_name = "FIELD", requires = "partition", help_heading = "Files")]
    pub time_field: Option<String>,
    /// iso8601 or a strptime format: for that field, or else to find a time in each line
    #[arg(long, value_name = "FORMAT", help_heading = "Files")]
    pub time_format: Option<String>,
    /// The zone of a time that has no offset, such as Europe/Berlin or +02:00 [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true, help_heading = "Files")]
    pub time_zone: Option<String>,
    /// Files open at once; give at least the number of partitions in use at a time [default: 128]
    #[arg(long, value_name = "N", help_heading = "Files")]
    pub max_open: Option<u32>,
    /// On a disk, the mode of the files and the state, such as 640 [default: no more open than the source]
    #[arg(long, value_name = "OCTAL", value_parser = crate::cli::args::mode, help_heading = "Files")]
    pub mode: Option<u32>,

    /// Make the records so far durable this often [default: 1s; 10s on S3]
    #[arg(long, value_name = "TIME", value_parser = time, help_heading = "Operation")]
    pub checkpoint_every: Option<Duration>,
    /// Share DIR with other sinks: keep its own state, and write part-<ID>-<number>
    #[arg(long, value_name = "ID", help_heading = "Operation")]
    pub name: Option<String>,
    /// Keep the state in this directory or prefix, and not in DIR
    #[arg(long, value_name = "URL", value_hint = ValueHint::DirPath, help_heading = "Operation")]
    pub state: Option<OsString>,
    /// After `indeterminate`: count the pending file in question as published, and taken by a consumer
    #[arg(long, help_heading = "Operation")]
    pub assume_published: bool,
    /// Serve Prometheus metrics at /metrics, and checks at /health and /alive, such as on 127.0.0.1:9464
    #[arg(long, value_name = "ADDRESS", help_heading = "Operation")]
    pub metrics: Option<String>,
    /// How to write the log on standard error
    #[arg(long, value_name = "FORMAT", default_value = "text", help_heading = "Operation")]
    pub log: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Gzip,
    #[cfg(feature = "zstd")]
    Zstd,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum OnGap {
    /// Ship all other files, and exit with 5
    Stop,
    /// Log it, count it, and go on
    Continue,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum StartAt {
    Start,
    End,
}
