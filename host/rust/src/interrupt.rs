//! Giving up on a long call, as a host must when its user presses Ctrl-C.

use crate::store::{Fault, StoreError, StoreResult};
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

type ShouldStop = Option<Rc<dyn Fn() -> bool>>;

thread_local!(static SHOULD_STOP: RefCell<ShouldStop> = const { RefCell::new(None) });

/// Runs `work`, in which the local and S3 stores ask `should_stop` before each call on this thread, and
/// while they wait. If it says so, that call fails, which is as harmless as a crash. To stop work from
/// another thread, use a [`Cancel`](crate::Cancel).
///
/// ```
/// use onceward::{LocalStore, Onceward, Options, interruptible};
///
/// # let directory = tempfile::tempdir()?;
/// let once = Onceward::new(LocalStore::new(directory.path()));
/// assert!(interruptible(|| true, || once.open("file", &Options::new())).is_err());
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn interruptible<T>(should_stop: fn() -> bool, work: impl FnOnce() -> T) -> T {
    asking(Rc::new(should_stop), work)
}

/// Runs `work`, in which store calls fail once `flag` is set, or once an outer caller gives up.
pub(crate) fn until<T>(flag: Arc<AtomicBool>, work: impl FnOnce() -> T) -> T {
    let outer = current();
    asking(Rc::new(move || flag.load(SeqCst) || outer.as_ref().is_some_and(|ask| ask())), work)
}

/// Runs `work`, in which store calls fail once so much time has passed, and for no other reason.
#[cfg(feature = "flink")]
pub(crate) fn within<T>(time: std::time::Duration, work: impl FnOnce() -> T) -> T {
    let start = std::time::Instant::now();
    asking(Rc::new(move || start.elapsed() > time), work)
}

fn current() -> ShouldStop {
    // A stream may be dropped while its thread ends.
    SHOULD_STOP.try_with(|ask| ask.borrow().clone()).unwrap_or_default()
}

fn asking<T>(should_stop: Rc<dyn Fn() -> bool>, work: impl FnOnce() -> T) -> T {
    struct Restore(ShouldStop);
    impl Drop for Restore {
        fn drop(&mut self) {
            SHOULD_STOP.set(self.0.take());
        }
    }
    let _outer = Restore(SHOULD_STOP.replace(Some(should_stop)));
    work()
}

/// Fails with `fault` if the caller has given up.
pub(crate) fn check(fault: Fault) -> StoreResult<()> {
    crate::pulse::beat();
    if current().is_some_and(|should_stop| should_stop()) {
        Err(StoreError::new(fault, "the call was interrupted"))
    } else {
        Ok(())
    }
}
