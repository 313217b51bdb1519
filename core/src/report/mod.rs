//! What checks and cleanup found, as data.
//!
//! Reports name objects from the store's root. They are also the JSON of the command line, where a
//! later release may add fields and never removes one.

mod diagnosis;
mod engines;
mod finding;
mod gc;
mod handle;
mod health;

pub use diagnosis::{Check, Diagnosis, Grade};
pub use engines::{Engine, Impact, JobHealth, Outlook, SnapshotHealth};
pub use finding::Finding;
pub(crate) use gc::{FOREIGN, Judgement};
pub use gc::{GcEntry, GcReport, Verdict};
pub use handle::HandleSummary;
pub use health::{
    BlobHealth, ByteRange, CheckpointHealth, RangeState, Stateless, StoreHealth, StreamHealth,
    Verification,
};
