//! Who may ask again whether a stream was published, which decides how long the proof is kept.

use crate::Result;

/// Who has the stream's handles, and so may commit it again.
#[derive(Clone, Copy)]
pub(crate) enum Holder<'a> {
    /// The caller, for any length of time. The receipt joins the latest ones.
    Caller,
    /// A checkpoint store, whose cleanup deletes the receipt. The function fails once its writer is fenced.
    Owner(&'a dyn Fn() -> Result<()>),
    /// The stream's resume records. The receipt goes with the last of them.
    #[cfg(feature = "alloc")]
    Records,
    /// No handle has left the stream.
    Nobody,
}

impl Holder<'_> {
    /// Whether a handle outlives the stream's staged objects.
    pub const fn may_ask_again(self) -> bool {
        matches!(self, Self::Caller | Self::Owner(_))
    }

    /// A writer that is fenced must not publish: its successor may have deleted the receipt by now.
    pub fn check(self) -> Result<()> {
        match self {
            Self::Owner(check) => check(),
            _ => Ok(()),
        }
    }
}
