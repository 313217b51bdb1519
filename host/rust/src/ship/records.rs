//! Cutting bytes into records. No byte is added, dropped or changed.

use super::ShipOptions;
use crate::limits::RECORD;
use crate::quantity::bytes;
use crate::{Code, Error};

/// Small enough to stay in the processor's cache on its way to the store.
const BLOCK: usize = 256 << 10;

/// Records in a group. It bounds the files that roll between two chances of a checkpoint.
const GROUP: usize = 4096;

pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// Whole records, and where each ends.
pub struct Group<'a> {
    pub bytes: &'a [u8],
    pub ends: &'a [u32],
}

impl<'a> Group<'a> {
    pub fn records(&self) -> impl Iterator<Item = &'a [u8]> {
        let bytes = self.bytes;
        let ends = self.ends.iter().map(|end| *end as usize);
        [0].into_iter().chain(ends.clone()).zip(ends).map(move |(start, end)| &bytes[start..end])
    }
}

/// The next record is past the limit.
pub struct TooLong;

/// Where the scan of a CSV record is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Quoting {
    Outside,
    Inside,
    /// Just after a closing quote, at this place in the record. Another there is an escaped one.
    Closed(usize),
}

pub struct Records {
    buffer: Vec<u8>,
    /// The bytes that no group has had.
    start: usize,
    end: usize,
    /// How many of them are known to hold no end of a record.
    scanned: usize,
    /// `None` for plain lines.
    quoting: Option<Quoting>,
    split_long: bool,
    ends: Vec<u32>,
}

impl Records {
    pub fn new(options: &ShipOptions) -> Self {
        Self {
            buffer: Vec::new(),
            start: 0,
            end: 0,
            scanned: 0,
            quoting: options.is_csv().then_some(Quoting::Outside),
            split_long: options.split_long,
            ends: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        self.take(self.end - self.start);
    }

    /// Room for the next bytes of the source. [`filled`](Self::filled) says how many came.
    pub fn space(&mut self) -> &mut [u8] {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            self.end -= self.start;
            self.start = 0;
        }
        if self.buffer.len() < self.end + BLOCK {
            self.buffer.resize(self.end + BLOCK, 0);
        }
        &mut self.buffer[self.end..][..BLOCK]
    }

    pub const fn filled(&mut self, count: usize) {
        self.end += count;
    }

    /// The start of a record whose end has not come.
    pub fn unfinished(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// The next records: only one if `single`. `at_end` ends the last one, newline or not.
    pub fn next(&mut self, single: bool, at_end: bool) -> Result<Option<Group<'_>>, TooLong> {
        let first = self.start;
        self.ends.clear();
        while self.ends.len() < if single { 1 } else { GROUP } {
            let ended = self.scan();
            let left = self.end - self.start;
            let length = match ended.unwrap_or(left) {
                length if length > RECORD && self.split_long => RECORD,
                length if length > RECORD && self.ends.is_empty() => return Err(TooLong),
                length if length == 0 || length > RECORD || !(ended.is_some() || at_end) => break,
                length => length,
            };
            // A group is one write, which has a limit too.
            if self.start + length - first > RECORD {
                break;
            }
            self.take(length);
            self.ends.push((self.start - first) as u32);
        }
        let group = Group { bytes: &self.buffer[first..self.start], ends: &self.ends };
        Ok(Some(group).filter(|group| !group.ends.is_empty()))
    }

    fn take(&mut self, length: usize) {
        self.start += length;
        self.scanned = 0;
        self.quoting = self.quoting.map(|_| Quoting::Outside);
    }

    /// The length of the next record, if its end is there. It stops at that end, so it can be asked again.
    fn scan(&mut self) -> Option<usize> {
        let record = &self.buffer[self.start..self.end];
        let newline = match &mut self.quoting {
            None => {
                memchr::memchr(b'\n', &record[self.scanned..]).map(|found| self.scanned + found)
            }
            Some(quoting) => csv_newline(record, self.scanned, quoting),
        };
        self.scanned = newline.unwrap_or(record.len());
        newline.map(|at| at + 1)
    }
}

/// The newline that ends a record, which has been scanned up to `from`.
fn csv_newline(record: &[u8], from: usize, quoting: &mut Quoting) -> Option<usize> {
    memchr::memchr2_iter(b'\n', b'"', &record[from..]).map(|found| from + found).find(|&at| {
        if record[at] == b'"' {
            *quoting = after_quote(*quoting, &record[..at]);
        }
        record[at] == b'\n' && *quoting != Quoting::Inside
    })
}

pub fn is_whole_csv(record: &[u8]) -> bool {
    csv_newline(record, 0, &mut Quoting::Outside).is_some()
}

/// A quote opens only at the start of a field, so that `5" disk` is plain text.
fn after_quote(quoting: Quoting, before: &[u8]) -> Quoting {
    let starts_field = before == BOM || before.last().is_none_or(|byte| b",;\t|".contains(byte));
    match quoting {
        Quoting::Inside => Quoting::Closed(before.len() + 1),
        _ if starts_field || quoting == Quoting::Closed(before.len()) => Quoting::Inside,
        _ => Quoting::Outside,
    }
}

/// Why bytes that look like several lines are not even one record.
pub fn unended_hint(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        _ if bytes.contains(&b'\n') => Some("a quote in it is not closed"),
        [before @ .., _] if before.contains(&b'\r') => Some("a lone CR does not end a line"),
        _ => None,
    }
}

pub fn too_long(source: &str, offset: u64, is_csv: bool) -> Error {
    let quote = if is_csv { ", or has a quote that is not closed" } else { "" };
    Error::new(Code::TooLarge, source).with_cause(&format!(
        "the record at offset {offset} is longer than {}{quote}. All before it is published; --split-long cuts it",
        bytes(RECORD as u64)
    ))
}
