//! Staging on an append store: one file for each attempt, which only that attempt appends to.

use super::commit::Staged;
#[cfg(feature = "alloc")]
use super::map::{Map, RangeState, state_of};
use super::recovery::Resume;
use super::sweep;
use crate::format::Handle;
use crate::format::staged::{Attempt, Mark, Role, UseName};
use crate::store::{Append, At, Condition, EntryKind, FileId, Store, access};
use crate::{Code, Error, Result, Seed};

fn disk(store: &dyn Store) -> Result<&dyn Append> {
    store.as_append().ok_or_else(|| Error::new(Code::WrongStore, ""))
}

fn with_segment(handle: &Handle, attempt: Attempt, act: &mut UseName<'_>) -> Result<()> {
    handle.place().with_object(attempt, Role::Segment, act)
}

/// Visits each segment that owns bytes: its name, and the marks at which they start and end.
fn each_segment(
    handle: &Handle,
    visit: &mut dyn FnMut(&str, Mark, Mark) -> Result<()>,
) -> Result<()> {
    handle.ranges().try_for_each(|(start, link)| {
        with_segment(handle, link.attempt, &mut |name| visit(name, start, link.end))
    })
}

pub(super) struct SegmentWriter {
    file: FileId,
    /// Whether the file's name is durable.
    named: bool,
}

impl SegmentWriter {
    /// Starts the attempt's segment with a copy of the handle's bytes from `from` on.
    fn start(
        store: &dyn Store,
        handle: &Handle,
        attempt: Attempt,
        from: u64,
        buffer: &mut [u8],
    ) -> Result<Self> {
        let mut file = FileId(0);
        with_segment(handle, attempt, &mut |name| {
            file = create_copy(store, handle, from, name, buffer)?;
            Ok(())
        })?;
        Ok(Self { file, named: false })
    }

    pub fn create(store: &dyn Store, handle: &Handle) -> Result<Self> {
        Self::start(store, handle, handle.head.attempt, 0, &mut [])
    }

    pub fn resume(
        store: &dyn Store,
        handle: &mut Handle,
        resume: Resume,
        buffer: &mut [u8],
    ) -> Result<Self> {
        let mut kept = Mark::default();
        each_segment(handle, &mut |name, start, end| {
            if start.offset >= resume.length {
                return Ok(());
            }
            // Only a whole range has a known checksum, so one that is cut is checked first.
            let is_cut = resume.length < end.offset;
            check_range(store, name, start, end, resume.check || is_cut, buffer)?;
            kept = end;
            if is_cut {
                let crc = access::checksum(
                    store,
                    name,
                    0..resume.length - start.offset,
                    start.crc,
                    buffer,
                )?;
                kept = Mark { offset: resume.length, crc };
            }
            Ok(())
        })?;
        handle.cut(kept);
        let from = if resume.fold { Mark::default() } else { handle.fold_point() };
        let writer = Self::start(store, handle, resume.attempt, from.offset, buffer)?;
        handle.hand_over(resume.attempt, from);
        Ok(writer)
    }

    pub fn write(
        &self,
        store: &dyn Store,
        handle: &Handle,
        written: &mut Mark,
        bytes: &[u8],
    ) -> Result<()> {
        if let Err(error) = disk(store)?.append(self.file, bytes) {
            return with_segment(handle, handle.head.attempt, &mut |name| Err(error.at(name)));
        }
        *written = written.after(bytes);
        Ok(())
    }

    pub fn sync(&mut self, store: &dyn Store, handle: &mut Handle, written: Mark) -> Result<()> {
        if self.named && handle.head.end == written {
            return Ok(());
        }
        let disk = disk(store)?;
        with_segment(handle, handle.head.attempt, &mut |name| {
            disk.sync(self.file).needed_at(name)?;
            if self.named { Ok(()) } else { access::sync_name(disk, name) }
        })?;
        (self.named, handle.head.end) = (true, written);
        Ok(())
    }

    pub fn close(self, store: &dyn Store) {
        if let Some(disk) = store.as_append() {
            disk.close(self.file);
        }
    }
}

/// Checks that a file starts with the bytes between two marks, and returns its size.
fn check_range(
    store: &dyn Store,
    name: &str,
    start: Mark,
    end: Mark,
    crc: bool,
    buffer: &mut [u8],
) -> Result<u64> {
    let (found, length) = (store.stat(name).needed_at(name)?, end.offset - start.offset);
    if found.kind != EntryKind::Object {
        return Err(Error::new(Code::Unreadable, name).with_cause("it is not a regular file"));
    }
    if found.size < length {
        return Err(Error::new(Code::WrongLength, name).with_values(length, found.size));
    }
    if crc {
        let crc = access::checksum(store, name, 0..length, start.crc, buffer)?;
        if crc != end.crc {
            return Err(
                Error::new(Code::WrongChecksum, name).with_values(end.crc.into(), crc.into())
            );
        }
    }
    Ok(found.size)
}

