//! A sink: records go in, rolled files come out, and no crash loses or repeats one.
//!
//! A checkpoint ties a source position to the handles of the open files and to the sealed ones, which
//! are published only once it is acknowledged. So the published files, in name order, are the input.
//!
//! The core has no clock: callers pass `now`, in milliseconds since 1970. It only decides when
//! files roll.

mod files;
mod ledger;
mod numbers;
pub(crate) mod options;
mod partition;
mod status;
pub(crate) mod strays;

pub use ledger::{LedgerItem, SourceRange, Span};
pub use options::{Pace, SinkOptions};
pub use partition::{DEFAULT_PARTITION, check_partition, partition_name};
pub(crate) use status::{Saved, status};
pub use status::{SinkStatus, read_ledger, read_status};

use crate::checkpoint::{
    self, Checkpoint, Directory, FileSummary, Job, JobOptions, OwnerKind, within,
};
use crate::format::Handle;
use crate::format::ledger::{Key, LedgerState, page_name};
use crate::format::sink::{SinkNames, SinkState};
use crate::report::Finding;
use crate::stream::{StoreRef, Ticket};
use crate::{Code, Error, Result, Seed, Side, limits};
use alloc::{collections::BTreeSet, format, string::String, vec::Vec};
use files::{Batch, Files, on_state};
use ledger::{Ledger, LedgerReader};
use serde::{Deserialize, Serialize};

/// After a rollback the numbers jump to a multiple of this, past all that were used before it.
const STRIDE: u64 = 1_000_000_000;

/// What has come of a sink's work since its last report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// The files that were published.
    pub published: Vec<FileSummary>,
    /// How many records they have, of those whose place in the source was given.
    #[doc(hidden)]
    pub published_records: u64,
    /// How many files are open.
    pub open: u64,
    /// Consumers may move or delete the files with this number or a lower one.
    pub watermark: u64,
    /// How many files were rolled early, because too many partitions were open.
    pub evicted: u64,
    /// What cleanup could not delete. The next checkpoint tries again.
    pub cleanup_failures: Vec<Finding>,
}

/// The one writer of a directory's files with one name. Opening it again fences this one.
///
/// A call that is refused for its arguments changes nothing. Any other failure ends the sink: open it
/// again, and go on from the position that it then gives.
pub struct Sink<S: StoreRef> {
    files: Files<S>,
    /// As last saved.
    state: SinkState,
    /// Until all the entries that it was opened with are read.
    unread: Option<LedgerReader>,
    cleanup_failures: Vec<Finding>,
    failure: Option<Error>,
}

impl<S: StoreRef + Clone> Sink<S> {
    /// Takes the sink in `directory` over, publishes what it left pending, and resumes its open files.
    ///
    /// Its state is in a dot-directory there, or below `elsewhere`, which may be in another store.
    pub fn open(
        store: S,
        directory: &str,
        elsewhere: Option<(S, &str)>,
        options: &SinkOptions,
        mut seed: Seed,
    ) -> Result<Self> {
        options.check(directory)?;
        Directory::new(store.store(), directory)?;
        let names = SinkNames(&options.name);
        let output = elsewhere.as_ref().map(|_| (store.clone(), directory.into()));
        let (state_store, home) = elsewhere.unwrap_or_else(|| (store.clone(), directory));
        let home = names.state(home);
        let home = Directory::new(state_store.store(), &home).map_err(on_state)?;
        strays::refuse(store.store(), directory, names, home)?;
        let job_options = JobOptions::new().assume_published(options.assume_published);
        let state_of = |latest: Option<Checkpoint>| match latest {
            Some(latest) => status::read_state(home, latest).map_err(on_state),
            None => Ok(SinkState { directory: directory.into(), ..SinkState::default() }),
        };
        // A request that is refused fences nobody.
        let accept = |latest: Option<&Checkpoint>| match state_of(latest.cloned()) {
            Ok(state) => {
                let counted = numbers::count_to_restore(&state, directory, options.restore);
                counted.map(drop).map_err(|error| error.on(Side::Own))
            }
            // A live sink has saved since, so its state is judged after the fence.
            Err(error) if error.code() == Code::Contended => Ok(()),
            Err(error) => Err(error),
        };
        let (job, latest) = Job::take_over_for(
            state_store.clone(),
            home.path,
            OwnerKind::Sink { output },
            &job_options,
            &accept,
            seed.fork(),
        )
        .map_err(on_state)?;
        let state = state_of(latest);
        let ledger = Ledger::new(state_store.clone(), seed.fork());
        let mut sink = Self {
            unread: None,
            files: Files::new(job, ledger, store, directory, options, seed),
            state: SinkState::default(),
            cleanup_failures: Vec::new(),
            failure: None,
        };
        sink.work(|sink| sink.resume(state?, directory))?;

        let Files { job, ledger, .. } = &sink.files;
        let unread = ledger.reader(job, &sink.state.committed.ledger, home.path);
        sink.unread = Some(unread.map_err(on_state)?);
        Ok(sink)
    }

