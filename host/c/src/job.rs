//! The owner of a checkpoint store, and its drafts.

use crate::arguments::{Buffer, Context, Data, Text, give, object_output, output, required};
use crate::bytes::{Bytes, report_to};
use crate::call::{call, free};
use crate::checkpoints::{Checkpoint, store_at};
use crate::client::Client;
use crate::error::Failure;
use crate::held::Held;
use crate::stream::{Stream, stream_options};
use onceward::Result;
use onceward::binding::JobSettings;
use onceward::checkpoint;
use std::io;

/// The one writer of a directory of checkpoints. Once another takes over, every call is "fenced". One thread uses it at
/// a time. Its streams and its draft may be on other threads.
pub struct Job(Held<checkpoint::Job>);

/// A checkpoint being put together. After a failure it can only be freed. One thread uses it at a time.
pub struct Draft(Held<checkpoint::Draft>);

/// Puts up to `capacity` bytes in the buffer, and returns their count: 0 at the end, and -1 after a failure. It runs
/// on the caller's thread, and must not call the library on the same job.
pub type Source = Option<extern "C" fn(context: Context, buffer: Buffer, capacity: usize) -> i64>;

struct SourceReader {
    read: extern "C" fn(Context, Buffer, usize) -> i64,
    context: Context,
}

impl io::Read for SourceReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let capacity = buffer.len();
        let count = usize::try_from((self.read)(self.context, Buffer::of(buffer), capacity));
        let count = count.ok().filter(|count| *count <= capacity);
        count.ok_or_else(|| io::Error::other("its source failed"))
    }
}

fn with_job<T>(job: Option<&Job>, act: impl FnOnce(&checkpoint::Job) -> Result<T>) -> Result<T> {
    required(job, "job")?.0.with(|job| act(job))
}

fn with_draft<T>(
    draft: Option<&Draft>,
    act: impl FnOnce(&mut checkpoint::Draft) -> Result<T>,
) -> Result<T> {
    required(draft, "draft")?.0.with(act)
}

/// Fences the directory's writer, and publishes what it left pending. `latest` is NULL if there is no checkpoint.
/// Otherwise move your source to the position in its state, and recover each of its streams.
///
/// Options: retain (how many checkpoints are kept), and assume_published (it settles "gone" and "unconfirmed").
#[unsafe(no_mangle)]
extern "C" fn onceward_checkpoints_take_over(
    client: Option<&Client>,
    directory: Text,
    options: Text,
    job: Option<&mut *mut Job>,
    latest: Option<&mut *mut Checkpoint>,
) -> *mut Failure {
    call(|| {
        let latest = object_output(latest);
        let job = required(object_output(job), "job")?;
        let latest = required(latest, "latest")?;

        let store = store_at(client, directory)?;
        let (owner, loaded) = store.take_over(&options.options::<JobSettings>()?.build())?;
        *job = give(Job(Held::new("job", owner)));
        *latest = Checkpoint::give(store, loaded);
        Ok(())
    })
}

/// As onceward_client_open, for a stream that the job's checkpoints publish. Cleanup spares it until it is freed.
/// After that it lives on only if the next draft to be begun gets its handle.
#[unsafe(no_mangle)]
extern "C" fn onceward_job_open(
    job: Option<&Job>,
    target: Text,
    options: Text,
    stream: Option<&mut *mut Stream>,
) -> *mut Failure {
    call(|| {
        let stream = required(object_output(stream), "stream")?;
        let options = stream_options(options)?;
        *stream = Stream::give(with_job(job, |job| job.open(target.get("target")?, &options))?);
        Ok(())
    })
}

/// As onceward_client_recover, for one of a checkpoint's streams, on the same terms.
#[unsafe(no_mangle)]
extern "C" fn onceward_job_recover(
    job: Option<&Job>,
    handle: Data,
    size: usize,
    options: Text,
    stream: Option<&mut *mut Stream>,
) -> *mut Failure {
    call(|| {
        let stream = required(object_output(stream), "stream")?;
        let options = stream_options(options)?;
        *stream = Stream::give(with_job(job, |job| job.recover(&handle.handle(size)?, &options))?);
        Ok(())
    })
}

