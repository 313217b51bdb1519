//! How bytes are kept until they are published: as segments on a disk, or as objects in a bucket.

#[cfg(feature = "alloc")]
pub(crate) mod objects;
pub(super) mod segments;
pub(crate) mod staged;

use crate::format::Handle;
use crate::format::handle::Layout;
use crate::store::Store;
use crate::{Code, Error, Result, limits};
use segments::Segments;
use staged::{Staged, wrong_store};

type UseStaged<'a, T> = dyn FnMut(&mut dyn Staged, &mut [u8]) -> Result<T> + 'a;

/// Calls `act` with the handle's bytes, however they are staged, and with a buffer that suits them.
pub(super) fn with_staged<T>(
    store: &dyn Store,
    handle: &Handle,
    buffer: &mut [u8],
    act: &mut UseStaged<'_, T>,
) -> Result<T> {
    if buffer.len() < limits::MIN_BUFFER {
        return Err(Error::new(Code::BadArgument, "").with_cause("the buffer is too small"));
    }
    match handle.layout {
        Layout::Segments if store.as_append().is_some() => {
            act(&mut Segments { store, handle }, buffer)
        }
        #[cfg(feature = "alloc")]
        Layout::Pieces { chunk } | Layout::Direct { chunk, .. } => {
            // Each read is a request, so reads are as large as a chunk.
            let size = handle.length().clamp(2, chunk.max(2).into());
            let buffer = &mut alloc::vec![0; size as usize];
            act(&mut *objects::staged(store, handle)?, buffer)
        }
        _ => Err(wrong_store(handle)),
    }
}
