//! A value that one call uses at a time, and that a call can use up.

use onceward::binding::invalid;
use onceward::{Error, Result};
use std::sync::{Mutex, MutexGuard, TryLockError};

pub struct Held<T> {
    /// `None` once it has ended.
    value: Mutex<Option<T>>,
    what: &'static str,
}

impl<T> Held<T> {
    pub const fn new(what: &'static str, value: T) -> Self {
        Self { value: Mutex::new(Some(value)), what }
    }

    pub fn with<R>(&self, act: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        act(self.lock()?.as_mut().ok_or_else(|| self.ended())?)
    }

    pub fn take(&self) -> Result<T> {
        self.lock()?.take().ok_or_else(|| self.ended())
    }

    /// It never waits, since the other call may be the one that has called back.
    fn lock(&self) -> Result<MutexGuard<'_, Option<T>>> {
        self.value.try_lock().map_err(|error| match error {
            TryLockError::Poisoned(_) => self.ended(),
            TryLockError::WouldBlock => {
                invalid(&format!("another call is using the {}; wait for it to return", self.what))
            }
        })
    }

    fn ended(&self) -> Error {
        invalid(&format!("the {} has ended, and can only be freed", self.what))
    }
}
