//! The host's log, on its way to `logging`.
//!
//! A thread of the host must never wait for the GIL, whose holder may be waiting for it. So messages
//! are queued, and a thread that has the GIL passes them on.

use onceward::{Event, Level};
use pyo3::prelude::*;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Mutex, OnceLock};

/// Past so many that nobody has taken, new ones are dropped.
const MOST_QUEUED: usize = 4096;

static QUEUE: OnceLock<Mutex<Receiver<(Level, String)>>> = OnceLock::new();

pub fn start() {
    QUEUE.get_or_init(|| {
        let (sender, receiver) = mpsc::sync_channel(MOST_QUEUED);
        onceward::binding::forward_log(move |event: &Event| {
            let _ = sender.try_send((event.level, event.message.clone()));
        });
        receiver.into()
    });
}

/// Passes on what is queued. It fails only with what a handler or a signal has raised.
pub fn flush(py: Python<'_>) -> PyResult<()> {
    let next = || QUEUE.get()?.try_lock().ok()?.try_recv().ok();
    while let Some((level, message)) = next() {
        write(py, level, &message)?;
    }
    Ok(())
}

pub fn write(py: Python<'_>, level: Level, message: &str) -> PyResult<()> {
    let logger = py.import("logging")?.call_method1("getLogger", ("onceward",))?;
    logger.call_method1(level.as_str(), ("%s", message))?;
    Ok(())
}