/// Starts a checkpoint. The draft before it must have been saved or freed.
#[unsafe(no_mangle)]
extern "C" fn onceward_job_begin(
    job: Option<&Job>,
    draft: Option<&mut *mut Draft>,
) -> *mut Failure {
    call(|| {
        let draft = required(object_output(draft), "draft")?;
        *draft = give(Draft(Held::new("draft", with_job(job, checkpoint::Job::begin)?)));
        Ok(())
    })
}

/// Stops retaining one checkpoint. The report lists what could not be deleted.
#[unsafe(no_mangle)]
extern "C" fn onceward_job_delete(
    job: Option<&Job>,
    id: Text,
    report: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let report = Bytes::output(report);
        report_to(report, &with_job(job, |job| job.delete(id.get("id")?.parse()?))?)
    })
}

/// Ends the job, also if it fails. It publishes what is pending, and deletes the streams that no checkpoint has. With
/// `delete_checkpoints` it deletes those too. The report lists what could not be deleted.
#[unsafe(no_mangle)]
extern "C" fn onceward_job_finish(
    job: Option<&Job>,
    delete_checkpoints: bool,
    report: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let report = Bytes::output(report);
        let job = required(job, "job")?.0.take()?;
        let left = if delete_checkpoints { job.finish_and_delete()? } else { job.finish()? };
        report_to(report, &left)
    })
}

/// Frees it. Its checkpoints stay.
#[unsafe(no_mangle)]
extern "C" fn onceward_job_free(job: Option<Box<Job>>) {
    free(job);
}

/// Adds bytes to the state, which may be of any size.
#[unsafe(no_mangle)]
extern "C" fn onceward_draft_write(draft: Option<&Draft>, data: Data, size: usize) -> *mut Failure {
    call(|| with_draft(draft, |draft| draft.append(data.get(size, "data")?)))
}

/// Writes a blob: bytes that later checkpoints can share by their name. It reads `source` to its end.
#[unsafe(no_mangle)]
extern "C" fn onceward_draft_add_blob(
    draft: Option<&Draft>,
    name: Text,
    source: Source,
    context: Context,
) -> *mut Failure {
    call(|| {
        let source = SourceReader { read: required(source, "source")?, context };
        with_draft(draft, |draft| draft.add_blob(name.get("name")?, source))
    })
}

/// Includes the blob of this name from the newest checkpoint that has one, and does not write it again. If none has,
/// `is_shared` is false and the draft lacks the blob.
#[unsafe(no_mangle)]
extern "C" fn onceward_draft_share_blob(
    draft: Option<&Draft>,
    name: Text,
    is_shared: Option<&mut bool>,
) -> *mut Failure {
    call(|| {
        let is_shared = required(output(is_shared, false), "is_shared")?;
        *is_shared = with_draft(draft, |draft| draft.share_blob(name.get("name")?))?;
        Ok(())
    })
}

/// Includes a persisted stream, which goes on after this checkpoint.
#[unsafe(no_mangle)]
extern "C" fn onceward_draft_add_stream(
    draft: Option<&Draft>,
    handle: Data,
    size: usize,
) -> *mut Failure {
    call(|| with_draft(draft, |draft| draft.add_stream(&handle.handle(size)?)))
}

/// Includes a sealed stream, which is published once this checkpoint is saved.
#[unsafe(no_mangle)]
extern "C" fn onceward_draft_add_file(
    draft: Option<&Draft>,
    handle: Data,
    size: usize,
) -> *mut Failure {
    call(|| with_draft(draft, |draft| draft.add_file(&handle.handle(size)?)))
}

/// Saves the checkpoint, publishes its files, and ends the draft. After a failure the checkpoint is whole or absent,
/// and the job can go on: give the next draft these files again. The report has the `id`, and the `cleanup_failures`.
#[unsafe(no_mangle)]
extern "C" fn onceward_draft_save(
    draft: Option<&Draft>,
    report: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let report = Bytes::output(report);
        report_to(report, &required(draft, "draft")?.0.take()?.save()?)
    })
}

/// Frees it. One that was not saved deletes the blobs that it has written, which may block.
#[unsafe(no_mangle)]
extern "C" fn onceward_draft_free(draft: Option<Box<Draft>>) {
    free(draft);
}
