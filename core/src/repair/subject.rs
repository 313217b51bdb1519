//! The checkpoint store that a repair is at.

use super::aside::Aside;
use super::plan::{Consent, Step, Way};
use super::source::Source;
use crate::checkpoint::check::Output;
use crate::checkpoint::{CheckpointId, Directory, Job, OwnerKind};
use crate::format::sink::{SinkNames, staging_home};
use crate::format::{layout, name};
use crate::report::Finding;
use crate::store::{EntryKind, Store};
use crate::{Code, Error, Result, Seed, Side, access};
use alloc::{format, string::String, vec::Vec};

pub(super) struct Subject<'a> {
    pub directory: Directory<'a>,
    pub output: Option<Output<'a>>,
    pub source: &'a mut dyn Source,
    pub consent: Consent,
    /// Its newest manifest, when the look at it began.
    pub newest: Option<CheckpointId>,
    pub seed: Seed,
}

/// The path or URL of a name in a store.
pub(super) fn full_name(store: &dyn Store, name: &str) -> String {
    match store.location() {
        root if root.ends_with('/') => format!("{root}{name}"),
        root => name::join(root, name),
    }
}

pub(super) fn finding(store: &dyn Store, error: &Error) -> Finding {
    Finding { object: full_name(store, error.object()), ..error.into() }
}

impl<'a> Subject<'a> {
    pub fn sink_names(&self) -> Option<SinkNames<'a>> {
        SinkNames::of_state(self.directory.path)
    }

    /// The store that its streams are in.
    pub fn files_store(&self) -> &'a dyn Store {
        self.output.map_or(self.directory.store, |output| output.store)
    }

    /// The directory there whose `staged` holds their bytes.
    pub fn files_home(&self, store_id: u64) -> String {
        match self.output {
            Some(output) => staging_home(output.directory, store_id),
            None => self.directory.path.into(),
        }
    }

    /// For an error of those streams.
    pub fn on_files(&self, error: Error) -> Error {
        if self.output.is_some() { error.on(Side::Other) } else { error }
    }

    /// The store that an error's object is named in.
    pub fn store_of(&self, error: &Error) -> &'a dyn Store {
        if error.side() == Side::Other { self.files_store() } else { self.directory.store }
    }

    /// Fails with [`Code::Contended`] if a writer has saved since the look began.
    pub fn require_unchanged(&self) -> Result<()> {
        if self.directory.newest()? != self.newest {
            return Err(Error::new(Code::Contended, self.directory.path));
        }
        Ok(())
    }

    pub fn step(&self, errors: &[Error], ways: Vec<Way>) -> Result<Step> {
        // A live writer retires what a look reads.
        if errors.iter().any(|error| error.code() == Code::Missing) {
            self.require_unchanged()?;
        }
        let findings = errors.iter().map(|error| finding(self.store_of(error), error)).collect();
        let subject = full_name(self.directory.store, self.directory.path);
        Ok(Step::new(subject, findings, ways, self.consent))
    }

    /// Fails with [`Code::Contended`] if a writer has saved since the look began.
    pub fn take_over(&mut self) -> Result<Job<&'a dyn Store>> {
        let kind = match self.sink_names() {
            Some(_) => {
                OwnerKind::Sink { output: self.output.map(|it| (it.store, it.directory.into())) }
            }
            None => OwnerKind::Job,
        };
        let Directory { store, path } = self.directory;
        Job::take_over_damaged(store, path, kind, self.newest, self.seed.fork())
    }

    /// Copies the objects of some errors aside.
    pub fn keep_damaged(&mut self, errors: &[Error], step: &mut Step) -> Result<()> {
        for error in errors {
            let areas = name::above(error.object());
            let mut areas = areas.filter(|above| layout::AREAS.contains(&name::split(above).1));
            if let Some(area) = areas.next() {
                let kept = self.keep(self.store_of(error), area, error.object(), step);
                kept.map_err(|failure| failure.on(error.side()))?;
            }
        }
        Ok(())
    }

    /// Copies all that an area holds aside.
    pub fn keep_area(&mut self, store: &dyn Store, area: &str, step: &mut Step) -> Result<()> {
        let mut directories = Vec::from([String::from(area)]);
        while let Some(directory) = directories.pop() {
            for (own, found) in access::entries(store, &directory, "")? {
                let object = name::join(&directory, &own);
                match found.kind {
                    EntryKind::Directory if name::is_shard(&own) => directories.push(object),
                    _ => self.keep(store, area, &object, step)?,
                }
            }
        }
        Ok(())
    }

    /// Copies an object aside, next to the area that it is in.
    pub fn keep(
        &mut self,
        store: &dyn Store,
        area: &str,
        object: &str,
        step: &mut Step,
    ) -> Result<()> {
        let aside = Aside::in_directory(store, name::split(area).0);
        let directory = full_name(store, &aside.directory);
        if aside.copy(object, &mut self.seed)? && !step.aside.contains(&directory) {
            step.aside.push(directory);
        }
        Ok(())
    }
}
