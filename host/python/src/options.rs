//! Options as the Python half sends them.

use crate::call::{invalid, raise};
use onceward::batch::Batch;
use onceward::s3::{Credentials, S3Options};
use onceward::sink::{Compression, SinkOptions};
use onceward::{Options, Result};
use pyo3::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::time::Duration;

pub fn parse<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    // Read as a value first, so that the message has no line or column.
    let parsed = serde_json::from_str(json).and_then(serde_json::from_value);
    parsed.map_err(|error| raise(invalid(&format!("an option is wrong: {error}"))))
}

fn seconds(seconds: f64) -> Result<Duration> {
    match Duration::try_from_secs_f64(seconds) {
        Err(_) if seconds < 0.0 => Err(invalid("a time is below zero")),
        time => Ok(time.unwrap_or(Duration::MAX)),
    }
}

#[derive(Deserialize)]
pub struct ForStream {
    overwrite: bool,
    staging: Option<String>,
    defer_checksums: bool,
    resume_at: Option<u64>,
}

impl ForStream {
    pub fn build(self) -> Result<Options> {
        let mut options =
            Options::new().overwrite(self.overwrite).defer_checksums(self.defer_checksums);
        options.resume_at = self.resume_at;
        self.staging.iter().try_fold(options, |options, staging| options.staging(staging))
    }
}

#[derive(Deserialize)]
pub struct ForBatch {
    replace: bool,
    replace_partitions: bool,
    undo_unfinished: bool,
    assume_published: bool,
}

impl ForBatch {
    pub fn apply(self, batch: Batch) -> Batch {
        batch
            .replace(self.replace)
            .replace_partitions(self.replace_partitions)
            .undo_unfinished(self.undo_unfinished)
            .assume_published(self.assume_published)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ForS3 {
    #[serde(alias = "endpoint")]
    endpoint_url: Option<String>,
    region: Option<String>,
    #[serde(alias = "access_key_id")]
    key: Option<String>,
    #[serde(alias = "secret_access_key")]
    secret: Option<String>,
    #[serde(alias = "session_token")]
    token: Option<String>,
    ca_bundle: Option<std::path::PathBuf>,
    sse: Option<String>,
    sse_kms_key_id: Option<String>,
    storage_class: Option<String>,
    content_type: Option<String>,
    single_writer: bool,
    retry_for: Option<f64>,
    stall_timeout: Option<f64>,
    bwlimit: Option<u64>,
    part_size: Option<u32>,
    concurrency: Option<u32>,
}

impl ForS3 {
    pub fn build(self) -> Result<S3Options> {
        let mut options = S3Options::default();
        options.credentials = match (self.key, self.secret, self.token) {
            (Some(key), Some(secret), token) => {
                Some(Credentials::new(&key, &secret, token.as_deref()))
            }
            (None, None, None) => None,
            _ => return Err(invalid("storage_options need both `key` and `secret`, or neither")),
        };
        (options.endpoint, options.region) = (self.endpoint_url, self.region);
        (options.ca_bundle, options.bandwidth) = (self.ca_bundle, self.bwlimit);
        (options.encryption, options.kms_key) = (self.sse, self.sse_kms_key_id);
        (options.storage_class, options.content_type) = (self.storage_class, self.content_type);
        options.single_writer = self.single_writer;
        options.retry_for = self.retry_for.map(seconds).transpose()?;
        options.stall_timeout = self.stall_timeout.map(seconds).transpose()?;
        options.limits.part_size = self.part_size.unwrap_or(options.limits.part_size);
        options.limits.concurrency = self.concurrency.unwrap_or(options.limits.concurrency);
        Ok(options)
    }
}

#[derive(Deserialize)]
pub struct ForSink {
    name: String,
    suffix: String,
    compression: Option<String>,
    roll_size: Option<u64>,
    roll_age: Option<f64>,
    roll_idle: Option<f64>,
    max_open: Option<u32>,
    assume_published: bool,
    restore: Option<u64>,
}

impl ForSink {
    pub fn build(self) -> Result<SinkOptions> {
        let compression = match self.compression.as_deref() {
            None => Compression::None,
            Some("gzip") => Compression::Gzip,
            Some("zstd") => Compression::Zstd,
            Some(_) => return Err(invalid("the compression is \"gzip\", \"zstd\" or None")),
        };
        let mut options =
            SinkOptions::new().name(&self.name).suffix(&self.suffix).compression(compression);
        options = self.roll_size.into_iter().fold(options, SinkOptions::roll_size);
        options = self
            .roll_age
            .map(seconds)
            .transpose()?
            .into_iter()
            .fold(options, SinkOptions::roll_age);
        options = self
            .roll_idle
            .map(seconds)
            .transpose()?
            .into_iter()
            .fold(options, SinkOptions::roll_idle);
        options = self.max_open.into_iter().fold(options, SinkOptions::max_open);
        options = self.restore.into_iter().fold(options, SinkOptions::restore);
        Ok(options.assume_published(self.assume_published))
    }
}
