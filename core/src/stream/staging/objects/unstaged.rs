//! A stream that is still all in memory when it is committed.

use super::bucket::{Bucket, ends_with};
use crate::format::Handle;
use crate::store::{At, Condition, Exclusion, Metadata, Store};
use crate::stream::holder::Holder;
use crate::stream::staging::staged::Staged;
use crate::stream::{Outcome, table};
use crate::{Result, Seed, limits};
use alloc::vec;

/// Publishes a stream that never left memory, with one request.
pub(crate) fn commit_unstaged(
    store: &dyn Store,
    handle: &Handle,
    bytes: &[u8],
    seed: &mut Seed,
) -> Result<Outcome> {
    let bucket = Bucket::of(store, handle)?;
    // The request's own condition does the looking, and the table looks only if that fails.
    let target = if handle.replaces() { look(store, handle)? } else { None };
    settle(Unstaged { bucket, handle, bytes, compares: true }, target, seed)
}

/// The same for a caller that compares the bytes with a target itself, and takes `target` to be there.
pub(crate) fn commit_uncompared(
    store: &dyn Store,
    handle: &Handle,
    bytes: &[u8],
    target: Option<Metadata>,
    seed: &mut Seed,
) -> Result<Outcome> {
    let bucket = Bucket::of(store, handle)?;
    settle(Unstaged { bucket, handle, bytes, compares: false }, target, seed)
}

fn look(store: &dyn Store, handle: &Handle) -> Result<Option<Metadata>> {
    store.stat(&handle.target).found_at(&handle.target)
}

fn settle(
    mut unstaged: Unstaged<'_>,
    mut target: Option<Metadata>,
    seed: &mut Seed,
) -> Result<Outcome> {
    let Unstaged { bucket, handle, .. } = unstaged;
    // A single writer's request has no condition, so no guess will do.
    if bucket.objects.exclusion() == Exclusion::SingleWriter {
        target = look(bucket.store, handle)?;
    }
    // The table reads only a target that it compares.
    let size = if unstaged.compares { 2 * unstaged.bytes.len() } else { 0 };
    let buffer = &mut vec![0; size.max(limits::MIN_BUFFER)];
    table::settle(bucket.store, handle, &mut unstaged, target, Holder::Nobody, seed, buffer)
}

struct Unstaged<'a> {
    bucket: Bucket<'a>,
    handle: &'a Handle,
    bytes: &'a [u8],
    compares: bool,
}

impl Staged for Unstaged<'_> {
    fn check(&mut self, _: &mut [u8]) -> Result<()> {
        Ok(())
    }

    fn is_gone(&mut self) -> Result<bool> {
        Ok(false)
    }

    fn equals_target(&mut self, buffer: &mut [u8]) -> Result<bool> {
        Ok(self.compares && ends_with(self.bucket.store, self.handle, self.bytes, buffer)?)
    }

    fn publish(
        &mut self,
        condition: Condition<'_>,
        _: Holder<'_>,
        _: &mut Seed,
        _: &mut [u8],
    ) -> Result<()> {
        self.bucket.send_whole(self.handle, self.bytes, condition)
    }
}
