//! A shipper's figures, for other threads to read while it works or waits.

use crate::lock;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// Records, and the bytes that they have in their source.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Amount {
    pub records: u64,
    pub bytes: u64,
}

/// Gives the bytes that the sources have, and that are not durable in the sink.
pub type Backlog = Arc<dyn Fn() -> u64 + Send + Sync>;

/// All counts are of this run.
#[derive(Clone, Default)]
pub struct Readings {
    pub read: Amount,
    pub durable: Amount,
    pub published_files: u64,
    pub published_records: u64,
    /// As they are stored.
    pub published_bytes: u64,
    pub open_files: u64,
    pub gaps: u64,
    pub unreadable_files: u64,
    /// When all that was read was last durable. `None` until the sink is taken over.
    pub last_checkpoint: Option<Instant>,
    /// The durable offset, if the source is standard input.
    pub stdin_offset: Option<u64>,
    /// Of files. It is kept up only if it [is wanted](Meter::with_backlog).
    pub backlog: Option<Backlog>,
}

#[derive(Clone, Default)]
pub struct Meter {
    readings: Arc<Mutex<Readings>>,
    pub wants_backlog: bool,
}

impl Meter {
    /// That takes a pass over all files for each checkpoint.
    pub fn with_backlog(self) -> Self {
        Self { wants_backlog: true, ..self }
    }

    pub fn read(&self) -> Readings {
        lock(&self.readings).clone()
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut Readings)) {
        change(&mut lock(&self.readings));
    }
}

impl Readings {
    /// `None` while that is not known.
    pub fn lag_bytes(&self) -> Option<u64> {
        match &self.backlog {
            Some(backlog) => Some(backlog()),
            None => self.stdin_offset.map(|_| self.read.bytes - self.durable.bytes),
        }
    }
}

impl fmt::Debug for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Meter")
    }
}
