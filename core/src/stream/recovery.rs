//! Starting a new attempt from a handle. Nothing here overwrites, truncates or deletes.

use super::area::Area;
#[cfg(feature = "alloc")]
use super::staging::objects::{DirectWriter, PieceWriter};
use super::staging::segments::SegmentWriter;
use super::staging::staged::{Resume, check_store};
use super::staging::with_staged;
use super::table::{self, is_seen};
use super::{Options, StoreRef, Stream, Writer, evidence, observe_target};
use crate::format::Handle;
use crate::format::handle::Layout;
use crate::format::staged::Attempt;
#[cfg(feature = "alloc")]
use crate::format::token;
use crate::store::{At, Store};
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
        let mut stream = Self::idle(store, handle, seed);
        stream.begin_attempt(options, buffer)?;
        Ok(stream)
    }

    #[inline(never)]
    pub(super) fn begin_attempt(&mut self, options: &Options, buffer: &mut [u8]) -> Result<()> {
        self.take_up(options)?;
        let store = self.store.store();
        let handle = &mut self.handle;
        let length = options.resume_at.unwrap_or(handle.length());
        if length > handle.length() {
            return Err(Error::new(Code::BeyondDurable, &handle.target)
                .with_values(handle.length(), length));
        }

        check_store(store, handle)?;
        refuse_published(store, handle, buffer)?;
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
            let store = self.store.store();
            return Err(table::explain(store, &self.handle, error, options.overwrite, buffer));
        }
        if options.overwrite {
            self.handle.overwrite = true;
            self.handle.seen = seen;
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
        let store = self.store.store();
        let handle = &mut self.handle;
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

/// An order above every attempt that has staged something, so that cleanup can tell the attempts
/// that a publisher replaced from those that replace it.
fn next_order(store: &dyn Store, handle: &Handle) -> Result<u64> {
    let mut highest = handle.head.attempt.order;
    Area::of(store, handle).each(&mut |name| highest = highest.max(name.attempt.order))?;
    Ok(highest.saturating_add(1))
}

/// Refuses to resume a published stream, in the cases where no missing object would tell.
#[inline(never)]
fn refuse_published(store: &dyn Store, handle: &Handle, buffer: &mut [u8]) -> Result<()> {
    if evidence::find(store, handle)?.is_some() {
        return Err(Error::new(Code::Published, &handle.target));
    }
    with_staged(store, handle, buffer, &mut |staged, _| {
        let Some(target) = store.stat(&handle.target).found_at(&handle.target)? else {
            return Ok(());
        };
        #[cfg(feature = "alloc")]
        if token::is_of_lineage(handle.lineage, &target) {
            return Err(Error::new(Code::Published, &handle.target));
        }
        let both_empty = handle.length() == 0 && target.size == 0 && target.token().is_empty();
        if both_empty && !is_seen(handle, &target) && staged.is_gone()? {
            return Err(Error::new(Code::Published, &handle.target));
        }
        Ok(())
    })
}
