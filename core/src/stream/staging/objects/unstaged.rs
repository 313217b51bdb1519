//! A stream that is still all in memory when it is committed.

use super::bucket::{Bucket, ends_with};
use crate::format::Handle;
use crate::store::{Condition, Store};
use crate::stream::holder::Holder;
use crate::stream::staging::staged::Staged;
use crate::stream::{Outcome, table};
use crate::{Result, Seed};
use alloc::vec;

/// Publishes a stream that never left memory, with one request.
pub(crate) fn commit_unstaged(
    store: &dyn Store,
    handle: &Handle,
    bytes: &[u8],
    seed: &mut Seed,
) -> Result<Outcome> {
    let mut unstaged = Unstaged { bucket: Bucket::of(store, handle)?, handle, bytes };
    let buffer = &mut vec![0; 2 * bytes.len().max(1)];
    table::settle(store, handle, &mut unstaged, Holder::Nobody, seed, buffer)
}

struct Unstaged<'a> {
    bucket: Bucket<'a>,
    handle: &'a Handle,
    bytes: &'a [u8],
}

impl Staged for Unstaged<'_> {
    fn check(&mut self, _: &mut [u8]) -> Result<()> {
        Ok(())
    }

    fn is_gone(&mut self) -> Result<bool> {
        Ok(false)
    }

    fn equals_target(&mut self, buffer: &mut [u8]) -> Result<bool> {
        ends_with(self.bucket.store, self.handle, self.bytes, buffer)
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
