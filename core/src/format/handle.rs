//! The handle: all that is needed to resume or publish a stream.

use super::name::check_name;
use super::staged::{Attempt, Extent, Mark, Place};
use super::wire::{Envelope, Flaw, Reader, Writer};
use crate::text::Text;
use crate::{Code, Error, Result, limits};

const ENVELOPE: Envelope = Envelope { magic: *b"OWHD", version: 1 };
/// Version 2 has the same fields, and says that the stream is staged in a shard.
#[cfg(feature = "alloc")]
const SHARDED: Envelope = Envelope { version: 2, ..ENVELOPE };
/// Version 3 has them too, and says that Flink's state holds the stream's handles.
#[cfg(feature = "alloc")]
const FLINK: Envelope = Envelope { version: 3, ..ENVELOPE };
const SEALED: u8 = 1;
const OVERWRITE: u8 = 2;
/// Only in version 3.
#[cfg(feature = "alloc")]
const IN_SHARD: u8 = 4;

#[cfg(feature = "alloc")]
type Links = alloc::vec::Vec<Link>;
#[cfg(not(feature = "alloc"))]
type Links = heapless::Vec<Link, { limits::INHERITED }, u8>;

/// A durable prefix of a stream. It stays valid until the stream is published or discarded.
///
/// A handle is small, holds no secret and names nothing outside its store's root.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Handle {
    pub(crate) layout: Layout,
    pub(crate) sealed: bool,
    pub(crate) overwrite: bool,
    #[cfg(feature = "alloc")]
    pub(crate) is_sharded: bool,
    /// Whether Flink's checkpoints and savepoints hold its handles, so that no age makes it dead.
    #[cfg(feature = "alloc")]
    pub(crate) is_flink: bool,
    pub(crate) lineage: u64,
    pub(crate) target: Text<{ limits::NAME }>,
    pub(crate) staging: Text<{ limits::NAME }>,
    /// The version of the target that may be overwritten; empty if there was no target.
    pub(crate) seen: Text<{ limits::TAG }>,
    /// Earlier attempts, none with an empty range.
    pub(crate) inherited: Links,
    /// The attempt that made this handle.
    pub(crate) head: Link,
}

/// An attempt, which owns the bytes from the previous link's end to its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Link {
    pub attempt: Attempt,
    pub end: Mark,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// One file for each attempt.
    Segments,
    /// Objects of `chunk` bytes, and smaller ones for the tail.
    #[cfg(feature = "alloc")]
    Pieces { chunk: u32 },
    /// Parts of an open upload. `pins` is a hash of their tags.
    #[cfg(feature = "alloc")]
    Direct { chunk: u32, upload: Text<{ limits::TAG }>, pins: u128 },
}

