//! Opening and recovering into a stream that is already there. On a device, each copy of a stream or a
//! handle costs hundreds of bytes of stack.

use super::{Options, StoreRef, Stream};
use crate::format::Handle;
use crate::format::staged::Mark;
use crate::{Code, Result, Seed};

impl<S: StoreRef> Stream<S> {
    /// Room for one stream after another. It takes no bytes until one is opened or recovered in it.
    #[inline(always)]
    pub fn vacant(store: S, seed: Seed) -> Self {
        Self::idle(store, Handle::blank(), seed)
    }

    /// As [`open`](Self::open). The stream that was here is dropped, also if this fails.
    pub fn open_in_place(&mut self, target: &str, options: &Options) -> Result<()> {
        self.vacate();
        self.begin(target, options).inspect_err(|_| self.vacate())
    }

    /// As [`recover`](Self::recover), from an encoded handle. The stream that was here is dropped, also
    /// if this fails.
    pub fn recover_in_place(
        &mut self,
        handle: &[u8],
        options: &Options,
        buffer: &mut [u8],
    ) -> Result<()> {
        self.load(handle)?;
        self.begin_attempt(options, buffer).inspect_err(|_| self.vacate())
    }

    /// Decodes a handle into this stream's room, for [`commit`](super::commit()), [`verify`](super::verify)
    /// or [`discard`](super::discard). The stream that was here is dropped. It calls no store.
    pub fn load(&mut self, handle: &[u8]) -> Result<&Handle> {
        self.vacate();
        if let Err(flaw) = self.handle.fill(handle) {
            self.vacate();
            return Err(flaw.in_handle());
        }
        self.is_shared = true;
        Ok(&self.handle)
    }

    #[inline(never)]
    fn vacate(&mut self) {
        self.close(Code::Poisoned);
        self.handle = Handle::blank();
        self.written = Mark::default();
        self.unchecked = false;
        self.is_shared = false;
        #[cfg(feature = "alloc")]
        {
            self.journal = None;
            self.has_ticket = false;
            self.is_late = false;
            self.look = None;
        }
    }
}
