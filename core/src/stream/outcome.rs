//! How a commit ended.

/// How a commit ended. Either way the file was whole and durable at its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// This call published it.
    Published,
    /// It was published before this call. A consumer may have taken it since.
    AlreadyPublished,
}
