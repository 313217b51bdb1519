//! What a command has not saved when a signal ends it.

use super::args::Command;
use super::checkpoint::args::Action;
use crate::quantity::bytes;
use crate::ship::meter::Readings;
use crate::{Detail, Event, Level, lock};
use serde_json::json;
use std::collections::BTreeMap;
use std::sync::Mutex;

/// `None` for a command that saves what it has before it ends.
pub fn of_short_work(command: &Command) -> Option<&'static str> {
    const UNCHANGED: &str = "stopped before its end; nothing was changed";
    const PARTLY_DONE: &str = "stopped before its end; run it again to finish";
    Some(match command {
        Command::Cp(_) | Command::Write(_) | Command::Sink(_) => return None,
        Command::Status(_) | Command::Verify(_) | Command::Completions { .. } => UNCHANGED,
        Command::Repair(args) if !args.yes => UNCHANGED,
        Command::Gc(args) if args.dry_run => UNCHANGED,
        Command::Repair(_) | Command::Gc(_) | Command::Doctor(_) => PARTLY_DONE,
        Command::Checkpoint(args) => match args.action {
            Action::Load { .. } | Action::List { .. } | Action::Rollback { yes: false, .. } => {
                UNCHANGED
            }
            Action::Save(_) => {
                "stopped before its end; count the checkpoint as not saved, and save it again"
            }
            _ => PARTLY_DONE,
        },
    })
}

/// The files that a copy has under way.
#[derive(Default)]
pub struct Transfers(Mutex<BTreeMap<String, Lengths>>);

struct Lengths {
    taken: u64,
    durable: u64,
}

impl Transfers {
    pub fn follow(&self, event: &Event) {
        let mut files = lock(&self.0);
        match &event.detail {
            Detail::Progress { file, bytes, durable, .. } => {
                files.insert(file.clone(), Lengths { taken: *bytes, durable: *durable });
            }
            Detail::Published { file, .. } | Detail::AlreadyPublished { file } => {
                files.remove(file);
            }
            _ => {}
        }
    }

    pub fn unsaved(&self) -> Vec<String> {
        let describe = |(file, Lengths { taken, durable }): (&String, &Lengths)| {
            format!(
                "{file:?} is not known to be published: {} are durable, and at least {} after them were not saved",
                bytes(*durable),
                bytes(taken.saturating_sub(*durable))
            )
        };
        let mut lines: Vec<_> = lock(&self.0).iter().map(describe).collect();
        lines.push(
            "stopped before its end; what is not published or durable must be sent again".into(),
        );
        lines
    }
}

pub fn of_sink(readings: &Readings) -> Event {
    let records = readings.read.records - readings.durable.records;
    let size = readings.read.bytes - readings.durable.bytes;
    let next = match readings.stdin_offset {
        Some(offset) => format!("the producer must send all from offset {offset} again"),
        None => "the next run goes on from the last checkpoint".into(),
    };
    let message = match readings.last_checkpoint {
        None => format!("stopped while it was taking the sink over, so it saved nothing; {next}"),
        Some(_) => format!(
            "stopped with no last checkpoint: {records} records, {}, were not saved; {next}",
            bytes(size)
        ),
    };
    Event::notice(Level::Warning, "unsaved", &message, json!({ "records": records, "bytes": size }))
}
