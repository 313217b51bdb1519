//! A file's content: its bytes, decompressed if they start as a compressed file does.

use super::disk::File;
use super::mark::{HEAD, Mark, TAIL, Trail};
use super::snapshot::{Found, Stat};
use crate::ship::records::{BLOCK, Syntax};
use std::io::{self, BufReader, Chain, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

/// So many NULs in a row are a hole, and no text in any encoding.
pub const HOLE: &[u8] = &[0; 4];

pub const OPAQUE: &str = "this build cannot read its format, so decompress it";

/// How many bytes of a block come before a hole, or before NULs that may be the start of one. Each
/// character has a multiple of `unit` bytes.
pub fn before_hole(block: &[u8], unit: usize) -> usize {
    let hole = memchr::memmem::find(block, HOLE);
    let last = block.iter().rposition(|byte| *byte != 0).filter(|_| block.len() == BLOCK);
    let end = hole.or(last.map(|at| at + 1));
    end.map_or(block.len(), |end| end.next_multiple_of(unit).min(block.len()))
}

/// A file from its start.
struct Stored(Arc<File>, u64);

impl Read for Stored {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(buffer, self.1).inspect(|count| self.1 += *count as u64)
    }
}

type Unpack = fn(BufReader<Stored>) -> io::Result<Box<dyn Read>>;

/// Formats that cannot be read are known too, so that their bytes are not shipped as lines.
fn unpacker(start: &[u8], path: &Path) -> Option<Unpack> {
    let opaque: Unpack = |_| Err(io::Error::other(OPAQUE));
    Some(match start {
        [0x1f, 0x8b, 8, ..] => |file| Ok(Box::new(flate2::bufread::MultiGzDecoder::new(file))),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            |file| Ok(Box::new(lzma_rust2::XzReader::new_mem_limit(file, true, 1 << 18)))
        }
        [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, ..]
        | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, 0x72, ..] => {
            |file| Ok(Box::new(bzip2::bufread::MultiBzDecoder::new(file)))
        }
        #[cfg(feature = "zstd")]
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            |file| Ok(Box::new(zstd::Decoder::with_buffer(file)?))
        }
        #[cfg(not(feature = "zstd"))]
        [0x28, 0xb5, 0x2f, 0xfd, ..] => opaque,
        [0x04, 0x22, 0x4d, 0x18, ..]
        | [b'P', b'K', 3, 4, ..]
        | [0x1f, 0x9d, ..]
        | [0x5d, 0, 0, ..]
        | [0x89, b'L', b'Z', b'O', ..]
        | [b'7', b'z', 0xbc, 0xaf, ..]
        | [b'L', b'Z', b'I', b'P', 1, ..] => opaque,
        // Brotli has no first bytes of its own.
        [_, ..] if path.extension().is_some_and(|ending| ending == "br") => opaque,
        _ => return None,
    })
}

pub struct Content {
    pub file: Arc<File>,
    /// As it was opened.
    pub stat: Stat,
    unpack: Option<Unpack>,
    /// It gives the bytes that were put back first. With the offset that it has reached.
    decoder: Option<(Decoder, u64)>,
    /// Why a compressed file has ended early, once that was met.
    pub flaw: Option<String>,
}

type Decoder = Chain<Cursor<Vec<u8>>, Box<dyn Read>>;

impl Content {
    /// Fails with `NotFound` if the name has gone to another file.
    pub fn open(found: &Found) -> io::Result<Self> {
        let file = found.held.clone().map_or_else(|| File::open(&found.path).map(Arc::new), Ok)?;
        let stat = file.stat()?;
        if stat.inode != found.stat.inode {
            return Err(io::ErrorKind::NotFound.into());
        }
        let mut content = Self { file, stat, unpack: None, decoder: None, flaw: None };
        content.unpack = unpacker(&content.bytes(0, 8)?, &found.path);
        Ok(content)
    }

    pub const fn is_packed(&self) -> bool {
        self.unpack.is_some()
    }

