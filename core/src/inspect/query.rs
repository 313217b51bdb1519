//! What a report looks at.

use crate::format::Handle;
use crate::{Code, Error, Result};
use alloc::{collections::BTreeSet, string::String, vec::Vec};
use core::time::Duration;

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
    pub handle: Option<Handle>,
    /// For `verify`: the path, URL or name under which sinks at the location keep their state, if that
    /// is not with their output.
    pub state: Option<String>,
    /// For `gc`: report the plan and delete nothing.
    pub dry_run: bool,
    /// For `gc`: unfinished streams last written at or before this time, in milliseconds since
    /// 1970, are abandoned. Without it, only what is provably dead goes.
    pub abandoned_before: Option<u64>,
    /// For `gc`: look only at the unfinished stream with this lineage.
    pub lineage: Option<u64>,
    /// The absolute path or URL of the store's root, if it is known. Flink names its files so.
    pub root: String,
    /// Each says that what Flink's snapshots name below one path or URL is now below another, or
    /// below a name in the store.
    pub maps: Vec<(String, String)>,
    /// For `gc`: the paths, URLs or names that hold **all** snapshots of the Flink jobs which write to
    /// the location. The plugin's streams that none of them has can then be abandoned.
    pub snapshots: Vec<String>,
    pub(crate) flink_needs: Option<FlinkNeeds>,
}

/// What the given snapshots of Flink's say of the plugin's streams.
#[derive(Clone, Debug)]
pub(crate) struct FlinkNeeds {
    pub lineages: BTreeSet<u64>,
    /// The directories of their sinks. A stream elsewhere is another job's.
    pub outputs: BTreeSet<String>,
}

impl Query {
    /// Looks at `location`.
    pub fn new(location: &str) -> Self {
        Self { location: location.into(), ..Self::default() }
    }

    /// For `gc`: abandons the unfinished streams that have not been written for `age`. `now` is the
    /// time since 1970.
    pub fn abandon_older_than(&mut self, age: Duration, now: Duration) {
        // No age at all means every stream, even if the store's clock is ahead of ours.
        let cutoff = if age.is_zero() { Duration::MAX } else { now.saturating_sub(age) };
        self.abandoned_before = Some(cutoff.as_millis().try_into().unwrap_or(u64::MAX));
    }
}

/// Reads a stream's lineage, as `status` prints it.
///
/// # Errors
/// [`BadArgument`](Code::BadArgument), unless it has 16 hex digits.
pub fn parse_lineage(text: &str) -> Result<u64> {
    let mut bytes = [0; 8];
    hex::decode_to_slice(text, &mut bytes).map_err(|_| {
        Error::new(Code::BadArgument, "")
            .with_cause("a lineage has 16 hex digits; `status` lists them")
    })?;
    Ok(u64::from_be_bytes(bytes))
}
