//! Where a snapshot's files are now. It names them by absolute paths, and may have been copied.

use super::handles::References;
use super::names;
use crate::audit::address;
use crate::audit::places::Places;
use crate::audit::sightings::SHARED_DIRECTORIES;
use crate::{Code, Error, Result};
use alloc::collections::BTreeMap;
use alloc::{format, string::String, vec::Vec};
use core::cell::RefCell;

pub(super) struct Relocation<'a> {
    places: &'a Places<'a>,
    /// The snapshot's directory.
    here: String,
    /// The same, when Flink wrote it.
    origin: Option<String>,
    is_in_place: bool,
    /// Some files of each directory of state. Every job has a `shared`, so only they show which is meant.
    witnesses: BTreeMap<String, Vec<String>>,
    /// Each directory that was asked for, and where it was found.
    found: RefCell<BTreeMap<String, Option<String>>>,
}

/// With no handle in the snapshot's own directory, its shared files tell. Some or all may be an earlier job's.
fn origin_by_shared_files(references: &References, here: &str, id: u64) -> Option<String> {
    let jobs = references.files.keys().filter_map(|directory| {
        let ends = SHARED_DIRECTORIES.iter().filter_map(|own| directory.rfind(&format!("/{own}")));
        directory.get(..ends.max()?)
    });
    let name = address::parent_name(here);
    let job = jobs.max_by_key(|job| address::split(job).1 == name)?;
    let (all, own) = address::split(job);
    let own = if names::is_job_id(name) { name } else { own };
    Some(address::join(all, &format!("{own}/chk-{id}")))
}

/// A link, or a second mount, gives one directory two addresses. A disk's version tag shows that.
/// It is the directory's, since a backup may share the files' by hard links.
fn is_same(places: &Places<'_>, one: &str, other: &str) -> bool {
    let version = |directory| {
        let found = places.reaches(directory).then(|| places.stat(directory).ok())???;
        Some(String::from(found.version())).filter(|version| !version.is_empty())
    };
    let are_on_disks = one.starts_with('/') && other.starts_with('/');
    // With entropy injection, only the files of state have something in the marker's place.
    let is_unmarked = one.replace("/_entropy_/", "/") == other;
    one == other
        || is_unmarked
        || are_on_disks && version(one).is_some_and(|tag| version(other) == Some(tag))
}

impl<'a> Relocation<'a> {
    pub fn new(places: &'a Places<'a>, here: &str, id: u64, references: &References) -> Self {
        let origin = references.origin.clone();
        let origin = origin.or_else(|| origin_by_shared_files(references, here, id));
        let is_in_place = origin.as_ref().is_some_and(|origin| is_same(places, origin, here));
        let mut witnesses = BTreeMap::new();
        for (directory, files) in references.files.iter().filter(|_| !is_in_place) {
            witnesses.insert(
                directory.clone(),
                files.iter().take(8).map(|file| file.own.clone()).collect(),
            );
        }
        Self {
            places,
            here: here.into(),
            origin,
            is_in_place,
            witnesses,
            found: RefCell::default(),
        }
    }

    /// The address that a directory has now.
    pub fn directory(&self, stored: &str) -> Result<String> {
        if !address::is_absolute(stored) {
            return Ok(address::join(&self.here, stored));
        }
        let mut found = self.found.borrow_mut();
        let found = found.entry(stored.into()).or_insert_with(|| self.search(stored));
        found.clone().ok_or_else(|| Error::new(Code::NotFound, stored))
    }

    /// The address that something has now, which lies in the directory `anchor` or else on its own.
    pub fn within(&self, anchor: &str, stored: &str) -> Result<String> {
        if let Some(mapped) = self.places.mapped(stored) {
            return Ok(mapped);
        }
        let (anchor, rest) = match address::below(anchor, stored) {
            Some(rest) => (anchor, rest),
            None => address::split(stored),
        };
        Ok(address::join(&self.directory(anchor)?, rest))
    }

