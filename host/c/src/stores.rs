//! Files and clients, by their paths or URLs.

use crate::arguments::{Data, Text, give, object_output, output, required};
use crate::call::{call, free};
use crate::client::Client;
use crate::error::Failure;
use crate::stream::{Stream, note_outcome, stream_options};

/// Opens files and clients by their paths or URLs: "data/report.csv", "file:///data/report.csv" or
/// "s3://bucket/report.csv". It keeps the connections to each bucket, so make one. Threads can share it.
pub struct Stores(onceward::Stores);

/// The options are for S3: endpoint_url, region, virtual_hosted, key, secret, token, ca_bundle, sse, sse_kms_key_id,
/// storage_class, content_type, single_writer, retry_for, stall_timeout, bwlimit, part_size and concurrency. What is
/// not set comes from the standard AWS variables and files.
#[unsafe(no_mangle)]
extern "C" fn onceward_stores_new(options: Text, stores: Option<&mut *mut Stores>) -> *mut Failure {
    call(|| {
        let stores = required(object_output(stores), "stores")?;
        *stores = give(Stores(onceward::Stores::with_options(options.options()?)));
        Ok(())
    })
}

/// The client for all below a directory or a prefix. It creates nothing yet, and sends no request.
#[unsafe(no_mangle)]
extern "C" fn onceward_stores_client(
    stores: Option<&Stores>,
    url: Text,
    client: Option<&mut *mut Client>,
) -> *mut Failure {
    call(|| {
        let client = required(object_output(client), "client")?;
        *client = give(Client(required(stores, "stores")?.0.client(url.path("url")?)?));
        Ok(())
    })
}

/// As onceward_client_open, for the file at `url`.
#[unsafe(no_mangle)]
extern "C" fn onceward_stores_open(
    stores: Option<&Stores>,
    url: Text,
    options: Text,
    stream: Option<&mut *mut Stream>,
) -> *mut Failure {
    call(|| {
        let stream = required(object_output(stream), "stream")?;
        let Stores(stores) = required(stores, "stores")?;
        *stream = Stream::give(stores.open(url.path("url")?, &stream_options(options)?)?);
        Ok(())
    })
}

/// As onceward_client_recover, for the file at `url`.
#[unsafe(no_mangle)]
extern "C" fn onceward_stores_recover(
    stores: Option<&Stores>,
    url: Text,
    handle: Data,
    size: usize,
    options: Text,
    stream: Option<&mut *mut Stream>,
) -> *mut Failure {
    call(|| {
        let stream = required(object_output(stream), "stream")?;
        let Stores(stores) = required(stores, "stores")?;
        let options = stream_options(options)?;
        *stream =
            Stream::give(stores.recover(url.path("url")?, &handle.handle(size)?, &options)?);
        Ok(())
    })
}

/// As onceward_client_commit, for the file at `url`.
#[unsafe(no_mangle)]
extern "C" fn onceward_stores_commit(
    stores: Option<&Stores>,
    url: Text,
    handle: Data,
    size: usize,
    is_new: Option<&mut bool>,
) -> *mut Failure {
    call(|| {
        let is_new = output(is_new, false);
        let Stores(stores) = required(stores, "stores")?;
        note_outcome(is_new, stores.commit(url.path("url")?, &handle.handle(size)?)?);
        Ok(())
    })
}

/// As onceward_client_discard, for the file at `url`.
#[unsafe(no_mangle)]
extern "C" fn onceward_stores_discard(
    stores: Option<&Stores>,
    url: Text,
    handle: Data,
    size: usize,
) -> *mut Failure {
    call(|| required(stores, "stores")?.0.discard(url.path("url")?, &handle.handle(size)?))
}

/// Frees it. What it has opened goes on working.
#[unsafe(no_mangle)]
extern "C" fn onceward_stores_free(stores: Option<Box<Stores>>) {
    free(stores);
}
