//! Batches: many tasks stage files, and one driver publishes them, once for each batch number.
//!
//! This is how an engine such as Spark writes. Its tasks are retried, its batches are replayed with
//! other files, and each commit may run in a new process. So nothing is held between calls: a commit
//! saves the batch's number and files as one checkpoint, and a number that has been recorded is never
//! recorded again.

mod replace;
mod undo;

use crate::checkpoint::within;
use crate::checkpoint::{self, Checkpoint, Directory, FileSummary, Job, JobOptions, OwnerKind};
use crate::format::batch::{self as format, BatchState, FIRST_ORDER};
use crate::format::digest::digest;
use crate::format::layout::{self, Stored};
use crate::format::manifest::Manifest;
use crate::format::{Handle, name};
use crate::report::Finding;
use crate::sink::{check_partition, options as rules};
use crate::store::Store;
use crate::stream::{Ticket, commit, query, shards, sweep};
use crate::{Code, Error, Result, Seed, limits};
use alloc::{collections::BTreeSet, string::String, vec::Vec};
use serde::{Deserialize, Serialize};

/// One batch of one writer. Its tasks and its driver each make an equal one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Batch {
    /// The output directory.
    pub directory: String,
    /// Lets many writers share the directory, each with its own numbers: up to 64 ASCII letters,
    /// digits, `_`, `.` and `-`.
    pub writer: String,
    /// Numbers rise, and may have gaps.
    pub number: u64,
    /// For the commit: the batch replaces the files of all earlier batches in the directory.
    pub replace: bool,
    /// For the commit: it replaces only those in the partitions that it has files in.
    pub replace_partitions: bool,
    /// For the commit: if an earlier run left a batch half published, its files are deleted, and the
    /// rest is not published. That suits an engine that runs a failed job again under a new number.
    pub undo_unfinished: bool,
    /// For the commit: a pending file of an earlier run, of which nothing can tell, was published,
    /// and a consumer has it. That batch is then finished, and never undone.
    pub assume_published: bool,
}

/// What came of a commit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Committed {
    /// Whether this call made the record. If not, its number or a later one had been recorded, perhaps
    /// by an earlier try with these very files. Any of them that is not on record is deleted.
    pub recorded: bool,
    /// The files that this call saw published, also those that an earlier one left pending.
    pub published: Vec<FileSummary>,
    /// What could not be deleted. The next commit tries again.
    pub cleanup_failures: Vec<Finding>,
}

type Driver<'a> = Job<&'a dyn Store>;

impl Batch {
    /// Batch `number` of the writer with this name, which may be empty.
    pub fn new(directory: &str, writer: &str, number: u64) -> Self {
        Self { directory: directory.into(), writer: writer.into(), number, ..Self::default() }
    }

    fn home(&self) -> Result<String> {
        rules::check_writer(&self.writer, &self.directory)?;
        if self.number > limits::BATCH_NUMBER {
            let error = Error::new(Code::TooLarge, &self.directory).with_cause("a batch's number");
            return Err(error.with_values(limits::BATCH_NUMBER, self.number));
        }
        Ok(format::state_directory(&self.directory, &self.writer))
    }

    /// For a task: names a file, and gives the ticket to open its stream with. It uses no store.
    pub fn begin_file(
        &self,
        partition: &str,
        task: u32,
        suffix: &str,
        mut seed: Seed,
    ) -> Result<(String, Ticket)> {
        check_partition(partition)?;
        rules::check_suffix(suffix, &self.directory)?;
        let (lineage, staging) = (seed.next(), name::join(&self.home()?, layout::STAGED));
        let own = format::file(self.number, task, lineage, suffix);
        let target = name::join(&name::join(&self.directory, partition), &own);
        Ok((target, Ticket::new(&staging, lineage, FIRST_ORDER + self.number)))
    }

    /// The number of the writer's last recorded batch, whatever this one's is. It writes nothing.
    pub fn last_recorded(&self, store: &dyn Store) -> Result<Option<u64>> {
        Ok(look(Directory::new(store, &self.home()?)?)?.map(|(_, state)| state.number))
    }

