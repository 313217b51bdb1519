//! Reading and managing the checkpoints in a directory.

use crate::arguments::{Buffer, Text, give, object_output, output, required};
use crate::bytes::{Bytes, report_to};
use crate::call::{call, free};
use crate::client::{Client, once};
use crate::error::Failure;
use crate::held::Held;
use onceward::binding::{self, invalid, unwrap_io};
use onceward::checkpoint::{self, CheckpointId, CheckpointStore, ClaimMode};
use onceward::{Code, Error, Result};
use std::io::Read;

/// A saved checkpoint: a job's state, its blobs, and the handles of its open streams. Threads can share it.
pub struct Checkpoint {
    store: CheckpointStore,
    loaded: checkpoint::Checkpoint,
}

impl Checkpoint {
    pub fn give(store: CheckpointStore, loaded: Option<checkpoint::Checkpoint>) -> *mut Self {
        loaded.map_or(std::ptr::null_mut(), |loaded| give(Self { store, loaded }))
    }
}

/// The bytes of a state or a blob. One thread uses it at a time.
pub struct Reader(Held<checkpoint::Reader>);

pub fn store_at(client: Option<&Client>, directory: Text) -> Result<CheckpointStore> {
    Ok(once(client)?.checkpoints(directory.get("directory")?))
}

fn optional_id(id: Text) -> Result<Option<CheckpointId>> {
    id.optional("id")?.map(str::parse).transpose()
}

/// Loads the checkpoint `id` of a directory, and fences nobody. With a NULL `id` it gives the latest, or NULL if there
/// is none. onceward_client_status lists the ids.
#[unsafe(no_mangle)]
extern "C" fn onceward_checkpoints_load(
    client: Option<&Client>,
    directory: Text,
    id: Text,
    checkpoint: Option<&mut *mut Checkpoint>,
) -> *mut Failure {
    call(|| {
        let checkpoint = required(object_output(checkpoint), "checkpoint")?;
        let store = store_at(client, directory)?;
        let loaded = match optional_id(id)? {
            Some(id) => Some(store.load(id)?),
            None => store.latest()?,
        };
        *checkpoint = Checkpoint::give(store, loaded);
        Ok(())
    })
}

/// Takes a directory over, and deletes one checkpoint. The report lists what could not be deleted.
#[unsafe(no_mangle)]
extern "C" fn onceward_checkpoints_delete(
    client: Option<&Client>,
    directory: Text,
    id: Text,
    report: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let report = Bytes::output(report);
        report_to(report, &store_at(client, directory)?.delete(id.get("id")?.parse()?)?)
    })
}

/// Takes a directory over, publishes what is pending, and deletes all its checkpoints. The report lists what could
/// not be published or deleted.
#[unsafe(no_mangle)]
extern "C" fn onceward_checkpoints_delete_all(
    client: Option<&Client>,
    directory: Text,
    report: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let report = Bytes::output(report);
        report_to(report, &store_at(client, directory)?.delete_all()?)
    })
}

/// Copies the checkpoint `id`, or with NULL the latest, into a new savepoint, which may be in another store. The
/// report is its id.
#[unsafe(no_mangle)]
extern "C" fn onceward_checkpoints_savepoint(
    client: Option<&Client>,
    directory: Text,
    id: Text,
    to_client: Option<&Client>,
    to_directory: Text,
    report: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let report = Bytes::output(report);
        let to = store_at(to_client, to_directory)?;
        report_to(report, &store_at(client, directory)?.savepoint(optional_id(id)?, &to)?)
    })
}

/// Takes a directory over, and saves as its latest a copy of a savepoint, or of another directory's checkpoint `id`
/// or else latest. With `claim`, the original is deleted afterwards. The report is as from onceward_draft_save.
#[unsafe(no_mangle)]
extern "C" fn onceward_checkpoints_restore(
    client: Option<&Client>,
    directory: Text,
    from_client: Option<&Client>,
    from_directory: Text,
    id: Text,
    claim: bool,
    report: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let report = Bytes::output(report);
        let from = store_at(from_client, from_directory)?;
        let mode = if claim { ClaimMode::Claim } else { ClaimMode::NoClaim };
        report_to(report, &store_at(client, directory)?.restore(&from, optional_id(id)?, mode)?)
    })
}

