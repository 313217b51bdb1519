//! Streams for Flink's `RecoverableWriter`. Flink's state holds their handles, and each restore commits
//! or recovers them again, perhaps weeks later.
//!
//! Their staged objects have names that no `gc` takes for abandoned, and their receipts go to a book.

pub mod advice;
mod commit;
#[cfg(feature = "audit")]
pub(crate) mod forecast;
mod recover;
mod replay;
mod root;

pub use crate::format::book::BOOK_DIRECTORY;
pub use crate::format::recoverable::Recoverable;
pub use commit::commit;
pub use recover::recover;
pub use root::roots;

use crate::store::At;
use crate::stream::{Options, StoreRef, Stream};
use crate::{Code, Error, Result, Seed};
use alloc::string::String;

/// What an operator has allowed. Each is off by default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    /// A file that has left no trace counts as published.
    pub assume_published: bool,
    /// An open file that was published after the checkpoint goes on under another name.
    pub use_sibling: bool,
    /// A commit replaces whatever file has its target's name.
    pub replace_existing: bool,
}

/// What was done that the log should tell, if anything.
pub type Notice = Option<String>;

/// Starts a new stream to `target`. It replaces a file there only if that is an earlier run of this part.
pub fn open<S: StoreRef>(store: S, target: &str, seed: Seed) -> Result<(Stream<S>, Notice)> {
    let mut options = Options::new();
    // Nobody keeps a handle of it, so it needs no receipt.
    if root::is_metadata(target) {
        return Ok((Stream::open(store, target, &options, seed)?, None));
    }
    options.is_flink = true;

    crate::format::check_name(target)?;
    let earlier = match store.store().stat(target).found_at(target)? {
        Some(found) if replay::is_earlier_run(store.store(), target, &found)? => found,
        _ => return Ok((Stream::open(store, target, &options, seed)?, None)),
    };

    let mut stream = Stream::open(store, target, &options.overwrite(true), seed)?;
    let handle = stream.handle();
    if handle.replaces() && *handle.seen != *earlier.version() {
        stream.discard()?;
        return Err(Error::new(Code::Contended, target));
    }
    let notice =
        "this job has published it before, and writes it again; the commit will replace it";
    Ok((stream, Some(notice.into())))
}
