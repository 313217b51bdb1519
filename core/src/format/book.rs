//! The receipt book of Flink's streams: loose receipts, which are empty objects, and pages of them.
//!
//! Each name starts with a dot. Flink's SQL looks for partitions inside hidden directories too, and would
//! take any other name for one.

use super::Handle;
use super::digest::digest;
use super::name::Scanner;
use super::staged::Extent;
use super::wire::{Envelope, Flaw};
use alloc::{format, string::String, vec::Vec};

/// The directory, in a store's root, that holds the book.
pub const BOOK_DIRECTORY: &str = ".onceward-flink-receipts";

const PAGE: Envelope = Envelope { magic: *b"OWRP", version: 1 };

/// Bytes in a page, at most.
pub(crate) const PAGE_SIZE: usize = 4 << 20;

/// Which bytes of which stream were published, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Receipt {
    /// A hash of the target's whole name.
    pub target: u64,
    pub lineage: u64,
    /// That of the attempt which wrote the last bytes.
    pub nonce: u64,
    pub length: u64,
    pub crc: u32,
}

pub(crate) fn hash(bytes: impl AsRef<[u8]>) -> u64 {
    let wide = digest(bytes.as_ref().iter().copied());
    (wide >> 64) as u64 ^ wide as u64
}

impl Receipt {
    pub fn of(handle: &Handle) -> Self {
        Self {
            target: hash(handle.target()),
            lineage: handle.lineage(),
            nonce: handle.extent().attempt.nonce,
            length: handle.length(),
            crc: handle.crc32(),
        }
    }

    pub const fn is_for(&self, extent: Extent) -> bool {
        self.nonce == extent.attempt.nonce && self.length == extent.length
    }

    /// How the own names of a target's loose receipts begin.
    pub fn prefix(target: u64) -> String {
        format!(".{target:016x}-")
    }

    pub fn name(&self) -> String {
        let Self { target, lineage, nonce, length, crc } = self;
        format!(".{target:016x}-{lineage:016x}-{nonce:016x}.{length:016x}-{crc:08x}.receipt")
    }

    pub fn parse(own: &str) -> Option<Self> {
        let mut scan = Scanner(own.as_bytes());
        let receipt = Self {
            target: scan.hex(".", 16)?,
            lineage: scan.hex("-", 16)?,
            nonce: scan.hex("-", 16)?,
            length: scan.hex(".", 16)?,
            crc: scan.hex("-", 8)? as u32,
        };
        (scan.0 == b".receipt").then_some(receipt)
    }
}

/// How the own name of each page begins.
pub(crate) const PAGE_PREFIX: &str = ".page-";

/// A page of one level binds many of the level below. Its bytes give its name, so that no name is ever
/// deleted for other bytes than were read from it.
pub(crate) fn page_name(level: u64, bytes: &[u8]) -> String {
    format!("{PAGE_PREFIX}{level:x}-{:016x}", hash(bytes))
}

pub(crate) fn page_level(own: &str) -> Option<u64> {
    let mut scan = Scanner(own.as_bytes());
    let level = scan.hex(PAGE_PREFIX, 1)?;
    scan.hex("-", 16)?;
    scan.0.is_empty().then_some(level)
}

pub(crate) fn emit_page(receipts: &[Receipt]) -> Vec<u8> {
    PAGE.to_vec(&|out| {
        for receipt in receipts {
            out.u64(receipt.target);
            out.u64(receipt.lineage);
            out.u64(receipt.nonce);
            out.u64(receipt.length);
            out.u32(receipt.crc);
        }
    })
}

pub(crate) fn parse_page(bytes: &[u8]) -> Result<Vec<Receipt>, Flaw> {
    let mut body = PAGE.open(bytes)?;
    let mut receipts = Vec::new();
    while !body.0.is_empty() {
        receipts.push(Receipt {
            target: body.u64()?,
            lineage: body.u64()?,
            nonce: body.u64()?,
            length: body.u64()?,
            crc: body.u32()?,
        });
    }
    Ok(receipts)
}
