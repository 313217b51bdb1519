//! The token stored with a published object, which proves whose bytes it holds.

use super::Handle;
use crate::store::Metadata;
use alloc::{format, string::String};

/// A direct upload gets its token before its extent is known.
pub(crate) fn of(handle: &Handle) -> String {
    if handle.is_direct() {
        return format!("{:016x}-direct", handle.lineage);
    }
    let attempt = handle.extent().attempt;
    format!(
        "{:016x}-{:016x}{:016x}-{:x}",
        handle.lineage,
        attempt.order,
        attempt.nonce,
        handle.length()
    )
}

pub(crate) fn is_ours(handle: &Handle, target: &Metadata) -> bool {
    target.token() == of(handle)
        && target.crc32.map_or(!handle.is_direct(), |crc| crc == handle.crc32())
}

/// Whether some attempt of this stream published the target.
pub(crate) fn is_of_lineage(lineage: u64, target: &Metadata) -> bool {
    target.token().starts_with(&format!("{lineage:016x}-"))
}
