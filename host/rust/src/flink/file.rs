//! One of Flink's open files.

use super::advice::Failure;
use super::gathering::Gathering;
use super::roots::Root;
use crate::runtime::component::flink::Stream;
use crate::{Code, Error, Handle, Result, interrupt};
use onceward_core::flink::Recoverable;
use std::time::Duration;

/// Writes are cut to this size, which is all that an open file adds to a shared instance.
const BLOCK: usize = 64 << 10;

/// Flink kills a process whose task is slow to end, so a store that does not answer keeps the litter.
const TIME_TO_DISCARD: Duration = Duration::from_secs(2);

enum Sink {
    Disk(Stream),
    Bucket(Gathering),
}

/// A file being written. Dropping it publishes nothing. It deletes the file's bytes if no checkpoint can
/// name them.
pub struct File {
    root: Root,
    location: String,
    sink: Sink,
    start: u64,
    /// Whether a recoverable of it has been given out, or it has been published.
    is_needed: bool,
    /// A failed write, which leaves a hole: nothing after it may seem to succeed.
    failure: Option<Box<Error>>,
}

impl File {
    pub(super) fn new(root: Root, location: &str, stream: Stream, is_needed: bool) -> Result<Self> {
        let start = stream.position()?;
        let sink = match root.store.as_append() {
            Some(_) => Sink::Disk(stream),
            None => Sink::Bucket(Gathering::new(root.store.clone(), root.locate(stream.park())?)),
        };
        Ok(Self { root, location: location.into(), sink, start, is_needed, failure: None })
    }

    /// How many bytes it held when it was opened or recovered.
    pub const fn start(&self) -> u64 {
        self.start
    }

    /// Adds bytes, which are not durable yet.
    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        let written = self.call(|sink| {
            bytes.chunks(BLOCK).try_for_each(|block| match sink {
                Sink::Disk(stream) => stream.write(block),
                Sink::Bucket(gathering) => gathering.write(block),
            })
        });
        written.inspect_err(|failure| _ = self.failure.get_or_insert_with(|| failure.error.clone()))
    }

    /// Makes everything written durable.
    pub fn persist(&mut self) -> Result<Recoverable, Failure> {
        let handle = self.call(|sink| match sink {
            Sink::Disk(stream) => stream.persist(),
            Sink::Bucket(gathering) => gathering.persist(),
        })?;
        Ok(self.give_out(handle))
    }

    /// Persists and ends the file, without publishing it.
    pub fn seal(mut self) -> Result<Recoverable, Failure> {
        let handle = self.call(|sink| match sink {
            Sink::Disk(stream) => stream.seal(),
            Sink::Bucket(gathering) => gathering.seal(),
        })?;
        Ok(self.give_out(handle))
    }

    /// Publishes a file that no checkpoint names, as `_metadata` is.
    pub fn commit(mut self) -> Result<(), Failure> {
        self.call(|sink| match sink {
            Sink::Disk(stream) => stream.commit(),
            Sink::Bucket(gathering) => gathering.commit(),
        })?;
        self.is_needed = true;
        Ok(())
    }

    fn give_out(&mut self, handle: Handle) -> Recoverable {
        self.is_needed = true;
        Recoverable { root: self.root.location.clone(), handle }
    }

    fn call<T>(&self, call: impl FnOnce(&Sink) -> Result<T>) -> Result<T, Failure> {
        let result = match &self.failure {
            Some(failure) => {
                let cause = failure.message().to_string();
                Err(Error::new(Code::Poisoned, &self.location).with_cause(&cause))
            }
            None => self.root.locate(call(&self.sink)),
        };
        result.map_err(|error| Failure::of_open_file(error, &self.location))
    }
}

impl Drop for File {
    fn drop(&mut self) {
        if self.is_needed {
            return;
        }
        let discarded = interrupt::within(TIME_TO_DISCARD, || match &self.sink {
            Sink::Disk(stream) => stream.discard(),
            Sink::Bucket(gathering) => gathering.discard(),
        });
        if let Err(error) = discarded {
            let location = &self.location;
            tracing::warn!(
                "{location:?} was given up, and its staged bytes stay: {}",
                error.message()
            );
        }
    }
}
