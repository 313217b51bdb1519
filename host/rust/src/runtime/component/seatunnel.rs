//! Calls on the component's `seatunnel` interface.

use super::embed::seatunnel as wit;
use super::instance::{Answer, Host, Pool};
use crate::Result;
use onceward_core::seatunnel::{Lease, Pipeline};
use wasmtime::component::ResourceAny;

impl Pool {
    fn seatunnel<T>(
        &self,
        call: impl FnOnce(&wit::Guest, &mut Host, ResourceAny) -> Answer<T>,
    ) -> Result<T> {
        self.lease()?
            .call(|exports, host, this| call(exports.onceward_core_seatunnel(), host, this))
    }

    pub fn seatunnel_store(
        &self,
        Pipeline { job, number }: Pipeline<'_>,
        lease: Option<Lease>,
        id: u64,
        states: &[u8],
        retain: u32,
    ) -> Result<Lease> {
        self.seatunnel(|guest, host, this| {
            guest.call_save(host, this, job, number, lease, id, states, retain)
        })
    }

    pub fn seatunnel_pipelines(&self, job: &str) -> Result<Vec<u32>> {
        self.seatunnel(|guest, host, this| guest.call_pipelines(host, this, job))
    }

    pub fn seatunnel_ids(&self, Pipeline { job, number }: Pipeline<'_>) -> Result<Vec<u64>> {
        self.seatunnel(|guest, host, this| guest.call_ids(host, this, job, number))
    }

    pub fn seatunnel_load(
        &self,
        Pipeline { job, number }: Pipeline<'_>,
        id: Option<u64>,
    ) -> Result<Option<(u64, Vec<u8>)>> {
        self.seatunnel(|guest, host, this| guest.call_load(host, this, job, number, id))
    }

    pub fn seatunnel_delete(
        &self,
        Pipeline { job, number }: Pipeline<'_>,
        lease: Option<Lease>,
        ids: &[u64],
    ) -> Result<Option<Lease>> {
        self.seatunnel(|guest, host, this| guest.call_delete(host, this, job, number, lease, ids))
    }

    pub fn seatunnel_delete_job(&self, job: &str, leases: &[(u32, Lease)]) -> Result<()> {
        self.seatunnel(|guest, host, this| guest.call_delete_job(host, this, job, leases))
    }
}
