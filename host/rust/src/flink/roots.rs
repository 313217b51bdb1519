//! From a file's path to the store that holds both it and its receipts.

use crate::adapters::local::system;
use crate::location::{join, locate, resolve};
use crate::s3::{S3Options, S3Store};
use crate::store::Fault;
use crate::{Code, Error, LocalStore, Location, Result, SharedStore, lock};
use onceward_core::flink::{self, BOOK_DIRECTORY};
use onceward_core::format::check_name;
use rustix::fs::Access;
use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;
use std::sync::{Arc, Mutex};

/// So many answers of a bucket are remembered.
const MOST_PROBED: usize = 4096;

/// A store, with its path or URL.
#[derive(Clone)]
pub(super) struct Root {
    pub location: String,
    pub store: SharedStore,
}

impl Root {
    /// Gives an error the full location of its object.
    pub fn locate<T>(&self, result: Result<T>) -> Result<T> {
        locate(&self.location, result)
    }
}

/// The top of a filesystem or a bucket, and a name from there.
fn split(location: &str) -> Result<(String, String)> {
    match Location::parse(location)? {
        Location::S3 { bucket, key } => {
            Ok((format!("s3://{bucket}/"), key.trim_end_matches('/').into()))
        }
        Location::Local(path) => match path.to_str().and_then(|path| path.strip_prefix('/')) {
            Some(name) => Ok(("/".into(), name.trim_end_matches('/').into())),
            None => {
                Err(Error::new(Code::BadArgument, location).with_cause("it is no absolute path"))
            }
        },
    }
}

#[derive(Debug)]
pub(super) struct Roots {
    /// Each as [`split`] gives it.
    outputs: Vec<(String, String)>,
    options: S3Options,
    buckets: Mutex<HashMap<String, S3Store>>,
    /// Whether a prefix takes receipts, by its URL.
    probed: Mutex<HashMap<String, bool>>,
}

impl Roots {
    pub fn new(outputs: &[String], options: S3Options) -> Result<Self> {
        let outputs = outputs.iter().map(|output| split(output)).collect::<Result<_>>()?;
        Ok(Self { outputs, options, buckets: Mutex::default(), probed: Mutex::default() })
    }

    /// The root that a recoverable names.
    pub fn at(&self, location: &str) -> Result<Root> {
        let store: SharedStore = match Location::parse(location)? {
            Location::Local(path) => Arc::new(LocalStore::new(path)),
            Location::S3 { bucket, key } => {
                let mut buckets = lock(&self.buckets);
                if !buckets.contains_key(&bucket) {
                    let store = S3Store::new(&bucket, "", self.options.clone())?;
                    buckets.insert(bucket.clone(), store);
                }
                Arc::new(buckets[&bucket].below(&key))
            }
        };
        Ok(Root { location: location.into(), store })
    }

    /// The root for a new file, and the file's name below it: the best one that can take receipts.
    pub fn choose(&self, file: &str) -> Result<(Root, String)> {
        let (top, name) = split(file)?;
        check_name(&name).map_err(|error| error.with_object(file))?;
        let outputs = self.outputs.iter().filter(|(other, _)| *other == top);
        let outputs: Vec<_> = outputs.map(|(_, name)| name.as_str()).collect();

        let candidates = flink::roots(&name, &outputs);
        let mut chosen = candidates.last().copied().unwrap_or_default();
        for pair in candidates.windows(2) {
            let root = join(&top, pair[0]);
            let is_usable = match top.as_str() {
                "/" => disk_takes_book(root.as_ref(), join(&top, pair[1]).as_ref(), file.as_ref()),
                _ => self.bucket_takes_book(&root)?,
            };
            if is_usable {
                chosen = pair[0];
                break;
            }
        }

        let target = name[chosen.len()..].trim_start_matches('/');
        Ok((self.at(&join(&top, chosen))?, target.into()))
    }

    fn bucket_takes_book(&self, root: &str) -> Result<bool> {
        if let Some(known) = lock(&self.probed).get(root) {
            return Ok(*known);
        }

        let store = self.at(root)?.store;
        let made = match store.put(&join(BOOK_DIRECTORY, ".writable"), &[]) {
            Err(error) if error.fault() == Fault::Exists => Ok(()),
            made => made,
        };
        let is_usable =
            match made.and_then(|()| store.list(BOOK_DIRECTORY, ".writable", &mut |_, _| {})) {
                Ok(()) => true,
                Err(error) if error.fault() == Fault::Denied => false,
                Err(error) => return Err(error.at(&join(root, BOOK_DIRECTORY))),
            };

        let mut probed = lock(&self.probed);
        if probed.len() >= MOST_PROBED {
            probed.clear();
        }
        probed.insert(root.into(), is_usable);
        Ok(is_usable)
    }
}

/// Makes the book's directory in `root`, if that suits. `inner` is the next directory towards `file`.
fn disk_takes_book(root: &Path, inner: &Path, file: &Path) -> bool {
    // Another filesystem may not be shared by all TaskManagers, or may end with a container.
    let device = |path| resolve(path, true).map(|(_, device)| device).ok();
    if root.parent().is_none() || device(root) != device(file) {
        return false;
    }

    // Receipts tell the lengths and checksums of files, so they are no more open than those.
    let mode = inner.metadata().map_or(0o777, |found| found.mode() & 0o777 | 0o700);
    let book = root.join(BOOK_DIRECTORY);
    let _ = system::create_durable_directories(root)
        .and_then(|()| fs::DirBuilder::new().mode(mode).create(&book));

    let is_directory = book.symlink_metadata().is_ok_and(|found| found.is_dir());
    let everything = Access::READ_OK | Access::WRITE_OK | Access::EXEC_OK;
    // The root is synced, for which it must be opened.
    is_directory
        && rustix::fs::access(&book, everything).is_ok()
        && rustix::fs::access(root, Access::READ_OK).is_ok()
}
