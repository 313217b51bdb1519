//! The rest of the filesystem, and other buckets, for the files that Flink's snapshots name there.

use super::{Location, StoreOptions};
use crate::report::Query;
use crate::runtime::OtherStore;
use crate::{LocalStore, Result, SharedStore};
use std::path::Component;
use std::sync::Arc;

/// What a client that was opened by a path or a URL can read beyond its root.
#[derive(Debug)]
pub(crate) struct Outside {
    pub root: Location,
    #[cfg_attr(not(feature = "s3"), allow(dead_code))]
    pub options: StoreOptions,
}

/// A location as Flink would spell it. Links stay, since Flink does not resolve them either.
pub(crate) fn address(location: &Location) -> Result<String> {
    let Location::Local(path) = location.absolute()? else { return Ok(location.to_string()) };
    if path.components().all(|part| part != Component::ParentDir) {
        return Ok(path.components().as_path().to_string_lossy().into());
    }
    let (resolved, _) = super::resolve(&path, true).map_err(|error| location.io_error(&error))?;
    Ok(format!("/{}", resolved.display()))
}

impl Location {
    /// Also takes a location as Flink prints it.
    #[cfg(feature = "cli")]
    pub(crate) fn parse_flinks(text: impl AsRef<std::ffi::OsStr>) -> Result<Self> {
        match text.as_ref().to_str().and_then(|text| text.split_once(':')) {
            Some(("file", path)) if path.starts_with('/') && !path.starts_with("//") => {
                Self::parse(path)
            }
            Some(("s3a" | "s3n" | "s3p", rest)) if rest.starts_with("//") => {
                Self::parse(format!("s3:{rest}"))
            }
            _ => Self::parse(text),
        }
    }
}

/// Whether an object in a report is named by its path or URL, and not from the root.
pub(crate) fn is_address(object: &str) -> bool {
    object.starts_with('/') || object.contains("://")
}

fn top_of(location: &Location) -> String {
    match location {
        Location::S3 { bucket, .. } => format!("s3://{bucket}"),
        Location::Local(_) => "/".into(),
    }
}

impl Outside {
    /// Makes a call, and makes it again for as long as it names stores that it could be given.
    pub fn follow<T>(
        &self,
        query: &Query,
        call: impl Fn(&Query, &[OtherStore]) -> Result<T>,
        unreached: impl Fn(&T) -> &[String],
    ) -> Result<T> {
        let mut query = query.clone();
        if query.root.is_empty() {
            query.root = address(&self.root)?;
        }
        let mut stores = Vec::new();
        // A run that deletes is not repeated, so it starts with all that it needs.
        for place in [&query.root].into_iter().chain(&query.snapshots) {
            match Location::parse(place)? {
                Location::S3 { .. } if *place == query.root && query.snapshots.is_empty() => {}
                place => self.add(&top_of(&place), &mut stores),
            }
        }

        if let Some(state) = query.state.as_deref().filter(|state| is_address(state)) {
            self.add(&top_of(&Location::parse(state)?), &mut stores);
        }

        loop {
            let report = call(&query, &stores)?;
            let before = stores.len();
            unreached(&report).iter().for_each(|top| self.add(top, &mut stores));
            if stores.len() == before {
                return Ok(report);
            }
        }
    }

    /// One that cannot be opened stays among those that the report calls unreached.
    fn add(&self, top: &str, stores: &mut Vec<OtherStore>) {
        if stores.iter().all(|(known, _)| known != top) {
            stores.extend(self.open(top).map(|store| (top.into(), store)));
        }
    }

    fn open(&self, top: &str) -> Option<SharedStore> {
        match Location::parse(top).ok()? {
            Location::Local(path) => Some(Arc::new(LocalStore::new(path))),
            #[cfg(feature = "s3")]
            Location::S3 { bucket, .. } => {
                let options = self.options.clone().for_s3().ok()?;
                Some(Arc::new(crate::s3::S3Store::new(&bucket, "", options).ok()?))
            }
            #[cfg(not(feature = "s3"))]
            Location::S3 { .. } => None,
        }
    }
}
