//! Pairing the states of sinks with their outputs, where the two lie apart.

use crate::Result;
use crate::checkpoint::Directory;
use crate::checkpoint::check::{self, Output};
use crate::format::sink::{SinkNames, store_of_home};
use crate::report::{Stateless, Verification};
use crate::store::{EntryKind, Metadata, Store};
use crate::{Error, Side};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;

/// What a walk has seen of the outputs of sinks.
pub(crate) struct Outputs<'a> {
    store: &'a dyn Store,
    location: &'a str,
    /// The directories in which a sink stages for a state elsewhere, by the id of that state.
    homes: BTreeMap<u64, String>,
    paired: BTreeSet<u64>,
    /// Of the sinks whose published files were seen.
    names: BTreeSet<String>,
}

/// How a checkpoint store was come upon.
pub(crate) enum Origin<'a> {
    Location,
    /// As the state of the location. Gives the name in the report for a name in its store.
    Given(&'a dyn Fn(&str) -> String),
}

impl<'a> Outputs<'a> {
    pub fn new(store: &'a dyn Store, location: &'a str) -> Self {
        let (homes, paired, names) = Default::default();
        Self { store, location, homes, paired, names }
    }

    pub fn see(&mut self, directory: &str, own: &str, found: &Metadata) {
        if found.kind == EntryKind::Directory {
            self.homes.extend(store_of_home(own).map(|id| (id, directory.into())));
        } else if let Some(SinkNames(name)) = SinkNames::of_file(own)
            && !self.names.contains(name)
        {
            self.names.insert(name.into());
        }
    }

    /// Adds a checkpoint store to the report, with its sink's files wherever those were seen.
    pub fn verify(
        &mut self,
        directory: Directory<'_>,
        origin: &Origin<'_>,
        details: bool,
        report: &mut Verification,
    ) -> Result<()> {
        let named = |name: &str| match origin {
            Origin::Location => name.into(),
            Origin::Given(named) => named(name),
        };
        let locate = |error: Error| match error.side() {
            Side::Own => error.clone().with_object(&named(error.object())),
            Side::Other => error,
        };

        let mut index = None;
        if SinkNames::of_state(directory.path).is_some() {
            index = directory.newest_index().map_err(locate)?.filter(|index| index.apart);
        }
        self.paired.extend(index.as_ref().map(|index| index.store_id));
        let output = index.as_ref().and_then(|index| self.output_of(index.store_id, origin));

        let (mut health, errors) =
            check::verify(directory, output, details, report).map_err(locate)?;
        health.directory = named(&health.directory);
        health.apart = index.is_some();
        health.blobs.iter_mut().for_each(|blob| blob.object = named(&blob.object));
        report.stores.push(health);
        report.findings.extend(errors.into_iter().map(|error| (&locate(error)).into()));
        Ok(())
    }

    fn output_of(&self, store_id: u64, origin: &Origin<'_>) -> Option<Output<'_>> {
        let directory = match self.homes.get(&store_id) {
            Some(directory) => directory,
            // Its staging is empty, or has been deleted.
            None if self.homes.is_empty() && matches!(origin, Origin::Given(_)) => self.location,
            None => return None,
        };
        Some(Output { store: self.store, directory })
    }

    /// Once all stores are in the report: adds the outputs that none of them is the state of.
    pub fn add_stateless(self, report: &mut Verification) {
        let unpaired = self.homes.into_iter().filter(|(id, _)| !self.paired.contains(id));
        let apart = |(_, directory)| Stateless { directory, sink: None, apart: true };
        report.stateless = unpaired.map(apart).collect();
        // A job or a writer of batches may name its files as a sink does.
        if !report.stateless.is_empty() || report.stores.iter().any(|store| store.sink.is_none()) {
            return;
        }
        for name in self.names {
            if report.stores.iter().all(|store| store.sink.as_ref() != Some(&name)) {
                let directory = self.location.into();
                report.stateless.push(Stateless { directory, sink: Some(name), apart: false });
            }
        }
    }
}
