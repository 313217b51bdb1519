//! A directory at the destination. It is made before anything goes into it, and finished when the last
//! thing has.

use super::Walk;
use crate::adapters::local::rights::{Rights, STICKY};
use crate::adapters::local::system;
use crate::copy::copier::Copier;
use crate::copy::kept::Kept;
use crate::location::privacy::as_shared_at;
use crate::{Code, Error, Level, Location, RECEIPTS_DIRECTORY, Result, STAGING_DIRECTORY};
use serde_json::json;
use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
#[cfg(feature = "s3")]
use {
    crate::copy::bucket::{labels, target::Target},
    crate::s3::Labels,
};

/// In a bucket, a directory with this mode needs no marker, unless it is empty.
#[cfg(feature = "s3")]
const USUAL: u32 = 0o040_755;

/// The mode of a new directory until it has its own. By this the next run knows what a crash has left.
const UNFINISHED: u32 = STICKY | 0o700;

/// What a directory is a copy of.
pub(super) enum Origin {
    Disk {
        path: PathBuf,
        kept: Kept,
    },
    #[cfg(feature = "s3")]
    Bucket {
        location: Location,
        marker: Option<Labels>,
        is_backup: bool,
    },
}

impl Origin {
    fn kept(&self) -> Option<Kept> {
        match self {
            Self::Disk { kept, .. } => Some(*kept),
            #[cfg(feature = "s3")]
            Self::Bucket { location, marker, is_backup } => {
                // The top of a bucket can have no marker, and may have been private.
                let is_top = matches!(location, Location::S3 { key, .. } if key.is_empty());
                let mode = if is_top { USUAL & !0o077 } else { USUAL };
                let usual = is_backup.then_some(Kept { mode, group: None, modified: None });
                marker.as_ref().and_then(labels::kept_by_marker).or(usual)
            }
        }
    }

    fn location(&self) -> Location {
        match self {
            Self::Disk { path, .. } => Location::Local(path.clone()),
            #[cfg(feature = "s3")]
            Self::Bucket { location, .. } => location.clone(),
        }
    }
}

pub(super) struct Directory<'a> {
    pub location: Location,
    copier: &'a Copier<'a>,
    origin: Origin,
    /// If its owner is to have fewer rights than copying into it needs.
    last_mode: Option<u32>,
    /// That one is finished after this one.
    parent: Option<Arc<Self>>,
}

impl<'a> Directory<'a> {
    /// With no parent it is the destination itself, which the user may reach by a link.
    fn make(
        copier: &'a Copier<'a>,
        origin: Origin,
        location: Location,
        parent: Option<Arc<Self>>,
    ) -> Result<Arc<Self>> {
        let mut last_mode = None;
        if let Location::Local(path) = &location {
            let path =
                resolved(path, parent.is_none()).map_err(|error| location.io_error(&error))?;
            refuse_link(&path)?;
            if path.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
                return Err(taken_by_file(&location));
            }
            refuse_link(&path.join(STAGING_DIRECTORY))?;
            refuse_link(&path.join(RECEIPTS_DIRECTORY))?;
            if !copier.options.dry_run {
                last_mode = make_on_disk(copier, &origin, &path)
                    .map_err(|error| location.io_error(&error))?;
            }
        }
        Ok(Arc::new(Self { location, copier, origin, last_mode, parent }))
    }

    fn finish(&self, path: &Path) -> io::Result<()> {
        let path = &resolved(path, self.parent.is_none())?;
        if let Some(kept) = self.origin.kept() {
            kept.set_time(path)?;
        }
        self.last_mode
            .map_or(Ok(()), |mode| fs::set_permissions(path, Permissions::from_mode(mode)))
    }
}

impl Drop for Directory<'_> {
    fn drop(&mut self) {
        if let Location::Local(path) = &self.location
            && !self.copier.options.dry_run
            && let Err(error) = self.finish(path)
        {
            self.copier.fail(self.location.io_error(&error));
        }
    }
}

