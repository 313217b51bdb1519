//! `cp`: which files go where.

use crate::cli::args::CpArgs;
use crate::cli::copy::{copy, hint_at_gc};
use crate::cli::directories::Directories;
use crate::cli::location::Location;
use crate::cli::output::{Output, bytes};
use crate::cli::signals;
use crate::cli::source::Source;
use crate::cli::stores::Stores;
use crate::store::EntryKind;
use crate::{Code, Error, Kind, Outcome, Result};
use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};

/// Files up to this size wait mostly on syncs or round trips, so several are copied at once.
const SMALL: u64 = 1 << 20;
const LOCAL_WORKERS: usize = 4;

pub fn run(args: &CpArgs, stores: &Stores, output: &Output) -> Result<u8> {
    let (sources, destination) = crate::cli::args::split_paths(&args.paths)?;
    signals::catch();
    let destination = Location::parse(destination)?;
    let sources =
        sources.iter().map(|source| Location::parse(source)).collect::<Result<Vec<_>>>()?;
    let is_tree = |source: &Location| {
        args.recursive
            && (source.is_directory()
                || Source::open(source, stores).is_err_and(|error| error.code() == Code::NotFound))
    };
    let target_of = |source: &Location| match destination.is_directory() || sources.len() > 1 {
        true => destination.join(source.file_name()),
        false => Ok(destination.clone()),
    };
    if let [source] = &sources[..]
        && !is_tree(source)
    {
        let (source, target) = (Source::open(source, stores)?, target_of(source)?);
        match copy(&source, &target, args, stores, output)
            .inspect_err(|error| hint_at_gc(error, &target, stores, output))?
        {
            Outcome::Published => {
                output.say(format_args!("published {target:?}, {}", bytes(source.size)))
            }
            Outcome::AlreadyPublished => {
                output.say(format_args!("{target:?} is already published"))
            }
        }
        return Ok(0);
    }
    let batch = Batch { args, stores, output, tally: Tally::default() };
    let limits =
        stores.place(&destination)?.once.store().as_multipart().map(|objects| objects.limits());
    let (queue, jobs) = mpsc::sync_channel::<(Location, Location)>(64);
    let jobs = Mutex::new(jobs);
    let mut directories = Directories::default();
    std::thread::scope(|scope| {
        let work = || {
            while let Some((source, target)) = jobs.lock().ok().and_then(|jobs| jobs.recv().ok()) {
                batch.file(&source, &target);
            }
        };
        let mut has_workers = false;
        for _ in 0..limits.map_or(LOCAL_WORKERS, |limits| limits.concurrency as usize) {
            has_workers |= std::thread::Builder::new().spawn_scoped(scope, work).is_ok();
        }
        let queue = has_workers.then_some(queue);

        for source in &sources {
            let started = match is_tree(source) {
                true => batch.tree(source, &destination, queue.as_ref(), &mut directories),
                false => target_of(source).map(|target| batch.file(source, &target)),
            };
            started.unwrap_or_else(|error| batch.fail(&error));
        }
        drop(queue);
    });
    directories.close(|path, error| batch.fail(&Location::Local(path).io_error(&error)));
    let Tally { published, skipped, failed, exit, .. } = batch.tally;
    let [published, skipped, failed] = [published, skipped, failed].map(AtomicU64::into_inner);
    output.say(format_args!("{published} published, {skipped} already published, {failed} failed"));
    Ok(exit.into_inner())
}

#[derive(Default)]
struct Tally {
    published: AtomicU64,
    skipped: AtomicU64,
    failed: AtomicU64,
    /// Of the first failure.
    exit: AtomicU8,
    stopped: AtomicBool,
}

struct Batch<'a> {
    args: &'a CpArgs,
    stores: &'a Stores,
    output: &'a Output,
    tally: Tally,
}

