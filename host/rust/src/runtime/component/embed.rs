//! For a host with its own Wasmtime `Engine` and `Store`.
//!
//! ```
//! use onceward::{MemoryStore, embed};
//! use wasmtime::component::{Component, Linker};
//!
//! let engine = wasmtime::Engine::default();
//! let mut linker = Linker::new(&engine);
//! embed::add_to_linker(&mut linker, |imports: &mut embed::Imports| imports)?;
//!
//! let mut host = wasmtime::Store::new(&engine, embed::Imports::default());
//! let component = Component::new(&engine, embed::COMPONENT)?;
//! let exports = embed::Exports::instantiate(&mut host, &component, &linker)?;
//!
//! let memory = std::sync::Arc::new(MemoryStore::new());
//! let store = host.data_mut().add_store(memory.clone())?;
//! let writer = exports.onceward_core_writer();
//! let client = writer.client().call_constructor(&mut host, store)?;
//! let options = writer.stream_options().call_constructor(&mut host)?;
//! let stream = writer.client().call_open(&mut host, client, "hello", options)??;
//! writer.stream().call_write(&mut host, stream, b"world")??;
//! writer.stream().call_commit(&mut host, stream)??;
//! assert_eq!(memory.get("hello").unwrap(), b"world");
//! # Ok::<(), wasmtime::Error>(())
//! ```

use super::bindings;
use wasmtime::component::{HasSelf, Linker};

pub use super::bindings::Onceward as Exports;
pub use super::bindings::exports::onceward::core::{
    batches, checkpoints, flink, seatunnel, sinks, writer,
};
pub use super::imports::{Imports, StoreResource};

/// The component, `onceward.wasm`.
pub const COMPONENT: &[u8] = include_bytes!("../../../component/onceward.wasm");

/// Its contract.
pub const WIT: &str = include_str!("../../../component/onceward.wit");

/// Adds all that the component imports: `storage`, and the one function of `wasi:random`.
pub fn add_to_linker<T: 'static>(
    linker: &mut Linker<T>,
    imports: fn(&mut T) -> &mut Imports,
) -> wasmtime::Result<()> {
    bindings::wasi::random::random::add_to_linker::<T, HasSelf<Imports>>(linker, imports)?;
    add_storage_to_linker(linker, imports)
}

/// Adds only `storage`, to a linker that has WASI already.
pub fn add_storage_to_linker<T: 'static>(
    linker: &mut Linker<T>,
    imports: fn(&mut T) -> &mut Imports,
) -> wasmtime::Result<()> {
    bindings::onceward::core::storage::add_to_linker::<T, HasSelf<Imports>>(linker, imports)
}
