//! The checks of a store that only its host can make, beside those of the core.

use super::{Location, Place, Stores};
use crate::Result;
use crate::quantity::bytes;
use crate::report::{Check, Diagnosis, Grade};
use std::path::Path;

/// With less, a disk is as good as full.
const LOW_SPACE: u64 = 64 << 20;

impl Stores {
    /// Gives the directory that was tried, too. On a disk that is the nearest one that exists, so that
    /// none is created and left.
    pub(crate) fn doctor(&self, location: &Location) -> Result<(Location, Place, Diagnosis)> {
        let mut location = location.absolute()?;
        if let Location::Local(path) = &mut location
            && let Some(existing) = path.ancestors().find(|ancestor| ancestor.is_dir())
        {
            *path = existing.into();
        }

        let place = self.place(&location)?;
        let mut diagnosis = place.once.doctor(&place.query())?;
        match &location {
            Location::Local(path) => diagnosis.checks.push(free_space(path)),
            #[cfg(feature = "s3")]
            Location::S3 { bucket, .. } => {
                let store = self.bucket(bucket, "")?.store;
                diagnosis.checks.extend(store.check_settings(&place.query()));
            }
            #[cfg(not(feature = "s3"))]
            Location::S3 { .. } => {}
        }
        Ok((location, place, diagnosis))
    }
}

pub fn free_bytes(path: &Path) -> rustix::io::Result<u64> {
    rustix::fs::statvfs(path).map(|found| found.f_bavail.saturating_mul(found.f_frsize))
}

fn free_space(path: &Path) -> Check {
    let remedy =
        "free some space; a file that was resumed needs twice its size while it is published";
    match free_bytes(path) {
        Ok(free @ ..LOW_SPACE) => Check::new("free space", Grade::Warning, &bytes(free), remedy),
        Ok(free) => Check::new("free space", Grade::Ok, &bytes(free), ""),
        Err(error) => Check::new(
            "free space",
            Grade::Warning,
            &format!("could not be read: {error}"),
            "look with df",
        ),
    }
}
