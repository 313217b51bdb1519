//! The capability of disks and flash: files that grow, syncs, and an atomic rename.

use super::{Condition, StoreResult};

/// An open file, numbered by the adapter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId(pub u64);

/// Builds a large object by appending. Nothing here is durable until it is synced.
pub trait Append {
    /// Creates an empty file, and any directory above it. Fails if the name is taken.
    fn create(&self, name: &str) -> StoreResult<FileId>;

    /// Adds all of `bytes` at the end.
    fn append(&self, file: FileId, bytes: &[u8]) -> StoreResult<()>;

    /// Makes the file's bytes durable. After a failure the core never uses the file again, and the
    /// adapter must not retry: a second sync can succeed with the data gone. An adapter that can tell
    /// answers `NotFound` for a file that was deleted meanwhile.
    fn sync(&self, file: FileId) -> StoreResult<()>;

    /// Releases the file, without a sync.
    fn close(&self, file: FileId);

    /// Makes durable the bytes of a file that someone else wrote.
    fn sync_existing(&self, name: &str) -> StoreResult<()>;

    /// Makes durable the names directly in a directory.
    fn sync_directory(&self, directory: &str) -> StoreResult<()>;

    /// Gives a file another name in one step, if `to` meets the condition. Creates any directory
    /// above `to`. A store that cannot overwrite answers `Unsupported` to [`Condition::Version`].
    ///
    /// A store that needs two steps finishes a rename that was cut short, and answers `NotFound`. If
    /// it cannot tell whether there was one, it answers `Changed` to [`Condition::Absent`].
    fn rename(&self, from: &str, to: &str, condition: Condition<'_>) -> StoreResult<()>;

    /// Removes a directory if it is empty; otherwise, or on any failure, does nothing.
    fn remove_empty_directory(&self, _directory: &str) {}

    /// The name of the network or FUSE filesystem that a directory is on, for a host's `doctor`.
    #[cfg(feature = "alloc")]
    fn shared_filesystem(&self, _directory: &str) -> Option<&'static str> {
        None
    }

    /// A shortcut: appends up to `length` bytes of `source`, from `offset`, inside the store.
    /// Returns the count; the core reads and appends the rest.
    ///
    /// Before its first byte, a staged file gets a call with a `length` of 0 for its target, which
    /// may not exist, and for each file that it will copy. A store with permissions then lets nobody
    /// read the file who cannot read that one.
    fn copy(&self, _file: FileId, _source: &str, _offset: u64, _length: u64) -> StoreResult<u64> {
        Ok(0)
    }

    /// A shortcut: continues `crc` over `length` bytes of a file, from `offset`, as they are now.
    /// `None`, also for a file that ends early, makes the core read them.
    fn crc32(
        &self,
        _name: &str,
        _offset: u64,
        _length: u64,
        _crc: u32,
    ) -> StoreResult<Option<u32>> {
        Ok(None)
    }
}