    fn search(&self, stored: &str) -> Option<String> {
        let places = self.places;
        if let Some(mapped) = places.mapped(stored) {
            return Some(mapped);
        }

        // What lay in the job's directory was copied with it, so its absence is damage.
        let in_job = self.in_job(stored);
        if let Some(moved) = &in_job
            && (self.is_in_jobs_directory()
                || places.is_in_location(moved)
                || places.has_directory(moved))
        {
            return in_job;
        }
        let is_same_kind = stored.starts_with('/') == self.here.starts_with('/');
        if self.is_in_place && is_same_kind {
            return Some(stored.into());
        }
        if !self.is_in_place
            && in_job.is_none()
            && let Some(copy) = self.copy_of(stored)
        {
            return Some(copy);
        }

        let is_copy_on_disk =
            self.origin.is_some() && !self.is_in_place && !self.here.starts_with("s3://");
        let is_usable = match address::top(stored) {
            // Looking at a downloaded copy should not need the network, or credentials.
            Some(top) if top != "/" => !is_copy_on_disk,
            // This may be another machine than Flink's.
            _ => places.locate(stored).is_ok() && places.has_directory(stored),
        };
        is_usable.then(|| stored.into())
    }

    fn is_in_jobs_directory(&self) -> bool {
        let job = address::parent_name(&self.here);
        self.is_in_place || self.origin.as_deref().is_some_and(|it| address::parent_name(it) == job)
    }

    fn in_job(&self, stored: &str) -> Option<String> {
        let origin = self.origin.as_deref()?;
        if let Some(own) = address::rebase(stored, origin, &self.here) {
            return Some(own);
        }
        let (job, own) = address::split(origin);
        names::checkpoint_number(own)?;
        address::rebase(stored, job, address::split(&self.here).0)
    }

    /// Where a directory is, if it was copied too: as far from the snapshot as it was, or else in the
    /// location, under an end of its path.
    fn copy_of(&self, stored: &str) -> Option<String> {
        let places = self.places;
        let by_distance = self.moved_along(stored).filter(|guess| places.has_directory(guess));

        let ends = stored.rmatch_indices('/').map(|(slash, _)| &stored[slash + 1..]);
        let ends: Vec<_> =
            ends.filter(|end| !end.is_empty() && !end.starts_with('/')).take(8).collect();
        let by_name = ends.into_iter().rev().map(|end| address::join(&places.location, end));
        // Only a name speaks for these, so an empty one is no sign that files are lost.
        let by_name = by_name.filter(|guess| places.has_entry(guess));
        by_distance.into_iter().chain(by_name).find(|guess| self.has_witness(stored, guess))
    }

    /// The address that is as far from the snapshot now as `stored` was.
    fn moved_along(&self, stored: &str) -> Option<String> {
        let mut from = self.origin.as_deref()?;
        let mut to = self.here.as_str();
        while address::below(from, stored).is_none() {
            let (above_from, own) = address::split(from);
            let (above_to, other) = address::split(to);
            if own.is_empty() || own != other {
                return None;
            }
            from = above_from;
            to = above_to;
        }
        address::rebase(stored, from, to)
    }

    fn has_witness(&self, stored: &str, guess: &str) -> bool {
        let has =
            |own: &String| matches!(self.places.stat(&address::join(guess, own)), Ok(Some(_)));
        self.witnesses.get(stored).is_none_or(|files| files.iter().any(has))
    }

    /// Tells a copy's owner of each directory that is not both in it and where Flink will look.
    pub fn notes(&self) -> Vec<String> {
        let found = self.found.borrow();
        let mut notes = Vec::new();
        for (stored, now) in found.iter().filter(|_| !self.is_in_place) {
            let Some(now) = now else { continue };
            if now == stored {
                let is_left_out = self.origin.is_some() && !self.places.is_in_location(now);
                notes.extend(is_left_out.then(|| {
                    format!("{stored:?} is not in this copy, and was checked at its own path")
                }));
                continue;
            }
            notes.push(match self.origin.as_deref().filter(|_| self.in_job(stored).is_some()) {
                Some(origin) => format!(
                    "its state was checked here, but Flink will look for it in {:?}, so it restores only if it is there",
                    address::split(origin).0
                ),
                None => format!("{stored:?}, where Flink will look, was checked in {now:?}"),
            });
        }
        notes
    }
}
