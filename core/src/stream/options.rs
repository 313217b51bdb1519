//! How a stream is opened or recovered.

use crate::format::check_name;
use crate::text::Text;
use crate::{Result, limits};

/// The look at a new stream's target finds a name that no commit could use.
#[cfg(feature = "alloc")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Look {
    #[default]
    Now,
    /// It goes on beside the first writes, and ends before the stream has a handle.
    Beside,
    /// The stream gives no handle out, so its commit is early enough.
    Never,
}

/// Settings for opening or recovering a stream. Each says which of the two it applies to.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// See [`overwrite`](Self::overwrite()).
    pub overwrite: bool,
    /// See [`direct`](Self::direct()).
    #[doc(hidden)]
    pub direct: bool,
    /// See [`defer_checksums`](Self::defer_checksums()).
    pub defer_checksums: bool,
    /// See [`resume_at`](Self::resume_at()).
    pub resume_at: Option<u64>,
    /// See [`record`](Self::record()).
    #[cfg(feature = "alloc")]
    #[doc(hidden)]
    pub record: Option<alloc::vec::Vec<u8>>,
    /// See [`ticket`](Self::ticket()).
    #[cfg(feature = "alloc")]
    #[doc(hidden)]
    pub ticket: Option<super::Ticket>,
    /// See [`stage_late`](Self::stage_late()).
    #[cfg(feature = "alloc")]
    #[doc(hidden)]
    pub stage_late: bool,
    /// Open, on an object store and with no overwriting: when the target's name is looked at.
    #[cfg(feature = "alloc")]
    pub(crate) look: Look,
    /// Open: Flink's state will hold the stream's handles.
    #[cfg(feature = "alloc")]
    pub(crate) is_flink: bool,
    pub(crate) staging: Text<{ limits::NAME }>,
    /// What a ticket gives, for a job that has no heap for one.
    pub(crate) admitted: Option<(u64, u64)>,
}

impl Options {
    /// Never overwrite, stage beside the target, check everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Open and recover: lets the commit replace the target that is there now, and no later one.
    /// A recovery without it keeps what the handle says.
    #[must_use]
    pub fn overwrite(mut self, overwrite: bool) -> Self {
        self.overwrite = overwrite;
        self
    }

    /// Open: stages in this directory of the same store, not in `.onceward` beside the target.
    /// A ticket's directory wins over it, whichever is given first.
    pub fn staging(mut self, directory: &str) -> Result<Self> {
        check_name(directory)?;
        #[cfg(feature = "alloc")]
        let directory = self.ticket.as_ref().map_or(directory, |ticket| &ticket.staging);
        self.staging = Text::new(directory).unwrap_or_default();
        Ok(self)
    }

    /// The directory given to [`staging`](Self::staging()); empty if none was.
    #[doc(hidden)]
    pub fn staging_directory(&self) -> &str {
        &self.staging
    }

    /// Open, on an object store: sends parts straight into the final upload, with no second copy.
    ///
    /// Only for a source that can be read again: the store may drop the upload, a stale writer can
    /// spoil it, and a handle covers whole parts only.
    #[must_use]
    #[doc(hidden)]
    pub fn direct(mut self, direct: bool) -> Self {
        self.direct = direct;
        self
    }

    /// Recover: checks only lengths now, and the checksums when the stream is sealed.
    #[must_use]
    pub fn defer_checksums(mut self, defer: bool) -> Self {
        self.defer_checksums = defer;
        self
    }

    /// Recover: keeps only the first `offset` bytes of the handle, which may then be a sealed one.
    #[must_use]
    pub fn resume_at(mut self, offset: u64) -> Self {
        self.resume_at = Some(offset);
        self
    }

    /// Open and recover: keeps the latest handle in the store too, with this note, so that it can
    /// be found from the target's name alone. Its commit leaves no receipt behind the last record.
    #[cfg(feature = "alloc")]
    #[must_use]
    #[doc(hidden)]
    pub fn record(mut self, note: &[u8]) -> Self {
        self.record = Some(note.into());
        self
    }

    /// Open, on an object store: neither probes nor writes until bytes must be staged. A small file that
    /// is committed before that takes one put, and no resume record. If the outcome of that put stays unknown,
    /// the commit is `unconfirmed`.
    #[cfg(feature = "alloc")]
    #[must_use]
    #[doc(hidden)]
    pub fn stage_late(mut self, late: bool) -> Self {
        self.stage_late = late;
        self
    }

    /// Open and recover: makes the stream one of a checkpoint store's, which then stages it and
    /// cleans up after it.
    #[cfg(feature = "alloc")]
    #[doc(hidden)]
    pub fn ticket(mut self, ticket: &super::Ticket) -> Result<Self> {
        self.ticket = Some(ticket.clone());
        self.staging(&ticket.staging)
    }

    /// The lineage and the lowest order that a ticket gives.
    pub(super) fn admission(&self) -> Option<(u64, u64)> {
        #[cfg(feature = "alloc")]
        return self.ticket.as_ref().map(|ticket| (ticket.lineage, ticket.order)).or(self.admitted);
        #[cfg(not(feature = "alloc"))]
        self.admitted
    }
}
