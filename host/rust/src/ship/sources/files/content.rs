//! A source file's bytes, decompressed if need be, and the marks by which it is known.

use super::unreadable;
use crate::ship::position::{Inode, Mark};
use crate::{Code, Result};
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use twox_hash::XxHash3_128;

/// How many first and last bytes a mark covers. They are part of the stored format.
pub const HEAD: usize = 1024;
const TAIL: usize = 4096;

/// The endings of compressed files. Those that cannot be read are known too, so that none is passed over.
const ENDINGS: [(&str, Packing); 8] = [
    (".gz", Packing::Gzip),
    (".zst", Packing::Zstd),
    (".xz", Packing::Unknown),
    (".bz2", Packing::Unknown),
    (".lz4", Packing::Unknown),
    (".br", Packing::Unknown),
    (".zip", Packing::Unknown),
    (".Z", Packing::Unknown),
];

/// A name without the ending of a compressed file, if it has one.
pub fn unpacked_name(name: &[u8]) -> Option<&[u8]> {
    ENDINGS.iter().find_map(|(ending, _)| name.strip_suffix(ending.as_bytes()))
}

fn packing(path: &Path) -> Option<Packing> {
    let fits = |(ending, _): &(&str, _)| path.as_os_str().as_bytes().ends_with(ending.as_bytes());
    ENDINGS.into_iter().find(fits).map(|(_, packing)| packing)
}

pub fn is_packed(path: &Path) -> bool {
    packing(path).is_some()
}

/// Whether it is compressed in a way that we cannot read.
pub fn is_opaque(path: &Path) -> bool {
    matches!(packing(path), Some(Packing::Unknown))
}

pub fn inode(found: &Metadata) -> Inode {
    let born =
        found.created().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    Inode { number: found.ino(), born: born.map(|born| born.as_nanos() as u64) }
}

fn hash(bytes: &[u8]) -> String {
    format!("{:032x}", XxHash3_128::oneshot(bytes))
}

/// The bytes that a mark is made from, kept up to date as a file is read.
#[derive(Clone, Default)]
pub struct Trail {
    pub offset: u64,
    head: Vec<u8>,
    tail: Vec<u8>,
}

impl Trail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.offset += bytes.len() as u64;
        self.head.extend(&bytes[..bytes.len().min(HEAD - self.head.len())]);
        self.tail.extend(&bytes[bytes.len().saturating_sub(TAIL)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
    }

    /// Whether their first bytes agree, as far as both go.
    pub fn may_equal(&self, other: &Self) -> bool {
        self.head.iter().zip(&other.head).all(|(ours, theirs)| ours == theirs)
    }

    pub fn mark(&self) -> Mark {
        match self.offset {
            0 => Mark::default(),
            offset => Mark { offset, head: hash(&self.head), tail: hash(&self.tail) },
        }
    }
}

pub struct Content {
    file: File,
    packing: Option<Packing>,
    /// With the offset that it has reached.
    decoder: Option<(Box<dyn Read>, u64)>,
}

#[derive(Clone, Copy)]
enum Packing {
    Gzip,
    Zstd,
    Unknown,
}

impl Content {
    /// As it is stored. Opening does not wait, even if a pipe has taken the name.
    pub fn raw(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        Ok(Self::of(file))
    }

