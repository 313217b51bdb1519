//! Staging on an object store.
//!
//! In the durable mode the bytes are ordinary objects, because a server may drop an open upload.
//! In the direct mode they are the parts of the final upload.

mod assemble;
pub(super) mod carrier;
mod claim;
mod direct;
mod map;
mod pieces;
pub(crate) mod probe;
mod survey;
pub(crate) mod token;
pub(crate) mod uploads;
mod writer;

pub(super) use direct::DirectWriter;
pub(super) use writer::PieceWriter;

use super::commit::{self, Outcome, Staged};
use super::receipt::Holder;
use crate::format::Handle;
use crate::format::handle::Layout;
use crate::format::staged::Mark;
use crate::store::{At, Condition, Multipart, Payload, Store, access};
use crate::text::Text;
use crate::{Code, Error, Result, Seed, crc, limits};
use alloc::{boxed::Box, vec, vec::Vec};

/// An object store, with the part size of one stream.
#[derive(Clone, Copy)]
struct Bucket<'a, Objects = &'a dyn Multipart> {
    store: &'a dyn Store,
    objects: Objects,
    chunk: u64,
}

/// Pieces are read from any store, so that a copy of a bucket on a disk can be checked.
type Shelf<'a> = Bucket<'a, ()>;

impl Shelf<'_> {
    /// Where the last, unfinished chunk of `length` bytes starts.
    const fn tail_start(&self, length: u64) -> u64 {
        length - length % self.chunk
    }
}

impl<'a> Bucket<'a> {
    fn of(store: &'a dyn Store, handle: &Handle) -> Result<Self> {
        match (&handle.layout, store.as_multipart()) {
            (Layout::Pieces { chunk } | Layout::Direct { chunk, .. }, Some(objects)) => {
                Ok(Self { store, objects, chunk: (*chunk).into() })
            }
            _ => Err(commit::wrong_store(handle)),
        }
    }

    const fn shelf(self) -> Shelf<'a> {
        Bucket { store: self.store, objects: (), chunk: self.chunk }
    }

    fn concurrency(&self) -> usize {
        self.objects.limits().concurrency.max(1) as usize
    }
}

/// The bytes between two marks.
fn payload(bytes: &[u8], start: Mark, end: Mark) -> Payload<'_> {
    Payload { bytes, crc32: crc::of_range(start.crc, end.crc, bytes.len() as u64) }
}

/// Moves bytes into `buffer` until it holds a whole chunk, and says whether it does.
fn fill(buffer: &mut Vec<u8>, chunk: u64, written: &mut Mark, bytes: &mut &[u8]) -> bool {
    let (taken, rest) = bytes.split_at(bytes.len().min(chunk as usize - buffer.len()));
    let wanted = (buffer.len() + taken.len()).next_power_of_two().min(chunk as usize);
    buffer.reserve_exact(wanted - buffer.len());
    buffer.extend_from_slice(taken);
    (*written, *bytes) = (written.after(taken), rest);
    buffer.len() as u64 == chunk
}

pub(super) fn new_layout(objects: &dyn Multipart, target: &str, direct: bool) -> Result<Layout> {
    let chunk = objects.limits().part_size;
    if !(1..=limits::CHUNK).contains(&chunk) {
        let error =
            Error::new(Code::TooLarge, target).with_cause("the store's part size is out of range");
        return Err(error.with_values(limits::CHUNK.into(), chunk.into()));
    }
    Ok(if direct {
        Layout::Direct { chunk, upload: Text::default(), pins: direct::pins(&[]) }
    } else {
        Layout::Pieces { chunk }
    })
}

pub(super) fn staged<'a>(store: &'a dyn Store, handle: &'a Handle) -> Result<Box<dyn Staged + 'a>> {
    Ok(match handle.layout {
        Layout::Pieces { chunk } => Box::new(pieces::Pieces {
            shelf: Shelf { store, objects: (), chunk: chunk.into() },
            handle,
        }),
        _ => Box::new(direct::Parts { bucket: Bucket::of(store, handle)?, handle }),
    })
}

/// Publishes a stream that never left memory, with one request.
pub(super) fn commit_unstaged(
    store: &dyn Store,
    handle: &Handle,
    bytes: &[u8],
    seed: &mut Seed,
) -> Result<Outcome> {
    let mut unstaged = Unstaged { bucket: Bucket::of(store, handle)?, handle, bytes };
    let buffer = &mut vec![0; 2 * bytes.len().max(1)];
    commit::settle(store, handle, &mut unstaged, Holder::Nobody, seed, buffer)
}

struct Unstaged<'a> {
    bucket: Bucket<'a>,
    handle: &'a Handle,
    bytes: &'a [u8],
}

impl Staged for Unstaged<'_> {
    fn check(&mut self, _: &mut [u8]) -> Result<()> {
        Ok(())
    }

    fn is_gone(&mut self) -> Result<bool> {
        Ok(false)
    }

    fn equals_target(&mut self, buffer: &mut [u8]) -> Result<bool> {
        ends_with(self.bucket.store, self.handle, self.bytes, buffer)
    }

    fn publish(
        &mut self,
        condition: Condition<'_>,
        _: Holder<'_>,
        _: &mut Seed,
        _: &mut [u8],
    ) -> Result<()> {
        send_whole(self.bucket, self.handle, self.bytes, condition)
    }
}

fn send_whole(
    bucket: Bucket<'_>,
    handle: &Handle,
    bytes: &[u8],
    condition: Condition<'_>,
) -> Result<()> {
    let payload = Payload { bytes, crc32: handle.crc32() };
    bucket.objects.send(&handle.target, payload, Some(&token::of(handle)), Some(condition))()
        .at(&handle.target)
}

/// Whether the target, which has the handle's length, ends with `tail`.
fn ends_with(store: &dyn Store, handle: &Handle, tail: &[u8], buffer: &mut [u8]) -> Result<bool> {
    let start = handle.length() - tail.len() as u64;
    let ours = |at: u64, block: &mut [u8]| {
        block.copy_from_slice(&tail[(at - start) as usize..][..block.len()]);
        Ok(())
    };
    access::holds(store, &handle.target, start..handle.length(), &ours, buffer)
}
