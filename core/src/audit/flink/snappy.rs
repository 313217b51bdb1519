//! Compressed operator state: Snappy's framing, entered at any chunk.

use crate::audit::reader::{Bytes, Flaw, Parsed, Reader};
use alloc::{vec, vec::Vec};
use core::cell::RefCell;

/// Bytes in a chunk, before it is compressed.
const CHUNK: u64 = 1 << 16;
const COMPRESSED: u32 = 0;
const STORED: u32 = 1;

/// The bytes of some chunks. It holds one at a time, so reads should go forward.
pub(super) struct Chunks<'a> {
    all: Reader<'a>,
    cursor: RefCell<Cursor<'a>>,
}

struct Cursor<'a> {
    rest: Reader<'a>,
    /// The offset of `held`.
    start: u64,
    held: Vec<u8>,
}

impl<'a> Chunks<'a> {
    pub const fn new(all: Reader<'a>) -> Self {
        Self { all, cursor: RefCell::new(Cursor { rest: all, start: 0, held: Vec::new() }) }
    }

    /// Only a read finds their end.
    pub fn reader(&self) -> Reader<'_> {
        Reader::new(self, 0..1 << 32)
    }

    /// A flaw in the bytes has no offset in the file, so it gets that of their first chunk.
    pub fn locate(&self, flaw: Flaw) -> Flaw {
        let offset = self.all.at;
        match flaw {
            Flaw::Cut { .. } => self.all.malformed(0, "a compressed element ends early"),
            Flaw::Malformed { cause, .. } => Flaw::Malformed { offset, cause },
            Flaw::Unsupported { cause, .. } => Flaw::Unsupported { offset, cause },
            Flaw::Checksum { .. } | Flaw::Store(_) => flaw,
        }
    }
}

impl Bytes for Chunks<'_> {
    fn read(&self, mut offset: u64, mut into: &mut [u8]) -> Parsed<()> {
        let cursor = &mut *self.cursor.borrow_mut();
        if offset < cursor.start {
            *cursor = Cursor { rest: self.all, start: 0, held: Vec::new() };
        }
        while !into.is_empty() {
            while offset >= cursor.start + cursor.held.len() as u64 {
                cursor.advance()?;
            }
            let held = &cursor.held[(offset - cursor.start) as usize..];
            let count = held.len().min(into.len());
            let (now, later) = into.split_at_mut(count);
            now.copy_from_slice(&held[..count]);
            into = later;
            offset += count as u64;
        }
        Ok(())
    }
}

impl Cursor<'_> {
    fn advance(&mut self) -> Parsed<()> {
        let mut rest = self.rest;
        let next = chunk(&mut rest)?;
        // The end of the chunk before stays, so that a look at a magic number need not start over.
        let dropped = self.held.len().saturating_sub(16);
        self.held.drain(..dropped);
        self.held.extend(next);
        self.start += dropped as u64;
        self.rest = rest;
        Ok(())
    }
}

fn chunk(reader: &mut Reader<'_>) -> Parsed<Vec<u8>> {
    let offset = reader.at;
    let header = reader.u32_le()?;
    let mut body = reader.take((header >> 8).into())?;
    let expected = body.u32_le()?;
    let bytes = match header & 0xff {
        COMPRESSED => decompress(body)?,
        STORED if body.left() <= CHUNK => {
            let mut bytes = vec![0; body.left() as usize];
            body.fill(&mut bytes).map(|()| bytes)?
        }
        _ => return Err(Flaw::Malformed { offset, cause: "no chunk starts here".into() }),
    };

    let found = crc32c(&bytes).rotate_right(15).wrapping_add(0xa282_ead8);
    if found == expected { Ok(bytes) } else { Err(Flaw::Checksum { offset, expected, found }) }
}

fn decompress(mut reader: Reader<'_>) -> Parsed<Vec<u8>> {
    let size = reader.varint()?;
    let mut out = Vec::new();
    let broken = |reader: &Reader<'_>| reader.malformed(1, "a chunk does not decompress");
    while reader.left() > 0 {
        let tag = u64::from(reader.u8()?);
        let (length, distance) = match tag & 3 {
            0 if tag >> 2 < 60 => ((tag >> 2) + 1, None),
            0 => (little_endian(&mut reader, (tag >> 2) - 59)? + 1, None),
            1 => ((tag >> 2 & 7) + 4, Some((tag >> 5) << 8 | little_endian(&mut reader, 1)?)),
            2 => ((tag >> 2) + 1, Some(little_endian(&mut reader, 2)?)),
            _ => ((tag >> 2) + 1, Some(little_endian(&mut reader, 4)?)),
        };

        let start = out.len();
        if start as u64 + length > size.min(CHUNK) {
            return Err(broken(&reader));
        }
        match distance {
            None => {
                let mut literal = reader.take(length)?;
                out.resize(start + length as usize, 0);
                literal.fill(&mut out[start..])?;
            }
            // A copy may reach into its own bytes.
            Some(distance) if (1..=start as u64).contains(&distance) => {
                for at in start..start + length as usize {
                    out.push(out[at - distance as usize]);
                }
            }
            Some(_) => return Err(broken(&reader)),
        }
    }
    if out.len() as u64 == size { Ok(out) } else { Err(broken(&reader)) }
}

fn little_endian(reader: &mut Reader<'_>, width: u64) -> Parsed<u64> {
    let mut bytes = [0; 8];
    reader.fill(&mut bytes[..width as usize]).map(|()| u64::from_le_bytes(bytes))
}

fn crc32c(bytes: &[u8]) -> u32 {
    let step = |crc: u32, _| crc >> 1 ^ (0x82f6_3b78 * (crc & 1));
    !bytes.iter().fold(!0, |crc, byte| (0..8).fold(crc ^ u32::from(*byte), step))
}
