//! Seeded loggers rotate their files beside a sink that is killed, paused and cut off from its store.
//! Each line must arrive once, or its loss be reported, and no gap may be false.
//!
//! `ONCEWARD_SEEDS` is how many seeds, and `ONCEWARD_FIRST_SEED` the first. A failure prints its story.

use super::disk::logger::{Logger, alias};
use super::disk::{World, world};
use super::{Files, Sources, decide};
use crate::ship::ShipOptions;
use crate::ship::output::Output;
use crate::ship::partition::Partitioner;
use crate::ship::position::Position;
use crate::ship::records::Syntax;
use crate::ship::shipper::Shipper;
use crate::ship::sources::{Source, Step};
use crate::sink::SinkOptions;
use crate::{Detail, Event, Level, Location, MemoryStore, Onceward, Runtime, Watch, lock};
use fastrand::Rng;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// A warning, and how things stood as it was given.
struct Warning {
    name: &'static str,
    message: String,
    logger: usize,
    lines_written: usize,
    expired: usize,
    durable: usize,
}

#[derive(Default)]
struct Heard {
    warnings: Vec<Warning>,
    /// The records of earlier runs, and of this one.
    durable: (usize, usize),
    published: Vec<String>,
}

impl Heard {
    fn hear(&mut self, event: &Event) {
        world(|world| world.disk.tell(format!("    {}", event.message)));
        match &event.detail {
            Detail::Checkpoint { records, .. } => self.durable.1 = *records as usize,
            Detail::Published { file, .. } => self.published.push(file.clone()),
            Detail::Notice { name, fields }
                if event.level == Level::Warning || *name == "removed" =>
            {
                world(|world| {
                    let source = fields["source"].as_str().unwrap();
                    let Some(logger) = world.loggers.iter().position(|logger| {
                        source.contains(logger.stem) || source.contains(&alias(logger.stem))
                    }) else {
                        return;
                    };
                    let Logger { lines, expired, .. } = &world.loggers[logger];
                    let (lines_written, durable) = (lines.len(), self.durable.0 + self.durable.1);
                    let name = if event.level == Level::Warning { name } else { "ended" };
                    self.warnings.push(Warning {
                        name,
                        message: event.message.clone(),
                        logger,
                        lines_written,
                        expired: *expired,
                        durable,
                    });
                })
            }
            _ => {}
        }
    }
}

struct Run {
    rng: Rng,
    once: Onceward,
    sources: Sources,
    memory: (Duration, usize),
    heard: Arc<Mutex<Heard>>,
    /// The sources whose generations' names the last process knew.
    learned: Vec<PathBuf>,
}

fn pass(time: Duration) {
    world(|world| world.pass(time));
}

impl Run {
    fn new(seed: u64, memory: (Duration, usize)) -> Self {
        let mut rng = Rng::with_seed(seed);
        let loggers: Vec<_> = ["web1", "web2"][..rng.usize(1..=2)]
            .iter()
            .map(|stem| Logger::new(stem, &mut rng))
            .collect();
        let named: Vec<PathBuf> = match rng.u8(..3) {
            0 => vec!["/simulated/web?.log".into()],
            1 if loggers.iter().all(|logger| logger.scheme.before.contains(".log")) => {
                vec!["/simulated/*.log*".into()]
            }
            _ => loggers.iter().map(|logger| logger.scheme.live.clone()).collect(),
        };
        let elsewhere = loggers.iter().filter(|logger| logger.scheme.before.contains("/old/"));
        let rotated: Vec<PathBuf> =
            elsewhere.map(|logger| format!("{}*", logger.scheme.before).into()).collect();

        let mut fresh = World { loggers, rng: rng.fork(), calm: u32::MAX, ..World::default() };
        let disk = &mut fresh.disk;
        disk.now = Duration::from_secs(1_900_000_000);
        disk.tick = rng.choice([1, 4_000_000]).unwrap();
        (disk.keeps_birth, disk.gives_notices) = (rng.u8(..4) > 0, rng.u8(..4) > 0);
        disk.descriptors = rng.choice([0, 194, 1024, 1024]).unwrap();
        for logger in &mut fresh.loggers {
            disk.tell(format!("{:?}", logger.scheme));
            logger.step(disk, &mut rng);
            logger.wakes = Duration::MAX;
        }
        disk.tell(format!(
            "{named:?}, birth {}, notices {}, tick {}, {} descriptors",
            disk.keeps_birth, disk.gives_notices, disk.tick, disk.descriptors
        ));
        world(|world| *world = fresh);

        let once = Onceward::with_runtime(Arc::new(MemoryStore::new()), &Runtime::native());
        Self {
            rng,
            once,
            sources: Sources::of(&named, &rotated, &[]).unwrap(),
            memory,
            heard: Arc::default(),
            learned: Vec::new(),
        }
    }

