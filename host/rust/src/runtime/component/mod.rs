//! The core inside Wasmtime.
//!
//! Each open stream and each running call has an instance to itself, so they run in parallel and a
//! trap ends only one of them.

mod batches;
mod checkpoints;
pub mod embed;
#[cfg(feature = "flink")]
pub(crate) mod flink;
mod imports;
mod instance;
mod origins;
#[cfg(feature = "flink")]
pub mod seatunnel;
mod sinks;
mod values;
mod writer;

pub(super) use instance::Pool;

#[allow(missing_docs, clippy::undocumented_unsafe_blocks, reason = "generated")]
mod bindings {
    wasmtime::component::bindgen!({
        path: "component/onceward.wit",
        world: "onceward",
        imports: { default: trappable },
        with: {
            "onceward:core/storage.store": super::imports::StoreResource,
            "onceward:core/storage.append": super::imports::StoreResource,
            "onceward:core/storage.multipart": super::imports::StoreResource,
            "onceward:core/storage.history": super::imports::StoreResource,
            "onceward:core/storage.listing": super::imports::Listing,
            "onceward:core/storage.file": super::imports::OpenFile,
            "onceward:core/storage.transfer": super::imports::Transfer,
        },
    });
}
