//! Copying files and trees between disks and S3. Run a copy again to resume it.
//!
//! ```
//! use onceward::Stores;
//! use onceward::copy::CopyOptions;
//!
//! # let directory = tempfile::tempdir()?;
//! # let photos = directory.path().join("photos");
//! # let backup = directory.path().join("backup");
//! # std::fs::create_dir(&photos)?;
//! # std::fs::write(photos.join("a.jpg"), "bytes")?;
//! let stores = Stores::new();
//! let options = CopyOptions::new().recursive(true);
//! assert_eq!(stores.copy([&photos], &backup, &options)?.published, 1);
//! assert_eq!(stores.copy([&photos], &backup, &options)?.already_published, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "s3")]
mod bucket;
mod copier;
mod exclude;
mod file;
pub(crate) mod fingerprint;
mod kept;
mod link;
mod modes;
mod options;
#[cfg(feature = "cli")]
pub(crate) mod piped;
mod pump;
mod source;
#[cfg(feature = "cli")]
pub(crate) mod state;
mod tree;
mod workers;

pub use copier::Copied;
pub use options::{CopyOptions, Links};

use crate::{Level, Location, Result, Stores};
use std::ffi::OsStr;

impl Stores {
    /// Copies files, each of which appears whole or not at all. It is what `onceward cp` does.
    ///
    /// A `destination` that is a directory, ends in `/` or follows several sources takes each file under
    /// its own name. A target that equals its source is skipped, and one that an earlier run left
    /// unfinished is resumed.
    ///
    /// # Errors
    /// With several files, it tries all that it can, and then gives the first failure.
    /// - [`NotFound`](crate::Code::NotFound): a source is not there.
    /// - [`BadArgument`](crate::Code::BadArgument): a tree has a link. See [`CopyOptions::links`].
    /// - [`TargetDiffers`](crate::Code::TargetDiffers): other bytes are at a target. See [`CopyOptions::overwrite`].
    /// - [`Contended`](crate::Code::Contended): a source changed while it was read.
    /// - [`Interrupted`](crate::Code::Interrupted): it was [cancelled](crate::Cancel).
    /// - [`Damaged`](crate::Kind::Damaged): what an earlier run staged has changed. [`gc`](crate::Onceward::gc)
    ///   with an age deletes it.
    pub fn copy(
        &self,
        sources: impl IntoIterator<Item = impl AsRef<OsStr>>,
        destination: impl AsRef<OsStr>,
        options: &CopyOptions,
    ) -> Result<Copied> {
        let destination = Location::parse(destination)?;
        let sources = sources.into_iter().map(Location::parse).collect::<Result<Vec<_>>>()?;
        options.watch.cancel.run(|| self.copy_locations(&sources, &destination, options))
    }

    fn copy_locations(
        &self,
        sources: &[Location],
        destination: &Location,
        options: &CopyOptions,
    ) -> Result<Copied> {
        let copier = copier::Copier::new(self, options)?;
        match sources {
            [source] if !copier.is_tree(source) => {
                if !copier.excluded.has(source.file_name(), false) {
                    let pair = copier::Pair::named(source.clone(), target_of(source, destination)?);
                    copier.copy_file(&pair, Level::Info)?;
                }
                copier.finish()
            }
            _ => tree::copy_all(copier, sources, destination),
        }
    }
}

/// Where a lone source goes.
pub(crate) fn target_of(source: &Location, destination: &Location) -> Result<Location> {
    if destination.is_directory() {
        destination.join(source.file_name())
    } else {
        Ok(destination.clone())
    }
}
