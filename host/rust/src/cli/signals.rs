//! Ctrl-C and SIGTERM: the first asks the work to persist and stop, a second ends it at once.

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

static RAISED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// Without a handler a signal is only a crash, which loses nothing that was persisted.
pub fn catch() {
    let stopping = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        let _ = flag::register_conditional_default(signal, stopping.clone());
        let _ = flag::register(signal, stopping.clone());
        let _ = flag::register_usize(signal, RAISED.clone(), signal as usize);
    }
}

pub fn raised() -> bool {
    RAISED.load(SeqCst) != 0
}

/// Unfinished work ends by its signal, so that a calling shell script stops too.
pub fn die_if_raised(exit: u8) {
    if raised() && exit != 0 {
        let _ = low_level::emulate_default_handler(RAISED.load(SeqCst) as i32);
    }
}
