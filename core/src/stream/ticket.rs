//! A stream's place in a checkpoint store.

use crate::{Code, Error};
use alloc::string::String;

/// Lets a stream be staged in a checkpoint store, safe from its cleanup.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Ticket {
    /// The store's staging directory.
    pub staging: String,
    /// The stream's lineage.
    pub lineage: u64,
    /// The lowest order that the attempt may have.
    pub order: u64,
}

impl Ticket {
    /// The ticket with these fields, as a job gave them.
    pub fn new(staging: &str, lineage: u64, order: u64) -> Self {
        Self { staging: staging.into(), lineage, order }
    }

    /// Why a stream with a ticket may not commit: its file would appear before the checkpoint that
    /// covers it, and so again after a crash.
    pub fn refuse_commit(target: &str) -> Error {
        Error::new(Code::BadArgument, target).with_cause(
            "its checkpoint or batch publishes it; seal it, and hand its handle to that",
        )
    }
}
