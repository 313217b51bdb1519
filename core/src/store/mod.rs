//! The I/O traits that a host implements. An adapter moves bytes and decides nothing.
//!
//! Names are relative to the store's root, with `/` between their parts, and never hold an empty,
//! `.` or `..` part. The root directory is `""`. Directories come into being as objects need them.

mod append;
mod fault;
#[cfg(feature = "alloc")]
mod multipart;
#[cfg(feature = "alloc")]
mod overlap;
#[cfg(feature = "alloc")]
mod replies;

pub use append::{Append, FileId};
pub use fault::{Fault, StoreError, StoreResult};
#[cfg(feature = "alloc")]
pub use multipart::{Exclusion, History, Multipart, PartLimits, Payload, Source};
#[cfg(feature = "alloc")]
pub use overlap::{Answer, Call, Overlap};
#[cfg(feature = "alloc")]
pub use replies::{OpenUpload, Part, Pending, Revision, Upload};

pub(crate) use fault::At;

use crate::limits;
use crate::text::Text;

/// The five calls that every store has, and its capabilities.
///
/// To hold streams, a store adds [`Append`] or `Multipart`.
///
/// # Order of calls
///
/// The five come in any order, and from several threads if the store is shared. Each must see what
/// all finished calls have done, those of other processes too. For one stream, the core calls:
///
/// | step | on an [`Append`] store | on a `Multipart` store |
/// |---|---|---|
/// | open | `create`, `sync_directory` | |
/// | write | `append` | `send`, for each whole chunk |
/// | persist | `sync` | `send`, for the rest |
/// | commit | `close`, `read`, `rename`, `sync_directory` | `begin`, `copy_part` and `send_part`, `complete` |
/// | clean up | `list`, `delete`, `remove_empty_directory` | `list`, `abort`, `delete_many` |
///
/// # Errors
///
/// Any call may fail, with the [`Fault`] that fits. A write that may have happened is
/// [`Fault::OutcomeUnknown`], and never [`Fault::Transient`].
pub trait Store {
    /// Creates an object, whole or not at all, and returns once it would survive a power cut.
    ///
    /// Fails with [`Fault::Exists`] if the name is taken. An adapter that needs a temporary
    /// object names it `<name>.<16 hex digits>.tmp`, so that cleanup knows a leftover.
    fn put(&self, name: &str, bytes: &[u8]) -> StoreResult<()>;

    /// Reads from `offset` and returns the count: the whole buffer, unless the object ends first.
    fn read(&self, name: &str, offset: u64, buffer: &mut [u8]) -> StoreResult<usize>;

    /// Describes a name, without following a link. Fails with [`Fault::NotFound`] if it is free.
    fn stat(&self, name: &str) -> StoreResult<Metadata>;

    /// Visits each entry directly in `directory` whose own name starts with `prefix`, in any
    /// order, through every page. A missing directory is empty. `visit` never calls the store.
    ///
    /// The metadata may lack the token and the checksum.
    fn list(&self, directory: &str, prefix: &str, visit: &mut Visit<'_>) -> StoreResult<()>;

    /// Deletes one object. A name that is free already is a success.
    fn delete(&self, name: &str) -> StoreResult<()>;

    /// The capability of disks and flash.
    fn as_append(&self) -> Option<&dyn Append> {
        None
    }

    /// The capability of object stores.
    #[cfg(feature = "alloc")]
    fn as_multipart(&self) -> Option<&dyn Multipart> {
        None
    }

    /// Access to replaced and deleted objects, where the store keeps them.
    #[cfg(feature = "alloc")]
    fn as_history(&self) -> Option<&dyn History> {
        None
    }

    /// Where the root is, for messages: a path or a URL with no secret in it.
    fn location(&self) -> &str {
        ""
    }
}

/// Receives an entry's own name, without its directory, and its metadata.
pub type Visit<'a> = dyn FnMut(&str, &Metadata) + 'a;

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    /// A regular file or an object.
    Object,
    /// A directory or a common prefix.
    Directory,
    /// A link, a device or anything else. It is never read, followed, replaced or deleted.
    Other,
}

/// What a store knows about a name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// What it is.
    pub kind: EntryKind,
    /// Its length in bytes.
    pub size: u64,
    /// When it last changed, in milliseconds since 1970, if the store has a clock.
    pub modified: Option<u64>,
    /// The CRC-32 of the whole object, if the store itself vouches for it.
    pub crc32: Option<u32>,
    version: Text<{ limits::TAG }>,
    token: Text<{ limits::TAG }>,
}

impl Metadata {
    /// Metadata with nothing optional.
    pub fn new(kind: EntryKind, size: u64) -> Self {
        Self {
            kind,
            size,
            modified: None,
            crc32: None,
            version: Text::default(),
            token: Text::default(),
        }
    }

    /// Adds a tag that changes whenever the bytes do, such as an ETag. Overwriting needs it.
    /// A tag longer than [`limits::TAG`] counts as none.
    #[must_use]
    pub fn with_version(mut self, version: &str) -> Self {
        self.version = Text::new(version).unwrap_or_default();
        self
    }

    /// Adds the token that the object was published with.
    #[must_use]
    pub fn with_token(mut self, token: &str) -> Self {
        self.token = Text::new(token).unwrap_or_default();
        self
    }

    /// The version tag; empty if there is none.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The token; empty if there is none.
    pub fn token(&self) -> &str {
        &self.token
    }
}

/// What a name must hold for a write to it to go ahead. The check and the write are one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition<'a> {
    /// Nothing; else [`Fault::Exists`].
    Absent,
    /// The object with this version tag; else [`Fault::Changed`].
    Version(&'a str),
}
