//! What a repair has found, and the ways out, as data.

use crate::report::Finding;
use alloc::{string::String, vec::Vec};
use serde::Serialize;

/// What a way out costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cost {
    /// No record is lost or repeated.
    Nothing,
    /// Some output appears again.
    Repeat,
    /// Some data is given up.
    Lose,
}

/// Which ways a repair may take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Consent {
    /// None: it only plans, and writes nothing.
    #[default]
    Plan,
    /// Those that cost nothing.
    Harmless,
    /// Those too that have this cost.
    Accept(Cost),
}

/// Some damage, and the ways out of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// The path or URL of the checkpoint store or the stream.
    pub subject: String,
    /// What is wrong with it. Each object is a path or a URL.
    pub findings: Vec<Finding>,
    /// One that costs nothing, or one for each cost to pick from. None if no repair can help.
    pub ways: Vec<Way>,
    /// The cost of the way that was taken.
    pub taken: Option<Cost>,
    /// The directories in which the damaged bytes are set aside.
    pub aside: Vec<String>,
    /// The lineage of a stream whose other bytes stay staged, for `gc` to delete.
    pub abandoned: Option<String>,
}

/// One way out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Way {
    /// What it costs.
    pub cost: Cost,
    /// What it does, a sentence for each part.
    pub does: Vec<String>,
    /// What the output will lack.
    pub loses: Vec<String>,
    /// What the output will have twice.
    pub repeats: Vec<String>,
}

impl Way {
    pub(super) fn new(cost: Cost, does: String) -> Self {
        Self { cost, does: Vec::from([does]), loses: Vec::new(), repeats: Vec::new() }
    }
}

impl Step {
    /// It says that the way is taken to which there is consent, so the caller must take it, or fail.
    pub(super) fn new(
        subject: String,
        findings: Vec<Finding>,
        ways: Vec<Way>,
        consent: Consent,
    ) -> Self {
        let is_allowed = |cost: &Cost| match cost {
            Cost::Nothing => consent != Consent::Plan,
            cost => consent == Consent::Accept(*cost),
        };
        let taken = ways.iter().map(|way| way.cost).find(is_allowed);
        Self { subject, findings, ways, taken, aside: Vec::new(), abandoned: None }
    }
}
