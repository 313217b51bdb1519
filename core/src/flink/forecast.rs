//! How a restore would end for one stream, with no setting that allows more. Nothing here writes.

use super::recover::{Refusal, lack, refusal};
use crate::format::Handle;
use crate::store::Store;
use crate::stream::occupant::{self, Occupant};
use crate::stream::outcome::Published;
use crate::stream::{self, evidence, query};
use crate::{Code, Error, Kind, Result};

/// For an open file. A name that is taken fails only its commit, but that is as certain.
pub(crate) fn recover(store: &dyn Store, handle: &Handle, buffer: &mut [u8]) -> Result<()> {
    let published = || Error::new(Code::Published, handle.target());
    let staged = match evidence::find(store, handle)? {
        Some(_) => Err(published()),
        None => stream::verify(store, handle, buffer),
    };
    match staged {
        Ok(()) => match occupant::of(store, handle, handle.target(), buffer)? {
            Occupant::Foreign(conflict) => Err(conflict),
            Occupant::None | Occupant::Ours => Ok(()),
        },
        Err(error) if !matches!(error.code(), Code::Published | Code::Missing) => Err(error),
        Err(error) => match refusal(store, handle, error, buffer)? {
            Refusal::Published => Err(published()),
            Refusal::Lost(error) => Err(error),
        },
    }
}

/// For a pending file. It says whether the bytes are still staged.
pub(crate) fn commit(store: &dyn Store, handle: &Handle, buffer: &mut [u8]) -> Result<bool> {
    // The staged bytes first, since a running job may publish them meanwhile.
    let staged = stream::verify(store, handle, buffer);
    if query::is_published(store, handle, buffer)? {
        return Ok(staged.is_ok());
    }
    if evidence::find(store, handle)? == Some(Published::Others) {
        return Err(Error::new(Code::Published, handle.target()));
    }
    match staged {
        Ok(()) => query::obstacle(store, handle, buffer)?.map_or(Ok(true), Err),
        Err(error) if error.kind() == Kind::Damaged && query::is_gone(store, handle, buffer)? => {
            Err(Error::new(Code::Gone, handle.target()).with_cause(&lack(handle)))
        }
        Err(error) => Err(error),
    }
}
