//! For a store that is written in another language.

use crate::store::{Condition, Pending, StoreResult};

/// The version that a name must have, which is empty if it must be free.
pub const fn expected_version(condition: Condition<'_>) -> &str {
    match condition {
        Condition::Absent => "",
        Condition::Version(version) => version,
    }
}

/// A request that has its answer already.
pub fn done<T: Send + 'static>(answer: StoreResult<T>) -> Pending<T> {
    Box::new(|| answer)
}
