//! The owner of a checkpoint store, its drafts, and the readers of blobs.

use crate::buffer::with_bytes;
use crate::call::{handle, json, note_raised, raise, settings};
use crate::held::Held;
use crate::stream::Stream;
use onceward::binding::{StreamSettings, StreamState, unwrap_io};
use onceward::checkpoint::{self, CheckpointId};
use pyo3::prelude::*;
use std::io::{self, Read};

pub fn id(text: &str) -> PyResult<CheckpointId> {
    text.parse().map_err(raise)
}

#[pyclass(frozen, module = "onceward._native")]
pub struct Job(pub Held<checkpoint::Job>);

#[pymethods]
impl Job {
    fn open(&self, py: Python<'_>, target: &str, options: &str) -> PyResult<Stream> {
        let options: StreamSettings = settings(options)?;
        let stream = self.0.call(py, |job| job.open(target, &options.build()?))?;
        Ok(Stream(self.0.relative("file", StreamState::Writing(stream))))
    }

    fn recover(&self, py: Python<'_>, saved: &[u8], options: &str) -> PyResult<Stream> {
        let saved = handle(saved)?;
        let options: StreamSettings = settings(options)?;
        let stream = self.0.call(py, |job| job.recover(&saved, &options.build()?))?;
        Ok(Stream(self.0.relative("file", StreamState::Writing(stream))))
    }

    fn begin(&self, py: Python<'_>) -> PyResult<Draft> {
        Ok(Draft(self.0.relative("draft", self.0.call(py, |job| job.begin())?)))
    }

    fn delete(&self, py: Python<'_>, checkpoint: &str) -> PyResult<String> {
        let checkpoint = id(checkpoint)?;
        json(&self.0.call(py, |job| job.delete(checkpoint))?)
    }

    fn finish(&self, py: Python<'_>, delete: bool) -> PyResult<String> {
        json(&self.0.end(py, |job| if delete { job.finish_and_delete() } else { job.finish() })?)
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.0.close(py)
    }
}

/// A Python object with a `read` method.
struct Source(Py<PyAny>);

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = Python::try_attach(|py| {
            let read = self.0.bind(py).call_method1("read", (buffer.len(),));
            read.and_then(|data| crate::store::deliver(&data, buffer))
                .inspect_err(|error| note_raised(py, error))
                .map_err(io::Error::other)
        });
        read.unwrap_or_else(|| Err(io::Error::other("Python is shutting down")))
    }
}

#[pyclass(frozen, module = "onceward._native")]
pub struct Draft(Held<checkpoint::Draft>);

#[pymethods]
impl Draft {
    fn write(&self, data: &Bound<'_, PyAny>) -> PyResult<usize> {
        with_bytes(data, |bytes| {
            self.0.call(data.py(), |draft| draft.append(bytes)).map(|()| bytes.len())
        })
    }

    fn add_blob(&self, name: &str, source: &Bound<'_, PyAny>) -> PyResult<()> {
        if !source.hasattr("read")? {
            return with_bytes(source, |bytes| {
                self.0.call(source.py(), |draft| draft.add_blob(name, bytes))
            });
        }
        let reader = Source(source.clone().unbind());
        self.0.call(source.py(), |draft| draft.add_blob(name, reader))
    }

    fn share_blob(&self, py: Python<'_>, name: &str) -> PyResult<bool> {
        self.0.call(py, |draft| draft.share_blob(name))
    }

    fn add_handle(&self, py: Python<'_>, saved: &[u8], is_file: bool) -> PyResult<()> {
        let saved = handle(saved)?;
        self.0.call(
            py,
            |draft| if is_file { draft.add_file(&saved) } else { draft.add_stream(&saved) },
        )
    }

    fn save(&self, py: Python<'_>) -> PyResult<String> {
        json(&self.0.end(py, checkpoint::Draft::save)?)
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.0.close(py)
    }
}

#[pyclass(frozen, module = "onceward._native")]
pub struct Reader(pub Held<checkpoint::Reader>);

#[pymethods]
impl Reader {
    fn read(&self, py: Python<'_>, most: u64) -> PyResult<Vec<u8>> {
        let mut bytes = Vec::new();
        self.0.call(py, |reader| reader.take(most).read_to_end(&mut bytes).map_err(unwrap_io))?;
        Ok(bytes)
    }
}
