//! A value of the host inside a Python object, which threads share and a fork copies.

use crate::call::{blocking, invalid, raise};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

pub struct Held<T> {
    /// `None` once it has ended.
    value: Mutex<Option<T>>,
    what: &'static str,
    process: u32,
    /// The thread that is in a call, by which a signal handler's call from inside it is known.
    caller: AtomicUsize,
}

fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

impl<T: Send> Held<T> {
    pub fn new(what: &'static str, value: T) -> Self {
        Self { value: Mutex::new(Some(value)), what, process: std::process::id(), caller: 0.into() }
    }

    /// For what needs no I/O: runs `act` with the GIL, unless a call is under way.
    pub fn quickly<R>(&self, act: impl FnOnce(&mut T) -> Option<R>) -> Option<R> {
        act(self.value.try_lock().ok()?.as_mut()?)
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
        if self.process != std::process::id() {
            return Ok(());
        }
        self.call_slot(py, |slot| {
            *slot = None;
            Ok(())
        })
    }

    pub fn ended(&self) -> onceward::Error {
        invalid(&format!("the {} has ended", self.what))
    }

    pub fn call_slot<R: Send>(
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
        if self.caller.load(Relaxed) == this_thread() {
            return Err(PyRuntimeError::new_err(format!("reentrant call on a {}", self.what)));
        }
        blocking(py, || {
            let mut slot = self.value.lock().unwrap_or_else(PoisonError::into_inner);
            self.caller.store(this_thread(), Relaxed);
            let result = act(&mut slot);
            self.caller.store(0, Relaxed);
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
