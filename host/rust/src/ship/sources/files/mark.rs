//! The hashes by which the start of some content is known. They are part of the stored format.

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

pub const HEAD: usize = 1024;
pub const TAIL: usize = 4096;

/// It is packed, since a ledger holds very many.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[repr(C, packed)]
pub struct Digest(u128);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(XxHash3_128::oneshot(bytes))
    }

    /// Of the first line, once that is whole.
    pub fn of_lead(head: &[u8]) -> Option<Self> {
        let end = memchr::memchr(b'\n', head).or((head.len() >= HEAD).then_some(HEAD))?;
        Some(Self::of(&head[..end]))
    }
}

impl From<Digest> for String {
    fn from(Digest(number): Digest) -> Self {
        format!("{number:032x}")
    }
}

impl TryFrom<String> for Digest {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u128::from_str_radix(&format!("0{text}"), 16).map(Self)
    }
}

/// The content before an offset.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub offset: u64,
    pub head: Digest,
    tail: Digest,
    /// Of all whole blocks of [`TAIL`] bytes, if they were read. The tail covers the rest.
    pub whole: Option<Digest>,
}

impl Mark {
    pub fn of(bytes: &[u8]) -> Self {
        let mut trail = Trail::new();
        trail.push(bytes);
        trail.mark()
    }

    pub fn head_length(&self) -> usize {
        self.offset.min(HEAD as u64) as usize
    }

    /// Whether content with these first bytes may have it.
    pub fn starts(&self, head: &[u8]) -> bool {
        self.offset == 0
            || head.get(..self.head_length()).is_some_and(|head| Digest::of(head) == self.head)
    }
}

/// What a mark is made from, kept up to date as content is read.
#[derive(Clone)]
pub struct Trail {
    pub offset: u64,
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
    whole: Option<Digest>,
}

impl Trail {
    pub fn new() -> Self {
        Self { whole: Some(Digest::default()), ..Self::of_ends(0, Vec::new(), Vec::new()) }
    }

    pub const fn of_ends(offset: u64, head: Vec<u8>, tail: Vec<u8>) -> Self {
        Self { offset, head, tail, whole: None }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if let Some(whole) = &mut self.whole {
            let begun = &self.tail[self.tail.len() - (self.offset % TAIL as u64) as usize..];
            let (ending, rest) = bytes.split_at(bytes.len().min(TAIL - begun.len()));
            for block in [begun, ending].concat().chunks_exact(TAIL).chain(rest.chunks_exact(TAIL))
            {
                whole.0 = whole.0.rotate_left(41).wrapping_mul(3).wrapping_add(Digest::of(block).0);
            }
        }
        self.offset += bytes.len() as u64;
        self.head.extend(&bytes[..bytes.len().min(HEAD - self.head.len())]);
        self.tail.extend(&bytes[bytes.len().saturating_sub(TAIL)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
    }

    pub fn mark(&self) -> Mark {
        let (head, tail) = (Digest::of(&self.head), Digest::of(&self.tail));
        if self.offset == 0 {
            Mark::default()
        } else {
            Mark { offset: self.offset, head, tail, whole: self.whole }
        }
    }

    /// Itself, if it agrees with the mark in all that both know, and with what only the mark knows.
    pub fn meeting(mut self, mark: &Mark) -> Option<Self> {
        self.whole = self.whole.or(mark.whole);
        let own = self.mark();
        (own == Mark { whole: mark.whole.or(own.whole), ..*mark }).then_some(self)
    }
}
