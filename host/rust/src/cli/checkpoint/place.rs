//! Opening a checkpoint store from the root that its job uses, since its streams are named from there.

use crate::checkpoint::CheckpointStore;
use crate::cli::location::Location;
use crate::cli::stores::{Place, Stores};
use crate::{Code, Result};
use std::ffi::OsStr;
use std::path::PathBuf;

pub struct Opened {
    pub place: Place,
    pub store: CheckpointStore,
    /// Its directory as its job names it; `None` if it has no manifest.
    pub home: Option<String>,
}

/// Without a `root`, takes the one that the store's own name for itself, or else `hint`, leads to.
pub fn open(
    stores: &Stores,
    location: &OsStr,
    root: Option<&OsStr>,
    hint: Option<&str>,
) -> Result<Opened> {
    let location = Location::parse(location)?;
    let nearest = stores.below_root(&location, None)?;
    let summary = nearest.once.checkpoints(&nearest.name).list()?;
    let home = summary
        .filter(|summary| summary.retain > 0 || !summary.checkpoints.is_empty())
        .map(|summary| summary.home);
    let place = match root {
        Some(root) => {
            let outside = || location.error(Code::BadArgument, "it does not lie below --root");
            stores.below_root(
                &location,
                Some(&location.name_below(&Location::parse(root)?)?.ok_or_else(outside)?),
            )?
        }
        None => home
            .as_deref()
            .or(hint)
            .map_or(Ok(nearest), |home| stores.below_root(&location, Some(home)))?,
    };
    Ok(Opened { store: place.once.checkpoints(&place.name), place, home })
}

/// The file that says how open a store on a disk is.
pub fn newest_manifest(store: &Location) -> Option<PathBuf> {
    let Location::Local(path) = store else { return None };
    let paths = path.join("manifests").read_dir().ok()?.flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|ending| ending == "manifest")).max()
}
