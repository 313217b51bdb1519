//! Single calls that are started, and waited for later.

use crate::store::{Answer, Call, Overlap, Pending, Store};

/// Bytes that calls under way send or hold together.
pub(crate) const ROOM: usize = 32 << 20;

fn overlap(store: &dyn Store) -> Option<&dyn Overlap> {
    store.as_multipart()?.as_overlap()
}

/// How many calls the store takes at once.
pub(crate) fn at_once(store: &dyn Store) -> usize {
    overlap(store).map_or(1, |overlap| overlap.at_once().max(1) as usize)
}

/// Starts a call, if the store can.
pub(crate) fn start(store: &dyn Store, call: Call<'_>) -> Option<Pending<Answer>> {
    Some(overlap(store)?.start(call))
}

/// A call whose failure changes nothing, and which goes on beside what follows. Dropping this waits for it.
pub(crate) struct Beside(Option<Pending<Answer>>);

impl Beside {
    pub fn put(store: &dyn Store, name: &str, bytes: &[u8]) -> Self {
        let started = start(store, Call::Put { name, bytes });
        if started.is_none() {
            let _ = store.put(name, bytes);
        }
        Self(started)
    }

    pub fn delete(store: &dyn Store, name: &str) -> Self {
        let started = start(store, Call::Delete { name });
        if started.is_none() {
            let _ = store.delete(name);
        }
        Self(started)
    }
}

impl Drop for Beside {
    fn drop(&mut self) {
        if let Some(wait) = self.0.take() {
            let _ = wait();
        }
    }
}
