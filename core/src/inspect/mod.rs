//! Looking at what a location holds: `status` and `verify` only read; `gc` plans, then deletes.
//!
//! Reports name objects from the store's root. They are also the JSON of the command line, where a
//! later release may add fields and never removes one.

mod doctor;
mod finding;
pub(crate) mod gc;
mod handle;
mod rehearsal;
mod status;
mod verify;
mod walk;

pub use crate::stream::map::{ByteRange, RangeState};
pub use doctor::{Check, Diagnosis, Grade, doctor};
pub use finding::Finding;
pub use gc::{GcEntry, GcReport, Verdict, gc};
pub use handle::HandleSummary;
pub use status::{Status, StreamStatus, status};
pub use verify::{BlobHealth, CheckpointHealth, StoreHealth, StreamHealth, Verification, verify};

use alloc::string::String;

/// What to look at, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Query {
    /// A target, or a directory with all below it. Empty for the whole store.
    pub location: String,
    /// The staging directory that the streams were given; empty for the default.
    pub staging: String,
    /// For `verify`: also list each stream with its byte ranges, and each blob with its checkpoints.
    pub details: bool,
    /// For `verify`: also check this handle, wherever below the location its stream is staged.
    pub handle: Option<crate::format::Handle>,
    /// For `gc`: report the plan and delete nothing.
    pub dry_run: bool,
    /// For `gc`: unfinished streams last written at or before this time, in milliseconds since
    /// 1970, are abandoned. Without it, only what is provably dead goes.
    pub abandoned_before: Option<u64>,
    /// For `gc`: look only at the unfinished stream with this lineage.
    pub lineage: Option<u64>,
}

impl Query {
    /// Looks at `location`.
    pub fn new(location: &str) -> Self {
        Self { location: location.into(), ..Self::default() }
    }
}
