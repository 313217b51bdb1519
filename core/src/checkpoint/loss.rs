//! A successor's cleanup pulls objects from under a job. So a loss counts only once no successor is seen.

use crate::{Code, Error, Kind, Result};

/// For a job, or one of its streams, that has failed with `code`: fails with the error to report in
/// its place, if there is one. `look` fails with [`Code::Fenced`] if it sees a successor.
#[doc(hidden)]
pub fn confirm_failure(code: Code, look: impl FnOnce() -> Result<()>) -> Result<()> {
    if code.kind() == Kind::Unavailable && code != Code::Contended {
        return Ok(());
    }
    let is_loss = matches!(code.kind(), Kind::Damaged | Kind::Indeterminate);
    match look() {
        Err(error) if error.kind() == Kind::Fenced || is_loss => Err(error),
        _ => Ok(()),
    }
}

/// What to report for `error`. See [`confirm_failure`].
#[doc(hidden)]
pub fn explain(error: Error, look: impl FnOnce() -> Result<()>) -> Error {
    confirm_failure(error.code(), look).err().unwrap_or(error)
}
