//! Stopping a copy or a shipper from another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// A token that stops long work. Its clones share one state, so give one to the work, and keep one.
///
/// ```
/// use onceward::{Cancel, LocalStore, Onceward, Options};
///
/// # let directory = tempfile::tempdir()?;
/// let once = Onceward::new(LocalStore::new(directory.path()));
/// let token = Cancel::new();
/// token.abort();
/// assert!(token.run(|| once.open("file", &Options::new())).is_err());
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    /// A signal handler can set this one.
    pub(crate) cancelled: Arc<AtomicBool>,
    aborted: Arc<AtomicBool>,
}

impl Cancel {
    /// A token that has stopped nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks a copy or a shipper to make durable what it has, and then to stop. While its store does not
    /// answer, that waits.
    pub fn cancel(&self) {
        self.cancelled.store(true, SeqCst);
    }

    /// As [`cancel`](Self::cancel), but calls on a disk or on S3 fail at once. That is as harmless as
    /// a crash.
    pub fn abort(&self) {
        self.cancel();
        self.aborted.store(true, SeqCst);
    }

    /// Whether either has been called.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(SeqCst)
    }

    /// Runs any calls on this thread so that [`abort`](Self::abort) ends them.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        crate::interrupt::until(self.aborted.clone(), work)
    }
}
