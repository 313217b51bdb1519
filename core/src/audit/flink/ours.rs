//! What our plugin does at a restore. Its handles have checksums, so every byte is read.

use super::fate::{Case, Fate};
use super::sink_state::Role;
use super::view::View;
use crate::audit::findings::Problem;
use crate::flink::{Recoverable, advice, forecast};
use crate::report::Outlook;
use crate::{Code, Error, Kind, Result};
use alloc::{format, string::ToString};

pub(super) fn judge(case: &Case<'_>, ours: &Recoverable, buffer: &mut [u8]) -> Result<Fate> {
    let handle = &ours.handle;
    case.places.locate(&case.address_of(&case.file.target)?)?;
    let view = View::new(case, &ours.root, handle.chunk().is_none());
    let is_open = case.file.role == Role::Open;
    let outcome = match is_open {
        true => forecast::recover(&view, handle, buffer),
        false => match forecast::commit(&view, handle, buffer) {
            Ok(false) if case.file.role == Role::ToCompact => return judge_published_input(case),
            is_staged => is_staged.map(|_| ()),
        },
    };

    let error = match outcome {
        Ok(()) => return Ok(Fate::Sound),
        Err(error) if is_open && error.code() == Code::Published => {
            return Ok(case.published_since());
        }
        Err(error) => {
            let address = view.address_of(error.object())?;
            error.with_object(&address)
        }
    };
    if matches!(error.kind(), Kind::Unavailable | Kind::Refused) {
        return Err(error);
    }

    let remedy = match is_open {
        true => advice::for_open_file(&error, handle.target()),
        false => advice::for_any_file(&error),
    };
    let says = error.message().to_string();
    let message = format!("{}: {says}", case.title());
    let problem = Problem::of_error(Outlook::Fails, &case.places.named(error));
    Ok(problem.described(message).says(says).next(remedy).into())
}

/// A receipt is not enough for a compactor, which needs the bytes.
fn judge_published_input(case: &Case<'_>) -> Result<Fate> {
    if case.size_of(&case.file.target)?.is_some() {
        return Ok(Fate::Sound);
    }
    Ok(Fate::Superseded(format!("{} has been published and compacted since", case.title())))
}

/// For a handle that fails its own checks, in the state of the snapshot `object`.
pub(super) fn judge_corrupt(case: &Case<'_>, object: &str, error: &Error) -> Fate {
    let message = format!("the state of {} is damaged: {}", case.title(), error.message());
    let problem = Problem::new(Outlook::Fails, Code::Unreadable, object, message);
    let remedy = "put the snapshot back from a backup, or restore from the newest sound one";
    problem.says("handle in the checkpoint cannot be read").next(remedy).into()
}
