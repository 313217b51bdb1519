//! The async API, for Tokio. Its futures are `Send` and safe to cancel.
//!
//! Work that has started runs to its end on Tokio's blocking threads, whether or not its future is
//! still there. So a cancelled `commit` publishes the whole file or nothing, and can be repeated.
//!
//! ```
//! use onceward::{MemoryStore, Onceward, Options, Outcome};
//!
//! # tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
//! let once = Onceward::new(MemoryStore::new()).into_async();
//! let mut stream = once.open("events.jsonl", &Options::new()).await?;
//! stream.append(b"{}\n").await?;
//! let handle = stream.seal().await?;
//! assert_eq!(once.commit(&handle).await?, Outcome::Published);
//! # Ok::<(), onceward::Error>(()) })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use crate::{Code, Error, Handle, Onceward, Options, Outcome, Result, Stream, lock};
use std::future::poll_fn;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use tokio::task::{JoinError, JoinHandle};

/// Writes are gathered to this size before a blocking thread takes them.
const BATCH: usize = 1 << 20;

/// Tokio has only a panic to say that it can start no thread. `work` is then dropped, and never runs.
fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<JoinHandle<T>> {
    let runtime = tokio::runtime::Handle::current();
    catch_unwind(AssertUnwindSafe(|| runtime.spawn_blocking(work)))
        .map_err(|_| crate::no_thread(&io::Error::other("the Tokio runtime has none to spare")))
}

fn joined<T>(result: Result<Result<T>, JoinError>) -> Result<T> {
    result.unwrap_or_else(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => Err(Error::new(Code::Interrupted, "").with_cause("the runtime is shutting down")),
    })
}

/// [`Onceward`], with async methods.
#[derive(Clone, Debug)]
pub struct AsyncOnceward(Onceward);

impl Onceward {
    /// The same store, behind the async API.
    pub fn into_async(self) -> AsyncOnceward {
        AsyncOnceward(self)
    }
}

impl AsyncOnceward {
    /// Runs any blocking calls, such as `status` or `gc`, off the runtime's threads.
    pub async fn run<T: Send + 'static>(
        &self,
        calls: impl FnOnce(&Onceward) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let once = self.0.clone();
        joined(spawn(move || calls(&once))?.await)
    }

    /// See [`Onceward::open`].
    pub async fn open(&self, target: &str, options: &Options) -> Result<AsyncStream> {
        let (target, options) = (target.to_owned(), options.clone());
        self.run(move |once| once.open(&target, &options)).await.map(Into::into)
    }

    /// See [`Onceward::recover`].
    pub async fn recover(&self, handle: &Handle, options: &Options) -> Result<AsyncStream> {
        let (handle, options) = (handle.clone(), options.clone());
        self.run(move |once| once.recover(&handle, &options)).await.map(Into::into)
    }

    /// See [`Onceward::commit`].
    pub async fn commit(&self, handle: &Handle) -> Result<Outcome> {
        let handle = handle.clone();
        self.run(move |once| once.commit(&handle)).await
    }

    /// See [`Onceward::discard`].
    pub async fn discard(&self, handle: &Handle) -> Result<()> {
        let handle = handle.clone();
        self.run(move |once| once.discard(&handle)).await
    }
}

/// A [`Stream`] with async methods, and a [`tokio::io::AsyncWrite`]. Its `shutdown` only flushes.
#[derive(Debug)]
pub struct AsyncStream {
    stream: Arc<Mutex<Option<Stream>>>,
    gathered: Vec<u8>,
    position: u64,
    /// The one call under way. It outlives a cancelled future, and the next call waits for it.
    running: Option<JoinHandle<Result<()>>>,
    failure: Option<Error>,
}

impl From<Stream> for AsyncStream {
    fn from(stream: Stream) -> Self {
        let position = stream.position();
        Self {
            stream: Arc::new(Mutex::new(Some(stream))),
            gathered: Vec::new(),
            position,
            running: None,
            failure: None,
        }
    }
}

impl AsyncStream {
    /// How many bytes the stream has taken, durable or not.
    pub const fn position(&self) -> u64 {
        self.position
    }

    /// Takes all of `bytes`, or none of them if it is cancelled. A failure may show only at a later call.
    pub async fn append(&mut self, bytes: &[u8]) -> Result<()> {
        poll_fn(|context| self.poll_append(context, bytes)).await
    }

    /// See [`Stream::persist`]. After a cancelled one the stream goes on as if it had not been called.
    pub async fn persist(&mut self) -> Result<Handle> {
        self.call(|stream| stream.as_mut().map(Stream::persist)).await
    }

    /// See [`Stream::seal`]. [`AsyncOnceward::commit`] publishes the handle.
    pub async fn seal(mut self) -> Result<Handle> {
        self.call(|stream| stream.take().map(|stream| Ok(stream.seal()?.handle().clone()))).await
    }

    /// See [`Stream::commit`].
    pub async fn commit(mut self) -> Result<Outcome> {
        self.call(|stream| stream.take().map(Stream::commit)).await
    }

    /// See [`Stream::discard`].
    pub async fn discard(mut self) -> Result<()> {
        let _ = poll_fn(|context| self.poll_idle(context)).await;
        joined(spawn(move || lock(&self.stream).take().map_or(Ok(()), Stream::discard))?.await)
    }

    async fn call<T: Send + 'static>(
        &mut self,
        call: fn(&mut Option<Stream>) -> Option<Result<T>>,
    ) -> Result<T> {
        poll_fn(|context| self.poll_idle(context)).await?;
        let (sender, receiver) = tokio::sync::oneshot::channel();
        self.start(move |stream| drop(call(stream).map(|result| sender.send(result))));
        poll_fn(|context| self.poll_idle(context)).await?;
        receiver.await.unwrap_or_else(|_| Err(Error::new(Code::Poisoned, "")))
    }

    /// Hands the gathered bytes to a blocking thread, which runs `then` after them.
    fn start(&mut self, then: impl FnOnce(&mut Option<Stream>) + Send + 'static) {
        let (stream, bytes) = (self.stream.clone(), std::mem::take(&mut self.gathered));
        let started = spawn(move || {
            let mut stream = lock(&stream);
            stream.as_mut().map_or(Ok(()), |stream| stream.append(&bytes))?;
            then(&mut stream);
            Ok(())
        });
        match started {
            Ok(running) => self.running = Some(running),
            // The bytes are gone, so none may follow them.
            Err(error) => self.failure = Some(error),
        }
    }

    fn poll_idle(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        if let Some(running) = &mut self.running {
            let result = ready!(Pin::new(running).poll(context));
            self.running = None;
            self.failure = joined(result).err();
        }
        Poll::Ready(self.failure.clone().map_or(Ok(()), Err))
    }

    fn poll_append(&mut self, context: &mut Context<'_>, bytes: &[u8]) -> Poll<Result<()>> {
        if self.gathered.len() >= BATCH || self.failure.is_some() {
            ready!(self.poll_idle(context))?;
            self.start(|_| ());
        }
        self.gathered.extend_from_slice(bytes);
        self.position += bytes.len() as u64;
        Poll::Ready(Ok(()))
    }
}

impl tokio::io::AsyncWrite for AsyncStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let bytes = &bytes[..bytes.len().min(BATCH)];
        self.poll_append(context, bytes).map(|taken| Ok(taken.map(|()| bytes.len())?))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_idle(context))?;
        if !self.gathered.is_empty() {
            self.start(|_| ());
        }
        self.poll_idle(context).map_err(Into::into)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}
