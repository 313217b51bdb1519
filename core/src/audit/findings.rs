//! Making findings about snapshots, and gathering them so that each fault stands once.

use super::reader::Flaw;
use crate::report::{Finding, Impact, Outlook, SnapshotHealth};
use crate::{Code, Error, limits};
use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

/// Notes on one snapshot, beyond which they only repeat themselves.
const NOTES: usize = 10;

/// A finding that is being made.
pub(super) struct Problem {
    finding: Finding,
    impact: Impact,
}

impl Problem {
    pub fn new(outlook: Outlook, code: Code, object: &str, message: impl Into<String>) -> Self {
        Self::of_error(outlook, &Error::new(code, object)).described(message.into())
    }

    pub fn of_error(outlook: Outlook, error: &Error) -> Self {
        let snapshots = Vec::new();
        let impact = Impact { outlook, snapshots, operator: None, offset: None, engine_says: None };
        Self { finding: error.into(), impact }
    }

    /// For `what`, in an object that could not be parsed. `remedy` is for damage.
    pub fn of_flaw(flaw: Flaw, object: &str, what: &str, remedy: &str) -> Self {
        let damage =
            |outlook, code, message| Self::new(outlook, code, object, message).next(remedy);
        match flaw {
            Flaw::Cut { offset, needed, end } => {
                let message = format!(
                    "{what} is cut short, or has a wrong length in it: the field at offset {offset} \
                     reaches to {needed}, and its bytes end at {end}"
                );
                damage(Outlook::Fails, Code::WrongLength, message).values(needed, end).at(offset)
            }
            Flaw::Malformed { offset, cause } => {
                let message = format!("{what} is corrupt at offset {offset}: {cause}");
                damage(Outlook::Fails, Code::Unreadable, message).at(offset)
            }
            Flaw::Checksum { offset, expected, found } => {
                let message = format!(
                    "{what} has changed at offset {offset}, and a restore does not look at its CRC-32C \
                     (expected {expected:08x}, found {found:08x})"
                );
                let problem = damage(Outlook::Loses, Code::WrongChecksum, message);
                problem.values(expected.into(), found.into()).at(offset)
            }
            Flaw::Unsupported { offset, cause } => {
                let message = format!("{what} is unsupported, which is no sign of damage: {cause}");
                let problem = Self::new(Outlook::Unsupported, Code::Unsupported, object, message);
                problem.next("try a later onceward; only a restore can tell otherwise").at(offset)
            }
            Flaw::Store(error) => Self::of_error(Outlook::Unsupported, &error.with_object(object)),
        }
    }

    pub const fn values(mut self, expected: u64, found: u64) -> Self {
        self.finding.expected = Some(expected);
        self.finding.found = Some(found);
        self
    }

    /// For an object that is not there.
    pub const fn expecting(mut self, expected: u64) -> Self {
        self.finding.expected = Some(expected);
        self
    }

    /// Whether nothing was found where something was expected.
    pub const fn is_absence(&self) -> bool {
        self.finding.found.is_none()
    }

    const fn at(mut self, offset: u64) -> Self {
        self.impact.offset = Some(offset);
        self
    }

    /// What the engine prints, if the restore fails.
    pub fn says(mut self, words: impl Into<String>) -> Self {
        let fails = self.impact.outlook == Outlook::Fails;
        self.impact.engine_says = Some(words.into()).filter(|words| fails && !words.is_empty());
        self
    }

    pub fn described(mut self, message: String) -> Self {
        self.finding.message = message;
        self
    }

    pub fn next(mut self, remedy: impl Into<String>) -> Self {
        self.finding.remedy = remedy.into();
        self
    }

    pub fn of_operator(mut self, operator: &str) -> Self {
        self.impact.operator = Some(operator.into());
        self
    }

    pub fn into_finding(self) -> Finding {
        Finding { impact: Some(self.impact.into()), ..self.finding }
    }
}

/// The findings of all snapshots. Several may need one file.
#[derive(Default)]
pub(super) struct Findings {
    list: Vec<Problem>,
    places: BTreeMap<(String, String, Outlook), usize>,
}

impl Findings {
    pub fn add(&mut self, snapshot: &mut SnapshotHealth, problem: Problem) {
        snapshot.outlook = snapshot.outlook.max(problem.impact.outlook);
        snapshot.findings += 1;
        if snapshot.findings <= limits::SNAPSHOT_FINDINGS {
            self.insert(&snapshot.object, problem);
        }
    }

    /// Adds those of one snapshot.
    pub fn merge(&mut self, snapshot: &str, other: Self) {
        let room = limits::FINDINGS.saturating_sub(self.list.len()).max(1);
        for mut problem in other.list.into_iter().take(room) {
            problem.impact.snapshots.clear();
            self.insert(snapshot, problem);
        }
    }

    fn insert(&mut self, snapshot: &str, problem: Problem) {
        let Problem { finding, impact } = &problem;
        let key = (finding.object.clone(), finding.code.clone(), impact.outlook);
        let at = *self.places.entry(key).or_insert(self.list.len());
        if at == self.list.len() {
            self.list.push(problem);
        }
        let snapshots = &mut self.list[at].impact.snapshots;
        if snapshots.last().is_none_or(|last| last != snapshot) {
            snapshots.push(snapshot.into());
        }
    }

    pub fn into_list(self) -> impl Iterator<Item = Finding> {
        self.list.into_iter().map(Problem::into_finding)
    }
}

impl SnapshotHealth {
    pub(super) const fn new(object: String, id: Option<u64>) -> Self {
        Self {
            object,
            id,
            outlook: Outlook::Restores,
            state_files: 0,
            sink_files: 0,
            findings: 0,
            notes: Vec::new(),
        }
    }

    /// Adds something that is no damage.
    pub(super) fn note(&mut self, outlook: Outlook, note: String) {
        // The reason for its outlook is never left out.
        if (self.notes.len() < NOTES || outlook > self.outlook) && !self.notes.contains(&note) {
            self.notes.push(note);
        }
        self.outlook = self.outlook.max(outlook);
    }
}
