//! A sink with a reader of its watermark, and perhaps a coordinator.

use super::{Size, Workload, expect_none, is_output, report_changes};
use crate::run::{Standing, mark_recovered};
use crate::store::STORE;
use crate::world::{Change, random, seed, world};
use onceward_core::Result;
use onceward_core::inspect::{self, Query};
use onceward_core::sink::{self, Progress, SinkOptions};
use onceward_core::store::Store;
use onceward_core::stream::{Options, Stream};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

type CoreSink = sink::Sink<&'static dyn Store>;

pub struct Sink {
    size: Size,
    /// Each with its partition.
    input: Vec<(&'static str, Vec<u8>)>,
    options: SinkOptions,
    is_apart: bool,
    is_coordinated: bool,
    model: RefCell<Model>,
}

#[derive(Default)]
struct Model {
    /// How many records were acknowledged, or completed by the coordinator, which numbers by them.
    acknowledged: usize,
    /// The one worker that the coordinator listens to.
    newest: usize,
    /// Every file that has appeared.
    published: BTreeMap<String, Vec<u8>>,
    watermark: u64,
}

fn number(name: &str) -> u64 {
    name.rsplit_once('-').unwrap().1.parse().unwrap()
}

impl Sink {
    pub fn new(size: Size) -> Self {
        let partitions = [&[""][..], &["a", "b", "b/c"]][size.pick(0, 1)];
        let record =
            |at: usize| (partitions[random(partitions.len())], vec![at as u8 + 1; size.pick(3, 3)]);
        let mut options = SinkOptions::default();
        (options.roll_size, options.max_open) = (size.pick(7, 12) as u64, size.pick(1, 2) as u32);
        (options.roll_age, options.roll_idle) = (size.pick(5, 5) as u64, size.pick(3, 3) as u64);
        options.header = vec![0; size.pick(0, 1)];
        let input = (0..size.pick(3, 6)).map(record).collect();
        Self {
            size,
            input,
            options,
            is_apart: random(3) == 0,
            is_coordinated: random(3) == 0,
            model: RefCell::default(),
        }
    }

    fn open(&self, restore: Option<u64>) -> Result<CoreSink> {
        let mut options = self.options.clone();
        options.restore = restore;
        CoreSink::open(STORE, "out", self.is_apart.then_some((STORE, "state")), &options, seed())
    }

    fn write(&self, sink: &mut CoreSink, at: usize) -> Result<()> {
        let (partition, record) = &self.input[at];
        if self.size == Size::Least || random(8) > 0 {
            return sink.write(partition, record, &[], at as u64).map(drop);
        }
        let (target, ticket) = sink.begin_file(partition, "")?;
        let whole = || {
            let mut file = Stream::open(STORE, &target, &Options::new().ticket(&ticket)?, seed())?;
            file.write(&[&self.options.header[..], record].concat())?;
            file.seal(&mut [0; 16]).cloned()
        };
        let file =
            whole().map_err(|error| onceward_core::checkpoint::explain(error, || sink.check()))?;
        sink.add_file(&file)
    }

    fn acknowledge(&self, records: usize, progress: &Progress) {
        expect_none(&progress.cleanup_failures);
        report_changes(self);
        let model = &mut *self.model.borrow_mut();
        model.acknowledged = model.acknowledged.max(records);
        model.watermark = model.watermark.max(progress.watermark);
        assert!(
            progress
                .published
                .iter()
                .all(|file| model.published[&file.target].len() as u64 == file.bytes)
        );
    }

    fn read_watermark(&self) -> Result<()> {
        let status = inspect::status(STORE, &Query::new(""))?;
        expect_none(&status.findings);
        let (model, watermark) =
            (&mut *self.model.borrow_mut(), status.sinks.first().map_or(0, |sink| sink.watermark));
        model.watermark = model.watermark.max(watermark);
        for name in model.published.keys().filter(|name| number(name) <= watermark) {
            let is_delivered = world(|world| world.delivered(name).is_some());
            assert!(is_delivered, "{name} is below the watermark, and not there");
        }
        Ok(())
    }

