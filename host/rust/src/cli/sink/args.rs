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
    /// Go on although some of the source can no longer be read
    #[arg(long, help_heading = "Source")]
    pub accept_gap: bool,
    /// A quoted newline does not end a record, and the first record is a header for each file
    #[arg(long, help_heading = "Source")]
    pub csv: bool,
    /// The source is CSV with no header: start each file with this line, or with none if it is empty
    #[arg(long, value_name = "LINE", help_heading = "Source")]
    pub header: Option<String>,
    /// Cut a record that is longer than 16 MiB into several, and do not stop at it
    #[arg(long, help_heading = "Source")]
    pub split_long: bool,
    /// Standard input: print the durable offset at the start, and each time that it moves
    #[arg(long, help_heading = "Source")]
    pub ack: bool,
    /// Standard input: it starts at offset N, so drop what is durable already
    #[arg(long, value_name = "N", value_parser = size, help_heading = "Source")]
    pub resume_at: Option<u64>,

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
    /// Sort records into directories, by a JSON field or by a UTC time pattern such as dt=%Y-%m-%d;
    /// repeat it for more levels
    #[arg(long, value_name = "FIELD|PATTERN", help_heading = "Files")]
    pub partition: Vec<String>,
    /// The JSON field that time patterns use [default: the time of arrival]
    #[arg(long, value_name = "FIELD", requires = "partition", help_heading = "Files")]
    pub time_field: Option<String>,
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
