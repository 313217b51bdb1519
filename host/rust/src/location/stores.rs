//! The stores that locations lead to.

use super::{Location, Outside, Place, StoreOptions, resolve};
use crate::adapters::local::rights::Rights;
use crate::{Code, LocalStore, Onceward, Result};
use std::ffi::OsStr;
use std::path::Path;
use std::sync::{Arc, Mutex};

/// Opens files and stores by their paths or URLs: `data/report.csv`, `file:///data/report.csv` or
/// `s3://bucket/report.csv`. It keeps one client for each bucket, so make one and share it.
///
/// ```
/// use onceward::{Options, Stores};
///
/// # let directory = tempfile::tempdir()?;
/// # let url = directory.path().join("report.csv");
/// let stores = Stores::new();
/// let mut stream = stores.open(&url, &Options::new())?;
/// stream.append(b"id,total\n")?;
/// let handle = stream.persist()?;
/// drop(stream); // a crash
///
/// stores.recover(&url, &handle, &Options::new())?.commit()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Default)]
pub struct Stores {
    options: StoreOptions,
    staging: Option<Location>,
    #[cfg(feature = "s3")]
    buckets: Mutex<std::collections::HashMap<String, Bucket>>,
}

#[cfg(feature = "s3")]
#[derive(Clone, Debug)]
pub(crate) struct Bucket {
    pub store: Arc<crate::s3::S3Store>,
    pub once: Onceward,
    /// Once a copy has probed its puts.
    #[cfg(feature = "copy")]
    pub proof: Arc<Mutex<Option<onceward_core::stream::PutProof>>>,
}

impl Stores {
    /// With the standard AWS settings for buckets.
    pub fn new() -> Self {
        Self::default()
    }

    /// With these settings for buckets.
    pub fn with_options(options: StoreOptions) -> Self {
        Self { options, ..Self::default() }
    }

    /// Stages new files and copies in this directory, not in `.onceward` beside their targets. It must be
    /// in their filesystem or bucket.
    ///
    /// # Errors
    /// [`BadArgument`](Code::BadArgument) if it is no path or URL.
    pub fn staging(self, directory: impl AsRef<OsStr>) -> Result<Self> {
        Ok(Self { staging: Some(Location::parse(directory)?), ..self })
    }

    /// The client for all below a directory or a prefix: its streams, checkpoints, sinks and reports.
    /// It creates nothing yet, and sends no request.
    ///
    /// # Errors
    /// [`BadArgument`](Code::BadArgument) for another kind of URL, or for settings that cannot work.
    pub fn client(&self, root: impl AsRef<OsStr>) -> Result<Onceward> {
        self.client_at(&Location::parse(root)?, &Arc::default())
    }

    /// On a disk, new files get the rights that `rights` holds at the time.
    pub(crate) fn client_at(
        &self,
        root: &Location,
        rights: &Arc<Mutex<Rights>>,
    ) -> Result<Onceward> {
        let once = match root {
            Location::Local(path) => {
                Onceward::new(LocalStore::new(path).with_rights(rights.clone()))
            }
            #[cfg(feature = "s3")]
            Location::S3 { bucket, key } => self.bucket(bucket, key)?.once,
            #[cfg(not(feature = "s3"))]
            Location::S3 { .. } => return Err(self.no_s3(root)),
        };
        // A file's root may be empty, for the working directory.
        let root = match root {
            Location::Local(path) => Location::Local(Path::new(".").join(path)),
            bucket => bucket.clone(),
        };
        let root = root.absolute().unwrap_or(root);
        Ok(once.with_outside(Outside { root, options: self.options.clone() }))
    }

    #[cfg(not(feature = "s3"))]
    pub(crate) fn no_s3(&self, location: &Location) -> crate::Error {
        location.error(Code::BadArgument, "this build has no S3 support")
    }

    /// One store for each root, so that its connections, probe and rate limit are shared.
    #[cfg(feature = "s3")]
    pub(crate) fn bucket(&self, name: &str, prefix: &str) -> Result<Bucket> {
        let root = format!("{name}/{}", prefix.strip_suffix('/').unwrap_or(prefix));
        let mut buckets = crate::lock(&self.buckets);
        if let Some(bucket) = buckets.get(&root) {
            return Ok(bucket.clone());
        }
        let store =
            Arc::new(crate::s3::S3Store::new(name, prefix, self.options.clone().for_s3()?)?);
        let once = Onceward::with_runtime(store.clone(), &Default::default());
        let bucket = Bucket {
            store,
            once,
            #[cfg(feature = "copy")]
            proof: Arc::default(),
        };
        Ok(buckets.entry(root).or_insert(bucket).clone())
    }

    #[cfg(feature = "ship")]
    pub(crate) fn object_settings(&self) -> super::ObjectSettings {
        self.options.objects.clone()
    }

    /// The same, with each of these settings that it lacks.
    #[cfg(feature = "ship")]
    pub(crate) fn with_defaults(&self, defaults: super::ObjectSettings) -> Self {
        let mut options = self.options.clone();
        let own = &mut options.objects;
        if own.sse.is_none() && own.sse_kms_key_id.is_none() {
            own.sse = defaults.sse;
            own.sse_kms_key_id = defaults.sse_kms_key_id;
        }
        own.storage_class = own.storage_class.take().or(defaults.storage_class);
        own.content_type = own.content_type.take().or(defaults.content_type);
        Self::with_options(options)
    }

    pub(crate) fn place(&self, location: &Location) -> Result<Place> {
        self.place_with(location, &Arc::default())
    }

    /// The store is rooted as near as can be. With a staging directory, it holds that too.
    pub(crate) fn place_with(
        &self,
        location: &Location,
        rights: &Arc<Mutex<Rights>>,
    ) -> Result<Place> {
        let elsewhere = || {
            location.error(Code::BadArgument, "--staging must be in the same filesystem or bucket")
        };
        let (mut root, mut name) = location.split()?;
        let staging = match (location, &self.staging) {
            (_, None) => String::new(),
            (Location::Local(path), Some(Location::Local(staging))) => {
                let unresolved = |error| location.io_error(&error);
                let (path, device) = resolve(path, location.is_directory()).map_err(unresolved)?;
                let (staging, staging_device) = resolve(staging, true).map_err(unresolved)?;
                if device != staging_device {
                    return Err(elsewhere());
                }
                root = Location::Local(Path::new("/").into());
                name = location.utf8(&path)?;
                location.utf8(&staging)?
            }
            (Location::S3 { bucket, .. }, Some(Location::S3 { bucket: same, key }))
                if same == bucket && !key.is_empty() =>
            {
                key.strip_suffix('/').unwrap_or(key).into()
            }
            _ => return Err(elsewhere()),
        };
        Ok(Place { once: self.client_at(&root, rights)?, name, staging })
    }
}