    /// Each partition's files, in name order, must be the start of its input, or all of it.
    fn check_output(&self, is_complete: bool) {
        let model = self.model.borrow();
        for partition in BTreeSet::from_iter(self.input.iter().map(|(partition, _)| *partition)) {
            let mut records = self
                .input
                .iter()
                .filter(|(own, _)| *own == partition)
                .map(|(_, record)| &record[..]);
            let directory = format!("out/{partition}");
            let is_here =
                |name: &str| name.rsplit_once('/').unwrap().0 == directory.trim_end_matches('/');
            for (name, bytes) in model.published.iter().filter(|(name, _)| is_here(name)) {
                let mut rest = bytes
                    .strip_prefix(&self.options.header[..])
                    .filter(|rest| !rest.is_empty())
                    .expect("an empty file");
                while !rest.is_empty() {
                    let after = records.next().and_then(|record| rest.strip_prefix(record));
                    rest = after.unwrap_or_else(|| {
                        panic!("guarantee 2: {name} loses, repeats or splits a record")
                    });
                }
            }
            assert!(!is_complete || records.next().is_none(), "the job has not finished");
        }
    }
}

impl Workload for Sink {
    fn work(&self, id: usize) -> Result<()> {
        let before = self.model.borrow().acknowledged;
        self.model.borrow_mut().newest = id;
        let mut sink = self.open(self.is_coordinated.then_some(before as u64))?;
        mark_recovered();
        let start = sink.position().map_or(0, |position| position[0].into());
        assert!(
            start == before || (start > before && !self.is_coordinated),
            "guarantee 5: {before} were acknowledged, and it resumes at {start}"
        );
        for done in start + 1..=self.input.len() {
            self.write(&mut sink, done - 1)?;
            let (is_last, position) = (done == self.input.len(), [done as u8]);
            if !is_last && self.size == Size::Varied && random(3) == 0 {
                continue;
            }
            if !self.is_coordinated {
                let progress = if is_last {
                    sink.finish(&position)
                } else {
                    sink.checkpoint(&position, done as u64)
                }?;
                self.acknowledge(done, &progress);
                continue;
            }
            if is_last {
                sink.roll()?;
            }
            sink.prepare(done as u64, &position, done as u64)?;
            if self.model.borrow().newest != id {
                return Ok(());
            }
            // The coordinator may give a checkpoint up, or complete it and fail to say so.
            match if is_last || self.size == Size::Least { 2 } else { random(4) } {
                0 => sink.abort(done as u64),
                1 => self.model.borrow_mut().acknowledged = done,
                _ => {
                    self.model.borrow_mut().acknowledged = done;
                    self.acknowledge(done, &sink.commit(done as u64)?);
                }
            }
        }
        Ok(())
    }

    fn stand_by(&self) -> Result<()> {
        if random(3) == 0 {
            return inspect::gc(STORE, &Query::new("")).map(|report| expect_none(&report.failures));
        }
        self.read_watermark()
    }

    fn interject(&self) {
        self.read_watermark().unwrap();
    }

    fn saw(&self, change: &Change) {
        let (name, Some(bytes), true) = (&change.name, &change.after, is_output(&change.name))
        else {
            return;
        };
        {
            let model = &mut *self.model.borrow_mut();
            assert!(change.before.is_none(), "guarantee 2: {name} is replaced");
            match model.published.insert(name.clone(), bytes.clone()) {
                None => {
                    assert!(number(name) > model.watermark, "{name} appears below the watermark")
                }
                Some(before) => {
                    assert_eq!(before, *bytes, "guarantee 2: {name} is used for other bytes")
                }
            }
        }
        self.check_output(false);
    }

    fn probe(&self) {
        let findings = inspect::verify(STORE, &Query::new("")).unwrap().findings;
        assert!(
            findings.is_empty(),
            "guarantees 1 and 6: a retained checkpoint has lost something: {findings:?}"
        );
    }

    /// A coordinator does not let a worker that it has replaced open the sink late.
    fn stops(&self, earlier: Standing) -> bool {
        self.is_coordinated && !earlier.has_recovered
    }

    fn clean_up(&self) -> fn(&str) -> bool {
        self.check_output(true);
        let records = self.input.len() as u8;
        {
            let model = self.model.borrow();
            for (name, bytes) in &model.published {
                assert!(
                    world(|world| world.delivered(name) == Some(bytes)),
                    "guarantee 2: {name} is lost or torn"
                );
            }
        }
        // A sink cleans up by itself, as its older checkpoints are retired.
        let mut sink = self.open(None).unwrap();
        let progress =
            (0..3).map(|turn| sink.checkpoint(&[records, turn], 0).unwrap()).last().unwrap();
        assert!(
            self.model.borrow().published.keys().all(|name| number(name) <= progress.watermark)
        );
        |name| name.ends_with(".epoch") || name.contains("/manifests/")
    }
}
