//! What a repair asks of the host that feeds a sink.

use crate::Result;
use crate::sink::SourceRange;
use alloc::{string::String, vec::Vec};

/// A sink with files that cannot be published, as of its last committed checkpoint.
pub struct SavedSink {
    /// Its source's position.
    pub position: Vec<u8>,
    /// The entries of its ledger.
    pub entries: Vec<(String, Vec<u8>)>,
    /// When it was saved, in milliseconds since 1970.
    pub saved_ms: Option<u64>,
}

/// An open or pending file whose staged bytes are damaged or missing.
pub struct LostFile {
    /// Its partition.
    pub partition: String,
    /// Where its records came from. There are none if that was not recorded.
    pub ranges: Vec<SourceRange>,
}

/// What a source has of one file's records. Each text is for the user.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Supply {
    /// Where it has found them.
    pub found: Vec<String>,
    /// Those that it has no more.
    pub lacking: Vec<String>,
    /// Others that it gives too, since it cannot tell them apart.
    pub surplus: Vec<String>,
}

/// An earlier position, from which the source itself gives some lost records again.
pub struct Rewind {
    /// The position.
    pub position: Vec<u8>,
    /// What the user must do.
    pub does: String,
    /// What comes again, and is in other files too.
    pub repeats: Vec<String>,
}

/// The source of a sink's records.
pub trait Source {
    /// Comes before the calls on the files of a sink.
    fn open(&mut self, sink: SavedSink) -> Result<()>;

    /// Passes to `write` the bytes of a file with the same records. It gives nothing, not even a header,
    /// if it has none of them. `None` if it cannot tell which they were.
    fn resend(
        &mut self,
        file: &LostFile,
        write: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<Option<Supply>>;

    /// For files that it cannot resend. With `None`, the only way back is to its very start.
    fn rewind(&self, files: &[&LostFile]) -> Option<Rewind>;

    /// Fails unless a sink with this position writes to the output that the repair was given.
    fn confirm_output(&self, position: &[u8]) -> Result<()>;
}
