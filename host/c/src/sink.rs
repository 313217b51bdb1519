//! A sink.

use crate::arguments::{Context, Data, Text, c_text, give, object_output, required};
use crate::bytes::{Bytes, report_to};
use crate::call::{call, free};
use crate::client::{Client, once};
use crate::error::Failure;
use crate::held::Held;
use crate::stream::Stream;
use onceward::Result;
use onceward::binding::{self, SinkSettings};
use onceward::sink;

/// Takes records, and publishes them in numbered files, each record once. Opening it again fences this one. One thread
/// uses it at a time.
///
/// An argument that is refused changes nothing. After any other failure, open the sink again, and go on from the
/// position that it then gives.
pub struct Sink(Held<sink::Sink>);

impl Drop for Sink {
    /// The host would print a warning.
    fn drop(&mut self) {
        if let Ok(sink) = self.0.take() {
            sink.abandon();
        }
    }
}

/// Receives an entry of a sink's ledger, which is borrowed for the call. It runs on the caller's thread.
pub type EntryVisitor =
    Option<extern "C" fn(context: Context, key: Text, value: Data, size: usize)>;

fn with<T>(sink: Option<&Sink>, act: impl FnOnce(&mut sink::Sink) -> Result<T>) -> Result<T> {
    required(sink, "sink")?.0.with(act)
}

fn partition_of(partition: &Text) -> Result<&str> {
    Ok(partition.optional("partition")?.unwrap_or_default())
}

/// Takes the sink in a directory over, publishes what it left pending, and resumes its open files. Move your source
/// to `position`, whose `data` is NULL before the first checkpoint. The state is beside the files, unless
/// `state_client` is not NULL: then it is below its `state_directory`.
///
/// Options: name (it lets sinks share a directory), suffix, header (text that starts each file), compression ("gzip"
/// or "zstd"), roll_size (in bytes), roll_age, roll_idle, max_open, assume_published, and restore (the last checkpoint
/// that your coordinator completed).
#[unsafe(no_mangle)]
extern "C" fn onceward_sink_open(
    client: Option<&Client>,
    directory: Text,
    options: Text,
    state_client: Option<&Client>,
    state_directory: Text,
    sink: Option<&mut *mut Sink>,
    position: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let position = Bytes::output(position);
        let sink = required(object_output(sink), "sink")?;
        let position = required(position, "position")?;

        let mut options = options.options::<SinkSettings>()?.build()?;
        if state_client.is_some() || state_directory.optional("state_directory")?.is_some() {
            let Client(state) = required(state_client, "state_client")?;
            options = options.state(state, state_directory.get("state_directory")?);
        }
        let (opened, saved) = once(client)?.sink(directory.get("directory")?, &options)?;
        *sink = give(Sink(Held::new("sink", opened)));
        if let Some(saved) = saved {
            *position = Bytes::new(saved);
        }
        Ok(())
    })
}

/// Adds one record of up to 16 MiB, with its line ending if it is to have one. `partition` is a directory below the
/// sink's, such as "dt=2030-01-31/level=info", or NULL for none.
#[unsafe(no_mangle)]
extern "C" fn onceward_sink_write(
    sink: Option<&Sink>,
    partition: Text,
    record: Data,
    size: usize,
) -> *mut Failure {
    call(|| {
        with(sink, |sink| sink.write_to(partition_of(&partition)?, record.get(size, "record")?))
    })
}

/// Adds `count` records that lie side by side, each up to the next of `ends`. None is empty.
#[unsafe(no_mangle)]
extern "C" fn onceward_sink_write_batch(
    sink: Option<&Sink>,
    partition: Text,
    records: Data,
    size: usize,
    ends: *const u32,
    count: usize,
) -> *mut Failure {
    call(|| {
        let records = records.get(size, "records")?;
        let ends = Data(ends.cast());
        let ends = ends.array(count, "ends")?;
        with(sink, |sink| sink.write_batch(partition_of(&partition)?, records, ends))
    })
}

/// Sets the header for the records that follow. If it is another, they start new files.
#[unsafe(no_mangle)]
extern "C" fn onceward_sink_set_header(
    sink: Option<&Sink>,
    header: Data,
    size: usize,
) -> *mut Failure {
    call(|| with(sink, |sink| sink.set_header(header.get(size, "header")?)))
}

/// Ends every open file. The next checkpoint publishes them.
#[unsafe(no_mangle)]
extern "C" fn onceward_sink_roll(sink: Option<&Sink>) -> *mut Failure {
    call(|| with(sink, sink::Sink::roll))
}

/// Whether so many files have rolled that a checkpoint should not wait for its time. False for a sink that cannot be
/// used.
#[unsafe(no_mangle)]
extern "C" fn onceward_sink_wants_checkpoint(sink: Option<&Sink>) -> bool {
    with(sink, |sink| Ok(sink.wants_checkpoint())).unwrap_or_default()
}

/// Makes all records so far durable together with `position`, and publishes the files that have rolled. Call it on a
/// timer, also while the source is idle. The report has the files that were `published`, and the `watermark`.
#[unsafe(no_mangle)]
extern "C" fn onceward_sink_checkpoint(
    sink: Option<&Sink>,
    position: Data,
    size: usize,
    report: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let report = Bytes::output(report);
        report_to(report, &with(sink, |sink| sink.checkpoint(position.get(size, "position")?))?)
    })
}

