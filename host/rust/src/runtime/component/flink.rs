//! Calls on the component's `flink` interface. Unlike the others, they may share an instance.

use super::bindings::Onceward;
use super::embed::{flink as wit, writer::GuestStream};
use super::instance::{Answer, Host, Lease, Pool, new_client, parse, use_once};
use crate::runtime::MEMORY_LIMIT;
use crate::{Code, Error, Handle, Result, SharedStore, lock};
use onceward_core::flink::{Notice, Policy};
use onceward_core::stream::Parked;
use std::sync::{Arc, Mutex};
use wasmtime::component::ResourceAny;

/// One instance, for streams on any stores. Its calls take turns. Its memory is freed with its last
/// clone and stream.
#[derive(Clone)]
pub(crate) struct Instance(Arc<Mutex<Lease>>);

impl Instance {
    pub fn start(store: &SharedStore) -> Result<Self> {
        let lease = Pool::new(store.clone(), MEMORY_LIMIT).lease()?;
        Ok(Self(Arc::new(lease.into())))
    }

    /// The size of its memory; `None` once it has trapped.
    pub fn memory(&self) -> Option<usize> {
        lock(&self.0).memory()
    }

    /// `call` gets a client on `store`.
    fn on<T>(
        &self,
        store: &SharedStore,
        call: impl FnOnce(&wit::Guest, &mut Host, ResourceAny) -> Answer<T>,
    ) -> Result<T> {
        lock(&self.0).call(|exports, host, _| {
            let client = new_client(exports, host, store)?;
            use_once(host, client, |host| call(exports.onceward_core_flink(), host, client))
        })
    }

    fn stream(&self, resource: ResourceAny) -> Stream {
        Stream { instance: self.clone(), resource }
    }

    pub fn open(&self, store: &SharedStore, target: &str) -> Result<(Stream, Notice)> {
        let (resource, notice) =
            self.on(store, |flink, host, client| flink.call_open(host, client, target))?;
        Ok((self.stream(resource), notice))
    }

    pub fn recover(
        &self,
        store: &SharedStore,
        handle: &Handle,
        policy: Policy,
    ) -> Result<(Stream, Notice)> {
        let (resource, notice) = self.on(store, |flink, host, client| {
            flink.call_recover(host, client, &handle.to_bytes(), policy.into())
        })?;
        Ok((self.stream(resource), notice))
    }

    pub fn commit(&self, store: &SharedStore, handle: &Handle, policy: Policy) -> Result<Notice> {
        self.on(store, |flink, host, client| {
            flink.call_commit(host, client, &handle.to_bytes(), policy.into())
        })
    }

    pub fn unpark(&self, store: &SharedStore, parked: &Parked, kept: &[u8]) -> Result<Stream> {
        let parked = serde_json::to_string(parked)
            .map_err(|error| Error::new(Code::Trapped, "").with_cause(&error.to_string()))?;
        let resource =
            self.on(store, |flink, host, client| flink.call_unpark(host, client, &parked, kept))?;
        Ok(self.stream(resource))
    }
}

/// The WIT's `stream`, in an instance that others may share.
pub(crate) struct Stream {
    instance: Instance,
    resource: ResourceAny,
}

fn guest(exports: &Onceward) -> GuestStream<'_> {
    exports.onceward_core_writer().stream()
}

impl Stream {
    fn call<T>(
        &self,
        call: impl FnOnce(&Onceward, &mut Host, ResourceAny) -> Answer<T>,
    ) -> Result<T> {
        lock(&self.instance.0).call(|exports, host, _| call(exports, host, self.resource))
    }

    pub fn position(&self) -> Result<u64> {
        self.call(|exports, host, this| guest(exports).call_position(host, this).map(Ok))
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.call(|exports, host, this| guest(exports).call_write(host, this, bytes))
    }

    pub fn persist(&self) -> Result<Handle> {
        let bytes = self.call(|exports, host, this| guest(exports).call_persist(host, this))?;
        Handle::from_bytes(&bytes)
    }

    pub fn seal(&self) -> Result<Handle> {
        let bytes = self.call(|exports, host, this| guest(exports).call_seal(host, this))?;
        Handle::from_bytes(&bytes)
    }

    pub fn commit(&self) -> Result<()> {
        self.call(|exports, host, this| guest(exports).call_commit(host, this)).map(drop)
    }

    pub fn discard(&self) -> Result<()> {
        self.call(|exports, host, this| guest(exports).call_discard(host, this))
    }

    pub fn park(&self) -> Result<Parked> {
        parse(
            &self
                .call(|exports, host, this| exports.onceward_core_flink().call_park(host, this))?,
        )
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.call(|_, host, this| this.resource_drop(host).map(Ok));
    }
}

impl From<Policy> for wit::Policy {
    fn from(policy: Policy) -> Self {
        let Policy { assume_published, use_sibling, replace_existing } = policy;
        Self { assume_published, use_sibling, replace_existing }
    }
}
