//! Starting a new attempt from a handle. Nothing here overwrites, truncates or deletes.

use super::area::Area;
#[cfg(feature = "alloc")]
use super::objects::{DirectWriter, PieceWriter};
use super::segments::SegmentWriter;
use super::{Options, StoreRef, Stream, Writer, commit, observe_target};
use crate::format::Handle;
use crate::format::handle::Layout;
use crate::format::staged::Attempt;
use crate::store::Store;
use crate::{Code, Error, Result, Seed};

impl<S: StoreRef> Stream<S> {
    /// Checks the bytes that `handle` covers, and continues after them.
    ///
    /// `buffer` is for reading; any size from [`MIN_BUFFER`](crate::limits::MIN_BUFFER) up works.
    #[inline(always)]
    pub fn recover(
        store: S,
        handle: Handle,
        options: &Options,
        seed: Seed,
        buffer: &mut [u8],
    ) -> Result<Self> {
        let mut stream = Self::idle(store, handle, options, seed)?;
        stream.take_over(options, buffer)?;
        Ok(stream)
    }

    #[inline(never)]
    fn take_over(&mut self, options: &Options, buffer: &mut [u8]) -> Result<()> {
        let (store, handle) = (self.store.store(), &mut self.handle);
        let length = options.resume_at.unwrap_or(handle.length());
        if length > handle.length() {
            return Err(Error::new(Code::BeyondDurable, &handle.target)
                .with_values(handle.length(), length));
        }
        commit::check_store(store, handle)?;
        commit::refuse_published(store, handle, buffer)?;
        if handle.sealed && (options.resume_at.is_none() || handle.is_direct()) {
            return Err(Error::new(Code::Sealed, &handle.target));
        }
        let lowest = options.admission().map_or(0, |(_, order)| order);
        let attempt =
            Attempt { order: next_order(store, handle)?.max(lowest), nonce: self.seed.next() };
        handle.sealed = false;
        let mut seen = Default::default();
        observe_target(store, &handle.target, options, &mut seen)?;
        self.unchecked = options.defer_checksums;
        self.is_shared = true;
        #[cfg(feature = "alloc")]
        let recovered = self.journal.as_ref().map(|_| handle.clone());
        let resume = Resume { attempt, length, check: !self.unchecked };
        if let Err(error) = self.resume(resume, buffer) {
            return Err(commit::explain(self.store.store(), &self.handle, error, buffer));
        }
        if options.overwrite {
            (self.handle.overwrite, self.handle.seen) = (true, seen);
        }
        self.written = self.handle.head.end;
        // A record makes this attempt the stream's latest, and a fold is not durable before a persist.
        if self.is_recorded() || self.handle.head_start() != self.written {
            self.persist()?;
        }
        #[cfg(feature = "alloc")]
        if let Some(recovered) = recovered {
            super::records::require_unretired(
                self.store.store(),
                &recovered,
                &self.handle,
                buffer,
            )?;
        }
        Ok(())
    }

    /// Leaves the handle as it was if the staged bytes are not sound.
    fn resume(&mut self, resume: Resume, buffer: &mut [u8]) -> Result<()> {
        let (store, handle) = (self.store.store(), &mut self.handle);
        self.writer = match handle.layout {
            Layout::Segments => {
                Writer::Segment(SegmentWriter::resume(store, handle, resume, buffer)?)
            }
            #[cfg(feature = "alloc")]
            Layout::Pieces { .. } => {
                Writer::Pieces(PieceWriter::resume(store, handle, resume, &mut self.seed)?)
            }
            #[cfg(feature = "alloc")]
            Layout::Direct { .. } => {
                Writer::Direct(DirectWriter::resume(store, handle, resume, &mut self.seed)?)
            }
        };
        Ok(())
    }

    const fn is_recorded(&self) -> bool {
        #[cfg(feature = "alloc")]
        return self.journal.is_some();
        #[cfg(not(feature = "alloc"))]
        false
    }
}

/// What a new attempt takes over.
#[derive(Clone, Copy)]
pub(super) struct Resume {
    pub attempt: Attempt,
    pub length: u64,
    /// Whether checksums are checked now, beside lengths.
    pub check: bool,
}

/// An order above every attempt that has staged something, so that cleanup can tell the attempts
/// that a publisher replaced from those that replace it.
fn next_order(store: &dyn Store, handle: &Handle) -> Result<u64> {
    let mut highest = handle.head.attempt.order;
    Area::of(store, handle).each(&mut |name| highest = highest.max(name.attempt.order))?;
    Ok(highest.saturating_add(1))
}
