//! Timing contenders fairly: shuffled order, a sync between runs, medians.

mod chart;

use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Instant;

static SPEEDS: Mutex<Vec<chart::Speeds>> = Mutex::new(Vec::new());

/// One run.
#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

/// Work in this process, whose memory includes the benchmark's own.
pub fn time(work: impl FnOnce()) -> Sample {
    watch(std::process::id(), work)
}

/// Work that a running process does.
pub fn watch(process: u32, work: impl FnOnce()) -> Sample {
    reset_peak(process);
    let (cpu_before, began) = (cpu_seconds(process), Instant::now());
    work();
    let (seconds, status) = (began.elapsed().as_secs_f64(), read(process, "status"));
    let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    Sample {
        seconds,
        cpu_seconds: cpu_seconds(process) - cpu_before,
        peak_mib: peak.parse::<f64>().unwrap() / 1024.0,
    }
}

fn read(process: u32, name: &str) -> String {
    std::fs::read_to_string(format!("/proc/{process}/{name}")).unwrap()
}

/// What a running process has used so far.
pub fn cpu_seconds(process: u32) -> f64 {
    let stat = read(process, "stat");
    let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    ticks.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
}

fn reset_peak(process: u32) {
    std::fs::write(format!("/proc/{process}/clear_refs"), "5").unwrap();
}

/// Runs a command, which must succeed.
#[expect(clippy::zombie_processes, reason = "wait4 reaps it, and also reports its usage")]
pub fn process(command: &mut Command) -> Sample {
    // A child's peak starts at ours, so ours is first lowered to what we hold now.
    reset_peak(std::process::id());
    let began = Instant::now();
    let child = command.stdout(Stdio::null()).spawn().unwrap();
    let mut status = 0;
    // SAFETY: all zeros is a valid `rusage`, and both pointers are to live values.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        usage
    };
    assert_eq!(status, 0, "{command:?} failed");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let cpu_seconds = seconds(usage.ru_utime) + seconds(usage.ru_stime);
    Sample {
        seconds: began.elapsed().as_secs_f64(),
        cpu_seconds,
        peak_mib: usage.ru_maxrss as f64 / 1024.0,
    }
}

pub fn rounds() -> usize {
    onceward_tests::scale("ONCEWARD_ROUNDS", 7) as usize
}

pub type Contender<'a> = (&'a str, &'a mut dyn FnMut() -> Sample);

/// Prints a table in which each speed is a ratio to the first contender's. `reset` runs after each run.
pub fn compare(
    title: &str,
    rounds: usize,
    contenders: &mut [Contender<'_>],
    mut reset: impl FnMut(),
) {
    let (mut samples, mut order) =
        (vec![Vec::new(); contenders.len()], Vec::from_iter(0..contenders.len()));
    for _ in 0..rounds {
        fastrand::shuffle(&mut order);
        for &index in &order {
            assert!(Command::new("sync").status().unwrap().success());
            samples[index].push(contenders[index].1());
            reset();
        }
    }
    println!(
        "\n| {title} | median of {rounds} | range | speed | CPU | peak memory |\n|---|---|---|---|---|---|"
    );
    let mut speeds = Vec::new();
    let sorted = |samples: &[Sample], field: fn(&Sample) -> f64| {
        let mut values: Vec<_> = samples.iter().map(field).collect();
        values.sort_by(f64::total_cmp);
        values
    };
    let baseline = sorted(&samples[0], |sample| sample.seconds)[rounds / 2];
    for ((name, _), samples) in contenders.iter().zip(&samples) {
        let times = sorted(samples, |sample| sample.seconds);
        let cpu = sorted(samples, |sample| sample.cpu_seconds)[rounds / 2];
        let peak = sorted(samples, |sample| sample.peak_mib)[rounds - 1];
        let [low, median, high] = [0, rounds / 2, rounds - 1].map(|at| times[at]);
        let (speed, [low, median, high]) = (baseline / median, [low, median, high].map(show));
        let range = if rounds > 1 { format!("{low} to {high}") } else { String::new() };
        println!("| {name} | {median} | {range} | {speed:.2} | {cpu:.2} s | {peak:.0} MiB |");
        speeds.push((name.to_string(), speed));
    }
    SPEEDS.lock().unwrap().push((title.into(), speeds));
}

/// The comparisons so far, as SVG.
pub fn chart() -> String {
    chart::draw(&SPEEDS.lock().unwrap())
}

fn show(seconds: f64) -> String {
    match seconds {
        ..0.001 => format!("{:.0} µs", seconds * 1e6),
        ..0.1 => format!("{:.1} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    }
}
