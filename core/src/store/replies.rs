//! What an object store gives back.

use super::StoreResult;
use alloc::{boxed::Box, string::String};

/// A request that is under way. Calling it waits for the result; dropping it gives up on it.
///
/// An adapter with no concurrency does the work at once and returns `Box::new(|| result)`.
pub type Pending<T> = Box<dyn FnOnce() -> StoreResult<T> + Send>;

/// An open upload.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upload {
    /// The object that it will make.
    pub name: String,
    /// The store's id for it.
    pub id: String,
}

/// An entry in the list of open uploads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenUpload {
    /// The store's id for it.
    pub id: String,
    /// When it began, in milliseconds since 1970.
    pub began: Option<u64>,
}

/// An uploaded part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// Its number, from 1.
    pub number: u32,
    /// Its tag, spelled as when it was sent.
    pub tag: String,
}

/// A replaced or deleted object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision {
    /// The object's own name, without its directory.
    pub name: String,
    /// The store's id for this revision.
    pub id: String,
    /// Its length in bytes.
    pub size: u64,
}
