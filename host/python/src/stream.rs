//! A stream, behind the package's file objects.

use crate::buffer::with_bytes;
use crate::call::raise;
use crate::held::Held;
use onceward::Outcome;
use onceward::binding::{StreamState, unwrap_io};
use pyo3::prelude::*;
use std::io::Write;

#[pyclass(frozen, module = "onceward._native")]
pub struct Stream(pub Held<StreamState>);

impl From<StreamState> for Stream {
    fn from(state: StreamState) -> Self {
        Self(Held::new("file", state))
    }
}

#[pymethods]
impl Stream {
    #[pyo3(signature = (data, /))]
    fn write(&self, data: &Bound<'_, PyAny>) -> PyResult<usize> {
        with_bytes(data, |bytes| {
            match self.0.quickly(|state| state.try_append(bytes)) {
                Some(gathered) => gathered.map_err(raise)?,
                None => self.0.call(data.py(), |state| state.stream()?.append(bytes))?,
            }
            Ok(bytes.len())
        })
    }

    fn position(&self, py: Python<'_>) -> PyResult<u64> {
        match self.0.quickly(|state| Some(state.stream().ok()?.position())) {
            Some(position) => Ok(position),
            None => self.0.call(py, |state| Ok(state.stream()?.position())),
        }
    }

    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        self.0.call(py, |state| state.stream()?.flush().map_err(unwrap_io))
    }

    fn persist(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        Ok(self.0.call(py, StreamState::persist)?.to_bytes())
    }

    fn seal(&self, py: Python<'_>) -> PyResult<()> {
        self.0.call(py, StreamState::seal)
    }

    /// Whether this call published it.
    fn commit(&self, py: Python<'_>) -> PyResult<bool> {
        Ok(self.0.call(py, StreamState::commit)? == Outcome::Published)
    }

    fn is_owned(&self) -> bool {
        self.0.quickly(|state| Some(state.is_owned())).unwrap_or_default()
    }

    fn is_committed(&self) -> bool {
        self.0.quickly(|state| Some(matches!(state, StreamState::Committed))).unwrap_or_default()
    }

    fn discard(&self, py: Python<'_>) -> PyResult<()> {
        self.0.call(py, StreamState::discard)
    }

    fn abandon(&self, py: Python<'_>) -> PyResult<()> {
        self.0.call(py, |state| {
            state.abandon();
            Ok(())
        })
    }
}
