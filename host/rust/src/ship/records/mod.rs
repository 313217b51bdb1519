//! Cutting bytes into records. No byte is added, dropped or changed.

pub mod csv;
pub mod header;
pub mod joining;
pub mod json;
mod syntax;

pub use syntax::Syntax;

use crate::limits::RECORD;
use crate::quantity::bytes;
use crate::{Code, Error, Result};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use joining::Joining;
use std::borrow::Cow;
use std::ops::Range;

/// Small enough to stay in the processor's cache on its way to the store.
pub const BLOCK: usize = 256 << 10;

/// Records in a group. It bounds the files that roll between two chances of a checkpoint.
const GROUP: usize = 4096;

pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// Whole records, and where each ends.
pub struct Group<'a> {
    pub bytes: &'a [u8],
    pub ends: &'a [u32],
    pub charset: Charset,
    /// Nothing follows its last record, which may lack a newline.
    pub is_last: bool,
}

impl<'a> Group<'a> {
    pub fn records(&self) -> impl Iterator<Item = &'a [u8]> {
        let bytes = self.bytes;
        let ends = self.ends.iter().map(|end| *end as usize);
        [0].into_iter().chain(ends.clone()).zip(ends).map(move |(start, end)| &bytes[start..end])
    }
}

/// What is known of the bytes that follow those at hand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// More may come at any moment.
    Open,
    /// None has come for a while, so a record of whole lines gets no further line.
    Quiet,
    /// None will come, so the last line needs no newline.
    Final,
}

/// The encoding of one source. With none, its bytes are kept.
#[derive(Clone, Copy, Default)]
pub struct Charset(Option<&'static Encoding>);

impl Charset {
    /// The length of the first line, whose newline is not before `from`.
    fn line_length(self, bytes: &[u8], from: usize) -> Option<usize> {
        let Some(newline) = self.wide_newline() else {
            return memchr::memchr(b'\n', &bytes[from..]).map(|found| from + found + 1);
        };
        let mut units = bytes.chunks_exact(2).enumerate().skip(from / 2);
        units.find(|(_, unit)| *unit == newline).map(|(at, _)| 2 * at + 2)
    }

    fn wide_newline(self) -> Option<[u8; 2]> {
        match self.0? {
            encoding if encoding == UTF_16LE => Some(*b"\n\0"),
            encoding if encoding == UTF_16BE => Some(*b"\0\n"),
            _ => None,
        }
    }

    /// The bytes of a newline.
    pub fn unit(self) -> u64 {
        1 + u64::from(self.wide_newline().is_some())
    }

    /// Where the last whole line ends. `bytes` start at an even offset.
    pub fn last_line_end(self, bytes: &[u8]) -> Option<usize> {
        match self.wide_newline() {
            None => memchr::memrchr(b'\n', bytes).map(|at| at + 1),
            Some(newline) => {
                bytes.chunks_exact(2).rposition(|unit| unit == newline).map(|at| 2 * at + 2)
            }
        }
    }

    /// As UTF-8, and whether some bytes had no character.
    pub fn decode(self, bytes: &[u8]) -> (Cow<'_, [u8]>, bool) {
        match self.0.map(|encoding| encoding.decode_with_bom_removal(bytes)) {
            Some((text, has_flaws)) => (text.into_owned().into_bytes().into(), has_flaws),
            None => (bytes.into(), false),
        }
    }

    /// Whether the bytes that start a source say that it is UTF-16, which nothing decodes.
    pub fn misses_utf16(self, start: &[u8]) -> bool {
        self.0.is_none() && Encoding::for_bom(start).is_some_and(|(found, _)| found != UTF_8)
    }
}

/// Where some records start.
#[derive(Clone, Copy, Default)]
pub struct Origin<'a> {
    pub name: &'a str,
    /// Its number in the ledger, or 0 for standard input.
    pub id: u64,
    pub offset: u64,
}

/// How far the next record is known.
#[derive(Default)]
struct Scan {
    /// The bytes of its whole lines so far.
    whole: usize,
    /// How many bytes after those hold no newline.
    searched: usize,
    is_quoted: bool,
    joining: Joining,
    length: Option<usize>,
}

pub struct Records<'a> {
    pub syntax: &'a Syntax,
    pub charset: Charset,
    buffer: Vec<u8>,
    /// The bytes that no group has had.
    start: usize,
    end: usize,
    scan: Scan,
    ends: Vec<u32>,
}

impl<'a> Records<'a> {
    pub fn new(syntax: &'a Syntax) -> Self {
        let (charset, buffer, scan, ends) = Default::default();
        Self { syntax, charset, buffer, start: 0, end: 0, scan, ends }
    }

    /// Takes the encoding from the first bytes of the source.
    pub fn learn_charset(&mut self, start: &[u8]) {
        self.charset = self.syntax.charset(start);
    }

