//! How a copy is made.

use crate::Watch;
use std::time::Duration;

/// What a copy does with a symbolic link in a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Links {
    /// Copies the link itself. In a bucket it is an object that holds the link's text
    Copy,
    /// Copies the file or the directory that it leads to
    Follow,
    /// Leaves it out
    Skip,
}

/// Settings for [`Stores::copy`](crate::Stores::copy).
#[derive(Clone, Debug)]
#[must_use]
pub struct CopyOptions {
    pub(crate) recursive: bool,
    pub(crate) links: Option<Links>,
    pub(crate) exclude: Vec<String>,
    pub(crate) dry_run: bool,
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
            links: None,
            exclude: Vec::new(),
            dry_run: false,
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
    /// second run means the same. It keeps modes, times and empty directories, through a bucket too.
    pub fn recursive(self, recursive: bool) -> Self {
        Self { recursive, ..self }
    }

    /// Says what to do with the links in a tree. Without it, each link is a failure.
    pub fn links(self, links: Links) -> Self {
        Self { links: Some(links), ..self }
    }

    /// Leaves out what fits a glob, such as `*.log`, at any depth. One that starts with `/` fits only from
    /// the top of the tree, and one that ends in `/` only directories. It can be given many times.
    pub fn exclude(mut self, glob: &str) -> Self {
        self.exclude.push(glob.into());
        self
    }

    /// Writes nothing. It counts the files that it would publish, and gives the notice `would-publish` for each.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Replaces a target that has other bytes. In a tree that goes to a bucket or comes from one, it also
    /// brings modes, times and headers up to date.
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
