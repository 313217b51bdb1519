//! Gathering records by partition, so that the core gets few calls and a compressor large frames.

use std::collections::BTreeMap;

/// Past either, all that is gathered is passed on.
const MOST_BYTES: usize = 8 << 20;
const MOST_PARTITIONS: usize = 4096;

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

    pub fn has_room(&self, length: usize) -> bool {
        self.bytes + length < MOST_BYTES && self.batches.len() < MOST_PARTITIONS
    }

    /// The most files that these records could end. Any two files in a row pass the roll size together.
    pub fn most_files(&self, roll_size: u64) -> u64 {
        self.batches.len() as u64 + 2 * self.bytes as u64 / roll_size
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
