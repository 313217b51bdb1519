//! Independent jobs that share their round trips to an object store.
//!
//! A job is ordinary blocking code, and the core has no threads. So a job runs until it needs an answer
//! that has not come. From there on its calls fail and do nothing, and its result is thrown away. Once
//! the answer is in, the job runs again from its start, and its journal gives it the earlier answers.
//!
//! To the store, each job makes the calls that it would make alone, in the same order. For that, a job
//! must depend only on those answers, and change nothing but the stores that it is given.

mod calls;
#[cfg(target_has_atomic = "ptr")]
mod journal;
#[cfg(target_has_atomic = "ptr")]
mod replayed;
#[cfg(target_has_atomic = "ptr")]
mod turns;

pub(crate) use calls::{Beside, ROOM, at_once, start};

use crate::store::Store;
use crate::{Code, Error, Kind, Result};
use alloc::{collections::BTreeMap, vec::Vec};
use core::cell::RefCell;

/// Runs `job` for each item, with one result for each. After a failure that the others would meet too,
/// those that have not begun fail the same way.
pub(crate) fn each<I, T>(
    store: &dyn Store,
    items: &[I],
    job: impl Fn(&dyn Store, &I) -> Result<T>,
) -> Vec<Result<T>> {
    each_with(store, store, items, |store, _, item| job(store, item))
}

/// As [`each`], for jobs that read through a buffer. They run one at a time, so all have the same.
pub(crate) fn each_buffered<I, T>(
    store: &dyn Store,
    items: &[I],
    buffer: &mut [u8],
    job: impl Fn(&dyn Store, &I, &mut [u8]) -> Result<T>,
) -> Vec<Result<T>> {
    let buffer = RefCell::new(buffer);
    each(store, items, |store, item| job(store, item, &mut buffer.borrow_mut()))
}

/// As [`each`], for jobs that also make the five basic calls on a second store.
pub(crate) fn each_with<I, T>(
    store: &dyn Store,
    other: &dyn Store,
    items: &[I],
    job: impl Fn(&dyn Store, &dyn Store, &I) -> Result<T>,
) -> Vec<Result<T>> {
    let mut results: Vec<Option<Result<T>>> = items.iter().map(|_| None).collect();
    let stop = run_all(store, other, items.len(), &mut |at, store, other| {
        results[at].insert(job(store, other, &items[at])).as_ref().err().cloned()
    });
    results.into_iter().map(|result| result.unwrap_or_else(|| Err(stop.clone()))).collect()
}

/// As [`each`], for two jobs of different kinds.
pub(crate) fn both<A, B>(
    store: &dyn Store,
    first: impl Fn(&dyn Store) -> Result<A>,
    second: impl Fn(&dyn Store) -> Result<B>,
) -> (Result<A>, Result<B>) {
    let mut of_first = None;
    let mut of_second = None;
    let stop = run_all(store, store, 2, &mut |at, store, _| match at {
        0 => of_first.insert(first(store)).as_ref().err().cloned(),
        _ => of_second.insert(second(store)).as_ref().err().cloned(),
    });
    (of_first.unwrap_or_else(|| Err(stop.clone())), of_second.unwrap_or(Err(stop)))
}

/// Parts items into waves that can run together. Two with the same key are in separate waves, in their order.
pub(crate) fn waves<I, K: Ord>(keyed: impl Iterator<Item = (I, K)>) -> Vec<Vec<I>> {
    let mut waves = Vec::<Vec<I>>::new();
    let mut earlier = BTreeMap::<K, usize>::new();
    for (item, key) in keyed {
        let wave = earlier.entry(key).or_default();
        if *wave == waves.len() {
            waves.push(Vec::new());
        }
        waves[*wave].push(item);
        *wave += 1;
    }
    waves
}

/// Whether the other jobs would meet it too.
fn is_general(error: &Error) -> bool {
    matches!(error.kind(), Kind::Unavailable | Kind::Fenced) && error.code() != Code::Contended
}

/// Runs the job with this number once, and gives its failure.
type Job<'a> = dyn FnMut(usize, &dyn Store, &dyn Store) -> Option<Error> + 'a;

/// Gives the failure for which jobs were left out, if any were.
fn run_all(store: &dyn Store, other: &dyn Store, count: usize, job: &mut Job<'_>) -> Error {
    let mut job =
        |at, store: &dyn Store, other: &dyn Store| job(at, store, other).filter(is_general);
    let stop = match at_once(store).min(count) {
        #[cfg(target_has_atomic = "ptr")]
        width @ 2.. => turns::take(store, other, width, count, &mut job),
        _ => (0..count).find_map(|at| job(at, store, other)),
    };
    stop.unwrap_or_else(|| Error::new(Code::Contended, ""))
}
