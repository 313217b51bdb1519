//! Errors as someone who runs a job of Flink's or SeaTunnel's can act on them.

use crate::Error;
use onceward_core::flink::advice;
use std::fmt;

/// An error, with the file that it concerns and a next step in the engine's terms.
#[derive(Clone, Debug)]
pub struct Failure {
    /// What happened.
    pub error: Box<Error>,
    /// The next step.
    pub remedy: &'static str,
    file: String,
}

impl Failure {
    pub(crate) fn with_remedy(error: Error, remedy: &'static str, file: &str) -> Self {
        Self { error: error.into(), remedy, file: file.into() }
    }

    pub(super) fn new(error: Error, file: &str) -> Self {
        let remedy = advice::for_any_file(&error);
        Self::with_remedy(error, remedy, file)
    }

    pub(super) fn of_open_file(error: Error, file: &str) -> Self {
        let remedy = advice::for_open_file(&error, file);
        Self::with_remedy(error, remedy, file)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: ", self.file)?;
        let object = self.error.object();
        if !object.is_empty() && !self.file.starts_with(object) {
            write!(f, "in {object:?}, ")?;
        }
        write!(f, "{}. Next: {}", self.error.message(), self.remedy)?;
        if self.remedy.contains("`onceward.") {
            f.write_str(". A setting goes in the cluster's configuration, and holds for all its jobs from its next start")?;
        }
        Ok(())
    }
}
