//! An object store as one stream sees it: in chunks of its part size.

use crate::format::handle::Layout;
use crate::format::staged::Mark;
use crate::format::{Handle, token};
use crate::store::{At, Condition, Multipart, Payload, Store};
use crate::stream::staging::staged::wrong_store;
use crate::{Result, access, crc};
use alloc::vec::Vec;

/// An object store, with the part size of one stream.
#[derive(Clone, Copy)]
pub(super) struct Bucket<'a> {
    pub store: &'a dyn Store,
    pub objects: &'a dyn Multipart,
    pub chunk: u64,
}

/// Where pieces are read from. Any store will do, so that a copy of a bucket on a disk can be checked.
#[derive(Clone, Copy)]
pub(super) struct PieceStore<'a> {
    pub store: &'a dyn Store,
    pub chunk: u64,
}

impl PieceStore<'_> {
    /// Where the last, unfinished chunk of `length` bytes starts.
    pub const fn tail_start(&self, length: u64) -> u64 {
        length - length % self.chunk
    }
}

impl<'a> Bucket<'a> {
    pub fn of(store: &'a dyn Store, handle: &Handle) -> Result<Self> {
        match (&handle.layout, store.as_multipart()) {
            (Layout::Pieces { chunk } | Layout::Direct { chunk, .. }, Some(objects)) => {
                Ok(Self { store, objects, chunk: (*chunk).into() })
            }
            _ => Err(wrong_store(handle)),
        }
    }

    pub const fn piece_store(self) -> PieceStore<'a> {
        PieceStore { store: self.store, chunk: self.chunk }
    }

    /// Publishes all of a handle's bytes with one request.
    pub fn send_whole(self, handle: &Handle, bytes: &[u8], condition: Condition<'_>) -> Result<()> {
        let payload = Payload { bytes, crc32: handle.crc32() };
        let token = token::of(handle);
        let wait = self.objects.send(&handle.target, payload, Some(&token), Some(condition));
        wait().at(&handle.target)
    }

    pub fn concurrency(&self) -> usize {
        self.objects.limits().concurrency.max(1) as usize
    }
}

/// No bytes.
pub(super) const EMPTY: Payload<'static> = Payload { bytes: &[], crc32: 0 };

/// The bytes between two marks.
pub(super) fn payload(bytes: &[u8], start: Mark, end: Mark) -> Payload<'_> {
    Payload { bytes, crc32: crc::of_range(start.crc, end.crc, bytes.len() as u64) }
}

/// Moves bytes into `buffer` until it holds a whole chunk, and says whether it does.
pub(super) fn fill(
    buffer: &mut Vec<u8>,
    chunk: u64,
    written: &mut Mark,
    bytes: &mut &[u8],
) -> bool {
    let (taken, rest) = bytes.split_at(bytes.len().min(chunk as usize - buffer.len()));
    let wanted = (buffer.len() + taken.len()).next_power_of_two().min(chunk as usize);
    buffer.reserve_exact(wanted - buffer.len());
    buffer.extend_from_slice(taken);

    *written = written.after(taken);
    *bytes = rest;
    buffer.len() as u64 == chunk
}

/// Whether the target, which has the handle's length, ends with `tail`.
pub(super) fn ends_with(
    store: &dyn Store,
    handle: &Handle,
    tail: &[u8],
    buffer: &mut [u8],
) -> Result<bool> {
    let start = handle.length() - tail.len() as u64;
    let ours = |at: u64, block: &mut [u8]| {
        block.copy_from_slice(&tail[(at - start) as usize..][..block.len()]);
        Ok(())
    };
    access::holds(store, &handle.target, start..handle.length(), &ours, buffer)
}
