//! Where records come from.

pub mod files;
pub mod stdin;

use super::shipper::Shipper;
use crate::Result;
use std::time::Duration;

pub type Entries = Vec<(String, Vec<u8>)>;

/// What a source says after a step.
pub enum Step {
    /// There may be more. The shipper asks again after this long.
    Again(Duration),
    /// It has given its last record.
    Finished,
}

/// The shipper calls `start`, then `step` until that has finished or the work is cancelled, and in
/// the second case `cancelled`.
///
/// A source hands its records to the shipper, and then moves the shipper's position past them. It
/// ends a step, or checkpoints, once that [is due](Shipper::is_due).
pub trait Source<'a> {
    /// `entries` are those of the sink's ledger.
    fn start(&mut self, shipper: &mut Shipper<'a>, entries: Entries) -> Result<()>;

    /// Ships what there is now.
    fn step(&mut self, shipper: &mut Shipper<'a>) -> Result<Step>;

    /// Gives the sink what the next checkpoint must keep beside the position.
    fn save(&mut self, _: &mut Shipper<'a>) -> Result<()> {
        Ok(())
    }

    fn checkpoint(&mut self, shipper: &mut Shipper<'a>) -> Result<()> {
        self.save(shipper)?;
        shipper.checkpoint()
    }

    /// Tells what it has read and could not ship.
    fn cancelled(&self, shipper: &Shipper<'_>);
}
