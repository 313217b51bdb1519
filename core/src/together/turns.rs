//! Running jobs in turn, each as far as its answers go.

use super::calls::ROOM;
use super::journal::Journal;
use super::replayed::Replayed;
use crate::Error;
use crate::store::Store;
use alloc::collections::VecDeque;

/// Keeps `width` of `count` jobs going. Once one has ended with a failure, it begins no more, and gives that.
pub(super) fn take(
    store: &dyn Store,
    other: &dyn Store,
    width: usize,
    count: usize,
    job: &mut impl FnMut(usize, &dyn Store, &dyn Store) -> Option<Error>,
) -> Option<Error> {
    let mut begun = 0;
    let mut waiting = VecDeque::<(usize, Journal)>::new();
    let mut stop = None;
    loop {
        if stop.is_none() && begun < count && waiting.len() < width {
            waiting.push_front((begun, Journal::default()));
            begun += 1;
        }
        let Some((at, mut journal)) = waiting.pop_front() else {
            return stop;
        };

        journal.wait();
        let held: usize = waiting.iter().map(|(_, journal)| journal.bytes()).sum();
        let run = journal.run(ROOM.saturating_sub(held));
        let failure =
            job(at, &Replayed { store, run: &run }, &Replayed { store: other, run: &run });
        if run.is_cut_short() {
            waiting.push_back((at, journal));
        } else {
            stop = stop.or(failure);
        }
    }
}
