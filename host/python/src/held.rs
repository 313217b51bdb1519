//! A value of the host inside a Python object, which threads share and a fork copies.

use crate::call::{blocking, raise};
use onceward::binding::invalid;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// How often this process's line has forked. Asking for its id would slow each small write.
pub static FORKS: AtomicUsize = AtomicUsize::new(0);
static FAMILIES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// The families that this thread is in a call on, by which a signal handler's call is known.
    static CALLING: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

pub struct Held<T> {
    /// `None` once it has ended.
    value: Mutex<Option<T>>,
    what: &'static str,
    process: u32,
    forks: usize,
    /// The same for all that share a lock in the host: a job, its drafts and its files.
    family: usize,
}

impl<T: Send> Held<T> {
    pub fn new(what: &'static str, value: T) -> Self {
        Self {
            value: Mutex::new(Some(value)),
            what,
            process: std::process::id(),
            forks: FORKS.load(Relaxed),
            family: FAMILIES.fetch_add(1, Relaxed),
        }
    }

    pub fn relative<U: Send>(&self, what: &'static str, value: U) -> Held<U> {
        let mut relative = Held::new(what, value);
        relative.family = self.family;
        relative
    }

    /// For what needs no I/O: runs `act` with the GIL, unless a call is under way.
    pub fn quickly<R>(&self, act: impl FnOnce(&mut T) -> Option<R>) -> Option<R> {
        let is_ours = self.forks == FORKS.load(Relaxed);
        act(is_ours.then(|| self.value.try_lock().ok())??.as_mut()?)
    }

    pub fn call<R: Send>(
        &self,
        py: Python<'_>,
        act: impl FnOnce(&mut T) -> onceward::Result<R> + Send,
    ) -> PyResult<R> {
        self.call_slot(py, |slot| act(slot.as_mut().ok_or_else(|| self.ended())?))
    }

    /// For a call that uses the value up.
    pub fn end<R: Send>(
        &self,
        py: Python<'_>,
        act: impl FnOnce(T) -> onceward::Result<R> + Send,
    ) -> PyResult<R> {
        self.call_slot(py, |slot| act(slot.take().ok_or_else(|| self.ended())?))
    }

    /// Drops the value, if this process still has it.
    pub fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.close_with(py, |_| Ok(()))
    }

    /// Passes the value to `close`, if this process still has it.
    pub fn close_with(
        &self,
        py: Python<'_>,
        close: impl FnOnce(T) -> onceward::Result<()> + Send,
    ) -> PyResult<()> {
        if self.process != std::process::id() {
            return Ok(());
        }
        self.call_slot(py, |slot| slot.take().map_or(Ok(()), close))
    }

    pub fn ended(&self) -> onceward::Error {
        invalid(&format!("the {} has ended", self.what))
    }

    fn call_slot<R: Send>(
        &self,
        py: Python<'_>,
        act: impl FnOnce(&mut Option<T>) -> onceward::Result<R> + Send,
    ) -> PyResult<R> {
        if self.process != std::process::id() {
            let cause = format!(
                "the {} belongs to the process that made it; pass a handle instead",
                self.what
            );
            return Err(raise(invalid(&cause)));
        }
        if CALLING.with_borrow(|calling| calling.contains(&self.family)) {
            return Err(PyRuntimeError::new_err(format!("reentrant call on a {}", self.what)));
        }
        blocking(py, || {
            let mut slot = self.value.lock().unwrap_or_else(PoisonError::into_inner);
            CALLING.with_borrow_mut(|calling| calling.push(self.family));
            let result = act(&mut slot);
            CALLING.with_borrow_mut(Vec::pop);
            result
        })
    }
}

impl<T> Drop for Held<T> {
    fn drop(&mut self) {
        let value = self.value.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        if self.process != std::process::id() {
            // Its threads stayed in the parent, and so did the holders of its locks.
            return std::mem::forget(value);
        }
        // Closing may call a Python store, while an exception is on its way up.
        Python::try_attach(|py| {
            let unwinding = PyErr::take(py);
            drop(value);
            unwinding.into_iter().for_each(|error| error.restore(py));
        });
    }
}
