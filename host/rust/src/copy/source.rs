//! What a copy reads: one version of a file or an object.

use super::kept::Kept;
use crate::location::{Location, Stores};
use crate::{Cancel, Code, Result};
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::mpsc;
#[cfg(feature = "s3")]
use {
    super::bucket::labels,
    crate::s3::{Labels, S3Store},
    crate::store::{Fault, Metadata},
};

pub struct Source<'a> {
    pub location: Location,
    pub size: u64,
    /// `None` for an object that no copy has made.
    pub kept: Option<Kept>,
    /// What tells this version from others, as far as can be seen without reading it.
    pub version: String,
    reader: Reader,
    cancel: &'a Cancel,
}

enum Reader {
    File(File),
    /// The text of a link.
    Text(Vec<u8>),
    #[cfg(feature = "s3")]
    Object(Box<Object>),
}

#[cfg(feature = "s3")]
pub struct Object {
    pub store: std::sync::Arc<S3Store>,
    key: String,
    pub found: Metadata,
    pub labels: Labels,
}

fn file_version(found: &std::fs::Metadata) -> String {
    // The change time, unlike the modification time, cannot be set back.
    format!("{}-{}.{}", found.size(), found.ctime(), found.ctime_nsec())
}

impl<'a> Source<'a> {
    pub fn open(location: &Location, stores: &Stores, cancel: &'a Cancel) -> Result<Self> {
        if location.is_directory() {
            return Err(location.error(
                Code::BadArgument,
                "it is a directory; add -r (recursive) to copy what is in it",
            ));
        }
        match location {
            Location::Local(path) => Self::of_file(location, path, cancel),
            #[cfg(feature = "s3")]
            Location::S3 { bucket, key } => {
                let store = stores.bucket(bucket, "")?.store;
                let (found, labels) =
                    store.describe(key)().map_err(|error| match error.fault() {
                        Fault::NotFound => location.error(
                            Code::NotFound,
                            "no object has this key; -r (recursive) copies a prefix",
                        ),
                        _ => error.at(&location.to_string()),
                    })?;
                Ok(Self {
                    location: location.clone(),
                    size: found.size,
                    kept: labels::kept(&labels),
                    version: found.version().into(),
                    reader: Reader::Object(Box::new(Object {
                        store,
                        key: key.clone(),
                        found,
                        labels,
                    })),
                    cancel,
                })
            }
            #[cfg(not(feature = "s3"))]
            Location::S3 { .. } => Err(stores.no_s3(location)),
        }
    }

    fn of_file(location: &Location, path: &Path, cancel: &'a Cancel) -> Result<Self> {
        let io = |error| location.io_error(&error);
        if !path.metadata().map_err(io)?.is_file() {
            return Err(location.error(
                Code::BadArgument,
                "it is not a regular file; `onceward write` takes pipes and devices",
            ));
        }
        let file = File::open(path).map_err(io)?;
        let found = file.metadata().map_err(io)?;
        Ok(Self {
            location: location.clone(),
            size: found.size(),
            kept: Some(Kept::of(path, &found).map_err(io)?),
            version: file_version(&found),
            reader: Reader::File(file),
            cancel,
        })
    }

    /// The link at `path` itself, with its text as its bytes.
    pub fn of_link(path: &Path, cancel: &'a Cancel) -> Result<Self> {
        let location = Location::Local(path.into());
        let io = |error| location.io_error(&error);
        let found = path.symlink_metadata().map_err(io)?;
        let text = path.read_link().map_err(io)?.into_os_string().into_vec();
        Ok(Self {
            size: text.len() as u64,
            kept: Some(Kept::of(path, &found).map_err(io)?),
            version: file_version(&found),
            reader: Reader::Text(text),
            location,
            cancel,
        })
    }

    pub fn is_link(&self) -> bool {
        self.kept.is_some_and(Kept::is_link)
    }

    #[cfg(feature = "s3")]
    pub fn object(&self) -> Option<&Object> {
        if let Reader::Object(object) = &self.reader { Some(object) } else { None }
    }

    /// What a copy of it in a bucket is stored with.
    #[cfg(feature = "s3")]
    pub fn labels(&self) -> Labels {
        match self.object() {
            Some(object) => labels::passed_on(object.labels.clone()),
            None => self.kept.map(labels::of).unwrap_or_default(),
        }
    }

