//! The few instances that all open files on disks share, since one for each file would grow without bound.

use super::memory;
use crate::runtime::component::flink::Instance;
use crate::{Result, SharedStore, lock};
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static LANES: Mutex<BTreeMap<usize, Instance>> = Mutex::new(BTreeMap::new());
static THREADS: AtomicUsize = AtomicUsize::new(0);

// A task's files are all used by its one thread, so they never wait for each other.
thread_local!(static THREAD: usize = THREADS.fetch_add(1, Relaxed));

/// Where a stream on `store` is opened or recovered. One on an object store is parked at once.
pub(super) fn for_stream(store: &SharedStore) -> Result<Instance> {
    if store.as_append().is_none() {
        return Instance::start(store);
    }

    let lane = THREAD.with(|thread| thread % memory::lanes());
    let shared = lock(&LANES).get(&lane).cloned();
    if let Some(instance) = shared.filter(|instance| instance.memory().is_some()) {
        return Ok(instance);
    }
    let instance = Instance::start(store)?;
    lock(&LANES).insert(lane, instance.clone());
    Ok(instance)
}