/// Creates a file with all links that start at `from` or later, and leaves it open.
fn create_copy(
    store: &dyn Store,
    handle: &Handle,
    from: u64,
    name: &str,
    buffer: &mut [u8],
) -> Result<FileId> {
    let disk = disk(store)?;
    let file = disk.create(name).at(name)?;
    let copied = each_segment(handle, &mut |source, start, end| {
        if start.offset < from {
            return Ok(());
        }
        let length = end.offset - start.offset;
        let copied = disk.copy(file, source, 0, length).found_at(name)?.unwrap_or_default();
        access::scan(
            &|at, block| store.read(source, at, block),
            source,
            copied..length,
            buffer,
            &mut |_, bytes| disk.append(file, bytes).at(name),
        )
    });
    copied.map(|()| file).inspect_err(|_| disk.close(file))
}

/// The bytes of a handle on an append store.
pub(super) struct Segments<'a> {
    pub store: &'a dyn Store,
    pub handle: &'a Handle,
}

impl Segments<'_> {
    /// Builds the whole file anew, since a stale writer may still hold a segment open.
    fn assemble(&self, scratch: &str, buffer: &mut [u8]) -> Result<()> {
        let (disk, handle) = (disk(self.store)?, self.handle);
        let file = create_copy(self.store, handle, 0, scratch, buffer)?;
        let synced = disk.sync(file).at(scratch);
        disk.close(file);
        synced?;
        // Checking the copy, not its sources, leaves no moment at which a change could slip in.
        check_range(self.store, scratch, Mark::default(), handle.head.end, true, buffer).map(drop)
    }
}

impl Staged for Segments<'_> {
    fn check(&mut self, buffer: &mut [u8]) -> Result<()> {
        each_segment(self.handle, &mut |name, start, end| {
            check_range(self.store, name, start, end, true, buffer).map(drop)
        })
    }

    fn is_gone(&mut self) -> Result<bool> {
        for link in self.handle.inherited.iter().chain([&self.handle.head]) {
            let mut is_there = false;
            with_segment(self.handle, link.attempt, &mut |name| {
                is_there = self.store.stat(name).found_at(name)?.is_some();
                Ok(())
            })?;
            if is_there {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn equals_target(&mut self, buffer: &mut [u8]) -> Result<bool> {
        self.check(buffer)?;
        let (store, target, mut is_equal) = (self.store, &self.handle.target, true);
        each_segment(self.handle, &mut |name, start, end| {
            let ours =
                |at, block: &mut [u8]| access::read_exact(store, name, at - start.offset, block);
            is_equal =
                is_equal && access::holds(store, target, start.offset..end.offset, &ours, buffer)?;
            Ok(())
        })?;
        Ok(is_equal)
    }

    #[cfg(feature = "alloc")]
    fn read(&mut self, buffer: &mut [u8], take: &mut super::commit::Take<'_>) -> Result<()> {
        each_segment(self.handle, &mut |name, start, end| {
            let read = |at, block: &mut [u8]| self.store.read(name, at, block);
            access::scan(&read, name, 0..end.offset - start.offset, buffer, &mut |_, bytes| {
                take(bytes)
            })
        })
    }

    #[cfg(feature = "alloc")]
    fn map(&mut self, is_sound: bool, buffer: &mut [u8]) -> Result<Map> {
        let (store, handle, mut map) = (self.store, self.handle, Map::default());
        let mut start = Mark::default();
        for link in handle.inherited.iter().chain([&handle.head]) {
            let name = handle.place().object(link.attempt, Role::Segment);
            let state = state_of(check_range(store, &name, start, link.end, !is_sound, buffer))?;
            let found = store.stat(&name).needed_at(&name).map(|found| found.size);
            let size = state_of(found.clone()).and(Ok(found.unwrap_or(0)))?;
            let held = start.offset.saturating_add(size);
            map.add(start.offset..held.min(link.end.offset), state, &name);
            map.add(held..link.end.offset, RangeState::Missing, &name);
            map.add(link.end.offset..held, RangeState::Ignored, &name);
            start = link.end;
        }
        Ok(map)
    }

    fn publish(
        &mut self,
        condition: Condition<'_>,
        seed: &mut Seed,
        buffer: &mut [u8],
    ) -> Result<()> {
        let (store, handle) = (self.store, self.handle);
        let rename =
            |from: &str| disk(store)?.rename(from, &handle.target, condition).at(&handle.target);
        let mut is_whole = handle.sealed && handle.inherited.is_empty();
        if is_whole {
            with_segment(handle, handle.head.attempt, &mut |name| {
                let size =
                    check_range(store, name, Mark::default(), handle.head.end, true, buffer)?;
                is_whole = size == handle.length();
                if is_whole { rename(name) } else { Ok(()) }
            })?;
        }
        if is_whole {
            return Ok(());
        }
        sweep::delete_stale_copies(store, handle);
        handle.place().with_object(
            handle.head.attempt,
            Role::Scratch(seed.next()),
            &mut |scratch| {
                let published = self.assemble(scratch, buffer).and_then(|()| rename(scratch));
                published.map_err(|error| {
                    let _ = store.delete(scratch);
                    if error.kind() != crate::Kind::Damaged {
                        return error;
                    }
                    // Name the segment at fault. If none is, another committer took the copy away.
                    self.check(buffer).err().unwrap_or_else(|| Error::new(Code::Contended, scratch))
                })
            },
        )
    }
}
