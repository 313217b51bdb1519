//! Making one object out of staged ones, by a short-lived upload of server-side copies.

use super::survey::Span;
use super::{Bucket, uploads};
use crate::format::Handle;
use crate::store::{At, Payload, Pending, Upload};
use crate::{Code, Error, Result, Seed};
use alloc::{collections::VecDeque, string::String, vec::Vec};

/// The parts of an upload: those that are done, then those under way.
#[derive(Default)]
pub(super) struct PartQueue {
    pub tags: Vec<String>,
    under_way: VecDeque<Pending<String>>,
}

impl PartQueue {
    pub fn next_number(&self) -> u32 {
        (self.tags.len() + self.under_way.len()) as u32 + 1
    }

    pub fn push(&mut self, part: Pending<String>) {
        self.under_way.push_back(part);
    }

    /// Waits until at most `most` parts are under way.
    pub fn wait(&mut self, most: usize) -> crate::store::StoreResult<()> {
        while self.under_way.len() > most
            && let Some(part) = self.under_way.pop_front()
        {
            self.tags.push(part()?);
        }
        Ok(())
    }
}

/// What an object is made of: copies, and then the bytes of its last part.
#[derive(Clone, Copy)]
pub(super) struct Contents<'a> {
    pub spans: &'a [Span],
    pub tail: Option<Payload<'a>>,
}

impl Contents<'_> {
    pub fn check_count(&self, bucket: Bucket<'_>, object: &str) -> Result<()> {
        let most = bucket.objects.limits().max_parts;
        let parts = self.spans.len() + usize::from(self.tail.is_some());
        if parts > most as usize {
            let error = Error::new(Code::TooLarge, object)
                .with_cause("it has too many parts for this store");
            return Err(error.with_values(most.into(), parts as u64));
        }
        Ok(())
    }

    /// Sends all parts, and returns their tags.
    pub fn send(&self, bucket: Bucket<'_>, upload: &Upload) -> Result<Vec<String>> {
        let mut parts = PartQueue::default();
        for span in self.spans {
            parts.wait(bucket.concurrency() - 1).at(&upload.name)?;
            parts.push(bucket.objects.copy_part(upload, parts.next_number(), &span.source));
        }
        if let Some(tail) = self.tail {
            parts.push(bucket.objects.send_part(upload, parts.next_number(), tail));
        }
        parts.wait(0).at(&upload.name)?;
        Ok(parts.tags)
    }
}

/// Copies spans into the staged object `name`.
pub(super) fn assemble(
    bucket: Bucket<'_>,
    handle: &Handle,
    name: &str,
    spans: &[Span],
    seed: &mut Seed,
) -> Result<()> {
    let contents = Contents { spans, tail: None };
    contents.check_count(bucket, name)?;
    let request = uploads::Request { object: name, token: None, intent: None };
    let marked = uploads::begin(bucket, handle, &request, seed)?;
    let tags = contents.send(bucket, &marked.upload);
    let result =
        tags.and_then(|tags| bucket.objects.complete(&marked.upload, &tags, None).at(name));
    marked.finish(bucket, result.is_ok());
    result
}
