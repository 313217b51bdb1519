//! What a callback answers.

use crate::arguments::Text;
use onceward::store::{self, EntryKind, Metadata, OpenUpload, Part, StoreError, StoreResult};
use std::fmt;

/// What a callback returns: ONCEWARD_OK, or the ONCEWARD_FAULT_ that fits.
pub type Fault = i32;

/// It succeeded.
pub const ONCEWARD_OK: Fault = 0;
/// The object or upload does not exist.
pub const ONCEWARD_FAULT_NOT_FOUND: Fault = 1;
/// The name is taken.
pub const ONCEWARD_FAULT_EXISTS: Fault = 2;
/// The object is not the version that was asked for.
pub const ONCEWARD_FAULT_CHANGED: Fault = 3;
/// No space or quota is left.
pub const ONCEWARD_FAULT_NO_SPACE: Fault = 4;
/// Permission is lacking.
pub const ONCEWARD_FAULT_DENIED: Fault = 5;
/// The store takes no writes.
pub const ONCEWARD_FAULT_READ_ONLY: Fault = 6;
/// Nothing happened, and a later try may work.
pub const ONCEWARD_FAULT_TRANSIENT: Fault = 7;
/// A write may have taken effect, or may still.
pub const ONCEWARD_FAULT_OUTCOME_UNKNOWN: Fault = 8;
/// The name or the store's settings can never work.
pub const ONCEWARD_FAULT_INVALID: Fault = 9;
/// The store cannot do this.
pub const ONCEWARD_FAULT_UNSUPPORTED: Fault = 10;
/// Any other failure. A number that is not listed means this too.
#[expect(dead_code, reason = "it is for the header")]
pub const ONCEWARD_FAULT_FAILED: Fault = 11;

/// A regular file or an object.
pub const ONCEWARD_ENTRY_OBJECT: i32 = 0;
/// A directory or a common prefix.
pub const ONCEWARD_ENTRY_DIRECTORY: i32 = 1;
/// A link, a device or anything else. It is never read, replaced or deleted.
#[expect(dead_code, reason = "it is for the header")]
pub const ONCEWARD_ENTRY_OTHER: i32 = 2;

/// What your store knows about a name. Leave at zero what it does not know.
#[repr(C)]
pub struct Entry {
    /// Its own name, without its directory. Only a listing needs it.
    pub name: Text,
    /// One of ONCEWARD_ENTRY_.
    pub kind: i32,
    pub size: u64,
    /// When it last changed, in milliseconds since 1970.
    pub modified_ms: u64,
    /// A tag that changes whenever the bytes do. Overwriting needs it.
    pub version: Text,
    /// The token that the object was published with. A listing may leave it out.
    pub token: Text,
}

/// Collects a callback's answer, and copies all that it is given. It belongs to that one call, and its thread.
#[derive(Default)]
pub struct Reply {
    pub(super) entries: Vec<(String, Metadata)>,
    pub(super) text: Option<String>,
    pub(super) parts: Vec<Part>,
    pub(super) uploads: Vec<OpenUpload>,
    message: String,
    number: i64,
    /// The callback has given what makes no sense, so that it fails whatever it returns.
    flaw: Option<&'static str>,
}

/// The store's own number for a failure.
#[derive(Debug)]
pub struct StoreNumber(pub i64);

impl fmt::Display for StoreNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the store's error {}", self.0)
    }
}

impl std::error::Error for StoreNumber {}

pub(super) fn flawed(flaw: &str) -> StoreError {
    StoreError::new(store::Fault::Failed, &format!("the store's callback {flaw}"))
}

impl Reply {
    pub(super) fn judge(self, fault: Fault) -> StoreResult<Self> {
        let fault = match fault {
            ONCEWARD_OK => return self.flaw.map(flawed).map_or(Ok(self), Err),
            ONCEWARD_FAULT_NOT_FOUND => store::Fault::NotFound,
            ONCEWARD_FAULT_EXISTS => store::Fault::Exists,
            ONCEWARD_FAULT_CHANGED => store::Fault::Changed,
            ONCEWARD_FAULT_NO_SPACE => store::Fault::NoSpace,
            ONCEWARD_FAULT_DENIED => store::Fault::Denied,
            ONCEWARD_FAULT_READ_ONLY => store::Fault::ReadOnly,
            ONCEWARD_FAULT_TRANSIENT => store::Fault::Transient,
            ONCEWARD_FAULT_OUTCOME_UNKNOWN => store::Fault::OutcomeUnknown,
            ONCEWARD_FAULT_INVALID => store::Fault::Invalid,
            ONCEWARD_FAULT_UNSUPPORTED => store::Fault::Unsupported,
            _ => store::Fault::Failed,
        };
        Err(StoreError::new(fault, &self.message).with_source(StoreNumber(self.number)))
    }

    fn needed(&mut self, text: Text) -> String {
        let text = text.lossy();
        if text.is_empty() {
            self.flaw = Some("gave an empty id or tag");
        }
        text
    }
}

fn known(milliseconds: u64) -> Option<u64> {
    (milliseconds != 0).then_some(milliseconds)
}

/// Explains the fault that the callback will return. The message reaches users, so it holds no secret. The number, such
/// as `errno`, becomes the error's `store_number`.
#[unsafe(no_mangle)]
extern "C" fn onceward_reply_failure(reply: Option<&mut Reply>, message: Text, number: i64) {
    let Some(reply) = reply else { return };
    reply.message = message.lossy();
    reply.number = number;
}

/// Gives the answer of `stat`, or one entry of `list`.
#[unsafe(no_mangle)]
extern "C" fn onceward_reply_entry(reply: Option<&mut Reply>, entry: Option<&Entry>) {
    let Some(reply) = reply else { return };
    let Some(entry) = entry else {
        reply.flaw = Some("gave a null entry");
        return;
    };
    let kind = match entry.kind {
        // No name of ours is other than UTF-8, and this one must not be taken for its likeness.
        _ if entry.name.optional("name").is_err() => EntryKind::Other,
        ONCEWARD_ENTRY_OBJECT => EntryKind::Object,
        ONCEWARD_ENTRY_DIRECTORY => EntryKind::Directory,
        _ => EntryKind::Other,
    };
    let mut metadata = Metadata::new(kind, entry.size)
        .with_version(&entry.version.lossy())
        .with_token(&entry.token.lossy());
    metadata.modified = known(entry.modified_ms);
    reply.entries.push((entry.name.lossy(), metadata));
}

/// Gives the id of a new upload, or the tag of a new part.
#[unsafe(no_mangle)]
extern "C" fn onceward_reply_text(reply: Option<&mut Reply>, text: Text) {
    let Some(reply) = reply else { return };
    reply.text = Some(reply.needed(text));
}

/// Gives one part of an upload.
#[unsafe(no_mangle)]
extern "C" fn onceward_reply_part(reply: Option<&mut Reply>, number: u32, tag: Text) {
    let Some(reply) = reply else { return };
    let tag = reply.needed(tag);
    reply.parts.push(Part { number, tag });
}

/// Gives one open upload, and when it began: in milliseconds since 1970, or 0 if that is not known.
#[unsafe(no_mangle)]
extern "C" fn onceward_reply_upload(reply: Option<&mut Reply>, id: Text, began_ms: u64) {
    let Some(reply) = reply else { return };
    let id = reply.needed(id);
    reply.uploads.push(OpenUpload { id, began: known(began_ms) });
}
