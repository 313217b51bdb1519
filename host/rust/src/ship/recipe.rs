//! The options that decide what a file has for some bytes of a source. A position keeps them, so that a
//! repair can make the same records again.

use super::ShipOptions;
use super::envelope::this_host;
use crate::sink::{Compression, SinkOptions};
use crate::{Code, Error, Result};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// All open files are made to one recipe: a run with another rolls them first.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    #[serde(skip_serializing_if = "is_default")]
    csv: bool,
    #[serde(skip_serializing_if = "is_default")]
    header: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    encoding: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    multiline: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    multiline_timeout: Option<Duration>,
    #[serde(skip_serializing_if = "is_default")]
    cri: bool,
    /// That of the envelopes, if there are any.
    #[serde(skip_serializing_if = "is_default")]
    host: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    split_long: bool,
    #[serde(skip_serializing_if = "is_default")]
    partition: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    path_pattern: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    time_field: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    time_format: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    time_zone: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    compression: String,
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// `None` without envelopes.
pub fn host_of(options: &ShipOptions) -> Option<String> {
    options.envelope.then(|| options.host.clone().unwrap_or_else(this_host))
}

impl Recipe {
    pub fn of(options: &ShipOptions) -> Self {
        let host = host_of(options);
        let options = options.clone();
        Self {
            csv: options.csv,
            header: options.header,
            encoding: options.encoding,
            multiline: options.multiline,
            multiline_timeout: options.multiline_timeout,
            cri: options.cri,
            host,
            split_long: options.split_long,
            partition: options.partition,
            path_pattern: options.path_pattern,
            time_field: options.time_field,
            time_format: options.time_format,
            time_zone: options.time_zone,
            compression: options.sink.compression.names().0.into(),
        }
    }

    pub fn into_options(self) -> Result<ShipOptions> {
        let compression = Compression::named(&self.compression).ok_or_else(|| {
            Error::new(Code::BadArgument, &self.compression)
                .with_cause("the sink compresses so, and this build cannot; use the sink's own")
        })?;
        Ok(ShipOptions {
            csv: self.csv,
            header: self.header,
            encoding: self.encoding,
            multiline: self.multiline,
            multiline_timeout: self.multiline_timeout,
            cri: self.cri,
            envelope: self.host.is_some(),
            host: self.host,
            split_long: self.split_long,
            partition: self.partition,
            path_pattern: self.path_pattern,
            time_field: self.time_field,
            time_format: self.time_format,
            time_zone: self.time_zone,
            sink: SinkOptions::new().compression(compression),
            ..ShipOptions::new()
        })
    }
}
