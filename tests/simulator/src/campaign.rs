//! The two ways to choose what goes wrong: by a seed, or everywhere in turn.

use crate::run::{MISHAPS, Mishap, Run, TRACES};
use crate::workloads::{self, Family, Size};
use crate::world::{Medium, World, random, world};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

const MOST_ACTORS: usize = 4;

/// Every workload, on each medium that it runs on: whether that is the disk.
pub const SETTINGS: [(Family, bool); 13] = [
    (Family::Streams, true),
    (Family::Streams, false),
    (Family::Job, true),
    (Family::Job, false),
    (Family::Sink, true),
    (Family::Sink, false),
    (Family::Upkeep, true),
    (Family::Upkeep, false),
    (Family::CompactJob, true),
    (Family::Batches, true),
    (Family::Batches, false),
    (Family::Copies, true),
    (Family::Copies, false),
];

fn begin(seed: u64, (family, is_disk): (Family, bool), size: Size) -> Run {
    crate::run::forget_actor();
    world(|world| *world = World::new(seed, is_disk));
    Run::new(workloads::new(family, size))
}

/// One run, which is the same each time for its seed.
pub fn run_seed(seed: u64) {
    run_seed_in(SETTINGS[(seed % SETTINGS.len() as u64) as usize], seed);
}

pub fn run_seed_in(setting: (Family, bool), seed: u64) {
    let mut run = begin(seed, setting, Size::Varied);
    // Runs differ in how rough they are, since some faults need calm around them to matter.
    let [faults, rivals, switches, interjections, takes] =
        [[20, 60, 400], [25, 80, 300], [2, 8, 50], [4, 40, 1000], [1, 4, 40]]
            .map(|odds| odds[random(3)]);
    world(|world| {
        world.has_consumer = world.rng.bool();
        world.denies_receipts = world.rng.u8(..8) == 0;
        if let Medium::Disk(disk) = &mut world.medium {
            disk.is_crowded = world.rng.u8(..4) == 0;
        }
    });
    let (mut starts, mut turn) = (2 + random(6), 0);
    while starts > 0 || !run.actors.is_empty() {
        if starts > 0
            && run.actors.len() < MOST_ACTORS
            && (run.actors.is_empty() || random(rivals) == 0)
        {
            if run.actors.is_empty() {
                run.workload.tamper();
            }
            let is_worker = random(3) > 0;
            if let Some(at) = run.actors.iter().position(|actor| {
                is_worker && actor.is_worker && run.workload.stops(actor.standing)
            }) {
                run.kill(at);
            }
            run.start(is_worker);
            (starts, turn) = (starts - 1, run.actors.len().saturating_sub(1));
            continue;
        }
        if random(8) == 0 && !world(|world| world.is_disk()) {
            move_the_bucket(&mut run);
        }
        if random(100) == 0 {
            run.workload.probe();
        }
        if random(interjections) == 0 {
            run.workload.interject();
        }
        if random(takes) == 0 {
            run.consume(false);
        }
        if turn >= run.actors.len() || random(switches) == 0 {
            turn = random(run.actors.len());
        }
        run.step(
            turn,
            (random(faults) == 0).then(|| MISHAPS[random(MISHAPS.len() + 2) % MISHAPS.len()]),
        );
    }
    run.finish();
}

/// What an object store does by itself: it carries out or loses a request, or expires an upload.
fn move_the_bucket(run: &mut Run) {
    let under_way = world(|world| world.under_way());
    if random(40) == 0 {
        crate::run::trace(format_args!("the open uploads expire"));
        world(|world| {
            world.bucket().uploads.clear();
            world.bucket().has_expired = true;
        });
        run.note_activity(0);
    } else if !under_way.is_empty() {
        let flight = under_way[random(under_way.len())];
        match world(|world| world.flights[flight].is_late).then(|| random(8)) {
            None | Some(0) => run.land(flight),
            Some(1) => world(|world| world.flights[flight].request = None),
            Some(_) => {}
        }
    }
}