    fn resume(&mut self, state: SinkState, directory: &str) -> Result<()> {
        self.state = state;
        let count = numbers::count_to_restore(&self.state, directory, self.files.options.restore)?;
        let undecided = !self.state.prepared.is_empty();
        let rewound = self.files.job.rewound();
        self.state.directory = directory.into();
        let files = self.state.commit(count);
        self.state.prepared.clear();
        let went_back = rewound > core::mem::replace(&mut self.state.rewound, rewound);
        let committed = &mut self.state.committed;
        if went_back {
            committed.next =
                committed.next.next_multiple_of(STRIDE).max(u64::from(rewound) * STRIDE) + 1;
        }
        self.files.resume(committed, went_back)?;
        if undecided { self.save(&files) } else { Ok(()) }
    }

    /// The position of the last committed checkpoint: the source goes on from there. `None` before the first.
    pub fn position(&self) -> Option<&[u8]> {
        self.state.committed.position.as_deref()
    }

    /// Some more of the ledger's entries as of that checkpoint, in the order of their keys; none once
    /// all are read. Read them before the next checkpoint, and trust none before the end.
    pub fn read_entries(&mut self) -> Result<Vec<(String, Vec<u8>)>> {
        self.check_sound()?;
        let Some(mut unread) = self.unread.take() else {
            return Err(Error::new(Code::BadArgument, &self.state.directory)
                .with_cause("a sink's entries are read before its first checkpoint"));
        };
        self.work(|sink| {
            let (mut entries, mut size) = (Vec::new(), 0);
            let store = sink.files.ledger.store().store();
            while size < limits::BUFFER
                && let Some(item) = unread.next(store).map_err(on_state)?
            {
                match item {
                    LedgerItem::Entry(key, value) => {
                        size += key.len() + value.len();
                        entries.push((key, value));
                    }
                    LedgerItem::Range(range) => {
                        let records = sink.files.records.entry(range.file).or_default();
                        *records = records.saturating_add(range.records);
                    }
                }
            }
            sink.unread = Some(unread);
            Ok(entries)
        })
    }

    /// Sets an entry of the ledger, or removes it. The next checkpoint saves that with its position,
    /// and writes no entry that has not changed.
    pub fn set_entry(&mut self, key: &str, value: Option<&[u8]>) -> Result<()> {
        let (size, directory) = (value.unwrap_or_default().len(), &self.state.directory);
        within(limits::ENTRY_KEY, key.len(), directory, "the entry's key is too long")?;
        within(limits::POSITION, size, directory, "the entry is too large")?;
        self.work(|sink| {
            let Files { job, ledger, .. } = &mut sink.files;
            ledger.set(job, Key::Entry(key.into()), value.map(Into::into)).map_err(on_state)
        })
    }

    /// How much a host may gather, and when it should checkpoint.
    pub fn pace(&self) -> Pace {
        self.files.options.pace()
    }

    /// Adds records to a partition, which is `""` or a directory such as `dt=2030-01-31`.
    ///
    /// `ends` says where in `bytes` each record ends, and files roll only there; with none, `bytes`
    /// is one record. Returns how many rolled files wait for a checkpoint.
    pub fn write(&mut self, partition: &str, bytes: &[u8], ends: &[u32], now: u64) -> Result<u32> {
        self.write_from(partition, bytes, ends, &[], now)
    }

    /// As [`write`](Self::write), and the ledger records which ranges of the source each file holds.
    pub fn write_from(
        &mut self,
        partition: &str,
        bytes: &[u8],
        ends: &[u32],
        spans: &[Span],
        now: u64,
    ) -> Result<u32> {
        self.write_batch(partition, Batch { bytes, ends, spans, records_each: 1 }, now)
    }

