//! Writing a blob, and checking it as it is read.

use super::{CheckpointId, Directory};
use crate::access;
use crate::format::layout::{self, BlobKey, Stored};
use crate::format::manifest::{BlobRef, Manifest};
use crate::format::staged::Mark;
use crate::format::{check_name, name};
use crate::store::{Append, At, FileId, Store};
use crate::stream::{Look, Options, StoreRef, Stream, Ticket};
use crate::{Code, Error, Result, Seed, limits};
use alloc::{boxed::Box, string::String, vec::Vec};
use serde::{Deserialize, Serialize};

/// Bytes that a checkpoint keeps in an object of their own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Blob {
    /// The object.
    pub object: String,
    /// Its length.
    pub size: u64,
    /// Its CRC-32.
    pub crc32: u32,
}

impl Blob {
    /// The blob with these fields, as a loaded checkpoint gave them.
    pub const fn new(object: String, size: u64, crc32: u32) -> Self {
        Self { object, size, crc32 }
    }

    pub(crate) fn of(directory: Directory<'_>, blob: &BlobRef) -> Self {
        Self::new(String::from(&*directory.name(Stored::Blob(blob.key))), blob.size, blob.crc)
    }
}

/// Reads a blob from start to end.
#[derive(Debug)]
pub struct BlobReader {
    blob: Blob,
    read: Mark,
}

impl BlobReader {
    /// A reader at the start.
    pub fn new(blob: Blob) -> Result<Self> {
        check_name(&blob.object)?;
        Ok(Self { blob, read: Mark::default() })
    }

    /// Fills `buffer` as far as the blob goes, and returns the count. The read that reaches the end
    /// fails if any byte was damaged, so no byte may be trusted before that.
    pub fn read(&mut self, store: &dyn Store, buffer: &mut [u8]) -> Result<usize> {
        let Blob { object, size, crc32 } = &self.blob;
        let block = access::up_to(buffer, size - self.read.offset);
        access::read_exact(store, object, self.read.offset, block)
            .map_err(|error| unless_retired(store, error))?;
        let read = self.read.after(block);
        if read.offset == *size && read.crc != *crc32 {
            return Err(Error::new(Code::WrongChecksum, object)
                .with_values((*crc32).into(), read.crc.into()));
        }
        self.read = read;
        Ok(block.len())
    }
}

/// A blob that is gone is no damage if a live writer has retired its checkpoint since the load.
fn unless_retired(store: &dyn Store, error: Error) -> Error {
    let directory = Directory { store, path: name::split(name::split(error.object()).0).0 };
    let is_retained = |head: Option<&Manifest>| {
        let has_it = |id: &CheckpointId| {
            Ok(directory
                .checkpoint(*id)?
                .1
                .references()
                .any(|blob| Blob::of(directory, blob).object == error.object()))
        };
        head.map_or(Ok(true), |head| {
            head.index.retained.iter().try_fold(false, |found, id| Ok(found || has_it(id)?))
        })
    };
    if error.code() == Code::Missing && directory.with_stable_head(is_retained) == Ok(false) {
        return Error::new(Code::Contended, error.object())
            .with_cause("its checkpoint is no longer retained");
    }
    error
}

/// Writes a new blob. Nothing looks at it before a manifest names it.
pub(super) struct BlobWriter<S: StoreRef> {
    key: BlobKey,
    sink: Sink<S>,
}

enum Sink<S: StoreRef> {
    /// On a disk it is written in place, and its directory is the caller's to sync.
    File(OpenFile<S>),
    Stream(Box<Stream<S>>),
}

struct OpenFile<S: StoreRef> {
    store: S,
    id: FileId,
    name: String,
    written: Mark,
}

impl<S: StoreRef> OpenFile<S> {
    fn disk(&self) -> Result<&dyn Append> {
        self.store.store().as_append().ok_or_else(|| Error::new(Code::Unsupported, &self.name))
    }
}

impl<S: StoreRef> Drop for OpenFile<S> {
    fn drop(&mut self) {
        let _ = self.disk().map(|disk| disk.close(self.id));
    }
}

impl<S: StoreRef> BlobWriter<S> {
    pub fn start(store: S, directory: &str, key: BlobKey, seed: &mut Seed) -> Result<Self> {
        let name = String::from(&*Stored::Blob(key).name(directory));
        let sink = match store.store().as_append().map(|disk| disk.create(&name)) {
            Some(created) => Sink::File(OpenFile {
                id: created.at(&name)?,
                store,
                name,
                written: Mark::default(),
            }),
            None => {
                let ticket = Ticket::new(
                    &name::join(directory, layout::STAGED),
                    seed.next(),
                    key.made_for.0,
                );
                let options = Options { look: Look::Never, ..Options::new() }.ticket(&ticket)?;
                Sink::Stream(Stream::open(store, &name, &options, seed.fork())?.into())
            }
        };
        Ok(Self { key, sink })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        match &mut self.sink {
            Sink::File(file) => {
                file.written = file.written.after(bytes);
                file.disk()?.append(file.id, bytes).at(&file.name)
            }
            Sink::Stream(stream) => stream.write(bytes),
        }
    }

    /// Makes it durable, unless it is small enough to join `unsent`.
    pub fn finish(self, unsent: &mut Vec<Stream<S>>) -> Result<BlobRef> {
        let Mark { offset: size, crc } = match self.sink {
            Sink::File(file) => {
                file.disk()?.sync(file.id).needed_at(&file.name).map(|()| file.written)?
            }
            Sink::Stream(stream) if stream.is_unstaged() => {
                let written = stream.written();
                unsent.push(*stream);
                written
            }
            Sink::Stream(mut stream) => {
                stream.publish(&mut [0; limits::MIN_BUFFER]).map(|_| stream.handle().head.end)?
            }
        };
        Ok(BlobRef { key: self.key, size, crc })
    }
}