    /// For the driver: records the sealed `files` as this batch, unless its number has been recorded,
    /// then publishes what is recorded and deletes what lost tasks have staged. It can be repeated.
    ///
    /// `run` names this life of the driver. A run's first commit fences the runs before it.
    pub fn commit(
        &self,
        store: &dyn Store,
        run: &str,
        files: &[Handle],
        seed: Seed,
    ) -> Result<Committed> {
        let home = self.home()?;
        let (home, run) = (Directory::new(store, &home)?, digest(run.bytes()));
        self.check_files(home, files)?;
        let (mut job, before) = self.join(home, run, seed)?;
        self.record(home, &mut job, before, run, files)
            .map_err(|error| checkpoint::explain(error, || job.check()))
    }

    fn check_files(&self, home: Directory<'_>, files: &[Handle]) -> Result<()> {
        within(limits::HANDLES, files.len(), &self.directory, "the batch has too many files")?;
        let (staging, mut seen) = (name::join(home.path, layout::STAGED), BTreeSet::new());
        let mut belongs = |file: &Handle| {
            file.is_sealed()
                && *file.staging == *staging
                && format::parse_file(file.target()) == Some((self.number, file.lineage()))
                && seen.insert(file.lineage())
        };
        files.iter().find(|file| !belongs(file)).map_or(Ok(()), |file| {
            Err(Error::new(Code::BadArgument, file.target())
                .with_cause("a batch takes, once each, sealed files that were begun for it"))
        })
    }

    /// Goes on in the run's epoch, or starts one for a run that is new.
    fn join<'a>(
        &self,
        home: Directory<'a>,
        run: u128,
        seed: Seed,
    ) -> Result<(Driver<'a>, Option<BatchState>)> {
        let refuse_earlier = |state: &BatchState| match state.runs.contains(&run) {
            true => Err(Error::new(Code::Fenced, home.path)),
            false => Ok(()),
        };
        if let Some((head, state)) = look(home)? {
            let saved_in = head.index.retained.last().map(|id| id.epoch());
            if state.runs.last() == Some(&run) && saved_in == Some(head.index.id.epoch()) {
                return Ok((Job::rejoin(home.store, home.path, &head, seed)?, Some(state)));
            }
            refuse_earlier(&state)?;
        }
        let mut options = JobOptions::new().retain(1).assume_published(self.assume_published);
        options.holds_pending = self.undo_unfinished && !self.assume_published;
        let (mut job, latest) = Job::take_over_for(
            home.store,
            home.path,
            OwnerKind::Batches,
            &options,
            &|_| Ok(()),
            seed,
        )?;
        let mut state = latest.map(|latest| read_state(home, latest)).transpose()?;
        if let Some(state) = &mut state {
            state.note_run(run);
            self.settle_earlier(home, &mut job, state)
                .map_err(|error| checkpoint::explain(error, || job.check()))?;
        }
        Ok((job, state))
    }

    /// Ends what an earlier run left half done.
    fn settle_earlier(
        &self,
        home: Directory<'_>,
        job: &mut Driver<'_>,
        state: &mut BatchState,
    ) -> Result<()> {
        if !job.pending().is_empty() {
            if !undo::may_have_succeeded(home.store, job.pending())? {
                // What that batch was to replace stays, since nothing is deleted before a batch is whole.
                state.replaced = undo::stop(home.store, &self.directory, job.pending())?;
                job.drop_pending();
            }
            save(job, home, state, &[])?;
        }
        replace::delete(home.store, &self.directory, &core::mem::take(&mut state.replaced))
    }

    fn record(
        &self,
        home: Directory<'_>,
        job: &mut Driver<'_>,
        before: Option<BatchState>,
        run: u128,
        files: &[Handle],
    ) -> Result<Committed> {
        let recorded = before.as_ref().is_none_or(|before| before.number < self.number);
        let (runs, replaced) = Default::default();
        let mut state = before.unwrap_or(BatchState { number: self.number, runs, replaced });
        state.note_run(run);
        let files = if recorded { files } else { &[] };
        if recorded {
            let buffer = &mut alloc::vec![0; limits::BUFFER];
            files.iter().try_for_each(|file| require_staged(home.store, file, buffer))?;
            state.number = self.number;
            let scope = match (self.replace, self.replace_partitions) {
                (true, _) => [self.directory.as_str()].into(),
                (_, true) => files.iter().map(|file| name::split(file.target()).0).collect(),
                _ => BTreeSet::new(),
            };
            replace::extend(
                home.store,
                &self.directory,
                &scope,
                job.pending(),
                &mut state.replaced,
            )?;
        }
        let mut cleanup_failures = save(job, home, &state, files)?;
        if !state.replaced.is_empty() {
            replace::delete(home.store, &self.directory, &state.replaced)?;
            state.replaced.clear();
            cleanup_failures = save(job, home, &state, &[])?;
        }
        let failures = collect(home, state.number, job.pending());
        cleanup_failures.extend(failures.iter().map(Finding::from));
        Ok(Committed { recorded, published: job.take_published(), cleanup_failures })
    }
}

