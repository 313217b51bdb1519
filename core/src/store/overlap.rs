//! The capability of having many small calls under way at once.

use super::{Condition, Metadata, OpenUpload, Part, Pending, Revision, StoreResult, Upload};
use alloc::{string::String, vec::Vec};

/// Starts calls without waiting for them. On a network, independent work then shares its round trips.
///
/// The core starts a call only once all that must come before it have answered, so a store may carry
/// out those that are under way in any order.
pub trait Overlap {
    /// How many calls may be under way at once.
    fn at_once(&self) -> u32;

    /// Starts a call. It means what the method of the same name means, and fails as that does.
    fn start(&self, call: Call<'_>) -> Pending<Answer>;
}

/// A call of [`Store`](super::Store), [`Multipart`](super::Multipart) or [`History`](super::History), as a value.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the fields are the arguments of the methods")]
pub enum Call<'a> {
    /// Gives [`Answer::Done`].
    Put { name: &'a str, bytes: &'a [u8] },
    /// Gives [`Answer::Bytes`].
    Read { name: &'a str, offset: u64, length: u32 },
    /// Gives [`Answer::Metadata`].
    Stat { name: &'a str },
    /// Gives [`Answer::Entries`], or [`Answer::TooMany`] for more than fit a page of about 1,000.
    List { directory: &'a str, prefix: &'a str },
    /// Gives [`Answer::Done`].
    Delete { name: &'a str },
    /// Gives [`Answer::Id`].
    Begin { name: &'a str, token: Option<&'a str> },
    /// Gives [`Answer::Done`].
    Complete { upload: &'a Upload, tags: &'a [String], condition: Option<Condition<'a>> },
    /// Gives [`Answer::Done`].
    Abort { upload: &'a Upload },
    /// Gives [`Answer::Parts`].
    Parts { upload: &'a Upload },
    /// Gives [`Answer::Uploads`].
    Uploads { name: &'a str },
    /// Gives [`Answer::Deleted`].
    DeleteMany { names: &'a [String] },
    /// Gives [`Answer::Revisions`], or [`Answer::TooMany`]. Only a store with a history is asked.
    Revisions { directory: &'a str, prefix: &'a str },
}

/// What a [`Call`] that succeeded gives.
#[derive(Clone, Debug)]
pub enum Answer {
    /// Nothing but its success.
    Done,
    /// The bytes that were read.
    Bytes(Vec<u8>),
    /// What is known about the name.
    Metadata(Metadata),
    /// The whole listing, by own names.
    Entries(Vec<(String, Metadata)>),
    /// The listing is long. The core asks for it again, with the blocking method.
    TooMany,
    /// The id of the upload.
    Id(String),
    /// The parts of the upload.
    Parts(Vec<Part>),
    /// The open uploads.
    Uploads(Vec<OpenUpload>),
    /// One result for each name, in order.
    Deleted(Vec<StoreResult<()>>),
    /// All the revisions.
    Revisions(Vec<Revision>),
}
