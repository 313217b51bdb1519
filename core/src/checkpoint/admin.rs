//! Deleting and rolling back. Both take the store over, and work on a damaged one too.

use super::owner::Owner;
use super::{CheckpointId, Directory, FileSummary, check};
use crate::format::manifest::{Index, Manifest};
use crate::report::Finding;
use crate::store::Store;
use crate::stream::commit;
use crate::{Code, Error, Kind, Result, Seed, limits};
use alloc::{string::String, vec, vec::Vec};
use serde::{Deserialize, Serialize};

/// The newest manifest; `None` if it is damaged. A store that was never used is an error.
fn head_unless_damaged(directory: Directory<'_>) -> Result<Option<Manifest>> {
    match directory.head() {
        Err(error) if error.kind() == Kind::Damaged => Ok(None),
        head => head?.map(Some).ok_or_else(|| directory.no_such(None)),
    }
}

fn fence(directory: Directory<'_>, seed: Seed) -> Result<Owner<&dyn Store>> {
    Owner::fence(directory.store, directory.path, directory.newest()?, seed)
}

/// The retained checkpoints without `id`. If that goes back past a published file, it is a rollback.
pub(super) fn without(
    directory: Directory<'_>,
    index: &Index,
    id: CheckpointId,
) -> Result<Vec<CheckpointId>> {
    if !index.retained.contains(&id) {
        return Err(directory.no_such(Some(id)));
    }
    let rest: Vec<_> = index.retained.iter().copied().filter(|retained| *retained != id).collect();
    let listed_then = |latest: &CheckpointId| {
        directory.manifest(*latest).map(|manifest| manifest.index.files_listed)
    };
    if index.retained.last() == Some(&id)
        && rest.last().map_or(Ok(0), listed_then)? != index.files_listed
    {
        let cause = "without its latest checkpoint the job would repeat published files; roll back, or delete all";
        return Err(Error::new(Code::BadArgument, directory.path).with_cause(cause));
    }
    Ok(rest)
}

/// Deletes one checkpoint, or all, and returns what could not be deleted or published.
///
/// Deleting all first publishes the pending files that can be, and gives up those that never can.
pub fn delete(
    store: &dyn Store,
    directory: &str,
    id: Option<CheckpointId>,
    seed: Seed,
) -> Result<Vec<Finding>> {
    let directory = Directory::new(store, directory)?;
    let remaining = |id| {
        let head = directory.head()?.ok_or_else(|| directory.no_such(None))?;
        Ok((without(directory, &head.index, id)?, head))
    };
    // A request that is refused fences nobody.
    id.map_or_else(|| head_unless_damaged(directory).map(drop), |id| remaining(id).map(drop))?;
    let mut owner = fence(directory, seed)?;
    let mut findings = Vec::new();
    if let Some(id) = id {
        let (retained, head) = remaining(id)?;
        owner.continue_from(&head)?;
        if retained.last() != head.index.retained.last() {
            owner.note_rewind();
        }
        owner.establish(retained)?;
    } else {
        match head_unless_damaged(directory)? {
            Some(head) => owner.continue_from(&head)?,
            None => owner.note_rewind(),
        }
        owner.establish(owner.next.retained.clone())?;
        owner.publish(|error| {
            let hopeless = matches!(error.kind(), Kind::Damaged | Kind::Conflict);
            if hopeless {
                findings.push(error.into());
            }
            hopeless || error.code() == Code::Gone
        })?;
        owner.note_rewind();
        owner.write(Vec::new(), None)?;
    }
    findings.extend(owner.clean());
    Ok(findings)
}

/// Drops everything in a store that has been claimed and copied, its pending files too.
pub(super) fn empty(mut owner: Owner<&dyn Store>, store_id: u64) -> Result<Vec<Finding>> {
    owner.next.store_id = store_id;
    owner.establish(Vec::new())?;
    Ok(owner.clean())
}

