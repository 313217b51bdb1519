//! Open files in a bucket. An instance's memory never shrinks, so their streams stay parked, and their bytes
//! gather here. An instance sends them: when a chunk is full, at a checkpoint, or when room runs out.

use super::memory::{self, Work};
use crate::runtime::component::flink::Stream;
use crate::{Cancel, Code, Error, Handle, Onceward, Result, Runtime, SharedStore, limits, lock};
use onceward_core::stream::Parked;
use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard};

/// A file's writer waits once so many chunks have gathered behind a send.
const BACKLOG: usize = 3;

/// No more files are evicted while so many send, since each takes a thread.
const MOST_SENDING: usize = 16;

/// A buffer of this size has pages of its own, which count only once they are used, and which the system gets back.
const FIRST_CAPACITY: usize = 128 << 10;

static FILES: Mutex<Files> =
    Mutex::new(Files { open: BTreeMap::new(), opened: 0, held: 0, leaving: 0 });
static CHANGED: Condvar = Condvar::new();

struct Files {
    open: BTreeMap<u64, Entry>,
    opened: u64,
    /// Bytes in all entries and sends.
    held: usize,
    /// Those of them in sends.
    leaving: usize,
}

struct Entry {
    store: SharedStore,
    parked: Parked,
    chunk: usize,
    /// The first `kept` are the durable tail, which spares reading it back. The rest are new.
    bytes: Vec<u8>,
    kept: usize,
    is_sending: bool,
    has_sent: bool,
    failure: Option<Error>,
    /// Ends a send in the background.
    cancel: Cancel,
}

impl Entry {
    fn new_bytes(&self) -> usize {
        self.bytes.len() - self.kept
    }

    /// Durable bytes after the last whole chunk, kept or not.
    fn tail(&self) -> usize {
        (self.parked.handle().length() % self.chunk as u64) as usize
    }

    /// How many of the new bytes fill whole chunks.
    fn whole_chunks(&self) -> usize {
        let reach = self.tail() + self.new_bytes();
        (reach - reach % self.chunk).saturating_sub(self.tail())
    }
}

/// Bytes on their way to the store. Dropping it gives their room back.
struct Sending {
    id: u64,
    store: SharedStore,
    parked: Parked,
    chunk: usize,
    tail: usize,
    bytes: Vec<u8>,
    kept: usize,
    /// Whether the entry keeps the tail afterwards.
    keeps_tail: bool,
    /// The stream as it is parked again.
    result: Result<Parked>,
}

impl Files {
    fn entry(&mut self, id: u64) -> Result<&mut Entry> {
        let entry = self.open.get_mut(&id).ok_or_else(|| Error::new(Code::Poisoned, ""))?;
        match &entry.failure {
            Some(failure) => Err(failure.clone()),
            None => Ok(entry),
        }
    }

    /// Takes `count` new bytes of an entry that is not sending. The answer must not be dropped under the lock.
    fn take(&mut self, id: u64, count: usize) -> Result<Sending> {
        let entry = self.entry(id)?;
        let rest = entry.bytes.split_off(entry.kept + count);
        entry.is_sending = true;
        entry.has_sent = true;
        let send = Sending {
            id,
            store: entry.store.clone(),
            parked: entry.parked.clone(),
            chunk: entry.chunk,
            tail: entry.tail(),
            bytes: std::mem::replace(&mut entry.bytes, rest),
            kept: std::mem::take(&mut entry.kept),
            keeps_tail: false,
            result: Err(Error::new(Code::Poisoned, entry.parked.handle().target())),
        };
        self.leaving += send.bytes.len();
        Ok(send)
    }

    /// Lets go of the bytes of the file that has most. The new ones must be sent first.
    fn evict(&mut self) -> Option<Eviction> {
        if self.open.values().filter(|entry| entry.is_sending).count() >= MOST_SENDING {
            return None;
        }
        let idle = self.open.iter_mut().filter(|(_, entry)| !entry.is_sending);
        let (id, entry) = idle.max_by_key(|(_, entry)| entry.bytes.len())?;
        if entry.bytes.is_empty() {
            return None;
        }
        if entry.new_bytes() > 0 && entry.failure.is_none() {
            return Some(Eviction::Send(*id, entry.new_bytes()));
        }
        entry.kept = 0;
        self.held -= std::mem::take(&mut entry.bytes).len();
        Some(Eviction::Done)
    }
}

enum Eviction {
    Done,
    /// So many bytes of this file.
    Send(u64, usize),
}

fn send_in_background(mut files: MutexGuard<'_, Files>, id: u64, count: usize) -> Result<()> {
    let cancel = files.entry(id)?.cancel.clone();
    let mut send = files.take(id, count)?;
    drop(files);

    let run = move || send.result = cancel.run(|| send.run(Stream::park));
    let thread = std::thread::Builder::new().name("onceward-send".into());
    thread.spawn(run).map(drop).map_err(|error| crate::no_thread(&error))
}