/// The newest manifest and the state of its latest checkpoint, if there is one.
fn look(home: Directory<'_>) -> Result<Option<(Manifest, BatchState)>> {
    home.with_stable_head(|head| {
        let latest = head.and_then(|head| Some((head, *head.index.retained.last()?)));
        let read = |(head, id): (&Manifest, _)| {
            Ok((head.clone(), read_state(home, checkpoint::read(home, id)?)?))
        };
        latest.map(read).transpose()
    })
}

fn read_state(home: Directory<'_>, checkpoint: Checkpoint) -> Result<BatchState> {
    let manifest = home.name(Stored::Manifest(checkpoint.id));
    BatchState::parse(&checkpoint.state.read_whole(home.store, &manifest)?)
        .map_err(|flaw| flaw.in_object(&manifest).with_more_cause("it holds no state of batches"))
}

/// A file that is on record must be published, so one that is damaged or out of sight is refused first.
fn require_staged(store: &dyn Store, file: &Handle, buffer: &mut [u8]) -> Result<()> {
    if query::is_gone(store, file, buffer)? {
        return Err(Error::new(Code::Missing, file.target()).with_cause(
            "its task's bytes are not in this store, which the tasks and the driver must share",
        ));
    }
    commit::verify(store, file, buffer)
}

fn save(
    job: &mut Driver<'_>,
    home: Directory<'_>,
    state: &BatchState,
    files: &[Handle],
) -> Result<Vec<Finding>> {
    let state = state.to_bytes();
    within(limits::SINK_STATE, state.len(), home.path, "the batch replaces too many files")?;
    job.begin()?;
    job.write_state(&state)?;
    files.iter().try_for_each(|file| job.add_file(file))?;
    Ok(job.save()?.cleanup_failures)
}

/// Deletes what was staged for the batches up to `number`, which no record can list any more.
fn collect(home: Directory<'_>, number: u64, pending: &[Handle]) -> Vec<Error> {
    if !home.is_own(layout::STAGED) {
        return Vec::new();
    }
    let directories = match shards::list_all(home.store, &home.below(layout::STAGED)) {
        Ok(directories) => directories,
        Err(error) => return [error].into(),
    };
    let pending: BTreeSet<_> = pending.iter().map(Handle::lineage).collect();
    let mut failures = Vec::new();
    for mut objects in directories {
        objects.retain(|object| {
            (FIRST_ORDER..=FIRST_ORDER + number).contains(&object.name.attempt.order)
                && !pending.contains(&object.name.lineage)
        });
        failures
            .extend(sweep::delete_listed(home.store, &objects).into_iter().filter_map(Result::err));
        if let Some(object) = objects.first() {
            sweep::tidy(home.store, object.directory());
        }
    }
    failures
}
