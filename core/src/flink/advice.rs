//! The next step after an error, as someone who runs a Flink job can take it.

use crate::{Code, Error, Kind};

/// For a file that is opened or committed.
pub fn for_any_file(error: &Error) -> &'static str {
    match error.code() {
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
    }
}

/// For the `file` that was open at a checkpoint, or is being written.
pub fn for_open_file(error: &Error, file: &str) -> &'static str {
    let is_compactors = file.rsplit('/').next().is_some_and(|own| own.starts_with('.'));
    match error.code() {
        Code::Published | Code::TargetDiffers if is_compactors => "restore from a later checkpoint",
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
        _ => for_any_file(error),
    }
}
