//! The ways out of damage, and what each costs. Hosts link this natively.
//!
//! Each function looks for damage, and gives a [`Step`] for what it finds. It takes a way only if the
//! user has [consented](Consent) to it. Damaged bytes are set aside before anything is deleted, and a
//! repair that is cut short is finished by the next. An error is on the [other side](crate::Side) if its
//! object is named in the store of an [`Output`].

mod aside;
mod checkpoints;
mod lost_files;
mod plan;
mod sinks;
mod source;
mod streams;
mod subject;

pub use crate::checkpoint::check::Output;
pub use aside::ASIDE;
pub use plan::{Consent, Cost, Step, Way};
pub use sinks::{last_position, lost_state};
pub use source::{LostFile, Rewind, SavedSink, Source, Supply};
pub use streams::streams;

use crate::checkpoint::Directory;
use crate::store::Store;
use crate::{Code, Error, Kind, Result, Seed, limits};
use alloc::vec::Vec;
use subject::Subject;

/// Repairs a job's checkpoint store, or a sink's state. `directory` is its name from the root that its
/// job uses. `output` is for a sink that keeps its state apart.
///
/// One repair may bring other damage to light, which is then the next step.
pub fn store(
    store: &dyn Store,
    directory: &str,
    output: Option<Output<'_>>,
    source: &mut dyn Source,
    mut consent: Consent,
    seed: Seed,
) -> Result<Vec<Step>> {
    let directory = Directory::new(store, directory)?;
    let mut subject = Subject { directory, output, source, consent, newest: None, seed };
    let mut steps = Vec::new();
    for _ in 0..limits::ROUNDS * limits::ROUNDS {
        subject.consent = consent;
        let step = match next_step(&mut subject) {
            // A live writer has saved meanwhile.
            Err(error) if error.code() == Code::Contended => continue,
            Err(error) if error.kind() == Kind::Damaged && subject.require_unchanged().is_err() => {
                continue;
            }
            step => step?,
        };
        let is_done = step.as_ref().is_none_or(|step| step.taken.is_none());
        steps.extend(step);
        if is_done {
            return Ok(steps);
        }
        // The user has not seen what a later step costs.
        consent = consent.min(Consent::Harmless);
    }
    Err(Error::new(Code::Contended, directory.path))
}

fn next_step(subject: &mut Subject<'_>) -> Result<Option<Step>> {
    subject.newest = subject.directory.newest()?;
    if let Some(step) = checkpoints::restore_manifest(subject)? {
        return Ok(Some(step));
    }
    if let Some(step) = lost_files::replace(subject)? {
        return Ok(Some(step));
    }
    checkpoints::give_up_damaged(subject)
}
