//! Staging on an append store: one file for each attempt, which only that attempt appends to.

use super::staged::{Resume, Staged};
use crate::format::Handle;
use crate::format::staged::{Attempt, Mark, Role, UseName};
#[cfg(feature = "alloc")]
use crate::report::RangeState;
use crate::store::{Append, At, Condition, EntryKind, Fault, FileId, Store};
use crate::stream::area::Area;
use crate::stream::holder::Holder;
use crate::stream::intent::{Fate, Intent};
#[cfg(feature = "alloc")]
use crate::stream::map::{Map, state_of};
use crate::stream::{exclusion, sweep};
use crate::{Code, Error, Result, Seed, access};

fn disk(store: &dyn Store) -> Result<&dyn Append> {
    store.as_append().ok_or_else(|| Error::new(Code::WrongStore, ""))
}

fn with_segment(handle: &Handle, attempt: Attempt, act: &mut UseName<'_>) -> Result<()> {
    handle.place().with_object(attempt, Role::Segment, act)
}

/// For reading: a segment keeps its bytes when another handle's commit sets it aside.
fn with_stored_segment(area: Area<'_>, attempt: Attempt, act: &mut UseName<'_>) -> Result<()> {
    match area.with_name(attempt, Role::Segment, act) {
        Err(error) if error.code() == Code::Missing && area.exists(attempt, Role::Aside(0))? => {
            area.with_name(attempt, Role::Aside(0), act)
        }
        result => result,
    }
}

/// Visits each segment that owns bytes: its name, and the marks at which they start and end. One that
/// is set aside meanwhile is visited again.
fn each_segment(
    store: &dyn Store,
    handle: &Handle,
    visit: &mut dyn FnMut(&str, Mark, Mark) -> Result<()>,
) -> Result<()> {
    let area = Area::of(store, handle);
    handle.ranges().try_for_each(|(start, link)| {
        with_stored_segment(area, link.attempt, &mut |name| visit(name, start, link.end))
    })
}

