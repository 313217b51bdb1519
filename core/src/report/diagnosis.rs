//! What `doctor` and the conformance suite found.

use crate::Result;
use alloc::string::{String, ToString};
use alloc::{format, vec::Vec};
use serde::{Deserialize, Serialize};

/// How a check went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Grade {
    /// It works.
    Ok,
    /// The guarantees hold, but there is something to know.
    Warning,
    /// A guarantee would not hold, so writes that need this are refused.
    Failed,
}

/// One thing that was tried or read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// What was checked.
    pub name: String,
    /// How it went.
    pub grade: Grade,
    /// What was seen; may be empty.
    pub detail: String,
    /// The next step; empty if all is well.
    pub remedy: String,
}

impl Check {
    /// A check that a host made itself.
    pub fn new(name: &str, grade: Grade, detail: &str, remedy: &str) -> Self {
        Self { name: name.into(), grade, detail: detail.into(), remedy: remedy.into() }
    }

    /// The warning for a network or FUSE filesystem of this kind, which only a host can tell.
    #[doc(hidden)]
    pub fn of_shared_filesystem(kind: &str) -> Self {
        let detail = format!(
            "{kind}: fencing and create-only names hold, as far as its server keeps its syncs; \
             overwrites exclude each other only on one mount"
        );
        let remedy =
            "overwrite a file from one machine only, and see docs/filesystems.md for mount options";
        Self::new("filesystem", Grade::Warning, &detail, remedy)
    }
}

/// Whether a store can keep the guarantees.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The checks, in the order that they ran.
    pub checks: Vec<Check>,
}

impl Diagnosis {
    /// Whether no check failed.
    pub fn is_sound(&self) -> bool {
        self.checks.iter().all(|check| check.grade != Grade::Failed)
    }

    pub(crate) fn add(&mut self, name: &str, if_not: Grade, result: Result<()>) {
        self.checks.push(match result {
            Ok(()) => Check::new(name, Grade::Ok, "", ""),
            Err(error) => {
                Check::new(name, if_not, &error.message().to_string(), error.code().remedy())
            }
        });
    }
}