    /// As [`write_from`](Self::write_from), for `records` that cannot be parted, as when they are
    /// compressed together.
    pub fn write_frame(
        &mut self,
        partition: &str,
        bytes: &[u8],
        records: u32,
        spans: &[Span],
        now: u64,
    ) -> Result<u32> {
        self.write_batch(partition, Batch { bytes, ends: &[], spans, records_each: records }, now)
    }

    fn write_batch(&mut self, partition: &str, batch: Batch<'_>, now: u64) -> Result<u32> {
        let Batch { bytes, ends, spans, .. } = batch;
        check_partition(partition)?;
        within(limits::BATCH, bytes.len(), &self.state.directory, "the batch is too large")?;
        let whole = [bytes.len() as u32];
        let ends = if ends.is_empty() && !bytes.is_empty() { &whole } else { ends };
        let rise = ends.first() != Some(&0) && ends.is_sorted_by(|a, b| a < b);
        if !rise || ends.last().unwrap_or(&0) != &whole[0] {
            return Err(Error::new(Code::BadArgument, &self.state.directory)
                .with_cause("the ends of the records must rise, up to the length of the batch"));
        }
        let fits = |span: &Span| span.start <= span.end && (1..=whole[0]).contains(&span.upto);
        if !spans.iter().all(fits) || !spans.is_sorted_by_key(|span| span.upto) {
            return Err(Error::new(Code::BadArgument, &self.state.directory)
                .with_cause("the spans must be in order, and end within the batch"));
        }
        self.work(|sink| sink.files.write(partition, Batch { ends, ..batch }, now))?;
        Ok(self.files.waiting() as u32)
    }

    /// Says that a partition's records went on arriving until `now`. A caller that gathers records
    /// gives [`write`](Self::write) the time of the first, and this that of the last.
    pub fn touch(&mut self, partition: &str, now: u64) {
        self.files.touch(partition, now);
    }

    /// Sets the header for the records that follow. If it is another, they start new files.
    pub fn set_header(&mut self, header: &[u8]) {
        self.files.set_header(header);
    }

    /// Ends every open file. The next checkpoint publishes them.
    pub fn roll(&mut self) -> Result<()> {
        self.work(|sink| sink.files.roll_all())
    }

    /// Names a file for the caller to write whole, and gives the ticket to open its stream with.
    /// The watermark stays below it until it is [added](Self::add_file) or [dropped](Self::drop_file).
    pub fn begin_file(&mut self, partition: &str, suffix: &str) -> Result<(String, Ticket)> {
        check_partition(partition)?;
        options::check_suffix(suffix, &self.state.directory)?;
        self.work(|sink| sink.files.begin_file(partition, suffix))
    }

    /// Takes such a file, sealed. The next checkpoint publishes it.
    pub fn add_file(&mut self, file: &Handle) -> Result<()> {
        self.check_sound()?;
        self.files.add_file(file)
    }

    /// Gives such a file up, by its ticket's lineage. Its number stays unused.
    pub fn drop_file(&mut self, lineage: u64) {
        self.files.drop_file(lineage);
    }

    /// Fails with [`Code::Fenced`] if the sink has been opened again.
    pub fn check(&mut self) -> Result<()> {
        self.files.job.check()
    }

    /// Makes all records so far durable together with `position`, then publishes the rolled files.
    ///
    /// It rolls only files whose time is up. If nothing has changed, it writes nothing.
    pub fn checkpoint(&mut self, position: &[u8], now: u64) -> Result<Progress> {
        self.check_position(position)?;
        self.work(|sink| {
            let checkpoint = sink.files.persist(sink.state.newest().number, position, now)?;
            let is_settled = sink.state.prepared.is_empty() && sink.files.job.pending().is_empty();
            if is_settled && checkpoint == sink.state.committed {
                return sink.check();
            }
            sink.state.prepared.push(checkpoint);
            let files = sink.state.commit(sink.state.prepared.len());
            sink.save(&files)
        })?;
        Ok(self.report())
    }

    /// Rolls every file, and then checkpoints. The state stays, so that a later run goes on from here.
    pub fn finish(&mut self, position: &[u8]) -> Result<Progress> {
        self.check_position(position)?;
        self.roll()?;
        self.checkpoint(position, 0)
    }

