//! The `onceward` command.
#![cfg_attr(fuzzing, no_main)]

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| onceward::cli::fuzz(input));

#[cfg(not(fuzzing))]
fn main() -> std::process::ExitCode {
    onceward::cli::main(std::env::args_os()).into()
}
