//! `onceward-core` as a WASI component. This crate only translates between the WIT and the core.
#![cfg(target_family = "wasm")]
#![no_std]

extern crate alloc;

mod batches;
mod checkpoints;
mod errors;
mod flink;
mod query;
mod runtime;
mod seatunnel;
mod sinks;
mod storage;
mod values;
mod writer;

#[allow(missing_docs, clippy::undocumented_unsafe_blocks, reason = "generated")]
mod bindings {
    wit_bindgen::generate!({
        path: "../wit",
        world: "onceward",
        with: { "wasi:random/random@0.2.0": wasi::random::random },
    });

    pub struct Component;
    export!(Component);
}
