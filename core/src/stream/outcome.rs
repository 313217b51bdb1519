//! How a commit ended.

/// How a commit ended. Either way the file was whole and durable at its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// This call published it.
    Published,
    /// It was published before this call. A consumer may have taken it since.
    AlreadyPublished,
}

/// Whose bytes a stream was published with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Published {
    /// Those of the handle that was asked about.
    These,
    /// Those of another of its handles.
    Others,
}
