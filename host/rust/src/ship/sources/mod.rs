//! Where records come from.

pub mod files;
pub mod stdin;

use super::shipper::Shipper;
use crate::Result;
use std::time::Duration;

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
/// A source hands its records to the shipper, and then moves the shipper's position past them. In a
/// long step it lets the shipper [tick](Shipper::tick).
pub trait Source {
    fn start(&mut self, shipper: &mut Shipper<'_>) -> Result<()>;

    /// Ships what there is now.
    fn step(&mut self, shipper: &mut Shipper<'_>) -> Result<Step>;

    /// Tells what it has read and could not ship.
    fn cancelled(&self, shipper: &Shipper<'_>);
}
