//! Opening each stream, store and sink at a location as its own writer does, for the core to repair.

use super::{Consent, Repair, RepairOptions, Step};
use crate::location::checkpoints::{Opener, newest_manifest};
use crate::location::doctor::free_bytes;
use crate::location::privacy::Privacy;
use crate::location::{Place, is_address};
use crate::report::{StoreHealth, Verification};
use crate::runtime::seed;
use crate::ship::position::Position;
use crate::ship::resend::Resender;
use crate::{Code, Error, Kind, Location, Result, Stores};
use onceward_core::repair::{self, Output};
use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub struct Subjects<'a> {
    pub stores: &'a Stores,
    pub location: &'a Location,
    pub place: &'a Place,
    pub options: &'a RepairOptions,
}

fn as_output(place: &Place) -> Output<'_> {
    Output { store: &**place.once.store(), directory: &place.name }
}

/// One subject's failure does not hold the others up, unless they would meet it too.
fn add(repair: &mut Repair, steps: Result<Vec<Step>>) -> Result<()> {
    match steps {
        Ok(steps) => repair.steps.extend(steps),
        Err(error) if error.kind() == Kind::Unavailable => return Err(error),
        Err(error) => repair.findings.push((&error).into()),
    }
    Ok(())
}

impl Subjects<'_> {
    pub fn repair_all(&self, report: &Verification, state: Option<&Location>) -> Result<Repair> {
        let mut repair = Repair::default();
        let wanted = self.options.name.as_ref();
        if wanted.is_none() {
            add(&mut repair, self.streams())?;
        }
        for health in &report.stores {
            if wanted.is_some() && health.sink.as_ref() != wanted {
                continue;
            }
            add(&mut repair, self.store(health, report))?;
            if health.lacks_output() {
                repair.unpaired.push(self.place.full_name(&health.directory));
            }
        }

        for name in self.lost_names(report, state) {
            add(&mut repair, self.lost_state(name, state))?;
        }
        if state.is_none() {
            let outputs = report.stateless.iter().filter(|output| output.apart);
            repair.unpaired.extend(outputs.map(|output| self.place.full_name(&output.directory)));
        }
        Ok(repair)
    }

    fn directory(&self, name: &str) -> Result<Location> {
        Ok(Location::parse(self.place.full_name(name))?.as_directory())
    }

    fn streams(&self) -> Result<Vec<Step>> {
        let Place { once, .. } = self.place;
        let free = |directory: &str| {
            once.store().as_append()?;
            free_bytes(self.place.full_name(directory).as_ref()).ok()
        };
        let query = self.place.query();
        once.locate(repair::streams(&**once.store(), &query, &free, self.options.consent, seed()?))
    }

    fn store(&self, health: &StoreHealth, report: &Verification) -> Result<Vec<Step>> {
        let location = self.directory(&health.directory)?;
        let path = location.to_string();
        let first_look = Opener::new(self.stores).open(path.as_ref(), None, None)?.place;
        let position = repair::last_position(&**first_look.once.store(), &first_look.name);
        let position =
            first_look.once.locate(position)?.and_then(|bytes| Position::recognise(&bytes));
        let position = position.unwrap_or_default();

        // What it writes is encrypted, and as private, as what the sink writes.
        let stores = self.stores.with_defaults(position.objects);
        let opener = Opener::new(&stores);
        let privacy = &opener.privacy;
        let home = opener.open(path.as_ref(), None, None)?.place;
        let output_location =
            health.output.as_ref().map(|name| self.directory(name)).transpose()?;
        let output = output_location.as_ref().map(|it| stores.place_with(it, &privacy.rights));
        let output = output.transpose()?;

        let files = output_location.as_ref().unwrap_or(&location);
        let on_disk = if matches!(files, Location::Local(_)) { files } else { &location };
        let manifest = newest_manifest(&location);
        match (position.mode, on_disk) {
            (Some(mode), Location::Local(_)) => privacy.set(mode, on_disk)?,
            _ => {
                manifest.iter().for_each(|manifest| privacy.follow(manifest, on_disk));
                self.keep_copies_private(report, privacy, on_disk);
            }
        }

        let run = |consent| {
            let steps = repair::store(
                &**home.once.store(),
                &home.name,
                output.as_ref().map(as_output),
                &mut Resender::new(files, privacy),
                consent,
                seed()?,
            );
            match &steps {
                // It is of a source.
                Err(error) if is_address(error.object()) => steps,
                _ => home.once.locate_across(&output.as_ref().unwrap_or(&home).once, steps),
            }
        };
        self.unless_of_another_user(manifest.as_deref(), run)
    }

    /// Root would write files that the owner of `file` cannot open.
    fn unless_of_another_user(
        &self,
        file: Option<&Path>,
        run: impl Fn(Consent) -> Result<Vec<Step>>,
    ) -> Result<Vec<Step>> {
        let consent = self.options.consent;
        let Some(file) = file else { return run(consent) };
        let owner = file.metadata().map_or(0, |found| found.uid());
        if consent == Consent::Plan || owner == 0 || !rustix::process::geteuid().is_root() {
            return run(consent);
        }
        if run(Consent::Plan)?.is_empty() {
            return Ok(Vec::new());
        }
        let cause = "it belongs to another user, who could not open what root writes there";
        let file = file.to_string_lossy();
        Err(Error::new(Code::Denied, &file).with_cause(cause).with_values(owner.into(), 0))
    }

    /// What is set aside is no more open than what it is a copy of.
    fn keep_copies_private(&self, report: &Verification, privacy: &Privacy, output: &Location) {
        for finding in &report.findings {
            privacy.follow(self.place.full_name(&finding.object).as_ref(), output);
        }
    }

    /// The sinks that may have files here, and no state.
    fn lost_names<'a>(
        &'a self,
        report: &'a Verification,
        state: Option<&Location>,
    ) -> BTreeSet<&'a str> {
        if let Some(name) = &self.options.name {
            return BTreeSet::from([&**name]);
        }
        let named = report.stateless.iter().filter_map(|output| output.sink.as_deref());
        // The staging of a state that is apart does not show its sink's name.
        let has_unnamed = report.stores.iter().any(|store| store.sink.as_deref() == Some(""));
        named.chain(state.filter(|_| !has_unnamed).map(|_| "")).collect()
    }

    fn lost_state(&self, name: &str, state: Option<&Location>) -> Result<Vec<Step>> {
        let directory = self.location.as_directory();
        let output = self.stores.place(&directory)?;
        let is_beside = |state: &&Location| state.resolved().ok() == directory.resolved().ok();
        let apart = state.filter(|state| !is_beside(state));
        let home = apart.map(|state| self.stores.place(state)).transpose()?;

        let elsewhere = home.as_ref().map(|home| (&**home.once.store() as _, &*home.name));
        let run = |consent| {
            let step = repair::lost_state(as_output(&output), elsewhere, name, consent, seed()?);
            let step = home.as_ref().unwrap_or(&output).once.locate_across(&output.once, step)?;
            Ok(Vec::from_iter(step))
        };
        match &directory {
            Location::Local(path) => self.unless_of_another_user(Some(path), run),
            Location::S3 { .. } => run(self.options.consent),
        }
    }
}
