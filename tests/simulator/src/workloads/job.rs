//! A job that takes steps, and saves after each. Its state is the list of the workers that took them,
//! so two workers who both get a step acknowledged show as two histories that part.

use super::{Size, Workload, expect_none, is_bookkeeping, is_output};
use crate::run::{SELF, mark_recovered};
use crate::store::STORE;
use crate::world::{Change, seed, world};
use onceward_core::checkpoint::{
    self, Blob, BlobReader, Checkpoint, CheckpointState, CompactJob, JobOptions,
};
use onceward_core::format::Handle;
use onceward_core::inspect::{self, Query};
use onceward_core::store::Store;
use onceward_core::stream::{Options, Stream};
use onceward_core::{Kind, Result};
use std::cell::RefCell;

type FullJob = checkpoint::Job<&'static dyn Store>;
type Output = Stream<&'static dyn Store>;

pub const STATE: &str = "state";
const STEPS_IN_A_FILE: usize = 2;

pub struct Job {
    pub steps: usize,
    pub retain: u32,
    is_compact: bool,
    /// The longest history that was acknowledged.
    pub acknowledged: RefCell<Vec<u8>>,
}

fn record(step: usize) -> [u8; 5] {
    [step as u8 + 1; 5]
}

fn target(step: usize) -> String {
    format!("out/{}", step / STEPS_IN_A_FILE)
}

fn content(file: usize) -> Vec<u8> {
    (0..STEPS_IN_A_FILE).flat_map(|step| record(file * STEPS_IN_A_FILE + step)).collect()
}

fn read(blob: &Blob) -> Result<Vec<u8>> {
    let mut bytes = vec![0; blob.size as usize];
    BlobReader::new(blob.clone())?.read(STORE, &mut bytes).map(|_| bytes)
}

impl Job {
    pub fn new(size: Size, is_compact: bool) -> Self {
        let (steps, retain) = (STEPS_IN_A_FILE * size.pick(1, 2), size.pick(1, 2) as u32);
        Self { steps, retain, is_compact, acknowledged: RefCell::default() }
    }

    /// The history of a checkpoint, all of which must be of one piece.
    pub fn history(&self, checkpoint: &Checkpoint) -> Result<Vec<u8>> {
        let CheckpointState::Inline(history) = &checkpoint.state else {
            panic!("the state is small")
        };
        if !self.is_compact {
            let blobs = [read(&checkpoint.blobs["own"])?, read(&checkpoint.blobs["shared"])?];
            assert_eq!(
                blobs,
                [history.repeat(3), history[..1].into()],
                "guarantee 5: a checkpoint is not whole"
            );
        }
        Ok(history.clone())
    }

    fn acknowledge(&self, history: &[u8]) {
        let acknowledged = &mut *self.acknowledged.borrow_mut();
        let agree = history.iter().zip(&*acknowledged).all(|(ours, theirs)| ours == theirs);
        assert!(agree, "guarantee 5: both {acknowledged:?} and {history:?} were acknowledged");
        acknowledged.extend(history.get(acknowledged.len()..).unwrap_or_default());
    }

    /// Takes a step, and gives the handle to save. It is sealed if the step ends a file.
    fn step(history: &mut Vec<u8>, id: usize, stream: &mut Output) -> Result<Handle> {
        stream.write(&record(history.len()))?;
        history.push(id as u8);
        if history.len().is_multiple_of(STEPS_IN_A_FILE) {
            stream.seal(&mut [0; 16])
        } else {
            stream.persist()
        }
        .cloned()
    }

    /// Takes the store in `directory` over, and goes on until it has taken `steps`.
    pub fn work_in(&self, directory: &str, id: usize, steps: usize) -> Result<FullJob> {
        let (before, options) =
            (self.acknowledged.borrow().clone(), JobOptions::new().retain(self.retain));
        let (mut job, latest) = FullJob::take_over(STORE, directory, &options, seed())?;
        let mut go_on = || {
            let mut history =
                latest.as_ref().map_or(Ok(Vec::new()), |latest| self.history(latest))?;
            assert!(
                history.starts_with(&before),
                "guarantee 5: {before:?} was acknowledged, and {history:?} is loaded"
            );
            let mut open = None;
            if let Some(handle) = latest.as_ref().and_then(|latest| latest.streams.first()) {
                let options = Options::new().ticket(&job.admit(Some(handle))?)?;
                open =
                    Some(Stream::recover(STORE, handle.clone(), &options, seed(), &mut [0; 16])?);
            }
            mark_recovered();
            while history.len() < steps {
                let mut stream = match open.take() {
                    Some(stream) => stream,
                    None => Stream::open(
                        STORE,
                        &target(history.len()),
                        &Options::new().ticket(&job.admit(None)?)?,
                        seed(),
                    )?,
                };
                let handle = Self::step(&mut history, id, &mut stream)?;
                // A job may try again after a failed save, whatever became of it.
                save(&mut job, &history, &handle).or_else(|error| match error.kind() {
                    Kind::Unavailable | Kind::Refused if SELF.get().is_disturbed => {
                        save(&mut job, &history, &handle)
                    }
                    _ => Err(error),
                })?;
                self.acknowledge(&history);
                open = Some(stream).filter(|_| !handle.is_sealed());
            }
            Ok(())
        };
        go_on().map_err(|error| checkpoint::explain(error, || job.check()))?;
        Ok(job)
    }

