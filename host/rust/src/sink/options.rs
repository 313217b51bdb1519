//! How a sink is opened.

use super::Compression;
use crate::Onceward;
use std::time::Duration;

/// Settings for opening a sink. All but its name and its state may change from one run to the next.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SinkOptions {
    pub(super) core: onceward_core::sink::SinkOptions,
    pub(crate) compression: Compression,
    pub(super) state: Option<(Onceward, String)>,
}

pub(super) fn milliseconds(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}

impl SinkOptions {
    /// Files roll at 128 MiB, at 15 minutes, and after 60 idle seconds.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets many sinks share a directory. This one has its own state, and writes `part-<name>-<number>`.
    pub fn name(mut self, name: &str) -> Self {
        self.core.name = name.into();
        self
    }

    /// Ends the name of each file, as `.jsonl` does. Compression adds its own ending.
    pub fn suffix(mut self, suffix: &str) -> Self {
        self.core.suffix = suffix.into();
        self
    }

    /// Starts each file. Give it its line ending.
    pub fn header(mut self, header: &[u8]) -> Self {
        self.core.header = header.into();
        self
    }

    /// Compresses the records, in frames of up to 1 MiB of them. A checkpoint ends a frame.
    pub fn compression(mut self, compression: Compression) -> Self {
        self.compression = compression;
        self
    }

    /// No file grows past this many stored bytes, unless its one record or frame does.
    pub fn roll_size(mut self, bytes: u64) -> Self {
        self.core.roll_size = bytes;
        self
    }

    /// Rolls a file this long after its first record, at the next write or checkpoint.
    pub fn roll_age(mut self, time: Duration) -> Self {
        self.core.roll_age = milliseconds(time);
        self
    }

    /// Rolls a file this long after its last record, at the next write or checkpoint.
    pub fn roll_idle(mut self, time: Duration) -> Self {
        self.core.roll_idle = milliseconds(time);
        self
    }

    /// Files open at once; 128 by default. One more rolls the one that was written longest ago.
    pub fn max_open(mut self, count: u32) -> Self {
        self.core.max_open = count;
        self
    }

    #[cfg(feature = "ship")]
    pub(crate) const fn most_open(&self) -> u32 {
        self.core.max_open
    }

    #[cfg(feature = "ship")]
    pub(crate) fn own_name(&self) -> &str {
        &self.core.name
    }

    /// Keeps the state below `directory` of any store, and not beside the files.
    pub fn state(mut self, store: &Onceward, directory: &str) -> Self {
        self.state = Some((store.clone(), directory.into()));
        self
    }

    /// Settles [`Gone`](crate::Code::Gone) and [`Unconfirmed`](crate::Code::Unconfirmed): a pending
    /// file of which nothing can tell was published, and a consumer has it.
    pub fn assume_published(mut self, assume: bool) -> Self {
        self.core.assume_published = assume;
        self
    }

    /// The last checkpoint that your coordinator completed, or 0 for none. The
    /// [prepared](super::Sink::prepare) ones up to it are committed, and the later ones dropped.
    pub fn restore(mut self, number: u64) -> Self {
        self.core.restore = Some(number);
        self
    }
}
