//! The capabilities of object stores: uploads in parts, and older revisions.

use super::{Condition, OpenUpload, Overlap, Part, Pending, Revision, StoreResult, Upload};
use alloc::{string::String, vec::Vec};

/// Builds a large object from parts. Whatever succeeds here is durable, except an open upload.
pub trait Multipart {
    /// The sizes that the store takes.
    fn limits(&self) -> PartLimits;

    /// What is known about the store's conditional writes.
    fn exclusion(&self) -> Exclusion;

    /// The core's probe passed: answer [`Exclusion::Proven`] from now on.
    fn remember_proven(&self);

    /// The capability of having many small calls under way. Without it, each waits for the one before.
    fn as_overlap(&self) -> Option<&dyn Overlap> {
        None
    }

    /// Starts to write a whole object. With no condition it replaces whatever is there.
    ///
    /// A token marks a published object: it is stored with the object, and `stat` returns it.
    fn send(
        &self,
        name: &str,
        payload: Payload<'_>,
        token: Option<&str>,
        condition: Option<Condition<'_>>,
    ) -> Pending<()>;

    /// Opens an upload and returns its id. The token is as for [`send`](Self::send).
    fn begin(&self, name: &str, token: Option<&str>) -> StoreResult<String>;

    /// Starts to upload a part, numbered from 1. The result is its tag, which differs for other bytes.
    fn send_part(&self, upload: &Upload, number: u32, payload: Payload<'_>) -> Pending<String>;

    /// Starts to copy a part on the server. The result is its tag.
    fn copy_part(&self, upload: &Upload, number: u32, source: &Source) -> Pending<String>;

    /// Makes the object from the parts with these tags, numbered from 1, in one step.
    /// A part that has another tag by now is `Changed`; an upload that is gone is `NotFound`.
    fn complete(
        &self,
        upload: &Upload,
        tags: &[String],
        condition: Option<Condition<'_>>,
    ) -> StoreResult<()>;

    /// Drops an upload and its parts. One that is gone already is a success.
    fn abort(&self, upload: &Upload) -> StoreResult<()>;

    /// The parts of an open upload, in any order.
    fn parts(&self, upload: &Upload) -> StoreResult<Vec<Part>>;

    /// The open uploads for exactly this name.
    fn uploads(&self, name: &str) -> StoreResult<Vec<OpenUpload>>;

    /// Deletes up to 1,000 objects, with one result for each, in order.
    fn delete_many(&self, names: &[String]) -> Vec<StoreResult<()>>;
}

/// The sizes that an object store takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartLimits {
    /// Bytes in each chunk or part that a new stream sends; not below the store's smallest part.
    pub part_size: u32,
    /// Bytes in the largest part.
    pub max_part_size: u64,
    /// Parts in one upload.
    pub max_parts: u32,
    /// Requests that one stream keeps under way.
    pub concurrency: u32,
}

impl Default for PartLimits {
    /// S3's limits, with parts of 8 MiB, five at a time.
    fn default() -> Self {
        Self { part_size: 8 << 20, max_part_size: 5 << 30, max_parts: 10_000, concurrency: 5 }
    }
}

/// What keeps two writers from both winning a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exclusion {
    /// The store may ignore conditions, so the core probes it before it writes.
    Unproven,
    /// The store honours conditions.
    Proven,
    /// The user promises that only one writer ever runs.
    SingleWriter,
}

/// Bytes to send, with their CRC-32 for the store to check and keep.
#[derive(Clone, Copy, Debug)]
pub struct Payload<'a> {
    /// The bytes.
    pub bytes: &'a [u8],
    /// Their CRC-32.
    pub crc32: u32,
}

/// A range of a stored object, to be copied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// The object.
    pub name: String,
    /// An older revision of it, in place of the current one.
    pub revision: Option<String>,
    /// The version tag that it must still have; else `Changed`.
    pub version: Option<String>,
    /// Where the range starts.
    pub offset: u64,
    /// How long it is.
    pub length: u64,
}

/// Replaced and deleted objects, as a versioned bucket keeps them.
pub trait History {
    /// The revisions that are no longer current, of the objects directly in `directory` whose own
    /// name starts with `prefix`. Empty if the store keeps none.
    fn revisions(&self, directory: &str, prefix: &str) -> StoreResult<Vec<Revision>>;

    /// Reads a revision, as [`Store::read`](super::Store::read) reads an object.
    fn read_revision(
        &self,
        name: &str,
        revision: &str,
        offset: u64,
        buffer: &mut [u8],
    ) -> StoreResult<usize>;
}
