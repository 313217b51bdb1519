//! How to reach a bucket, from settings that are text.

use crate::quantity::{self, Parsed};
use crate::{Code, Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

/// Settings for `s3://` locations. What is not set comes from the standard AWS variables and files.
///
/// They are [set](Self::set) by name, or deserialized from a map, as in a program's own settings file.
///
/// ```
/// let options = onceward::StoreOptions::new().set("retry_for", "forever")?.set("bwlimit", "2MiB")?;
/// let stores = onceward::Stores::with_options(options);
/// # Ok::<(), onceward::Error>(())
/// ```
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, Value>")]
pub struct StoreOptions {
    endpoint_url: Option<String>,
    region: Option<String>,
    virtual_hosted: bool,
    key: Option<String>,
    secret: Option<String>,
    token: Option<String>,
    ca_bundle: Option<PathBuf>,
    pub(crate) objects: ObjectSettings,
    pub(crate) single_writer: bool,
    pub(crate) retry_for: Option<Duration>,
    pub(crate) stall_timeout: Option<Duration>,
    pub(crate) bwlimit: Option<u64>,
    pub(crate) part_size: Option<u64>,
    pub(crate) concurrency: Option<u32>,
}

/// What each new object gets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ObjectSettings {
    pub sse: Option<String>,
    pub sse_kms_key_id: Option<String>,
    pub storage_class: Option<String>,
    pub content_type: Option<String>,
}

const NAMES: &str = "endpoint_url, region, virtual_hosted, key, secret, token, ca_bundle, sse, \
    sse_kms_key_id, storage_class, content_type, single_writer, retry_for, stall_timeout, bwlimit, part_size, concurrency";

fn time(text: &str) -> Parsed<Duration> {
    match text.parse() {
        Ok(count) => quantity::seconds(count),
        Err(_) => quantity::time_or_forever(text),
    }
}

fn flag(text: &str) -> Parsed<bool> {
    text.to_ascii_lowercase().parse().map_err(|_| "expected true or false")
}

fn invalid(cause: &str) -> Error {
    Error::new(Code::BadArgument, "").with_cause(cause)
}

impl StoreOptions {
    /// No settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets one.
    ///
    /// | name | value |
    /// |---|---|
    /// | `endpoint_url`, `region` | the server, if it is not AWS, and the region to ask first |
    /// | `virtual_hosted` | `true` puts the bucket in that server's host name, not in the path |
    /// | `key`, `secret`, `token` | fixed credentials |
    /// | `ca_bundle` | a PEM file of more authorities to trust |
    /// | `sse`, `sse_kms_key_id` | server-side encryption |
    /// | `storage_class`, `content_type` | those of published objects |
    /// | `single_writer` | `true` promises that only one writer ever runs |
    /// | `retry_for`, `stall_timeout` | seconds, a time such as `5m`, or `forever` |
    /// | `bwlimit`, `part_size` | bytes, or a size such as `8MiB` |
    /// | `concurrency` | requests under way at once |
    ///
    /// # Errors
    /// [`BadArgument`](Code::BadArgument) for another name, or a value that cannot be read. The error
    /// never repeats a value.
    pub fn set(mut self, name: &str, value: &str) -> Result<Self> {
        match self.parse(name, value) {
            Ok(true) => Ok(self),
            Ok(false) => {
                Err(invalid(&format!("the option {name:?} is unknown; there are {NAMES}")))
            }
            Err(expected) => Err(invalid(&format!("the option {name:?} is wrong: {expected}"))),
        }
    }

    /// Says whether it knows the name.
    fn parse(&mut self, name: &str, value: &str) -> Parsed<bool> {
        let text = Some(value.to_owned());
        match name {
            "endpoint_url" => self.endpoint_url = text,
            "region" => self.region = text,
            "key" => self.key = text,
            "secret" => self.secret = text,
            "token" => self.token = text,
            "ca_bundle" => self.ca_bundle = Some(value.into()),
            "sse" => self.objects.sse = text,
            "sse_kms_key_id" => self.objects.sse_kms_key_id = text,
            "storage_class" => self.objects.storage_class = text,
            "content_type" => self.objects.content_type = text,
            "single_writer" => self.single_writer = flag(value)?,
            "virtual_hosted" => self.virtual_hosted = flag(value)?,
            "retry_for" => self.retry_for = Some(time(value)?),
            "stall_timeout" => self.stall_timeout = Some(time(value)?),
            "bwlimit" => self.bwlimit = Some(quantity::rate(value)?),
            "part_size" => self.part_size = Some(quantity::size(value)?),
            "concurrency" => {
                self.concurrency = Some(value.parse().map_err(|_| "expected a whole number")?);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    #[cfg(feature = "s3")]
    pub(crate) fn for_s3(self) -> Result<crate::s3::S3Options> {
        let credentials = match (&self.key, &self.secret, self.token.as_deref()) {
            (Some(key), Some(secret), token) => {
                Some(crate::s3::Credentials::new(key, secret, token))
            }
            (None, None, None) => None,
            _ => return Err(invalid("the options need both `key` and `secret`, or neither")),
        };
        let mut limits = crate::store::PartLimits::default();
        if let Some(size) = self.part_size {
            limits.part_size = size.try_into().unwrap_or(u32::MAX);
        }
        if let Some(count) = self.concurrency {
            limits.concurrency = count;
        }
        Ok(crate::s3::S3Options {
            endpoint: self.endpoint_url,
            region: self.region,
            virtual_hosted: self.virtual_hosted,
            credentials,
            ca_bundle: self.ca_bundle,
            encryption: self.objects.sse,
            kms_key: self.objects.sse_kms_key_id,
            storage_class: self.objects.storage_class,
            content_type: self.objects.content_type,
            single_writer: self.single_writer,
            retry_for: self.retry_for,
            stall_timeout: self.stall_timeout,
            bandwidth: self.bwlimit,
            at_once: self.concurrency,
            limits,
        })
    }
}

/// A value is text, a number or a flag. A null sets nothing.
impl TryFrom<BTreeMap<String, Value>> for StoreOptions {
    type Error = Error;

    fn try_from(settings: BTreeMap<String, Value>) -> Result<Self> {
        let mut options = Self::new();
        for (name, value) in settings {
            options = match value {
                Value::Null => options,
                Value::String(text) => options.set(&name, &text)?,
                Value::Bool(_) | Value::Number(_) => options.set(&name, &value.to_string())?,
                _ => {
                    return Err(invalid(&format!(
                        "the option {name:?} is not text, a number or a flag"
                    )));
                }
            };
        }
        Ok(options)
    }
}

/// It shows no setting, since some are secret.
impl fmt::Debug for StoreOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreOptions").finish_non_exhaustive()
    }
}
