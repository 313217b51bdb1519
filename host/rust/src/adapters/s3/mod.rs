//! Amazon S3, and servers that speak its protocol.
//!
//! ```no_run
//! use onceward::{Onceward, Options, s3::{S3Options, S3Store}};
//!
//! let once = Onceward::new(S3Store::new("my-bucket", "exports", S3Options::default())?);
//! let mut stream = once.open("day.csv", &Options::new())?;
//! stream.append(b"id,total\n")?;
//! stream.commit()?;
//! # Ok::<(), onceward::Error>(())
//! ```

mod advice;
mod calls;
mod client;
mod connection;
mod failure;
mod labels;
mod listing;
mod objects;
mod options;
mod outage;
mod pace;
mod retry;
mod store;
mod uploads;

pub use aws_sdk_s3::Client;
pub(crate) use labels::Labels;
pub use options::{Credentials, S3Options};

use crate::store::{Fault, Pending, StoreError, StoreResult};
use crate::{Code, Error, Result, interrupt};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock, mpsc};
use tokio::runtime::Runtime;

const MAX_KEY: usize = 1024;
const INTERRUPT_POLL: std::time::Duration = std::time::Duration::from_millis(50);

/// Keeps objects below a prefix of a bucket.
///
/// Its calls block, and are safe to make inside an async runtime: requests run on threads of its own.
pub struct S3Store {
    bucket: Arc<Bucket>,
    threads: Arc<Threads>,
    location: String,
    proven: Arc<AtomicBool>,
    /// Empty, or ending in a slash. It follows the bucket's prefix.
    directory: String,
    /// What the files that it publishes are stored with.
    labels: Option<Arc<Labels>>,
    /// See [`publishing_once`](Self::publishing_once).
    publishes_once: bool,
}

/// What every request needs.
struct Bucket {
    given: Client,
    /// The same in the bucket's own region, once the server has named another.
    redirected: OnceLock<Client>,
    /// Whether the server takes a write's `If-Match` only without quotes, once one has shown it.
    wants_bare_tags: OnceLock<bool>,
    name: String,
    /// Empty, or ending in a slash.
    prefix: String,
    options: S3Options,
    checksums: bool,
    policy: retry::Policy,
    throttle: Arc<pace::Throttle>,
    checked: tokio::sync::OnceCell<()>,
    at_once: u32,
    /// One permit for each of the core's started calls that may be under way together.
    turns: tokio::sync::Semaphore,
}

impl S3Store {
    /// A store below `prefix`, which may be empty. It sends no request yet.
    pub fn new(bucket: &str, prefix: &str, options: S3Options) -> Result<Self> {
        let threads = Threads::start()?;
        let loading = client::from_environment(options.clone());
        let loaded = threads.spawn(async { Ok(loading.await) })();
        let (client, endpoint) = loaded.map_err(|error| error.at(""))??;
        Self::assemble(threads, &client, endpoint.as_deref(), (bucket, prefix), options)
    }

    /// A store on the caller's own client, whose endpoint, credentials and TLS it keeps.
    ///
    /// The client's open connections belong to the caller's runtime, so from inside that runtime
    /// use the async API: a blocking call could starve them until they time out.
    pub fn with_client(
        client: &Client,
        bucket: &str,
        prefix: &str,
        options: S3Options,
    ) -> Result<Self> {
        Self::assemble(Threads::start()?, client, None, (bucket, prefix), options)
    }

    fn assemble(
        threads: Threads,
        client: &Client,
        endpoint: Option<&str>,
        (name, prefix): (&str, &str),
        options: S3Options,
    ) -> Result<Self> {
        let prefix = prefix.strip_suffix('/').unwrap_or(prefix);
        let location = format!("s3://{name}/{prefix}");
        let bad = |cause| Err(Error::new(Code::BadArgument, &location).with_cause(cause));
        if name.is_empty()
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
        {
            return bad("a bucket's name has only letters, digits, dots and dashes");
        }
        if !prefix.is_empty() {
            onceward_core::format::check_name(prefix)
                .map_err(|error| error.with_object(&location))?;
        }
        options.check().map_err(|error| error.with_object(&location))?;
        let (client, checksums) = client::tamed(client);
        let at_once = options.requests_at_once();
        let bucket = Bucket {
            at_once,
            turns: tokio::sync::Semaphore::new(at_once as usize),
            given: client,
            redirected: OnceLock::new(),
            wants_bare_tags: OnceLock::new(),
            checksums,
            name: name.into(),
            prefix: if prefix.is_empty() { String::new() } else { format!("{prefix}/") },
            policy: retry::Policy::new(options.retry_for, options.stall_timeout, endpoint),
            throttle: pace::Throttle::new(options.bandwidth),
            checked: tokio::sync::OnceCell::new(),
            options,
        };
        Ok(Self {
            bucket: Arc::new(bucket),
            threads: Arc::new(threads),
            location,
            proven: Arc::default(),
            directory: String::new(),
            labels: None,
            publishes_once: false,
        })
    }

    /// The store whose root is this directory. It shares the threads, the connections and the probe.
    #[cfg(feature = "flink")]
    pub(crate) fn below(&self, directory: &str) -> Self {
        let slash = if directory.is_empty() { "" } else { "/" };
        Self {
            location: crate::location::join(&self.location, directory),
            directory: [&self.directory, directory, slash].concat(),
            ..self.with_labels(None)
        }
    }

