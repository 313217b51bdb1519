//! The state of a writer of batches, which is the state of its checkpoints, and the names of its files.

use super::manifest::{emit_list, parse_list};
use super::name::{self, Scanner, check_name};
use super::wire::{Envelope, Flaw};
use crate::limits;
use alloc::{format, string::String, vec::Vec};

const ENVELOPE: Envelope = Envelope { magic: *b"OWBT", version: 1 };

/// The order of a task's attempt is this plus its batch's number. That is later than any manifest,
/// so only a commit, which knows what has been recorded, ever deletes its staging.
pub(crate) const FIRST_ORDER: u64 = 1 << 63;

pub(crate) fn state_directory(output: &str, writer: &str) -> String {
    let dash = if writer.is_empty() { "" } else { "-" };
    name::join(output, &format!(".onceward-batches{dash}{writer}"))
}

/// The lineage makes it unique, so no two tasks, runs or writers ever want one name.
pub(crate) fn file(number: u64, task: u32, lineage: u64, suffix: &str) -> String {
    format!("part-{number:020}-{task:010}-{lineage:016x}{suffix}")
}

/// The batch's number and the lineage in the name of a batch's file; `None` for any other name.
pub(crate) fn parse_file(path: &str) -> Option<(u64, u64)> {
    let (number, rest) = name::split(path).1.strip_prefix("part-")?.split_at_checked(20)?;
    let (task, rest) = rest.strip_prefix('-')?.split_at_checked(10)?;
    let is_decimal = number.bytes().chain(task.bytes()).all(|byte| byte.is_ascii_digit());
    let number = number.parse().ok().filter(|_| is_decimal)?;
    Some((number, Scanner(rest.as_bytes()).hex("-", 16)?))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct BatchState {
    /// The last batch that was recorded.
    pub number: u64,
    /// Hashes of the runs that have committed, oldest first. The last owns the checkpoint's epoch.
    pub runs: Vec<u128>,
    /// Published files that a batch replaces and that may still be there, from the output directory.
    pub replaced: Vec<String>,
}

impl BatchState {
    pub fn note_run(&mut self, run: u128) {
        if self.runs.last() != Some(&run) {
            self.runs.drain(..self.runs.len().saturating_sub(limits::RUNS - 1));
            self.runs.push(run);
        }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Flaw> {
        let mut body = ENVELOPE.open(bytes)?;
        let state = Self {
            number: body.u64()?,
            runs: parse_list(&mut body, limits::RUNS, |body| body.u128())?,
            replaced: parse_list(&mut body, limits::REPLACED, |body| body.text().map(Into::into))?,
        };
        body.finish()?;
        let is_ours = |path: &String| check_name(path).is_ok() && parse_file(path).is_some();
        let sound = state.number <= limits::BATCH_NUMBER && state.replaced.iter().all(is_ours);
        if sound { Ok(state) } else { Err(Flaw::Malformed) }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        ENVELOPE.to_vec(&|out| {
            out.u64(self.number);
            emit_list(out, self.runs.iter(), |out, run| out.u128(*run));
            emit_list(out, self.replaced.iter(), |out, path| out.text(path));
        })
    }
}