    /// The first phase, for a caller with its own coordinator: makes all records so far durable as
    /// checkpoint `number`, and publishes nothing. Numbers rise, from 1 or more.
    pub fn prepare(&mut self, number: u64, position: &[u8], now: u64) -> Result<()> {
        self.check_position(position)?;
        let waiting = self.state.prepared.len() + 1;
        within(
            limits::PREPARED,
            waiting,
            &self.state.directory,
            "too many checkpoints are prepared",
        )?;
        if number <= self.state.newest().number {
            let error = numbers::refusal(&self.state, &self.state.directory, Code::BadArgument);
            return Err(error.with_more_cause("numbers must rise"));
        }
        self.work(|sink| {
            sink.state.prepared.push(sink.files.persist(number, position, now)?);
            sink.save(&[])
        })
    }

    /// The second phase: publishes the files of checkpoint `number` and of those before it.
    /// Committing one again, or an older one, changes nothing.
    pub fn commit(&mut self, number: u64) -> Result<Progress> {
        self.check_sound()?;
        if number > self.state.committed.number {
            let count = numbers::count_up_to(&self.state, &self.state.directory, number)?;
            let files = self.state.commit(count);
            self.work(|sink| sink.save(&files))?;
        }
        Ok(self.report())
    }

    /// Forgets a prepared checkpoint that will never complete. Its records belong to the next one.
    pub fn abort(&mut self, number: u64) {
        let prepared = &mut self.state.prepared;
        if let Some(at) = prepared.iter().position(|checkpoint| checkpoint.number == number) {
            let files = prepared.remove(at).sealed;
            let next = prepared.get_mut(at).map_or(&mut self.files.sealed, |next| &mut next.sealed);
            next.splice(..0, files);
        }
    }

    fn check_position(&self, position: &[u8]) -> Result<()> {
        within(limits::POSITION, position.len(), &self.state.directory, "the position is too large")
    }

    fn save(&mut self, files: &[Handle]) -> Result<()> {
        self.unread = None;
        let Files { job, ledger, .. } = &mut self.files;
        self.cleanup_failures = save_checkpoint(job, &self.state, &ledger.state, files)?;
        Ok(())
    }

    fn report(&mut self) -> Progress {
        let watermark = self.state.watermark(self.files.names(), self.files.job.pending().iter());
        self.files.ledger.watermark = watermark;
        let published = self.files.job.take_published();
        Progress {
            published_records: self.files.take_records(&published, watermark),
            published,
            open: self.state.newest().open.len() as u64,
            watermark,
            evicted: core::mem::take(&mut self.files.evicted),
            cleanup_failures: core::mem::take(&mut self.cleanup_failures),
        }
    }

    fn check_sound(&self) -> Result<()> {
        match &self.failure {
            None => Ok(()),
            Some(failure) if failure.code() == Code::Fenced => Err(failure.clone()),
            Some(failure) => Err(Error::new(Code::Poisoned, failure.object())
                .with_cause(&format!("{}; open the sink again", failure.message()))
                .on(failure.side())),
        }
    }

    /// Runs a step that may fail half way, after which memory no longer says what is stored.
    fn work<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.check_sound()?;
        step(self).map_err(|error| {
            let error = checkpoint::explain(error, || self.check());
            self.failure.insert(error).clone()
        })
    }
}

/// Saves a sink's state, and publishes `files`. `current` is its ledger with the changes since its
/// newest checkpoint. Returns what cleanup could not delete.
pub(crate) fn save_checkpoint<S: StoreRef + Clone>(
    job: &mut Job<S>,
    state: &SinkState,
    current: &LedgerState,
    files: &[Handle],
) -> Result<Vec<Finding>> {
    let bytes = state.to_bytes();
    within(limits::SINK_STATE, bytes.len(), &state.directory, "the positions are too large")?;
    let mut save = || {
        job.begin_unless_begun()?;
        job.write_state(&bytes)?;
        // A page that no earlier checkpoint has is in this one already.
        let ledgers = state.checkpoints().map(|each| &each.ledger).chain([current]);
        for page in BTreeSet::from_iter(ledgers.flat_map(|ledger| &ledger.pages)) {
            job.share_blob(&page_name(*page))?;
        }
        state.streams().try_for_each(|stream| job.add_stream(stream))?;
        files.iter().try_for_each(|file| job.add_file(file))?;
        Ok(job.save()?.cleanup_failures)
    };
    save().map_err(on_state)
}
