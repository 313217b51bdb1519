//! The direct mode: parts go straight into the final upload.
//!
//! The store may drop that upload, and a stale attempt may replace a part. So a handle carries a
//! hash of its parts' tags, and completing names each tag.

use super::assemble::PartQueue;
use super::bucket::{Bucket, EMPTY, payload};
use super::{probe, uploads};
use crate::access;
use crate::format::Handle;
use crate::format::digest::digest;
use crate::format::handle::Layout;
use crate::format::staged::Mark;
use crate::format::token;
use crate::store::{At, Condition, Fault, Store, StoreError, Upload};
use crate::stream::holder::Holder;
use crate::stream::staging::staged::Resume;
use crate::stream::staging::staged::Staged;
use crate::text::Text;
use crate::{Code, Error, Result, Seed};
use alloc::{string::String, vec::Vec};

/// FNV-1a, 128 bits, of the tags with a zero byte after each.
pub(super) fn pins(tags: &[String]) -> u128 {
    digest(tags.iter().flat_map(|tag| tag.bytes().chain([0])))
}

fn upload_of(handle: &Handle) -> Upload {
    let id = if let Layout::Direct { upload, .. } = &handle.layout { upload } else { "" };
    Upload { name: handle.target().into(), id: id.into() }
}

fn lost_or(error: &StoreError, upload: &Upload) -> Error {
    match error.fault() {
        Fault::NotFound => {
            Error::new(Code::UploadLost, &upload.name).with_cause("the store no longer has it")
        }
        _ => error.at(&upload.name),
    }
}

/// The tags of the parts that the handle covers, if they are still the ones that it pinned.
fn pinned_tags(bucket: Bucket<'_>, handle: &Handle) -> Result<Vec<String>> {
    let upload = upload_of(handle);
    if upload.id.is_empty() {
        return Ok(Vec::new());
    }
    let count = handle.length().div_ceil(bucket.chunk);
    let mut parts = bucket.objects.parts(&upload).map_err(|error| lost_or(&error, &upload))?;
    parts.retain(|part| u64::from(part.number) <= count);
    // Some stores list a part once for each time that it was sent.
    parts.sort_by(|a, b| (a.number, &a.tag).cmp(&(b.number, &b.tag)));
    parts.dedup();
    let tags: Vec<_> = parts.into_iter().map(|part| part.tag).collect();
    match handle.layout {
        Layout::Direct { pins: pinned, .. } if pinned == pins(&tags) => Ok(tags),
        _ => Err(Error::new(Code::UploadLost, &upload.name)
            .with_cause("its parts are not the ones that were sent")),
    }
}

pub(in crate::stream) struct DirectWriter {
    upload: Upload,
    parts: PartQueue,
    /// The unfinished part, and where it starts.
    buffer: Vec<u8>,
    part_start: Mark,
    chunk: u64,
    capacity: u64,
}

impl DirectWriter {
    pub fn open(store: &dyn Store, handle: &mut Handle, seed: &mut Seed) -> Result<Self> {
        let bucket = Bucket::of(store, handle)?;
        probe::require_exclusion(store, handle, seed)?;
        let mut upload = upload_of(handle);
        if upload.id.is_empty() {
            probe::require_prefixes_if_single(store, handle.place())?;
            let token = token::of(handle);
            let request =
                uploads::Request { object: &handle.target, token: Some(&token), intent: None };
            upload = uploads::begin(bucket, handle, &request, seed)?.upload;
            let too_long = || {
                Error::new(Code::Unsupported, &upload.name)
                    .with_cause("its upload ids are too long")
            };
            if let Layout::Direct { upload: id, .. } = &mut handle.layout {
                *id = Text::new(&upload.id).ok_or_else(too_long)?;
            }
        }
        Ok(Self {
            upload,
            parts: PartQueue::default(),
            buffer: Vec::new(),
            part_start: handle.head.end,
            chunk: bucket.chunk,
            capacity: bucket.chunk * u64::from(bucket.objects.limits().max_parts),
        })
    }

    pub fn resume(
        store: &dyn Store,
        handle: &mut Handle,
        resume: Resume,
        seed: &mut Seed,
    ) -> Result<Self> {
        if resume.length != handle.length() {
            let error = Error::new(Code::BadArgument, &handle.target)
                .with_values(handle.length(), resume.length);
            return Err(error.with_cause("a direct upload resumes only at its durable length"));
        }
        let tags = pinned_tags(Bucket::of(store, handle)?, handle)?;
        handle.hand_over(resume.attempt, Mark::default());
        let mut writer = Self::open(store, handle, seed)?;
        writer.parts.tags = tags;
        Ok(writer)
    }

