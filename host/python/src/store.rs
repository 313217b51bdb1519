//! A store that is written in Python, behind the host's traits.

use crate::buffer::with_bytes;
use crate::call::{is_interrupted, note_raised};
use onceward::binding::{done, expected_version};
use onceward::store::{
    Append, Condition, EntryKind, Exclusion, Fault, FileId, Metadata, Multipart, OpenUpload, Part,
    PartLimits, Payload, Pending, Source, Store, StoreError, StoreResult, Upload, Visit,
};
use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub struct PythonStore {
    store: Py<PyAny>,
    location: String,
    /// The open files by their ids, if it appends.
    files: Option<Py<PyDict>>,
    limits: Option<PartLimits>,
    is_proven: AtomicBool,
}

impl PythonStore {
    pub fn new(store: &Bound<'_, PyAny>) -> PyResult<Self> {
        let classes = store.py().import("onceward.store")?;
        let is = |class| store.is_instance(&classes.getattr(class)?);
        let read_limits = || {
            let mut limits = PartLimits::default();
            limits.part_size = store.getattr("part_size")?.extract()?;
            limits.max_part_size = store.getattr("max_part_size")?.extract()?;
            (limits.max_parts, limits.concurrency) = (store.getattr("max_parts")?.extract()?, 1);
            PyResult::Ok(limits)
        };
        Ok(Self {
            store: store.clone().unbind(),
            location: store.getattr("location")?.extract()?,
            files: is("AppendStore")?.then(|| PyDict::new(store.py()).unbind()),
            limits: is("MultipartStore")?.then(read_limits).transpose()?,
            is_proven: false.into(),
        })
    }

    fn with<T>(&self, act: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> StoreResult<T> {
        if is_interrupted() {
            return Err(Fault::Transient.into());
        }
        Python::try_attach(|py| act(self.store.bind(py)).map_err(|error| failure(py, error)))
            .unwrap_or_else(|| Err(Fault::Transient.into()))
    }

    fn call(&self, method: &str, arguments: impl for<'py> PyCallArgs<'py>) -> StoreResult<()> {
        self.with(|store| store.call_method1(method, arguments).map(drop))
    }

    fn ask<T: for<'py> FromPyObjectOwned<'py>>(
        &self,
        method: &str,
        arguments: impl for<'py> PyCallArgs<'py>,
    ) -> StoreResult<T> {
        self.with(|store| store.call_method1(method, arguments)?.extract().map_err(Into::into))
    }

    fn files<'py>(&self, py: Python<'py>) -> Bound<'py, PyAny> {
        self.files
            .as_ref()
            .map_or_else(|| PyDict::new(py), |files| files.bind(py).clone())
            .into_any()
    }

    fn call_file(
        &self,
        file: FileId,
        method: &str,
        arguments: impl for<'py> PyCallArgs<'py>,
    ) -> StoreResult<()> {
        self.with(|store| {
            self.files(store.py()).get_item(file.0)?.call_method1(method, arguments).map(drop)
        })
    }
}

fn failure(py: Python<'_>, error: PyErr) -> StoreError {
    let name = py.import("onceward.store").and_then(|module| {
        module.call_method1("_fault_of", (error.value(py),))?.extract::<String>()
    });
    let fault = match name.as_deref().unwrap_or_default() {
        "not-found" => Fault::NotFound,
        "exists" => Fault::Exists,
        "changed" => Fault::Changed,
        "no-space" => Fault::NoSpace,
        "denied" => Fault::Denied,
        "read-only" => Fault::ReadOnly,
        "transient" => Fault::Transient,
        "outcome-unknown" => Fault::OutcomeUnknown,
        "invalid" => Fault::Invalid,
        "unsupported" => Fault::Unsupported,
        _ => Fault::Failed,
    };
    note_raised(py, &error);
    StoreError::new(fault, &error.to_string()).with_source(error)
}

/// Copies what a `read` has returned.
pub fn deliver(data: &Bound<'_, PyAny>, buffer: &mut [u8]) -> PyResult<usize> {
    with_bytes(data, |bytes| {
        let too_many = || PyValueError::new_err("read returned more bytes than were asked for");
        buffer.get_mut(..bytes.len()).ok_or_else(too_many)?.copy_from_slice(bytes);
        Ok(bytes.len())
    })
}

fn metadata(found: &Bound<'_, PyAny>) -> PyResult<Metadata> {
    let text = |field| found.getattr(field)?.extract::<String>();
    let kind = match &*text("kind")? {
        "object" => EntryKind::Object,
        "directory" => EntryKind::Directory,
        _ => EntryKind::Other,
    };
    let mut metadata = Metadata::new(kind, found.getattr("size")?.extract()?)
        .with_version(&text("version")?)
        .with_token(&text("token")?);
    metadata.modified = milliseconds(found.getattr("modified")?.extract()?);
    metadata.crc32 = found.getattr("crc32")?.extract()?;
    Ok(metadata)
}

fn milliseconds(seconds: Option<f64>) -> Option<u64> {
    seconds.map(|seconds| (seconds * 1e3) as u64)
}

impl Store for PythonStore {
    fn put(&self, name: &str, bytes: &[u8]) -> StoreResult<()> {
        self.call("put", (name, bytes))
    }

