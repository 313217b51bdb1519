//! Counting the files of one copy, and deciding what one's failure means for the others.

use super::exclude::Excluded;
use super::source::Source;
use super::{CopyOptions, Links, file, link};
use crate::{Code, Error, Event, Kind, Level, Location, Outcome, Result, Stores, lock};
use serde::Serialize;
use serde_json::json;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, Once};

/// After so many targets in a row that were absent, the next is taken to be so too.
const ABSENT_IN_A_ROW: u32 = 16;

/// What a copy came to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Copied {
    /// How many files this run published.
    pub published: u64,
    /// How many it found at their targets.
    pub already_published: u64,
}

#[derive(Default)]
struct Tally {
    copied: Copied,
    failed: u64,
    first_failure: Option<Error>,
    is_stopped: bool,
}

/// A file, and where it goes.
pub(super) struct Pair {
    pub from: Location,
    pub to: Location,
    /// Whether a walk has found it, and the user has not named it.
    pub is_in_tree: bool,
    /// Whether it is a link on a disk that is not to be followed.
    pub is_link: bool,
}

impl Pair {
    pub const fn named(from: Location, to: Location) -> Self {
        Self { from, to, is_in_tree: false, is_link: false }
    }
}

pub(super) struct Copier<'a> {
    pub stores: &'a Stores,
    pub options: &'a CopyOptions,
    pub excluded: Excluded,
    /// The outage in which a probe has failed. The files that waited for it would each meet it again.
    #[cfg(feature = "s3")]
    pub failed_probe: std::sync::OnceLock<Error>,
    first_look: Once,
    absent_in_a_row: AtomicU32,
    tally: Mutex<Tally>,
}

impl<'a> Copier<'a> {
    pub fn new(stores: &'a Stores, options: &'a CopyOptions) -> Result<Self> {
        Ok(Self {
            stores,
            options,
            excluded: Excluded::parse(&options.exclude)?,
            #[cfg(feature = "s3")]
            failed_probe: std::sync::OnceLock::new(),
            first_look: Once::new(),
            absent_in_a_row: AtomicU32::new(0),
            tally: Mutex::default(),
        })
    }

    /// Before many files set out together: guesses from the first target whether theirs are there.
    pub fn take_first_look(&self, target: &Location) {
        self.first_look.call_once(|| {
            if !matches!(target, Location::S3 { .. }) {
                return;
            }
            match self.open(target) {
                Err(error) if error.code() == Code::NotFound => {
                    self.absent_in_a_row.store(ABSENT_IN_A_ROW, Relaxed)
                }
                Err(error) if error.kind() == Kind::Unavailable => self.fail(error),
                _ => {}
            }
        });
    }

    pub fn note_look(&self, is_absent: bool) {
        let count =
            if is_absent { self.absent_in_a_row.load(Relaxed).saturating_add(1) } else { 0 };
        self.absent_in_a_row.store(count, Relaxed);
    }

    pub fn expects_new_files(&self) -> bool {
        self.absent_in_a_row.load(Relaxed) >= ABSENT_IN_A_ROW
    }

    /// For a link that is not followed: whether it is copied, or else skipped.
    pub fn takes_link(&self, link: &Location) -> Result<bool> {
        let cause = match self.options.links {
            Some(Links::Copy) => return Ok(true),
            Some(Links::Skip) => return Ok(false),
            Some(Links::Follow) => {
                "it is a link, and none in a bucket can be followed; choose --links copy or skip"
            }
            None => "it is a link; choose --links copy, follow or skip",
        };
        Err(link.error(Code::BadArgument, cause))
    }

    /// On S3, a key that no object has is a prefix.
    pub fn is_tree(&self, source: &Location) -> bool {
        let is_absent = || self.open(source).is_err_and(|error| error.code() == Code::NotFound);
        self.options.recursive && (source.is_directory() || is_absent())
    }

