//! Threads that copy small files side by side, within a bound on their bytes.

use crate::lock;
use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread::{Builder, Scope};

/// Bytes of the files that wait or are under way.
const ROOM: u64 = 24 << 20;

/// Enough for the component. Hundreds of the default size would use up a limited address space.
const STACK: usize = 1 << 20;

type Job<'a> = Box<dyn FnOnce() + Send + 'a>;

#[derive(Default)]
struct State<'a> {
    /// Each with its bytes.
    queue: VecDeque<(u64, Job<'a>)>,
    /// Of the jobs that have not ended.
    jobs: usize,
    bytes: u64,
    threads: usize,
    is_closed: bool,
}

pub struct Workers<'a> {
    most: usize,
    state: Mutex<State<'a>>,
    has_work: Condvar,
    has_room: Condvar,
}

impl<'a> Workers<'a> {
    pub fn new(most: usize) -> Self {
        Self { most, state: Mutex::default(), has_work: Condvar::new(), has_room: Condvar::new() }
    }

    /// Has a thread run `job`, once there is room. If none is to be had, it runs it itself.
    pub fn run<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>, bytes: u64, job: Job<'a>) {
        let is_full = |state: &mut State<'_>| {
            state.jobs > 0 && (state.jobs >= 2 * self.most || state.bytes + bytes > ROOM)
        };
        let mut state = self
            .has_room
            .wait_while(lock(&self.state), is_full)
            .unwrap_or_else(PoisonError::into_inner);
        if state.jobs >= state.threads && state.threads < self.most {
            let started = Builder::new().stack_size(STACK).spawn_scoped(scope, || self.work());
            state.threads += usize::from(started.is_ok());
        }
        if state.threads == 0 {
            drop(state);
            return job();
        }
        state.jobs += 1;
        state.bytes += bytes;
        state.queue.push_back((bytes, job));
        self.has_work.notify_one();
    }

    /// The threads end once all jobs have.
    pub fn close(&self) {
        lock(&self.state).is_closed = true;
        self.has_work.notify_all();
    }

    fn work(&self) {
        let is_idle = |state: &mut State<'_>| state.queue.is_empty() && !state.is_closed;
        loop {
            let mut state = self
                .has_work
                .wait_while(lock(&self.state), is_idle)
                .unwrap_or_else(PoisonError::into_inner);
            let Some((bytes, job)) = state.queue.pop_front() else { return };
            drop(state);
            job();

            let mut state = lock(&self.state);
            state.jobs -= 1;
            state.bytes -= bytes;
            self.has_room.notify_one();
        }
    }
}
