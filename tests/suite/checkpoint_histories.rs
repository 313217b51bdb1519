//! Seeded random histories of two checkpoint stores: cleanup never takes what is live or foreign,
//! and in the end takes all that is dead.

use crate::checkpoints::{all, assert_sound};
use onceward::checkpoint::{CheckpointState, CheckpointStore, ClaimMode, Job, JobOptions};
use onceward::report::Query;
use onceward::store::{EntryKind, Fault};
use onceward::{Code, Kind, MemoryStore, Onceward, Options, Result, Runtime, SharedStore, Stream};
use onceward_tests::faulty::{Faults, Faulty};
use onceward_tests::tiny::TinyObjects;
use onceward_tests::{data, scale};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const STORES: [&str; 2] = ["a", "b"];

/// What a checkpoint was given. Its state is the key to this, and a blob's name is its seed.
#[derive(Clone, Default)]
struct Given {
    blobs: BTreeSet<u64>,
    stream: Option<Vec<u8>>,
}

struct Running {
    job: Job,
    stream: Option<(Stream, Vec<u8>)>,
}

struct World<'a> {
    once: Onceward,
    faults: &'a Faults,
    rng: fastrand::Rng,
    given: Vec<Given>,
    running: [Option<Running>; 2],
    /// Writers that were taken over and have not noticed.
    stale: Vec<Running>,
    savepoints: Vec<String>,
    foreign: BTreeSet<String>,
    /// For each store, the key of the last checkpoint that its job saw acknowledged.
    acknowledged: [Option<usize>; 2],
    unique: u64,
}

fn blob(seed: u64) -> Vec<u8> {
    data::bytes(seed, seed as usize % 50)
}

fn names(store: &SharedStore, directory: &str) -> BTreeSet<String> {
    let mut entries = Vec::new();
    store
        .list(directory, "", &mut |own, found| {
            entries.push((format!("{directory}/{own}"), found.kind))
        })
        .unwrap();
    entries
        .into_iter()
        .flat_map(
            |(name, kind)| {
                if kind == EntryKind::Directory { names(store, &name) } else { [name].into() }
            },
        )
        .collect()
}

