//! `onceward._native`: the Rust host, for the Python package around it. Handles cross as bytes, and
//! options and reports as JSON.

mod buffer;
mod call;
mod checkpoint;
mod client;
mod held;
mod options;
mod sink;
mod store;
mod stream;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use crate::call::{json, raise};
    use onceward::cli::Location;
    use pyo3::prelude::*;
    use std::ffi::OsString;

    #[pymodule_export]
    use crate::{
        checkpoint::{Draft, Job, Reader},
        client::Client,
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

    /// The bucket, if there is one, and the key or path; and whether that is a directory.
    #[pyfunction]
    fn parse_location(text: OsString) -> PyResult<(Option<String>, OsString, bool)> {
        let location = Location::parse(&text).map_err(raise)?;
        let is_directory = location.is_directory();
        Ok(match location {
            Location::Local(path) => (None, path.into(), is_directory),
            Location::S3 { bucket, key } => (Some(bucket), key.into(), is_directory),
        })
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