    fn open<'a>(
        &mut self,
        options: &'a ShipOptions,
        syntax: &'a Syntax,
    ) -> (Files<'a>, Shipper<'a>) {
        static DIRECTORY: Location = Location::Local(PathBuf::new());
        let mut files = Files::new(self.sources.clone(), options, syntax).unwrap();
        files.memory = self.memory;

        let (sink, position) = self.once.sink("out", &SinkOptions::new()).unwrap();
        let output = Output::new(
            options,
            syntax,
            sink,
            self.once.clone(),
            Partitioner::new(options).unwrap(),
            None,
        );
        let interval = self.rng.choice([Duration::ZERO, Duration::MAX]).unwrap();
        let shipper = Shipper::new(
            options,
            &DIRECTORY,
            output,
            Position::parse(position.as_deref(), "").unwrap(),
            interval,
        );
        (files, shipper)
    }

    /// One process: it follows for so many steps and is killed, or else runs to the end.
    fn ship(&mut self, steps: Option<usize>) -> Result<(), String> {
        world(|world| world.disk.tell(format!("    starts for {steps:?} steps")));
        let heard = self.heard.clone();
        let watch = Watch::new(move |event| lock(&heard).hear(event));
        let options =
            &ShipOptions { follow: steps.is_some(), accept_gap: true, watch, ..ShipOptions::new() };
        let syntax = &Syntax::new(options).unwrap();
        let (mut files, mut shipper) = self.open(options, syntax);
        let outcome =
            self.drive(&mut files, &mut shipper, steps).map_err(|error| error.to_string());
        shipper.output.abandon();
        let families = files.ledger.families.iter();
        self.learned = families
            .filter(|(_, it)| !it.shapes.is_empty())
            .map(|(name, _)| name.clone())
            .collect();

        let durable = &mut lock(&self.heard).durable;
        *durable = (durable.0 + durable.1, 0);
        world(|world| world.disk.tell("    ends".into()));
        outcome?.then_some(()).ok_or("a run does not end".into())
    }

    fn drive<'a>(
        &mut self,
        files: &mut Files<'a>,
        shipper: &mut Shipper<'a>,
        steps: Option<usize>,
    ) -> crate::Result<bool> {
        shipper.start(files)?;
        for _ in 0..steps.unwrap_or(1000) {
            let Step::Again(pause) = files.step(shipper)? else {
                shipper.output.roll()?;
                return files.checkpoint(shipper).map(|()| true);
            };
            pass(pause);
            match self.rng.u8(..100) {
                ..20 => files.checkpoint(shipper)?,
                20 if steps.is_some() => {
                    world(|world| world.disk.tell("    is paused".into()));
                    pass(Duration::from_millis(self.rng.u64(..6000)));
                }
                21 if steps.is_some() => {
                    world(|world| world.disk.tell("    waits for its store".into()));
                    for _ in 0..self.rng.usize(..60) {
                        pass(Duration::from_millis(100));
                        lock(&files.survey).stand_in();
                    }
                }
                _ => {}
            }
        }
        Ok(steps.is_some())
    }

    fn play(&mut self) -> Result<(), String> {
        self.ship(None)?;
        let calm = self.rng.choice([10, 100, 10_000]).unwrap();
        world(|world| {
            world.calm = calm;
            world.loggers.iter_mut().for_each(|logger| logger.wakes = Duration::ZERO);
        });
        for _ in 0..self.rng.usize(1..6) {
            let steps = (self.rng.u8(..4) > 0).then(|| self.rng.usize(..40));
            self.ship(steps)?;
            pass(
                Duration::from_millis(self.rng.choice([1, 300, 5000]).unwrap())
                    .mul_f64(self.rng.f64()),
            );
        }
        world(|world| world.loggers.iter_mut().for_each(|logger| logger.is_stopped = true));
        pass(Duration::from_secs(600));
        self.ship(None)
    }

    fn output(&self) -> Vec<String> {
        let read = |name: &String| {
            let name = &name[name.find("out/").unwrap()..];
            let mut bytes = vec![0; self.once.store().stat(name).unwrap().size as usize];
            self.once.store().read(name, 0, &mut bytes).unwrap();
            String::from_utf8(bytes).unwrap()
        };
        lock(&self.heard)
            .published
            .iter()
            .map(read)
            .flat_map(|text| text.split_inclusive('\n').map(String::from).collect::<Vec<_>>())
            .collect()
    }
}

