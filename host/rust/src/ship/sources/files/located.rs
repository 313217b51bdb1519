//! Finding the files of a saved ledger, without shipping them.

use super::decide::{self, Question};
use super::ledger::Ledger;
use super::snapshot::Snapshot;
use super::{Sources, disk};
use crate::Result;
use crate::ship::ShipOptions;
use crate::ship::position::{Position, SourcePath};
use crate::ship::records::Syntax;
use std::io;
use std::path::PathBuf;

pub struct Located {
    pub sources: Sources,
    pub snapshot: Snapshot,
    pub unreadable: Vec<(PathBuf, io::Error)>,
}

/// Leaves the ledger as a run with these options would find it.
pub fn locate(ledger: &mut Ledger, position: &Position, options: &ShipOptions) -> Result<Located> {
    let paths = |paths: &[SourcePath]| Vec::from_iter(paths.iter().map(|path| path.0.clone()));
    let sources =
        Sources::of(&ledger.sources, &paths(&position.rotated), &paths(&position.exclude))?;
    let snapshot = Snapshot::take(&sources, &ledger.directories(), &mut Default::default());
    let question = Question {
        options,
        syntax: &Syntax::new(options)?,
        sources: &sources,
        earlier_sources: &sources,
        is_followed: position.follows,
        snapshot: &snapshot,
        memory: decide::MEMORY,
        now: disk::now(),
        watched: Default::default(),
    };
    // Unseen generations are entered by the second decision.
    decide::decide(&question, ledger, &mut Default::default());
    let unreadable = decide::decide(&question, ledger, &mut Default::default()).unreadable;
    Ok(Located { sources, snapshot, unreadable })
}
