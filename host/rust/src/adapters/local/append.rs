//! The append capability of a local filesystem.

use super::{LocalStore, describe, failure, moving, parent, privacy, read_fully, shared, system};
use crate::store::{Append, Condition, Fault, FileId, StoreError, StoreResult};
use crate::{interrupt, limits, lock};
use crc32fast::Hasher;
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// Write-back starts after each so many bytes, so that a sync finds little left to do.
const WRITE_BACK: u64 = 4 << 20;

/// From this length on, a checksum is shared by two threads: copying from the page cache is its limit.
const TWO_THREADS: u64 = 4 << 20;

/// A checksum can be interrupted after each so many bytes.
const CHECKSUM_STEP: u64 = 128 << 20;

/// A device's own cache is emptied only by a sync, so a thread makes one after each so many bytes,
/// unless it is busy. The writer goes on meanwhile.
const EARLY_SYNC: u64 = 16 << 20;

/// Each file has a thread only while that syncs, so none is missed after a fork.
fn sync_early(open: &Arc<OpenFile>) {
    if open.is_syncing.swap(true, Relaxed) {
        return;
    }
    let file = open.clone();
    let started = std::thread::Builder::new().name("early sync".into()).spawn(move || {
        let _ = file.sync();
        file.is_syncing.store(false, Relaxed);
    });
    if started.is_err() {
        open.is_syncing.store(false, Relaxed);
    }
}

#[derive(Debug)]
pub(super) struct OpenFile {
    file: File,
    path: PathBuf,
    length: AtomicU64,
    /// Held during a sync.
    synced: Mutex<StoreResult<()>>,
    is_syncing: AtomicBool,
}

impl OpenFile {
    fn new(file: File, path: PathBuf, synced: StoreResult<()>) -> Arc<Self> {
        let (length, synced, is_syncing) = (0.into(), synced.into(), false.into());
        Arc::new(Self { file, path, length, synced, is_syncing })
    }

    /// A second sync could succeed with the data gone, so a failure counts for all that follow.
    fn sync(&self) -> StoreResult<()> {
        let mut synced = lock(&self.synced);
        if synced.is_ok() {
            *synced = system::sync_data(&self.file).map_err(failure);
        }
        synced.clone()
    }

    fn grew(self: &Arc<Self>, count: u64) {
        let before = self.length.fetch_add(count, Relaxed);
        let (from, to) =
            (before / WRITE_BACK * WRITE_BACK, (before + count) / WRITE_BACK * WRITE_BACK);
        if from < to {
            system::start_write_back(&self.file, from, to - from);
        }
        if from / EARLY_SYNC < to / EARLY_SYNC {
            sync_early(self);
        }
    }
}

impl LocalStore {
    fn file(&self, id: FileId) -> StoreResult<Arc<OpenFile>> {
        lock(&self.open)
            .get(&id)
            .cloned()
            .ok_or_else(|| StoreError::new(Fault::Failed, "the file is not open"))
    }

    /// See [`Append::copy`], with a length of 0.
    fn restrict(&self, id: FileId, like: &str) -> StoreResult<()> {
        let open = self.file(id)?;
        if open.length.load(Relaxed) > 0 {
            return Ok(());
        }
        let narrower = privacy::restrict(&open.file, &open.path, &self.path(like)?, self.rights());
        if let Some(file) = narrower.map_err(failure)? {
            lock(&self.open).insert(id, OpenFile::new(file, open.path.clone(), Ok(())));
        }
        Ok(())
    }
}

/// No system call replaces on a condition, so those who overwrite take turns by a lock.
fn replace(from: &Path, to: &Path, version: &str) -> StoreResult<()> {
    let directory = File::open(parent(to)).map_err(failure)?;
    directory.lock().map_err(failure)?;
    shared::refresh(to);
    let old = fs::symlink_metadata(to).map_err(failure)?;
    if describe(&old).version() != version {
        return Err(Fault::Changed.into());
    }
    let new = system::open_plain(from).map_err(failure)?;
    let narrowed = privacy::inherit(&new, to, &old).map_err(failure)?;
    fs::rename(from, to).map_err(failure)?;
    if let Some(warning) = narrowed {
        crate::warn(&warning);
    }
    Ok(())
}

impl Append for LocalStore {
    fn create(&self, name: &str) -> StoreResult<FileId> {
        let path = self.path(name)?;
        let file = self.create_file(&path).map_err(failure)?;
        let id = FileId(self.files_opened.fetch_add(1, Relaxed));
        lock(&self.open).insert(id, OpenFile::new(file, path, Ok(())));
        Ok(id)
    }

    fn append(&self, file: FileId, bytes: &[u8]) -> StoreResult<()> {
        interrupt::check(Fault::Transient)?;
        let open = self.file(file)?;
        (&open.file).write_all(bytes).map_err(failure)?;
        open.grew(bytes.len() as u64);
        Ok(())
    }

