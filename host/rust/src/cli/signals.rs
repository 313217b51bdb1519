//! Ctrl-C and SIGTERM: the first asks the work to persist and stop, a second ends it at once.

use crate::Cancel;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

static RAISED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// Without a handler a signal is only a crash, which loses nothing that was persisted.
pub fn catch() -> Cancel {
    let token = Cancel::new();
    for signal in [SIGINT, SIGTERM] {
        let _ = flag::register_conditional_default(signal, token.cancelled.clone());
        let _ = flag::register(signal, token.cancelled.clone());
        let _ = flag::register_usize(signal, RAISED.clone(), signal as usize);
    }
    token
}

/// Unfinished work ends by its signal, so that a calling shell script stops too.
pub fn die_if_raised(exit: u8) {
    let signal = RAISED.load(SeqCst);
    if signal != 0 && exit != 0 {
        let _ = low_level::emulate_default_handler(signal as i32);
    }
}
