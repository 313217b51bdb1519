//! What every binding to another language needs. It is no part of this crate's promised API.

mod log;
mod options;
mod roots;
mod store;
mod stream;

pub use log::forward_log;
#[cfg(feature = "copy")]
pub use options::CopySettings;
#[cfg(feature = "ship")]
pub use options::ShipSettings;
pub use options::{BatchSettings, JobSettings, QuerySettings, SinkSettings, StreamSettings, parse};
pub use roots::{Purpose, client, locate};
pub use store::{done, expected_version};
pub use stream::StreamState;

use crate::sink::Sink;
use crate::{Code, Error, Onceward};

/// The error for a call that cannot be carried out as given.
pub fn invalid(cause: &str) -> Error {
    Error::new(Code::BadArgument, "").with_cause(cause)
}

/// The error for a panic that was caught at the boundary.
pub fn panicked(panic: &(dyn std::any::Any + Send)) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
    Error::new(Code::Trapped, "").with_cause(&format!("the native library panicked: {text}"))
}

/// The error inside one of this crate's `io::Error`s.
pub fn unwrap_io(error: std::io::Error) -> Error {
    error
        .downcast()
        .unwrap_or_else(|other| Error::new(Code::StoreFailed, "").with_cause(&other.to_string()))
}

/// The full path or URL of a name in the client's store.
pub fn location_of(once: &Onceward, name: &str) -> String {
    once.location_of(name)
}

/// Whether a record of this length would only be gathered, so that adding it cannot block.
pub fn sink_gathers(sink: &Sink, partition: &str, length: usize) -> bool {
    sink.gathers(partition, length)
}
