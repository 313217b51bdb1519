//! `onceward._native`: the Rust host, for the Python package around it. Handles cross as bytes, and
//! options and reports as JSON.

mod buffer;
mod call;
mod checkpoint;
mod client;
mod held;
mod log;
mod progress;
mod repair;
mod sink;
mod store;
mod stream;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use crate::call::{json, raise};
    use onceward::binding::{self, Purpose};
    use pyo3::prelude::*;
    use std::ffi::OsString;

    #[pymodule_export]
    use crate::{
        checkpoint::{Draft, Job, Reader},
        client::Client,
        progress::{copy, ship},
        repair::repair,
        sink::Sink,
        stream::Stream,
    };

    #[pymodule_export]
    const COMPONENT: &[u8] = onceward::embed::COMPONENT;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn describe(handle: &[u8]) -> PyResult<String> {
        json(&onceward::report::HandleSummary::from(&crate::call::handle(handle)?))
    }

    #[pymodule_init]
    fn init(_module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::log::start();
        Ok(())
    }

    /// The root that a URL leads to, and the name below it.
    #[pyfunction]
    fn locate(url: OsString, purpose: &str, handle: Option<&[u8]>) -> PyResult<(OsString, String)> {
        let handle = handle.map(crate::call::handle).transpose()?;
        let purpose = match purpose {
            "root" => Purpose::Root,
            "file" => Purpose::File(handle.as_ref()),
            "report" => Purpose::Report,
            _ => Purpose::Directory,
        };
        binding::locate(&url, purpose).map_err(raise)
    }

    #[pyfunction]
    fn partition_name(key: &str, value: &str) -> String {
        onceward::sink::partition_name(key, value)
    }

    /// The exception for a code, so that the Python half raises the same ones.
    #[pyfunction]
    fn error(code: &str, object: &str, cause: &str) -> PyErr {
        let code = onceward::Code::from_name(code).unwrap_or(onceward::Code::BadArgument);
        raise(onceward::Error::new(code, object).with_cause(cause))
    }

    #[pyfunction]
    fn note_fork() {
        crate::held::FORKS.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
    }

    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| onceward::cli::main(arguments))
    }
}
