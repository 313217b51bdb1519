//! Streams on one store.

use crate::arguments::{Data, Text, give, object_output, output, required};
use crate::call::{call, free};
use crate::error::Failure;
use crate::store::{CallbackStore, StoreTable};
use crate::stream::{Stream, note_outcome, stream_options};
use onceward::{Onceward, Result};

/// Works on one store, and names everything from that store's root, as in "day=1/report.csv". The root itself is "".
/// Threads can share it.
pub struct Client(pub Onceward);

pub fn once(client: Option<&Client>) -> Result<&Onceward> {
    Ok(&required(client, "client")?.0)
}

/// The client for a store of your own. The tables and the location are copied. If this fails, `release` is not called.
#[unsafe(no_mangle)]
extern "C" fn onceward_client_new(
    store: Option<&StoreTable>,
    client: Option<&mut *mut Client>,
) -> *mut Failure {
    call(|| {
        let client = required(object_output(client), "client")?;
        *client = give(Client(Onceward::new(CallbackStore::new(required(store, "store")?)?)));
        Ok(())
    })
}

/// Starts a stream to `target`. Whether another file has that name is judged at the commit.
///
/// Options: overwrite (the commit replaces the file that is there now), staging (a directory, in place of .onceward
/// beside the target) and defer_checksums (a recovery checks lengths, and leaves the bytes to the commit).
#[unsafe(no_mangle)]
extern "C" fn onceward_client_open(
    client: Option<&Client>,
    target: Text,
    options: Text,
    stream: Option<&mut *mut Stream>,
) -> *mut Failure {
    call(|| {
        let stream = required(object_output(stream), "stream")?;
        *stream =
            Stream::give(once(client)?.open(target.get("target")?, &stream_options(options)?)?);
        Ok(())
    })
}

/// Checks the bytes that a handle covers, and goes on after them. It changes no stored byte, so it can be repeated,
/// also from an older handle. It fails with "published" once the stream is committed.
///
/// Options: defer_checksums, and resume_at (an earlier offset to go on from).
#[unsafe(no_mangle)]
extern "C" fn onceward_client_recover(
    client: Option<&Client>,
    handle: Data,
    size: usize,
    options: Text,
    stream: Option<&mut *mut Stream>,
) -> *mut Failure {
    call(|| {
        let stream = required(object_output(stream), "stream")?;
        let options = stream_options(options)?;
        *stream = Stream::give(once(client)?.recover(&handle.handle(size)?, &options)?);
        Ok(())
    })
}

/// Publishes the bytes that a handle covers. It can be repeated after any failure or crash. `is_new`, which may be
/// NULL, says whether this call published them.
#[unsafe(no_mangle)]
extern "C" fn onceward_client_commit(
    client: Option<&Client>,
    handle: Data,
    size: usize,
    is_new: Option<&mut bool>,
) -> *mut Failure {
    call(|| {
        let is_new = output(is_new, false);
        note_outcome(is_new, once(client)?.commit(&handle.handle(size)?)?);
        Ok(())
    })
}

/// Deletes all that a handle's stream has staged. A published file stays.
#[unsafe(no_mangle)]
extern "C" fn onceward_client_discard(
    client: Option<&Client>,
    handle: Data,
    size: usize,
) -> *mut Failure {
    call(|| once(client)?.discard(&handle.handle(size)?))
}

/// Frees it. What it has opened goes on working.
#[unsafe(no_mangle)]
extern "C" fn onceward_client_free(client: Option<Box<Client>>) {
    free(client);
}
