//! SeaTunnel's masters. Each worker restores one pipeline, and checkpoints it to its end.
//!
//! A checkpoint holds its whole history: the master of each one before it. So a master that goes on from
//! an older one than was acknowledged shows.

use super::{Size, Workload};
use crate::run::{SELF, mark_recovered};
use crate::store::STORE;
use crate::world::{Change, seed};
use onceward_core::seatunnel::{self, Pipeline, Standing};
use onceward_core::{Kind, Result};
use std::cell::RefCell;

const PIPELINE: Pipeline<'_> = Pipeline { job: "7", number: 1 };

pub struct SeaTunnel {
    steps: usize,
    /// The latest history that a sink may have committed.
    acknowledged: RefCell<Vec<u8>>,
}

impl SeaTunnel {
    pub fn new(size: Size) -> Self {
        Self { steps: size.pick(3, 3), acknowledged: RefCell::default() }
    }

    fn restore(&self) -> Result<(u64, Vec<u8>)> {
        let acknowledged = self.acknowledged.borrow().clone();
        let (id, history) = seatunnel::load(STORE, PIPELINE, None)?.unwrap_or_default();
        assert!(
            history.starts_with(&acknowledged),
            "guarantee 1: {history:?} lacks {acknowledged:?}"
        );
        Ok((id, history))
    }

    /// Saves may return in another order than they took effect.
    fn acknowledge(&self, history: &[u8]) {
        let acknowledged = &mut *self.acknowledged.borrow_mut();
        let agrees = acknowledged.iter().zip(history).all(|(one, other)| one == other);
        assert!(agrees, "guarantee 5: both {history:?} and {acknowledged:?} are acknowledged");
        if history.len() > acknowledged.len() {
            *acknowledged = history.into();
        }
    }
}

impl Workload for SeaTunnel {
    fn work(&self, master: usize) -> Result<()> {
        let (restored, mut history) = self.restore()?;
        let mut lease = None;
        let mut retries = 2;
        let mut id = restored;
        while history.len() < self.steps {
            // After a failure the engine goes back to its last checkpoint, and on with the next id.
            id += 1;
            let next = [&history[..], &[master as u8]].concat();
            let mut store = || {
                let held = match lease {
                    Some(held) => held,
                    None => {
                        *lease.insert(seatunnel::take_over(STORE, PIPELINE, restored, 3, seed())?)
                    }
                };
                seatunnel::save(STORE, PIPELINE, held, id, &next, seed()).map(|()| held)
            };
            match store() {
                Ok(held) => {
                    self.acknowledge(&next);
                    mark_recovered();
                    history = next;
                    seatunnel::delete(STORE, PIPELINE, held, &[id.saturating_sub(2)], seed())?;
                }
                Err(error) if error.kind() == Kind::Damaged || retries == 0 => return Err(error),
                Err(_) => {
                    let standing = SELF.get();
                    assert!(
                        standing.is_disturbed || standing.is_overlapped,
                        "a save fails with no fault"
                    );
                    retries -= 1;
                }
            }
        }
        Ok(())
    }

    fn saw(&self, _: &Change) {}

    fn probe(&self) {
        self.restore().unwrap();
    }

    fn clean_up(&self) -> fn(&str) -> bool {
        let (id, history) = self.restore().unwrap();
        assert_eq!(history.len(), self.steps, "the job has not finished");
        seatunnel::delete_job(STORE, PIPELINE.job, &[(1, Standing::Knows(id))]).unwrap();
        |_| false
    }
}
