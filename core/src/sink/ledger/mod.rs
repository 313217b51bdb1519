//! The ledger: what a source keeps beside its position, and which ranges of the source each
//! unpublished file holds. A checkpoint writes only what has changed in it.
//!
//! Recent changes lie in the sink's state. When they outgrow it they become a page, a blob that later
//! checkpoints share. A new page takes in the last ones unless they are much larger, so there are few.

mod merge;
mod ranges;

pub(super) use merge::LedgerReader;
pub use merge::{LedgerItem, SourceRange};
pub(super) use ranges::Ranges;
pub use ranges::Span;

use crate::checkpoint::{Blob, Job};
use crate::format::ledger::{Key, LedgerState, Value, emit_change, page_name};
use crate::format::wire::Writer;
use crate::stream::StoreRef;
use crate::{Code, Error, Result, Seed, limits};
use alloc::vec::Vec;
use merge::Merge;

/// Bytes of changes that a state holds.
const IN_STATE: usize = 2 << 10;

/// Bytes of changes that wait in memory for a checkpoint.
const IN_MEMORY: usize = 1 << 20;

pub(super) struct Ledger<S: StoreRef> {
    store: S,
    seed: Seed,
    /// With the changes since the last checkpoint.
    pub state: LedgerState,
    /// The size of `state.recent`, as it is stored.
    recent_bytes: usize,
    /// The ranges of files up to this number are no longer needed.
    pub watermark: u64,
}

fn stored_size(key: &Key, value: &Value) -> usize {
    Writer::count(&|out| emit_change(out, key, value))
}

fn is_spent(key: &Key, watermark: u64) -> bool {
    matches!(key, Key::Range { file, .. } if *file <= watermark)
}

impl<S: StoreRef + Clone> Ledger<S> {
    pub fn new(store: S, seed: Seed) -> Self {
        Self { store, seed, state: LedgerState::default(), recent_bytes: 0, watermark: 0 }
    }

    pub fn resume(&mut self, state: LedgerState) {
        self.state = state;
        self.recount();
    }

    fn recount(&mut self) {
        let sizes = self.state.recent.iter().map(|(key, value)| stored_size(key, value));
        self.recent_bytes = sizes.sum();
    }

    pub fn set(&mut self, job: &mut Job<S>, key: Key, value: Value) -> Result<()> {
        self.recent_bytes += stored_size(&key, &value);
        if let Some(before) = self.state.recent.get(&key) {
            self.recent_bytes -= stored_size(&key, before);
        }
        self.state.recent.insert(key, value);
        self.keep_within(job, IN_MEMORY)
    }

    /// For a checkpoint, which must be the next that `job` saves.
    pub fn snapshot(&mut self, job: &mut Job<S>) -> Result<LedgerState> {
        self.keep_within(job, IN_STATE)?;
        Ok(self.state.clone())
    }

    fn keep_within(&mut self, job: &mut Job<S>, bytes: usize) -> Result<()> {
        if self.recent_bytes <= bytes {
            return Ok(());
        }
        self.state.recent.retain(|key, _| !is_spent(key, self.watermark));
        self.recount();
        if self.recent_bytes <= bytes / 2 { Ok(()) } else { self.write_page(job) }
    }

    fn write_page(&mut self, job: &mut Job<S>) -> Result<()> {
        let mut size = core::mem::take(&mut self.recent_bytes) as u64;
        let mut taken = Vec::new();
        while let Some(page) = self.state.pages.last()
            && let Some(blob) = job.saved_blob(&page_name(*page))
            && blob.size <= size.saturating_mul(2)
        {
            size = size.saturating_add(blob.size);
            taken.insert(0, blob);
            self.state.pages.pop();
        }
        let is_oldest = self.state.pages.is_empty();
        let mut merge = Merge::new(taken, core::mem::take(&mut self.state.recent))?;

        let page = self.seed.next();
        job.begin_unless_begun()?;
        job.begin_blob(&page_name(page))?;
        let mut block = Vec::new();
        while let Some((key, value)) = merge.next(self.store.store())? {
            let hides_nothing = value.is_none() && is_oldest;
            if !hides_nothing && !is_spent(&key, self.watermark) {
                Writer::append(&mut block, &|out| emit_change(out, &key, &value));
            }
            if block.len() >= limits::BUFFER {
                job.write_blob(&core::mem::take(&mut block))?;
            }
        }
        job.write_blob(&block)?;
        self.state.pages.push(page);
        Ok(())
    }

    /// Reads a saved state of it.
    pub fn reader(&self, job: &Job<S>, state: &LedgerState, home: &str) -> Result<LedgerReader> {
        reader(state, self.watermark, home, |name| job.saved_blob(name))
    }

    pub fn store(&self) -> &S {
        &self.store
    }
}

/// `home` is the checkpoint store, and `find` gives its blobs by name.
pub(super) fn reader(
    state: &LedgerState,
    watermark: u64,
    home: &str,
    find: impl Fn(&str) -> Option<Blob>,
) -> Result<LedgerReader> {
    let lacking = || Error::new(Code::Unreadable, home).with_cause("it lacks a page of its ledger");
    let pages = state.pages.iter().map(|page| find(&page_name(*page)).ok_or_else(lacking));
    let merge = Merge::new(pages.collect::<Result<_>>()?, state.recent.clone())?;
    Ok(LedgerReader::new(merge, watermark))
}
