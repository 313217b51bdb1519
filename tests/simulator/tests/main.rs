//! The simulator's share of each test run: a fixed set of seeds, every fault point, and short fuzzing.

mod audit;
mod batches;
mod buckets;
mod checkpoint_damage;
mod checkpoints;
mod cleanup;
mod commits;
mod compact;
mod conformance;
mod copies;
mod details;
mod doctor;
mod formats;
mod ledger;
mod limits;
mod memory;
mod reports;
mod scene;
mod seatunnel;
mod sinks;
mod snapshots;
mod streams;

use onceward_core::{Code, Error, Result};
use onceward_simulator::campaign::{self, SETTINGS};
use onceward_simulator::fuzz::TARGETS;
use onceward_simulator::meter::Meter;
use onceward_simulator::workloads::Family;
use onceward_simulator::world::{World, world};

#[global_allocator]
static METER: Meter = Meter;

/// Runs a test on an empty disk, and then on an empty bucket.
fn on_both(test: impl Fn()) {
    for is_disk in [true, false] {
        start_on(is_disk);
        test();
    }
}

fn start_on(is_disk: bool) {
    world(|world| {
        *world = World::new(1, is_disk);
        if !is_disk {
            let bucket = world.bucket();
            (bucket.limits.part_size, bucket.limits.max_part_size, bucket.limits.max_parts) =
                (1024, 4096, 1000);
            bucket.history = None;
        }
    });
}

#[track_caller]
fn fails<T>(result: Result<T>, code: Code) -> Error {
    let Err(error) = result else { panic!("expected {code:?}, but the call succeeded") };
    assert_eq!(error.code(), code, "{error}");
    error
}

fn get(name: &str) -> Option<Vec<u8>> {
    world(|world| world.get(name).map(Vec::from))
}

fn names_ending(ending: &str) -> Vec<String> {
    world(|world| world.names()).into_iter().filter(|name| name.ends_with(ending)).collect()
}

/// The work of a test, as a percentage in `ONCEWARD_EFFORT`.
fn scaled(count: u64) -> u64 {
    count * std::env::var("ONCEWARD_EFFORT").map_or(100, |effort| effort.parse().unwrap()) / 100
}

#[test]
fn a_fixed_set_of_seeds_breaks_no_guarantee() {
    if let Err(seed) = campaign::run_seeds(0..scaled(30_000)) {
        panic!("`tests/simulate replay {seed}` shows how");
    }
}

/// Each broke a guarantee once, and lies outside the fixed set.
#[test]
fn seeds_that_found_a_fault_stay_sound() {
    for (setting, seed) in [
        (4, 30_118),
        (7, 30_544),
        (6, 80_511),
        (8, 123_479),
        (10, 122_220),
        (5, 165_346),
        (1, 564_499),
        (0, 40_854),
        (6, 56_150),
        (1, 152_296),
        (0, 486_387),
        (7, 553_549),
        (12, 467),
        (11, 1_064),
        (12, 137_435),
        (9, 148_326),
        (11, 150_642),
        (11, 37_971),
        (11, 823_990),
        (1, 308_335),
    ] {
        campaign::run_seed_in(SETTINGS[setting], seed);
    }
}

/// They have seeds of their own, so that the others' stay as they are.
#[test]
fn flinks_streams_break_no_guarantee() {
    family_breaks_no_guarantee(Family::Flink);
}

#[test]
fn seatunnels_masters_break_no_guarantee() {
    family_breaks_no_guarantee(Family::SeaTunnel);
}

#[test]
fn a_repair_loses_and_repeats_nothing_through_any_fault() {
    family_breaks_no_guarantee(Family::Repairs);
}

fn family_breaks_no_guarantee(family: Family) {
    for setting in [(family, true), (family, false)] {
        for seed in 0..scaled(1500) {
            let ran = std::panic::catch_unwind(|| campaign::run_seed_in(setting, seed));
            assert!(ran.is_ok(), "seed {seed}, in {setting:?}");
        }
        campaign::run_fault_points(setting, 0, false);
    }
}

#[test]
fn a_seed_gives_the_same_run_each_time() {
    for seed in 0..50 {
        let [first, second] = [(); 2].map(|()| {
            campaign::run_seed(seed);
            world(|world| (world.names(), world.flights.len(), world.rng.u64(..)))
        });
        assert_eq!(first, second);
    }
}

#[test]
fn no_fault_at_any_call_or_in_its_recovery_breaks_a_guarantee() {
    for (variant, setting) in
        (0..scaled(1)).flat_map(|variant| SETTINGS.map(|setting| (variant, setting)))
    {
        let runs = campaign::run_fault_points(setting, variant, false);
        println!("{setting:?}, variant {variant}: {runs} runs");
        assert!(runs > 100);
    }
}

#[test]
fn changed_samples_of_each_fuzz_target_get_an_answer() {
    let mut rng = fastrand::Rng::with_seed(1);
    for target in &TARGETS {
        let samples = (target.samples)();
        for round in 0..scaled(4000) {
            let mut input = samples[rng.usize(..samples.len())].clone();
            for _ in 0..rng.usize(1..4) {
                let at = rng.usize(1..input.len());
                match rng.u8(..8) {
                    0 => input.truncate(at + 1),
                    1 => input.insert(at, rng.u8(..)),
                    2 => input[at..].iter_mut().take(8).for_each(|byte| *byte = 0xff),
                    3 => input[at] = 0,
                    4 => input[at] = input[at].wrapping_add(1),
                    _ => input[at] = rng.u8(..),
                }
            }
            let ran = std::panic::catch_unwind(|| target.run(&input));
            assert!(ran.is_ok(), "{}, round {round}: {}", target.name, input.escape_ascii());
        }
    }
}
