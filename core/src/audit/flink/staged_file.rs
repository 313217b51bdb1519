//! What Flink's writer for a disk does at a restore.

use super::fate::{Case, Fate, REWIND};
use super::recoverable::StagedFile;
use super::sink_state::Role;
use crate::report::Outlook;
use crate::{Code, Result};
use alloc::format;

pub(super) fn judge(case: &Case<'_>, file: &StagedFile) -> Result<Fate> {
    // The staged file first, since a running job may rename it meanwhile.
    let Some(size) = case.size_of(&file.staged)? else { return judge_unstaged(case, file) };
    let lengths = format!("(expected {} bytes, found {size})", file.length);
    let wrong = |outlook, what| {
        let message = format!("{} {what} {lengths}", case.title());
        case.problem(outlook, Code::WrongLength, &file.staged, message).values(file.length, size)
    };

    if size < file.length {
        let problem = wrong(Outlook::Fails, "is cut short");
        return Ok(problem.says("Missing data in tmp file").next(REWIND).into());
    }
    if size > file.length && case.file.role != Role::Open {
        let what = "has grown since it was closed, and a restore will cut it in silence";
        let remedy = "if the job has run from an older snapshot since, restore from that run's latest; \
                      else copy the file before you restore, and look at what is cut off";
        return Ok(wrong(Outlook::Loses, what).next(remedy).into());
    }
    case.unless_taken()
}

fn judge_unstaged(case: &Case<'_>, file: &StagedFile) -> Result<Fate> {
    let published = case.size_of(&file.target)?;
    let missing = |outlook, code, what| {
        let message =
            format!("{} {what} (expected {} bytes, found none)", case.title(), file.length);
        case.problem(outlook, code, &file.staged, message).expecting(file.length)
    };

    Ok(match (case.file.role, published) {
        (Role::Open, Some(_)) => case.published_since(),
        (Role::Open | Role::ToCompact, None) if case.is_done => case.published_since(),
        (Role::Open, None) => {
            let problem = missing(Outlook::Fails, Code::Missing, "is neither staged nor published");
            problem.says("java.io.FileNotFoundException: File Not Found").next(REWIND).into()
        }
        (_, Some(size)) if size != file.length && !case.is_done => {
            case.differs(Outlook::Loses, file.length, size).into()
        }
        (Role::ToCompact, None) => {
            let what = "is neither staged nor published, and the compactor will look for it";
            let problem = missing(Outlook::Fails, Code::Missing, what);
            problem.says("java.io.FileNotFoundException").next(REWIND).into()
        }
        (Role::Pending, None) if !case.is_done => {
            let what = "is neither staged nor published. Unless a consumer has it, its records are lost, \
                        and Flink will go on with no error";
            let remedy = format!("if a consumer has the file, all is well; else {REWIND}");
            missing(Outlook::Loses, Code::Gone, what).next(remedy).into()
        }
        _ => Fate::Sound,
    })
}
