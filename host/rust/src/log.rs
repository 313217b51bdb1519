//! What the host logs through `tracing`. No message holds a credential, or any byte of a file or a state.

use crate::checkpoint::CheckpointId;
use crate::report::Finding;

/// Its events have names, and the command shows them without `-v`.
pub const OUTAGE_TARGET: &str = "onceward::outage";

pub fn takeover(location: &str, latest: Option<CheckpointId>) {
    match latest {
        Some(id) => tracing::info!("took over {location:?} at checkpoint {id}"),
        None => tracing::info!("took over {location:?}, which has no checkpoint"),
    }
}

pub fn sink_takeover(location: &str, is_resumed: bool) {
    let start = if is_resumed { "its last position" } else { "the start" };
    tracing::info!("took over the sink in {location:?}, which goes on from {start}");
}

pub fn recovery(location: &str, offset: u64) {
    tracing::info!("recovered {location:?} at offset {offset}");
}

pub fn failed_cleanups(failures: &[Finding]) {
    for failure in failures {
        tracing::warn!("cleanup left {:?}: {}", failure.object, failure.message);
    }
}