/// Shares numbered cases among the processors, and stops at the first that panics.
fn in_parallel(cases: Range<u64>, case: impl Fn(u64) + Sync) -> Result<(), u64> {
    let (next, failed, stop) =
        (AtomicU64::new(cases.start), AtomicU64::new(u64::MAX), AtomicBool::new(false));
    let work = || {
        while let number = next.fetch_add(1, Relaxed)
            && number < cases.end
            && !stop.load(Relaxed)
        {
            if catch_unwind(AssertUnwindSafe(|| case(number))).is_err() {
                failed.fetch_min(number, Relaxed);
                stop.store(true, Relaxed);
            }
        }
    };
    std::thread::scope(|scope| {
        (0..std::thread::available_parallelism().map_or(1, usize::from))
            .for_each(|_| drop(scope.spawn(work)))
    });
    if stop.into_inner() { Err(failed.into_inner()) } else { Ok(()) }
}

/// The error is a seed that breaks a guarantee.
pub fn run_seeds(seeds: Range<u64>) -> Result<(), u64> {
    in_parallel(seeds, run_seed)
}

/// Runs a seed, and prints each step.
pub fn replay(seed: u64) {
    TRACES.set(true);
    println!("seed {seed}: {:?}", SETTINGS[(seed % SETTINGS.len() as u64) as usize]);
    run_seed(seed);
}

/// Runs a worker with a mishap at one of its calls, and says whether it came to that call. With
/// `in_recovery` it does not once it has recovered.
fn strike(run: &mut Run, (call, mishap): (usize, Mishap), in_recovery: bool) -> bool {
    run.start(true);
    let mut has_struck = false;
    while let Some(actor) = run.actors.first() {
        let strikes = actor.calls == call + 1;
        if in_recovery && actor.standing.has_recovered && !has_struck {
            return false;
        }
        has_struck |= strikes;
        run.step(0, strikes.then_some(mishap));
        run.consume(true);
    }
    has_struck
}

/// Strikes each store call of a job with each mishap, and then each call of the recovery that follows.
/// The second is of the same kind, or with `all_pairs` of each kind. Returns how many runs that took.
pub fn run_fault_points(setting: (Family, bool), variant: u64, all_pairs: bool) -> u64 {
    let begin = || {
        let run = begin(variant, setting, Size::Least);
        world(|world| {
            if let Medium::Bucket(bucket) = &mut world.medium {
                bucket.page = 8
            }
        });
        run
    };
    let calls = (0..).find(|call| !strike(&mut begin(), (*call, Mishap::Kill), false)).unwrap();
    let runs = AtomicU64::new(0);
    let case = |number: u64| {
        let first = (number as usize / MISHAPS.len(), MISHAPS[number as usize % MISHAPS.len()]);
        for mishap in MISHAPS.into_iter().filter(|mishap| all_pairs || *mishap == first.1) {
            for call in 0.. {
                let has_struck = catch_unwind(|| {
                    let mut run = begin();
                    // The luck of a power cut differs from point to point.
                    world(|world| (0..call % 7).for_each(|_| _ = world.rng.bool()));
                    // Every other point has a consumer, which takes each file as it appears.
                    world(|world| world.has_consumer = (call + first.0).is_multiple_of(2));
                    strike(&mut run, first, false);
                    let has_struck = strike(&mut run, (call, mishap), true);
                    run.finish();
                    has_struck
                });
                runs.fetch_add(1, Relaxed);
                match has_struck {
                    Ok(true) => {}
                    Ok(false) => break,
                    Err(_) => panic!(
                        "{setting:?}, variant {variant}: {first:?}, then {:?}",
                        (call, mishap)
                    ),
                }
            }
        }
    };
    in_parallel(0..(calls * MISHAPS.len()) as u64, case).expect("a fault point breaks a guarantee");
    runs.into_inner()
}
