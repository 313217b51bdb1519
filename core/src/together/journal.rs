//! What one job has asked its stores, and what they have answered.

use crate::format::digest::digest;
use crate::store::{Answer, Exclusion, Fault, Pending, StoreError, StoreResult};
use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::cell::{Cell, RefCell};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Each run repeats the ones before it, so a job that needs more goes on alone.
const MOST_RUNS: usize = 48;

/// About what an entry of a listing takes.
const ENTRY_BYTES: usize = 256;

/// Tells one call from another, so that a job which strays from its journal is stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Label(u128);

impl Label {
    pub fn new(call: &str, name: &str) -> Self {
        Self(digest(call.bytes().chain(name.bytes())))
    }
}

#[derive(Default)]
pub(super) struct Journal {
    answered: Vec<(Label, StoreResult<Answer>)>,
    /// The calls that follow those.
    under_way: Vec<(Label, Pending<Answer>)>,
    answered_bytes: usize,
    under_way_bytes: usize,
    runs: usize,
    /// As the job first saw it. Another job's probe may have changed it since.
    exclusion: Option<Exclusion>,
    /// Whether its next run is its last: past the journal, that one waits for each call itself.
    goes_alone: bool,
}

impl Journal {
    pub const fn bytes(&self) -> usize {
        self.answered_bytes + self.under_way_bytes
    }

    /// Waits for the calls that are under way.
    pub fn wait(&mut self) {
        for (label, wait) in self.under_way.drain(..) {
            let answer = wait();
            self.answered_bytes += match &answer {
                Ok(Answer::Bytes(bytes)) => bytes.capacity(),
                Ok(Answer::Entries(entries)) => entries.len() * ENTRY_BYTES,
                Ok(Answer::Revisions(revisions)) => revisions.len() * ENTRY_BYTES,
                _ => ENTRY_BYTES,
            };
            self.answered.push((label, answer));
        }
        self.under_way_bytes = 0;
    }

    /// Begins a run, in which the journal may grow to `room` bytes.
    pub fn run(&mut self, room: usize) -> Run<'_> {
        self.runs += 1;
        Run {
            is_alone: self.goes_alone || self.runs > MOST_RUNS,
            journal: RefCell::new(self),
            room,
            next: Cell::new(0),
            is_cut_short: Arc::default(),
            has_strayed: Cell::new(false),
            has_proven: Cell::new(false),
        }
    }
}

/// One pass of a job over its journal.
pub(super) struct Run<'a> {
    journal: RefCell<&'a mut Journal>,
    room: usize,
    is_alone: bool,
    next: Cell<usize>,
    /// A [`Pending`] sets it, and can borrow nothing.
    is_cut_short: Arc<AtomicBool>,
    has_strayed: Cell<bool>,
    has_proven: Cell<bool>,
}

fn ready(answer: StoreResult<Answer>) -> Pending<Answer> {
    Box::new(|| answer)
}

impl Run<'_> {
    /// Whether the job has needed an answer that has not come. Its result then means nothing.
    pub fn is_cut_short(&self) -> bool {
        self.is_cut_short.load(Relaxed)
    }

    fn has_ended(&self) -> bool {
        self.is_cut_short() || self.has_strayed.get()
    }

    /// What the job knows of the store's conditions, of which `now` is known.
    pub fn exclusion(&self, now: Exclusion) -> Exclusion {
        let first = *self.journal.borrow_mut().exclusion.get_or_insert(now);
        if self.has_proven.get() { Exclusion::Proven } else { first }
    }

    /// The job's probe has passed. Says whether that was on real answers.
    pub fn note_proven(&self) -> bool {
        self.has_proven.set(true);
        !self.has_ended()
    }

    /// Whether calls now go straight to the store.
    pub fn is_live(&self) -> bool {
        let is_past_journal = self.next.get() >= self.journal.borrow().answered.len();
        self.is_alone && is_past_journal && !self.has_ended()
    }

    /// For a call that no journal holds. Unless the run is live, it ends here, and the next one will be.
    pub fn require_live(&self) -> StoreResult<()> {
        if self.is_live() {
            return Ok(());
        }
        if self.is_alone {
            return Err(self.stray());
        }
        if !self.has_ended() {
            self.journal.borrow_mut().goes_alone = true;
            self.is_cut_short.store(true, Relaxed);
        }
        Err(Fault::Failed.into())
    }

    fn stray(&self) -> StoreError {
        self.has_strayed.set(true);
        StoreError::new(
            Fault::Failed,
            "a job did not repeat its calls, which is a fault in onceward",
        )
    }

    /// Gives the journal's answer to the job's next call, or has `start` make it. The call sends or
    /// asks for so many `bytes`.
    pub fn call(
        &self,
        label: Label,
        bytes: usize,
        start: impl FnOnce() -> Pending<Answer>,
    ) -> Pending<Answer> {
        if self.has_ended() {
            return ready(Err(Fault::Failed.into()));
        }
        if let Some((known, answer)) = self.journal.borrow().answered.get(self.next.get()) {
            self.next.set(self.next.get() + 1);
            return ready(if *known == label { answer.clone() } else { Err(self.stray()) });
        }
        if self.is_alone || self.journal.borrow().bytes() + bytes > self.room {
            return match self.require_live() {
                Ok(()) => start(),
                Err(error) => ready(Err(error)),
            };
        }

        let wait = start();
        let mut journal = self.journal.borrow_mut();
        journal.under_way.push((label, wait));
        journal.under_way_bytes += bytes;
        let is_cut_short = self.is_cut_short.clone();
        Box::new(move || {
            is_cut_short.store(true, Relaxed);
            Err(Fault::Failed.into())
        })
    }
}
