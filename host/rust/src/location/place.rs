//! A name in a store.

use crate::report::{Finding, Query};
use crate::{Onceward, Options, Result};

pub struct Place {
    pub once: Onceward,
    pub name: String,
    /// Empty for the default.
    pub staging: String,
}

impl Place {
    /// `options`, with this place's staging directory if it has one.
    pub fn staged(&self, options: Options) -> Result<Options> {
        if self.staging.is_empty() { Ok(options) } else { options.staging(&self.staging) }
    }

    pub fn query(&self) -> Query {
        let mut query = Query::new(&self.name);
        query.staging.clone_from(&self.staging);
        query
    }

    /// The path or URL of an object in a report. One of Flink's beyond the root has that as its name.
    pub fn full_name(&self, object: &str) -> String {
        match self.once.location_of(object) {
            _ if super::is_address(object) => object.into(),
            here if here.is_empty() => ".".into(),
            located => located,
        }
    }

    /// For a target that is published already: deletes what a run that died in its cleanup has left.
    /// What failed is logged, and returned.
    pub fn finish_cleanup(&self) -> Vec<Finding> {
        match self.once.gc(&self.query()) {
            Ok(report) => report.failures,
            Err(error) => {
                let failures = vec![Finding::from(&error)];
                crate::log::failed_cleanups(&failures);
                failures
            }
        }
    }
}
