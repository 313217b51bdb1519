//! How cleanup aborts an upload whose id it lost, and which may therefore be a rival's.
//!
//! A rival's carrier that was aborted would pass for completed. So cleanup first sends an *abort notice*, an
//! empty part with the last number, and *then* looks for other parts. A commit sends its first part,
//! and *then* looks for a notice. One of the two therefore sees the other.

use super::bucket::EMPTY;
use crate::store::{At, Fault, Multipart, Upload};
use crate::{Code, Error, Result};

/// Aborts the upload, unless somebody has sent it a part of a file.
pub(super) fn abort_if_unused(objects: &dyn Multipart, upload: &Upload) -> Result<()> {
    let notice = objects.limits().max_parts.max(2);
    let is_unused = || -> Result<bool> {
        let parts = objects.parts(upload).found_at(&upload.name)?;
        Ok(parts.is_some_and(|parts| parts.iter().all(|part| part.number == notice)))
    };
    if !is_unused()? {
        return Ok(());
    }

    match objects.send_part(upload, notice, EMPTY)() {
        // It is gone, or another program began it with settings that our parts do not have.
        Err(error) if matches!(error.fault(), Fault::NotFound | Fault::Invalid) => return Ok(()),
        sent => sent.at(&upload.name)?,
    };

    if is_unused()? {
        objects.abort(upload).at(&upload.name)?;
    }
    Ok(())
}

/// For an upload that has got its first part, and no other. If it passes, no notice can abort it.
pub(super) fn require_none(objects: &dyn Multipart, upload: &Upload) -> Result<()> {
    let parts = objects.parts(upload).at(&upload.name)?;
    // Some stores list an upload that is gone as one with no parts.
    if parts.is_empty() || parts.iter().any(|part| part.number != 1) {
        let error = Error::new(Code::Contended, &upload.name);
        return Err(error.with_cause("another writer's cleanup has taken its upload"));
    }
    Ok(())
}
