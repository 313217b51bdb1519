//! Which of a coordinator's checkpoint numbers a sink can go to.

use crate::format::sink::SinkState;
use crate::{Code, Error, Result};
use alloc::{format, vec::Vec};

/// How many prepared checkpoints a sink commits as it is opened in `directory`.
pub(super) fn count_to_restore(
    state: &SinkState,
    directory: &str,
    restore: Option<u64>,
) -> Result<usize> {
    if state.directory != directory && state.streams().next().is_some() {
        let cause = format!("it has open files, so it must be opened as {:?}", state.directory);
        return Err(Error::new(Code::BadArgument, directory).with_cause(&cause));
    }
    match restore {
        Some(number) => count_up_to(state, directory, number),
        None if state.prepared.is_empty() => Ok(0),
        None => Err(refusal(state, directory, Code::Undecided)),
    }
}

/// How many prepared checkpoints lead up to `number`, which is one of them or the committed one.
pub(super) fn count_up_to(state: &SinkState, directory: &str, number: u64) -> Result<usize> {
    match state.prepared.iter().position(|checkpoint| checkpoint.number == number) {
        Some(at) => Ok(at + 1),
        None if number == state.committed.number => Ok(0),
        None => Err(refusal(state, directory, Code::BadArgument)
            .with_more_cause(&format!("it cannot go to checkpoint {number}"))),
    }
}

/// An error that says which numbers the sink has.
pub(super) fn refusal(state: &SinkState, directory: &str, code: Code) -> Error {
    let prepared: Vec<_> = state.prepared.iter().map(|checkpoint| checkpoint.number).collect();
    let cause = format!("it has committed {}, and prepared {prepared:?}", state.committed.number);
    Error::new(code, directory).with_cause(&cause)
}
