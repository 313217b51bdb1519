//! Runs the simulator at length. `tests/simulate` says how.

use onceward_simulator::campaign::{self, SETTINGS};
use onceward_simulator::workloads::Family;
use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let numbers: Vec<u64> = arguments.iter().filter_map(|argument| argument.parse().ok()).collect();
    let (count, first) = match (arguments.first().map(String::as_str), &numbers[..]) {
        (Some("replay"), [seed]) => {
            campaign::replay(*seed);
            return ExitCode::SUCCESS;
        }
        (Some("points"), [variants]) => {
            for (variant, setting) in
                (0..*variants).flat_map(|variant| SETTINGS.map(|setting| (variant, setting)))
            {
                println!(
                    "{setting:?}, variant {variant}: {} runs",
                    campaign::run_fault_points(setting, variant, true)
                );
            }
            return ExitCode::SUCCESS;
        }
        (Some("repairs"), [count]) => {
            for seed in 0..*count {
                let run = || campaign::run_seed_in((Family::Repairs, seed % 2 == 0), seed);
                assert!(std::panic::catch_unwind(run).is_ok(), "seed {seed} breaks a guarantee");
            }
            println!("{count} seeds of repairs: no violation");
            return ExitCode::SUCCESS;
        }
        (_, [count]) if arguments.len() == 1 => (*count, 0),
        (_, [count, first]) => (*count, *first),
        _ => {
            eprintln!(
                "usage: tests/simulate (COUNT [FIRST] | replay SEED | points VARIANTS | repairs COUNT)"
            );
            return ExitCode::from(2);
        }
    };
    match campaign::run_seeds(first..first.saturating_add(count)) {
        Ok(()) => println!("{count} seeds from {first}: no violation"),
        Err(seed) => {
            println!("seed {seed} breaks a guarantee; `tests/simulate replay {seed}` shows how");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
