//! What `cp` reads: one version of a file or an object, and proof of which bytes it has taken.

use crate::adapters::local::rights::Rights;
use crate::cli::location::Location;
use crate::cli::signals;
use crate::cli::stores::Stores;
use crate::{Code, Result};
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::mpsc;
use twox_hash::XxHash3_128;

pub struct Source {
    pub location: Location,
    pub size: u64,
    pub rights: Rights,
    /// What tells this version from others, as far as can be seen without reading it.
    version: String,
    reader: Reader,
}

enum Reader {
    File(File),
    #[cfg(feature = "s3")]
    Object(std::sync::Arc<crate::s3::S3Store>, String),
}

fn file_version(found: &std::fs::Metadata) -> String {
    // The change time, unlike the modification time, cannot be set back.
    format!("{}-{}.{}", found.size(), found.ctime(), found.ctime_nsec())
}

impl Source {
    pub fn open(location: &Location, stores: &Stores) -> Result<Self> {
        let source = |size, rights, version, reader| Self {
            location: location.clone(),
            size,
            rights,
            version,
            reader,
        };
        if location.is_directory() {
            return Err(location
                .error(Code::BadArgument, "it is a directory; add -r to copy what is in it"));
        }
        match location {
            Location::Local(path) => {
                let io = |error| location.io_error(&error);
                if !path.metadata().map_err(io)?.is_file() {
                    return Err(location.error(
                        Code::BadArgument,
                        "it is not a regular file; `onceward write` takes pipes and devices",
                    ));
                }
                let file = File::open(path).map_err(io)?;
                let found = file.metadata().map_err(io)?;
                let rights = stores.privacy.of_copy(path, &found).map_err(io)?;
                Ok(source(found.size(), rights, file_version(&found), Reader::File(file)))
            }
            #[cfg(feature = "s3")]
            Location::S3 { bucket, key } => {
                use crate::store::{Fault, Store};
                let store = stores.bucket(bucket, "")?.store;
                let found = store.stat(key).map_err(|error| match error.fault() {
                    Fault::NotFound => {
                        location.error(Code::NotFound, "no object has this key; -r copies a prefix")
                    }
                    _ => error.at(&location.to_string()),
                })?;
                Ok(source(
                    found.size,
                    Rights::default(),
                    found.version().into(),
                    Reader::Object(store, key.clone()),
                ))
            }
            #[cfg(not(feature = "s3"))]
            Location::S3 { bucket, .. } => Err(crate::cli::stores::no_s3(bucket)),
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
            #[cfg(feature = "s3")]
            Reader::Object(store, key) => {
                match store.read_version(key, &self.version, offset, buffer) {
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
            #[cfg(feature = "s3")]
            Reader::Object(..) => Ok(()),
        }
    }

    /// Passes a range to `take` in order, while other threads read ahead. `take` returns whether to go on.
    pub fn each_block(
        &self,
        range: Range<u64>,
        mut take: impl FnMut(u64, &[u8]) -> Result<bool>,
    ) -> Result<bool> {
        let (block, lanes) = match &self.reader {
            Reader::File(_) => (1 << 20, 1),
            #[cfg(feature = "s3")]
            Reader::Object(store, _) => {
                (4 << 20, crate::store::Multipart::limits(&**store).concurrency as usize)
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
                let ((full, filled), (empty, emptied)) = (mpsc::sync_channel(1), mpsc::channel());
                let mut own = offsets().skip(lane).step_by(lanes);
                let read_ahead = move || {
                    own.all(|offset| {
                        full.send(read(offset, emptied.try_recv().unwrap_or_default())).is_ok()
                    })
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
            self.stop_on_signal()?;
            ours.resize(theirs.len(), 0);
            self.read_at(offset, &mut ours).map(|()| ours == theirs)
        };
        Ok(self.size == other.size
            && other.each_block(0..other.size, same)?
            && self.check_unchanged().map(|()| true)?)
    }

    pub fn stop_on_signal(&self) -> Result<()> {
        if signals::raised() { Err(self.location.error(Code::Interrupted, "")) } else { Ok(()) }
    }

    /// The fingerprint of none of its bytes yet.
    pub fn fingerprint(&self) -> Fingerprint {
        let (name, pinned) = match &self.location {
            Location::Local(path) => {
                (std::path::absolute(path).unwrap_or_else(|_| path.clone()).into_os_string(), false)
            }
            remote => (remote.to_string().into(), true),
        };
        let mut hasher = XxHash3_128::new();
        if pinned {
            hasher.write(format!("{} {} {}", self.location, self.size, self.version).as_bytes());
        }
        Fingerprint { origin: XxHash3_128::oneshot(name.as_bytes()), pinned, length: 0, hasher }
    }

    /// If a stream with this note holds our first `durable` bytes, the fingerprint of those.
    pub fn recognise(&self, note: &[u8], durable: u64) -> Result<Option<Fingerprint>> {
        let mut fingerprint = self.fingerprint();
        let Some((origin, length, hash)) =
            parse_note(note).filter(|(_, length, _)| (durable..=self.size).contains(length))
        else {
            return Ok(None);
        };
        let advance = |fingerprint: &mut Fingerprint, to: u64| {
            if fingerprint.pinned {
                fingerprint.length = to;
                return Ok(true);
            }
            self.each_block(fingerprint.length..to, |_, block| {
                fingerprint.add(block);
                self.stop_on_signal().map(|()| true)
            })
        };
        advance(&mut fingerprint, durable)?;
        // A direct upload is durable to its last whole part, and its note may reach further.
        let mut noted = fingerprint.clone();
        advance(&mut noted, length)?;
        // No bytes prove nothing, so an empty stream is ours only by where it came from.
        Ok((noted.hasher.finish_128() == hash && (length > 0 || origin == noted.origin))
            .then_some(fingerprint))
    }

    /// Whether a stream with this note was copied from our location.
    pub fn is_origin_of(&self, note: &[u8]) -> bool {
        parse_note(note).is_some_and(|(origin, ..)| origin == self.fingerprint().origin)
    }
}

/// Identifies the first bytes of a source: a 128-bit hash of them, or of an object's version, to
/// which all its reads are pinned.
#[derive(Clone)]
pub struct Fingerprint {
    origin: u128,
    pinned: bool,
    length: u64,
    hasher: XxHash3_128,
}

const NOTE_MAGIC: &[u8] = b"cp1";

impl Fingerprint {
    pub fn add(&mut self, bytes: &[u8]) {
        self.length += bytes.len() as u64;
        if !self.pinned {
            self.hasher.write(bytes);
        }
    }

    pub fn note(&self) -> Vec<u8> {
        [
            NOTE_MAGIC,
            &self.origin.to_le_bytes(),
            &self.length.to_le_bytes(),
            &self.hasher.finish_128().to_le_bytes(),
        ]
        .concat()
    }
}

pub fn parse_note(note: &[u8]) -> Option<(u128, u64, u128)> {
    let (origin, rest) = note.strip_prefix(NOTE_MAGIC)?.split_first_chunk()?;
    let (length, hash) = rest.split_first_chunk()?;
    Some((
        u128::from_le_bytes(*origin),
        u64::from_le_bytes(*length),
        u128::from_le_bytes(hash.try_into().ok()?),
    ))
}