impl<'a> Walk<'a, '_, '_> {
    /// Makes a directory at the destination. In a bucket, a worker looks whether its name is free.
    pub(super) fn make_directory(
        &self,
        origin: Origin,
        location: Location,
        parent: Option<Arc<Directory<'a>>>,
    ) -> Result<Arc<Directory<'a>>> {
        #[cfg(feature = "s3")]
        if matches!(location, Location::S3 { .. }) {
            self.hand_over_key(location.clone(), |location, target| match target.is_a_file()? {
                true => Err(taken_by_file(location)),
                false => Ok(()),
            });
        }
        Directory::make(self.copier, origin, location, parent)
    }

    /// Once it is known whether the directory has entries: gives it a marker, if it is in a bucket and needs one.
    #[cfg_attr(not(feature = "s3"), expect(unused_variables))]
    pub(super) fn leave(&self, directory: Arc<Directory<'a>>, has_entries: bool) {
        #[cfg(feature = "s3")]
        if matches!(directory.location, Location::S3 { .. }) && !self.copier.options.dry_run {
            let (labels, is_needed) = match &directory.origin {
                Origin::Disk { kept, .. } => {
                    (labels::of_marker(*kept), !has_entries || kept.mode != USUAL)
                }
                Origin::Bucket { marker, .. } => (marker.clone().unwrap_or_default(), true),
            };
            let location = directory.location.clone();
            self.hand_over_key(location, move |_, target| target.mark(labels, is_needed));
        }
    }

    /// Has a worker do `job` for a directory in a bucket.
    #[cfg(feature = "s3")]
    fn hand_over_key(
        &self,
        location: Location,
        job: impl FnOnce(&Location, &Target<'_>) -> Result<()> + Send + 'a,
    ) {
        let copier = self.copier;
        self.hand_over(0, move || {
            if copier.is_stopped() {
                return;
            }
            let done = match Target::at(&location, copier) {
                Ok(Some(target)) => job(&location, &target),
                other => other.map(drop),
            };
            if let Err(error) = done {
                copier.fail(error);
            }
        });
    }
}

/// The path without a last slash, which would have a link followed. Only the top's links are.
fn resolved(path: &Path, is_top: bool) -> io::Result<PathBuf> {
    match is_top && path.is_dir() {
        true => path.canonicalize(),
        false => Ok(std::path::absolute(path)?.components().collect()),
    }
}

fn taken_by_file(directory: &Location) -> Error {
    let cause = "its source is a directory, and a file has this name; delete that file or move it away, and run this again";
    directory.error(Code::BadArgument, cause)
}

/// Writing through a link could leave the destination.
fn refuse_link(path: &Path) -> Result<()> {
    if !path.is_symlink() {
        return Ok(());
    }
    let cause = "it is a link, and a copy writes through none";
    Err(Location::Local(path.into()).error(Code::TargetNotFile, cause))
}

/// Gives the mode that it is to have at the end, if that is another. One that is there is not ours to
/// open or close to others.
fn make_on_disk(copier: &Copier<'_>, origin: &Origin, path: &Path) -> io::Result<Option<u32>> {
    let Some(kept) = origin.kept() else {
        return create(path, Rights { mode: 0o777, ..Rights::default() }).map(|_| None);
    };
    let rights = match origin {
        Origin::Disk { .. } => as_shared_at(path, kept.rights()),
        #[cfg(feature = "s3")]
        Origin::Bucket { .. } => kept.exact_rights(),
    };
    let is_new = create(path, rights)?;
    let found = path.metadata()?;
    let mode = found.mode() & 0o7777;
    let opened = mode & !kept.mode;
    if opened & 0o011 != 0 {
        let message = format!(
            "{path:?} keeps its mode {:o}, which lets more users in than {:o} of {:?}",
            mode & 0o777,
            kept.mode & 0o777,
            origin.location()
        );
        let fields = json!({ "file": path.to_string_lossy() });
        copier.options.watch.notice(Level::Warning, "more-open", &message, fields);
    }

    // An earlier run may have made it, and may have closed it or not.
    let may_be_ours = is_new || opened & 0o077 == 0;
    let withheld = !kept.mode & 0o700;
    let was_closed =
        copier.options.overwrite && mode & 0o700 != 0o700 && found.uid() == system::user();
    if withheld == 0 && !was_closed || !may_be_ours {
        return Ok(None);
    }
    fs::set_permissions(path, Permissions::from_mode(mode | 0o700))?;
    Ok(Some((mode | 0o700) & !withheld))
}

/// Makes it, or finishes it, with all rights for its owner. Says whether it did either.
fn create(path: &Path, rights: Rights) -> io::Result<bool> {
    let Some(parent) = path.parent() else { return Ok(false) };
    // One of our own workers may make a link here at any moment, but replaces no directory.
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => {
            let is_unfinished =
                found.mode() & 0o1777 == UNFINISHED && found.uid() == system::user();
            if !is_unfinished || !rights.is_exact {
                return Ok(false);
            }
        }
        _ => {
            system::create_durable_directories(parent)?;
            let mode = if rights.is_exact { UNFINISHED } else { rights.mode | 0o700 };
            match DirBuilder::new().mode(mode).create(path) {
                // Another run has made it.
                Err(_) if path.symlink_metadata().is_ok_and(|found| found.is_dir()) => {}
                created => created?,
            }
        }
    }
    if rights.is_exact {
        rights.open_directory(path)?;
    }
    system::sync_directory(parent)?;
    Ok(true)
}
