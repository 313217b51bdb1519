//! What a commit and a recovery need of staged bytes, on any kind of store.

use crate::format::Handle;
use crate::format::handle::Layout;
use crate::format::staged::Attempt;
use crate::store::{Condition, Store};
use crate::stream::holder::Holder;
#[cfg(feature = "alloc")]
use crate::stream::map::Map;
use crate::{Code, Error, Result, Seed};

/// The bytes that a handle covers, however they are staged.
pub(crate) trait Staged {
    /// Fails with `damaged` unless every byte is as it was written.
    fn check(&mut self, buffer: &mut [u8]) -> Result<()>;

    /// Whether no trace of the bytes is left, as after publishing.
    fn is_gone(&mut self) -> Result<bool>;

    /// Fails with `published` or `missing` if the bytes are to be had only because the store keeps what
    /// a commit has deleted.
    #[cfg(feature = "alloc")]
    fn refuse_revival(&mut self) -> Result<()> {
        Ok(())
    }

    /// Checks the bytes, and compares them with a target of the same length.
    fn equals_target(&mut self, buffer: &mut [u8]) -> Result<bool>;

    /// Passes the bytes to `take`, in order, unchecked.
    #[cfg(feature = "alloc")]
    fn read(&mut self, _buffer: &mut [u8], _take: &mut Take<'_>) -> Result<()> {
        Err(Error::new(Code::Unsupported, "").with_cause("the parts of an upload cannot be read"))
    }

    /// Which of the bytes are sound; nothing, for the parts of an upload. `is_sound` saves reading
    /// what a check has passed.
    #[cfg(feature = "alloc")]
    fn map(&mut self, _is_sound: bool, _buffer: &mut [u8]) -> Result<Map> {
        Ok(Map::default())
    }

    /// Checks the bytes, and makes them the target. Fails with `published` if the stream has been.
    fn publish(
        &mut self,
        condition: Condition<'_>,
        holder: Holder<'_>,
        seed: &mut Seed,
        buffer: &mut [u8],
    ) -> Result<()>;
}

#[cfg(feature = "alloc")]
pub(crate) type Take<'a> = dyn FnMut(&[u8]) -> Result<()> + 'a;

/// What a new attempt starts from.
#[derive(Clone, Copy)]
pub(crate) struct Resume {
    pub attempt: Attempt,
    pub length: u64,
    /// Whether checksums are checked now, beside lengths.
    pub check: bool,
}

pub(crate) fn check_store(store: &dyn Store, handle: &Handle) -> Result<()> {
    let is_for_disk = handle.layout == Layout::Segments;
    if is_for_disk != store.as_append().is_some() {
        return Err(wrong_store(handle));
    }
    Ok(())
}

pub(crate) fn wrong_store(handle: &Handle) -> Error {
    let cause = match handle.layout {
        Layout::Segments => "it was written to a disk or another append store",
        #[cfg(feature = "alloc")]
        _ => "it was written to an object store",
    };
    Error::new(Code::WrongStore, &handle.target).with_cause(cause)
}