    fn read(&self, name: &str, offset: u64, buffer: &mut [u8]) -> StoreResult<usize> {
        self.with(|store| {
            deliver(&store.call_method1("read", (name, offset, buffer.len()))?, buffer)
        })
    }

    fn stat(&self, name: &str) -> StoreResult<Metadata> {
        self.with(|store| metadata(&store.call_method1("stat", (name,))?))
    }

    fn list(&self, directory: &str, prefix: &str, visit: &mut Visit<'_>) -> StoreResult<()> {
        self.with(|store| {
            for entry in store.call_method1("list", (directory, prefix))?.try_iter()? {
                let (own, found): (String, Bound<'_, PyAny>) = entry?.extract()?;
                visit(&own, &metadata(&found)?);
            }
            Ok(())
        })
    }

    fn delete(&self, name: &str) -> StoreResult<()> {
        self.call("delete", (name,))
    }

    fn as_append(&self) -> Option<&dyn Append> {
        self.files.is_some().then_some(self)
    }

    fn as_multipart(&self) -> Option<&dyn Multipart> {
        self.limits.is_some().then_some(self)
    }

    fn location(&self) -> &str {
        &self.location
    }
}

impl Append for PythonStore {
    fn create(&self, name: &str) -> StoreResult<FileId> {
        static NEXT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        let id = NEXT.fetch_add(1, Relaxed);
        self.with(|store| {
            self.files(store.py()).set_item(id, store.call_method1("create", (name,))?)
        })?;
        Ok(FileId(id))
    }

    fn append(&self, file: FileId, bytes: &[u8]) -> StoreResult<()> {
        self.call_file(file, "append", (bytes,))
    }

    fn sync(&self, file: FileId) -> StoreResult<()> {
        self.call_file(file, "sync", ())
    }

    fn close(&self, file: FileId) {
        Python::try_attach(|py| {
            let _ = self
                .files(py)
                .call_method1("pop", (file.0,))
                .and_then(|file| file.call_method0("close"));
        });
    }

    fn sync_existing(&self, name: &str) -> StoreResult<()> {
        self.call("sync_existing", (name,))
    }

    fn sync_directory(&self, directory: &str) -> StoreResult<()> {
        self.call("sync_directory", (directory,))
    }

    fn rename(&self, from: &str, to: &str, condition: Condition<'_>) -> StoreResult<()> {
        self.call("rename", (from, to, expected_version(condition)))
    }

    fn remove_empty_directory(&self, directory: &str) {
        let _ = self.call("remove_empty_directory", (directory,));
    }
}

impl Multipart for PythonStore {
    fn limits(&self) -> PartLimits {
        self.limits.unwrap_or_default()
    }

    fn exclusion(&self) -> Exclusion {
        if self.is_proven.load(Relaxed) { Exclusion::Proven } else { Exclusion::Unproven }
    }

    fn remember_proven(&self) {
        self.is_proven.store(true, Relaxed);
    }

    fn send(
        &self,
        name: &str,
        payload: Payload<'_>,
        token: Option<&str>,
        condition: Option<Condition<'_>>,
    ) -> Pending<()> {
        done(self.call(
            "send",
            (name, payload.bytes, token.unwrap_or_default(), condition.map(expected_version)),
        ))
    }

    fn begin(&self, name: &str, token: Option<&str>) -> StoreResult<String> {
        self.ask("begin", (name, token.unwrap_or_default()))
    }

    fn send_part(
        &self,
        Upload { name, id }: &Upload,
        number: u32,
        payload: Payload<'_>,
    ) -> Pending<String> {
        done(self.ask("send_part", (name, id, number, payload.bytes)))
    }

    fn copy_part(
        &self,
        Upload { name, id }: &Upload,
        number: u32,
        source: &Source,
    ) -> Pending<String> {
        let Source { version, offset, length, .. } = source;
        done(self.ask("copy_part", (name, id, number, &source.name, version, offset, length)))
    }

    fn complete(
        &self,
        Upload { name, id }: &Upload,
        tags: &[String],
        condition: Option<Condition<'_>>,
    ) -> StoreResult<()> {
        self.call("complete", (name, id, tags, condition.map(expected_version)))
    }

    fn abort(&self, Upload { name, id }: &Upload) -> StoreResult<()> {
        self.call("abort", (name, id))
    }

    fn parts(&self, Upload { name, id }: &Upload) -> StoreResult<Vec<Part>> {
        let parts: std::collections::BTreeMap<u32, String> = self.ask("parts", (name, id))?;
        Ok(parts.into_iter().map(|(number, tag)| Part { number, tag }).collect())
    }

    fn uploads(&self, name: &str) -> StoreResult<Vec<OpenUpload>> {
        let uploads: std::collections::BTreeMap<String, Option<f64>> =
            self.ask("uploads", (name,))?;
        Ok(uploads
            .into_iter()
            .map(|(id, began)| OpenUpload { id, began: milliseconds(began) })
            .collect())
    }

    fn delete_many(&self, names: &[String]) -> Vec<StoreResult<()>> {
        names.iter().map(|name| self.delete(name)).collect()
    }
}
