//! Noticing that a server is out of reach, and logging that at its start, at growing intervals and at its end.

use crate::lock;
use crate::log::OUTAGE_TARGET;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A request that fails for less than this is no outage.
const HICCUP: Duration = Duration::from_secs(2);

/// Nor is one that makes no progress for less than this.
pub(super) const SILENCE: Duration = Duration::from_secs(4);

const LONGEST_INTERVAL: Duration = Duration::from_secs(3600);

/// How a store's requests have fared.
#[derive(Clone, Copy, Default)]
pub(crate) struct Link {
    pub retries: u64,
    /// When the outage began, while there is one.
    pub down_since: Option<Instant>,
    pub last_answer: Option<Instant>,
}

#[derive(Default)]
struct State {
    link: Link,
    /// The requests under way that are part of the outage. Others may be answered meanwhile.
    failing: usize,
    /// The length of the outage at which it is logged next.
    next_report: Duration,
}

#[derive(Default)]
pub(super) struct Outages(Mutex<State>);

/// One request, with all its tries.
pub(super) struct Request<'a> {
    outages: &'a Outages,
    is_failing: AtomicBool,
}

fn whole_seconds(time: Duration) -> humantime::FormattedDuration {
    humantime::format_duration(Duration::from_secs(time.as_secs()))
}

impl Outages {
    pub fn link(&self) -> Link {
        lock(&self.0).link
    }

    pub const fn request(&self) -> Request<'_> {
        Request { outages: self, is_failing: AtomicBool::new(false) }
    }
}

impl Request<'_> {
    pub fn count_retry(&self) {
        lock(&self.outages.0).link.retries += 1;
    }

    /// It has got nowhere for so long.
    pub fn fail(&self, length: Duration, cause: &str) {
        if length < HICCUP {
            return;
        }
        let mut state = lock(&self.outages.0);
        state.failing += usize::from(!self.is_failing.swap(true, Relaxed));
        let is_new = state.link.down_since.is_none();
        let now = Instant::now();
        let length =
            now - *state.link.down_since.get_or_insert(now.checked_sub(length).unwrap_or(now));
        if !is_new && length < state.next_report {
            return;
        }
        state.next_report = length + length.min(LONGEST_INTERVAL);
        drop(state);

        if is_new {
            tracing::warn!(name: "outage", target: OUTAGE_TARGET, "the store is out of reach, and is tried again: {cause}");
        } else {
            let length = whole_seconds(length);
            tracing::warn!(name: "outage", target: OUTAGE_TARGET, "the store is still out of reach after {length}: {cause}");
        }
    }

    /// The server has answered it, if only to refuse it.
    pub fn succeed(&self) {
        let mut state = lock(&self.outages.0);
        state.failing -= usize::from(self.is_failing.swap(false, Relaxed));
        state.link.last_answer = Some(Instant::now());
        let is_over = state.failing == 0;
        let ended = state.link.down_since.take_if(|_| is_over);
        drop(state);

        if let Some(since) = ended {
            let length = whole_seconds(since.elapsed());
            tracing::warn!(name: "outage-over", target: OUTAGE_TARGET, "the store answers again, after {length}");
        }
    }
}

/// One that gives up leaves the outage for the next answer to end.
impl Drop for Request<'_> {
    fn drop(&mut self) {
        if *self.is_failing.get_mut() {
            lock(&self.outages.0).failing -= 1;
        }
    }
}
