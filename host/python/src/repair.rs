//! Repairs.

use crate::call::{blocking, json, raise, settings};
use onceward::repair::{Consent, Cost, RepairOptions};
use onceward::{Code, Error, Stores};
use pyo3::prelude::*;
use std::ffi::OsString;

#[pyfunction]
pub fn repair(
    py: Python<'_>,
    url: OsString,
    consent: &str,
    state: Option<OsString>,
    name: Option<&str>,
    storage_options: &str,
) -> PyResult<String> {
    let mut options = RepairOptions::new().consent(match consent {
        "plan" => Consent::Plan,
        "harmless" => Consent::Harmless,
        "repeat" => Consent::Accept(Cost::Repeat),
        "lose" => Consent::Accept(Cost::Lose),
        other => {
            let error = Error::new(Code::BadArgument, other);
            return Err(raise(error.with_cause("consent is plan, harmless, repeat or lose")));
        }
    });
    if let Some(state) = state {
        options = options.state(state);
    }
    if let Some(name) = name {
        options = options.name(name);
    }
    let stores = Stores::with_options(settings(storage_options)?);
    json(&blocking(py, || stores.repair(&url, &options))?)
}
