//! Taking back a batch that an earlier run recorded and did not publish whole.
//!
//! Its commit failed or never returned, so its engine counts it as not written.

use crate::format::{Handle, name};
use crate::store::Store;
use crate::stream::{evidence, exclusion, query};
use crate::{Code, Error, Result, limits};
use alloc::{string::String, vec, vec::Vec};

/// Whether a release that left no receipts has published any of the files. There a commit could
/// succeed and still leave its files pending, so they are never taken back.
pub(super) fn may_have_succeeded(store: &dyn Store, files: &[Handle]) -> Result<bool> {
    let buffer = &mut vec![0; limits::BUFFER];
    for file in files {
        if query::is_at_target(store, file, buffer)? && evidence::find(store, file)?.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Once its run is fenced: sees to it that no more of its files appear. Returns those that have, named
/// from `output`.
pub(super) fn stop(store: &dyn Store, output: &str, files: &[Handle]) -> Result<Vec<String>> {
    let buffer = &mut vec![0; limits::BUFFER];
    let mut published = Vec::new();
    for file in files {
        exclusion::revoke_all(store, file)?;
        if query::is_at_target(store, file, buffer)? {
            published.push(name::below(output, file.target()).into());
        } else if evidence::find(store, file)?.is_some() {
            return Err(Error::new(Code::PartlyTaken, file.target()));
        }
    }
    Ok(published)
}
