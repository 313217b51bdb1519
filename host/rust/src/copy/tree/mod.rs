//! Which files go where. Memory follows the depth of a tree, and not the number of its files.

#[cfg(feature = "s3")]
mod bucket;
mod directory;
mod disk;

use super::copier::{Copied, Copier, Pair};
use super::workers::Workers;
use crate::{Code, Level, Location, RECEIPTS_DIRECTORY, Result, STAGING_DIRECTORY};
use directory::Directory;
use std::path::Path;
use std::sync::Arc;
use std::thread::Scope;

/// Files up to this size wait mostly on syncs or round trips, so several are copied at once.
const SMALL: u64 = 8 << 20;

/// Each has an instance of the component, and syncs of its own.
const WORKERS_TO_DISK: usize = 4;
const WORKERS_FROM_BUCKET: usize = 32;

pub(super) fn copy_all(
    copier: Copier<'_>,
    sources: &[Location],
    destination: &Location,
) -> Result<Copied> {
    let workers = Workers::new(worker_count(&copier, sources, destination)?);
    std::thread::scope(|scope| {
        let walk = Walk { copier: &copier, workers: &workers, scope };
        for source in sources {
            if let Err(error) = walk.copy_source(source, destination) {
                copier.fail(error);
            }
        }
        workers.close();
    });
    drop(workers);

    copier.tell_totals();
    copier.finish()
}

fn worker_count(
    copier: &Copier<'_>,
    sources: &[Location],
    destination: &Location,
) -> Result<usize> {
    let at_once = |location: &Location| -> Result<Option<usize>> {
        let place = copier.stores.place(location)?;
        let objects = place.once.store().as_multipart();
        Ok(objects.map(|objects| objects.as_overlap().map_or(1, |it| it.at_once() as usize)))
    };
    if let Some(count) = at_once(destination)? {
        return Ok(count);
    }
    let remote = sources.iter().find_map(|source| match source {
        Location::S3 { bucket, .. } => {
            let root = Location::S3 { bucket: bucket.clone(), key: String::new() };
            at_once(&root).ok()?
        }
        Location::Local(_) => None,
    });
    Ok(remote.map_or(WORKERS_TO_DISK, |count| count.min(WORKERS_FROM_BUCKET)))
}

/// Goes through the sources, and hands small files to the workers.
struct Walk<'a, 'scope, 'env> {
    copier: &'a Copier<'a>,
    workers: &'scope Workers<'a>,
    scope: &'scope Scope<'scope, 'env>,
}

impl<'a> Walk<'a, '_, '_> {
    fn copy_source(&self, source: &Location, destination: &Location) -> Result<()> {
        if !self.copier.is_tree(source) {
            if !self.copier.excluded.has(source.file_name(), false) {
                let pair = Pair::named(source.clone(), destination.join(source.file_name())?);
                self.copy_file(pair, size_of_named(source), None);
            }
            return Ok(());
        }
        if destination.name_below(source)?.is_some() {
            let cause = "it lies inside the directory that is to be copied";
            return Err(destination.error(Code::BadArgument, cause));
        }
        if let Some(below) = source.name_below(destination)?
            && self.has_directory(source, &below)?
        {
            let cause = format!(
                "its {below:?} would be copied onto the source itself; choose another destination"
            );
            return Err(source.error(Code::BadArgument, &cause));
        }
        match source {
            Location::Local(path) => self.copy_from_disk(path, destination),
            #[cfg(feature = "s3")]
            Location::S3 { bucket, key } => self.copy_from_bucket(bucket, key, destination),
            #[cfg(not(feature = "s3"))]
            Location::S3 { .. } => Err(self.copier.stores.no_s3(source)),
        }
    }

    /// Whether the tree has a directory with this `name` from its top.
    fn has_directory(&self, tree: &Location, name: &str) -> Result<bool> {
        match tree {
            Location::Local(path) => Ok(path.join(name).is_dir()),
            #[cfg(feature = "s3")]
            Location::S3 { bucket, key } => {
                let store = self.copier.stores.bucket(bucket, "")?.store;
                let page =
                    store.page_of_tree(&format!("{}/{name}", key.trim_end_matches('/')), None);
                Ok(!page().map_err(|error| error.at(&tree.to_string()))?.0.is_empty())
            }
            #[cfg(not(feature = "s3"))]
            Location::S3 { .. } => Err(self.copier.stores.no_s3(tree)),
        }
    }

    /// `directory` is not finished before the file is.
    fn copy_file(&self, pair: Pair, size: u64, directory: Option<Arc<Directory<'a>>>) {
        let copier = self.copier;
        copier.take_first_look(&pair.to);
        let copy = move || {
            copier.try_file(&pair);
            drop(directory);
        };
        if size <= SMALL { self.hand_over(size, copy) } else { copy() }
    }

    fn hand_over(&self, bytes: u64, job: impl FnOnce() + Send + 'a) {
        let cancel = &self.copier.options.watch.cancel;
        self.workers.run(self.scope, bytes, Box::new(move || cancel.run(job)));
    }

    /// Whether the entry with this `name` from the top is left out.
    fn leaves_out(&self, from: &Location, name: &Path, is_directory: bool) -> bool {
        if self.copier.excluded.has(name, is_directory) {
            return true;
        }
        if is_directory && name.ends_with(STAGING_DIRECTORY) {
            self.copier.skip(Level::Info, from, "it holds unfinished streams");
            return true;
        }
        is_directory && name.ends_with(RECEIPTS_DIRECTORY)
    }
}

/// The size of an object is not known before its turn, so few of those go together.
fn size_of_named(source: &Location) -> u64 {
    match source {
        Location::Local(path) => path.metadata().map_or(0, |found| found.len()),
        Location::S3 { .. } => 1 << 20,
    }
}