    pub const fn of(file: File) -> Self {
        Self { file, packing: None, decoder: None }
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { packing: packing(path), ..Self::raw(path)? })
    }

    pub const fn file(&self) -> &File {
        &self.file
    }

    fn start_decoder(&self, packing: Packing) -> io::Result<Box<dyn Read>> {
        let mut file = self.file.try_clone()?;
        file.rewind()?;
        match packing {
            Packing::Gzip => Ok(Box::new(flate2::read::MultiGzDecoder::new(file))),
            #[cfg(feature = "zstd")]
            Packing::Zstd => Ok(Box::new(zstd::Decoder::new(file)?)),
            #[cfg(not(feature = "zstd"))]
            Packing::Zstd => Err(io::Error::other("this build has no zstd")),
            Packing::Unknown => {
                Err(io::Error::other("only gzip and zstd are read, so decompress it"))
            }
        }
    }

    /// Some bytes from `offset`; none at the end.
    pub fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(packing) = self.packing else {
            return self.file.read_at(buffer, offset);
        };
        let (mut decoder, mut at) = match self.decoder.take() {
            Some((decoder, at)) if at <= offset => (decoder, at),
            _ => (self.start_decoder(packing)?, 0),
        };
        at += io::copy(&mut decoder.by_ref().take(offset - at), &mut io::sink())?;
        let count = decoder.read(buffer)?;
        self.decoder = Some((decoder, at + count as u64));
        Ok(count)
    }

    /// Up to `length` bytes from `offset`: fewer only at the end.
    pub fn bytes(&mut self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let (mut bytes, mut filled) = (vec![0; length], 0);
        while filled < length
            && let count @ 1.. = self.read_at(offset + filled as u64, &mut bytes[filled..])?
        {
            filled += count;
        }
        bytes.truncate(filled);
        Ok(bytes)
    }

    /// Its first bytes, as far as there are any.
    pub fn peek(&mut self) -> io::Result<Trail> {
        let mut trail = Trail::default();
        trail.push(&self.bytes(0, HEAD)?);
        Ok(trail)
    }

    /// Whether it starts as the file of this mark did.
    pub fn starts_as(start: &Trail, mark: &Mark) -> bool {
        let head = start.head.get(..mark.offset.min(HEAD as u64) as usize);
        mark.offset == 0 || head.is_some_and(|head| hash(head) == mark.head)
    }

    /// The trail at a mark; `None` if these are other bytes.
    pub fn trail_at(&mut self, mark: &Mark) -> io::Result<Option<Trail>> {
        let mut trail = self.peek()?;
        if !Self::starts_as(&trail, mark) {
            return Ok(None);
        }
        let length = mark.offset.min(TAIL as u64);
        trail.head.truncate(length as usize);
        (trail.offset, trail.tail) =
            (mark.offset, self.bytes(mark.offset - length, length as usize)?);
        Ok(Some(trail).filter(|trail| trail.mark() == *mark))
    }

    pub fn has(&mut self, mark: &Mark) -> io::Result<bool> {
        Ok(self.trail_at(mark)?.is_some())
    }

    /// Whether what was just read follows the trail still: a plain file may be cut and written anew.
    pub fn still_has(&mut self, trail: &Trail) -> io::Result<bool> {
        let start = trail.offset - trail.tail.len() as u64;
        Ok(self.packing.is_some() || self.bytes(start, trail.tail.len())? == trail.tail)
    }

    /// The mark of all of it.
    pub fn end(&mut self) -> io::Result<Mark> {
        let mut trail = self.peek()?;
        if self.packing.is_none() {
            let start = self.file.metadata()?.len().saturating_sub(TAIL as u64);
            trail.tail = self.bytes(start, TAIL)?;
            trail.offset = start + trail.tail.len() as u64;
            return Ok(trail.mark());
        }
        let buffer = &mut vec![0; 1 << 16];
        while let count @ 1.. = self.read_at(trail.offset, buffer)? {
            trail.push(&buffer[..count]);
        }
        Ok(trail.mark())
    }
}

/// Asks something of a file's bytes. One that has gone, or does not decompress, gives `None`.
pub fn ask<T>(
    path: &Path,
    question: impl FnOnce(&mut Content) -> io::Result<T>,
) -> Result<Option<T>> {
    answer(path, Content::open(path).and_then(|mut content| question(&mut content)))
}

/// The mark of a file as it is stored.
pub fn stored_mark(path: &Path) -> Result<Option<Mark>> {
    answer(path, Content::raw(path).and_then(|mut content| content.end()))
}

fn answer<T>(path: &Path, asked: io::Result<T>) -> Result<Option<T>> {
    match asked.map_err(|error| unreadable(path, &error)) {
        Err(error) if matches!(error.code(), Code::NotFound | Code::SourceGap) => Ok(None),
        answered => answered.map(Some),
    }
}
