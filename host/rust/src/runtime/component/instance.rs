//! Instances of the component: starting them, calling them, and keeping a few for the next call.

use super::bindings::{Onceward, OncewardPre};
use super::embed::{self, Imports, writer};
use super::origins;
use crate::{Code, Error, Result, SharedStore, lock};
use std::sync::{Arc, LazyLock, Mutex};
use wasmtime::component::{Component, Linker, ResourceAny};
use wasmtime::{Engine, ResourceLimiter};

/// An idle instance keeps its memory, so few are kept. A new one costs as much as a small file does,
/// so more are kept while they are small.
const IDLE: usize = 4;
const IDLE_IF_SMALL: usize = 40;
const SMALL: usize = 2 << 20;

pub(super) struct State {
    imports: Imports,
    memory: Memory,
}

struct Memory {
    size: usize,
    limit: usize,
}

impl ResourceLimiter for Memory {
    fn memory_growing(
        &mut self,
        _: usize,
        size: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        wasmtime::ensure!(
            size <= self.limit,
            "its memory would grow to {size} bytes, past the limit"
        );
        self.size = size;
        Ok(true)
    }

    fn table_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(true)
    }
}

pub(super) type Host = wasmtime::Store<State>;

static LINKED: LazyLock<Result<OncewardPre<State>>> =
    LazyLock::new(|| link().map_err(|error| trapped(&error)));

static MACHINE_CODE: &[u8] = cfg_select! {
    all(target_arch = "x86_64", target_os = "linux", target_env = "gnu", not(onceward_compile)) => {
        include_bytes!("../../../component/x86_64-linux.cwasm")
    }
    _ => { onceward_compiler::MACHINE_CODE }
};

fn link() -> wasmtime::Result<OncewardPre<State>> {
    let engine = Engine::new(&include!("config.rs"))?;
    // SAFETY: Wasmtime made these bytes from the component, and they are part of this binary. It refuses
    // those of another version or with other settings.
    let component = unsafe { Component::deserialize(&engine, MACHINE_CODE)? };
    #[cfg(target_os = "linux")]
    release_pages(MACHINE_CODE);
    let mut linker = Linker::new(&engine);
    embed::add_to_linker(&mut linker, |state: &mut State| &mut state.imports)?;
    super::imports::write_in_place(
        &mut linker,
        |state| &state.imports,
        |state| &mut state.imports,
    )?;
    OncewardPre::new(linker.instantiate_pre(&component)?)
}

/// The engine has its own copy, so these megabytes need not stay in the process's memory.
#[cfg(target_os = "linux")]
fn release_pages(bytes: &'static [u8]) {
    const LARGEST_PAGE: usize = 64 << 10;
    let aligned = bytes.get(bytes.as_ptr().align_offset(LARGEST_PAGE)..).unwrap_or_default();
    let length = aligned.len() - aligned.len() % LARGEST_PAGE;
    // SAFETY: the pages lie within the constant, which is mapped from the binary and read from it again
    // if anything needs it.
    unsafe { libc::madvise(aligned.as_ptr().cast_mut().cast(), length, libc::MADV_DONTNEED) };
}

fn trapped(error: &wasmtime::Error) -> Error {
    Error::new(Code::Trapped, "").with_cause(&error.root_cause().to_string())
}

pub(super) fn failure(error: writer::Error) -> Error {
    let code = Code::from_name(&error.code).unwrap_or(Code::Trapped);
    let converted = Error::new(code, &error.object).with_cause(&error.cause);
    match error.values {
        Some((expected, found)) => converted.with_values(expected, found),
        None => converted,
    }
}

pub(super) fn parse<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| trapped(&error.into()))
}

struct Instance {
    host: Host,
    exports: Onceward,
    client: ResourceAny,
}

/// The instances for one store.
pub(crate) struct Pool {
    store: SharedStore,
    memory_limit: usize,
    idle: Arc<Mutex<Vec<Instance>>>,
}

impl Pool {
    pub fn new(store: SharedStore, memory_limit: usize) -> Self {
        Self { store, memory_limit, idle: Arc::default() }
    }

    /// A pool whose instances may hold so many bytes more.
    pub(super) fn enlarged(&self, more: usize) -> Self {
        Self::new(self.store.clone(), self.memory_limit.saturating_add(more))
    }

