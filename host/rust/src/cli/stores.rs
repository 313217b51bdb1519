//! From a location to a store and a name in it.

use crate::adapters::local::rights::Rights;
use crate::cli::args::StoreArgs;
use crate::cli::location::Location;
use crate::cli::rights::Privacy;
use crate::report::Query;
use crate::{Code, LocalStore, Onceward, Options, Result};
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// A name in a store.
pub struct Place {
    pub once: Onceward,
    pub name: String,
    /// Empty for the default.
    pub staging: String,
}

impl Place {
    pub fn options(&self) -> Result<Options> {
        if self.staging.is_empty() {
            Ok(Options::new())
        } else {
            Options::new().staging(&self.staging)
        }
    }

    /// For a target that is published already: deletes what a run that died in its cleanup has left.
    pub fn finish_cleanup(&self) {
        let _ = self.once.gc(&self.query());
    }

    pub fn query(&self) -> Query {
        let mut query = Query::new(&self.name);
        query.staging.clone_from(&self.staging);
        query
    }
}

pub struct Stores {
    args: StoreArgs,
    pub privacy: Privacy,
    #[cfg(feature = "s3")]
    buckets: Mutex<std::collections::HashMap<String, Bucket>>,
}

impl Stores {
    pub fn new(args: &StoreArgs) -> Self {
        Self {
            args: args.clone(),
            privacy: Privacy::new(),
            #[cfg(feature = "s3")]
            buckets: Default::default(),
        }
    }

    pub fn place(&self, location: &Location) -> Result<Place> {
        self.place_with(location, &self.privacy.rights)
    }

    pub fn staging(&self) -> Option<&std::ffi::OsStr> {
        self.args.staging.as_deref()
    }

    /// For one file, which has rights of its own.
    pub fn place_with_rights(&self, location: &Location, rights: Rights) -> Result<Place> {
        self.place_with(location, &Arc::new(rights.into()))
    }

    /// A local store is rooted as near as can be: at a directory itself, or at a file's parent.
    fn place_with(&self, location: &Location, rights: &Arc<Mutex<Rights>>) -> Result<Place> {
        let staging = self.args.staging.as_deref().map(Location::parse).transpose()?;
        let local = |root: &Path, name, staging| Place {
            once: Onceward::new(LocalStore::new(root).with_rights(rights.clone())),
            name,
            staging,
        };
        let elsewhere = || {
            location.error(Code::BadArgument, "--staging must be in the same filesystem or bucket")
        };
        match (location, staging) {
            (Location::Local(path), None) if location.is_directory() => {
                Ok(local(path, String::new(), String::new()))
            }
            (Location::Local(path), None) => {
                let name = utf8(location, location.file_name().as_ref())?;
                Ok(local(path.parent().unwrap_or(path), name, String::new()))
            }
            (Location::Local(path), Some(Location::Local(staging))) => {
                let (path, device) = resolve(path, location.is_directory())
                    .map_err(|error| location.io_error(&error))?;
                let (staging, staging_device) =
                    resolve(&staging, true).map_err(|error| location.io_error(&error))?;
                if device != staging_device {
                    return Err(elsewhere());
                }
                Ok(local(Path::new("/"), utf8(location, &path)?, utf8(location, &staging)?))
            }
            (Location::S3 { bucket, key }, staging) => {
                let staging = match staging {
                    None => String::new(),
                    Some(Location::S3 { bucket: same, key })
                        if same == *bucket && !key.is_empty() =>
                    {
                        key
                    }
                    Some(_) => return Err(elsewhere()),
                };
                let bare = |key: &str| key.strip_suffix('/').unwrap_or(key).to_owned();
                if !key.is_empty() {
                    onceward_core::format::check_name(&bare(key))
                        .map_err(|error| error.with_object(&location.to_string()))?;
                }
                Ok(Place { once: self.client(bucket)?, name: bare(key), staging: bare(&staging) })
            }
            _ => Err(elsewhere()),
        }
    }

