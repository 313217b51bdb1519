//! The entry point: the core, at work on one store.

use crate::location::{Outside, is_address};
use crate::report::{Check, Diagnosis, GcReport, Query, Status, Verification};
use crate::runtime::Core;
use crate::store::Store;
use crate::{Code, Handle, Options, Outcome, Result, Runtime, SharedStore, Stream};
use onceward_core::Side;
use onceward_core::stream::Resumable;
use std::sync::Arc;

/// So many handles fit the component's memory at once.
const GROUP: usize = 10_000;

/// A client: it works on one store, and names everything from that store's root. It is cheap to clone,
/// and safe to share.
///
/// A file is [opened](Self::open), written, and [committed](Stream::commit). To survive a crash in
/// between, keep the handle that [`Stream::persist`] gives, and pass it to [`recover`](Self::recover).
#[derive(Clone)]
pub struct Onceward {
    store: SharedStore,
    pub(crate) core: Arc<dyn Core>,
    outside: Option<Arc<Outside>>,
}

impl Onceward {
    /// Works on `store`, with the default [`Runtime`].
    pub fn new(store: impl Store + Send + Sync + 'static) -> Self {
        Self::with_runtime(Arc::new(store), &Runtime::default())
    }

    /// Works on a store that the caller keeps too, with the runtime of their choice.
    ///
    /// ```
    /// use onceward::{MemoryStore, Onceward, Options, Runtime};
    ///
    /// let store = std::sync::Arc::new(MemoryStore::new());
    /// let once = Onceward::with_runtime(store.clone(), &Runtime::native());
    /// once.open("empty", &Options::new())?.commit()?;
    /// assert_eq!(store.get("empty"), Some(vec![]));
    /// # Ok::<(), onceward::Error>(())
    /// ```
    pub fn with_runtime(store: SharedStore, runtime: &Runtime) -> Self {
        Self { core: runtime.start(store.clone()), store, outside: None }
    }

    pub(crate) fn with_outside(self, outside: Outside) -> Self {
        Self { outside: Some(outside.into()), ..self }
    }

    /// The store.
    pub fn store(&self) -> &SharedStore {
        &self.store
    }

    /// Starts a new stream to `target`, a name below the store's root, such as `day=1/report.csv`.
    /// Whether another file has that name is judged at the commit.
    ///
    /// # Errors
    /// - [`BadName`](Code::BadName): the name is absolute, or has an empty, `.` or `..` part.
    /// - [`TargetNotFile`](Code::TargetNotFile): a directory or a link has the name.
    /// - [`Unconditional`](Code::Unconditional): the bucket cannot keep two writers apart.
    pub fn open(&self, target: &str, options: &Options) -> Result<Stream> {
        let core = self.locate(self.core.open(target, options))?;
        Ok(Stream::new(self.clone(), core, 0, options))
    }

    /// Checks the bytes that `handle` covers, and continues after them. It changes no stored byte,
    /// so it can be repeated, from this handle or an older one.
    ///
    /// # Errors
    /// - [`Published`](Code::Published): the stream has been committed, so there is nothing to resume.
    /// - [`Sealed`](Code::Sealed): the handle can only be [committed](Self::commit).
    /// - [`Damaged`](crate::Kind::Damaged): the staged bytes are cut, changed or missing. An older handle may work.
    /// - [`WrongStore`](Code::WrongStore): the handle is of a disk and this is a bucket, or the reverse.
    pub fn recover(&self, handle: &Handle, options: &Options) -> Result<Stream> {
        let core = self.locate(self.core.recover(handle, options))?;
        let position = options.resume_at.unwrap_or(handle.length());
        crate::log::recovery(&self.location_of(handle.target()), position);
        Ok(Stream::new(self.clone(), core, position, options))
    }

    /// Publishes the bytes that `handle` covers. It can be repeated after any failure or crash: a
    /// receipt says that the file was published, also once a consumer has taken it.
    ///
    /// # Errors
    /// - [`Conflict`](crate::Kind::Conflict): another file has the name. The staged bytes stay.
    /// - [`Damaged`](crate::Kind::Damaged): the staged bytes are cut or changed. Nothing is published.
    /// - [`Published`](Code::Published): the stream was committed from a handle with other bytes.
    /// - [`Indeterminate`](crate::Kind::Indeterminate): the bytes are gone, and nothing shows whether they were published.
    pub fn commit(&self, handle: &Handle) -> Result<Outcome> {
        self.locate(self.core.commit(handle))
    }

