//! The flags that every command has for its stores.

use crate::StoreOptions;
#[cfg(feature = "s3")]
use crate::quantity::{rate, size, time, time_or_forever};
use clap::{Args, ValueHint};
use std::ffi::{OsStr, OsString};
#[cfg(feature = "s3")]
use std::time::Duration;

#[derive(Args, Clone)]
pub struct StoreArgs {
    /// Stage in this directory of the same filesystem or bucket, not beside the target
    #[arg(long, global = true, value_name = "URL", value_hint = ValueHint::DirPath, display_order = 800)]
    pub staging: Option<OsString>,
    #[cfg(feature = "s3")]
    #[command(flatten)]
    pub s3: S3Args,
}

#[cfg(feature = "s3")]
#[derive(Args, Clone)]
#[command(
    next_help_heading = "S3 (credentials, region and endpoint come from the standard AWS settings)"
)]
pub struct S3Args {
    /// Keep trying a failing request for this long, or `forever` [default: 1m]
    #[arg(long, global = true, value_name = "TIME", value_parser = time_or_forever)]
    pub retry_for: Option<Duration>,
    /// Give up on a try that makes no progress for this long [default: 30s]
    #[arg(long, global = true, value_name = "TIME", value_parser = time)]
    pub stall_timeout: Option<Duration>,
    /// Move at most this many bytes a second
    #[arg(long, global = true, value_name = "SIZE", value_parser = rate)]
    pub bwlimit: Option<u64>,
    /// Requests under way at once [default: 5]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=256))]
    pub concurrency: Option<u32>,
    /// The size of a part, from 5MiB to 64MiB [default: 8MiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = size)]
    pub part_size: Option<u64>,
    /// Server-side encryption
    #[arg(long, global = true, value_name = "KIND", value_parser = ["AES256", "aws:kms", "aws:kms:dsse"])]
    pub sse: Option<String>,
    /// The KMS key for server-side encryption
    #[arg(long, global = true, value_name = "ID")]
    pub sse_kms_key_id: Option<String>,
    /// The storage class of published objects
    #[arg(long, global = true, value_name = "CLASS")]
    pub storage_class: Option<String>,
    /// The content type of published objects
    #[arg(long, global = true, value_name = "TYPE")]
    pub content_type: Option<String>,
    /// Promise that only one writer ever runs, for a store with no conditional writes
    #[arg(long, global = true)]
    pub single_writer: bool,
}

impl StoreArgs {
    /// Those that another command needs, to find and write the same objects.
    pub fn flags(&self) -> Vec<OsString> {
        let mut flags = Vec::new();
        if let Some(staging) = &self.staging {
            flags.push([OsStr::new("--staging="), staging].into_iter().collect());
        }
        #[cfg(feature = "s3")]
        flags.extend(self.s3.flags().into_iter().map(OsString::from));
        flags
    }

    #[cfg(feature = "s3")]
    pub fn options(&self) -> StoreOptions {
        let s3 = self.s3.clone();
        let mut options = StoreOptions::new();
        options.retry_for = s3.retry_for;
        options.stall_timeout = s3.stall_timeout;
        options.bwlimit = s3.bwlimit;
        options.concurrency = s3.concurrency;
        options.part_size = s3.part_size;
        options.objects.sse = s3.sse;
        options.objects.sse_kms_key_id = s3.sse_kms_key_id;
        options.objects.storage_class = s3.storage_class;
        options.objects.content_type = s3.content_type;
        options.single_writer = s3.single_writer;
        options
    }

    #[cfg(not(feature = "s3"))]
    pub fn options(&self) -> StoreOptions {
        StoreOptions::new()
    }
}

#[cfg(feature = "s3")]
impl S3Args {
    fn flags(&self) -> Vec<String> {
        let values = [
            ("sse", &self.sse),
            ("sse-kms-key-id", &self.sse_kms_key_id),
            ("storage-class", &self.storage_class),
            ("content-type", &self.content_type),
        ];
        let mut flags = Vec::new();
        for (name, value) in values {
            flags.extend(value.as_ref().map(|value| format!("--{name}={value}")));
        }
        if self.single_writer {
            flags.push("--single-writer".into());
        }
        flags
    }
}
