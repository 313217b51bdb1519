//! Telling a thread that works, or waits for a store, from one that is stuck.

use crate::lock;
use std::cell::OnceCell;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

thread_local!(static OWN: OnceCell<Pulse> = const { OnceCell::new() });

/// When one thread last showed that it is alive.
#[derive(Clone)]
pub struct Pulse(Arc<Mutex<Instant>>);

impl Pulse {
    pub fn of_this_thread() -> Self {
        OWN.with(|own| own.get_or_init(|| Self(Arc::new(Instant::now().into()))).clone())
    }

    pub fn silence(&self) -> Duration {
        lock(&self.0).elapsed()
    }
}

/// For each step of work that may take long.
pub fn beat() {
    // A stream may be dropped while its thread ends.
    let _ = OWN.try_with(|own| {
        if let Some(pulse) = own.get() {
            *lock(&pulse.0) = Instant::now();
        }
    });
}