    pub const fn capacity(&self) -> u64 {
        self.capacity
    }

    pub fn write(
        &mut self,
        store: &dyn Store,
        handle: &Handle,
        written: &mut Mark,
        mut bytes: &[u8],
    ) -> Result<()> {
        while super::bucket::fill(&mut self.buffer, self.chunk, written, &mut bytes) {
            self.send(Bucket::of(store, handle)?, *written)?;
        }
        Ok(())
    }

    fn send(&mut self, bucket: Bucket<'_>, written: Mark) -> Result<()> {
        self.wait(bucket.concurrency() - 1)?;
        let payload = payload(&self.buffer, self.part_start, written);
        self.parts.push(bucket.objects.send_part(&self.upload, self.parts.next_number(), payload));
        self.buffer.clear();
        self.part_start = written;
        Ok(())
    }

    fn wait(&mut self, most: usize) -> Result<()> {
        self.parts.wait(most).map_err(|error| lost_or(&error, &self.upload))
    }

    pub fn wait_out(&mut self) {
        while self.parts.wait(0).is_err() {}
    }

    /// Moves the handle to the end of the last whole part; when sealing, to the end.
    pub fn flush(
        &mut self,
        store: &dyn Store,
        handle: &mut Handle,
        written: Mark,
        sealing: bool,
    ) -> Result<()> {
        if sealing && !self.buffer.is_empty() {
            self.send(Bucket::of(store, handle)?, written)?;
        }
        self.wait(0)?;
        handle.head.end = self.part_start;
        if let Layout::Direct { pins: pinned, .. } = &mut handle.layout {
            *pinned = pins(&self.parts.tags);
        }
        Ok(())
    }
}

/// The bytes of a direct handle, as the commit table sees them.
pub(super) struct Parts<'a> {
    pub bucket: Bucket<'a>,
    pub handle: &'a Handle,
}

impl Staged for Parts<'_> {
    fn check(&mut self, _: &mut [u8]) -> Result<()> {
        pinned_tags(self.bucket, self.handle).map(drop)
    }

    fn is_gone(&mut self) -> Result<bool> {
        let upload = upload_of(self.handle);
        if upload.id.is_empty() {
            return Ok(false);
        }
        // Some stores list an upload that is gone as one with no parts.
        let parts = self.bucket.objects.parts(&upload).found_at(&upload.name)?;
        Ok(parts.is_none_or(|parts| parts.is_empty() && self.handle.length() > 0))
    }

    /// Parts cannot be read. The token shows that the target is this stream's, and since all attempts
    /// share it, the checksum shows whose.
    fn equals_target(&mut self, buffer: &mut [u8]) -> Result<bool> {
        let (store, handle) = (self.bucket.store, self.handle);
        let is_our_upload =
            store.stat(&handle.target).needed_at(&handle.target)?.token() == token::of(handle);
        Ok(is_our_upload
            && access::checksum(store, &handle.target, 0..handle.length(), 0, buffer)?
                == handle.crc32())
    }

    /// All attempts share one upload, which is completed only once. So it needs no intent.
    fn publish(
        &mut self,
        condition: Condition<'_>,
        _: Holder<'_>,
        seed: &mut Seed,
        _: &mut [u8],
    ) -> Result<()> {
        let upload = upload_of(self.handle);
        let mut tags = pinned_tags(self.bucket, self.handle)?;
        probe::require_exclusion(self.bucket.store, self.handle, seed)?;
        if upload.id.is_empty() {
            return self.bucket.send_whole(self.handle, &[], condition);
        }
        if tags.is_empty() {
            let sent = self.bucket.objects.send_part(&upload, 1, EMPTY)();
            tags.push(sent.map_err(|error| lost_or(&error, &upload))?);
        }
        match self.bucket.objects.complete(&upload, &tags, Some(condition)) {
            // If the target is still as it was, then it is the upload that can never be completed.
            Err(error) if error.fault() == Fault::Changed => {
                Err(Error::new(Code::UploadLost, &upload.name)
                    .with_cause("it or its target was written to since it began"))
            }
            completed => completed.at(&upload.name),
        }
    }
}
