//! A stream, behind the package's file objects.

use crate::buffer::with_bytes;
use crate::call::{invalid, raise, unwrap_io};
use crate::held::Held;
use onceward::sink::WholeFile;
use onceward::{Outcome, Sealed};
use pyo3::prelude::*;
use std::io::Write;

pub enum State {
    Writing(onceward::Stream),
    /// A sink's file, which the sink seals.
    Lent(WholeFile),
    /// One that was given up, and that the sink has yet to drop.
    Spoiled(WholeFile),
    Sealed(Sealed),
    /// An interrupt may have hidden that from the caller.
    Committed,
}

impl State {
    fn stream(&mut self) -> onceward::Result<&mut onceward::Stream> {
        match self {
            Self::Writing(stream) => Ok(stream),
            Self::Lent(file) => Ok(file.stream()),
            _ => Err(invalid("the file is closed")),
        }
    }
}

#[pyclass(frozen, module = "onceward._native")]
pub struct Stream(pub Held<State>);

impl From<State> for Stream {
    fn from(state: State) -> Self {
        Self(Held::new("file", state))
    }
}

#[pymethods]
impl Stream {
    #[pyo3(signature = (data, /))]
    fn write(&self, data: &Bound<'_, PyAny>) -> PyResult<usize> {
        with_bytes(data, |bytes| {
            let gathered = self.0.quickly(|state| {
                let stream = state.stream().ok()?;
                stream.gathers(bytes.len()).then(|| stream.append(bytes))
            });
            match gathered {
                Some(gathered) => gathered.map_err(raise)?,
                None => self.0.call(data.py(), |state| state.stream()?.append(bytes))?,
            }
            Ok(bytes.len())
        })
    }

    fn position(&self, py: Python<'_>) -> PyResult<u64> {
        let quick = self.0.quickly(|state| Some(state.stream().ok()?.position()));
        quick.map_or_else(|| self.0.call(py, |state| Ok(state.stream()?.position())), Ok)
    }

    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        self.0.call(py, |state| state.stream()?.flush().map_err(unwrap_io))
    }

    fn persist(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        self.0.call(py, |state| match state {
            State::Sealed(sealed) => Ok(sealed.handle().to_bytes()),
            state => Ok(state.stream()?.persist()?.to_bytes()),
        })
    }

    /// A failure ends the stream.
    fn seal(&self, py: Python<'_>) -> PyResult<()> {
        self.0.call_slot(py, |slot| {
            *slot = match slot.take() {
                Some(State::Writing(stream)) => Some(State::Sealed(stream.seal()?)),
                other => other,
            };
            Ok(())
        })
    }

    /// Whether this call published it. After a failure it can be called again.
    fn commit(&self, py: Python<'_>) -> PyResult<bool> {
        self.0.call_slot(py, |slot| {
            let outcome = match slot.as_mut().ok_or_else(|| self.0.ended())? {
                State::Sealed(sealed) => sealed.commit(),
                State::Committed => Ok(Outcome::AlreadyPublished),
                state => state.stream()?.try_commit(),
            }?;
            *slot = Some(State::Committed);
            Ok(outcome == Outcome::Published)
        })
    }

    fn is_committed(&self) -> bool {
        self.0.quickly(|state| Some(matches!(state, State::Committed))).unwrap_or_default()
    }

    fn discard(&self, py: Python<'_>) -> PyResult<()> {
        self.0.call_slot(py, |slot| match give_up(slot) {
            Some(State::Writing(stream)) => stream.discard(),
            Some(State::Sealed(sealed)) => sealed.discard(),
            _ => Ok(()),
        })
    }

    /// Lets go of it as a crash would.
    fn abandon(&self, py: Python<'_>) -> PyResult<()> {
        self.0.call_slot(py, |slot| {
            give_up(slot);
            Ok(())
        })
    }
}

/// Empties the slot, but for a sink's file: until the sink drops that, its watermark cannot pass it.
fn give_up(slot: &mut Option<State>) -> Option<State> {
    match slot.take() {
        Some(State::Lent(file) | State::Spoiled(file)) => slot.replace(State::Spoiled(file)),
        other => other,
    }
}