    fn work_compactly(&self, id: usize) -> Result<()> {
        let (before, buffer) = (self.acknowledged.borrow().clone(), &mut [0; 600]);
        let (mut job, latest) =
            CompactJob::take_over(STORE, STATE, &JobOptions::new(), seed(), buffer)?;
        let (mut history, handle) =
            latest.map(|latest| (latest.state.to_vec(), latest.stream)).unwrap_or_default();
        assert!(
            history.starts_with(&before),
            "guarantee 5: {before:?} was acknowledged, and {history:?} is loaded"
        );
        let mut open = handle.map(|handle| job.recover(handle, buffer)).transpose()?;
        mark_recovered();
        while history.len() < self.steps {
            let mut stream = open.take().map_or_else(|| job.open(&target(history.len())), Ok)?;
            let handle = Self::step(&mut history, id, &mut stream)
                .map_err(|error| checkpoint::explain(error, || job.check()))?;
            let (going_on, file) =
                if handle.is_sealed() { (None, Some(&handle)) } else { (Some(&handle), None) };
            job.save(&history, going_on, file, buffer)?;
            self.acknowledge(&history);
            open = going_on.map(|_| stream);
        }
        Ok(())
    }

    pub fn check_output(&self) {
        for file in 0..self.steps / STEPS_IN_A_FILE {
            let published = world(|world| world.delivered(&format!("out/{file}")).map(Vec::from));
            assert_eq!(published, Some(content(file)), "the job has not finished");
        }
    }
}

fn save(job: &mut FullJob, history: &[u8], handle: &Handle) -> Result<()> {
    job.begin()?;
    job.write_state(history)?;
    job.begin_blob("own")?;
    job.write_blob(&history.repeat(3))?;
    if history.len() == 1 || !job.share_blob("shared")? {
        job.begin_blob("shared")?;
        job.write_blob(&history[..1])?;
    }
    if handle.is_sealed() { job.add_file(handle) } else { job.add_stream(handle) }?;
    job.save().map(|saved| expect_none(&saved.cleanup_failures))
}

impl Workload for Job {
    fn work(&self, id: usize) -> Result<()> {
        if self.is_compact {
            return self.work_compactly(id);
        }
        self.work_in(STATE, id, self.steps)?.finish(true).map(|failures| expect_none(&failures))
    }

    fn saw(&self, change: &Change) {
        if is_output(&change.name) {
            let expected = content(change.name["out/".len()..].parse().unwrap());
            assert_eq!(
                (&change.before, &change.after),
                (&None, &Some(expected)),
                "guarantee 2: {}",
                change.name
            );
        }
    }

    fn probe(&self) {
        let latest = checkpoint::load(STORE, STATE, None)
            .expect("guarantee 5: the latest checkpoint does not load");
        let history = latest
            .as_ref()
            .map_or(Ok(Vec::new()), |latest| self.history(latest))
            .expect("guarantee 6: a blob is lost");
        assert!(
            history.starts_with(&self.acknowledged.borrow()),
            "guarantee 5: an acknowledged checkpoint is lost"
        );
        if self.is_compact {
            let buffer = &mut [0; 600];
            let compact = CompactJob::load(STORE, STATE, buffer).unwrap();
            let full = latest.map(|mut latest| (latest.id, &history[..], latest.streams.pop()));
            assert_eq!(compact.map(|compact| (compact.id, compact.state, compact.stream)), full);
        }
        let findings = inspect::verify(STORE, &Query::new("")).unwrap().findings;
        assert!(
            findings.is_empty(),
            "guarantees 1 and 6: a retained checkpoint has lost something: {findings:?}"
        );
    }

    fn clean_up(&self) -> fn(&str) -> bool {
        self.check_output();
        if self.is_compact {
            // It must manage with no help from `gc`: one checkpoint, and its takeover's manifest and witness.
            self.work_compactly(0).unwrap();
            assert_eq!(world(|world| world.list("state/manifests", "", None).0.len()), 3);
            return |name| name.ends_with(".epoch") || name.starts_with("state/manifests/");
        }
        expect_none(&checkpoint::delete(STORE, STATE, None, seed()).unwrap());
        is_bookkeeping
    }
}
