//! Reading pages side by side, a block of each at a time, so that the newest change to each key counts.

use crate::checkpoint::{Blob, BlobReader};
use crate::format::ledger::{Key, Taken, Value, parse_change};
use crate::format::wire::Reader;
use crate::store::Store;
use crate::{Code, Error, Result, limits};
use alloc::collections::{BTreeMap, btree_map};
use alloc::{string::String, vec::Vec};
use core::ops::Range;

/// Changes in the order of their keys.
enum Run {
    Page { blob: Blob, reader: BlobReader, left: u64, buffer: Vec<u8>, at: usize },
    Recent(btree_map::IntoIter<Key, Value>),
}

impl Run {
    fn next(&mut self, store: &dyn Store) -> Result<Option<(Key, Value)>> {
        let (blob, reader, left, buffer, at) = match self {
            Self::Recent(changes) => return Ok(changes.next()),
            Self::Page { blob, reader, left, buffer, at } => (blob, reader, left, buffer, at),
        };
        loop {
            let body = &mut Reader(&buffer[*at..]);
            if let Ok(change) = parse_change(body) {
                *at = buffer.len() - body.0.len();
                return Ok(Some(change));
            }
            buffer.drain(..core::mem::take(at));
            match (*left, buffer.len()) {
                (0, 0) => return Ok(None),
                (0, _) => return Err(Error::new(Code::Unreadable, &blob.object)),
                (_, kept) => {
                    let count = (*left).min(limits::BUFFER as u64);
                    buffer.resize(kept + count as usize, 0);
                    reader.read(store, &mut buffer[kept..])?;
                    *left -= count;
                }
            }
        }
    }
}

pub(super) struct Merge {
    /// Oldest first.
    runs: Vec<Run>,
    /// The next change of each run, by its key and the run's place.
    fronts: BTreeMap<(Key, usize), Value>,
    /// The runs whose next change is still to be read.
    spent: Vec<usize>,
}

impl Merge {
    pub fn new(pages: Vec<Blob>, recent: BTreeMap<Key, Value>) -> Result<Self> {
        let page = |blob: Blob| {
            let reader = BlobReader::new(blob.clone())?;
            Ok(Run::Page { left: blob.size, blob, reader, buffer: Vec::new(), at: 0 })
        };
        let mut runs: Vec<_> = pages.into_iter().map(page).collect::<Result<_>>()?;
        runs.push(Run::Recent(recent.into_iter()));
        Ok(Self { spent: (0..runs.len()).collect(), runs, fronts: BTreeMap::new() })
    }

    pub fn next(&mut self, store: &dyn Store) -> Result<Option<(Key, Value)>> {
        while let Some(run) = self.spent.pop() {
            let front = self.runs[run].next(store)?;
            self.fronts.extend(front.map(|(key, value)| ((key, run), value)));
        }

        let mut newest: Option<(Key, Value)> = None;
        while let Some(front) = self.fronts.first_entry()
            && newest.as_ref().is_none_or(|(key, _)| *key == front.key().0)
        {
            let ((key, run), value) = front.remove_entry();
            self.spent.push(run);
            newest = Some((key, value));
        }
        Ok(newest)
    }
}

/// A file that is open or pending holds records from a range of a source. With partitions, it
/// holds all those in the range that are its partition's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceRange {
    /// The number in the file's name.
    pub file: u64,
    /// The caller's number for the source.
    pub source: u64,
    /// The offsets there.
    pub offsets: Range<u64>,
    /// How many bytes those records have in the source.
    pub bytes: u64,
    /// The sum over all ranges of a file is how many records it has.
    pub records: u64,
}

/// One thing that a ledger holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LedgerItem {
    /// Where some records of an unpublished file came from.
    Range(SourceRange),
    /// A key and a value of the caller's.
    Entry(String, Vec<u8>),
}

/// Reads a ledger: its ranges, and then its entries in the order of their keys.
///
/// A page is checked as its end is read, so nothing may be trusted before the reader has ended.
pub(crate) struct LedgerReader {
    merge: Merge,
    watermark: u64,
}

impl LedgerReader {
    pub(super) const fn new(merge: Merge, watermark: u64) -> Self {
        Self { merge, watermark }
    }

    pub fn next(&mut self, store: &dyn Store) -> Result<Option<LedgerItem>> {
        while let Some((key, value)) = self.merge.next(store)? {
            let Some(value) = value else { continue };
            match key {
                Key::Entry(key) => return Ok(Some(LedgerItem::Entry(key, value))),
                Key::Range { file, source, start } if file > self.watermark => {
                    let Taken { end, bytes, records } = Taken::parse(&value);
                    let offsets = start..end.max(start);
                    let range = SourceRange { file, source, offsets, bytes, records };
                    return Ok(Some(LedgerItem::Range(range)));
                }
                Key::Range { .. } => {}
            }
        }
        Ok(None)
    }
}
