//! A stream, and its handles.

use crate::arguments::{Data, Text, give, output, required};
use crate::bytes::{Bytes, report_to};
use crate::call::{call, free};
use crate::error::Failure;
use crate::held::Held;
use onceward::binding::{StreamSettings, StreamState};
use onceward::report::HandleSummary;
use onceward::{Options, Outcome, Result};

/// A file being written. Nothing is durable before it is persisted, and nothing is visible before it is committed.
/// One thread uses it at a time.
pub struct Stream(pub Held<StreamState>);

impl Stream {
    pub fn give(stream: onceward::Stream) -> *mut Self {
        Self::give_state(StreamState::Writing(stream))
    }

    pub fn give_state(state: StreamState) -> *mut Self {
        give(Self(Held::new("stream", state)))
    }
}

pub fn stream_options(options: Text) -> Result<Options> {
    options.options::<StreamSettings>()?.build()
}

pub fn note_outcome(is_new: Option<&mut bool>, outcome: Outcome) {
    output(is_new, outcome == Outcome::Published);
}

fn with<T>(stream: Option<&Stream>, act: impl FnOnce(&mut StreamState) -> Result<T>) -> Result<T> {
    required(stream, "stream")?.0.with(act)
}

/// Adds all the bytes. Small writes are gathered, so a failure of the store may show in a later call. After one,
/// recover from the last handle.
#[unsafe(no_mangle)]
extern "C" fn onceward_stream_write(
    stream: Option<&Stream>,
    data: Data,
    size: usize,
) -> *mut Failure {
    call(|| with(stream, |state| state.stream()?.append(data.get(size, "data")?)))
}

/// How many bytes a stream that is not sealed holds, durable or not.
#[unsafe(no_mangle)]
extern "C" fn onceward_stream_position(
    stream: Option<&Stream>,
    position: Option<&mut u64>,
) -> *mut Failure {
    call(|| {
        let position = required(output(position, 0), "position")?;
        *position = with(stream, |state| Ok(state.stream()?.position()))?;
        Ok(())
    })
}

/// Makes all bytes so far durable, and gives the handle that resumes from here. Keep it with your source position.
#[unsafe(no_mangle)]
extern "C" fn onceward_stream_persist(
    stream: Option<&Stream>,
    handle: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let handle = required(Bytes::output(handle), "handle")?;
        *handle = Bytes::new(with(stream, StreamState::persist)?.to_bytes());
        Ok(())
    })
}

/// Persists the stream, which then takes no more bytes. The handle can only be committed. A failure ends the stream.
#[unsafe(no_mangle)]
extern "C" fn onceward_stream_seal(
    stream: Option<&Stream>,
    handle: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let handle = required(Bytes::output(handle), "handle")?;
        *handle = Bytes::new(with(stream, StreamState::seal_for_handle)?.to_bytes());
        Ok(())
    })
}

/// Publishes the stream. It can be called again after a failure. `is_new`, which may be NULL, says whether this call
/// published it. A job's or a sink's stream is refused, since a checkpoint publishes that.
#[unsafe(no_mangle)]
extern "C" fn onceward_stream_commit(
    stream: Option<&Stream>,
    is_new: Option<&mut bool>,
) -> *mut Failure {
    call(|| {
        let is_new = output(is_new, false);
        note_outcome(is_new, with(stream, StreamState::commit)?);
        Ok(())
    })
}

/// Ends the stream, and deletes all that it has staged. Its handles no longer work.
#[unsafe(no_mangle)]
extern "C" fn onceward_stream_discard(stream: Option<&Stream>) -> *mut Failure {
    call(|| with(stream, StreamState::discard))
}

/// Frees it. That publishes nothing, and what was persisted stays.
#[unsafe(no_mangle)]
extern "C" fn onceward_stream_free(stream: Option<Box<Stream>>) {
    free(stream);
}

/// Checks a handle, and reports its `target`, its `length` and more. It reaches no store.
#[unsafe(no_mangle)]
extern "C" fn onceward_handle_describe(
    handle: Data,
    size: usize,
    report: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let report = Bytes::output(report);
        report_to(report, &HandleSummary::from(&handle.handle(size)?))
    })
}
