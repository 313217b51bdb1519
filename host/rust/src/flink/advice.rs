//! Errors as someone who runs a Flink job can act on them.

use crate::{Code, Error, Kind};
use std::fmt;

/// An error, with the file that it concerns and a next step in Flink's terms.
#[derive(Clone, Debug)]
pub struct Failure {
    /// What happened.
    pub error: Box<Error>,
    /// The next step.
    pub remedy: &'static str,
    file: String,
}

impl Failure {
    pub(super) fn new(error: Error, file: &str) -> Self {
        let remedy = match error.code() {
            Code::Gone => {
                "put its staged bytes back, or restore from a checkpoint before the file was begun. If a \
                 consumer has it, or its records may be lost, set `onceward.assume-published: true`"
            }
            Code::Unconfirmed => {
                "if a consumer has the file, set `onceward.assume-published: true`; if none has, delete \
                 this object and restore again"
            }
            Code::Published => {
                "two jobs were restored from one snapshot; run only the one that published the file. To \
                 go on without these bytes, set `onceward.assume-published: true`"
            }
            Code::TargetDiffers | Code::TargetChanged => {
                "move that file away, or set `onceward.replace-existing: true` to replace it; nothing is lost"
            }
            Code::TargetNotFile => "move it away; nothing is lost",
            Code::Unconditional => {
                "use another store, or set `onceward.s3.single-writer: true` if no two jobs ever write one file"
            }
            _ if error.kind() == Kind::Damaged => {
                "put a sound copy of that object back, or restore from a checkpoint before the file was \
                 begun. To give up the file's records, delete its staged objects and set \
                 `onceward.assume-published: true`"
            }
            code => code.remedy(),
        };
        Self { error: error.into(), remedy, file: file.into() }
    }

    pub(super) fn of_open_file(error: Error, file: &str) -> Self {
        let is_compactors = file.rsplit('/').next().is_some_and(|own| own.starts_with('.'));
        let remedy = match error.code() {
            Code::Published | Code::TargetDiffers if is_compactors => {
                "restore from a later checkpoint"
            }
            Code::Published => {
                "restore from a later checkpoint, or set `onceward.continue-in-sibling: true` to go on in a \
                 new file beside it; the records after this checkpoint then repeat"
            }
            Code::TargetDiffers => {
                "restore from a checkpoint of the run that published it. To give up the file's records, set \
                 both `onceward.assume-published` and `onceward.continue-in-sibling` to true"
            }
            Code::Poisoned => "let the job restart from its last checkpoint",
            _ if error.kind() == Kind::Damaged && is_compactors => {
                "put a sound copy of its staged bytes back, or restore from a checkpoint before the file was begun"
            }
            _ if error.kind() == Kind::Damaged => {
                "put a sound copy of its staged bytes back, or restore from a checkpoint before the file was \
                 begun. To give up the file's records, delete its staged objects, and set both \
                 `onceward.assume-published` and `onceward.continue-in-sibling` to true"
            }
            _ => return Self::new(error, file),
        };
        Self { error: error.into(), remedy, file: file.into() }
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
