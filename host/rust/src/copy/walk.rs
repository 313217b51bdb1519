//! Which files go where.

use super::copier::{Copied, Copier, Pair};
use super::directories::Directories;
use crate::store::EntryKind;
use crate::{Code, Level, Location, Result, Stores, lock};
use serde_json::json;
use std::ffi::OsString;
use std::sync::{Mutex, mpsc};

/// Files up to this size wait mostly on syncs or round trips, so several are copied at once.
const SMALL: u64 = 1 << 20;

struct Entry {
    own_name: OsString,
    kind: EntryKind,
    size: u64,
}

const LOCAL_WORKERS: usize = 4;

pub(super) fn copy_all(
    copier: Copier<'_>,
    sources: &[Location],
    destination: &Location,
) -> Result<Copied> {
    let store = copier.stores.place(destination)?.once.store().clone();
    let workers = match store.as_multipart() {
        Some(objects) => objects.limits().concurrency as usize,
        None => LOCAL_WORKERS,
    };
    let (queue, queued) = mpsc::sync_channel(64);
    let queued = Mutex::new(queued);
    let next = || lock(&queued).recv().ok();
    let work = || {
        while let Some(pair) = next() {
            copier.options.watch.cancel.run(|| copier.try_file(&pair));
        }
    };

    let mut directories = Directories::default();
    std::thread::scope(|scope| {
        let mut has_workers = false;
        for _ in 0..workers {
            has_workers |= std::thread::Builder::new().spawn_scoped(scope, work).is_ok();
        }
        let queue = has_workers.then_some(queue);
        let mut walk = Walk { copier: &copier, queue, directories: &mut directories };
        for source in sources {
            if let Err(error) = walk.copy_source(source, destination) {
                copier.fail(error);
            }
        }
    });
    directories.close(|path, error| copier.fail(Location::Local(path).io_error(&error)));

    copier.tell_totals();
    copier.finish()
}

/// Goes through the sources, and hands small files to the workers.
struct Walk<'a> {
    copier: &'a Copier<'a>,
    /// `None` if no thread was to be had.
    queue: Option<mpsc::SyncSender<Pair>>,
    directories: &'a mut Directories,
}

impl Walk<'_> {
    fn copy_source(&mut self, source: &Location, destination: &Location) -> Result<()> {
        if !self.copier.is_tree(source) {
            let to = destination.join(source.file_name())?;
            self.copier.try_file(&Pair { from: source.clone(), to });
            return Ok(());
        }
        if destination.name_below(source)?.is_some() {
            let cause = "it lies inside the directory that is to be copied";
            return Err(destination.error(Code::BadArgument, cause));
        }

        let mut pending = vec![Pair { from: source.clone(), to: destination.clone() }];
        while let Some(directory) = pending.pop()
            && !self.copier.is_stopped()
        {
            let is_top = directory.from == *source;
            if let Err(error) = self.copy_directory(&directory, is_top, &mut pending) {
                self.copier.fail(error);
            }
        }
        Ok(())
    }

    /// Adds the directories in it to `pending`.
    fn copy_directory(
        &mut self,
        directory: &Pair,
        is_top: bool,
        pending: &mut Vec<Pair>,
    ) -> Result<()> {
        let entries = entries(self.copier.stores, &directory.from)?;
        let made = match (&directory.from, &directory.to) {
            (Location::Local(from), Location::Local(to)) => {
                self.directories.make(from, to, &self.copier.options.watch)
            }
            _ if !entries.is_empty() => Ok(()),
            (Location::S3 { .. }, _) if is_top => {
                return Err(directory.from.error(Code::NotFound, ""));
            }
            (_, Location::Local(to)) => std::fs::create_dir_all(to),
            _ => Ok(()),
        };
        made.map_err(|error| directory.to.io_error(&error))?;

        for entry in entries {
            if let Err(error) = self.copy_entry(directory, &entry, pending) {
                self.copier.fail(error);
            }
        }
        Ok(())
    }

    fn copy_entry(&self, directory: &Pair, entry: &Entry, pending: &mut Vec<Pair>) -> Result<()> {
        let from = directory.from.join(&entry.own_name)?;
        let to = directory.to.join(&entry.own_name)?;
        match entry.kind {
            EntryKind::Directory if entry.own_name == crate::STAGING_DIRECTORY => {
                let message = format!("skipping {from:?}: it holds unfinished streams");
                let fields = json!({ "source": from.to_string() });
                self.copier.options.watch.notice(Level::Info, "skipped", &message, fields);
            }
            EntryKind::Directory if entry.own_name == crate::RECEIPTS_DIRECTORY => {}
            EntryKind::Directory => pending.push(Pair { from, to }),
            EntryKind::Object => match &self.queue {
                Some(queue) if entry.size <= SMALL => drop(queue.send(Pair { from, to })),
                _ => self.copier.try_file(&Pair { from, to }),
            },
            EntryKind::Other => {
                let cause = "only regular files are copied, not links, pipes or devices";
                return Err(from.error(Code::BadArgument, cause));
            }
        }
        Ok(())
    }
}

/// Sorted by name.
fn entries(stores: &Stores, directory: &Location) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    match directory {
        Location::Local(path) => {
            let unread = |error| directory.io_error(&error);
            for entry in path.read_dir().map_err(unread)? {
                let entry = entry.map_err(unread)?;
                let found = entry.metadata().map_err(unread)?;
                let kind = match found.file_type() {
                    kind if kind.is_file() => EntryKind::Object,
                    kind if kind.is_dir() => EntryKind::Directory,
                    _ => EntryKind::Other,
                };
                entries.push(Entry { own_name: entry.file_name(), kind, size: found.len() });
            }
        }
        Location::S3 { bucket, key } => {
            let root = Location::S3 { bucket: bucket.clone(), key: String::new() };
            let once = stores.client_at(&root, &Default::default())?;
            let listed = once.store().list(key, "", &mut |own, found| {
                entries.push(Entry { own_name: own.into(), kind: found.kind, size: found.size });
            });
            listed.map_err(|error| error.at(&directory.to_string()))?;
        }
    }
    entries.sort_by(|a, b| a.own_name.cmp(&b.own_name));
    Ok(entries)
}
