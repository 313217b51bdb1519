//! Sealing many streams at once.

use crate::{Result, Sealed, Stream, lock};
use std::sync::{Mutex, mpsc};
use std::thread;

/// A disk serves syncs that wait together with one flush, and an object store answers in parallel.
const THREADS: usize = 16;

/// Seals the streams on a few threads, while the caller's thread makes the next ones. It gives one
/// result for each, in order, for [`Onceward::commit_all`](crate::Onceward::commit_all). Few streams
/// are open at any time, however many there are.
#[must_use = "a sealed stream is not published until it is committed"]
pub fn seal_all(streams: impl IntoIterator<Item = Result<Stream>>) -> Vec<Result<Sealed>> {
    let (waiting, next) = mpsc::sync_channel::<(usize, Result<Stream>)>(THREADS);
    let (next, results) = (Mutex::new(next), Mutex::new(Vec::new()));
    let seal = |(at, stream): (usize, Result<Stream>)| {
        let sealed = stream.and_then(Stream::seal);
        lock(&results).push((at, sealed));
    };
    let take = || lock(&next).recv().ok();
    thread::scope(|scope| {
        let mut sealers = Vec::new();
        for work in streams.into_iter().enumerate() {
            if sealers.len() < THREADS {
                let sealer = || std::iter::from_fn(take).for_each(seal);
                sealers.extend(thread::Builder::new().spawn_scoped(scope, sealer));
            }
            // With the queue full the caller helps, so that it never waits for threads that are gone.
            match waiting.try_send(work) {
                Ok(()) => {}
                Err(mpsc::TrySendError::Full(work) | mpsc::TrySendError::Disconnected(work)) => {
                    seal(work)
                }
            }
        }
        drop(waiting);
        std::iter::from_fn(take).for_each(seal);
    });
    let mut results = std::mem::take(&mut *lock(&results));
    results.sort_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, sealed)| sealed).collect()
}
