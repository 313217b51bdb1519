//! The host's client, on one store.

use crate::call::{blocking, handle, json, raise, settings};
use crate::checkpoint::{Job, Reader, id};
use crate::held::Held;
use crate::sink::Sink;
use crate::store::PythonStore;
use crate::stream::Stream;
use onceward::binding::{
    self, BatchSettings, QuerySettings, SinkSettings, StreamSettings, StreamState,
};
use onceward::checkpoint::{Blob, ClaimMode, JobOptions};
use onceward::{Onceward, Outcome};
use pyo3::prelude::*;
use std::ffi::OsString;
use std::mem::ManuallyDrop;

#[pyclass(frozen, module = "onceward._native")]
pub struct Client {
    once: ManuallyDrop<Onceward>,
    process: u32,
}

impl From<Onceward> for Client {
    fn from(once: Onceward) -> Self {
        Self { once: ManuallyDrop::new(once), process: std::process::id() }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // After a fork its threads are not there to be stopped.
        if self.process == std::process::id() {
            // SAFETY: the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.once) }
        }
    }
}

#[pymethods]
impl Client {
    #[staticmethod]
    fn at(py: Python<'_>, root: OsString, options: &str, mode: u32) -> PyResult<Self> {
        let options = settings(options)?;
        Ok(blocking(py, || binding::client(&root, options, mode))?.into())
    }