    /// As [`commit`](Self::commit) for each handle, with one result for each. On a disk the files
    /// share their directory syncs. They still appear one by one.
    ///
    /// ```
    /// # use onceward::{MemoryStore, Onceward, Options};
    /// # let once = Onceward::new(MemoryStore::new());
    /// let streams = ["a", "b"].into_iter().map(|name| {
    ///     let mut stream = once.open(name, &Options::new())?;
    ///     stream.append(b"small").map(|()| stream)
    /// });
    /// let sealed = onceward::seal_all(streams).into_iter().collect::<Result<Vec<_>, _>>()?;
    /// for outcome in once.commit_all(sealed.iter().map(onceward::Sealed::handle)) {
    ///     assert_eq!(outcome?, onceward::Outcome::Published);
    /// }
    /// # Ok::<(), onceward::Error>(())
    /// ```
    #[must_use = "each file may have failed"]
    pub fn commit_all<'a>(
        &self,
        handles: impl IntoIterator<Item = &'a Handle>,
    ) -> Vec<Result<Outcome>> {
        let handles: Vec<_> = handles.into_iter().cloned().collect();
        let commit = |group: &[Handle]| {
            self.core.commit_all(group).unwrap_or_else(|error| vec![Err(error); group.len()])
        };
        handles.chunks(GROUP).flat_map(commit).map(|result| self.locate(result)).collect()
    }

    /// Deletes everything that the handle's stream has staged. A published target stays.
    pub fn discard(&self, handle: &Handle) -> Result<()> {
        self.locate(self.core.discard(handle))
    }

    /// Checks every byte that `handle` covers, and writes nothing.
    ///
    /// # Errors
    /// [`Damaged`](crate::Kind::Damaged) if any is cut, changed or missing, as they all are once it is published.
    pub fn verify_handle(&self, handle: &Handle) -> Result<()> {
        self.locate(self.core.verify_handle(handle))
    }

    /// Makes durable a file that someone else wrote, before it is counted as published.
    pub(crate) fn adopt(&self, name: &str) -> Result<()> {
        self.locate(self.core.adopt(name))
    }

    /// The unfinished streams to `target` that keep resume records. `staging` is empty for the default.
    pub(crate) fn resumable(&self, target: &str, staging: &str) -> Result<Vec<Resumable>> {
        self.locate(self.core.resumable(target, staging))
    }

    /// What is durable, pending and published.
    pub fn status(&self, query: &Query) -> Result<Status> {
        self.locate(self.core.status(query))
    }

    /// Checks all that is stored at a location, and writes nothing. That includes the checkpoints of Flink
    /// and SeaTunnel. A client from [`Stores`](crate::Stores) follows Flink's to files beyond its root.
    ///
    /// # Errors
    /// [`NotFound`](Code::NotFound) if nothing is there. Damage is no error, but a finding in the report.
    pub fn verify(&self, query: &Query) -> Result<Verification> {
        let verify = |query: &Query, other: &[_]| self.core.verify(query, other);
        self.locate_report(match &self.outside {
            Some(outside) => outside.follow(query, verify, |report| &report.unreached),
            None => verify(query, &[]),
        })
    }

    /// Deletes what is provably ours and dead, object by object.
    ///
    /// # Errors
    /// [`NotFound`](Code::NotFound) if no stream has the query's lineage. What cannot be deleted is no error,
    /// but one of the report's `failures`.
    pub fn gc(&self, query: &Query) -> Result<GcReport> {
        let gc = |query: &Query, other: &[_]| self.core.gc(query, other);
        let report = self.locate_report(match &self.outside {
            Some(outside) => outside
                .follow(query, gc, |report| if report.dry_run { &report.unreached } else { &[] }),
            None => gc(query, &[]),
        })?;
        crate::log::failed_cleanups(&report.failures);
        Ok(report)
    }

    /// Tries what the guarantees need of the store, in a directory, and leaves nothing behind.
    pub fn doctor(&self, query: &Query) -> Result<Diagnosis> {
        let mut diagnosis = self.locate(self.core.doctor(query))?;
        let disk = self.store.as_append();
        if let Some(kind) = disk.and_then(|disk| disk.shared_filesystem(&query.location)) {
            diagnosis.checks.push(Check::of_shared_filesystem(kind));
        }
        Ok(diagnosis)
    }

    /// Tries every rule that an adapter must keep, in a new directory below `directory`, which it
    /// then removes. It is for the tests of an adapter; [`doctor`](Self::doctor) is for its users.
    ///
    /// ```
    /// # use onceward::{MemoryStore, Onceward};
    /// Onceward::new(MemoryStore::new()).conformance("")?.assert_sound();
    /// # Ok::<(), onceward::Error>(())
    /// ```
    pub fn conformance(&self, directory: &str) -> Result<Diagnosis> {
        self.locate(self.core.conformance(&Query::new(directory)))
    }

    /// The full path or URL of a name in the store, for messages.
    pub(crate) fn location_of(&self, name: &str) -> String {
        crate::location::join(self.store.location(), name)
    }

    /// Gives an error the full location of its object.
    pub(crate) fn locate<T>(&self, result: Result<T>) -> Result<T> {
        crate::location::locate(self.store.location(), result)
    }

    /// The same, unless it is of one of Flink's files beyond the root, which has that already.
    fn locate_report<T>(&self, result: Result<T>) -> Result<T> {
        match &result {
            Err(error) if error.code() != Code::BadName && is_address(error.object()) => result,
            _ => self.locate(result),
        }
    }

    /// The same, for a call that was given the store of `other` too.
    pub(crate) fn locate_across<T>(&self, other: &Self, result: Result<T>) -> Result<T> {
        match &result {
            Err(error) if error.side() == Side::Other => other.locate(result),
            _ => self.locate(result),
        }
    }
}

impl std::fmt::Debug for Onceward {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Onceward").field(&self.store.location()).finish()
    }
}