impl Batch<'_> {
    /// One file's failure stops the others only if they would meet it too.
    fn fail(&self, error: &Error) {
        let general = error.kind() == Kind::Unavailable && error.code() != Code::Contended
            || matches!(error.code(), Code::NoSpace | Code::ReadOnly | Code::Unconditional);
        if general && self.tally.stopped.swap(true, Relaxed) {
            return;
        }
        self.tally.failed.fetch_add(1, Relaxed);
        let _ = self.tally.exit.compare_exchange(0, self.output.fail(error), Relaxed, Relaxed);
    }

    fn file(&self, source: &Location, target: &Location) {
        if self.tally.stopped.load(Relaxed) {
            return;
        }
        let copied = Source::open(source, self.stores).and_then(|source| {
            source.stop_on_signal()?;
            copy(&source, target, self.args, self.stores, self.output)
        });
        match copied {
            Ok(Outcome::Published) => _ = self.tally.published.fetch_add(1, Relaxed),
            Ok(Outcome::AlreadyPublished) => _ = self.tally.skipped.fetch_add(1, Relaxed),
            Err(error) => self.fail(&error),
        }
    }

    fn tree(
        &self,
        source: &Location,
        destination: &Location,
        queue: Option<&mpsc::SyncSender<(Location, Location)>>,
        directories: &mut Directories,
    ) -> Result<()> {
        if destination.name_below(source)?.is_some() {
            return Err(destination
                .error(Code::BadArgument, "it lies inside the directory that is to be copied"));
        }
        let mut pending = vec![(source.clone(), destination.clone())];
        while let Some((from, to)) = pending.pop().filter(|_| !self.tally.stopped.load(Relaxed)) {
            let entries = match self.entries(&from) {
                Ok(entries) => entries,
                Err(error) => {
                    self.fail(&error);
                    continue;
                }
            };
            match (&from, &to) {
                (Location::Local(source), Location::Local(path)) => {
                    let made = directories.make(source, path, &self.stores.privacy, self.output);
                    if let Err(error) = made {
                        self.fail(&to.io_error(&error));
                        continue;
                    }
                }
                _ if !entries.is_empty() => {}
                (Location::S3 { .. }, _) if from == *source => {
                    return Err(from.error(Code::NotFound, ""));
                }
                (_, Location::Local(path)) => std::fs::create_dir_all(path)
                    .unwrap_or_else(|error| self.fail(&to.io_error(&error))),
                _ => {}
            }
            for (own, kind, size) in entries {
                match (from.join(&own).and_then(|from| Ok((from, to.join(&own)?))), kind) {
                    (Err(error), _) => self.fail(&error),
                    (Ok((from, _)), EntryKind::Directory) if own == crate::STAGING_DIRECTORY => {
                        self.output
                            .say(format_args!("skipping {from:?}: it holds unfinished streams"));
                    }
                    (Ok(_), EntryKind::Directory) if own == crate::RECEIPTS_DIRECTORY => {}
                    (Ok(pair), EntryKind::Directory) => pending.push(pair),
                    (Ok(pair), EntryKind::Object)
                        if size <= SMALL
                            && let Some(queue) = queue =>
                    {
                        drop(queue.send(pair))
                    }
                    (Ok((from, to)), EntryKind::Object) => self.file(&from, &to),
                    (Ok((from, _)), EntryKind::Other) => {
                        self.fail(&from.error(
                            Code::BadArgument,
                            "only regular files are copied, not links, pipes or devices",
                        ));
                    }
                }
            }
        }
        Ok(())
    }

    fn entries(&self, directory: &Location) -> Result<Vec<(OsString, EntryKind, u64)>> {
        let mut entries = Vec::new();
        match directory {
            Location::Local(path) => {
                for entry in path.read_dir().map_err(|error| directory.io_error(&error))? {
                    let (own, found) = entry
                        .and_then(|entry| Ok((entry.file_name(), entry.metadata()?)))
                        .map_err(|error| directory.io_error(&error))?;
                    let other =
                        if found.is_dir() { EntryKind::Directory } else { EntryKind::Other };
                    entries.push((
                        own,
                        if found.is_file() { EntryKind::Object } else { other },
                        found.len(),
                    ));
                }
            }
            Location::S3 { bucket, key } => {
                let once = self.stores.client(bucket)?;
                let listed = once.store().list(key, "", &mut |own, found| {
                    entries.push((own.into(), found.kind, found.size))
                });
                listed.map_err(|error| error.at(&directory.to_string()))?;
            }
        }
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }
}
