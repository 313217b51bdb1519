//! The one bound on the memory of all files in this process.
//!
//! An eighth is for the instances that files on a disk share, three eighths for bytes on their way to
//! a bucket, and half for the calls that are under way.

use crate::runtime::component::flink::Instance;
use crate::store::Fault;
use crate::{Code, Error, Handle, Result, SharedStore, interrupt, lock};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Duration;

const MIB: usize = 1 << 20;
/// What an instance takes while it holds no bytes of a stream.
const INSTANCE: usize = MIB;
/// The same, with a thread and a connection.
const CALL: usize = 3 * MIB;
const WORTH_KEEPING: usize = 3 * MIB;
const INTERRUPT_POLL: Duration = Duration::from_millis(50);

static LIMIT: AtomicUsize = AtomicUsize::new(128 * MIB);
static CALLS: Mutex<Calls> =
    Mutex::new(Calls { working: 0, waiting: VecDeque::new(), spares: Vec::new() });
static CHANGED: Condvar = Condvar::new();

struct Calls {
    /// Bytes that those under way have reserved, and that the spares take.
    working: usize,
    /// They go in this order, or small calls would starve a large one.
    waiting: VecDeque<ThreadId>,
    /// Instances between two sends, with their sizes. They make way for any call.
    spares: Vec<(usize, Instance)>,
}

/// Sets the bound, for streams whose chunks have `part_size` bytes. One call on such a stream must fit.
pub(super) fn set_limit(bytes: usize, part_size: usize) -> Result<()> {
    let least = 2 * (CALL + COPIES * part_size);
    if bytes < least {
        let least = least.div_ceil(MIB);
        let cause = format!("with this part size, `onceward.memory` must be at least {least}m");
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
pub(super) struct Work {
    bytes: usize,
    /// That of a send, which may be kept for the next.
    instance: Option<Instance>,
}

impl Work {
    /// Waits for room for a call that holds so many bytes of a stream.
    pub fn reserve(bytes: usize) -> Result<Self> {
        Self::admit(bytes, false)
    }

    fn admit(bytes: usize, takes_spare: bool) -> Result<Self> {
        let caller = thread::current().id();
        // Dropping it leaves the queue, also after an interrupt.
        let mut work = Self { bytes: 0, instance: None };
        let mut calls = lock(&CALLS);
        calls.waiting.push_back(caller);
        while calls.waiting.front() != Some(&caller) {
            calls = wait(&CHANGED, calls)?;
        }

        let mut wanted = CALL + bytes;
        if takes_spare && let Some((size, instance)) = calls.spares.pop() {
            // At most half of a send's memory lies outside its instance.
            wanted = wanted.max(size + wanted / 2);
            work.bytes = size;
            work.instance = Some(instance);
        }
        // A file from a run with larger parts may need more than there is. It then runs alone.
        while calls.working > work.bytes
            && calls.working - work.bytes + wanted > LIMIT.load(Relaxed) / 2
        {
            match calls.spares.pop() {
                Some((size, _)) => calls.working -= size,
                None => calls = wait(&CHANGED, calls)?,
            }
        }

        calls.waiting.pop_front();
        calls.working += wanted - work.bytes;
        work.bytes = wanted;
        CHANGED.notify_all();
        Ok(work)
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
        let bytes = (2 * chunk.min(tail + new) + 3 * tail + new).min(COPIES * chunk);
        Self::admit(bytes, tail + new >= WORTH_KEEPING)
    }

    /// The instance to send in. Filling new memory costs more than the rest of a large send does.
    pub fn instance(&mut self, store: &SharedStore) -> Result<&Instance> {
        let instance = self.instance.take().map_or_else(|| Instance::start(store), Ok)?;
        Ok(self.instance.insert(instance))
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        let size = self.instance.as_ref().and_then(Instance::memory).unwrap_or_default();
        let spare = self.instance.take().filter(|_| (WORTH_KEEPING..=self.bytes).contains(&size));

        let mut calls = lock(&CALLS);
        calls.working -= self.bytes;
        if let Some(instance) = spare {
            calls.working += size;
            calls.spares.push((size, instance));
        }
        calls.waiting.retain(|waiting| *waiting != thread::current().id());
        CHANGED.notify_all();
    }
}

/// Waits for a change, or for a moment, unless the caller has given up.
pub(super) fn wait<'a, T>(change: &Condvar, guard: MutexGuard<'a, T>) -> Result<MutexGuard<'a, T>> {
    interrupt::check(Fault::Transient).map_err(|error| error.at(""))?;
    let waited = change.wait_timeout(guard, INTERRUPT_POLL);
    Ok(waited.unwrap_or_else(PoisonError::into_inner).0)
}
