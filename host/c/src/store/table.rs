//! The callbacks of a store that is written in C.

use super::reply::{Fault, Reply};
use crate::arguments::{Buffer, Context, Data, Text};

/// A store of your own. It moves bytes and decides nothing. Test it with onceward_client_conformance.
///
/// Names are UTF-8 and relative to the root, with "/" between their parts. The root is "". Directories come into being
/// as objects need them. Each call must see what all finished calls have done, those of other processes too.
///
/// A callback gets `context` first. Its other arguments are borrowed for the call. It runs on the thread that called
/// the library, so on several at once if threads share the client. It must return, and must call nothing of the
/// library but the `onceward_reply_` functions. None may be NULL unless it says so.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct StoreTable {
    pub context: Context,
    /// Where the root is, for messages. It may be NULL.
    pub location: Text,
    /// Creates an object, whole or not at all, and returns once it would survive a power cut. EXISTS if the name is
    /// taken. Name a temporary object "<name>.<16 hex digits>.tmp", so that cleanup knows a leftover.
    pub put: Option<
        extern "C" fn(
            context: Context,
            name: Text,
            data: Data,
            size: usize,
            reply: &mut Reply,
        ) -> Fault,
    >,
    /// Fills the buffer from `offset`, unless the object ends first, and sets `count`. NOT_FOUND if there is no object.
    pub read: Option<
        extern "C" fn(
            context: Context,
            name: Text,
            offset: u64,
            buffer: Buffer,
            capacity: usize,
            count: &mut usize,
            reply: &mut Reply,
        ) -> Fault,
    >,
    /// Describes a name with onceward_reply_entry, without following a link. NOT_FOUND if it is free.
    pub stat: Option<extern "C" fn(context: Context, name: Text, reply: &mut Reply) -> Fault>,
    /// Calls onceward_reply_entry for each entry directly in `directory` whose own name starts with `prefix`, in any
    /// order. A missing directory is empty.
    pub list: Option<
        extern "C" fn(context: Context, directory: Text, prefix: Text, reply: &mut Reply) -> Fault,
    >,
    /// Deletes one object. A name that is free already is a success.
    pub remove: Option<extern "C" fn(context: Context, name: Text, reply: &mut Reply) -> Fault>,
    /// To hold streams, a store has one of these two. With neither it can read and verify checkpoints.
    pub append: *const AppendTable,
    pub multipart: *const MultipartTable,
    /// Called last, once the client and all that came from it are freed. It may be NULL.
    pub release: Option<extern "C" fn(context: Context)>,
}

/// What a store like a disk adds. Nothing here is durable until it is synced.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct AppendTable {
    /// Creates an empty file, and sets `file` to any number of yours. EXISTS if the name is taken.
    pub create: Option<
        extern "C" fn(context: Context, name: Text, file: &mut u64, reply: &mut Reply) -> Fault,
    >,
    /// Adds all the bytes at the end.
    pub append: Option<
        extern "C" fn(
            context: Context,
            file: u64,
            data: Data,
            size: usize,
            reply: &mut Reply,
        ) -> Fault,
    >,
    /// Makes the file's bytes durable. Never try again after a failure: a second sync can succeed with the data gone.
    pub sync: Option<extern "C" fn(context: Context, file: u64, reply: &mut Reply) -> Fault>,
    /// Releases the file, without a sync.
    pub close: Option<extern "C" fn(context: Context, file: u64)>,
    /// Makes durable the bytes of a file that someone else wrote.
    pub sync_existing:
        Option<extern "C" fn(context: Context, name: Text, reply: &mut Reply) -> Fault>,
    /// Makes durable the names directly in a directory.
    pub sync_directory:
        Option<extern "C" fn(context: Context, directory: Text, reply: &mut Reply) -> Fault>,
    /// Gives a file another name in one step. If `version` is "", `to` must be free, or it is EXISTS. Otherwise `to` must
    /// have that version, or it is CHANGED. A store that cannot overwrite says UNSUPPORTED to that.
    pub rename: Option<
        extern "C" fn(
            context: Context,
            from: Text,
            to: Text,
            version: Text,
            reply: &mut Reply,
        ) -> Fault,
    >,
    /// Removes a directory if it is empty, and else does nothing. It may be NULL.
    pub remove_empty_directory: Option<extern "C" fn(context: Context, directory: Text)>,
}

/// What a store like a bucket adds. Whatever succeeds here is durable, except an open upload.
///
/// A `version` is a condition, which is checked in one step with the write. NULL is none. With "" the name must be
/// free, or it is EXISTS. With any other it must have that version, or it is CHANGED. A `token` that is not "" is stored
/// with the object, and `stat` gives it back.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MultipartTable {
    /// Bytes in each part that is sent, bytes in the largest part, and parts in an upload. Each is S3's if it is 0.
    pub part_size: u32,
    pub max_part_size: u64,
    pub max_parts: u32,
    /// Writes a whole object.
    pub send: Option<
        extern "C" fn(
            context: Context,
            name: Text,
            data: Data,
            size: usize,
            token: Text,
            version: Text,
            reply: &mut Reply,
        ) -> Fault,
    >,
    /// Opens an upload, and gives its id with onceward_reply_text.
    pub begin: Option<
        extern "C" fn(context: Context, name: Text, token: Text, reply: &mut Reply) -> Fault,
    >,
    /// Uploads a part, numbered from 1. It gives a tag that differs for other bytes, with onceward_reply_text.
    pub send_part: Option<
        extern "C" fn(
            context: Context,
            name: Text,
            upload: Text,
            number: u32,
            data: Data,
            size: usize,
            reply: &mut Reply,
        ) -> Fault,
    >,
    /// The same, from a range of the object `source`, which must have `version` unless that is NULL.
    pub copy_part: Option<
        extern "C" fn(
            context: Context,
            name: Text,
            upload: Text,
            number: u32,
            source: Text,
            version: Text,
            offset: u64,
            length: u64,
            reply: &mut Reply,
        ) -> Fault,
    >,
    /// Makes the object from the parts with these tags, in one step. CHANGED if a part has another tag by now, and
    /// NOT_FOUND if the upload is gone.
    pub complete: Option<
        extern "C" fn(
            context: Context,
            name: Text,
            upload: Text,
            tags: *const *const std::ffi::c_char,
            count: usize,
            version: Text,
            reply: &mut Reply,
        ) -> Fault,
    >,
    /// Drops an upload and its parts. One that is gone already is a success.
    pub abort: Option<
        extern "C" fn(context: Context, name: Text, upload: Text, reply: &mut Reply) -> Fault,
    >,
    /// Calls onceward_reply_part for each part of an upload. NOT_FOUND if the upload is gone.
    pub parts: Option<
        extern "C" fn(context: Context, name: Text, upload: Text, reply: &mut Reply) -> Fault,
    >,
    /// Calls onceward_reply_upload for each open upload of exactly this name.
    pub uploads: Option<extern "C" fn(context: Context, name: Text, reply: &mut Reply) -> Fault>,
}
