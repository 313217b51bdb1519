//! The core's fuzz targets, under libFuzzer. `tests/fuzz` builds and runs it.
#![cfg_attr(fuzzing, no_main)]

use onceward_simulator::fuzz::{TARGETS, Target};

#[global_allocator]
static METER: onceward_simulator::meter::Meter = onceward_simulator::meter::Meter;

/// Finds the target that `FUZZ_TARGET` names, and puts its samples into the directory `FUZZ_CORPUS`.
fn prepare() -> &'static Target {
    let [name, corpus] = ["FUZZ_TARGET", "FUZZ_CORPUS"]
        .map(|variable| std::env::var(variable).expect("run tests/fuzz"));
    let target = TARGETS.iter().find(|target| target.name == name).expect("no such target");
    for (number, sample) in (target.samples)().iter().enumerate() {
        std::fs::write(format!("{corpus}/sample-{number}"), sample).unwrap();
    }
    target
}

#[cfg(fuzzing)]
static TARGET: std::sync::LazyLock<&Target> = std::sync::LazyLock::new(prepare);

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(init: std::sync::LazyLock::force(&TARGET), |input: &[u8]| TARGET.run(input));

#[cfg(not(fuzzing))]
fn main() {
    prepare();
}