    fn changed(&self) -> crate::Error {
        self.location
            .error(Code::Contended, "it changed while it was read, so nothing was published")
    }

    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        match &self.reader {
            Reader::File(file) => {
                file.read_exact_at(buffer, offset).map_err(|error| match error.kind() {
                    std::io::ErrorKind::UnexpectedEof => self.changed(),
                    _ => self.location.io_error(&error),
                })
            }
            Reader::Text(text) => {
                buffer.copy_from_slice(&text[offset as usize..][..buffer.len()]);
                Ok(())
            }
            #[cfg(feature = "s3")]
            Reader::Object(object) => {
                match object.store.read_version(&object.key, &self.version, offset, buffer) {
                    Ok(count) if count == buffer.len() => Ok(()),
                    Err(error) if error.at("").code() != Code::Contended => {
                        Err(error.at(&self.location.to_string()))
                    }
                    _ => Err(self.changed()),
                }
            }
        }
    }

    /// Fails if the bytes that were read may not be one whole version.
    pub fn check_unchanged(&self) -> Result<()> {
        match &self.reader {
            Reader::File(file) => {
                let io = |error| self.location.io_error(&error);
                if file_version(&file.metadata().map_err(io)?) != self.version {
                    return Err(self.changed());
                }
                if file.read_at(&mut [0], self.size).map_err(io)? > 0 {
                    return Err(self.location.error(
                        Code::BadArgument,
                        "it holds more than its size says; use `onceward write`",
                    ));
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Passes a range to `take` in order, while other threads read ahead. `take` returns whether to go on.
    pub fn each_block(
        &self,
        range: Range<u64>,
        mut take: impl FnMut(u64, &[u8]) -> Result<bool>,
    ) -> Result<bool> {
        let (block, lanes) = match &self.reader {
            Reader::File(_) | Reader::Text(_) => (1 << 20, 1),
            #[cfg(feature = "s3")]
            Reader::Object(object) => {
                (4 << 20, crate::store::Multipart::limits(&*object.store).concurrency as usize)
            }
        };
        let offsets = || range.clone().step_by(block);
        let read = |offset: u64, mut buffer: Vec<u8>| {
            buffer.resize((range.end - offset).min(block as u64) as usize, 0);
            self.read_at(offset, &mut buffer).map(|()| buffer)
        };
        if range.end - range.start <= block as u64 {
            return take(range.start, &read(range.start, Vec::new())?);
        }
        std::thread::scope(|scope| {
            let start_lane = |lane| {
                let (full, filled) = mpsc::sync_channel(1);
                let (empty, emptied) = mpsc::channel();
                let read_ahead = move || {
                    for offset in offsets().skip(lane).step_by(lanes) {
                        let buffer = emptied.try_recv().unwrap_or_default();
                        if full.send(self.cancel.run(|| read(offset, buffer))).is_err() {
                            break;
                        }
                    }
                };
                let started = std::thread::Builder::new().spawn_scoped(scope, read_ahead);
                started.is_ok().then_some((filled, empty))
            };
            let lanes: Vec<_> = (0..lanes).map(start_lane).collect();
            for (offset, lane) in offsets().zip(lanes.iter().cycle()) {
                let buffer = match lane {
                    Some((filled, _)) => filled.recv().map_err(|_| self.changed())??,
                    // No thread was to be had for it.
                    None => read(offset, Vec::new())?,
                };
                if !take(offset, &buffer)? {
                    return Ok(false);
                }
                if let Some((_, empty)) = lane {
                    let _ = empty.send(buffer);
                }
            }
            Ok(true)
        })
    }

    /// Compares every byte.
    pub fn equals(&self, other: &Self) -> Result<bool> {
        let mut ours = Vec::new();
        let same = |offset, theirs: &[u8]| {
            self.stop_if_cancelled()?;
            ours.resize(theirs.len(), 0);
            self.read_at(offset, &mut ours).map(|()| ours == theirs)
        };
        if self.size != other.size || !other.each_block(0..other.size, same)? {
            return Ok(false);
        }
        self.check_unchanged()?;
        Ok(true)
    }

    pub fn stop_if_cancelled(&self) -> Result<()> {
        if self.cancel.is_cancelled() {
            Err(self.location.error(Code::Interrupted, ""))
        } else {
            Ok(())
        }
    }
}
