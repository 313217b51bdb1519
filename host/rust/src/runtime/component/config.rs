// The engine's settings, included by the compiler and by the host. They must agree, also when
// another crate turns on more of Wasmtime's features for only one of the two.
{
    let mut config = wasmtime::Config::new();
    let needed = wasmtime::WasmFeatures::WASM2 | wasmtime::WasmFeatures::COMPONENT_MODEL;
    config.wasm_features(wasmtime::WasmFeatures::all(), false);
    config.wasm_features(needed - wasmtime::WasmFeatures::GC_TYPES, true);
    config.concurrency_support(false);
    config.wasm_backtrace_details(wasmtime::WasmBacktraceDetails::Disable);
    // Only a backtrace would read it.
    config.generate_address_map(false);
    // Mapping the data would take a file in memory, which a limit on file sizes can forbid.
    config.memory_init_cow(false);
    // Each access is checked in code. So no signal handler meets those of a JVM, and an instance
    // reserves little more than it uses, and not 4 GiB.
    config.signals_based_traps(false);
    config.memory_guard_size(0);
    config.memory_reservation(4 << 20);
    config.memory_reservation_for_growth(32 << 20);
    // A forked child cannot use its parent's.
    config.macos_use_mach_ports(false);
    config
}
