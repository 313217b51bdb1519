//! What cleanup made of each object.

use super::Finding;
use crate::store::Store;
use crate::{Error, Result, together};
use alloc::{string::String, vec::Vec};
use serde::{Deserialize, Serialize};

/// What cleanup makes of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// Ours, and something may still need it.
    Live,
    /// Ours, and nothing needs it.
    Dead,
    /// Not ours. It is never touched.
    Foreign,
    /// No snapshot of Flink's or SeaTunnel's that was read needs it. That is no proof, so it stays.
    Unreferenced,
}

/// A verdict, and the reason for it.
pub(crate) type Judgement = (Verdict, &'static str);

pub(crate) const FOREIGN: Judgement = (Verdict::Foreign, "it is none of ours here");

/// One object in the plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GcEntry {
    /// The object.
    pub object: String,
    /// Its size.
    pub bytes: u64,
    /// What it is.
    pub verdict: Verdict,
    /// Why.
    pub reason: String,
    /// Whether this run deleted it.
    pub deleted: bool,
    /// For an unreferenced one: when it last changed, in milliseconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modified_ms: Option<u64>,
}

/// The plan, and what came of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GcReport {
    /// Whether this is only the plan.
    pub dry_run: bool,
    /// Every object that was looked at.
    pub objects: Vec<GcEntry>,
    /// The size of the dead objects.
    pub dead_bytes: u64,
    /// The size of those that this run deleted.
    pub freed_bytes: u64,
    /// The size of deleted objects that a versioned store keeps, and bills, as old revisions.
    pub billed_bytes: u64,
    /// What could not be read or deleted. The next run tries again.
    pub failures: Vec<Finding>,
    /// In a dry run: how many files are unreferenced. It lists the first [100,000](crate::limits::UNREFERENCED).
    pub unreferenced_files: u64,
    /// Their size.
    pub unreferenced_bytes: u64,
    /// As in a [`Verification`](super::Verification).
    pub unreached: Vec<String>,
}

impl GcReport {
    /// `deletion` is `None` where none was tried.
    pub(crate) fn add(
        &mut self,
        object: String,
        bytes: u64,
        (verdict, reason): Judgement,
        deletion: Option<Result<()>>,
    ) {
        if verdict == Verdict::Dead {
            self.dead_bytes = self.dead_bytes.saturating_add(bytes);
        }
        match &deletion {
            Some(Ok(())) => self.freed_bytes = self.freed_bytes.saturating_add(bytes),
            Some(Err(error)) => self.fail(error),
            None => {}
        }
        let deleted = deletion == Some(Ok(()));
        let reason = reason.into();
        self.objects.push(GcEntry { object, bytes, verdict, reason, deleted, modified_ms: None });
    }

    /// Adds what a part of the same cleanup has found.
    pub(crate) fn absorb(&mut self, part: Self) {
        self.objects.extend(part.objects);
        self.dead_bytes = self.dead_bytes.saturating_add(part.dead_bytes);
        self.freed_bytes = self.freed_bytes.saturating_add(part.freed_bytes);
        self.billed_bytes = self.billed_bytes.saturating_add(part.billed_bytes);
        self.failures.extend(part.failures);
    }

    /// Runs `work` for each item, and adds what it reports, in their order. On an object store they
    /// share their round trips, so `work` keeps the rules of a [job](together).
    pub(crate) fn gather<I>(
        &mut self,
        store: &dyn Store,
        items: &[I],
        work: impl Fn(&dyn Store, &I, &mut Self),
    ) {
        if together::at_once(store) == 1 {
            return items.iter().for_each(|item| work(store, item, self));
        }
        let dry_run = self.dry_run;
        let parts = together::each(store, items, |store, item| {
            let mut part = Self { dry_run, ..Self::default() };
            work(store, item, &mut part);
            Ok(part)
        });
        parts.into_iter().flatten().for_each(|part| self.absorb(part));
    }

    pub(crate) fn fail(&mut self, error: &Error) {
        self.failures.push(error.into());
    }

    /// Counts the old revisions in one of our directories, where the store lets us see them.
    pub(crate) fn count_revisions(&mut self, store: &dyn Store, directory: &str) {
        let Some(history) = store.as_history() else { return };
        for revision in history.revisions(directory, "").unwrap_or_default() {
            self.billed_bytes = self.billed_bytes.saturating_add(revision.size);
        }
    }
}