/// How many lines or runs ended in which way.
type Tally = BTreeMap<&'static str, u64>;

fn judge(
    logger: &Logger,
    output: &[String],
    warnings: &[&Warning],
    has_learned: bool,
    tally: &mut Tally,
) -> Result<(), String> {
    let number = |record: &String| {
        record
            .strip_suffix('\n')?
            .strip_prefix(logger.stem)?
            .split(' ')
            .nth(1)?
            .parse::<usize>()
            .ok()
    };
    let mut counts = vec![0; logger.lines.len()];
    output.iter().filter_map(number).for_each(|line| counts[line] += 1);
    let is_warned = |names: &[&str], line: usize| {
        warnings.iter().any(|warning| names.contains(&warning.name) && warning.lines_written > line)
    };
    let is_nameless = !logger.scheme.before.contains(logger.stem);
    let has_older_left =
        |generation: usize| logger.stranded.first().is_some_and(|first| *first < generation);
    let first_shipped = counts.iter().position(|count| *count > 0).unwrap_or(usize::MAX);
    let is_between_empty_files = |first_lost: usize, line: usize| {
        let next = (line..counts.len()).find(|next| counts[*next] > 0).unwrap_or(counts.len());
        let next_file = logger.lines.get(next).copied().unwrap_or(logger.generation);
        !logger.lines[..first_lost].contains(&logger.lines[first_lost])
            && next_file > logger.lines[next - 1] + 1
    };

    for (line, count) in counts.iter().enumerate() {
        let is_deleted = logger.lines[line] < logger.expired;
        let has_unknown_name =
            !has_learned || is_deleted || logger.stranded.contains(&logger.lines[line]);
        let first_lost =
            line - counts[..line].iter().rev().take_while(|count| **count == 0).count();
        let first_of_its_file = logger.lines.partition_point(|other| *other < logger.lines[line]);
        let outcome = match count {
            1 => "once",
            0 if logger.truncated.contains(&line) => {
                "lost unseen, between a copy and its truncation"
            }
            0 if is_deleted
                && is_warned(
                    &["gap", "replaced", "removed", "missed", "at-risk", "unended"],
                    line,
                ) =>
            {
                "deleted, and reported"
            }
            0 if line < first_shipped && is_deleted => {
                "lost unseen, while the sink knew only an empty file"
            }
            0 if is_deleted && is_between_empty_files(first_lost, line) => {
                "lost unseen, between two empty files"
            }
            0 if is_nameless && has_unknown_name && !warnings.is_empty() => {
                "left under an unknown name, after a log line for the source"
            }
            0 if is_nameless && line < first_shipped => {
                "lost unseen, while the sink knew only an empty file"
            }
            0 if is_deleted && logger.begun_slowly.contains(&logger.lines[first_lost]) => {
                "lost unseen, while the sink knew only a start that all files have"
            }
            0 if is_deleted && has_older_left(logger.lines[line]) => {
                "lost unseen, deleted from between two generations"
            }
            0 if line == first_of_its_file
                && logger.begun_slowly.contains(&logger.lines[line])
                && is_warned(&["unended"], line) =>
            {
                "shipped in two halves, and reported"
            }
            // Its writer may add to such a file after the warning.
            0 if is_warned(&["stray"], first_of_its_file) => "left in a file that a warning names",
            0 => return Err(format!("{} {line} is lost in silence", logger.stem)),
            _ if (logger.has_left_copy
                || logger.scheme.has_banner
                || !logger.truncated.is_empty())
                && is_warned(&["repeated"], first_of_its_file) =>
            {
                "repeated, and reported"
            }
            _ => return Err(format!("{} {line} is repeated", logger.stem)),
        };
        *tally.entry(outcome).or_default() += 1;
    }
    let banners =
        output.iter().filter(|record| **record == format!("{} started\n", logger.stem)).count();
    if banners != logger.banners
        && counts.iter().all(|count| *count == 1)
        && warnings.iter().all(|warning| warning.name == "ended")
    {
        return Err(format!(
            "{} has started {} times, and not {banners}",
            logger.stem, logger.banners
        ));
    }

    let starts_file = |line: &usize| !logger.lines[..*line].contains(&logger.lines[*line]);
    let has_empty_copy = logger.truncated.iter().any(starts_file);
    for gap in warnings.iter().filter(|warning| warning.name == "gap") {
        let reached =
            output[..gap.durable].iter().filter_map(number).map(|line| logger.lines[line]).max();
        let outcome = match () {
            () if gap.expired > reached.filter(|_| !logger.has_skipped_number).unwrap_or(0) => {
                "gaps where the sink's file was deleted"
            }
            () if counts
                .iter()
                .zip(&logger.lines)
                .any(|(count, generation)| *count == 0 && *generation < gap.expired) =>
            {
                "gaps where lines were deleted"
            }
            () if !logger.truncated.is_empty()
                && (gap.message.contains("truncated")
                    || gap.message.contains("were seen")
                    || has_empty_copy) =>
            {
                "gaps where lines were truncated and not copied"
            }
            () if is_nameless
                && gap.message.contains("offset 0 ")
                && !logger.begun_slowly.is_empty() =>
            {
                "gaps where half a line was all that could show an unknown name"
            }
            () if logger.has_skipped_number && gap.message.contains("is missing") => {
                "gaps where a dead logger skipped a number"
            }
            () if logger.has_parted_twins && gap.message.contains("does not decompress") => {
                "gaps where a dead logger parted a cut file from its input"
            }
            () => return Err(format!("false: {}", gap.message)),
        };
        *tally.entry(outcome).or_default() += 1;
    }
    Ok(())
}

