//! The component as machine code, compiled when this crate is built. So a host starts at once, needs no
//! cache directory, and carries no compiler.
//!
//! Building Cranelift takes minutes. For x86-64 Linux the `onceward` crate has the result, and does not
//! depend on this one unless it is built with `--cfg onceward_compile`.

/// What Wasmtime made of the component.
pub const MACHINE_CODE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/onceward.cwasm"));

#[cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]
#[test]
fn the_committed_machine_code_is_the_components_byte_for_byte() {
    let committed = concat!(env!("CARGO_MANIFEST_DIR"), "/../component/x86_64-linux.cwasm");
    assert!(std::fs::read(committed).unwrap() == MACHINE_CODE, "run wasm-guest/build.sh");
}
