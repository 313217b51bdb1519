//! The streams that keep resume records, each with how its check ended.

use super::Query;
use super::verify::{has_moved_on, judge};
use super::walk::{self, Item, Nested};
use crate::store::Store;
use crate::stream::listed::StagedObject;
use crate::stream::{Resumable, commit};
use crate::{Error, Kind, Result, limits};
use alloc::{vec, vec::Vec};

pub(crate) struct Recorded {
    /// There is at least one.
    pub objects: Vec<StagedObject>,
    /// An error if that record is damaged, or the bytes that it covers.
    pub latest: Result<Resumable>,
}

/// Those at the query's location that are damaged, or sound and not published.
pub(crate) fn recorded(store: &dyn Store, query: &Query) -> Result<Vec<Recorded>> {
    let mut streams = Vec::new();
    let buffer = &mut vec![0; limits::BUFFER];
    let mut check = |object: &StagedObject, latest: Resumable| {
        let handle = &latest.handle;
        let staged = commit::verify(store, handle, buffer);
        judge(store, handle, &staged, &|| has_moved_on(store, object, handle), buffer)?;
        Ok::<_, Error>(staged.is_ok().then_some(latest))
    };
    walk::walk(store, query, Nested::Enter, &mut |_, _, _| {}, &mut |item| {
        let Item::Stream(objects @ [first, ..], latest) = item else { return Ok(()) };
        let checked = latest.and_then(|latest| latest.map_or(Ok(None), |it| check(first, it)));
        match checked.transpose() {
            Some(Err(error)) if error.kind() == Kind::Unavailable => return Err(error),
            Some(latest) => streams.push(Recorded { objects: objects.into(), latest }),
            None => {}
        }
        Ok(())
    })?;
    Ok(streams)
}