    /// Some bytes from `offset`; none at the end, or at a flaw.
    pub fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(unpack) = self.unpack else {
            return self.file.read_at(buffer, offset);
        };
        let mut decode = || {
            let (mut decoder, mut at) = match self.decoder.take() {
                Some((decoder, at)) if at <= offset => (decoder, at),
                _ => (
                    Cursor::new(Vec::new())
                        .chain(unpack(BufReader::new(Stored(self.file.clone(), 0)))?),
                    0,
                ),
            };
            at += io::copy(&mut decoder.by_ref().take(offset - at), &mut io::sink())?;
            let count = decoder.read(buffer)?;
            self.decoder = Some((decoder, at + count as u64));
            Ok(count)
        };
        decode().or_else(|error: io::Error| match error.raw_os_error() {
            Some(_) => Err(error),
            None => {
                self.flaw = Some(format!("it does not decompress to its end: {error}"));
                Ok(0)
            }
        })
    }

    /// Takes back the last bytes that were read, so that reading them again decodes nothing.
    pub fn put_back(&mut self, bytes: &[u8]) {
        if let Some((decoder, at)) = &mut self.decoder {
            let (front, _) = decoder.get_mut();
            let all = [bytes, &front.get_ref()[front.position() as usize..]].concat();
            let rest = std::mem::replace(decoder.get_mut().1, Box::new(io::empty()));
            (*decoder, *at) = (Cursor::new(all).chain(rest), *at - bytes.len() as u64);
        }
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

    /// Its first bytes, as far as they are written.
    pub fn head(&mut self) -> io::Result<Vec<u8>> {
        let mut head = self.bytes(0, HEAD)?;
        head.truncate(memchr::memmem::find(&head, HOLE).unwrap_or(HEAD));
        Ok(head)
    }

    /// Its trail at `end`, or at its own end if that comes first. Only a `thorough` one reads all before.
    pub fn trail_to(&mut self, end: u64, is_thorough: bool) -> io::Result<Trail> {
        if !is_thorough && !self.is_packed() && end > TAIL as u64 {
            let end = end.min(self.file.stat()?.version.size);
            let start = end.saturating_sub(TAIL as u64);
            let tail = self.bytes(start, (end - start) as usize)?;
            return Ok(Trail::of_ends(
                start + tail.len() as u64,
                self.bytes(0, HEAD.min(tail.len()))?,
                tail,
            ));
        }
        let (mut trail, mut buffer) = (Trail::new(), vec![0; end.min(BLOCK as u64) as usize]);
        loop {
            let wanted = (end - trail.offset).min(BLOCK as u64) as usize;
            match if wanted > 0 { self.read_at(trail.offset, &mut buffer[..wanted])? } else { 0 } {
                0 => return Ok(trail),
                count => trail.push(&buffer[..count]),
            }
        }
    }

    /// The trail at a mark; `None` if these are other bytes.
    pub fn trail_at(&mut self, mark: &Mark, is_thorough: bool) -> io::Result<Option<Trail>> {
        if !mark.starts(&self.bytes(0, HEAD)?) {
            return Ok(None);
        }
        Ok(self.trail_to(mark.offset, is_thorough && mark.whole.is_some())?.meeting(mark))
    }

    /// Its length, which is at least `offset`.
    pub fn length_from(&mut self, mut offset: u64) -> io::Result<u64> {
        if !self.is_packed() {
            return Ok(self.file.stat()?.version.size);
        }
        let mut buffer = vec![0; BLOCK];
        while let count @ 1.. = self.read_at(offset, &mut buffer)? {
            offset += count as u64;
        }
        Ok(offset)
    }

    /// Whether what was just read follows the trail still: a plain file may be cut and written anew.
    pub fn still_has(&mut self, trail: &Trail) -> io::Result<bool> {
        let start = trail.offset - trail.tail.len() as u64;
        Ok(self.is_packed() || self.bytes(start, trail.tail.len())? == trail.tail)
    }

    /// Whether `other` starts with all of it.
    pub fn repeats(&mut self, other: &mut Self) -> io::Result<bool> {
        let (mut offset, mut buffer) = (0, vec![0; TAIL]);
        while let count @ 1.. = self.read_at(offset, &mut buffer)? {
            if other.bytes(offset, count)? != buffer[..count] {
                return Ok(false);
            }
            offset += count as u64;
            buffer.resize(BLOCK.min(2 * buffer.len()), 0);
        }
        Ok(true)
    }

    /// Where the last whole line of a plain file ends.
    pub fn last_line_end(&mut self, syntax: &Syntax) -> io::Result<u64> {
        let charset = syntax.charset(&self.head()?);
        for start in (0..self.stat.version.size.div_ceil(BLOCK as u64))
            .rev()
            .map(|block| block * BLOCK as u64)
        {
            if let Some(end) = charset.last_line_end(&self.bytes(start, BLOCK)?) {
                return Ok(start + end as u64);
            }
        }
        Ok(0)
    }

    /// The first byte from `offset` on that is not NUL.
    pub fn data_from(&mut self, mut offset: u64) -> io::Result<Option<u64>> {
        static NULS: [u8; TAIL] = [0; TAIL];
        let mut buffer = vec![0; BLOCK];
        while let count @ 1.. = self.read_at(offset, &mut buffer)? {
            for page in buffer[..count].chunks(TAIL) {
                if *page != NULS[..page.len()] {
                    return Ok(Some(
                        offset + page.iter().take_while(|byte| **byte == 0).count() as u64,
                    ));
                }
                offset += page.len() as u64;
            }
        }
        Ok(None)
    }
}
