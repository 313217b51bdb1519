//! What Flink's two writers for S3 do at a restore.

use super::fate::{Case, Fate};
use super::recoverable::Upload;
use super::sink_state::Role;
use crate::audit::findings::Problem;
use crate::report::Outlook;
use crate::store::{self, Multipart, Part, StoreResult};
use crate::{Code, Result};
use alloc::{collections::BTreeSet, format, vec::Vec};

const REWIND: &str =
    "restore from a snapshot before the file was begun, which repeats the records since then";

/// What a store tells of an upload.
enum Seen {
    Open(Vec<Part>),
    Gone,
    /// A copy of a bucket has no uploads.
    Unknown,
}

fn look(objects: &dyn Multipart, name: &str, id: &str) -> StoreResult<Seen> {
    let parts = objects.parts(&store::Upload { name: name.into(), id: id.into() })?;
    // Some stores list an upload that is gone as one with no parts.
    let is_open = !parts.is_empty() || objects.uploads(name)?.iter().any(|open| open.id == id);
    Ok(if is_open { Seen::Open(parts) } else { Seen::Gone })
}

pub(super) fn judge(case: &Case<'_>, upload: &Upload) -> Result<Fate> {
    let seen = case.places.call(&case.address_of(&upload.target)?, |store, name| {
        store.as_multipart().map_or(Ok(Seen::Unknown), |objects| look(objects, name, &upload.id))
    })?;
    match seen.unwrap_or(Seen::Gone) {
        Seen::Gone => judge_gone(case, upload),
        Seen::Unknown if case.size_of(&upload.target)?.is_some() => judge_gone(case, upload),
        Seen::Unknown => Ok(judge_tail(case, upload)?.unwrap_or_else(|| {
            Fate::Unchecked("a copy of a bucket lacks its open uploads; verify the bucket".into())
        })),
        Seen::Open(parts) => {
            if let Some(problem) = lost_parts(case, upload, &parts) {
                return Ok(problem.into());
            }
            judge_tail(case, upload)?.map_or_else(|| case.unless_taken(), Ok)
        }
    }
}

fn lost_parts(case: &Case<'_>, upload: &Upload, parts: &[Part]) -> Option<Problem> {
    let there: BTreeSet<_> = parts.iter().map(|part| (part.number, part.tag.as_str())).collect();
    let kept = upload
        .parts
        .iter()
        .filter(|(number, tag)| there.contains(&(*number, tag.trim_matches('"'))));
    let expected = upload.parts.len() as u64;
    let found = kept.count() as u64;
    if found == expected {
        return None;
    }
    let message = format!(
        "the upload of {} has had parts replaced, so its commit will fail (expected {expected} parts \
         with their ETags, found {found})",
        case.title()
    );
    let problem = case.problem(Outlook::Fails, Code::UploadLost, &upload.target, message);
    let says = if upload.is_native { "Failed to complete multipart upload" } else { "InvalidPart" };
    Some(problem.values(expected, found).says(says).next(REWIND))
}

/// `None` if all is well.
fn judge_tail(case: &Case<'_>, upload: &Upload) -> Result<Option<Fate>> {
    let Some((tail, length)) = &upload.tail else { return Ok(None) };
    let found = case.size_of(tail)?;
    let problem = |outlook, code, what: &str| {
        case.problem(outlook, code, tail, format!("the tail of {} {what}", case.title()))
    };

    let problem = match found {
        // Flink deletes a tail once the next checkpoint is complete, whatever is retained.
        None if case.is_old && !upload.is_native => {
            let reason = format!("Flink has deleted the tail of {} since", case.title());
            return Ok(Some(Fate::Superseded(reason)));
        }
        _ if upload.is_native => {
            let what = format!(
                "is not read back by the native S3 writer of Flink 2.3.0, so a restore there goes on \
                 without its records (expected {length} bytes in the file, found none)"
            );
            let remedy = "copy the tail before you restore, and add its records to the output. For later \
                          snapshots, install onceward's plugin, or roll files at each checkpoint";
            problem(Outlook::Loses, Code::Gone, &what).expecting(*length).next(remedy)
        }
        Some(size) if size == *length => return Ok(None),
        Some(size) => {
            let what = format!("has been replaced (expected {length} bytes, found {size})");
            let problem = problem(Outlook::Fails, Code::WrongLength, &what).values(*length, size);
            let problem =
                problem.says("Downloading the last data chunk file gives incorrect length");
            problem.next(format!("put the object back from an older version, or {REWIND}"))
        }
        None => {
            let what = format!(
                "is missing (expected {length} bytes, found none). Flink deletes it once a later \
                 checkpoint is complete"
            );
            let problem = problem(Outlook::Fails, Code::Missing, &what).expecting(*length);
            let remedy = "restore from the job's latest checkpoint, put the object back from an older version";
            problem
                .says("FileNotFoundException: No such file or directory")
                .next(format!("{remedy}, or {REWIND}"))
        }
    };
    Ok(Some(problem.into()))
}

fn judge_gone(case: &Case<'_>, upload: &Upload) -> Result<Fate> {
    let is_open = case.file.role == Role::Open;
    let expected = upload.bytes_in_parts;
    Ok(match case.size_of(&upload.target)? {
        Some(_) if is_open => case.published_since(),
        Some(size) if size == expected => Fate::Sound,
        Some(size) if upload.is_native => case.differs(Outlook::Loses, expected, size).into(),
        Some(size) => case
            .differs(Outlook::Fails, expected, size)
            .says("Inconsistent result for object")
            .into(),
        None if case.is_done => case.published_since(),
        None => {
            let message = format!(
                "the upload of {} was aborted or has expired, or a consumer has taken the file (expected \
                 the upload {:?} or its object, found neither)",
                case.title(),
                upload.id
            );
            let says = match (is_open, upload.is_native) {
                (true, true) => "upload does not exist",
                (true, false) => "Uploading parts failed … upload does not exist",
                (false, true) => "Failed to complete multipart upload for key",
                (false, false) => "Recovering commit failed for object … is not valid",
            };
            let remedy = match is_open {
                true => format!("{REWIND}; and let the bucket keep unfinished uploads for longer"),
                false => format!("if a consumer has the file, put it back; else {REWIND}"),
            };
            let problem = case.problem(Outlook::Fails, Code::UploadLost, &upload.target, message);
            problem.says(says).next(remedy).into()
        }
    })
}
