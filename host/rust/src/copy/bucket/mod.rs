//! What a copy does in a bucket beside its streams.

pub(super) mod compare;
pub(super) mod labels;
pub(super) mod target;