fn simulate(seed: u64, memory: (Duration, usize), tally: &mut Tally) -> Result<(), String> {
    let mut run = Run::new(seed, memory);
    run.play()?;
    let (output, heard) = (run.output(), lock(&run.heard));
    world(|world| {
        world.loggers.iter().enumerate().try_for_each(|(at, logger)| {
            let warnings: Vec<_> =
                heard.warnings.iter().filter(|warning| warning.logger == at).collect();
            judge(logger, &output, &warnings, run.learned.contains(&logger.scheme.live), tally)
        })
    })
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

#[test]
fn each_line_arrives_once_or_its_loss_is_reported() {
    let (first, mut tally, mut failures) = (setting("ONCEWARD_FIRST_SEED", 0), Tally::new(), 0);
    for seed in first..first + setting("ONCEWARD_SEEDS", 300) {
        if let Err(violation) = simulate(seed, decide::MEMORY, &mut tally) {
            if failures == 0 {
                world(|world| println!("{}", world.disk.story.join("\n")));
            }
            println!("seed {seed}: {violation}");
            failures += 1;
        }
    }
    println!("{tally:#?}");
    assert_eq!(failures, 0);
}

#[test]
fn a_file_that_is_still_held_open_is_not_forgotten() {
    let mut run = Run::new(0, (Duration::ZERO, 0));
    run.sources = Sources::of(&["/simulated/job?".into()], &[], &[]).unwrap();
    let options = &ShipOptions { follow: true, ..ShipOptions::new() };
    let syntax = &Syntax::new(options).unwrap();
    let create = |name: &str| {
        world(|World { disk, .. }| {
            disk.descriptors = 1024;
            let file = disk.open_or_create(name.as_ref());
            disk.edit(&file, |bytes| bytes.extend(name.bytes().chain(*b"\n")));
        })
    };
    create("/simulated/job0");
    let (mut files, mut shipper) = run.open(options, syntax);
    shipper.start(&mut files).unwrap();
    for job in 1..4 {
        for _ in 0..20 {
            files.step(&mut shipper).unwrap();
            pass(Duration::from_millis(50));
        }
        world(|world| world.disk.delete(format!("/simulated/job{}", job - 1).as_ref()));
        create(&format!("/simulated/job{job}"));
    }
    files.checkpoint(&mut shipper).unwrap();
    assert_eq!(files.ledger.last_id, 3);
    assert_eq!(files.snapshot.nameless.len(), 2);
}

#[test]
fn a_new_file_that_is_deleted_at_any_call_is_shipped_or_warned_of() {
    let path = PathBuf::from("/simulated/job1");
    for (descriptors, calls) in [0, 1024].into_iter().flat_map(|it| [it; 60].into_iter().zip(0..)) {
        let mut run = Run::new(0, decide::MEMORY);
        world(|World { disk, .. }| (disk.descriptors, disk.gives_notices) = (descriptors, true));
        run.sources = Sources::of(&["/simulated/job?".into()], &[], &[]).unwrap();
        let is_told = Arc::new(Mutex::new(false));
        let told = is_told.clone();
        let watch = Watch::new(move |event| {
            *lock(&told) |= matches!(
                event.detail,
                Detail::Checkpoint { records: 1, .. }
                    | Detail::Notice { name: "missed" | "gap", .. }
            );
        });
        let options = &ShipOptions { follow: true, accept_gap: true, watch, ..ShipOptions::new() };
        let syntax = &Syntax::new(options).unwrap();
        let (mut files, mut shipper) = run.open(options, syntax);
        shipper.start(&mut files).unwrap();

        world(|world| {
            let file = world.disk.open_or_create(&path);
            world.disk.edit(&file, |bytes| bytes.extend(b"line\n"));
            world.doomed = Some((calls, path.clone()));
        });
        for _ in 0..60 {
            pass(Duration::from_millis(50));
            files.step(&mut shipper).unwrap();
        }
        files.checkpoint(&mut shipper).unwrap();
        assert!(
            *lock(&is_told),
            "lost in silence after {calls} calls, with {descriptors} descriptors"
        );
    }
}

#[test]
fn a_log_that_goes_unwatched_is_warned_of_though_only_a_rotated_file_was_known() {
    let (live, rotated) = ("/simulated/job1.log".as_ref(), "/simulated/job1.log.1".as_ref());
    let mut run = Run::new(0, decide::MEMORY);
    run.sources = Sources::of(&["/simulated/job?.log".into()], &[], &[]).unwrap();
    world(|World { disk, .. }| {
        let file = disk.open_or_create(live);
        disk.edit(&file, |bytes| bytes.extend(b"line\n"));
    });
    run.ship(None).unwrap();
    world(|world| world.disk.rename(live, rotated));
    run.ship(Some(0)).unwrap();
    world(|world| world.disk.delete(rotated));
    run.ship(None).unwrap();
    let story = world(|world| world.disk.story.join("\n"));
    assert!(story.contains("job1.log\" was removed while the sink was down"), "{story}");
}

#[test]
fn without_the_ledgers_memory_a_line_is_repeated() {
    let repeats = |seed| {
        simulate(seed, (Duration::ZERO, 0), &mut Tally::new())
            .is_err_and(|violation| violation.ends_with("is repeated"))
    };
    // About one seed in 250 needs it.
    assert!((495..5000).any(repeats));
}
