//! Calling the host without the GIL, and turning what comes of it into a value or an exception.

use onceward::{Code, Error, Handle};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

/// Taking the GIL may mean waiting for it, so signals are looked for only so often.
const SIGNAL_POLL: Duration = Duration::from_millis(50);

thread_local! {
    static LAST_POLL: Cell<Option<Instant>> = const { Cell::new(None) };
    /// What a signal handler raised, or a store's `KeyboardInterrupt` or `SystemExit`.
    static INTERRUPT: RefCell<Option<PyErr>> = const { RefCell::new(None) };
    /// What Python code that the host called has raised, by the words that the host was given for it.
    static RAISED: RefCell<Vec<(String, PyErr)>> = const { RefCell::new(Vec::new()) };
}

pub fn is_interrupted() -> bool {
    INTERRUPT.with_borrow(Option::is_some)
}

fn should_stop() -> bool {
    if !is_interrupted() && LAST_POLL.get().is_some_and(|last| last.elapsed() > SIGNAL_POLL) {
        // A daemon thread may outlive the interpreter.
        let Some(checked) = Python::try_attach(|py| py.check_signals()) else { return true };
        INTERRUPT.set(checked.err());
        LAST_POLL.set(Some(Instant::now()));
    }
    is_interrupted()
}

/// Keeps an exception until the call that met it ends, and returns the words for it.
pub fn remember(py: Python<'_>, error: PyErr) -> String {
    let words = error.to_string();
    if error.is_instance_of::<PyException>(py) {
        // Dropped outside the borrow, since a finalizer may call us.
        let _oldest = RAISED.with_borrow_mut(|raised| {
            raised.push((words.clone(), error));
            (raised.len() > 16).then(|| raised.remove(0))
        });
    } else {
        INTERRUPT.set(Some(error));
    }
    words
}

/// Runs `work` without the GIL, and gives up on it at Ctrl-C.
pub fn blocking<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> onceward::Result<T> + Send,
) -> PyResult<T> {
    let outer = RAISED.take();
    LAST_POLL.set(Some(Instant::now()));
    let result = py.detach(|| onceward::interruptible(should_stop, work));
    let raised = RAISED.replace(outer);
    if let Some(interrupt) = INTERRUPT.take() {
        return Err(interrupt);
    }
    result.map_err(|error| {
        let cause = raised.into_iter().rfind(|(words, _)| error.cause().contains(words));
        let exception = raise(error);
        exception.set_cause(py, cause.map(|(_, cause)| cause));
        exception
    })
}

pub fn raise(error: Error) -> PyErr {
    Python::attach(|py| {
        let (code, values) = (error.code(), (error.expected(), error.found()));
        let words = (error.to_string(), error.cause(), code.remedy());
        let fields = (code.kind().as_str(), code.as_str(), error.object(), values, words);
        let made =
            py.import("onceward._errors").and_then(|errors| errors.call_method1("make", fields));
        made.map_or_else(|failed| failed, PyErr::from_value)
    })
}

pub fn invalid(cause: &str) -> Error {
    Error::new(Code::BadArgument, "").with_cause(cause)
}

pub fn handle(bytes: &[u8]) -> PyResult<Handle> {
    Handle::from_bytes(bytes).map_err(raise)
}

pub fn json(report: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(report).map_err(|error| raise(invalid(&error.to_string())))
}

/// The error inside one of the host's `io::Error`s.
pub fn unwrap_io(error: std::io::Error) -> Error {
    error
        .downcast()
        .unwrap_or_else(|other| Error::new(Code::StoreFailed, "").with_cause(&other.to_string()))
}