    #[staticmethod]
    fn custom(store: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Onceward::new(PythonStore::new(store)?).into())
    }

    fn location_of(&self, name: &str) -> String {
        binding::location_of(&self.once, name)
    }

    fn names(&self, py: Python<'_>, directory: &str) -> PyResult<Vec<String>> {
        let mut names = Vec::new();
        blocking(py, || {
            let listed =
                self.once.store().list(directory, "", &mut |own, _| names.push(own.into()));
            listed.map_err(|error| error.at(&binding::location_of(&self.once, directory)))
        })?;
        Ok(names)
    }

    fn open(&self, py: Python<'_>, target: &str, options: &str) -> PyResult<Stream> {
        let options: StreamSettings = settings(options)?;
        Ok(StreamState::Writing(blocking(py, || self.once.open(target, &options.build()?))?).into())
    }

    fn recover(&self, py: Python<'_>, saved: &[u8], options: &str) -> PyResult<Stream> {
        let saved = handle(saved)?;
        let options: StreamSettings = settings(options)?;
        Ok(StreamState::Writing(blocking(py, || self.once.recover(&saved, &options.build()?))?)
            .into())
    }

    fn commit(&self, py: Python<'_>, saved: &[u8]) -> PyResult<bool> {
        let saved = handle(saved)?;
        Ok(blocking(py, || self.once.commit(&saved))? == Outcome::Published)
    }

    fn commit_all(&self, py: Python<'_>, saved: Vec<Vec<u8>>) -> PyResult<Vec<bool>> {
        let saved = saved.iter().map(|saved| handle(saved)).collect::<PyResult<Vec<_>>>()?;
        let is_new = |outcome: onceward::Result<_>| Ok(outcome? == Outcome::Published);
        blocking(py, || self.once.commit_all(&saved).into_iter().map(is_new).collect())
    }

    fn discard(&self, py: Python<'_>, saved: &[u8]) -> PyResult<()> {
        let saved = handle(saved)?;
        blocking(py, || self.once.discard(&saved))
    }

    fn report(
        &self,
        py: Python<'_>,
        report: &str,
        location: &str,
        options: &str,
        saved: Option<&[u8]>,
    ) -> PyResult<String> {
        let mut query = settings::<QuerySettings>(options)?.build(location).map_err(raise)?;
        query.handle = saved.map(handle).transpose()?;
        match report {
            "status" => json(&blocking(py, || self.once.status(&query))?),
            "verify" => json(&blocking(py, || self.once.verify(&query))?),
            "gc" => json(&blocking(py, || self.once.gc(&query))?),
            "doctor" => json(&blocking(py, || self.once.doctor(&query))?),
            _ => json(&blocking(py, || self.once.conformance(location))?),
        }
    }

    fn sink(
        &self,
        py: Python<'_>,
        directory: &str,
        options: &str,
        header: &[u8],
        state: Option<(PyRef<'_, Self>, String)>,
    ) -> PyResult<(Sink, Option<Vec<u8>>)> {
        let mut options = settings::<SinkSettings>(options)?.build().map_err(raise)?.header(header);
        if let Some((client, directory)) = state {
            options = options.state(&client.once, &directory);
        }
        let (sink, position) = blocking(py, || self.once.sink(directory, &options))?;
        Ok((Sink(Held::new("sink", sink)), position))
    }

    fn open_in_batch(
        &self,
        py: Python<'_>,
        batch: (String, String, u64),
        partition: &str,
        task: u32,
        suffix: &str,
    ) -> PyResult<Stream> {
        let batch = self.once.batch(&batch.0, &batch.1, batch.2);
        Ok(StreamState::Writing(blocking(py, || batch.open(partition, task, suffix))?).into())
    }

    fn commit_batch(
        &self,
        py: Python<'_>,
        batch: (String, String, u64),
        run: &str,
        files: Vec<Vec<u8>>,
        options: &str,
    ) -> PyResult<String> {
        let files = files.iter().map(|file| handle(file)).collect::<PyResult<Vec<_>>>()?;
        let options: BatchSettings = settings(options)?;
        let batch = options.apply(self.once.batch(&batch.0, &batch.1, batch.2));
        json(&blocking(py, || batch.commit(run, &files))?)
    }

    fn last_batch(&self, py: Python<'_>, directory: &str, writer: &str) -> PyResult<Option<u64>> {
        blocking(py, || self.once.last_batch(directory, writer))
    }

    fn take_over(
        &self,
        py: Python<'_>,
        directory: &str,
        retain: Option<u32>,
        assume_published: bool,
    ) -> PyResult<(Job, String)> {
        let mut options = JobOptions::new().assume_published(assume_published);
        options.retain = retain;
        let (job, latest) = blocking(py, || self.once.checkpoints(directory).take_over(&options))?;
        Ok((Job(Held::new("job", job)), json(&latest)?))
    }

    fn load(&self, py: Python<'_>, directory: &str, checkpoint: Option<&str>) -> PyResult<String> {
        let store = self.once.checkpoints(directory);
        let checkpoint = checkpoint.map(id).transpose()?;
        json(&blocking(py, || {
            checkpoint.map_or_else(|| store.latest(), |id| store.load(id).map(Some))
        })?)
    }

    fn open_blob(&self, py: Python<'_>, object: String, size: u64, crc32: u32) -> PyResult<Reader> {
        let reader =
            blocking(py, || self.once.checkpoints("").read_blob(&Blob::new(object, size, crc32)))?;
        Ok(Reader(Held::new("reader", reader)))
    }

    fn delete(
        &self,
        py: Python<'_>,
        directory: &str,
        checkpoint: Option<&str>,
    ) -> PyResult<String> {
        let store = self.once.checkpoints(directory);
        let checkpoint = checkpoint.map(id).transpose()?;
        json(&blocking(py, || {
            checkpoint.map_or_else(|| store.delete_all(), |id| store.delete(id))
        })?)
    }

    fn plan_rollback(&self, py: Python<'_>, directory: &str, to: Option<&str>) -> PyResult<String> {
        let to = to.map(id).transpose()?;
        json(&blocking(py, || self.once.checkpoints(directory).plan_rollback(to))?)
    }

    fn roll_back(&self, py: Python<'_>, directory: &str, plan: &str) -> PyResult<String> {
        let plan = settings(plan)?;
        json(&blocking(py, || self.once.checkpoints(directory).roll_back(&plan))?)
    }

    fn savepoint(
        &self,
        py: Python<'_>,
        directory: &str,
        checkpoint: Option<&str>,
        to: &Self,
        to_directory: &str,
    ) -> PyResult<String> {
        let checkpoint = checkpoint.map(id).transpose()?;
        let to = to.once.checkpoints(to_directory);
        Ok(blocking(py, || self.once.checkpoints(directory).savepoint(checkpoint, &to))?
            .to_string())
    }

    fn restore(
        &self,
        py: Python<'_>,
        directory: &str,
        checkpoint: Option<&str>,
        to: &Self,
        to_directory: &str,
        claim: bool,
    ) -> PyResult<String> {
        let checkpoint = checkpoint.map(id).transpose()?;
        let snapshot = self.once.checkpoints(directory);
        let mode = if claim { ClaimMode::Claim } else { ClaimMode::NoClaim };
        json(&blocking(py, || {
            to.once.checkpoints(to_directory).restore(&snapshot, checkpoint, mode)
        })?)
    }
}