pub(in crate::stream) struct SegmentWriter {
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
        each_segment(store, handle, &mut |name, start, end| {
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
        let from = handle.fold_point();
        let writer = Self::start(store, handle, resume.attempt, from.offset, buffer)?;
        handle.hand_over(resume.attempt, from);
        Ok(writer)
    }

    pub fn write(&self, store: &dyn Store, handle: &Handle, bytes: &[u8]) -> Result<()> {
        if let Err(error) = disk(store)?.append(self.file, bytes) {
            return with_segment(handle, handle.head.attempt, &mut |name| Err(error.at(name)));
        }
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
    let mut fill = || {
        // Staged bytes are never more open than their target, or than they were.
        let restrict = |like: &str| disk.copy(file, like, 0, 0).found_at(name).map(drop);
        restrict(&handle.target)?;
        each_segment(store, handle, &mut |source, _, _| restrict(source))?;
        let mut done = from;
        each_segment(store, handle, &mut |source, start, end| {
            if start.offset < from {
                return Ok(());
            }
            let length = end.offset - start.offset;
            if done == start.offset {
                done += disk.copy(file, source, 0, length).found_at(name)?.unwrap_or_default();
            }
            let read = |at, block: &mut [u8]| store.read(source, at, block);
            access::scan(&read, source, done - start.offset..length, buffer, &mut |_, bytes| {
                done += bytes.len() as u64;
                disk.append(file, bytes).at(name)
            })
        })
    };
    fill().map(|()| file).inspect_err(|_| disk.close(file))
}

/// The bytes of a handle on an append store.
pub(in crate::stream) struct Segments<'a> {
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

    /// Whether the handle's one segment is the whole file, and will stay so. It checks the bytes.
    pub fn is_whole(&self, buffer: &mut [u8]) -> Result<bool> {
        let (area, head) = (Area::of(self.store, self.handle), self.handle.head);
        if !self.handle.sealed || !self.handle.inherited.is_empty() {
            return Ok(false);
        }
        let mut size = 0;
        let checked = area.with_name(head.attempt, Role::Segment, &mut |name| {
            size = check_range(self.store, name, Mark::default(), head.end, true, buffer)?;
            Ok(())
        });
        match checked {
            Err(_) if area.exists(head.attempt, Role::Aside(0))? => Ok(false),
            checked => checked.map(|()| size == head.end.offset),
        }
    }

    /// Makes the intent's carrier. Only a name that is no carrier's may be deleted by anyone.
    fn copy_for(&mut self, intent: &Intent<'_>, buffer: &mut [u8]) -> Result<()> {
        let (store, handle) = (self.store, self.handle);
        sweep::delete_stale_copies(store, handle);
        intent.area.with_name(handle.head.attempt, Role::Scratch(intent.nonce), &mut |scratch| {
            let copied = self.assemble(scratch, buffer).and_then(|()| {
                intent.with_carrier(&mut |copy| {
                    disk(store)?.rename(scratch, copy, Condition::Absent).at(copy)
                })?;
                // An intent that outlived its carrier in a power cut would pass for spent.
                intent.area.sync()
            });
            copied.map_err(|error| {
                let _ = store.delete(scratch);
                if error.kind() != crate::Kind::Damaged {
                    return error;
                }
                // Name the segment at fault. If none is, another committer took the copy away.
                self.check(buffer).err().unwrap_or_else(|| Error::new(Code::Contended, scratch))
            })
        })
    }

    /// Stores the intent, and makes its carrier the only one. After a failure it is withdrawn.
    fn declare(&mut self, intent: &Intent<'_>, holder: Holder<'_>) -> Result<()> {
        let mut declare = || {
            intent.declare()?;
            intent.area.sync()?;
            intent.exclude_others(holder)?;
            // A receipt is deleted only after the staged bytes, so this look comes last.
            if self.is_gone()? {
                return Err(Error::new(Code::Missing, &self.handle.target));
            }
            Ok(())
        };
        declare().inspect_err(|_| _ = intent.withdraw())
    }
}

/// Renames the carrier to the target. If that certainly did not happen, the intent is withdrawn.
pub(in crate::stream) fn carry_out(intent: &Intent<'_>, condition: Condition<'_>) -> Result<()> {
    let target = intent.area.place.target;
    intent.with_carrier(&mut |carrier| {
        let Err(error) = disk(intent.area.store)?.rename(carrier, target, condition) else {
            return Ok(());
        };
        let is_undone = match error.fault() {
            Fault::NotFound => true,
            Fault::OutcomeUnknown => false,
            _ => intent.fate()? != Fate::Spent,
        };
        if is_undone {
            intent.withdraw()?;
        }
        Err(exclusion::rename_failure(&error, condition, target))
    })
}

impl Staged for Segments<'_> {
    fn check(&mut self, buffer: &mut [u8]) -> Result<()> {
        each_segment(self.store, self.handle, &mut |name, start, end| {
            check_range(self.store, name, start, end, true, buffer).map(drop)
        })
    }

    fn is_gone(&mut self) -> Result<bool> {
        let area = Area::of(self.store, self.handle);
        for link in self.handle.inherited.iter().chain([&self.handle.head]) {
            if area.exists(link.attempt, Role::Segment)?
                || area.exists(link.attempt, Role::Aside(0))?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn equals_target(&mut self, buffer: &mut [u8]) -> Result<bool> {
        self.check(buffer)?;
        let (store, target, mut is_equal) = (self.store, &self.handle.target, true);
        each_segment(self.store, self.handle, &mut |name, start, end| {
            let ours =
                |at, block: &mut [u8]| access::read_exact(store, name, at - start.offset, block);
            is_equal =
                is_equal && access::holds(store, target, start.offset..end.offset, &ours, buffer)?;
            Ok(())
        })?;
        Ok(is_equal)
    }

    #[cfg(feature = "alloc")]
    fn read(&mut self, buffer: &mut [u8], take: &mut super::staged::Take<'_>) -> Result<()> {
        each_segment(self.store, self.handle, &mut |name, start, end| {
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
            let is_aside = Area::of(store, handle).exists(link.attempt, Role::Aside(0))?;
            let role = if is_aside { Role::Aside(0) } else { Role::Segment };
            let name = handle.place().object(link.attempt, role);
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
        holder: Holder<'_>,
        seed: &mut Seed,
        buffer: &mut [u8],
    ) -> Result<()> {
        let is_whole = self.is_whole(buffer)?;
        let intent = match is_whole {
            true => Intent::for_segment(self.store, self.handle, seed),
            false => Intent::for_new_carrier(self.store, self.handle, seed),
        };
        if !is_whole {
            self.copy_for(&intent, buffer)?;
        }
        // With no handle about, nobody else can commit, and the segment is renamed only once.
        if !is_whole || !matches!(holder, Holder::Nobody) {
            self.declare(&intent, holder)?;
        }
        carry_out(&intent, condition)
    }
}