    /// A directory, in a store rooted so that its name there is `name`. If that is not how its
    /// location ends, the root is its parent on a disk, and its bucket on S3.
    pub fn below_root(&self, location: &Location, name: Option<&str>) -> Result<Place> {
        let parts = location.parts()?;
        let wanted: Option<Vec<OsString>> =
            name.map(|name| name.split_terminator('/').map(Into::into).collect());
        let nearest =
            if matches!(location, Location::Local(_)) { parts.len().saturating_sub(1) } else { 0 };
        let (root, below) = parts.split_at(
            wanted.and_then(|wanted| parts.strip_suffix(&wanted[..])).map_or(nearest, <[_]>::len),
        );
        let [root, below] = [root, below].map(|parts| PathBuf::from(parts.join(OsStr::new("/"))));
        let once = match location {
            Location::Local(_) => {
                let store = LocalStore::new(Path::new("/").join(root));
                Onceward::new(store.with_rights(self.privacy.rights.clone()))
            }
            Location::S3 { bucket, .. } => self.client_below(bucket, &utf8(location, &root)?)?,
        };
        Ok(Place { once, name: utf8(location, &below)?, staging: String::new() })
    }

    pub fn client(&self, bucket: &str) -> Result<Onceward> {
        self.client_below(bucket, "")
    }

    #[cfg(not(feature = "s3"))]
    fn client_below(&self, bucket: &str, _: &str) -> Result<Onceward> {
        Err(no_s3(bucket))
    }
}

#[cfg(not(feature = "s3"))]
pub fn no_s3(bucket: &str) -> crate::Error {
    crate::Error::new(Code::BadArgument, &format!("s3://{bucket}"))
        .with_cause("this build has no S3 support")
}

fn utf8(location: &Location, name: &Path) -> Result<String> {
    name.to_str().map(Into::into).ok_or_else(|| location.error(Code::BadName, "it is not UTF-8"))
}

/// A path as a name below `/`, with the links in its existing directories resolved, and their device.
pub fn resolve(path: &Path, is_directory: bool) -> std::io::Result<(PathBuf, u64)> {
    let path = std::path::absolute(path)?;
    let existing = path
        .ancestors()
        .skip(usize::from(!is_directory))
        .find(|ancestor| ancestor.exists())
        .unwrap_or(&path);
    let mut resolved = existing.canonicalize()?;
    resolved.extend(path.components().skip(existing.components().count()));
    Ok((resolved.components().skip(1).collect(), existing.metadata()?.dev()))
}

#[cfg(feature = "s3")]
#[derive(Clone)]
pub struct Bucket {
    pub store: Arc<crate::s3::S3Store>,
    once: Onceward,
}

#[cfg(feature = "s3")]
impl Stores {
    fn client_below(&self, bucket: &str, prefix: &str) -> Result<Onceward> {
        Ok(self.bucket(bucket, prefix)?.once)
    }

    /// One store for each root, so that its connections, probe and rate limit are shared.
    pub fn bucket(&self, name: &str, prefix: &str) -> Result<Bucket> {
        let root = format!("{name}/{prefix}");
        let mut buckets = self.buckets.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(bucket) = buckets.get(&root) {
            return Ok(bucket.clone());
        }
        let (args, mut options) = (self.args.s3.clone(), crate::s3::S3Options::default());
        (options.retry_for, options.stall_timeout, options.bandwidth) =
            (args.retry_for, args.stall_timeout, args.bwlimit);
        (options.encryption, options.kms_key) = (args.sse, args.sse_kms_key_id);
        (options.storage_class, options.content_type) = (args.storage_class, args.content_type);
        options.single_writer = args.single_writer;
        let limits = &mut options.limits;
        limits.concurrency = args.concurrency.unwrap_or(limits.concurrency);
        limits.part_size =
            args.part_size.map_or(limits.part_size, |size| size.try_into().unwrap_or(u32::MAX));
        let store = Arc::new(crate::s3::S3Store::new(name, prefix, options)?);
        let bucket =
            Bucket { once: Onceward::with_runtime(store.clone(), &Default::default()), store };
        Ok(buckets.entry(root).or_insert(bucket).clone())
    }
}
