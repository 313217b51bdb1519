//! An engine that replays batches. Each worker is a driver with its tasks, and each try at a batch
//! makes other files, so two tries that are both published show.

use super::{Size, Workload, expect_none, is_output, report_changes};
use crate::run::{SELF, mark_recovered};
use crate::store::STORE;
use crate::world::{Change, random, seed, world};
use onceward_core::batch::Batch;
use onceward_core::format::Handle;
use onceward_core::inspect::{self, Query};
use onceward_core::stream::{Options, Stream};
use onceward_core::{Code, Error, Kind, Result};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

pub struct Batches {
    size: Size,
    tasks: usize,
    /// For each batch, whether it replaces those before it.
    replaces: Vec<bool>,
    /// Whether drivers go by one run's name, so that nothing but their manifests keeps them apart.
    is_one_run: bool,
    model: RefCell<Model>,
}

#[derive(Default)]
struct Model {
    /// How many batches the engine knows to be committed.
    done: usize,
    tries: u8,
    shared_run: usize,
    /// For each batch, the try whose files have appeared, and their names by task.
    published: BTreeMap<usize, (u8, BTreeMap<u8, String>)>,
    deleted: BTreeSet<String>,
}

impl Batches {
    pub fn new(size: Size) -> Self {
        let replaces = match size {
            Size::Least => vec![false, true],
            Size::Varied => (0..size.pick(1, 3)).map(|_| random(4) == 0).collect(),
        };
        let is_one_run = size == Size::Varied && random(3) == 0;
        Self { size, tasks: size.pick(1, 1), replaces, is_one_run, model: RefCell::default() }
    }

    fn stage(batch: &Batch, attempt: u8, task: usize) -> Result<Handle> {
        let (target, ticket) = batch.begin_file(["", "k=1"][task], task as u32, ".x", seed())?;
        let mut file = Stream::open(STORE, &target, &Options::new().ticket(&ticket)?, seed())?;
        file.write(&[batch.number as u8, attempt, task as u8])?;
        file.seal(&mut [0; 16]).cloned()
    }

    fn try_batch(&self, run: &str, number: usize) -> Result<()> {
        let mut batch = Batch::new("out", "", number as u64);
        batch.replace = self.replaces[number];
        self.model.borrow_mut().tries += 1;
        let attempt = self.model.borrow().tries;
        let staged = (0..self.tasks + usize::from(self.size == Size::Varied) * random(2))
            .map(|task| Self::stage(&batch, attempt, task % self.tasks));
        // A task that outlives its batch has its staging taken away.
        let mut files = staged.collect::<Result<Vec<_>>>().map_err(|error| {
            match batch.last_recorded(STORE) {
                Ok(last) if last < Some(batch.number) => error,
                _ => Error::new(Code::Fenced, ""),
            }
        })?;
        // Those beyond are speculative tries, which the driver never hears of.
        files.truncate(self.tasks);
        let committed = batch.commit(STORE, run, &files, seed())?;
        expect_none(&committed.cleanup_failures);
        report_changes(self);
        let model = &mut *self.model.borrow_mut();
        let (winner, names) = &model.published[&number];
        assert_eq!(names.len(), self.tasks, "batch {number} is committed, and not whole");
        assert!(!committed.recorded || *winner == attempt, "batch {number} has another's files");
        model.done = model.done.max(number + 1);
        Ok(())
    }

    fn drive(&self, run: usize) -> Result<()> {
        // A driver that has died before it noted a commit replays that batch.
        let (start, run) = (self.model.borrow().done.saturating_sub(1), run.to_string());
        for number in start..self.replaces.len() {
            self.try_batch(&run, number).or_else(|error| match error.kind() {
                Kind::Unavailable if SELF.get().is_disturbed && self.size == Size::Varied => {
                    self.try_batch(&run, number)
                }
                _ => Err(error),
            })?;
            mark_recovered();
        }
        Ok(())
    }

    /// The batches up to `count` that no later one of them replaces.
    fn standing(&self, count: usize) -> std::ops::Range<usize> {
        self.replaces[..count].iter().rposition(|replaces| *replaces).unwrap_or(0)..count
    }
}

impl Workload for Batches {
    fn work(&self, id: usize) -> Result<()> {
        if !self.is_one_run {
            return self.drive(id);
        }
        let shared = self.model.borrow().shared_run;
        // A run that is fenced stays so, and the engine starts another.
        self.drive(shared).or_else(|error| {
            if error.kind() != Kind::Fenced {
                return Err(error);
            }
            self.model.borrow_mut().shared_run = id;
            self.drive(id)
        })
    }

    fn deletes_output(&self) -> bool {
        true
    }

    fn saw(&self, change: &Change) {
        let (name, model) = (&change.name, &mut *self.model.borrow_mut());
        match (change.before.as_deref(), change.after.as_deref()) {
            _ if !is_output(name) => {}
            (None, Some(&[number, attempt, task])) => {
                let (winner, names) =
                    model.published.entry(number.into()).or_insert((attempt, BTreeMap::new()));
                assert_eq!(
                    *winner, attempt,
                    "guarantee 2: two tries of batch {number} are published"
                );
                assert_eq!(
                    names.entry(task).or_insert(name.clone()),
                    name,
                    "guarantee 2: a task is published twice"
                );
                assert!(
                    !model.deleted.contains(name),
                    "guarantee 2: {name} was replaced, and appears again"
                );
            }
            (Some(&[number, ..]), None) => {
                let replaces_it = |(later, (_, names)): (&usize, &(u8, BTreeMap<_, _>))| {
                    *later > number.into() && self.replaces[*later] && names.len() == self.tasks
                };
                assert!(
                    model.published.iter().any(replaces_it),
                    "guarantee 6: nothing has replaced {name}"
                );
                model.deleted.insert(name.clone());
            }
            _ => panic!("guarantee 2: {name} is torn or changed"),
        }
    }

    fn probe(&self) {
        let findings = inspect::verify(STORE, &Query::new("")).unwrap().findings;
        assert!(
            findings.is_empty(),
            "guarantees 1 and 6: a recorded batch has lost something: {findings:?}"
        );
        let model = self.model.borrow();
        for (number, (_, names)) in model.published.range(..model.done) {
            for name in names.values() {
                let is_there = world(|world| world.get(name).is_some());
                let is_delivered = world(|world| world.delivered(name).is_some());
                match self.standing(model.done).contains(number) {
                    true => assert!(
                        is_delivered || model.deleted.contains(name),
                        "guarantee 2: {name} is lost"
                    ),
                    false => assert!(!is_there, "{name} was replaced, and is still there"),
                }
            }
        }
    }

    fn clean_up(&self) -> fn(&str) -> bool {
        assert_eq!(self.model.borrow().done, self.replaces.len(), "the job has not finished");
        // The next commit, even of no files, collects all that tasks have left.
        let last = Batch::new("out", "", self.replaces.len() as u64);
        expect_none(&last.commit(STORE, "last", &[], seed()).unwrap().cleanup_failures);
        self.probe();
        |name| name.ends_with(".epoch") || name.contains("/manifests/")
    }
}
