//! Calling the host without the GIL, and turning what comes of it into a value or an exception.

use onceward::binding::invalid;
use onceward::{Error, Handle};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

/// Taking the GIL may mean waiting for it, so signals are looked for only so often.
pub const SIGNAL_POLL: Duration = Duration::from_millis(50);

thread_local! {
    static LAST_POLL: Cell<Option<Instant>> = const { Cell::new(None) };
    /// What a signal handler raised, or a store's `KeyboardInterrupt` or `SystemExit`.
    static INTERRUPT: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

pub fn is_interrupted() -> bool {
    INTERRUPT.with_borrow(Option::is_some)
}

fn should_stop() -> bool {
    if !is_interrupted() && LAST_POLL.get().is_some_and(|last| last.elapsed() > SIGNAL_POLL) {
        // A daemon thread may outlive the interpreter.
        let Some(checked) =
            Python::try_attach(|py| py.check_signals().and_then(|()| crate::log::flush(py)))
        else {
            return true;
        };
        INTERRUPT.set(checked.err());
        LAST_POLL.set(Some(Instant::now()));
    }
    is_interrupted()
}

/// An exception of Python code that the host has called. A `KeyboardInterrupt` or a `SystemExit` also
/// ends the call.
pub fn note_raised(py: Python<'_>, error: &PyErr) {
    if !error.is_instance_of::<PyException>(py) {
        INTERRUPT.set(Some(error.clone_ref(py)));
    }
}

/// Runs `work` without the GIL, and gives up on it at Ctrl-C.
pub fn blocking<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> onceward::Result<T> + Send,
) -> PyResult<T> {
    LAST_POLL.set(Some(Instant::now()));
    let result = py.detach(|| onceward::interruptible(should_stop, work));
    if let Some(interrupt) = INTERRUPT.take() {
        return Err(interrupt);
    }
    crate::log::flush(py)?;
    result.map_err(raise)
}

pub fn raise(error: Error) -> PyErr {
    Python::attach(|py| {
        let code = error.code();
        let values = (error.expected(), error.found());
        let words = (error.to_string(), error.cause(), code.remedy());
        let fields = (code.kind().as_str(), code.as_str(), error.object(), values, words);
        let made =
            py.import("onceward._errors").and_then(|errors| errors.call_method1("make", fields));

        let exception = made.map_or_else(|failed| failed, PyErr::from_value);
        if let Some(cause) = python_source(&error) {
            exception.set_cause(py, Some(cause.clone_ref(py)));
        }
        exception
    })
}

/// The exception of a store or a reader that led to the error.
fn python_source(error: &Error) -> Option<&PyErr> {
    let source = std::error::Error::source(error)?;
    match source.downcast_ref::<std::io::Error>() {
        Some(read) => read.get_ref()?.downcast_ref(),
        None => source.downcast_ref(),
    }
}

/// Options, as the Python half sends them.
pub fn settings<T: serde::de::DeserializeOwned>(json: &str) -> PyResult<T> {
    onceward::binding::parse(json).map_err(raise)
}

pub fn handle(bytes: &[u8]) -> PyResult<Handle> {
    Handle::from_bytes(bytes).map_err(raise)
}

pub fn json(report: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(report).map_err(|error| raise(invalid(&error.to_string())))
}
