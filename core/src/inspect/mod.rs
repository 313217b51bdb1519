//! Looking at what a location holds: `status` and `verify` only read; `gc` plans, then deletes.

mod ahead;
mod doctor;
mod gc;
mod handle;
mod outputs;
mod query;
mod recorded;
mod rehearsal;
mod status;
mod verify;
mod walk;

pub use doctor::doctor;
pub use gc::gc;
pub use query::{Query, parse_lineage};
pub(crate) use recorded::{Recorded, recorded};
pub use status::{Status, StreamStatus, status};
pub use verify::verify;
#[cfg(feature = "audit")]
pub(crate) use {
    gc::gc_watching,
    query::FlinkNeeds,
    verify::{States, verify_watching},
    walk::survey,
};
