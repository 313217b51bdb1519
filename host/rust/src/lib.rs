//! Files that survive crashes and appear exactly once, on a local disk or S3.
//!
//! A [`Stream`] is persisted to a small [`Handle`], resumed from it after any crash, and published
//! in one step.
//!
//! ```
//! use onceward::{Handle, LocalStore, Onceward, Options};
//! use std::io::Write;
//!
//! # let directory = tempfile::tempdir()?;
//! let once = Onceward::new(LocalStore::new(directory.path()));
//! let mut stream = once.open("report.csv", &Options::new())?;
//! stream.write_all(b"id,total\n")?;
//! let saved = stream.persist()?.to_bytes(); // keep it with your source position
//! stream.write_all(b"lost in the crash")?;
//! drop(stream);
//!
//! let mut stream = once.recover(&Handle::from_bytes(&saved)?, &Options::new())?;
//! stream.write_all(b"1,99\n")?;
//! stream.commit()?;
//! assert_eq!(std::fs::read(directory.path().join("report.csv"))?, b"id,total\n1,99\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Where to start
//!
//! | to | use |
//! |---|---|
//! | write one file, by its path or URL | [`Stores::open`] |
//! | work below a directory or a prefix | [`Stores::client`], or [`Onceward::new`] on any store |
//! | turn records into rolled files, each record once | [`sink`] |
//! | save a job's state together with its files | [`checkpoint`] |
//! | publish the files of many tasks, once | [`batch`] |
//! | copy files and trees so that a second run resumes | `Stores::copy` |
//! | ship the lines of log files | `Stores::ship` |
//! | get a sink, a job or a copy past damage | `Stores::repair` |
//! | keep bytes somewhere else | [`store`] |
//!
//! # Errors
//!
//! An [`Error`] has a [`Kind`], which says what to do, and a [`Code`], which says what happened. Any call
//! that reaches a store can fail as [`Unavailable`](Kind::Unavailable), which is to be tried again, or as
//! [`Refused`](Kind::Refused), as when the disk is full. The main methods list their other errors.
//!
//! # Logging
//!
//! The crate logs through `tracing`, with targets below `onceward`. Takeovers and recoveries are at the
//! level `INFO`, and retries, outages and failed cleanups at `WARN`.
//!
//! # Features
//!
//! | feature | default | adds |
//! |---|---|---|
//! | `component` | yes | the core as a WASI component in Wasmtime; without it, only the native core |
//! | `s3` | yes | the S3 adapter |
//! | `gzip`, `zstd` | yes | compression for sinks |
//! | `copy`, `ship` | yes | copying files; shipping their lines, and repairs |
//! | `cli` | yes | the `onceward` command |
//! | `tokio` | no | the async API |
// Parts of `location` and `event` serve `copy`, `ship` and the command, in many combinations.
#![cfg_attr(not(feature = "cli"), allow(dead_code))]

mod adapters;
#[cfg(feature = "tokio")]
pub mod asynchronous;
pub mod batch;
#[doc(hidden)]
pub mod binding;
mod cancel;
pub mod checkpoint;
#[cfg(feature = "cli")]
#[doc(hidden)]
#[allow(rustdoc::invalid_html_tags, reason = "these comments are the command's help text")]
pub mod cli;
mod client;
#[cfg(feature = "copy")]
pub mod copy;
mod event;
#[cfg(feature = "flink")]
#[doc(hidden)]
pub mod flink;
#[cfg(any(feature = "cli", feature = "ship"))]
mod input;
mod interrupt;
mod location;
mod log;
mod pulse;
mod quantity;
#[cfg(feature = "ship")]
pub mod repair;
mod runtime;
mod sealing;
#[cfg(feature = "ship")]
pub mod ship;
pub mod sink;
mod stream;

#[cfg(feature = "s3")]
pub use adapters::s3;
pub use adapters::{local::LocalStore, memory::MemoryStore};
pub use cancel::Cancel;
pub use client::Onceward;
pub use event::{Detail, Event, Level, Watch};
pub use interrupt::interruptible;
pub use location::{StoreOptions, Stores};
pub use onceward_core::format::{Handle, RECEIPTS_DIRECTORY, STAGING_DIRECTORY};
pub use onceward_core::stream::{Options, Outcome};
pub use onceward_core::{Code, Error, Kind, Result, limits, store};
pub use runtime::Runtime;
#[cfg(feature = "component")]
pub use runtime::component::embed;
#[cfg(feature = "flink")]
#[doc(hidden)]
pub use runtime::component::seatunnel;
pub use sealing::seal_all;
pub use stream::{Sealed, Stream};

use location::Location;

/// What `status`, `verify`, `gc` and `doctor` take and return.
pub mod report {
    pub use onceward_core::inspect::{Query, Status, StreamStatus, parse_lineage};
    pub use onceward_core::report::{
        BlobHealth, ByteRange, Check, CheckpointHealth, Diagnosis, Engine, Finding, GcEntry,
        GcReport, Grade, HandleSummary, Impact, JobHealth, Outlook, RangeState, SnapshotHealth,
        Stateless, StoreHealth, StreamHealth, Verdict, Verification,
    };
}

/// A store that threads can share.
pub type SharedStore = std::sync::Arc<dyn store::Store + Send + Sync>;

/// Locks a mutex whose data stays sound whatever a panicking holder was doing.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Says what no result of a call can. A closed standard error must not stop the work.
fn warn(message: &str) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(format!("onceward: {message}\n").as_bytes());
}

/// The time since 1970.
fn now() -> std::time::Duration {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn no_thread(cause: &dyn std::fmt::Display) -> Error {
    let cause = format!("no thread could be started ({cause}); see the limits of this process");
    Error::new(Code::StoreFailed, "").with_cause(&cause)
}
