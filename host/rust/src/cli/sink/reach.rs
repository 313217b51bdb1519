//! Whether a sink's buckets answer. A disk always does.

use crate::{Result, Stores};
use std::ffi::OsString;
use std::time::Duration;
#[cfg(feature = "s3")]
use {crate::Location, crate::s3::S3Store, crate::store::Store, std::sync::Arc};

/// A bucket that has been asked nothing for so long is probed.
#[cfg(feature = "s3")]
const QUIET: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Reach {
    /// Each with a key that the sink may ask about.
    #[cfg(feature = "s3")]
    buckets: Vec<(Arc<S3Store>, String)>,
}

#[cfg(feature = "s3")]
impl Reach {
    pub fn new<'a>(stores: &Stores, places: impl Iterator<Item = &'a OsString>) -> Result<Self> {
        let mut reach = Self::default();
        for place in places {
            let Location::S3 { bucket, key } = Location::parse(place)?.as_directory() else {
                continue;
            };
            let store = stores.bucket(&bucket, "")?.store;
            if reach.buckets.iter().all(|(known, _)| !Arc::ptr_eq(known, &store)) {
                reach.buckets.push((store, key + ".onceward-sink"));
            }
        }
        Ok(reach)
    }

    pub fn retries(&self) -> u64 {
        self.buckets.iter().map(|(store, _)| store.link().retries).sum()
    }

    /// How long the outage has lasted, while there is one.
    pub fn outage(&self) -> Option<Duration> {
        let starts = self.buckets.iter().filter_map(|(store, _)| store.link().down_since);
        starts.min().map(|since| since.elapsed())
    }

    /// A sink asks nothing between two checkpoints, or while it is idle.
    pub fn start_probing(&self) -> Result<()> {
        for (store, key) in self.buckets.clone() {
            super::monitor::repeat(QUIET / 12, move || {
                if store.link().last_answer.is_some_and(|time| time.elapsed() >= QUIET) {
                    let _ = store.stat(&key);
                }
            })?;
        }
        Ok(())
    }
}

#[cfg(not(feature = "s3"))]
impl Reach {
    pub fn new<'a>(_: &Stores, _: impl Iterator<Item = &'a OsString>) -> Result<Self> {
        Ok(Self::default())
    }

    pub const fn retries(&self) -> u64 {
        0
    }

    pub const fn outage(&self) -> Option<Duration> {
        None
    }

    pub const fn start_probing(&self) -> Result<()> {
        Ok(())
    }
}
