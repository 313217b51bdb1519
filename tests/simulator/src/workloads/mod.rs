//! Jobs, each with a model of what the core has promised it. No model knows a format of the core's.

mod batches;
mod copies;
mod job;
mod repairs;
mod seatunnel;
mod sink;
mod streams;
mod upkeep;

use crate::run::{SELF, Standing};
use crate::store::STORE;
use crate::world::{Change, random, world};
use onceward_core::Result;
use onceward_core::inspect::{self, Query};
use onceward_core::report::Finding;
use std::rc::Rc;

#[derive(Clone, Copy, Debug)]
pub enum Family {
    Streams,
    Job,
    CompactJob,
    Sink,
    /// Savepoints, restores, rollbacks and cleanup.
    Upkeep,
    Batches,
    Copies,
    /// Streams as the plugin for Flink has them.
    Flink,
    /// The masters of a job of SeaTunnel's.
    SeaTunnel,
    /// A sink and streams that get damaged, and are repaired.
    Repairs,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    /// Just enough to take each step of its protocol.
    Least,
    Varied,
}

impl Size {
    fn pick(self, least: usize, more: usize) -> usize {
        if self == Self::Least { least } else { least + random(more + 1) }
    }
}

pub trait Workload {
    /// Does the job to its end, from wherever the store is. Earlier workers may still be at it.
    fn work(&self, id: usize) -> Result<()>;

    /// Cleans up or reads beside the workers.
    fn stand_by(&self) -> Result<()> {
        if random(3) > 0 {
            inspect::gc(STORE, &Query::new("")).map(|report| expect_none(&report.failures))
        } else {
            inspect::verify(STORE, &Query::new("")).map(|report| expect_none(&report.findings))
        }
    }

    /// Sees each change that the core makes.
    fn saw(&self, change: &Change);

    /// Whether it asks for published files to be replaced, and so judges their deletion itself.
    fn deletes_output(&self) -> bool {
        false
    }

    /// Checks, while all actors wait, that what was acknowledged can be had.
    fn probe(&self);

    /// Acts as a user of the store would, so fast that no actor moves meanwhile.
    fn interject(&self) {}

    /// The consumer has taken a file.
    fn after_take(&self) {}

    /// Whether several streams go to one name, so that it judges a repeat itself.
    fn reuses_names(&self) -> bool {
        false
    }

    /// Names that were not durable may be gone.
    fn after_power_cut(&self) {}

    /// May damage what is stored, while nobody runs.
    fn tamper(&self) {}

    /// Whether whoever starts a worker first stops an earlier one that has come this far.
    fn stops(&self, _earlier: Standing) -> bool {
        false
    }

    /// Checks the result, and deletes all else. Returns which objects may stay beside the output.
    fn clean_up(&self) -> fn(&str) -> bool;
}

pub fn new(family: Family, size: Size) -> Rc<dyn Workload> {
    for name in [
        "out/.onceward/foreign",
        "state/blobs/foreign.txt",
        "state/staged/foreign",
        "state/foreign",
    ] {
        world(|world| world.set(name, Some(b"not ours")));
    }
    match family {
        Family::Streams => Rc::new(streams::Streams::new(size)),
        Family::Flink => Rc::new(streams::Streams::of_flink(size)),
        Family::SeaTunnel => Rc::new(seatunnel::SeaTunnel::new(size)),
        Family::Repairs => Rc::new(repairs::Repairs::new(size)),
        Family::Job => Rc::new(job::Job::new(size, false)),
        Family::CompactJob => Rc::new(job::Job::new(size, true)),
        Family::Sink => Rc::new(sink::Sink::new(size)),
        Family::Batches => Rc::new(batches::Batches::new(size)),
        Family::Copies => Rc::new(copies::Copies::new(size)),
        Family::Upkeep => Rc::new(upkeep::Upkeep::new(size)),
    }
}

/// Whether readers see this name as a published file.
pub fn is_output(name: &str) -> bool {
    name.starts_with("out/") && !name.contains("/.")
}

/// A worker calls this before it asks its model anything, so that the model has seen its last call.
pub fn report_changes(workload: &dyn Workload) {
    for change in world(|world| std::mem::take(&mut world.changes)) {
        assert!(
            !change.name.contains("foreign"),
            "guarantee 6: {} is not ours, and was touched",
            change.name
        );
        assert!(
            change.after.is_some() || !is_output(&change.name) || workload.deletes_output(),
            "guarantee 6: {} was published, and is deleted",
            change.name
        );
        assert!(
            workload.reuses_names() || !world(|world| world.taken.contains_key(&change.name)),
            "guarantee 2: {} was consumed, and appears again",
            change.name
        );
        workload.saw(&change);
    }
}

/// A report may tell of a fault that its own call met, and never of damage.
#[track_caller]
fn expect_none(findings: &[Finding]) {
    let is_excused = |finding: &Finding| SELF.get().is_disturbed && finding.kind != "damaged";
    assert!(findings.iter().all(is_excused), "nothing is wrong, and yet: {findings:?}");
}

/// What a checkpoint store keeps for good.
fn is_bookkeeping(name: &str) -> bool {
    let manifests = |directory: &str| world(|world| world.list(directory, "", None).0.len());
    name.ends_with(".epoch")
        || name.rsplit_once('/').is_some_and(|(directory, _)| {
            directory.ends_with("manifests") && manifests(directory) <= 2
        })
}
