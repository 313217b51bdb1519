//! Gathering records by partition, so that the core gets few calls and a compressor large frames.

use onceward_core::sink::Pace;
use std::collections::BTreeMap;

/// When the first and the last of some records came, in milliseconds since 1970.
#[derive(Clone, Copy, Default)]
pub(super) struct Arrival {
    pub first: u64,
    pub last: u64,
}

/// Records, and where each ends.
#[derive(Default)]
pub(super) struct Batch {
    pub bytes: Vec<u8>,
    pub ends: Vec<u32>,
    pub arrival: Arrival,
}

#[derive(Default)]
pub(super) struct Gathered {
    batches: BTreeMap<String, Batch>,
    bytes: usize,
}

impl Gathered {
    /// The bytes that wait for this partition, if any do.
    pub fn size_of(&self, partition: &str) -> Option<usize> {
        self.batches.get(partition).map(|batch| batch.bytes.len())
    }

    pub fn push(&mut self, partition: &str, record: &[u8], now: u64) {
        let batch = match self.batches.get_mut(partition) {
            Some(batch) => batch,
            None => self.batches.entry(partition.into()).or_default(),
        };
        if batch.ends.is_empty() {
            batch.arrival.first = now;
        }
        batch.arrival.last = now;
        batch.bytes.extend_from_slice(record);
        batch.ends.push(batch.bytes.len() as u32);
        self.bytes += record.len();
    }

    pub fn has_room(&self, length: usize, pace: Pace) -> bool {
        self.bytes + length < pace.gathered_bytes as usize
            && self.batches.len() < pace.gathered_partitions as usize
    }

    pub fn take(&mut self, partition: &str) -> Batch {
        let batch = self.batches.remove(partition).unwrap_or_default();
        self.bytes -= batch.bytes.len();
        batch
    }

    pub fn take_all(&mut self) -> BTreeMap<String, Batch> {
        std::mem::take(self).batches
    }
}