    fn open(&self, source: &Location) -> Result<Source<'a>> {
        Source::open(source, self.stores, &self.options.watch.cancel)
    }

    /// `level` is that of the event which says that it is done.
    pub fn copy_file(&self, pair: &Pair, level: Level) -> Result<()> {
        let Some(source) = self.open_unless_skipped(pair)? else { return Ok(()) };
        source.stop_if_cancelled()?;
        let outcome = match (&pair.to, source.kept.filter(|kept| kept.is_link())) {
            (Location::Local(path), Some(kept)) => link::copy(&source, kept, path, self.options)?,
            _ => file::copy(self, &source, pair)?,
        };

        let file = pair.to.to_string();
        let event = match outcome {
            Outcome::Published if self.options.dry_run => {
                let message =
                    format!("would publish {file:?}, {}", crate::quantity::bytes(source.size));
                let fields =
                    json!({ "source": pair.from.to_string(), "file": file, "bytes": source.size });
                Event::notice(Level::Info, "would-publish", &message, fields)
            }
            Outcome::Published => Event::published(level, file, source.size),
            Outcome::AlreadyPublished => Event::already_published(level, file),
        };
        match outcome {
            Outcome::Published => lock(&self.tally).copied.published += 1,
            Outcome::AlreadyPublished => lock(&self.tally).copied.already_published += 1,
        }
        self.options.watch.tell(event);
        Ok(())
    }

    fn open_unless_skipped(&self, pair: &Pair) -> Result<Option<Source<'a>>> {
        let opened = match &pair.from {
            Location::Local(path) if pair.is_link => {
                Source::of_link(path, &self.options.watch.cancel)
            }
            from => self.open(from),
        };
        let source = match opened {
            Err(error) if error.code() == Code::NotFound && pair.is_in_tree => {
                self.skip(Level::Warning, &pair.from, "it has been deleted since the copy began");
                return Ok(None);
            }
            opened => opened?,
        };
        // From one bucket to another, a link is an object like any other.
        let stays_an_object =
            matches!(pair.to, Location::S3 { .. }) && self.options.links.is_none();
        let is_taken = !source.is_link() || stays_an_object || self.takes_link(&pair.from)?;
        Ok(is_taken.then_some(source))
    }

    pub fn skip(&self, level: Level, source: &Location, why: &str) {
        let message = format!("skipping {source:?}: {why}");
        self.options.watch.notice(
            level,
            "skipped",
            &message,
            json!({ "source": source.to_string() }),
        );
    }

    pub fn tell_totals(&self) {
        let tally = lock(&self.tally);
        let Copied { published, already_published } = tally.copied;
        let failed = tally.failed;
        drop(tally);
        let message = match self.options.dry_run {
            true => format!(
                "{published} to publish, {already_published} already published, {failed} would fail; nothing was written"
            ),
            false => format!(
                "{published} published, {already_published} already published, {failed} failed"
            ),
        };
        let fields = json!({ "published": published, "already_published": already_published, "failed": failed });
        self.options.watch.notice(Level::Info, "copied", &message, fields);
    }

    pub fn finish(self) -> Result<Copied> {
        let mut tally = lock(&self.tally);
        match tally.first_failure.take() {
            Some(error) => Err(error),
            None => Ok(tally.copied),
        }
    }

    pub fn try_file(&self, pair: &Pair) {
        if !self.is_stopped()
            && let Err(error) = self.copy_file(pair, Level::Debug)
        {
            self.fail(error);
        }
    }

    pub fn is_stopped(&self) -> bool {
        lock(&self.tally).is_stopped
    }

    /// One file's failure stops the others only if they would meet it too.
    pub fn fail(&self, error: Error) {
        let is_general = error.kind() == Kind::Unavailable && error.code() != Code::Contended
            || matches!(error.code(), Code::NoSpace | Code::ReadOnly | Code::Unconditional);
        let mut tally = lock(&self.tally);
        if is_general && tally.is_stopped {
            return;
        }
        tally.is_stopped |= is_general;
        tally.failed += 1;
        tally.first_failure.get_or_insert_with(|| error.clone());
        drop(tally);
        self.options.watch.tell(Event::failed(error));
    }
}
