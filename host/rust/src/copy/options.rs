//! How a copy is made.

use crate::Watch;
use std::time::Duration;

/// Settings for [`Stores::copy`](crate::Stores::copy).
#[derive(Clone, Debug)]
#[must_use]
pub struct CopyOptions {
    pub(crate) recursive: bool,
    pub(crate) overwrite: bool,
    pub(crate) durable: bool,
    pub(crate) persist_every: Option<u64>,
    pub(crate) persist_interval: Duration,
    pub(crate) watch: Watch,
}

impl Default for CopyOptions {
    fn default() -> Self {
        Self {
            recursive: false,
            overwrite: false,
            durable: false,
            persist_every: None,
            persist_interval: Duration::from_secs(5),
            watch: Watch::default(),
        }
    }
}

impl CopyOptions {
    /// Copies files only, and replaces none.
    pub fn new() -> Self {
        Self::default()
    }

    /// Copies what is *in* a source directory into the destination, whether or not that exists. So a
    /// second run means the same.
    pub fn recursive(self, recursive: bool) -> Self {
        Self { recursive, ..self }
    }

    /// Replaces a target that has other bytes.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// On S3: stages ordinary objects, which outlive an expired upload, and copies them on the server.
    pub fn durable(self, durable: bool) -> Self {
        Self { durable, ..self }
    }

    /// Persists after so many bytes, at least 1. The default is 64 MiB, and 256 MiB on S3.
    pub fn persist_every(self, bytes: u64) -> Self {
        Self { persist_every: Some(bytes.max(1)), ..self }
    }

    /// Persists also when bytes have waited this long. The default is 5 seconds.
    pub fn persist_interval(self, persist_interval: Duration) -> Self {
        Self { persist_interval, ..self }
    }

    /// Follows its progress, and can stop it.
    pub fn watch(self, watch: Watch) -> Self {
        Self { watch, ..self }
    }
}
