//! The core's own ways to use a store: reads that must find what they expect, syncs, batches.

use crate::format::name;
use crate::format::name::ObjectName;
use crate::store::{Append, At, EntryKind, Fault, Metadata, Store, StoreResult};
use crate::{Code, Error, Result, crc};
use core::ops::Range;

/// Passes a range of an object to `take`, a buffer at a time. An object that ends early is damaged.
pub(crate) fn scan(
    read: &dyn Fn(u64, &mut [u8]) -> StoreResult<usize>,
    name: &str,
    range: Range<u64>,
    buffer: &mut [u8],
    take: &mut dyn FnMut(u64, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut offset = range.start;
    while offset < range.end {
        let block = up_to(buffer, range.end - offset);
        let count = read(offset, block).needed_at(name)?;
        if count != block.len() {
            let found = offset.saturating_add(count as u64);
            return Err(Error::new(Code::WrongLength, name).with_values(range.end, found));
        }
        take(offset, block)?;
        offset += count as u64;
    }
    Ok(())
}

/// Fills `buffer` from `offset`.
pub(crate) fn read_exact(
    store: &dyn Store,
    name: &str,
    offset: u64,
    buffer: &mut [u8],
) -> Result<()> {
    let range = offset..offset + buffer.len() as u64;
    scan(&|at, block| store.read(name, at, block), name, range, buffer, &mut |_, _| Ok(()))
}

/// Continues `crc` over a range of an object.
pub(crate) fn checksum(
    store: &dyn Store,
    name: &str,
    range: Range<u64>,
    mut crc: u32,
    buffer: &mut [u8],
) -> Result<u32> {
    if let Some(disk) = store.as_append()
        && let Some(crc) =
            disk.crc32(name, range.start, range.end - range.start, crc).needed_at(name)?
    {
        return Ok(crc);
    }
    scan(&|at, block| store.read(name, at, block), name, range, buffer, &mut |_, bytes| {
        crc = crc::update(crc, bytes);
        Ok(())
    })?;
    Ok(crc)
}

/// Whether a range of an object equals the bytes that `ours` gives for the same offsets.
pub(crate) fn holds(
    store: &dyn Store,
    name: &str,
    range: Range<u64>,
    ours: &dyn Fn(u64, &mut [u8]) -> Result<()>,
    buffer: &mut [u8],
) -> Result<bool> {
    let (left, right) = buffer.split_at_mut(buffer.len() / 2);
    let mut offset = range.start;
    while offset < range.end {
        let expected = up_to(left, range.end - offset);
        let found = up_to(right, expected.len() as u64);
        ours(offset, expected)?;
        read_exact(store, name, offset, found)?;
        if expected != found {
            return Ok(false);
        }
        offset += expected.len() as u64;
    }
    Ok(true)
}

/// Whether an object starts with these bytes.
pub(crate) fn starts_with(store: &dyn Store, name: &str, bytes: &[u8]) -> Result<bool> {
    #[cfg(feature = "alloc")]
    let buffer = &mut alloc::vec![0; bytes.len()];
    #[cfg(not(feature = "alloc"))]
    let buffer = &mut [0; 32];
    let (read, mut is_same) = (|at, block: &mut [u8]| store.read(name, at, block), true);
    scan(&read, name, 0..bytes.len() as u64, buffer, &mut |at, block| {
        is_same &= bytes.get(at as usize..).is_some_and(|rest| rest.starts_with(block));
        Ok(())
    })?;
    Ok(is_same)
}

/// The start of `buffer`, at most `length` bytes of it.
pub(crate) fn up_to(buffer: &mut [u8], length: u64) -> &mut [u8] {
    let length = usize::try_from(length).map_or(buffer.len(), |length| length.min(buffer.len()));
    &mut buffer[..length]
}

/// Syncs every directory above `object`: whoever created one may have died before syncing it.
pub(crate) fn sync_name(disk: &dyn Append, mut object: &str) -> Result<()> {
    while !object.is_empty() {
        object = name::split(object).0;
        // A directory that is gone has no name left to keep.
        disk.sync_directory(object).found_at(object)?;
    }
    Ok(())
}

/// A whole object of at most `limit` bytes, whatever size the store claims for it.
#[cfg(feature = "alloc")]
pub(crate) fn read_whole(
    store: &dyn Store,
    name: &str,
    size: u64,
    limit: usize,
) -> Result<alloc::vec::Vec<u8>> {
    if size > limit as u64 {
        return Err(
            Error::new(Code::Unreadable, name).with_cause("it is larger than any that we write")
        );
    }
    let mut bytes = alloc::vec![0; size as usize];
    read_exact(store, name, 0, &mut bytes)?;
    Ok(bytes)
}

/// The matching entries of a directory, by their own names, sorted.
#[cfg(feature = "alloc")]
pub(crate) fn entries(
    store: &dyn Store,
    directory: &str,
    prefix: &str,
) -> Result<alloc::vec::Vec<(alloc::string::String, Metadata)>> {
    sorted(prefix, |keep| store.list(directory, prefix, keep).at(directory))
}

/// The same, of what `list` visits.
#[cfg(feature = "alloc")]
pub(crate) fn sorted(
    prefix: &str,
    list: impl FnOnce(&mut crate::store::Visit<'_>) -> Result<()>,
) -> Result<alloc::vec::Vec<(alloc::string::String, Metadata)>> {
    let mut found = alloc::vec::Vec::<(alloc::string::String, _)>::new();
    let mut keep = |own: &str, metadata: &Metadata| {
        if own.starts_with(prefix) {
            found.push((own.into(), metadata.clone()));
        }
    };
    list(&mut keep)?;
    found.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(found)
}

/// Deletes objects, in batches where the store can, with one result for each.
#[cfg(feature = "alloc")]
pub(crate) fn delete_all(
    store: &dyn Store,
    names: &[alloc::string::String],
) -> alloc::vec::Vec<Result<()>> {
    let Some(objects) = store.as_multipart() else {
        return names.iter().map(|name| store.delete(name).at(name)).collect();
    };
    let batch_results = |batch| {
        let mut results = objects.delete_many(batch).into_iter();
        let mut next = move || results.next().unwrap_or(Err(Fault::OutcomeUnknown.into()));
        batch.iter().map(move |name| next().at(name))
    };
    names.chunks(1000).flat_map(batch_results).collect()
}

/// Deletes the chosen objects of a directory. With no room for a list of names, each listing picks one.
pub(crate) fn delete_each(
    store: &dyn Store,
    directory: &str,
    prefix: &str,
    is_chosen: &dyn Fn(&str) -> bool,
) -> Result<()> {
    let mut left = usize::MAX;
    loop {
        let (mut chosen, mut count) = (ObjectName::default(), 0);
        let mut pick = |own: &str, found: &Metadata| {
            if found.kind == EntryKind::Object && own.starts_with(prefix) && is_chosen(own) {
                if count == 0 {
                    name::push_object(&mut chosen, directory, own);
                }
                count += 1;
            }
        };
        store.list(directory, prefix, &mut pick).at(directory)?;
        match count {
            0 => return Ok(()),
            // A delete that succeeds and frees nothing must not go round for ever.
            _ if count >= left => return Err(Error::new(Code::Contended, &chosen)),
            _ => store.delete(&chosen).at(&chosen)?,
        }
        left = count;
    }
}

/// Creates an empty object, unless it is there, and makes it durable. On a disk, its name is not yet.
pub(crate) fn touch(store: &dyn Store, name: &str) -> Result<()> {
    let Some(disk) = store.as_append() else {
        return match store.put(name, &[]) {
            Err(error) if error.fault() == Fault::Exists => Ok(()),
            made => made.at(name),
        };
    };
    let file = match disk.create(name) {
        // Its maker may have died before syncing it.
        Err(error) if error.fault() == Fault::Exists => return sync_object(store, name),
        created => created.at(name)?,
    };
    let synced = disk.sync(file);
    disk.close(file);
    // One that another has deleted since needs no sync.
    synced.found_at(name).map(drop)
}

/// Makes an object durable, if it is there. Even an empty file needs that: the sync of a directory
/// keeps a name, but not the file that it names. An object store has done so already.
pub(crate) fn sync_object(store: &dyn Store, name: &str) -> Result<()> {
    match store.as_append() {
        Some(disk) => disk.sync_existing(name).found_at(name).map(drop),
        None => Ok(()),
    }
}

/// Makes the names in a directory durable. An object store has done so already.
pub(crate) fn sync_directory(store: &dyn Store, directory: &str) -> Result<()> {
    match store.as_append() {
        Some(disk) => disk.sync_directory(directory).found_at(directory).map(drop),
        None => Ok(()),
    }
}