    pub(super) fn lease(&self) -> Result<Lease> {
        let idle = lock(&self.idle).pop();
        let start =
            || self.start(LINKED.as_ref().map_err(Clone::clone)?).map_err(|error| trapped(&error));
        Ok(Lease {
            instance: Some(idle.map_or_else(start, Ok)?),
            idle: self.idle.clone(),
            can_append: self.store.as_append().is_some(),
        })
    }

    fn start(&self, linked: &OncewardPre<State>) -> wasmtime::Result<Instance> {
        let memory = Memory { size: 0, limit: self.memory_limit };
        let mut host = Host::new(linked.engine(), State { imports: Imports::default(), memory });
        host.limiter(|state| &mut state.memory);
        let exports = linked.instantiate(&mut host)?;
        let client = new_client(&exports, &mut host, &self.store)?;
        Ok(Instance { host, exports, client })
    }
}

pub(super) fn new_client(
    exports: &Onceward,
    host: &mut Host,
    store: &SharedStore,
) -> wasmtime::Result<ResourceAny> {
    let store = host.data_mut().imports.add_store(store.clone())?;
    exports.onceward_core_writer().client().call_constructor(host, store)
}

/// An instance in use. It goes back to the pool unless it trapped.
pub(super) struct Lease {
    instance: Option<Instance>,
    idle: Arc<Mutex<Vec<Instance>>>,
    /// Whether its store can.
    pub can_append: bool,
}

/// The outer error is a trap; the inner one is the component's answer.
pub(super) type Answer<T> = wasmtime::Result<Result<T, writer::Error>>;

impl Lease {
    /// The size of its memory; `None` once it has trapped.
    #[cfg(feature = "flink")]
    pub fn memory(&self) -> Option<usize> {
        self.instance.as_ref().map(|instance| instance.host.data().memory.size)
    }

    /// Makes calls on the component's exports and its `client`.
    pub fn call<T>(
        &mut self,
        calls: impl FnOnce(&Onceward, &mut Host, ResourceAny) -> Answer<T>,
    ) -> Result<T> {
        // Taken out, so that a trap or a panic in an adapter drops it.
        let mut instance = self.instance.take().ok_or_else(|| Error::new(Code::Poisoned, ""))?;
        let Instance { exports, host, client } = &mut instance;
        let (answer, failures) = origins::collect(|| calls(exports, host, *client));
        let result = match answer.map_err(|error| trapped(&error))? {
            Ok(value) => Ok(value),
            Err(error) => {
                let origin = exports.onceward_core_writer().call_last_error_origin(host);
                let origin = origin.map_err(|error| trapped(&error))?;
                Err(origins::restore(failure(error), &origin, &failures))
            }
        };
        self.instance = Some(instance);
        result
    }

    pub fn json<T: serde::de::DeserializeOwned>(
        &mut self,
        calls: impl FnOnce(&Onceward, &mut Host, ResourceAny) -> Answer<String>,
    ) -> Result<T> {
        parse(&self.call(calls)?)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(instance) = self.instance.take() else { return };
        let most = if instance.host.data().memory.size <= SMALL { IDLE_IF_SMALL } else { IDLE };
        let mut idle = lock(&self.idle);
        if idle.len() < most {
            idle.push(instance);
        }
    }
}

/// A resource of the component, with the instance that it lives in.
pub(super) struct Remote {
    pub lease: Lease,
    pub resource: ResourceAny,
}

impl Remote {
    /// Makes calls on the component's exports and this resource.
    pub fn call<T>(
        &mut self,
        calls: impl FnOnce(&Onceward, &mut Host, ResourceAny) -> Answer<T>,
    ) -> Result<T> {
        self.lease.call(|exports, host, _| calls(exports, host, self.resource))
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        let _ = self.call(|_, host, resource| resource.resource_drop(host).map(Ok));
    }
}

/// Makes a call that borrows a resource made for it, then drops that.
pub(super) fn use_once<T>(
    host: &mut Host,
    resource: ResourceAny,
    call: impl FnOnce(&mut Host) -> Answer<T>,
) -> Answer<T> {
    let answer = call(host)?;
    resource.resource_drop(host)?;
    Ok(answer)
}
