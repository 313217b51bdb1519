//! An error as data, for reports.

use super::Impact;
use crate::Error;
use alloc::boxed::Box;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

/// Something that is wrong with one object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The name of the error's [`Kind`](crate::Kind).
    pub kind: String,
    /// The name of its [`Code`](crate::Code).
    pub code: String,
    /// The object.
    pub object: String,
    /// The length, checksum or version that was expected.
    pub expected: Option<u64>,
    /// The one that was found.
    pub found: Option<u64>,
    /// What happened, in words.
    pub message: String,
    /// The next step.
    pub remedy: String,
    /// From the command: the command lines that the next step names, each ready for a shell.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
    /// For a snapshot of Flink's or SeaTunnel's: what it means for a restore.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impact: Option<Box<Impact>>,
}

impl From<&Error> for Finding {
    fn from(error: &Error) -> Self {
        Self {
            kind: error.kind().as_str().into(),
            code: error.code().as_str().into(),
            object: error.object().into(),
            expected: error.expected(),
            found: error.found(),
            message: error.message().to_string(),
            remedy: error.code().remedy().into(),
            commands: Vec::new(),
            impact: None,
        }
    }
}