    /// The same store, which publishes its files with these labels.
    #[cfg(any(feature = "copy", feature = "flink"))]
    pub(crate) fn with_labels(&self, labels: Option<Labels>) -> Self {
        Self {
            bucket: self.bucket.clone(),
            threads: self.threads.clone(),
            location: self.location.clone(),
            proven: self.proven.clone(),
            directory: self.directory.clone(),
            labels: labels.map(Arc::new),
            publishes_once: self.publishes_once,
        }
    }

    /// The same store, which does not repeat a publishing put that got no answer. A consumer may have
    /// taken the file by then, and it would appear again.
    #[cfg(feature = "cli")]
    pub(crate) fn publishing_once(&self) -> Self {
        Self { publishes_once: true, ..self.with_labels(None) }
    }

    pub(crate) fn link(&self) -> outage::Link {
        self.bucket.policy.outages.link()
    }

    fn key(&self, name: &str) -> String {
        [self.bucket.prefix.as_str(), &self.directory, name].concat()
    }

    /// Starts a request for the key of `name`, once the bucket is known to be there.
    fn start<T: Send + 'static, F>(
        &self,
        name: &str,
        request: impl FnOnce(Arc<Bucket>, String) -> F,
    ) -> Pending<T>
    where
        F: Future<Output = StoreResult<T>> + Send + 'static,
    {
        self.spawn(name, |bucket, key| {
            let request = request(bucket.clone(), key);
            async move {
                bucket.require_checked().await?;
                request.await
            }
        })
    }

    /// The same for a request that only reads. The first goes beside the check, and counts if that passes.
    fn start_read<T: Send + 'static, F>(
        &self,
        name: &str,
        request: impl Fn(Arc<Bucket>, String) -> F + Send + 'static,
    ) -> Pending<T>
    where
        F: Future<Output = StoreResult<T>> + Send + 'static,
    {
        self.spawn(name, async move |bucket, key| {
            if !bucket.checked.initialized() {
                let early = Box::pin(request(bucket.clone(), key.clone()));
                let ((), answer) =
                    tokio::try_join!(bucket.require_checked(), async { Ok(early.await) })?;
                // Before the check has passed, a garbled reply is not tried again.
                let is_garbled =
                    answer.as_ref().is_err_and(|error| error.fault() == Fault::Invalid);
                if bucket.redirected.get().is_none() && !is_garbled {
                    return answer;
                }
            }
            let request = Box::pin(request(bucket, key));
            request.await
        })
    }

    fn spawn<T: Send + 'static, F>(
        &self,
        name: &str,
        request: impl FnOnce(Arc<Bucket>, String) -> F,
    ) -> Pending<T>
    where
        F: Future<Output = StoreResult<T>> + Send + 'static,
    {
        let key = self.key(name);
        // A server or a proxy may resolve dots, and a component is not trusted to avoid them.
        if key.len() > MAX_KEY || name.split('/').any(|part| matches!(part, "." | "..")) {
            return Box::new(|| {
                Err(StoreError::new(
                    Fault::Invalid,
                    "a key has at most 1,024 bytes, and no `.` or `..` part",
                ))
            });
        }
        if let Err(interrupted) = interrupt::check(Fault::Transient) {
            return Box::new(|| Err(interrupted));
        }
        self.threads.spawn(request(self.bucket.clone(), key))
    }
}

impl Bucket {
    async fn require_checked(&self) -> StoreResult<()> {
        self.checked.get_or_try_init(|| Box::pin(self.check())).await?;
        self.policy.note_is_s3();
        Ok(())
    }

    fn client(&self) -> &Client {
        self.redirected.get().unwrap_or(&self.given)
    }
}

impl std::fmt::Debug for S3Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("S3Store").field(&self.location).finish()
    }
}

/// A runtime that is waited on through channels, which never panics inside another one.
struct Threads(Option<Runtime>);

struct AbortOnDrop(Option<tokio::task::JoinHandle<()>>);

/// A server that hangs up must not end a program that has left SIGPIPE as it is, as one in C does.
fn block_broken_pipes() {
    let mut signals = std::mem::MaybeUninit::uninit();
    // SAFETY: the first call fills the set, and the last changes only this thread's mask.
    unsafe {
        libc::sigemptyset(signals.as_mut_ptr());
        libc::sigaddset(signals.as_mut_ptr(), libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, signals.as_ptr(), std::ptr::null_mut());
    }
}

impl Threads {
    fn start() -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            // They look up the name of each new connection.
            .max_blocking_threads(8)
            .thread_name("onceward-s3")
            .on_thread_start(block_broken_pipes)
            .enable_all()
            .build();
        runtime.map(|runtime| Self(Some(runtime))).map_err(|error| crate::no_thread(&error))
    }

    fn spawn<T: Send + 'static>(
        &self,
        request: impl Future<Output = StoreResult<T>> + Send + 'static,
    ) -> Pending<T> {
        let (sender, receiver) = mpsc::sync_channel(1);
        let request = Box::pin(request);
        let task = AbortOnDrop(
            self.0
                .as_ref()
                .map(|runtime| runtime.spawn(async move { drop(sender.send(request.await)) })),
        );
        Box::new(move || {
            let _task = task;
            loop {
                match receiver.recv_timeout(INTERRUPT_POLL) {
                    Ok(answer) => return answer,
                    Err(mpsc::RecvTimeoutError::Timeout) => {
                        interrupt::check(Fault::OutcomeUnknown)?
                    }
                    Err(_) => {
                        return Err(StoreError::new(
                            Fault::OutcomeUnknown,
                            "the request was cut off",
                        ));
                    }
                }
            }
        })
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.iter().for_each(tokio::task::JoinHandle::abort);
    }
}
