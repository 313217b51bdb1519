//! Giving up on a long call, as a host must when its user presses Ctrl-C.

use crate::store::{Fault, StoreError, StoreResult};
use std::cell::Cell;

thread_local!(static SHOULD_STOP: Cell<fn() -> bool> = const { Cell::new(|| false) });

/// Runs `work`, in which the local and S3 stores ask `should_stop` before each call on this thread, and
/// while they wait. If it says so, that call fails, which is as harmless as a crash.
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
    struct Restore(fn() -> bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            SHOULD_STOP.set(self.0);
        }
    }
    let _outer = Restore(SHOULD_STOP.replace(should_stop));
    work()
}

/// Fails with `fault` if the caller has given up.
pub(crate) fn check(fault: Fault) -> StoreResult<()> {
    if SHOULD_STOP.get()() {
        Err(StoreError::new(fault, "the call was interrupted"))
    } else {
        Ok(())
    }
}
