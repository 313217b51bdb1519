//! The one bound on the memory of all files in this process.
//!
//! An eighth is for the instances that files on a disk share, three eighths for bytes on their way to
//! a bucket, and half for the calls that are under way.

use crate::store::Fault;
use crate::{Code, Error, Handle, Result, interrupt, lock};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

const MIB: usize = 1 << 20;
/// What an instance takes while it holds no bytes of a stream.
const INSTANCE: usize = MIB;
const INTERRUPT_POLL: Duration = Duration::from_millis(50);

static LIMIT: AtomicUsize = AtomicUsize::new(128 * MIB);
static WORKING: Mutex<usize> = Mutex::new(0);
static FREED: Condvar = Condvar::new();

/// Sets the bound, for streams whose chunks have `part_size` bytes. One call on such a stream must fit.
pub(super) fn set_limit(bytes: usize, part_size: usize) -> Result<()> {
    let least = 2 * (INSTANCE + COPIES * part_size);
    if bytes < least {
        let cause =
            format!("with this part size, `onceward.memory` is at least {}m", least.div_ceil(MIB));
        return Err(Error::new(Code::BadArgument, "").with_cause(&cause));
    }
    LIMIT.store(bytes, Relaxed);
    Ok(())
}

pub(super) fn lanes() -> usize {
    LIMIT.load(Relaxed) / 8 / INSTANCE
}

pub(super) fn for_gathering() -> usize {
    LIMIT.load(Relaxed) / 8 * 3
}

/// A call holds at most so many chunks: in the component, in the adapter, and as they cross between the two.
const COPIES: usize = 8;

/// Memory for one call, which is given back when this is dropped.
pub(super) struct Work(usize);

impl Work {
    /// Waits for room for an instance, and so many more bytes.
    pub fn reserve(bytes: usize) -> Result<Self> {
        let wanted = INSTANCE + bytes;
        let mut working = lock(&WORKING);
        // A file from a run with larger parts may need more than there is. It then runs alone.
        while *working > 0 && *working + wanted > LIMIT.load(Relaxed) / 2 {
            working = wait(&FREED, working)?;
        }
        *working += wanted;
        Ok(Self(wanted))
    }

    /// For a recovery or a commit, which reads chunks, and reads and sends the tail.
    pub fn to_check(handle: &Handle) -> Result<Self> {
        let Some(chunk) = handle.chunk().map(u64::from) else {
            return Self::reserve(0);
        };
        let largest_read = handle.length().min(chunk);
        let tail = handle.length() % chunk;
        Self::reserve((largest_read + tail) as usize * COPIES / 2)
    }

    /// For sending `new` bytes after a tail of `tail`.
    pub fn to_send(tail: usize, new: usize, chunk: usize) -> Result<Self> {
        Self::reserve((3 * chunk.min(tail + new) + 2 * tail + new).min(COPIES * chunk))
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        *lock(&WORKING) -= self.0;
        FREED.notify_all();
    }
}

/// Waits for a change, or for a moment, unless the caller has given up.
pub(super) fn wait<'a, T>(change: &Condvar, guard: MutexGuard<'a, T>) -> Result<MutexGuard<'a, T>> {
    interrupt::check(Fault::Transient).map_err(|error| error.at(""))?;
    let waited = change.wait_timeout(guard, INTERRUPT_POLL);
    Ok(waited.unwrap_or_else(PoisonError::into_inner).0)
}
