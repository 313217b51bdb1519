//! Ctrl-C and SIGTERM. The first asks the work to save what it has, and ends it if that takes too long.
//! A second ends it at once.

use crate::{Cancel, lock};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::{flag, low_level};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex, mpsc};
use std::thread;
use std::time::Duration;

/// With the time for last words, it stays below the 15 seconds that are promised.
const GRACE: Duration = Duration::from_secs(12);

/// Standard error may be a pipe that nobody reads.
const LAST_WORDS: Duration = Duration::from_secs(1);

static RAISED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

type Farewell = Box<dyn FnOnce() + Send>;

/// Says what is not saved.
static FAREWELL: Mutex<Option<Farewell>> = Mutex::new(None);

/// For work that looks at the token.
pub fn catch(farewell: impl FnOnce() + Send + 'static) -> Cancel {
    end_after(GRACE, Box::new(farewell))
}

/// For work that has nothing to gain from more time.
pub fn end_at_once(farewell: impl FnOnce() + Send + 'static) {
    end_after(Duration::ZERO, Box::new(farewell));
}

/// Without a handler a signal is only a crash, which loses nothing that was persisted.
fn end_after(grace: Duration, farewell: Farewell) -> Cancel {
    *lock(&FAREWELL) = Some(farewell);
    let token = Cancel::new();
    for signal in [SIGINT, SIGTERM] {
        let _ = flag::register_conditional_default(signal, token.cancelled.clone());
        let _ = flag::register_usize(signal, RAISED.clone(), signal as usize);
        let _ = flag::register(signal, token.cancelled.clone());
    }
    if let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) {
        let _ = thread::Builder::new().spawn(move || {
            signals.forever().next();
            thread::sleep(grace);
            say_farewell();
            die();
        });
    }
    token
}

/// The work has ended, and has told the user how far it got.
pub fn skip_farewell() {
    lock(&FAREWELL).take();
}

fn say_farewell() {
    // Whoever else is about to end the process waits for this.
    let mut farewell = lock(&FAREWELL);
    let Some(farewell) = farewell.take() else { return };
    let (done, waiting) = mpsc::channel::<()>();
    let _ = thread::Builder::new().spawn(move || {
        farewell();
        drop(done);
    });
    let _ = waiting.recv_timeout(LAST_WORDS);
}

fn die() {
    let signal = RAISED.load(SeqCst) as i32;
    // The first process of a container cannot be ended by a signal of its own.
    if std::process::id() != 1 {
        let _ = low_level::emulate_default_handler(signal);
    }
    low_level::exit(128 + signal);
}

/// Unfinished work ends by its signal, so that a calling shell script stops too.
pub fn die_if_raised(exit: u8) {
    if RAISED.load(SeqCst) != 0 && exit != 0 {
        say_farewell();
        die();
    }
    skip_farewell();
}
