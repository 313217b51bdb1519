//! Reading the fields of a file that need not be trusted, and may be larger than memory.

use crate::store::Store;
use crate::{Error, access};
use alloc::{boxed::Box, string::String, vec, vec::Vec};
use core::cell::RefCell;
use core::ops::Range;

/// Bytes in one read of a store. It starts small, since most states are, and grows.
const WINDOWS: (u64, u64) = (16 << 10, 1 << 20);

/// Bytes in the longest name or handle.
const FIELD: u64 = u16::MAX as u64;

pub(crate) type Parsed<T> = Result<T, Flaw>;

/// Why a file could not be read to its end.
#[derive(Debug)]
pub(crate) enum Flaw {
    /// The field at `offset` reaches to `needed`, and the bytes only to `end`.
    Cut {
        offset: u64,
        needed: u64,
        end: u64,
    },
    Malformed {
        offset: u64,
        cause: String,
    },
    /// The bytes were changed, and their engine would not notice.
    Checksum {
        offset: u64,
        expected: u32,
        found: u32,
    },
    Unsupported {
        offset: u64,
        cause: String,
    },
    Store(Box<Error>),
}

impl From<Error> for Flaw {
    fn from(error: Error) -> Self {
        Self::Store(error.into())
    }
}

pub(crate) trait Bytes {
    fn read(&self, offset: u64, into: &mut [u8]) -> Parsed<()>;
}

/// The start of a stored object, up to `end`. It holds one window of that at a time.
pub(crate) struct Stored<'a> {
    store: &'a dyn Store,
    name: String,
    /// What errors call it.
    object: String,
    end: u64,
    window: RefCell<(u64, Vec<u8>)>,
}

impl<'a> Stored<'a> {
    pub fn new(store: &'a dyn Store, name: &str, object: &str, end: u64) -> Self {
        Self { store, name: name.into(), object: object.into(), end, window: RefCell::default() }
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader::new(self, 0..self.end)
    }
}

impl Bytes for Stored<'_> {
    fn read(&self, offset: u64, into: &mut [u8]) -> Parsed<()> {
        let (start, window) = &mut *self.window.borrow_mut();
        let length = into.len() as u64;
        if offset < *start || offset + length > *start + window.len() as u64 {
            *start = offset;
            let wanted = (4 * window.len() as u64).clamp(WINDOWS.0, WINDOWS.1);
            window.resize(self.end.saturating_sub(offset).min(wanted).max(length) as usize, 0);
            if let Err(error) = access::read_exact(self.store, &self.name, offset, window) {
                window.clear();
                return Err(error.with_object(&self.object).into());
            }
        }
        into.copy_from_slice(&window[(offset - *start) as usize..][..into.len()]);
        Ok(())
    }
}

/// Takes big-endian fields off the front of a range. A copy looks ahead.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    bytes: &'a dyn Bytes,
    pub at: u64,
    pub end: u64,
}

macro_rules! integers {
    ($($name:ident $int:ident $from:ident,)*) => {
        $(pub fn $name(&mut self) -> Parsed<$int> {
            self.array().map($int::$from)
        })*
    };
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a dyn Bytes, range: Range<u64>) -> Self {
        Self { bytes, at: range.start, end: range.end }
    }

    integers! {
        u8 u8 from_be_bytes,
        u16 u16 from_be_bytes,
        u32 u32 from_be_bytes,
        i32 i32 from_be_bytes,
        u64 u64 from_be_bytes,
        u32_le u32 from_le_bytes,
        u64_le u64 from_le_bytes,
    }

    pub const fn left(&self) -> u64 {
        self.end - self.at
    }

    /// A flaw in the field that took the last `width` bytes.
    pub fn malformed(&self, width: u64, cause: impl Into<String>) -> Flaw {
        Flaw::Malformed { offset: self.at.saturating_sub(width), cause: cause.into() }
    }

    pub fn unsupported(&self, width: u64, cause: impl Into<String>) -> Flaw {
        Flaw::Unsupported { offset: self.at.saturating_sub(width), cause: cause.into() }
    }

    /// Passes over so many bytes, and gives a reader of them.
    pub fn take(&mut self, length: u64) -> Parsed<Self> {
        let start = self.at;
        if length > self.left() {
            let needed = start.saturating_add(length);
            return Err(Flaw::Cut { offset: start, needed, end: self.end });
        }
        self.at += length;
        Ok(Self::new(self.bytes, start..self.at))
    }

    pub fn skip(&mut self, length: u64) -> Parsed<()> {
        self.take(length).map(drop)
    }

    pub fn fill(&mut self, into: &mut [u8]) -> Parsed<()> {
        let field = self.take(into.len() as u64)?;
        self.bytes.read(field.at, into)
    }

    pub fn array<const N: usize>(&mut self) -> Parsed<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes).map(|()| bytes)
    }

    pub fn flag(&mut self) -> Parsed<bool> {
        Ok(self.u8()? != 0)
    }

    /// A Java `int` that counts something.
    pub fn count(&mut self) -> Parsed<u64> {
        u64::try_from(self.i32()?).map_err(|_| self.malformed(4, "a count is below zero"))
    }

    /// The bytes behind such a count.
    pub fn blob(&mut self) -> Parsed<Self> {
        let length = self.count()?;
        self.take(length)
    }

    /// All that is left, which is a name or a handle.
    pub fn into_bytes(mut self) -> Parsed<Vec<u8>> {
        if self.left() > FIELD {
            return Err(self.malformed(0, "a field is longer than any name or handle"));
        }
        let mut bytes = vec![0; self.left() as usize];
        self.fill(&mut bytes).map(|()| bytes)
    }

    /// All that is left, as UTF-8.
    pub fn into_text(self) -> Parsed<String> {
        String::from_utf8(self.into_bytes()?).map_err(|_| self.malformed(0, "a name is not UTF-8"))
    }

    /// Text as Java's `writeUTF` has it: each unit of UTF-16 in up to three bytes.
    pub fn utf(&mut self) -> Parsed<String> {
        let length = self.u16()?;
        let field = self.take(length.into())?;
        let bytes = field.into_bytes()?;
        let low = |byte: &u8| u16::from(byte & 0x3f);

        let mut units = Vec::with_capacity(bytes.len());
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let (unit, width) = match rest {
                [a @ ..0x80, ..] => (u16::from(*a), 1),
                [a @ 0xc0..0xe0, b @ 0x80..0xc0, ..] => (low(a) << 6 | low(b), 2),
                [a @ 0xe0..0xf0, b @ 0x80..0xc0, c @ 0x80..0xc0, ..] => {
                    (low(a) << 12 | low(b) << 6 | low(c), 3)
                }
                _ => return Err(self.malformed(rest.len() as u64, "a name is not valid text")),
            };
            units.push(unit);
            rest = &rest[width..];
        }
        Ok(String::from_utf16_lossy(&units))
    }

    pub fn skip_utf(&mut self) -> Parsed<()> {
        let length = self.u16()?;
        self.skip(length.into())
    }

    /// Seven bits to a byte, the lowest first.
    pub fn varint(&mut self) -> Parsed<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.u8()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(self.malformed(10, "a number has no end"))
    }
}
