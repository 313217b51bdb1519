//! Counting the files of one copy, and deciding what one's failure means for the others.

use super::source::Source;
use super::{CopyOptions, file};
use crate::{Code, Error, Event, Kind, Level, Location, Outcome, Result, Stores, lock};
use serde::Serialize;
use serde_json::json;
use std::sync::Mutex;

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

/// A file or a directory, and where it goes.
pub(super) struct Pair {
    pub from: Location,
    pub to: Location,
}

pub(super) struct Copier<'a> {
    pub stores: &'a Stores,
    pub options: &'a CopyOptions,
    tally: Mutex<Tally>,
}

impl<'a> Copier<'a> {
    pub fn new(stores: &'a Stores, options: &'a CopyOptions) -> Self {
        Self { stores, options, tally: Mutex::default() }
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
    pub fn copy_file(&self, source: &Location, target: &Location, level: Level) -> Result<()> {
        let source = self.open(source)?;
        source.stop_if_cancelled()?;
        let event = match file::copy(&source, target, self.options, self.stores)? {
            Outcome::Published => {
                lock(&self.tally).copied.published += 1;
                Event::published(level, target.to_string(), source.size)
            }
            Outcome::AlreadyPublished => {
                lock(&self.tally).copied.already_published += 1;
                Event::already_published(level, target.to_string())
            }
        };
        self.options.watch.tell(event);
        Ok(())
    }

    pub fn tell_totals(&self) {
        let tally = lock(&self.tally);
        let Copied { published, already_published } = tally.copied;
        let failed = tally.failed;
        drop(tally);
        let message = format!(
            "{published} published, {already_published} already published, {failed} failed"
        );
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
            && let Err(error) = self.copy_file(&pair.from, &pair.to, Level::Debug)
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