/// Reports what a rollback to `id`, or with NULL to the newest sound checkpoint before the latest, would repeat. It
/// changes nothing.
#[unsafe(no_mangle)]
extern "C" fn onceward_checkpoints_plan_rollback(
    client: Option<&Client>,
    directory: Text,
    id: Text,
    report: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let report = Bytes::output(report);
        report_to(report, &store_at(client, directory)?.plan_rollback(optional_id(id)?)?)
    })
}

/// Takes a directory over, and carries out such a `plan`. The report lists what could not be deleted.
#[unsafe(no_mangle)]
extern "C" fn onceward_checkpoints_roll_back(
    client: Option<&Client>,
    directory: Text,
    plan: Text,
    report: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let report = Bytes::output(report);
        let plan = binding::parse(plan.get("plan")?)?;
        report_to(report, &store_at(client, directory)?.roll_back(&plan)?)
    })
}

/// Reports a checkpoint's `id`, the size of each of its `blobs` by name, and the number of its `streams`.
#[unsafe(no_mangle)]
extern "C" fn onceward_checkpoint_describe(
    checkpoint: Option<&Checkpoint>,
    report: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let report = Bytes::output(report);
        let checkpoint::Checkpoint { id, blobs, streams, .. } =
            &required(checkpoint, "checkpoint")?.loaded;
        let sizes = blobs.iter().map(|(name, blob)| (name.clone(), blob.size.into()));
        let sizes = serde_json::Map::from_iter(sizes);
        report_to(
            report,
            &serde_json::json!({ "id": id, "blobs": sizes, "streams": streams.len() }),
        )
    })
}

/// How many open streams a checkpoint has; 0 for NULL.
#[unsafe(no_mangle)]
extern "C" fn onceward_checkpoint_stream_count(checkpoint: Option<&Checkpoint>) -> usize {
    checkpoint.map_or(0, |checkpoint| checkpoint.loaded.streams.len())
}

/// The handle of one of them. They are counted from 0, in the order in which they were added.
#[unsafe(no_mangle)]
extern "C" fn onceward_checkpoint_stream(
    checkpoint: Option<&Checkpoint>,
    index: usize,
    handle: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let handle = required(Bytes::output(handle), "handle")?;
        let streams = &required(checkpoint, "checkpoint")?.loaded.streams;
        let beyond = || invalid(&format!("there is no stream {index} among {}", streams.len()));
        *handle = Bytes::new(streams.get(index).ok_or_else(beyond)?.to_bytes());
        Ok(())
    })
}

/// Opens one of a checkpoint's blobs, or with a NULL `blob` its state.
#[unsafe(no_mangle)]
extern "C" fn onceward_checkpoint_read(
    checkpoint: Option<&Checkpoint>,
    blob: Text,
    reader: Option<&mut *mut Reader>,
) -> *mut Failure {
    call(|| {
        let reader = required(object_output(reader), "reader")?;
        let Checkpoint { store, loaded } = required(checkpoint, "checkpoint")?;
        let opened = match blob.optional("blob")? {
            None => store.read_state(loaded)?,
            Some(name) => {
                let lacking = || {
                    Error::new(Code::NotFound, name).with_cause("the checkpoint has no such blob")
                };
                store.read_blob(loaded.blobs.get(name).ok_or_else(lacking)?)?
            }
        };
        *reader = give(Reader(Held::new("reader", opened)));
        Ok(())
    })
}

/// Frees it.
#[unsafe(no_mangle)]
extern "C" fn onceward_checkpoint_free(checkpoint: Option<Box<Checkpoint>>) {
    free(checkpoint);
}

/// Fills the buffer. `count` is less than `capacity` only at the end. Damage shows as an error no later than the last
/// byte, so trust none before that.
#[unsafe(no_mangle)]
extern "C" fn onceward_reader_read(
    reader: Option<&Reader>,
    mut buffer: Buffer,
    capacity: usize,
    count: Option<&mut usize>,
) -> *mut Failure {
    call(|| {
        let count = required(output(count, 0), "count")?;
        let mut rest = buffer.get(capacity)?;
        required(reader, "reader")?.0.with(|reader| {
            let copied = std::io::copy(&mut reader.take(capacity as u64), &mut rest);
            *count = copied.map_err(unwrap_io)? as usize;
            Ok(())
        })
    })
}

/// Frees it.
#[unsafe(no_mangle)]
extern "C" fn onceward_reader_free(reader: Option<Box<Reader>>) {
    free(reader);
}