/// What a rollback would do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RollbackPlan {
    /// The checkpoint that becomes the latest. Every byte of it was checked.
    pub to: CheckpointId,
    /// The store's newest manifest. The plan is void once there is a newer one.
    pub from: CheckpointId,
    /// The checkpoints that are dropped.
    pub dropped: Vec<CheckpointId>,
    /// The files that they publish. Those stay where they are, and the job will write their bytes again.
    pub repeated: Vec<FileSummary>,
    /// Whether that is all of them. It is not if a later manifest is damaged or deleted.
    pub complete: bool,
    /// The targets of its streams that have been published since, and so cannot be recovered.
    pub unrecoverable: Vec<String>,
}

/// Plans a rollback to `to`, or to the newest sound checkpoint before the latest. It writes nothing.
pub fn plan_rollback(
    store: &dyn Store,
    directory: &str,
    to: Option<CheckpointId>,
) -> Result<RollbackPlan> {
    let directory = Directory::new(store, directory)?;
    let (head, ids) = (head_unless_damaged(directory)?, directory.ids()?);
    let from = head
        .as_ref()
        .map(|head| head.index.id)
        .or(ids.last().copied())
        .ok_or_else(|| directory.no_such(None))?;
    let latest = head.as_ref().and_then(|head| head.index.retained.last().copied());
    let none_sound = || {
        Error::new(Code::NotFound, directory.path)
            .with_cause("it has no older checkpoint that is sound")
    };
    let to = match to {
        Some(to) => check::require_sound(directory, to).map(|()| to)?,
        None => check::newest_sound(directory, latest)?.ok_or_else(none_sound)?,
    };
    let (mut dropped, mut repeated) = (Vec::new(), Vec::new());
    for &id in head.as_ref().map_or(&ids, |head| &head.index.retained).iter().filter(|id| **id > to)
    {
        match directory.manifest(id).map(|manifest| manifest.content) {
            Ok(None) => continue,
            Ok(Some(content)) => repeated.extend(content.files.iter().map(FileSummary::from)),
            Err(error) if error.kind() == Kind::Damaged => {}
            Err(error) => return Err(error),
        }
        dropped.push(id);
    }
    let ((then, content), buffer) = (directory.checkpoint(to)?, &mut vec![0; limits::BUFFER]);
    let (listed_then, mut unrecoverable) = (then.index.files_listed, Vec::new());
    for handle in content.streams.iter().filter_map(|handle| directory.reach(&then.index, handle)) {
        match commit::verify(store, &handle, buffer) {
            Err(error) if error.code() == Code::Missing => {
                unrecoverable.push(handle.target().into())
            }
            verified => verified?,
        }
    }
    let complete = head.is_some_and(|head| {
        head.index.files_listed.checked_sub(listed_then) == Some(repeated.len() as u64)
    });
    Ok(RollbackPlan { to, from, dropped, repeated, complete, unrecoverable })
}

/// Carries out a plan, given its `from` and `to`, and returns what could not be deleted.
pub fn roll_back(
    store: &dyn Store,
    directory: &str,
    from: CheckpointId,
    to: CheckpointId,
    seed: Seed,
) -> Result<Vec<Finding>> {
    let directory = Directory::new(store, directory)?;
    let check_unchanged = || match directory.newest()? {
        Some(newest) if newest == from => Ok(()),
        _ => Err(Error::new(Code::Contended, directory.path)
            .with_cause("it has changed since the rollback was planned")),
    };
    let read = || {
        check_unchanged()?;
        let head = head_unless_damaged(directory)?;
        let is_retained = head.as_ref().is_none_or(|head| head.index.retained.contains(&to));
        match is_retained.then(|| directory.manifest(to)).transpose()? {
            Some(base) if base.content.is_some() => Ok((head, base)),
            _ => Err(directory.no_such(Some(to))),
        }
    };
    // A request that is refused fences nobody.
    read()?;
    let mut owner = fence(directory, seed)?;
    let (head, mut base) = read()?;
    let still_retained =
        head.as_ref().map_or_else(|| directory.ids(), |head| Ok(head.index.retained.clone()))?;
    base.index.retained.retain(|id| still_retained.binary_search(id).is_ok());
    owner.continue_from(&base)?;
    if let Some(head) = &head {
        owner.next.retain = head.index.retain;
        owner.next.carried.retain(|file| head.pending().any(|pending| pending == file));
    }
    owner.note_rewind();
    owner.establish(base.index.retained)?;
    Ok(owner.clean())
}