/// As onceward_sink_checkpoint, but it publishes every file. It ends the sink, also if its position is refused.
#[unsafe(no_mangle)]
extern "C" fn onceward_sink_finish(
    sink: Option<&Sink>,
    position: Data,
    size: usize,
    report: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let report = Bytes::output(report);
        let position = position.get(size, "position")?;
        report_to(report, &required(sink, "sink")?.0.take()?.finish(position)?)
    })
}

/// For your own coordinator: makes all records so far durable as checkpoint `number`, and publishes nothing. Numbers
/// rise, from 1 or more. After a crash, the option `restore` says what became of it.
#[unsafe(no_mangle)]
extern "C" fn onceward_sink_prepare(
    sink: Option<&Sink>,
    number: u64,
    position: Data,
    size: usize,
) -> *mut Failure {
    call(|| with(sink, |sink| sink.prepare(number, position.get(size, "position")?)))
}

/// Publishes the files of a prepared checkpoint, and of those before it. The report is as from onceward_sink_checkpoint.
#[unsafe(no_mangle)]
extern "C" fn onceward_sink_commit(
    sink: Option<&Sink>,
    number: u64,
    report: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let report = Bytes::output(report);
        report_to(report, &with(sink, |sink| sink.commit(number))?)
    })
}

/// Forgets a prepared checkpoint that will never complete. Its records belong to the next one.
#[unsafe(no_mangle)]
extern "C" fn onceward_sink_abort(sink: Option<&Sink>, number: u64) -> *mut Failure {
    call(|| with(sink, |sink| sink.abort(number)))
}

/// Fails with "fenced" if another writer has opened the sink. It also works after a failure, so ask it before you open
/// the sink again, which would fence that writer.
#[unsafe(no_mangle)]
extern "C" fn onceward_sink_check(sink: Option<&Sink>) -> *mut Failure {
    call(|| with(sink, sink::Sink::check))
}

/// Starts a file that you write whole, for a format with a footer. It gets the next number and `suffix`, and neither
/// header nor compression. Freeing the stream before it is added gives the file up.
#[unsafe(no_mangle)]
extern "C" fn onceward_sink_begin_file(
    sink: Option<&Sink>,
    partition: Text,
    suffix: Text,
    stream: Option<&mut *mut Stream>,
) -> *mut Failure {
    call(|| {
        let stream = required(object_output(stream), "stream")?;
        let suffix = suffix.get("suffix")?;
        let file = with(sink, |sink| sink.begin_file(partition_of(&partition)?, suffix))?;
        *stream = Stream::give_state(binding::StreamState::InSink(file));
        Ok(())
    })
}

/// Takes such a file, which the next checkpoint publishes. That ends its stream, which you still free.
#[unsafe(no_mangle)]
extern "C" fn onceward_sink_add_file(sink: Option<&Sink>, stream: Option<&Stream>) -> *mut Failure {
    call(|| {
        let Stream(stream) = required(stream, "stream")?;
        with(sink, |sink| stream.with(|state| state.add_to(sink)))
    })
}

/// Sets an entry of the sink's ledger, which holds what is too large for a position. A NULL `value` removes it. The
/// next checkpoint saves that, and writes no entry that has not changed.
#[unsafe(no_mangle)]
extern "C" fn onceward_sink_set_entry(
    sink: Option<&Sink>,
    key: Text,
    value: Data,
    size: usize,
) -> *mut Failure {
    call(|| {
        let bytes = value.get(size, "value")?;
        with(sink, |sink| sink.set_entry(key.get("key")?, (!value.is_null()).then_some(bytes)))
    })
}

/// Visits the entries that the sink was opened with, in the order of their keys. Call it once, before the first
/// checkpoint.
#[unsafe(no_mangle)]
extern "C" fn onceward_sink_read_entries(
    sink: Option<&Sink>,
    visit: EntryVisitor,
    context: Context,
) -> *mut Failure {
    call(|| {
        let visit = required(visit, "visit")?;
        for (key, value) in with(sink, sink::Sink::read_entries)? {
            let key = c_text(&key);
            visit(context, Text(key.as_ptr()), Data::of(&value), value.len());
        }
        Ok(())
    })
}

/// Ends the sink, and leaves its open files to the next run. It fails with "unsaved" if it has taken records since the
/// last checkpoint, which are then dropped. You still free it.
#[unsafe(no_mangle)]
extern "C" fn onceward_sink_close(sink: Option<&Sink>) -> *mut Failure {
    call(|| required(sink, "sink")?.0.take()?.close())
}

/// Frees it. The records since the last checkpoint are dropped, as in a crash.
#[unsafe(no_mangle)]
extern "C" fn onceward_sink_free(sink: Option<Box<Sink>>) {
    free(sink);
}

/// Makes "key=value", one part of a partition. The value may be any bytes, and is escaped so that it cannot leave its
/// directory. What is not UTF-8 in it becomes U+FFFD.
#[unsafe(no_mangle)]
extern "C" fn onceward_partition_name(
    key: Text,
    value: Data,
    size: usize,
    name: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let name = required(Bytes::output(name), "name")?;
        let value = String::from_utf8_lossy(value.get(size, "value")?);
        *name = Bytes::new(sink::partition_name(key.get("key")?, &value));
        Ok(())
    })
}

/// Fails with "bad-name" for a partition that a sink would refuse.
#[unsafe(no_mangle)]
extern "C" fn onceward_partition_check(partition: Text) -> *mut Failure {
    call(|| sink::check_partition(partition_of(&partition)?))
}
