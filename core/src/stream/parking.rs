//! Parking: a stream on an object store lets go of all its memory, and the same attempt goes on later.

use super::staging::objects::{ParkedWriter, PieceWriter};
use super::{StoreRef, Stream, Writer};
use crate::format::Handle;
use crate::{Code, Error, Result, Seed};
use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

/// A stream between two bouts of writing. It is for one use, in this process, and is never stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Parked {
    handle: Handle,
    writer: ParkedWriter,
    is_shared: bool,
}

impl Parked {
    /// What is durable. It is no handle to give out, unless a persist has.
    pub const fn handle(&self) -> &Handle {
        &self.handle
    }
}

#[doc(hidden)]
impl<S: StoreRef> Stream<S> {
    /// Makes everything written durable, and ends this value.
    pub fn park(&mut self) -> Result<Parked> {
        if self.handle.head.end != self.written {
            self.flush(false)?;
        }
        let writer = match &self.writer {
            Writer::Closed(code) => return Err(Error::new(*code, &self.handle.target)),
            Writer::Pieces(writer) if self.journal.is_none() && !self.has_ticket => writer.park(),
            _ => {
                let error = Error::new(Code::Unsupported, &self.handle.target);
                return Err(error.with_cause("only a plain stream on an object store is parked"));
            }
        };
        self.close(Code::Poisoned);
        Ok(Parked { handle: self.handle.clone(), writer, is_shared: self.is_shared })
    }

    /// Goes on, with no request. `kept` is the stream's unfinished chunk, or empty: then that is read
    /// back when it is needed.
    pub fn unpark(store: S, parked: Parked, kept: Vec<u8>, seed: Seed) -> Result<Self> {
        let writer = PieceWriter::unpark(store.store(), &parked.handle, parked.writer, kept)?;
        let mut stream = Self::idle(store, parked.handle, seed);
        stream.written = stream.handle.head.end;
        stream.writer = Writer::Pieces(writer);
        stream.is_shared = parked.is_shared;
        Ok(stream)
    }
}