impl Handle {
    /// Parses and checks a handle. The bytes need not be trusted.
    #[inline(always)]
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::parse(bytes).map_err(Flaw::in_handle)
    }

    /// Encodes the handle into the start of `buffer`. [`limits::HANDLE`] bytes always suffice.
    pub fn encode<'a>(&self, buffer: &'a mut [u8]) -> Result<&'a [u8]> {
        let room = buffer.len() as u64;
        self.envelope().emit(buffer, &|out| self.emit(out)).map_err(|needed| {
            let error = Error::new(Code::TooLarge, &self.target).with_values(room, needed as u64);
            error.with_cause("the handle does not fit the buffer")
        })
    }

    /// The encoded handle.
    #[cfg(feature = "alloc")]
    pub fn to_bytes(&self) -> alloc::vec::Vec<u8> {
        self.envelope().to_vec(&|out| self.emit(out))
    }

    const fn envelope(&self) -> &'static Envelope {
        #[cfg(feature = "alloc")]
        if self.is_flink {
            return &FLINK;
        } else if self.is_sharded {
            return &SHARDED;
        }
        &ENVELOPE
    }

    /// The name that the stream will be published under.
    pub fn target(&self) -> &str {
        &self.target
    }

    /// How many bytes are durable.
    pub const fn length(&self) -> u64 {
        self.head.end.offset
    }

    /// The CRC-32 of those bytes.
    pub const fn crc32(&self) -> u32 {
        self.head.end.crc
    }

    /// Whether the stream was sealed, so that it can only be committed.
    pub const fn is_sealed(&self) -> bool {
        self.sealed
    }

    /// Whether its commit may replace a file that was at the target.
    pub fn replaces(&self) -> bool {
        self.overwrite && !self.seen.is_empty()
    }

    /// Whether the bytes are staged in an open upload, which the store may drop.
    pub const fn is_direct(&self) -> bool {
        #[cfg(feature = "alloc")]
        return matches!(self.layout, Layout::Direct { .. });
        #[cfg(not(feature = "alloc"))]
        false
    }

    /// The id that all handles of one stream share. Reports show it as 16 hex digits.
    pub const fn lineage(&self) -> u64 {
        self.lineage
    }

    /// Bytes in a chunk; `None` on a disk.
    #[cfg(feature = "alloc")]
    #[doc(hidden)]
    pub const fn chunk(&self) -> Option<u32> {
        match self.layout {
            Layout::Segments => None,
            Layout::Pieces { chunk } | Layout::Direct { chunk, .. } => Some(chunk),
        }
    }

    pub(crate) fn place(&self) -> Place<'_> {
        Place {
            target: &self.target,
            staging: &self.staging,
            lineage: self.lineage,
            #[cfg(feature = "alloc")]
            is_sharded: self.is_sharded,
            #[cfg(feature = "alloc")]
            is_flink: self.is_flink,
        }
    }

    pub(crate) fn extent(&self) -> Extent {
        let last = self.ranges().last().map_or(self.head, |(_, link)| link);
        Extent { attempt: last.attempt, length: self.length() }
    }

    pub(crate) fn has_attempt(&self, attempt: Attempt) -> bool {
        self.inherited.iter().chain([&self.head]).any(|link| link.attempt == attempt)
    }

    /// Each link that owns bytes, with the mark at which they start.
    pub(crate) fn ranges(&self) -> impl Iterator<Item = (Mark, Link)> {
        let (mut links, mut end) = (self.inherited.iter(), Mark::default());
        core::iter::from_fn(move || {
            let link = *links.next().unwrap_or(&self.head);
            let start = core::mem::replace(&mut end, link.end);
            (start.offset < link.end.offset).then_some((start, link))
        })
    }

    /// Where the head's own bytes start.
    pub(crate) fn head_start(&self) -> Mark {
        self.inherited.last().map(|link| link.end).unwrap_or_default()
    }

    /// Shortens the handle to end at `mark`.
    pub(crate) fn cut(&mut self, mark: Mark) {
        while let Some(&last) = self.inherited.last().filter(|link| link.end.offset >= mark.offset)
        {
            self.head = last;
            self.inherited.pop();
        }
        self.head.end = mark;
    }

    /// Makes `attempt` the head, owning the bytes from `from` on. The chain must have room.
    pub(crate) fn hand_over(&mut self, attempt: Attempt, from: Mark) {
        let end = self.head.end;
        self.cut(from);
        if self.head.attempt != attempt && self.head_start().offset < from.offset {
            push(&mut self.inherited, self.head);
        }
        self.head = Link { attempt, end };
    }

    /// Where the next attempt's bytes start: at the end, or earlier if the chain is full. It then
    /// copies the shortest links, so that a byte is copied a logarithmic number of times.
    pub(crate) fn fold_point(&self) -> Mark {
        let mut from = self.head_start();
        if self.inherited.len() < limits::INHERITED || from.offset == self.length() {
            return self.head.end;
        }
        let starts = self.inherited.iter().rev().skip(1).map(|link| link.end);
        for start in starts.chain([Mark::default()]) {
            if from.offset - start.offset > 2 * (self.length() - from.offset) {
                break;
            }
            from = start;
        }
        from
    }

    /// A handle to fill in place, since each move of one costs a device code and stack.
    pub(crate) fn blank() -> Self {
        Self {
            layout: Layout::Segments,
            sealed: false,
            overwrite: false,
            #[cfg(feature = "alloc")]
            is_sharded: false,
            #[cfg(feature = "alloc")]
            is_flink: false,
            lineage: 0,
            target: Text::default(),
            staging: Text::default(),
            seen: Text::default(),
            inherited: Links::new(),
            head: Link::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, Flaw> {
        let mut handle = Self::blank();
        handle.fill(bytes)?;
        Ok(handle)
    }

    /// Into a blank one. After a flaw it holds nothing that can be trusted.
    #[inline(never)]
    pub(crate) fn fill(&mut self, bytes: &[u8]) -> Result<(), Flaw> {
        #[cfg(not(feature = "alloc"))]
        let mut body = ENVELOPE.open(bytes)?;
        #[cfg(feature = "alloc")]
        let mut body = {
            self.is_sharded = SHARDED.is_version_of(bytes);
            self.is_flink = FLINK.is_version_of(bytes);
            FLINK.open(bytes)?
        };
        self.layout = match body.u8()? {
            0 => Layout::Segments,
            #[cfg(feature = "alloc")]
            _ if self.is_sharded => return Err(Flaw::Malformed),
            #[cfg(feature = "alloc")]
            1 => Layout::Pieces { chunk: body.u32()? },
            #[cfg(feature = "alloc")]
            2 => {
                let (chunk, mut upload) = (body.u32()?, Text::default());
                read_text(&mut body, &mut upload)?;
                Layout::Direct { chunk, upload, pins: body.u128()? }
            }
            _ => return Err(Flaw::Malformed),
        };
        let flags = body.u8()?;
        #[cfg(feature = "alloc")]
        let flags = if self.is_flink && self.layout == Layout::Segments {
            self.is_sharded = flags & IN_SHARD != 0;
            flags & !IN_SHARD
        } else {
            flags
        };
        (self.sealed, self.overwrite) = (flags & SEALED != 0, flags & OVERWRITE != 0);
        self.lineage = body.u64()?;
        read_text(&mut body, &mut self.target)?;
        read_text(&mut body, &mut self.staging)?;
        read_text(&mut body, &mut self.seen)?;
        let inherited = usize::from(body.u8()?);
        if inherited > limits::INHERITED {
            return Err(Flaw::too_large(limits::INHERITED, inherited));
        }
        for at in 0..=inherited {
            self.head = Link::parse(&mut body)?;
            if at < inherited {
                push(&mut self.inherited, self.head);
            }
        }
        body.finish()?;
        let staging_is_sound = self.staging.is_empty() || check_name(&self.staging).is_ok();
        if check_name(&self.target).is_err() || !staging_is_sound {
            return Err(Flaw::BadName);
        }
        let sound = flags & !(SEALED | OVERWRITE) == 0 && self.ranges_fit();
        if sound { Ok(()) } else { Err(Flaw::Malformed) }
    }

    fn ranges_fit(&self) -> bool {
        let unit = match self.layout {
            Layout::Segments => 1,
            #[cfg(feature = "alloc")]
            Layout::Pieces { chunk } | Layout::Direct { chunk, .. } => chunk,
        };
        if !(1..=limits::CHUNK).contains(&unit) {
            return false;
        }
        let whole = |offset: u64| unit == 1 || offset.is_multiple_of(unit.into());
        let mut start = 0;
        for link in &self.inherited {
            if link.end.offset <= start || !whole(link.end.offset) {
                return false;
            }
            start = link.end.offset;
        }
        let parts_fit = self.inherited.is_empty() && (self.sealed || whole(self.length()));
        (start..=limits::LENGTH).contains(&self.length()) && (!self.is_direct() || parts_fit)
    }

    fn emit(&self, out: &mut Writer<'_>) {
        match &self.layout {
            Layout::Segments => out.u8(0),
            #[cfg(feature = "alloc")]
            Layout::Pieces { chunk } => {
                out.u8(1);
                out.u32(*chunk);
            }
            #[cfg(feature = "alloc")]
            Layout::Direct { chunk, upload, pins } => {
                out.u8(2);
                out.u32(*chunk);
                out.text(upload);
                out.u128(*pins);
            }
        }
        let flags = (u8::from(self.sealed) * SEALED) | (u8::from(self.overwrite) * OVERWRITE);
        #[cfg(feature = "alloc")]
        let flags = flags | (u8::from(self.is_flink && self.is_sharded) * IN_SHARD);
        out.u8(flags);
        out.u64(self.lineage);
        out.text(&self.target);
        out.text(&self.staging);
        out.text(&self.seen);
        out.u8(self.inherited.len() as u8);
        for link in self.inherited.iter().chain([&self.head]) {
            out.u64(link.attempt.order);
            out.u64(link.attempt.nonce);
            out.u64(link.end.offset);
            out.u32(link.end.crc);
        }
    }
}

impl Link {
    fn parse(body: &mut Reader<'_>) -> Result<Self, Flaw> {
        Ok(Self {
            attempt: Attempt { order: body.u64()?, nonce: body.u64()? },
            end: Mark { offset: body.u64()?, crc: body.u32()? },
        })
    }
}

/// Callers know that there is room.
fn push(links: &mut Links, link: Link) {
    #[cfg(feature = "alloc")]
    links.push(link);
    #[cfg(not(feature = "alloc"))]
    let _ = links.push(link);
}

/// Fills an empty text.
fn read_text<const N: usize>(body: &mut Reader<'_>, into: &mut Text<N>) -> Result<(), Flaw> {
    let text = body.text()?;
    if text.len() > N {
        return Err(Flaw::too_large(N, text.len()));
    }
    into.push(text);
    Ok(())
}

/// As a string of hex digits, so that a handle fits in JSON and in text files.
#[cfg(feature = "alloc")]
impl serde::Serialize for Handle {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        hex::serialize(self.to_bytes(), serializer)
    }
}

#[cfg(feature = "alloc")]
impl<'de> serde::Deserialize<'de> for Handle {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_bytes(&hex::deserialize::<_, alloc::vec::Vec<u8>>(deserializer)?)
            .map_err(serde::de::Error::custom)
    }
}
