//! Flink's checkpoints and savepoints, which are both called snapshots here.

pub(super) mod check;
mod fate;
mod handles;
mod java;
mod latest;
pub(super) mod leftovers;
pub(super) mod metadata;
pub(super) mod names;
pub(super) mod needs;
mod ours;
mod recoverable;
mod relocation;
mod sink_state;
mod snappy;
mod snapshot;
mod staged_file;
mod upload;
mod view;
