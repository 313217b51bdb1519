//! Compiles the component to machine code for the target.

use std::env;
use std::path::Path;

fn main() {
    println!("cargo::rerun-if-changed=onceward.wasm");
    println!("cargo::rerun-if-env-changed=ONCEWARD_COMPILE_FOR");
    if let Err(error) = compile() {
        println!(
            "cargo::error=cannot compile the component for this target ({error}); \
             build with --no-default-features --features cli,s3 to link the core natively"
        );
    }
}

fn compile() -> wasmtime::Result<()> {
    let mut config = include!("config.rs");
    let target = env::var("ONCEWARD_COMPILE_FOR").or_else(|_| env::var("TARGET"))?;
    // Naming the target keeps to its baseline instructions, so the binary runs on any such machine.
    config.target(&target)?;

    let engine = wasmtime::Engine::new(&config)?;
    let component = std::fs::read("onceward.wasm")?;
    // It takes minutes, and Clippy runs no code.
    let compiled =
        if cfg!(clippy) { Vec::new() } else { engine.precompile_component(&component)? };
    std::fs::write(Path::new(&env::var("OUT_DIR")?).join("onceward.cwasm"), compiled)?;
    Ok(())
}
