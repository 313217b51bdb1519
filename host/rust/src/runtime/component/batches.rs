//! Calls on the component's `batches` interface.

use super::embed::batches::GuestBatch;
use super::instance::{Answer, Host, Pool, parse, use_once};
use crate::runtime::CoreBatches;
use crate::{Handle, Result};
use onceward_core::batch::{Batch, Committed};
use onceward_core::stream::Ticket;
use wasmtime::component::ResourceAny;

impl Pool {
    /// `call` gets the batch, and then the client.
    fn with_batch<T>(
        &self,
        batch: &Batch,
        call: impl FnOnce(&GuestBatch<'_>, &mut Host, ResourceAny, ResourceAny) -> Answer<T>,
    ) -> Result<T> {
        self.lease()?.call(|exports, host, client| {
            let guest = exports.onceward_core_batches().batch();
            let made = guest.call_constructor(
                &mut *host,
                &batch.directory,
                &batch.writer,
                batch.number,
            )?;
            guest.call_replace(&mut *host, made, batch.replace)?;
            guest.call_replace_partitions(&mut *host, made, batch.replace_partitions)?;
            guest.call_undo_unfinished(&mut *host, made, batch.undo_unfinished)?;
            guest.call_assume_published(&mut *host, made, batch.assume_published)?;
            use_once(host, made, |host| call(&guest, host, made, client))
        })
    }
}

impl CoreBatches for Pool {
    fn begin_file(
        &self,
        batch: &Batch,
        partition: &str,
        task: u32,
        suffix: &str,
    ) -> Result<(String, Ticket)> {
        self.with_batch(batch, |guest, host, this, _| {
            guest.call_begin_file(host, this, partition, task, suffix)
        })
        .map(|(target, ticket)| (target, ticket.into()))
    }

    fn last_recorded(&self, batch: &Batch) -> Result<Option<u64>> {
        self.with_batch(batch, |guest, host, this, client| {
            guest.call_last_recorded(host, this, client)
        })
    }

    fn commit_batch(&self, batch: &Batch, run: &str, files: &[Handle]) -> Result<Committed> {
        let files: Vec<_> = files.iter().map(Handle::to_bytes).collect();
        parse(&self.with_batch(batch, |guest, host, this, client| {
            guest.call_commit(host, this, client, run, &files)
        })?)
    }
}