impl Sending {
    /// Writes the bytes in an instance, and then calls `end`.
    fn run<T>(&self, end: impl FnOnce(&Stream) -> Result<T>) -> Result<T> {
        let (kept, new) = self.bytes.split_at(self.kept);
        let mut work = Work::to_send(self.tail, new.len(), self.chunk)?;
        let stream = work.instance(&self.store)?.unpark(&self.store, &self.parked, kept)?;
        for block in new.chunks(limits::BUFFER) {
            stream.write(block)?;
        }
        end(&stream)
    }
}

impl Drop for Sending {
    fn drop(&mut self) {
        let mut bytes = std::mem::take(&mut self.bytes);
        let mut files = lock(&FILES);
        files.held -= bytes.len();
        files.leaving -= bytes.len();
        CHANGED.notify_all();

        let Some(entry) = files.open.get_mut(&self.id) else { return };
        entry.is_sending = false;
        match &self.result {
            Ok(parked) => entry.parked = parked.clone(),
            Err(error) => entry.failure = Some(error.clone()),
        }
        if self.keeps_tail
            && let Some(start) = bytes.len().checked_sub(entry.tail())
        {
            bytes.drain(..start);
            bytes.shrink_to_fit();
            let kept = bytes.len();
            entry.kept = kept;
            entry.bytes = bytes;
            files.held += kept;
        }
    }
}

/// One open file. Dropping it frees its bytes, and deletes nothing.
pub(super) struct Gathering(u64);

impl Gathering {
    pub fn new(store: SharedStore, parked: Parked) -> Self {
        let entry = Entry {
            store,
            chunk: parked.handle().chunk().unwrap_or(limits::CHUNK) as usize,
            parked,
            bytes: Vec::new(),
            kept: 0,
            is_sending: false,
            has_sent: false,
            failure: None,
            cancel: Cancel::new(),
        };
        let mut files = lock(&FILES);
        files.opened += 1;
        let id = files.opened;
        files.open.insert(id, entry);
        Self(id)
    }

    /// `bytes` are few beside the bound on memory.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let mut files = self.make_room(bytes.len())?;
        let entry = files.entry(self.0)?;
        entry.bytes.reserve(FIRST_CAPACITY.saturating_sub(entry.bytes.len()));
        entry.bytes.extend_from_slice(bytes);
        let due = if entry.is_sending { 0 } else { entry.whole_chunks() };
        files.held += bytes.len();

        if due > 0 {
            send_in_background(files, self.0, due)?;
        }
        Ok(())
    }

    fn make_room(&self, wanted: usize) -> Result<MutexGuard<'static, Files>> {
        let room = memory::for_gathering();
        let mut files = lock(&FILES);
        loop {
            // This starts early, so that writers seldom wait for it.
            if files.held - files.leaving + wanted > room / 4 * 3 {
                match files.evict() {
                    Some(Eviction::Done) => continue,
                    Some(Eviction::Send(id, count)) => {
                        send_in_background(files, id, count)?;
                        files = lock(&FILES);
                        continue;
                    }
                    None => {}
                }
            }

            let entry = files.entry(self.0)?;
            let is_behind = entry.is_sending && entry.bytes.len() >= BACKLOG * entry.chunk;
            if !is_behind && files.held + wanted <= room {
                return Ok(files);
            }
            files = memory::wait(&CHANGED, files)?;
        }
    }

    /// Waits for a send in the background.
    fn idle(&self) -> Result<MutexGuard<'static, Files>> {
        let mut files = lock(&FILES);
        while files.open.get(&self.0).is_some_and(|entry| entry.is_sending) {
            files = memory::wait(&CHANGED, files)?;
        }
        Ok(files)
    }

    fn take_all(&self) -> Result<Sending> {
        let mut files = self.idle()?;
        let count = files.entry(self.0)?.new_bytes();
        files.take(self.0, count)
    }

    pub fn persist(&self) -> Result<Handle> {
        let mut files = self.idle()?;
        let entry = files.entry(self.0)?;
        // Most of many partitions may be quiet. An empty stream still has to leave its trace.
        if entry.new_bytes() == 0 && entry.parked.handle().length() > 0 {
            return Ok(entry.parked.handle().clone());
        }
        drop(files);

        let mut send = self.take_all()?;
        send.keeps_tail = true;
        send.result = send.run(|stream| stream.persist().and_then(|_| stream.park()));
        send.result.clone().map(|parked| parked.handle().clone())
    }

    pub fn seal(&self) -> Result<Handle> {
        self.take_all()?.run(Stream::seal)
    }

    pub fn commit(&self) -> Result<()> {
        self.take_all()?.run(Stream::commit)
    }

    pub fn discard(&self) -> Result<()> {
        let files = self.idle()?;
        let Some(entry) = files.open.get(&self.0).filter(|entry| entry.has_sent) else {
            return Ok(());
        };
        let store = entry.store.clone();
        let handle = entry.parked.handle().clone();
        drop(files);

        let _work = Work::reserve(0)?;
        Onceward::with_runtime(store, &Runtime::component()).discard(&handle)
    }
}

impl Drop for Gathering {
    fn drop(&mut self) {
        let mut files = lock(&FILES);
        if let Some(entry) = files.open.remove(&self.0) {
            entry.cancel.abort();
            files.held -= entry.bytes.len();
            CHANGED.notify_all();
        }
    }
}