impl World<'_> {
    fn next(&mut self) -> u64 {
        self.unique += 1;
        self.unique
    }

    fn key(store: &CheckpointStore, checkpoint: &onceward::checkpoint::Checkpoint) -> usize {
        String::from_utf8(all(store.read_state(checkpoint))).unwrap().parse().unwrap()
    }

    fn take_over(&mut self, which: usize) -> Result<()> {
        self.stale.extend(self.running[which].take());
        let (job, latest) = self
            .once
            .checkpoints(STORES[which])
            .take_over(&JobOptions::new().retain(self.rng.u32(1..4)))?;
        let mut stream = None;
        if let Some((CheckpointState::Inline(key), [handle])) =
            latest.as_ref().map(|latest| (&latest.state, &latest.streams[..]))
        {
            let bytes = self.given[str::from_utf8(key).unwrap().parse::<usize>().unwrap()]
                .stream
                .clone()
                .unwrap();
            stream = Some((job.recover(handle, &Options::new())?, bytes));
        }
        self.running[which] = Some(Running { job, stream });
        Ok(())
    }

    fn save(&mut self, running: &mut Running) -> Result<usize> {
        let (key, mut draft) = (self.given.len(), running.job.begin()?);
        self.given.push(Given::default());
        draft.append(key.to_string().as_bytes())?;
        for seed in self.unique.saturating_sub(12)..=self.unique {
            if self.rng.bool() && draft.share_blob(&seed.to_string())? {
                self.given[key].blobs.insert(seed);
            }
        }
        for _ in 0..self.rng.usize(..3) {
            let seed = self.next();
            self.given[key].blobs.insert(seed);
            draft.add_blob(&seed.to_string(), &blob(seed)[..])?;
        }
        let (mut stream, mut bytes) = match running.stream.take() {
            Some(open) => open,
            None => {
                (running.job.open(&format!("out/{}", self.next()), &Options::new())?, Vec::new())
            }
        };
        let more = blob(self.rng.u64(..));
        stream.append(&more)?;
        bytes.extend(more);
        match self.rng.u8(..4) {
            // A restored copy of a stream has the same target, so only files made in one go are published.
            0 if self.rng.bool() => {
                let mut file =
                    running.job.open(&format!("out/{}", self.next()), &Options::new())?;
                file.append(&bytes)?;
                draft.add_file(file.seal()?.handle())?;
            }
            0 => drop(stream.persist()?),
            _ => {
                draft.add_stream(&stream.persist()?)?;
                self.given[key].stream = Some(bytes.clone());
                running.stream = Some((stream, bytes));
            }
        }
        draft.save().map(|_| key)
    }

    fn step(&mut self) -> Result<()> {
        let which = self.rng.usize(..2);
        let store = self.once.checkpoints(STORES[which]);
        match (self.rng.u8(..16), self.running[which].take()) {
            (0..8, Some(mut running)) => {
                let saved = self.save(&mut running);
                self.running[which] = Some(running).filter(|_| saved.is_ok() || self.rng.bool());
                self.acknowledged[which] = Some(saved?);
            }
            (choice, running) => {
                self.running[which] = running;
                self.manage(choice, which, &store)?;
            }
        }
        Ok(())
    }

    fn manage(&mut self, choice: u8, which: usize, store: &CheckpointStore) -> Result<()> {
        match choice {
            9 => {
                if let Some(mut stale) = self.stale.pop() {
                    // It is not stale if the takeover failed before its marker.
                    self.save(&mut stale)?;
                }
            }
            10 => drop(self.once.gc(&Query::new(""))?),
            11 => {
                let name = format!("{}/savepoints/{}", STORES[which], self.next());
                store.savepoint(None, &self.once.checkpoints(&name))?;
                self.savepoints.push(name);
            }
            12 if !self.savepoints.is_empty() => {
                let (mode, at) = (
                    [ClaimMode::NoClaim, ClaimMode::Legacy, ClaimMode::Claim][self.rng.usize(..3)],
                    self.rng.usize(..self.savepoints.len()),
                );
                let snapshot = if mode == ClaimMode::Claim {
                    self.savepoints.remove(at)
                } else {
                    self.savepoints[at].clone()
                };
                self.acknowledged[which] = None;
                store.restore(&self.once.checkpoints(&snapshot), None, mode)?;
            }
            13 => {
                let name = format!(
                    "{}/{}default{}.txt",
                    STORES[which],
                    ["", "blobs/", "manifests/", "staged/", "epochs/"][self.rng.usize(..5)],
                    self.next()
                );
                self.faults.heal();
                self.once.store().put(&name, b"foreign").unwrap();
                self.foreign.insert(name);
            }
            14 => {
                self.acknowledged[which] = None;
                store.roll_back(&store.plan_rollback(None)?)?;
            }
            15 => {
                if let Some([oldest, _, ..]) =
                    store.list()?.as_ref().map(|listed| &listed.checkpoints[..])
                {
                    store.delete(oldest.id)?;
                }
            }
            _ => self.take_over(which)?,
        }
        Ok(())
    }

    /// Reads every retained checkpoint against what it was given, and returns the blobs that they have.
    fn check(&self, directory: &str) -> BTreeSet<String> {
        let (store, mut objects) = (self.once.checkpoints(directory), BTreeSet::new());
        for summary in store.list().unwrap().into_iter().flat_map(|listed| listed.checkpoints) {
            let checkpoint = store.load(summary.id).unwrap();
            let given = &self.given[Self::key(&store, &checkpoint)];
            let found: BTreeMap<u64, _> = checkpoint
                .blobs
                .iter()
                .map(|(name, blob)| (name.parse().unwrap(), all(store.read_blob(blob))))
                .collect();
            assert_eq!(found, given.blobs.iter().map(|seed| (*seed, blob(*seed))).collect());
            assert_eq!(summary.streams, u64::from(given.stream.is_some()));
            for (handle, bytes) in checkpoint.streams.iter().zip(&given.stream) {
                self.once.verify_handle(handle).unwrap();
                assert_eq!(handle.crc32(), crc32fast::hash(bytes));
            }
            objects.extend(checkpoint.blobs.into_values().map(|blob| blob.object));
        }
        objects
    }

    fn everything(&self) -> BTreeSet<String> {
        STORES.iter().flat_map(|store| names(self.once.store(), store)).collect()
    }

    fn run(&mut self) {
        for _ in 0..60 {
            match self.rng.u8(..6) {
                0 => self.faults.fail_after(
                    self.rng.usize(..70),
                    [Fault::Transient, Fault::OutcomeUnknown, Fault::NoSpace][self.rng.usize(..3)],
                ),
                1 => {
                    let mut rng = self.rng.fork();
                    self.faults.set(move |call, _| {
                        (call == "delete" && rng.bool()).then_some(Fault::Denied)
                    });
                }
                _ => {}
            }
            if let Err(error) = self.step() {
                assert!(
                    matches!(error.kind(), Kind::Unavailable | Kind::Refused | Kind::Fenced)
                        || error.code() == Code::NotFound,
                    "{error}"
                );
            }
            self.faults.heal();
            assert!(self.foreign.is_subset(&self.everything()));
            STORES
                .iter()
                .copied()
                .chain(self.savepoints.iter().map(String::as_str))
                .for_each(|directory| drop(self.check(directory)));
            assert!(
                self.savepoints.iter().all(|name| self
                    .once
                    .checkpoints(name)
                    .latest()
                    .unwrap()
                    .is_some())
            );
            for (directory, acknowledged) in STORES.iter().zip(self.acknowledged) {
                let store = self.once.checkpoints(directory);
                assert!(
                    store.latest().unwrap().map(|latest| Self::key(&store, &latest))
                        >= acknowledged
                );
            }
        }
        self.finish();
    }

    fn finish(&mut self) {
        for (which, directory) in STORES.into_iter().enumerate() {
            self.take_over(which).unwrap();
            assert_eq!(self.once.gc(&Query::new(directory)).unwrap().failures, []);
            let ours =
                |area| &names(self.once.store(), &format!("{directory}/{area}")) - &self.foreign;
            assert_eq!(ours("blobs"), self.check(directory));
            let retained = self.once.checkpoints(directory).list().unwrap().unwrap().checkpoints;
            // The latest checkpoint keeps its witness, unless a fault has kept that from being written.
            let spare = retained.last().map(|latest| {
                format!("{:08x}-{:08x}.witness", latest.id.epoch(), latest.id.sequence())
            });
            let is_spare =
                |name: &String| spare.as_ref().is_some_and(|spare| name.ends_with(spare));
            let others = ours("manifests").into_iter().filter(|name| !is_spare(name));
            assert_eq!(others.count(), retained.len() + 2);
            assert_sound(&self.once);
            assert_eq!(self.running[which].take().unwrap().job.finish_and_delete().unwrap(), []);
            assert_eq!(
                (ours("blobs").len(), ours("staged").len(), ours("manifests").len()),
                (0, 0, 2)
            );
        }
        assert!(self.foreign.is_subset(&self.everything()));
    }
}

fn run(seed: u64, store: SharedStore, faults: &Faults) {
    println!("seed {seed}");
    let once = Onceward::with_runtime(
        store,
        &if seed.is_multiple_of(16) { Runtime::component() } else { Runtime::native() },
    );
    let (given, running, stale, savepoints, foreign, acknowledged) = Default::default();
    World {
        once,
        faults,
        rng: fastrand::Rng::with_seed(seed),
        given,
        running,
        stale,
        savepoints,
        foreign,
        acknowledged,
        unique: 0,
    }
    .run();
}

#[test]
fn on_an_append_store_cleanup_takes_the_dead_and_only_them() {
    for seed in 0..scale("ONCEWARD_SEEDS", 48) {
        let store = Faulty::new(Arc::new(MemoryStore::new()));
        run(seed, store.clone(), &store.faults);
    }
}

#[test]
fn on_an_object_store_cleanup_takes_the_dead_and_only_them() {
    for seed in 0..scale("ONCEWARD_SEEDS", 48) {
        let store = TinyObjects::new(16, 200);
        run(seed, store.clone(), &store.faults);
    }
}
