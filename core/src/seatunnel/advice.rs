//! The next step after an error, as someone who runs a SeaTunnel job can take it.

use crate::{Code, Error, Kind};

/// What to do about it.
pub fn remedy(error: &Error) -> &'static str {
    match error.kind() {
        Kind::Damaged if error.object().ends_with(".ser") => {
            "put the file back from a backup, or move it away, so that the job goes on from the one before. \
             `onceward verify` on the job's directory tells which are sound"
        }
        Kind::Damaged => {
            "put the object back from a backup, or run `onceward checkpoint rollback` on the pipeline's \
             directory; the job then repeats the records since the checkpoint before"
        }
        Kind::Fenced => {
            "if no other master runs the job, restore it by its id. To start it from nothing, give it a new id"
        }
        _ if error.code() == Code::NoSpace => {
            "free some space, and restore the job if it has failed; its last checkpoint is whole"
        }
        _ => error.code().remedy(),
    }
}