    pub fn clear(&mut self) {
        self.skip(self.end - self.start);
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

    pub fn extend(&mut self, bytes: &[u8]) {
        for block in bytes.chunks(BLOCK) {
            self.space()[..block.len()].copy_from_slice(block);
            self.filled(block.len());
        }
    }

    /// The start of a record whose end has not come.
    pub fn unfinished(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Passes over bytes that are no record.
    pub fn skip(&mut self, length: usize) {
        self.start += length;
        self.scan = Scan::default();
    }

    /// The next records: only one if `single`.
    pub fn next(
        &mut self,
        single: bool,
        end: End,
        origin: Origin<'_>,
    ) -> Result<Option<Group<'_>>> {
        let (first, limit) = (self.start, self.syntax.limit);
        self.ends.clear();
        while self.ends.len() < if single { 1 } else { GROUP } {
            let left = self.end - self.start;
            let ended = self.scan().or_else(|| self.length_at(end));
            let length = match ended.unwrap_or(left) {
                length if length > limit && self.syntax.split_long => limit,
                length if length > limit && self.ends.is_empty() => {
                    return Err(self.too_long(origin.name, origin.offset));
                }
                length if length == 0 || length > limit || ended.is_none() => break,
                length => length,
            };
            // A group is one write, which has a limit too.
            if self.start + length - first > RECORD {
                break;
            }
            self.skip(length);
            self.ends.push((self.start - first) as u32);
        }
        let bytes = &self.buffer[first..self.start];
        let is_last = end == End::Final && self.start == self.end;
        let group = Group { bytes, ends: &self.ends, charset: self.charset, is_last };
        Ok(Some(group).filter(|group| !group.ends.is_empty()))
    }

    /// The length of a record whose end has not come, if it is to end all the same.
    fn length_at(&self, end: End) -> Option<usize> {
        let (left, Scan { whole, is_quoted, joining, .. }) = (self.end - self.start, &self.scan);
        let has_lines = *whole > 0 && !is_quoted;
        match end {
            _ if has_lines && left > self.syntax.limit => Some(*whole),
            End::Final => Some(left),
            End::Quiet if has_lines && !joining.is_inside_line() => Some(*whole),
            _ => None,
        }
    }

    /// The length of the next record, if its end is there.
    fn scan(&mut self) -> Option<usize> {
        let (record, scan) = (&self.buffer[self.start..self.end], &mut self.scan);
        while scan.length.is_none() {
            let rest = &record[scan.whole..];
            let Some(length) = self.charset.line_length(rest, scan.searched) else {
                scan.searched = rest.len();
                return None;
            };
            let line = scan.whole..scan.whole + length;
            scan.length = if self.syntax.is_csv {
                let (text, _) = self.charset.decode(&rest[..length]);
                scan.is_quoted = csv::ends_in_quotes(&text, scan.is_quoted);
                (!scan.is_quoted).then_some(line.end)
            } else if !self.syntax.joins_lines() {
                Some(line.end)
            } else if line.start > 0 && line.end > self.syntax.limit {
                Some(line.start)
            } else {
                let (text, _) = self.charset.decode(&rest[..length]);
                scan.joining.record_end(self.syntax, &text, line.clone())
            };
            (scan.whole, scan.searched) = (line.end, 0);
        }
        scan.length
    }

    /// Where the header is in the bytes at hand, which start a CSV source. `None` until that shows.
    pub fn find_header(&self, source: &str, end: End) -> Result<Option<Range<usize>>> {
        let found = header::find(self.unfinished(), self.charset, self.syntax.header_line, end);
        match found.map_err(|cause| Error::new(Code::BadArgument, source).with_cause(&cause))? {
            None if self.unfinished().len() > RECORD => Err(self.too_long(source, 0)),
            found => Ok(found),
        }
    }

    fn too_long(&self, source: &str, offset: u64) -> Error {
        let quote = if self.syntax.is_csv { ", or has a quote that is not closed" } else { "" };
        Error::new(Code::TooLarge, source).with_cause(&format!(
            "the record at offset {offset} is longer than {}{quote}. All before it is published; --split-long cuts it",
            bytes(self.syntax.limit as u64)
        ))
    }
}

/// Why bytes that look like several lines are not even one record.
pub fn unended_hint(bytes: &[u8], is_csv: bool) -> Option<&'static str> {
    match bytes {
        _ if bytes.contains(&b'\n') && is_csv => Some("a quote in it is not closed"),
        _ if bytes.contains(&b'\n') => Some("its lines belong to one that is partial"),
        [before @ .., _] if before.contains(&b'\r') => Some("a lone CR does not end a line"),
        _ => None,
    }
}

/// A line without its LF or CRLF.
pub fn without_newline(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\n").map_or(line, |line| line.strip_suffix(b"\r").unwrap_or(line))
}

/// The mark that starts `bytes` and names their encoding, if any does.
pub fn bom(bytes: &[u8]) -> &[u8] {
    &bytes[..Encoding::for_bom(bytes).map_or(0, |(_, length)| length)]
}
