//! One file, by its path or URL.

use super::{Location, Stores};
use crate::{Handle, Onceward, Options, Outcome, Result, Stream};
use std::ffi::OsStr;
use std::sync::Arc;

/// Each of these fails as its namesake on [`Onceward`] does. It also gives
/// [`BadArgument`](crate::Code::BadArgument) for a URL of another kind, or a handle of another file, and
/// [`TargetNotFile`](crate::Code::TargetNotFile) for a directory.
impl Stores {
    /// Starts a new stream to a file. See [`Onceward::open`].
    pub fn open(&self, url: impl AsRef<OsStr>, options: &Options) -> Result<Stream> {
        let file = Location::parse(url)?;
        file.check_file()?;
        let place = self.place(&file)?;
        place.once.open(&place.name, &place.staged(options.clone())?)
    }

    /// Goes on with the file's stream, after the bytes that `handle` covers. See [`Onceward::recover`].
    pub fn recover(
        &self,
        url: impl AsRef<OsStr>,
        handle: &Handle,
        options: &Options,
    ) -> Result<Stream> {
        self.client_for(url.as_ref(), handle)?.recover(handle, options)
    }

    /// Publishes the bytes that `handle` covers. See [`Onceward::commit`].
    pub fn commit(&self, url: impl AsRef<OsStr>, handle: &Handle) -> Result<Outcome> {
        self.client_for(url.as_ref(), handle)?.commit(handle)
    }

    /// Deletes all that the handle's stream has staged. See [`Onceward::discard`].
    pub fn discard(&self, url: impl AsRef<OsStr>, handle: &Handle) -> Result<()> {
        self.client_for(url.as_ref(), handle)?.discard(handle)
    }

    fn client_for(&self, url: &OsStr, handle: &Handle) -> Result<Onceward> {
        let file = Location::parse(url)?;
        // With a staging directory, a target is named by its path with the links resolved.
        let place = self.place(&file)?;
        if !place.staging.is_empty() && place.name == handle.target() {
            return Ok(place.once);
        }
        let (root, _) = file.split_file(Some(handle))?;
        self.client_at(&root, &Arc::default())
    }
}
