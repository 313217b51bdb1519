//! A sink's files with no state beside them. Without it the sink would write its input again.

use super::check_partition;
use super::files::on_state;
use crate::checkpoint::Directory;
use crate::format::name;
use crate::format::sink::SinkNames;
use crate::store::{At, EntryKind, Metadata, Store};
use crate::{Code, Error, Result};
use alloc::{string::String, vec::Vec};

/// Directories that a new sink looks through for files of an earlier one.
const SEARCHED: usize = 256;

pub(crate) fn refuse(
    store: &dyn Store,
    directory: &str,
    names: SinkNames<'_>,
    home: Directory<'_>,
) -> Result<()> {
    if !home.ids().map_err(on_state)?.is_empty() {
        return Ok(());
    }
    // One file is enough, and a large tree of others' files must not hold the start up.
    let (mut stray, mut searched) = (None, 0);
    each_file(store, directory, names, &mut |files| {
        stray = files.pop();
        searched += 1;
        stray.is_none() && searched < SEARCHED
    })?;
    match stray {
        // A sink that started meanwhile has made its state before any file.
        Some(stray) if home.head().map_err(on_state)?.is_none() => {
            Err(Error::new(Code::StateLost, &stray))
        }
        _ => Ok(()),
    }
}

/// Gives `visit` the sink's files in one partition after another, for as long as it wants more.
pub(crate) fn each_file(
    store: &dyn Store,
    directory: &str,
    names: SinkNames<'_>,
    visit: &mut dyn FnMut(&mut Vec<String>) -> bool,
) -> Result<()> {
    let mut pending = Vec::from([String::from(directory)]);
    while let Some(here) = pending.pop() {
        let mut files = Vec::new();
        let mut look = |own: &str, found: &Metadata| match found.kind {
            EntryKind::Directory if check_partition(own).is_ok() => {
                pending.push(name::join(&here, own))
            }
            EntryKind::Object if names.number(own).is_some() => files.push(name::join(&here, own)),
            _ => {}
        };
        match store.list(&here, "", &mut look).at(&here) {
            Err(error) if error.code() == Code::Denied && here != directory => {}
            listed => listed?,
        }
        if !visit(&mut files) {
            break;
        }
    }
    Ok(())
}
