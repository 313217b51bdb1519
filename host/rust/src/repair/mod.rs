//! Getting a sink, a job or a copy past damage.
//!
//! ```
//! use onceward::Stores;
//! use onceward::repair::{Consent, RepairOptions};
//!
//! # let directory = tempfile::tempdir()?;
//! # let archive = directory.path();
//! let stores = Stores::new();
//! let plan = stores.repair(&archive, &RepairOptions::new())?; // writes nothing
//! for way in plan.steps.iter().flat_map(|step| &step.ways) {
//!     println!("{:?} loses {:?} and repeats {:?}", way.does, way.loses, way.repeats);
//! }
//!
//! let repair = stores.repair(&archive, &RepairOptions::new().consent(Consent::Harmless))?;
//! assert!(repair.is_done());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod subjects;

pub use onceward_core::repair::{ASIDE, Consent, Cost, Step, Way};

use crate::location::{Place, address};
use crate::report::{Finding, Verification};
use crate::{Code, Kind, Location, Result, Stores};
use serde::Serialize;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use subjects::Subjects;

/// Settings for [`Stores::repair`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RepairOptions {
    consent: Consent,
    state: Option<OsString>,
    name: Option<String>,
}

impl RepairOptions {
    /// Only plans.
    pub fn new() -> Self {
        Self::default()
    }

    /// Which ways it may take.
    pub const fn consent(mut self, consent: Consent) -> Self {
        self.consent = consent;
        self
    }

    /// The path or URL that the sinks at the location were given for their state.
    pub fn state(mut self, directory: impl AsRef<OsStr>) -> Self {
        self.state = Some(directory.as_ref().into());
        self
    }

    /// Looks only at the sink with this name, which may be empty.
    pub fn name(mut self, name: &str) -> Self {
        self.name = Some(name.into());
        self
    }
}

/// What a repair has found and done. Each object is a path or a URL.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Repair {
    /// The damage, each with its ways out.
    pub steps: Vec<Step>,
    /// What else is wrong, which no repair mends.
    pub findings: Vec<Finding>,
    /// The states and outputs of sinks that were not checked whole, since their other half was not given.
    pub unpaired: Vec<String>,
}

impl Repair {
    /// Whether nothing is left that was found to be wrong.
    pub fn is_done(&self) -> bool {
        self.findings.is_empty() && self.steps.iter().all(|step| step.taken.is_some())
    }
}

impl Stores {
    /// Looks for damage at a location and below it, and takes the ways out that the options consent to. It
    /// is what `onceward repair` does. A sink's records come from its source files, so run it where they are.
    ///
    /// It sets damaged bytes aside, and can be repeated after a crash. A sink or job that it repairs is
    /// fenced.
    ///
    /// # Errors
    /// [`NotFound`](Code::NotFound) if nothing is there. What it cannot mend is no error, but in the report.
    pub fn repair(&self, location: impl AsRef<OsStr>, options: &RepairOptions) -> Result<Repair> {
        let location = Location::parse(location)?;
        let state = options.state.as_ref().map(Location::parse).transpose()?;
        let state = state.map(|state| state.as_directory());
        let place = self.place(&location)?;
        let mut absent_state = None;
        let mut report = match survey(&place, state.as_ref()) {
            // It may be for the repair to make.
            Err(error) if error.code() == Code::NotFound && state.is_some() => {
                absent_state = Some(error);
                survey(&place, None)?
            }
            report => report?,
        };

        let subjects = Subjects { stores: self, location: &location, place: &place, options };
        let mut repair = subjects.repair_all(&report, state.as_ref())?;
        if let Some(error) = absent_state.filter(|_| repair.steps.is_empty() && repair.is_done()) {
            return Err(error);
        }
        // What is wrong may be the consequence of a step that is not taken.
        let is_open = !repair.is_done();
        if !is_open && !repair.steps.is_empty() {
            report = match survey(&place, state.as_ref()) {
                // A stream that is written anew leaves nothing.
                Err(error) if error.code() == Code::NotFound => Verification::default(),
                report => report?,
            };
        }
        for mut finding in report.findings {
            let is_for_steps = finding.kind == Kind::Damaged.as_str() && finding.impact.is_none();
            let is_covered = is_for_steps && (is_open || options.name.is_some());
            finding.object = place.full_name(&finding.object);
            // A store's own root spells its objects in another way.
            let own = Path::new(&finding.object).file_name();
            let is_known = repair.findings.iter().any(|known| {
                known.code == finding.code && Path::new(&known.object).file_name() == own
            });
            if !is_covered && !is_known {
                repair.findings.push(finding);
            }
        }
        Ok(repair)
    }
}

fn survey(place: &Place, state: Option<&Location>) -> Result<Verification> {
    let mut query = place.query();
    query.state = state.map(address).transpose()?;
    place.once.verify(&query)
}
