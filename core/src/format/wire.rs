//! The envelope around every encoding: magic, version, body length, body, CRC-32.
//!
//! The envelope never changes, so any release can tell damage from a later version.

use crate::error::Values;
use crate::{Code, Error, Result, crc};

const HEADER: usize = 10;
const TRAILER: usize = 4;

/// Names one encoding, and the latest version of it that this release knows.
pub(crate) struct Envelope {
    pub magic: [u8; 4],
    pub version: u16,
}

/// Why bytes did not parse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    Foreign,
    Cut(Values),
    Checksum(Values),
    Later(Values),
    Malformed,
    BadName,
    TooLarge(Values),
}

impl Flaw {
    pub const fn too_large(limit: usize, found: usize) -> Self {
        Self::TooLarge(Values::new(limit as u64, found as u64))
    }

    /// In bytes that the caller passed, a flaw is the caller's to fix.
    pub fn in_handle(self) -> Error {
        let error = |code| Error::new(code, "");
        match self {
            Self::Foreign => error(Code::HandleForeign),
            Self::Cut(values) => error(Code::HandleCut).with(values),
            Self::Checksum(_) => {
                error(Code::HandleCorrupt).with_cause("its checksum does not match")
            }
            Self::Malformed => {
                error(Code::HandleCorrupt).with_cause("its fields do not fit together")
            }
            Self::BadName => {
                error(Code::BadName).with_cause("the handle names something outside its store")
            }
            Self::Later(values) => error(Code::LaterVersion).with(values),
            Self::TooLarge(values) => error(Code::TooLarge).with(values),
        }
    }

    /// In a stored object, a flaw is damage.
    pub fn in_object(self, name: &str) -> Error {
        match self {
            Self::Cut(values) => Error::new(Code::WrongLength, name).with(values),
            Self::Checksum(values) => Error::new(Code::WrongChecksum, name).with(values),
            Self::Later(values) => Error::new(Code::LaterVersion, name).with(values),
            _ => Error::new(Code::Unreadable, name),
        }
    }
}

impl Envelope {
    /// Checks the envelope and returns a reader over the body.
    pub fn open<'a>(&self, bytes: &'a [u8]) -> Result<Reader<'a>, Flaw> {
        if bytes.iter().zip(self.magic).any(|(found, magic)| *found != magic) {
            return Err(Flaw::Foreign);
        }
        let found = bytes.len() as u64;
        let framing = (HEADER + TRAILER) as u64;
        let mut header = Reader(bytes);
        let (Ok(_), Ok(version), Ok(length)) = (header.take(4), header.u16(), header.u32()) else {
            return Err(Flaw::Cut(Values::new(framing, found)));
        };
        let expected = u64::from(length) + framing;
        if found < expected {
            return Err(Flaw::Cut(Values::new(expected, found)));
        }
        let (covered, stored) = bytes.split_last_chunk().ok_or(Flaw::Malformed)?;
        let (stored, computed) = (u32::from_le_bytes(*stored), crc::update(0, covered));
        if stored != computed {
            return Err(Flaw::Checksum(Values::new(stored.into(), computed.into())));
        }
        if version > self.version {
            return Err(Flaw::Later(Values::new(self.version.into(), version.into())));
        }
        if version == 0 || found != expected {
            return Err(Flaw::Malformed);
        }
        header.take(length as usize).map(Reader)
    }

    /// Whether `bytes` claim to be of this very version.
    #[cfg(feature = "alloc")]
    pub fn is_version_of(&self, bytes: &[u8]) -> bool {
        Reader(bytes.get(self.magic.len()..).unwrap_or_default()).u16() == Ok(self.version)
    }

    /// Emits an encoding into `out`. If it does not fit, the error is the length needed.
    pub fn emit<'a>(
        &self,
        out: &'a mut [u8],
        body: &dyn Fn(&mut Writer<'_>),
    ) -> Result<&'a [u8], usize> {
        let length = Writer::count(body);
        let total = HEADER + length + TRAILER;
        let out = out.get_mut(..total).ok_or(total)?;
        let mut writer = Writer { out, at: 0 };
        writer.raw(&self.magic);
        writer.u16(self.version);
        writer.u32(length as u32);
        body(&mut writer);
        let crc = crc::update(0, writer.out.get(..writer.at).unwrap_or_default());
        writer.u32(crc);
        Ok(writer.out)
    }

    #[cfg(feature = "alloc")]
    pub fn to_vec(&self, body: &dyn Fn(&mut Writer<'_>)) -> alloc::vec::Vec<u8> {
        let mut bytes = alloc::vec![0; self.emit(&mut [], body).err().unwrap_or_default()];
        let _ = self.emit(&mut bytes, body);
        bytes
    }
}

