//! Gathering records by partition, so that the core gets few calls and a compressor large frames.

use onceward_core::sink::{Pace, Span};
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
    pub spans: Vec<Span>,
    pub arrival: Arrival,
}

impl Batch {
    fn push(&mut self, record: &[u8], span: Option<Span>, now: u64) {
        self.arrival.last = now;
        self.bytes.extend_from_slice(record);
        self.ends.push(self.bytes.len() as u32);
        span.into_iter().for_each(|span| self.add_span(span, record.len()));
    }

    /// Notes where its last record, of `length` bytes, came from.
    fn add_span(&mut self, span: Span, length: usize) {
        let begins = self.spans.iter().rev().nth(1).map_or(0, |before| before.upto);
        let is_verbatim = |span: &Span, length: u64| span.end - span.start == length;
        let upto = self.bytes.len() as u32;
        match self.spans.last_mut() {
            Some(last)
                if (last.source, last.end) == (span.source, span.start)
                    && is_verbatim(last, (last.upto - begins).into())
                    && is_verbatim(&span, length as u64) =>
            {
                (last.end, last.upto) = (span.end, upto);
            }
            _ => self.spans.push(Span { upto, ..span }),
        }
    }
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

    /// Adds a record to its partition's batch, if there is one that stays within `most` bytes. Says
    /// whether it did.
    pub fn extend(
        &mut self,
        partition: &str,
        record: &[u8],
        span: Option<Span>,
        now: u64,
        most: usize,
    ) -> bool {
        let batch = self.batches.get_mut(partition);
        let Some(batch) = batch.filter(|batch| batch.bytes.len() + record.len() <= most) else {
            return false;
        };
        batch.push(record, span, now);
        self.bytes += record.len();
        true
    }

    /// Starts a batch for a partition that has none.
    pub fn begin(&mut self, partition: &str, record: &[u8], span: Option<Span>, now: u64) {
        let mut batch = Batch { arrival: Arrival { first: now, last: now }, ..Batch::default() };
        batch.push(record, span, now);
        self.batches.insert(partition.into(), batch);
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
