//! Calls on the component's `checkpoints` interface.

use super::bindings::Onceward;
use super::embed::checkpoints as wit;
use super::instance::{Answer, Host, Pool, Remote, new_client, parse, use_once};
use crate::report::Finding;
use crate::runtime::{CoreCheckpoints, CoreJob, CoreReader, Elsewhere};
use crate::{Handle, Result, limits};
use onceward_core::checkpoint::{
    Blob, Checkpoint, CheckpointId, ClaimMode, JobOptions, RollbackPlan, Saved,
};
use onceward_core::stream::Ticket;
use wasmtime::component::ResourceAny;

fn functions(exports: &Onceward) -> &wit::Guest {
    exports.onceward_core_checkpoints()
}

fn job(exports: &Onceward) -> wit::GuestJob<'_> {
    functions(exports).job()
}

fn text(id: Option<CheckpointId>) -> Option<String> {
    id.map(|id| id.to_string())
}

impl Pool {
    /// Makes a call with our own client, and one for another store.
    fn between(
        &self,
        to: Elsewhere<'_>,
        call: impl FnOnce(&wit::Guest, &mut Host, ResourceAny, ResourceAny) -> Answer<String>,
    ) -> Result<String> {
        self.lease()?.call(|exports, host, client| {
            let other = new_client(exports, host, to.0)?;
            use_once(host, other, |host| call(functions(exports), host, client, other))
        })
    }
}

impl CoreCheckpoints for Pool {
    fn take_over(
        &self,
        directory: &str,
        options: &JobOptions,
    ) -> Result<(Box<dyn CoreJob>, Option<Checkpoint>)> {
        let mut lease = self.lease()?;
        let (resource, latest) = lease.call(|exports, host, client| {
            let set = functions(exports).job_options();
            let made = set.call_constructor(&mut *host)?;
            options.retain.map(|count| set.call_retain(&mut *host, made, count)).transpose()?;
            set.call_assume_published(&mut *host, made, options.assume_published)?;
            set.call_defer_cleanup(&mut *host, made, options.defer_cleanup)?;
            use_once(host, made, |host| job(exports).call_take_over(host, client, directory, made))
        })?;
        Ok((Box::new(Remote { lease, resource }), parse(&latest)?))
    }

    fn open_blob(&self, blob: &Blob) -> Result<CoreReader> {
        let mut lease = self.lease()?;
        let resource = lease.call(|exports, host, client| {
            functions(exports).blob_reader().call_open(
                host,
                client,
                &blob.object,
                blob.size,
                blob.crc32,
            )
        })?;
        let mut reader = Remote { lease, resource };
        Ok(Box::new(move |buffer| {
            let length = buffer.len().min(limits::CHUNK as usize) as u32;
            let bytes = reader.call(|exports, host, this| {
                functions(exports).blob_reader().call_read(host, this, length)
            })?;
            let count = bytes.len().min(buffer.len());
            buffer[..count].copy_from_slice(&bytes[..count]);
            Ok(count)
        }))
    }

    fn load(&self, directory: &str, id: Option<CheckpointId>) -> Result<Option<Checkpoint>> {
        self.lease()?.json(|exports, host, client| {
            functions(exports).call_load(host, client, directory, text(id).as_ref())
        })
    }

    fn delete(&self, directory: &str, id: Option<CheckpointId>) -> Result<Vec<Finding>> {
        self.lease()?.json(|exports, host, client| {
            functions(exports).call_delete(host, client, directory, text(id).as_ref())
        })
    }

    fn plan_rollback(&self, directory: &str, to: Option<CheckpointId>) -> Result<RollbackPlan> {
        self.lease()?.json(|exports, host, client| {
            functions(exports).call_plan_rollback(host, client, directory, text(to).as_ref())
        })
    }

    fn roll_back(
        &self,
        directory: &str,
        from: CheckpointId,
        to: CheckpointId,
    ) -> Result<Vec<Finding>> {
        self.lease()?.json(|exports, host, client| {
            functions(exports).call_roll_back(
                host,
                client,
                directory,
                &from.to_string(),
                &to.to_string(),
            )
        })
    }

    fn savepoint(
        &self,
        directory: &str,
        id: Option<CheckpointId>,
        to: Elsewhere<'_>,
    ) -> Result<CheckpointId> {
        self.between(to, |functions, host, client, other| {
            functions.call_savepoint(host, client, directory, text(id).as_ref(), other, to.1)
        })?
        .parse()
    }

    fn restore(
        &self,
        directory: &str,
        id: Option<CheckpointId>,
        to: Elsewhere<'_>,
        mode: ClaimMode,
    ) -> Result<Saved> {
        let mode = match mode {
            ClaimMode::NoClaim => wit::ClaimMode::NoClaim,
            ClaimMode::Claim => wit::ClaimMode::Claim,
            ClaimMode::Legacy => wit::ClaimMode::Legacy,
        };
        parse(&self.between(to, |functions, host, client, other| {
            functions.call_restore(host, client, directory, text(id).as_ref(), other, to.1, mode)
        })?)
    }
}

impl CoreJob for Remote {
    fn admit(&mut self, recovering: Option<&Handle>) -> Result<Ticket> {
        let ticket = self.call(|exports, host, this| {
            job(exports).call_admit(host, this, recovering.map(Handle::to_bytes).as_ref())
        })?;
        Ok(ticket.into())
    }

    fn release(&mut self, lineage: u64) -> Result<()> {
        self.call(|exports, host, this| job(exports).call_release(host, this, lineage).map(Ok))
    }

    fn check(&mut self) -> Result<()> {
        self.call(|exports, host, this| job(exports).call_check(host, this))
    }

    fn begin(&mut self) -> Result<()> {
        self.call(|exports, host, this| job(exports).call_begin(host, this))
    }

    fn give_up(&mut self) -> Result<()> {
        self.call(|exports, host, this| job(exports).call_give_up(host, this).map(Ok))
    }

    fn write_state(&mut self, bytes: &[u8]) -> Result<()> {
        self.call(|exports, host, this| job(exports).call_write_state(host, this, bytes))
    }

    fn begin_blob(&mut self, name: &str) -> Result<()> {
        self.call(|exports, host, this| job(exports).call_begin_blob(host, this, name))
    }

    fn write_blob(&mut self, bytes: &[u8]) -> Result<()> {
        self.call(|exports, host, this| job(exports).call_write_blob(host, this, bytes))
    }

    fn share_blob(&mut self, name: &str) -> Result<bool> {
        self.call(|exports, host, this| job(exports).call_share_blob(host, this, name))
    }

    fn add_stream(&mut self, handle: &Handle) -> Result<()> {
        self.call(|exports, host, this| {
            job(exports).call_add_stream(host, this, &handle.to_bytes())
        })
    }

    fn add_file(&mut self, handle: &Handle) -> Result<()> {
        self.call(|exports, host, this| job(exports).call_add_file(host, this, &handle.to_bytes()))
    }

    fn save(&mut self) -> Result<Saved> {
        parse(&self.call(|exports, host, this| job(exports).call_save(host, this))?)
    }

    fn delete(&mut self, id: CheckpointId) -> Result<Vec<Finding>> {
        parse(
            &self.call(|exports, host, this| {
                job(exports).call_delete(host, this, &id.to_string())
            })?,
        )
    }

    fn finish(&mut self, keep: bool) -> Result<Vec<Finding>> {
        parse(&self.call(|exports, host, this| job(exports).call_finish(host, this, keep))?)
    }
}
