//! A stream as a `std::io::Write`. Its states are types, so a write after sealing does not compile.

use crate::checkpoint::Admission;
use crate::runtime::CoreStream;
use crate::{Code, Error, Handle, Onceward, Options, Outcome, Result};
use onceward_core::stream::Ticket;
use std::sync::Arc;
use std::{fmt, io};

/// Small writes are gathered to this size, and large ones cut to it: few calls, and bytes that are
/// still in the processor's cache when they are checksummed.
pub(crate) const BLOCK: usize = 256 << 10;

/// A file being written. Nothing is durable before [`persist`](Self::persist), and nothing is
/// visible before [`commit`](Self::commit). Dropping it publishes nothing and deletes nothing.
///
/// An error from [`io::Write`] holds an [`Error`], which `downcast` gives back. `flush` only hands
/// the gathered bytes to the store.
pub struct Stream {
    client: Onceward,
    core: Box<dyn CoreStream>,
    gathered: Vec<u8>,
    position: u64,
    /// A failed write, which leaves a hole: nothing after it may seem to succeed.
    failure: Option<Error>,
    /// While it lives, the stream's job lists it as open.
    pub(crate) admission: Option<Arc<Admission>>,
    /// Whether a checkpoint or a batch publishes it.
    pub(crate) is_owned: bool,
}

impl Stream {
    pub(crate) fn new(
        client: Onceward,
        core: Box<dyn CoreStream>,
        position: u64,
        options: &Options,
    ) -> Self {
        Self {
            client,
            core,
            gathered: Vec::new(),
            position,
            failure: None,
            admission: None,
            is_owned: options.ticket.is_some(),
        }
    }

    /// How many bytes the stream holds, durable or not.
    pub const fn position(&self) -> u64 {
        self.position
    }

    /// Whether so many more bytes would only be gathered, so that adding them cannot block.
    pub(crate) const fn gathers(&self, length: usize) -> bool {
        length < BLOCK - self.gathered.len()
    }

    /// Adds all of `bytes`. They may only be gathered, so a failure of the store may show in a later call.
    ///
    /// # Errors
    /// After any, recover from the last handle: each later call is [`Poisoned`](Code::Poisoned).
    /// [`TooLarge`](Code::TooLarge) says that the bucket cannot take so many parts of this size.
    pub fn append(&mut self, mut bytes: &[u8]) -> Result<()> {
        self.check()?;
        let length = bytes.len() as u64;
        while self.gathered.len() + bytes.len() >= BLOCK {
            let (block, rest) = bytes.split_at(BLOCK - self.gathered.len());
            if self.gathered.is_empty() {
                self.pass_on(block)?;
            } else {
                self.gathered.extend_from_slice(block);
                self.drain()?;
            }
            bytes = rest;
        }
        self.gathered.extend_from_slice(bytes);
        self.position += length;
        Ok(())
    }

    /// Makes everything written durable, and returns the handle that resumes from here.
    ///
    /// # Errors
    /// After any, earlier handles still hold; recover from the last.
    /// - [`Poisoned`](Code::Poisoned): an earlier call has failed.
    /// - [`Fenced`](Code::Fenced): it is a job's stream, and another writer has taken the job over.
    pub fn persist(&mut self) -> Result<Handle> {
        self.drain()?;
        self.call(|core| core.persist())
    }

    /// Sets the note that the next resume record carries.
    pub(crate) fn set_note(&mut self, note: &[u8]) -> Result<()> {
        self.call(|core| core.set_note(note))
    }

    /// Persists and ends the stream, without publishing it.
    ///
    /// ```compile_fail,E0382
    /// # use onceward::{MemoryStore, Onceward, Options};
    /// let mut stream = Onceward::new(MemoryStore::new()).open("a", &Options::new())?;
    /// let sealed = stream.seal()?;
    /// stream.append(b"too late")?;
    /// # Ok::<(), onceward::Error>(())
    /// ```
    pub fn seal(mut self) -> Result<Sealed> {
        self.drain()?;
        let handle = self.call(|core| core.seal())?;
        Ok(Sealed {
            client: self.client,
            handle,
            is_owned: self.is_owned,
            _admission: self.admission,
        })
    }

    /// Seals and publishes. To be able to try again after a failure, [seal](Self::seal) it first.
    ///
    /// # Errors
    /// - Those of [`Onceward::commit`].
    /// - [`BadArgument`](Code::BadArgument): it is a job's, a sink's or a batch's file, which that publishes.
    pub fn commit(mut self) -> Result<Outcome> {
        self.try_commit()
    }

    /// As [`commit`](Self::commit), but it keeps the stream, so that it can be tried again.
    pub(crate) fn try_commit(&mut self) -> Result<Outcome> {
        self.drain()?;
        self.call(|core| core.commit())
    }

    /// Deletes everything that this stream has staged, in all its attempts.
    pub fn discard(mut self) -> Result<()> {
        self.call(|core| core.discard())
    }

    fn call<T>(&mut self, call: impl FnOnce(&mut dyn CoreStream) -> Result<T>) -> Result<T> {
        let result = self.client.locate(call(&mut *self.core));
        result.map_err(|error| match &self.admission {
            Some(admission) => admission.explain(error),
            None => error,
        })
    }

    fn check(&self) -> Result<()> {
        let Some(failure) = &self.failure else {
            return Ok(());
        };
        Err(Error::new(Code::Poisoned, failure.object()).with_cause(&failure.message().to_string()))
    }

    fn drain(&mut self) -> Result<()> {
        self.check()?;
        let mut gathered = std::mem::take(&mut self.gathered);
        if !gathered.is_empty() {
            self.pass_on(&gathered)?;
        }
        gathered.clear();
        self.gathered = gathered;
        Ok(())
    }

    fn pass_on(&mut self, bytes: &[u8]) -> Result<()> {
        self.call(|core| core.write(bytes)).inspect_err(|error| self.failure = Some(error.clone()))
    }
}

impl io::Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(self.drain()?)
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("position", &self.position).finish_non_exhaustive()
    }
}

/// A finished stream that is durable and not yet visible.
#[derive(Debug)]
#[must_use = "a sealed stream is not published until it is committed"]
pub struct Sealed {
    client: Onceward,
    handle: Handle,
    pub(crate) is_owned: bool,
    _admission: Option<Arc<Admission>>,
}

impl Sealed {
    /// The handle, which [`Onceward::commit`] publishes from any process.
    pub const fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Publishes the stream. It can be repeated after any failure.
    ///
    /// # Errors
    /// Those of [`Stream::commit`].
    pub fn commit(&self) -> Result<Outcome> {
        if self.is_owned {
            return self.client.locate(Err(Ticket::refuse_commit(self.handle.target())));
        }
        self.client.commit(&self.handle)
    }

    /// Deletes everything that the stream has staged.
    pub fn discard(self) -> Result<()> {
        self.client.discard(&self.handle)
    }
}
