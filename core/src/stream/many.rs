//! For an owner of many streams, who bounds their memory together, and has them share their round trips.

use super::{StoreRef, Stream, Writer};
use crate::format::handle::Layout;
use crate::format::staged::Mark;
use crate::{Code, Result, Seed, access, together};
use alloc::vec::Vec;

impl<S: StoreRef> Stream<S> {
    /// The memory that it keeps for its last chunk.
    pub(crate) fn held(&self) -> u64 {
        if let Writer::Pieces(writer) = &self.writer { writer.held() } else { 0 }
    }

    /// Whether so many more bytes would set a chunk on its way.
    pub(crate) fn would_send(&self, length: usize) -> bool {
        matches!(self.handle.layout, Layout::Pieces { chunk }
            if self.written.offset % u64::from(chunk) + length as u64 >= chunk.into())
    }

    /// Waits for the chunks that are on their way. A failure ends the attempt.
    pub(crate) fn wait_for_sends(&mut self) -> Result<()> {
        let Writer::Pieces(writer) = &mut self.writer else {
            return Ok(());
        };
        writer.wait(self.store.store()).map_err(|error| self.fail(error))
    }

    /// Where its bytes end, durable or not.
    pub(crate) const fn written(&self) -> Mark {
        self.written
    }

    /// The same attempt, through another pointer to the same store.
    pub(crate) fn moved_to<T: StoreRef>(mut self, store: T) -> Stream<T> {
        Stream {
            store,
            handle: self.handle.clone(),
            written: self.written,
            writer: core::mem::replace(&mut self.writer, Writer::Closed(Code::Poisoned)),
            unchecked: self.unchecked,
            is_shared: self.is_shared,
            seed: self.seed.fork(),
            journal: self.journal.take(),
            has_ticket: self.has_ticket,
            is_late: self.is_late,
            look: self.look.take(),
        }
    }

    /// Makes the bytes of streams in one object store durable, so that a persist or a seal then sends
    /// nothing. None keeps resume records. After a failure, none may be used.
    pub(crate) fn send_tails(mut streams: &mut [&mut Self]) -> Result<()> {
        let mut covered = Vec::new();
        let Some(width) = streams.first().map(|stream| together::at_once(stream.store.store()))
        else {
            return Ok(());
        };
        loop {
            let mut count = 0;
            let mut bytes = 0;
            while count < streams.len().min(width) && bytes < together::ROOM {
                bytes += streams[count].start_tail()?;
                count += 1;
            }
            let (started, rest) = streams.split_at_mut(count);
            for stream in started.iter_mut() {
                covered.extend(stream.finish_tail()?);
            }
            if let ([.., last], []) = (&*started, &*rest) {
                // What cannot be deleted now goes with the rest of its stream.
                access::delete_all(last.store.store(), &covered);
                return Ok(());
            }
            streams = rest;
        }
    }

    fn start_tail(&mut self) -> Result<usize> {
        self.catch_up()?;
        let Writer::Pieces(writer) = &mut self.writer else {
            return Ok(0);
        };
        let started = writer.start_tail(self.store.store(), &self.handle, self.written);
        started.map_err(|error| self.fail(error))
    }

    fn finish_tail(&mut self) -> Result<Vec<alloc::string::String>> {
        let Writer::Pieces(writer) = &mut self.writer else {
            return Ok(Vec::new());
        };
        writer.finish_tail(self.store.store(), &self.handle).map_err(|error| self.fail(error))
    }

    /// Whether streams that wait to share their requests are too many, or too large, to wait for more.
    pub(crate) fn are_enough_to_send(streams: &[Self]) -> bool {
        let held: u64 = streams.iter().map(Self::held).sum();
        let is_full = |first: &Self| streams.len() >= together::at_once(first.store.store());
        held >= together::ROOM as u64 / 4 || streams.first().is_some_and(is_full)
    }

    /// Publishes [unstaged](Self::is_unstaged) streams of one store, and gives the first failure.
    pub(crate) fn put_all(streams: &[Self], seed: &mut Seed) -> Result<()> {
        let Some(first) = streams.first() else {
            return Ok(());
        };
        let seeded: Vec<_> = streams.iter().map(|stream| (stream, seed.fork())).collect();
        let results = together::each(first.store.store(), &seeded, |store, (stream, seed)| {
            stream.put_on(store, &mut seed.again())
        });
        results.into_iter().try_for_each(|result| result.map(drop))
    }
}
