//! The values of the imported store, to and from the core's.

use crate::bindings::onceward::core::storage as wit;
use alloc::{string::String, vec::Vec};
use onceward_core::store::{
    Answer, Call, Condition, EntryKind, Fault, Metadata, OpenUpload, Part, Revision, StoreError,
    StoreResult, Upload,
};

pub fn parts(given: Vec<(u32, String)>) -> Vec<Part> {
    given.into_iter().map(|(number, tag)| Part { number, tag }).collect()
}

pub fn uploads(given: Vec<(String, Option<u64>)>) -> Vec<OpenUpload> {
    given.into_iter().map(|(id, began)| OpenUpload { id, began }).collect()
}

pub fn results(given: Vec<Result<(), wit::StoreError>>) -> Vec<StoreResult<()>> {
    given.into_iter().map(|result| Ok(result?)).collect()
}

pub fn revisions(given: Vec<wit::Revision>) -> Vec<Revision> {
    given.into_iter().map(|wit::Revision { name, id, size }| Revision { name, id, size }).collect()
}

impl From<Call<'_>> for wit::Call {
    fn from(call: Call<'_>) -> Self {
        match call {
            Call::Put { name, bytes } => Self::Put((name.into(), bytes.into())),
            Call::Read { name, offset, length } => Self::Read((name.into(), offset, length)),
            Call::Stat { name } => Self::Stat(name.into()),
            Call::List { directory, prefix } => Self::List((directory.into(), prefix.into())),
            Call::Delete { name } => Self::Delete(name.into()),
            Call::Begin { name, token } => Self::Begin((name.into(), token.map(Into::into))),
            Call::Complete { upload, tags, condition } => {
                Self::Complete((upload.into(), tags.into(), condition.map(Into::into)))
            }
            Call::Abort { upload } => Self::Abort(upload.into()),
            Call::Parts { upload } => Self::Parts(upload.into()),
            Call::Uploads { name } => Self::Uploads(name.into()),
            Call::DeleteMany { names } => Self::DeleteMany(names.into()),
            Call::Revisions { directory, prefix } => {
                Self::Revisions((directory.into(), prefix.into()))
            }
        }
    }
}

impl From<wit::Answer> for Answer {
    fn from(answer: wit::Answer) -> Self {
        match answer {
            wit::Answer::Done => Self::Done,
            wit::Answer::Bytes(bytes) => Self::Bytes(bytes),
            wit::Answer::Metadata(found) => Self::Metadata(found.into()),
            wit::Answer::Entries(entries) => {
                Self::Entries(entries.into_iter().map(|(own, found)| (own, found.into())).collect())
            }
            wit::Answer::TooMany => Self::TooMany,
            wit::Answer::Id(id) => Self::Id(id),
            wit::Answer::Parts(given) => Self::Parts(parts(given)),
            wit::Answer::Uploads(given) => Self::Uploads(uploads(given)),
            wit::Answer::Deleted(given) => Self::Deleted(results(given)),
            wit::Answer::Revisions(given) => Self::Revisions(revisions(given)),
        }
    }
}

impl From<wit::StoreError> for StoreError {
    fn from(error: wit::StoreError) -> Self {
        let fault = match error.fault {
            wit::Fault::NotFound => Fault::NotFound,
            wit::Fault::Exists => Fault::Exists,
            wit::Fault::Changed => Fault::Changed,
            wit::Fault::NoSpace => Fault::NoSpace,
            wit::Fault::Denied => Fault::Denied,
            wit::Fault::ReadOnly => Fault::ReadOnly,
            wit::Fault::Transient => Fault::Transient,
            wit::Fault::OutcomeUnknown => Fault::OutcomeUnknown,
            wit::Fault::Invalid => Fault::Invalid,
            wit::Fault::Unsupported => Fault::Unsupported,
            wit::Fault::Failed => Fault::Failed,
        };
        Self::new(fault, &error.message)
    }
}

impl From<wit::Metadata> for Metadata {
    fn from(given: wit::Metadata) -> Self {
        let kind = match given.kind {
            wit::EntryKind::Object => EntryKind::Object,
            wit::EntryKind::Directory => EntryKind::Directory,
            wit::EntryKind::Other => EntryKind::Other,
        };
        let mut found =
            Self::new(kind, given.size).with_version(&given.version).with_token(&given.token);
        (found.modified, found.crc32) = (given.modified, given.crc32);
        found
    }
}

impl From<Condition<'_>> for wit::Condition {
    fn from(condition: Condition<'_>) -> Self {
        match condition {
            Condition::Absent => Self::Absent,
            Condition::Version(version) => Self::Version(version.into()),
        }
    }
}

impl From<&Upload> for wit::Upload {
    fn from(upload: &Upload) -> Self {
        Self { name: upload.name.clone(), id: upload.id.clone() }
    }
}
