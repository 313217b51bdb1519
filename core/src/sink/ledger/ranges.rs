//! Which ranges of its sources an open file holds.

use crate::format::ledger::Taken;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::ops::Range;

/// Says that some of the bytes of a write came from a range of a source.
///
/// A span covers the bytes from the `upto` of the one before to its own. If it covers several
/// records, they are the source's own bytes, so that a file can end between any two of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The caller's number for the source.
    pub source: u64,
    /// The offset there of its first byte.
    pub start: u64,
    /// The offset after its last.
    pub end: u64,
    /// Where it ends in the bytes that are written.
    pub upto: u32,
}

/// For each source, the range that this run has added to a file: its start, and the rest.
#[derive(Default)]
pub(crate) struct Ranges(BTreeMap<u64, (u64, Taken)>);

impl Ranges {
    /// The file has got `part` of the bytes of a write. Gives each range that has grown, after its source.
    pub fn add(
        &mut self,
        spans: &[Span],
        part: Range<u32>,
        mut records: u64,
    ) -> Vec<(u64, (u64, Taken))> {
        let first = spans.partition_point(|span| span.upto <= part.start);
        let mut begins = spans[..first].last().map_or(0, |before| before.upto);
        let mut grown = BTreeSet::new();
        for span in &spans[first..] {
            if begins >= part.end && span.upto > part.end {
                break;
            }
            let offset_at = |at: u32| span.end.saturating_sub((span.upto - at).into());
            let start = if begins < part.start { offset_at(part.start) } else { span.start };
            let (_, taken) = self.0.entry(span.source).or_insert((start, Taken::default()));
            taken.end = offset_at(part.end.min(span.upto));
            taken.bytes = taken.bytes.saturating_add(taken.end.saturating_sub(start));
            taken.records += core::mem::take(&mut records);
            grown.insert(span.source);
            begins = span.upto;
        }
        grown.into_iter().map(|source| (source, self.0[&source])).collect()
    }
}
