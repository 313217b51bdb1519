//! A stream whose state is a value, for a language whose objects cannot change their type.

use super::invalid;
use crate::sink::{Sink, WholeFile};
use crate::{Handle, Outcome, Result, Sealed, Stream};

/// A stream in any of its states.
#[derive(Debug)]
pub enum StreamState {
    /// It takes bytes.
    Writing(Stream),
    /// A sink's file, which the sink seals.
    InSink(WholeFile),
    /// One that was given up. Until the sink drops it, the watermark cannot pass it.
    GivenUp(WholeFile),
    /// It is durable, and takes no more bytes.
    Sealed(Sealed),
    /// An interrupt may have hidden that from the caller.
    Committed,
    /// It was discarded or abandoned, or its sealing failed.
    Ended,
}

impl StreamState {
    /// The stream, while it takes bytes.
    pub fn stream(&mut self) -> Result<&mut Stream> {
        match self {
            Self::Writing(stream) => Ok(stream),
            Self::InSink(file) => Ok(file.stream()),
            Self::Ended => Err(invalid("the file has ended")),
            _ => Err(invalid("the file is closed")),
        }
    }

    /// Adds the bytes if that cannot block. `None` if it might.
    pub fn try_append(&mut self, bytes: &[u8]) -> Option<Result<()>> {
        let stream = self.stream().ok()?;
        stream.gathers(bytes.len()).then(|| stream.append(bytes))
    }

    /// Whether a checkpoint or a batch publishes it, so that it refuses to commit.
    pub const fn is_owned(&self) -> bool {
        match self {
            Self::Writing(stream) => stream.is_owned,
            Self::Sealed(sealed) => sealed.is_owned,
            Self::InSink(_) | Self::GivenUp(_) => true,
            Self::Committed | Self::Ended => false,
        }
    }

    /// Makes everything written durable. A sealed stream gives its handle again.
    pub fn persist(&mut self) -> Result<Handle> {
        match self {
            Self::Sealed(sealed) => Ok(sealed.handle().clone()),
            state => state.stream()?.persist(),
        }
    }

    /// A failure ends the stream.
    pub fn seal(&mut self) -> Result<()> {
        *self = match self.take() {
            Self::Writing(stream) => Self::Sealed(stream.seal()?),
            other => other,
        };
        Ok(())
    }

    /// Seals it, and gives the handle. A sink's file is refused, since the sink seals that.
    pub fn seal_for_handle(&mut self) -> Result<Handle> {
        if let Self::InSink(_) = self {
            return Err(invalid("a sink's file is not sealed, but added to the sink"));
        }
        self.seal()?;
        self.persist()
    }

    /// Gives a sink's file to that sink. Any other stream is refused, and stays as it is.
    pub fn add_to(&mut self, sink: &mut Sink) -> Result<()> {
        match self.take() {
            Self::InSink(file) if sink.has_begun(&file) => sink.add_file(file),
            other => {
                *self = other;
                Err(invalid("the stream is no open file of this sink"))
            }
        }
    }

    /// After a failure it can be called again.
    pub fn commit(&mut self) -> Result<Outcome> {
        let outcome = match self {
            Self::Sealed(sealed) => sealed.commit()?,
            Self::Committed => Outcome::AlreadyPublished,
            _ => self.stream()?.try_commit()?,
        };
        *self = Self::Committed;
        Ok(outcome)
    }

    /// Deletes what it has staged.
    pub fn discard(&mut self) -> Result<()> {
        match self.give_up() {
            Self::Writing(stream) => stream.discard(),
            Self::Sealed(sealed) => sealed.discard(),
            _ => Ok(()),
        }
    }

    /// Lets go of it as a crash would.
    pub fn abandon(&mut self) {
        self.give_up();
    }

    /// Ends it, and gives what it was.
    pub const fn take(&mut self) -> Self {
        std::mem::replace(self, Self::Ended)
    }

    fn give_up(&mut self) -> Self {
        match self.take() {
            Self::InSink(file) | Self::GivenUp(file) => {
                *self = Self::GivenUp(file);
                Self::Ended
            }
            other => other,
        }
    }
}
