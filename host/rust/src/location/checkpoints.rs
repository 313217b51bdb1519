//! Opening a checkpoint store from the root that its job uses, since its streams are named from there.

use super::privacy::Privacy;
use super::{Location, Place, Stores};
use crate::checkpoint::CheckpointStore;
use crate::{Code, Result};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

pub struct Opened {
    pub place: Place,
    pub store: CheckpointStore,
    /// Its directory as its job names it; `None` if it has no manifest.
    pub home: Option<String>,
}

impl Opened {
    pub fn is_state_of_sink(&self) -> bool {
        let own = self.place.name.rsplit('/').next().unwrap_or_default();
        self.home.is_some() && own.starts_with(".onceward-sink")
    }
}

/// Opens the checkpoint stores of one command, which share their rights.
pub struct Opener<'a> {
    stores: &'a Stores,
    pub privacy: Privacy,
}

/// What a command writes to, and what it takes that from.
pub struct Writing<'a> {
    pub store: &'a OsStr,
    pub copied_store: Option<&'a OsStr>,
    pub files: Vec<&'a Path>,
}

impl<'a> Opener<'a> {
    pub fn new(stores: &'a Stores) -> Self {
        Self { stores, privacy: Privacy::default() }
    }

    /// Without a mode, what is written is no more open than its store is, or than what it comes from.
    pub fn choose_rights(&self, writing: &Writing<'_>, mode: Option<u32>) -> Result<()> {
        let output = Location::parse(writing.store)?.as_directory();
        if let Some(mode) = mode {
            return self.privacy.set(mode, &output);
        }
        for store in writing.copied_store.into_iter().chain([writing.store]) {
            if let Some(manifest) = newest_manifest(&Location::parse(store)?) {
                self.privacy.follow(&manifest, &output);
            }
        }
        for file in &writing.files {
            self.privacy.follow(file, &output);
        }
        Ok(())
    }

    /// Without a `root`, takes the one that the store's own name for itself, or else `hint`, leads to.
    pub fn open(
        &self,
        location: &OsStr,
        root: Option<&OsStr>,
        hint: Option<&str>,
    ) -> Result<Opened> {
        let location = Location::parse(location)?;
        let nearest = self.below_root(&location, None)?;
        let home = onceward_core::checkpoint::home(&**nearest.once.store(), &nearest.name);
        let home = nearest.once.locate(home)?;

        let place = match (root, home.as_deref().or(hint)) {
            (Some(root), _) => {
                let outside = || location.error(Code::BadArgument, "it does not lie below --root");
                let name = location.name_below(&Location::parse(root)?)?.ok_or_else(outside)?;
                self.below_root(&location, Some(&name))?
            }
            (None, Some(name)) => self.below_root(&location, Some(name))?,
            (None, None) => nearest,
        };
        Ok(Opened { store: place.once.checkpoints(&place.name), place, home })
    }

    /// A directory, in a store rooted so that its name there is `name`. If that is not how its
    /// location ends, the root is its parent on a disk, and its bucket on S3.
    fn below_root(&self, location: &Location, name: Option<&str>) -> Result<Place> {
        let parts = location.parts()?;
        let named_root = name.and_then(|name| {
            let wanted: Vec<OsString> = name.split_terminator('/').map(Into::into).collect();
            parts.strip_suffix(&wanted[..])
        });
        let depth = match (named_root, location) {
            (Some(root), _) => root.len(),
            (None, Location::Local(_)) => parts.len().saturating_sub(1),
            (None, Location::S3 { .. }) => 0,
        };
        let above = PathBuf::from(parts[..depth].join(OsStr::new("/")));
        let below = PathBuf::from(parts[depth..].join(OsStr::new("/")));

        let root = match location {
            Location::Local(_) => Location::Local(Path::new("/").join(above)),
            Location::S3 { bucket, .. } => {
                Location::S3 { bucket: bucket.clone(), key: location.utf8(&above)? }
            }
        };
        let once = self.stores.client_at(&root, &self.privacy.rights)?;
        Ok(Place { once, name: location.utf8(&below)?, staging: String::new() })
    }
}

/// The file that says how open a store on a disk is.
pub fn newest_manifest(store: &Location) -> Option<PathBuf> {
    let Location::Local(path) = store else { return None };
    let paths = path.join("manifests").read_dir().ok()?.flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|ending| ending == "manifest")).max()
}
