//! A store's values, to and from those of the component's imports.

use super::bindings::onceward::core::storage as wit;
use crate::store::{
    Answer, Call, Condition, EntryKind, Fault, Metadata, OpenUpload, Part, Revision, StoreError,
    StoreResult, Upload,
};

pub(super) fn parts(parts: Vec<Part>) -> Vec<(u32, String)> {
    parts.into_iter().map(|part| (part.number, part.tag)).collect()
}

pub(super) fn uploads(uploads: Vec<OpenUpload>) -> Vec<(String, Option<u64>)> {
    uploads.into_iter().map(|open| (open.id, open.began)).collect()
}

pub(super) fn results(results: Vec<StoreResult<()>>) -> Vec<Result<(), wit::StoreError>> {
    results.into_iter().map(|result| result.map_err(Into::into)).collect()
}

pub(super) fn revisions(revisions: Vec<Revision>) -> Vec<wit::Revision> {
    let convert = |Revision { name, id, size }| wit::Revision { name, id, size };
    revisions.into_iter().map(convert).collect()
}

/// Lends the call, which borrows its arguments.
pub(super) fn with_call<T>(call: wit::Call, act: impl FnOnce(Call<'_>) -> T) -> T {
    match call {
        wit::Call::Put((name, bytes)) => act(Call::Put { name: &name, bytes: &bytes }),
        wit::Call::Read((name, offset, length)) => act(Call::Read { name: &name, offset, length }),
        wit::Call::Stat(name) => act(Call::Stat { name: &name }),
        wit::Call::List((directory, prefix)) => {
            act(Call::List { directory: &directory, prefix: &prefix })
        }
        wit::Call::Delete(name) => act(Call::Delete { name: &name }),
        wit::Call::Begin((name, token)) => {
            act(Call::Begin { name: &name, token: token.as_deref() })
        }
        wit::Call::Complete((upload, tags, condition)) => {
            let condition = condition.as_ref().map(Into::into);
            act(Call::Complete { upload: &upload.into(), tags: &tags, condition })
        }
        wit::Call::Abort(upload) => act(Call::Abort { upload: &upload.into() }),
        wit::Call::Parts(upload) => act(Call::Parts { upload: &upload.into() }),
        wit::Call::Uploads(name) => act(Call::Uploads { name: &name }),
        wit::Call::DeleteMany(names) => act(Call::DeleteMany { names: &names }),
        wit::Call::Revisions((directory, prefix)) => {
            act(Call::Revisions { directory: &directory, prefix: &prefix })
        }
    }
}

impl From<Answer> for wit::Answer {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Done => Self::Done,
            Answer::Bytes(bytes) => Self::Bytes(bytes),
            Answer::Metadata(found) => Self::Metadata((&found).into()),
            Answer::Entries(entries) => Self::Entries(
                entries.into_iter().map(|(own, found)| (own, (&found).into())).collect(),
            ),
            Answer::TooMany => Self::TooMany,
            Answer::Id(id) => Self::Id(id),
            Answer::Parts(listed) => Self::Parts(parts(listed)),
            Answer::Uploads(listed) => Self::Uploads(uploads(listed)),
            Answer::Deleted(deleted) => Self::Deleted(results(deleted)),
            Answer::Revisions(listed) => Self::Revisions(revisions(listed)),
        }
    }
}

impl From<StoreError> for wit::StoreError {
    fn from(error: StoreError) -> Self {
        super::origins::remember(&error);
        let fault = match error.fault() {
            Fault::NotFound => wit::Fault::NotFound,
            Fault::Exists => wit::Fault::Exists,
            Fault::Changed => wit::Fault::Changed,
            Fault::NoSpace => wit::Fault::NoSpace,
            Fault::Denied => wit::Fault::Denied,
            Fault::ReadOnly => wit::Fault::ReadOnly,
            Fault::Transient => wit::Fault::Transient,
            Fault::OutcomeUnknown => wit::Fault::OutcomeUnknown,
            Fault::Invalid => wit::Fault::Invalid,
            Fault::Unsupported => wit::Fault::Unsupported,
            _ => wit::Fault::Failed,
        };
        Self { fault, message: error.message().into() }
    }
}

impl From<&Metadata> for wit::Metadata {
    fn from(found: &Metadata) -> Self {
        let kind = match found.kind {
            EntryKind::Object => wit::EntryKind::Object,
            EntryKind::Directory => wit::EntryKind::Directory,
            EntryKind::Other => wit::EntryKind::Other,
        };
        let (version, token) = (found.version().into(), found.token().into());
        Self {
            kind,
            size: found.size,
            modified: found.modified,
            crc32: found.crc32,
            version,
            token,
        }
    }
}

impl<'a> From<&'a wit::Condition> for Condition<'a> {
    fn from(condition: &'a wit::Condition) -> Self {
        match condition {
            wit::Condition::Absent => Self::Absent,
            wit::Condition::Version(version) => Self::Version(version),
        }
    }
}

impl From<wit::Upload> for Upload {
    fn from(wit::Upload { name, id }: wit::Upload) -> Self {
        Self { name, id }
    }
}
