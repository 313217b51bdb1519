//! Where a handle's bytes are, in a directory that has been moved or copied.

use crate::Result;
use crate::format::staged::resolve_label;
use crate::format::{Handle, STAGING_DIRECTORY, name};
use crate::store::Store;
use crate::stream::listed;
use crate::text::Text;

/// The handle as it is reached from our root, if its stream has objects in the staging `directory`.
pub(super) fn find_in(
    store: &dyn Store,
    directory: &str,
    handle: &Handle,
) -> Result<Option<Handle>> {
    let directory = name::unsharded(directory);
    let is_beside = name::split(directory).1 == STAGING_DIRECTORY;
    if handle.staging.is_empty() != is_beside {
        return Ok(None);
    }

    let target = Text::new(&resolve_label(directory, handle.target()));
    let staging = Text::new(if is_beside { "" } else { directory });
    let Some((target, staging)) = target.zip(staging) else {
        return Ok(None);
    };
    let reached = Handle { target, staging, ..handle.clone() };
    let is_there = !listed::of_stream(store, reached.place())?.is_empty();
    Ok(is_there.then_some(reached))
}
