//! A sink and two streams, whose stored objects get damaged. Each worker repairs them, and then goes on.

use super::{Size, Workload, is_output};
use crate::run::{SELF, mark_recovered, trace};
use crate::store::STORE;
use crate::world::{Change, Medium, random, seed, world};
use onceward_core::inspect::{self, Query};
use onceward_core::repair::{
    self, ASIDE, Consent, Cost, LostFile, Output, Rewind, SavedSink, Source, Step, Supply,
};
use onceward_core::sink::{Sink, SinkOptions, Span};
use onceward_core::store::Store;
use onceward_core::stream::{Options, Stream};
use onceward_core::{Code, Error, Kind, Result};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

/// A file that is shipped again starts with another byte, as its frames would differ.
const HEADER: u8 = 0;
const OTHER_HEADER: u8 = 0xff;

/// Each record with its partition. Its offset in the source is its place here.
type Input = [(&'static str, Vec<u8>)];

pub struct Repairs {
    input: Vec<(&'static str, Vec<u8>)>,
    options: SinkOptions,
    is_apart: bool,
    /// How often it may yet be damaged between two workers.
    blows: Cell<usize>,
    /// The bytes that must be set aside.
    damaged: RefCell<Vec<Vec<u8>>>,
    published: RefCell<BTreeMap<String, Vec<u8>>>,
}

struct Resender<'a>(&'a Input);

impl Source for Resender<'_> {
    fn open(&mut self, _: SavedSink) -> Result<()> {
        Ok(())
    }

    fn resend(
        &mut self,
        file: &LostFile,
        write: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<Option<Supply>> {
        write(&[OTHER_HEADER])?;
        for offset in file.ranges.iter().flat_map(|range| range.offsets.clone()) {
            let (partition, record) = &self.0[offset as usize];
            if *partition == file.partition {
                write(record)?;
            }
        }
        Ok(Some(Supply { found: vec!["the input".into()], ..Supply::default() }))
    }

    fn rewind(&self, _: &[&LostFile]) -> Option<Rewind> {
        None
    }

    fn confirm_output(&self, _: &[u8]) -> Result<()> {
        Ok(())
    }
}

fn names_where(is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let mut names = world(|world| world.names());
    names.retain(|name| is_wanted(name) && !name.contains(ASIDE) && !name.contains("foreign"));
    names
}

fn is_sinks_data(name: &str) -> bool {
    name.contains("/staged/") && (name.ends_with(".segment") || name.ends_with(".piece"))
}

/// Gives the damaged bytes, if there are any and a checkpoint or a record needs them.
fn damage(name: &str) -> Option<Vec<u8>> {
    let mut bytes = world(|world| world.get(name).map(Vec::from)).filter(|it| !it.is_empty())?;
    let damaged = match random(3) {
        0 => None,
        1 => Some(bytes[..bytes.len() - 1].to_vec()),
        _ => {
            bytes[0] ^= 0x40;
            Some(bytes)
        }
    };
    trace(format_args!("{name} is damaged: {damaged:?}"));
    world(|world| world.set(name, damaged.as_deref()));
    let findings = inspect::verify(STORE, &Query::new("")).unwrap().findings;
    damaged.filter(|bytes| !bytes.is_empty() && findings.iter().any(|it| it.object == name))
}

fn any_of(names: &[String]) -> Option<&String> {
    names.get(random(names.len().max(1)))
}

impl Repairs {
    pub fn new(size: Size) -> Self {
        let partitions = [&[""][..], &["a", "b", "b/c"]][size.pick(0, 1)];
        let record =
            |at: usize| (partitions[random(partitions.len())], vec![at as u8 + 1; size.pick(3, 3)]);
        // A manifest is set aside as a stream, which needs more parts than a record.
        world(|world| {
            if let Medium::Bucket(bucket) = &mut world.medium {
                bucket.limits.max_part_size = 4096;
                bucket.limits.part_size *= 40;
                // An old version would stand in for what is damaged.
                bucket.history = None;
            }
        });
        let mut options = SinkOptions::default();
        options.roll_size = size.pick(14, 12) as u64;
        options.header = vec![HEADER];
        let this = Self {
            input: (0..size.pick(3, 6)).map(record).collect(),
            options,
            is_apart: random(3) == 0,
            blows: Cell::new(size.pick(0, 2)),
            damaged: RefCell::default(),
            published: RefCell::default(),
        };
        this.leave_damage(size);
        this
    }

    fn leave_damage(&self, size: Size) {
        let mut sink = self.open().unwrap();
        self.ship(&mut sink, 0..2).unwrap();
        drop(sink);
        let mut victims = Vec::new();
        victims.extend(any_of(&names_where(is_sinks_data)).cloned());
        if size == Size::Least || random(2) == 0 {
            // A power cut may take a spare copy, and then there is only a rollback.
            for name in names_where(|name| name.ends_with(".witness")) {
                let spare = world(|world| world.get(&name).map(Vec::from));
                world(|world| world.set(&name, spare.as_deref()));
            }
            victims.extend(names_where(|name| name.ends_with(".manifest")).pop());
        }

        for target in ["loose/hit", "loose/spared"] {
            let mut stream =
                Stream::open(STORE, target, &Options::new().record(&[]), seed()).unwrap();
            stream.write(b"bytes").unwrap();
            stream.persist().unwrap();
            if target == "loose/hit" {
                victims.extend(names_where(|name| name.ends_with(".resume")).pop());
            }
        }
        *self.damaged.borrow_mut() = victims.iter().filter_map(|name| damage(name)).collect();
    }

    fn open(&self) -> Result<Sink<&'static dyn Store>> {
        Sink::open(STORE, "out", self.is_apart.then_some((STORE, "state")), &self.options, seed())
    }

    fn ship(
        &self,
        sink: &mut Sink<&'static dyn Store>,
        offsets: std::ops::Range<usize>,
    ) -> Result<()> {
        for at in offsets {
            let (partition, record) = &self.input[at];
            let span =
                Span { source: 1, start: at as u64, end: at as u64 + 1, upto: record.len() as u32 };
            sink.write_from(partition, record, &[], &[span], 0)?;
            sink.checkpoint(&[at as u8 + 1], 0)?;
        }
        Ok(())
    }

    fn repair(&self, consent: Consent) -> Result<Vec<Step>> {
        let mut steps = repair::streams(STORE, &Query::new("loose"), &|_| None, consent, seed())?;
        let output = self.is_apart.then_some(Output { store: STORE, directory: "out" });
        let state = if self.is_apart { "state/.onceward-sink" } else { "out/.onceward-sink" };
        steps.extend(repair::store(
            STORE,
            state,
            output,
            &mut Resender(&self.input),
            consent,
            seed(),
        )?);
        Ok(steps)
    }

    /// The source is whole, so the user is asked only whether the consumer has a file.
    fn settle(&self, step: &Step) -> Result<()> {
        let doubts: Vec<_> = step.ways.iter().flat_map(|way| &way.repeats).collect();
        let is_of_consumer = |doubt: &&String| doubt.ends_with("if a consumer has taken that file");
        assert!(
            !doubts.is_empty() && doubts.iter().all(is_of_consumer),
            "the user must choose: {step:?}"
        );
        let is_taken = world(|world| world.taken.keys().any(|name| doubts[0].contains(name)));
        self.repair(Consent::Accept(if is_taken { Cost::Lose } else { Cost::Repeat })).map(drop)
    }

    /// The records of a partition's files, in name order.
    fn shipped(&self, partition: &str) -> Vec<u8> {
        let directory = format!("out/{partition}");
        let published = self.published.borrow();
        let is_here =
            |name: &str| name.rsplit_once('/').unwrap().0 == directory.trim_end_matches('/');
        let files = published.iter().filter(|(name, _)| is_here(name));
        files.flat_map(|(_, bytes)| &bytes[1..]).copied().collect()
    }

    fn check_output(&self, is_complete: bool) {
        for partition in BTreeSet::from_iter(self.input.iter().map(|(partition, _)| *partition)) {
            let records = self.input.iter().filter(|(own, _)| *own == partition);
            let input: Vec<_> = records.flat_map(|(_, record)| record).copied().collect();
            let shipped = self.shipped(partition);
            assert!(
                input.starts_with(&shipped),
                "guarantee 2: {shipped:?} loses or repeats a record"
            );
            assert!(!is_complete || shipped == input, "the job has not finished");
        }
    }
}

impl Workload for Repairs {
    fn work(&self, _: usize) -> Result<()> {
        // Each pair of its calls would be a million runs, so pairs of faults are left to the seeds.
        mark_recovered();
        for step in self.repair(Consent::Harmless)?.iter().filter(|step| step.taken.is_none()) {
            self.settle(step)?;
        }
        let mut sink = match self.open() {
            // The repair has not seen a checkpoint that landed late, so it must be run again.
            Err(error) if error.kind() == Kind::Damaged && SELF.get().is_overlapped => {
                return Err(Error::new(Code::Contended, error.object()));
            }
            opened => opened?,
        };
        let start = sink.position().map_or(0, |position| position[0].into());
        self.ship(&mut sink, start..self.input.len())?;
        sink.finish(&[self.input.len() as u8]).map(drop)
    }

    fn stand_by(&self) -> Result<()> {
        match random(2) {
            0 => inspect::gc(STORE, &Query::new("")).map(drop),
            _ => self.repair(Consent::Plan).map(drop),
        }
    }

    fn saw(&self, change: &Change) {
        let Some(bytes) = change.after.as_ref().filter(|_| is_output(&change.name)) else { return };
        assert!(change.before.is_none(), "guarantee 2: {} is replaced", change.name);
        self.published.borrow_mut().insert(change.name.clone(), bytes.clone());
        self.check_output(false);
    }

    fn probe(&self) {
        let spared = inspect::status(STORE, &Query::new("loose/spared")).unwrap();
        assert_eq!(spared.durable_bytes, Some(5), "guarantee 6: a sound stream is gone");
    }

    fn tamper(&self) {
        // On a disk, a file that goes while its intent stands has been renamed, for all that anyone can tell.
        let is_renaming =
            world(|world| world.is_disk()) && !names_where(|it| it.ends_with(".intent")).is_empty();
        if self.blows.get() > 0 && !is_renaming && random(2) == 0 {
            self.blows.set(self.blows.get() - 1);
            if let Some(name) = any_of(&names_where(is_sinks_data)) {
                let before = world(|world| world.get(name).map(Vec::from));
                self.damaged.borrow_mut().retain(|bytes| Some(bytes) != before.as_ref());
                damage(name);
            }
        }
    }

    fn clean_up(&self) -> fn(&str) -> bool {
        self.check_output(true);
        for (name, bytes) in self.published.borrow().iter() {
            assert!(
                world(|world| world.delivered(name) == Some(bytes)),
                "guarantee 2: {name} is lost"
            );
        }
        // A power cut may undo what a repair that failed has done.
        self.repair(Consent::Harmless).unwrap();
        let aside: Vec<_> =
            world(|world| world.names()).into_iter().filter(|it| it.contains(ASIDE)).collect();
        for bytes in self.damaged.borrow().iter() {
            let has_them = |name: &String| world(|world| world.get(name) == Some(bytes));
            assert!(aside.iter().any(has_them), "damaged bytes are not set aside: {bytes:?}");
        }

        let mut sink = self.open().unwrap();
        for turn in 0..3 {
            sink.checkpoint(&[self.input.len() as u8, turn], 0).unwrap();
        }
        assert_eq!(inspect::verify(STORE, &Query::new("")).unwrap().findings, []);
        |name| {
            let is_kept = [ASIDE, "/manifests/", "loose/"].iter().any(|part| name.contains(part));
            is_kept || name.ends_with(".epoch")
        }
    }
}