/// The encoding that `bytes` start with, as far as its own length says.
pub(crate) fn first(bytes: &[u8]) -> &[u8] {
    let length = Reader(bytes.get(HEADER - 4..).unwrap_or_default()).u32().unwrap_or_default();
    bytes.get(..(length as usize).saturating_add(HEADER + TRAILER)).unwrap_or(bytes)
}

/// Takes little-endian fields off the front of a body.
#[derive(Clone)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

/// Counts the fields, and stores those that fit.
pub(crate) struct Writer<'a> {
    out: &'a mut [u8],
    at: usize,
}

macro_rules! integers {
    ($($int:ident)*) => {
        impl Reader<'_> {
            $(pub fn $int(&mut self) -> Result<$int, Flaw> {
                let (bytes, rest) = self.0.split_first_chunk().ok_or(Flaw::Malformed)?;
                self.0 = rest;
                Ok($int::from_le_bytes(*bytes))
            })*
        }

        impl Writer<'_> {
            $(pub fn $int(&mut self, value: $int) {
                self.raw(&value.to_le_bytes());
            })*
        }
    };
}

integers!(u8 u16 u32 u64);
#[cfg(feature = "alloc")]
integers!(u128);

impl<'a> Reader<'a> {
    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Flaw> {
        let (bytes, rest) = self.0.split_at_checked(length).ok_or(Flaw::Malformed)?;
        self.0 = rest;
        Ok(bytes)
    }

    pub fn flag(&mut self) -> Result<bool, Flaw> {
        match self.u8()? {
            byte @ (0 | 1) => Ok(byte == 1),
            _ => Err(Flaw::Malformed),
        }
    }

    /// UTF-8 behind a 16-bit length.
    pub fn text(&mut self) -> Result<&'a str, Flaw> {
        let length = self.u16()?;
        core::str::from_utf8(self.take(length.into())?).map_err(|_| Flaw::Malformed)
    }

    /// Bytes behind a 32-bit length.
    pub fn bytes(&mut self) -> Result<&'a [u8], Flaw> {
        let length = self.u32()?;
        self.take(length as usize)
    }

    pub fn finish(self) -> Result<(), Flaw> {
        if self.0.is_empty() { Ok(()) } else { Err(Flaw::Malformed) }
    }
}

impl Writer<'_> {
    /// How many bytes `fields` emits.
    pub fn count(fields: &dyn Fn(&mut Writer<'_>)) -> usize {
        let mut counter = Writer { out: &mut [], at: 0 };
        fields(&mut counter);
        counter.at
    }

    /// Emits `fields` at the end of `bytes`, with no envelope.
    #[cfg(feature = "alloc")]
    pub fn append(bytes: &mut alloc::vec::Vec<u8>, fields: &dyn Fn(&mut Writer<'_>)) {
        let at = bytes.len();
        bytes.resize(at + Self::count(fields), 0);
        fields(&mut Writer { out: bytes, at });
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        if let Some(slot) = self.out.get_mut(self.at..self.at + bytes.len()) {
            slot.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        }
        self.at += bytes.len();
    }

    pub fn text(&mut self, text: &str) {
        self.u16(text.len() as u16);
        self.raw(text.as_bytes());
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.u32(bytes.len() as u32);
        self.raw(bytes);
    }
}
