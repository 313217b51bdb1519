//! A sink.

use crate::buffer::with_bytes;
use crate::call::{json, raise};
use crate::held::Held;
use crate::stream::Stream;
use onceward::binding::{StreamState, sink_gathers};
use pyo3::prelude::*;

#[pyclass(frozen, module = "onceward._native")]
pub struct Sink(pub Held<onceward::sink::Sink>);

#[pymethods]
impl Sink {
    fn write(&self, partition: &str, record: &Bound<'_, PyAny>) -> PyResult<()> {
        with_bytes(record, |bytes| {
            let gathered = self.0.quickly(|sink| {
                sink_gathers(sink, partition, bytes.len()).then(|| sink.write_to(partition, bytes))
            });
            match gathered {
                Some(gathered) => gathered.map_err(raise),
                None => self.0.call(record.py(), |sink| sink.write_to(partition, bytes)),
            }
        })
    }

    fn set_header(&self, py: Python<'_>, header: &[u8]) -> PyResult<()> {
        self.0.call(py, |sink| sink.set_header(header))
    }

    fn roll(&self, py: Python<'_>) -> PyResult<()> {
        self.0.call(py, |sink| sink.roll())
    }

    fn begin_file(&self, py: Python<'_>, partition: &str, suffix: &str) -> PyResult<Stream> {
        self.0
            .call(py, |sink| sink.begin_file(partition, suffix))
            .map(|file| StreamState::InSink(file).into())
    }

    fn end_file(&self, py: Python<'_>, file: &Stream, keep: bool) -> PyResult<()> {
        match file.0.call(py, |state| Ok(state.take()))? {
            StreamState::InSink(whole) if keep => self.0.call(py, |sink| sink.add_file(whole)),
            StreamState::InSink(whole) | StreamState::GivenUp(whole) => {
                self.0.call(py, |sink| sink.drop_file(whole))
            }
            _ => Err(raise(file.0.ended())),
        }
    }

    fn wants_checkpoint(&self) -> bool {
        self.0.quickly(|sink| Some(sink.wants_checkpoint())).unwrap_or_default()
    }

    fn checkpoint(&self, py: Python<'_>, position: &[u8]) -> PyResult<String> {
        json(&self.0.call(py, |sink| sink.checkpoint(position))?)
    }

    fn finish(&self, py: Python<'_>, position: &[u8]) -> PyResult<String> {
        json(&self.0.end(py, |sink| sink.finish(position))?)
    }

    fn prepare(&self, py: Python<'_>, number: u64, position: &[u8]) -> PyResult<()> {
        self.0.call(py, |sink| sink.prepare(number, position))
    }

    fn commit(&self, py: Python<'_>, number: u64) -> PyResult<String> {
        json(&self.0.call(py, |sink| sink.commit(number))?)
    }

    fn abort(&self, py: Python<'_>, number: u64) -> PyResult<()> {
        self.0.call(py, |sink| sink.abort(number))
    }

    /// Unless it is `abandoned`, dropping records is an error.
    fn close(&self, py: Python<'_>, abandoned: bool) -> PyResult<()> {
        self.0.close_with(py, |sink| {
            if !abandoned {
                return sink.close();
            }
            sink.abandon();
            Ok(())
        })
    }
}
