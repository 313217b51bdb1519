//! `verify` and `gc`, with the checkpoints that Flink and SeaTunnel keep themselves. Their files are
//! only read, and need not be trusted.

mod address;
mod findings;
mod flink;
mod places;
mod reader;
pub(crate) mod seatunnel;
mod sightings;
mod unreferenced;

pub use places::Elsewhere;

use crate::Result;
use crate::inspect::{self, FlinkNeeds, Query, States};
use crate::report::{GcReport, Verification};
use crate::store::Store;
use findings::Findings;
use flink::needs::Needs;
use places::Places;
use sightings::Sightings;
use unreferenced::Unreferenced;

/// Checks a location, and writes nothing. Flink's snapshots may name files in the `other` stores.
pub fn verify(store: &dyn Store, other: &[Elsewhere<'_>], query: &Query) -> Result<Verification> {
    let places = Places::new(store, other, query);
    let mut sightings = Sightings::new(&places.root, &places.location);
    let state = query.state.as_ref().map(|state| places.address_of(state));
    let located = state.as_deref().map(|state| places.locate(state)).transpose()?;
    let root =
        state.as_deref().zip(located).and_then(|(state, (_, name))| state.strip_suffix(name));
    let root = address::parse(root.unwrap_or_default());
    let named = |name: &str| places.name_of(&address::join(&root, name));
    let states = located.map(|(store, directory)| States { store, directory, named: &named });
    let (mut report, unrecorded) =
        inspect::verify_watching(store, query, states, &mut sightings.watch())?;
    sightings.look_beside_file(&places)?;

    let mut findings = Findings::default();
    let mut checker = flink::check::Checker::new(&places, &mut findings);
    report.jobs = checker.jobs(&sightings.flink_jobs(&places)?)?;
    let checked = unrecorded.iter().filter(|lineage| checker.lineages.contains(lineage));
    report.streams_unchecked -= checked.count() as u64;
    report.streams_checked += checker.lineages.len() as u64;
    report.sound_bytes = report.sound_bytes.saturating_add(checker.sound_bytes);

    for directory in sightings.seatunnel_jobs() {
        report.jobs.extend(seatunnel::check::job(&places, directory, &mut findings)?);
    }
    report.findings.extend(findings.into_list());
    report.unreached = places.into_unreached();
    Ok(report)
}

/// Deletes what is provably ours and dead. A dry run also lists what the engines no longer need.
pub fn gc(store: &dyn Store, other: &[Elsewhere<'_>], query: &Query) -> Result<GcReport> {
    let places = Places::new(store, other, query);
    let mut needs = Needs::default();
    let mut query = query.clone();
    if !query.snapshots.is_empty() {
        needs.add_given(&places, &query.snapshots)?;
        let outputs = needs.outputs_in_store(&places);
        if query.abandoned_before.is_some() {
            needs.add_own_location(&places)?;
        }
        query.flink_needs = Some(FlinkNeeds { lineages: needs.lineages.clone(), outputs });
    }

    let mut sightings = Sightings::new(&places.root, &places.location);
    let mut report = inspect::gc_watching(store, &query, &mut sightings.watch())?;
    if query.dry_run && query.lineage.is_none() {
        let mut unreferenced = Unreferenced::new(&places, &mut report);
        flink::leftovers::list(&places, &sightings.flink_jobs(&places)?, needs, &mut unreferenced)?;
        for directory in sightings.seatunnel_jobs() {
            seatunnel::check::list_leaks(&places, directory, &mut unreferenced)?;
        }
    }
    report.unreached = places.into_unreached();
    Ok(report)
}
