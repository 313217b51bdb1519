//! Making one object out of staged ones, by a short-lived upload of server-side copies.

use super::bucket::Bucket;
use super::survey::Span;
use super::uploads;
use crate::format::Handle;
use crate::format::staged::Role;
use crate::store::{At, Fault, Payload, Pending, Source, StoreResult, Upload};
use crate::{Code, Error, Result, Seed};
use alloc::{collections::VecDeque, string::String, vec::Vec};
use core::ops::RangeInclusive;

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
    pub fn wait(&mut self, most: usize) -> StoreResult<()> {
        while self.under_way.len() > most
            && let Some(part) = self.under_way.pop_front()
        {
            self.tags.push(part()?);
        }
        Ok(())
    }
}

/// What an object is made of: copies, and then the bytes of its last part.
pub(super) struct Contents<'a> {
    copies: Vec<Source>,
    tail: Option<Payload<'a>>,
}

impl<'a> Contents<'a> {
    /// Some stores take only parts of one size, so each chunk is a part unless that makes too many.
    pub fn new(
        bucket: Bucket<'_>,
        object: &str,
        spans: &[Span],
        tail: Option<Payload<'a>>,
    ) -> Result<Self> {
        let most = u64::from(bucket.objects.limits().max_parts);
        let last = u64::from(tail.is_some());
        let sources = spans.iter().map(|span| &span.source);
        let chunks: u64 = sources.clone().map(|source| source.length.div_ceil(bucket.chunk)).sum();
        let copies: Vec<_> = match chunks + last <= most {
            true => sources.flat_map(|source| in_chunks(source, bucket.chunk)).collect(),
            false => sources.cloned().collect(),
        };

        let parts = copies.len() as u64 + last;
        if parts > most {
            let error = Error::new(Code::TooLarge, object)
                .with_cause("it has too many parts for this store");
            return Err(error.with_values(most, parts));
        }
        Ok(Self { copies, tail })
    }

    pub fn part_count(&self) -> u32 {
        self.copies.len() as u32 + u32::from(self.tail.is_some())
    }

    /// Sends the parts with these numbers, and returns their tags.
    pub fn send(
        &self,
        bucket: Bucket<'_>,
        upload: &Upload,
        numbers: RangeInclusive<u32>,
    ) -> Result<Vec<String>> {
        let mut parts = PartQueue::default();
        for (number, source) in (1..).zip(&self.copies) {
            if numbers.contains(&number) {
                parts.wait(bucket.concurrency() - 1).at(&upload.name)?;
                parts.push(bucket.objects.copy_part(upload, number, source));
            }
        }
        if let Some(tail) = self.tail
            && numbers.contains(&self.part_count())
        {
            parts.push(bucket.objects.send_part(upload, self.part_count(), tail));
        }
        parts.wait(0).at(&upload.name)?;
        Ok(parts.tags)
    }
}

fn in_chunks(source: &Source, chunk: u64) -> impl Iterator<Item = Source> {
    (0..source.length).step_by(chunk as usize).map(move |start| Source {
        offset: source.offset + start,
        length: chunk.min(source.length - start),
        ..source.clone()
    })
}

/// Copies spans into the staged object `name`.
pub(super) fn assemble(
    bucket: Bucket<'_>,
    handle: &Handle,
    name: &str,
    spans: &[Span],
    seed: &mut Seed,
) -> Result<()> {
    let contents = Contents::new(bucket, name, spans, None)?;
    upload(bucket, handle, name, &contents, seed)?.at(name)
}

/// The inner result is the store's answer to the completion.
fn upload(
    bucket: Bucket<'_>,
    handle: &Handle,
    name: &str,
    contents: &Contents<'_>,
    seed: &mut Seed,
) -> Result<StoreResult<()>> {
    let request = uploads::Request { object: name, token: None, intent: None };
    let marked = uploads::begin(bucket, handle, &request, seed)?;
    let tags = contents.send(bucket, &marked.upload, 1..=contents.part_count());
    let result = tags.map(|tags| bucket.objects.complete(&marked.upload, &tags, None));
    marked.finish(bucket, matches!(result, Ok(Ok(()))));
    result
}

/// Whether the store takes parts of several sizes. It tries with two chunks of a merged span.
pub(super) fn takes_unequal_parts(
    bucket: Bucket<'_>,
    handle: &Handle,
    merged: &Source,
    seed: &mut Seed,
) -> Result<bool> {
    let part = |chunks| Source { length: chunks * bucket.chunk, ..merged.clone() };
    let contents = Contents { copies: [1, 2, 1].map(part).into(), tail: None };
    let name = handle.place().object(handle.head.attempt, Role::Scratch(seed.next()));
    let completed = upload(bucket, handle, &name, &contents, seed)?;
    // What stays goes with the rest of the stream.
    let _ = bucket.store.delete(&name);
    match completed {
        Err(error) if matches!(error.fault(), Fault::Changed | Fault::Invalid) => Ok(false),
        completed => completed.at(&name).map(|()| true),
    }
}