    fn sync(&self, file: FileId) -> StoreResult<()> {
        let open = self.file(file)?;
        open.sync()?;
        match system::link_count(&open.file) {
            Ok(0) => Err(Fault::NotFound.into()),
            _ => Ok(()),
        }
    }

    fn close(&self, file: FileId) {
        lock(&self.open).remove(&file);
    }

    fn sync_existing(&self, name: &str) -> StoreResult<()> {
        system::open_plain(&self.path(name)?)
            .and_then(|file| system::sync_if_possible(&file))
            .map_err(failure)
    }

    fn sync_directory(&self, directory: &str) -> StoreResult<()> {
        system::sync_directory(&self.path(directory)?).map_err(failure)
    }

    fn rename(&self, from: &str, to: &str, condition: Condition<'_>) -> StoreResult<()> {
        let (from, to) = (self.path(from)?, self.path(to)?);
        moving::settle_earlier(&from)?;
        match condition {
            Condition::Absent => {
                self.with_parent(&to, || moving::rename(&from, &to)).map_err(failure)
            }
            Condition::Version(version) => replace(&from, &to, version),
        }
    }

    fn remove_empty_directory(&self, directory: &str) {
        let _ = self.path(directory).map(fs::remove_dir);
    }

    fn shared_filesystem(&self, directory: &str) -> Option<&'static str> {
        shared::kind(&self.path(directory).ok()?)
    }

    fn copy(&self, file: FileId, source: &str, offset: u64, length: u64) -> StoreResult<u64> {
        if length == 0 {
            return self.restrict(file, source).map(|()| 0);
        }
        let (open, mut copied) = (self.file(file)?, 0);
        let source = system::open_plain(&self.path(source)?).map_err(failure)?;
        // On any failure the core goes on by reading and appending, which reports a real fault.
        while copied < length
            && let Ok(count @ 1..) = system::copy_range(
                &source,
                offset + copied,
                &open.file,
                (length - copied).min(8 * WRITE_BACK),
            )
        {
            open.grew(count);
            copied += count;
            interrupt::check(Fault::Transient)?;
        }
        Ok(copied)
    }

    fn crc32(&self, name: &str, offset: u64, length: u64, crc: u32) -> StoreResult<Option<u32>> {
        let file = system::open_plain(&self.path(name)?).map_err(failure)?;
        let (mut whole, end) = (Hasher::new_with_initial(crc), offset + length);
        for start in (offset..end).step_by(CHECKSUM_STEP as usize) {
            interrupt::check(Fault::Transient)?;
            for part in checksum_halves(&file, start..end.min(start + CHECKSUM_STEP)) {
                let Some(part) = part.map_err(failure)? else { return Ok(None) };
                whole.combine(&part);
            }
        }
        Ok(Some(whole.finalize()))
    }
}

fn checksum_halves(
    file: &File,
    Range { start, end }: Range<u64>,
) -> [io::Result<Option<Hasher>>; 2] {
    if end - start < TWO_THREADS {
        return [checksum(file, start..end), Ok(Some(Hasher::new()))];
    }
    let middle = start.midpoint(end);
    std::thread::scope(|scope| {
        let second_half = || checksum(file, middle..end);
        let helper = std::thread::Builder::new().spawn_scoped(scope, second_half);
        let first = checksum(file, start..middle);
        match helper {
            Ok(helper) => [first, helper.join().unwrap_or(Ok(None))],
            Err(_) => [first, second_half()],
        }
    })
}

/// `None` if the file ends early.
fn checksum(file: &File, range: Range<u64>) -> io::Result<Option<Hasher>> {
    let block_at = |at: u64| (range.end - at).min(limits::BUFFER as u64) as usize;
    let (mut hasher, mut buffer) = (Hasher::new(), vec![0; block_at(range.start)]);
    for at in range.clone().step_by(limits::BUFFER) {
        let block = &mut buffer[..block_at(at)];
        if read_fully(file, at, block)? < block.len() {
            return Ok(None);
        }
        hasher.update(block);
    }
    Ok(Some(hasher))
}

#[test]
fn a_failed_early_sync_fails_the_writers_own() {
    let open = |file, synced| OpenFile::new(file, PathBuf::new(), synced);
    let unsyncable = open(File::open("/dev/null").unwrap(), Ok(()));
    unsyncable.grew(EARLY_SYNC);
    // The thread lets go of the file when it has tried.
    while Arc::strong_count(&unsyncable) > 1 {
        std::thread::yield_now();
    }
    let failed = lock(&unsyncable.synced).clone();
    assert!(failed.is_err());
    assert_eq!(open(tempfile::tempfile().unwrap(), failed.clone()).sync(), failed);
}
