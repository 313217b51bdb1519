//! What `sink --follow` costs with many files: idle, for one new line, and for a spool's turnover.

use onceward_benches::watch;
use onceward_tests::cli;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Lines, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

/// Longer than the slowest poll, and than the time after which an idle file rolls.
const IDLE: Duration = Duration::from_secs(70);
const NEW_LINES: usize = 200;

struct Spool {
    directory: PathBuf,
    sink: Child,
    log: Lines<BufReader<ChildStderr>>,
    written: u64,
}

impl Spool {
    fn follow(scratch: &Path) -> Self {
        let directory = scratch.join("spool");
        fs::create_dir_all(&directory).unwrap();
        let mut sink = Command::new(&*cli::COMPONENT)
            .args(["sink", "--follow", "--log=json", "--checkpoint-every=100ms"])
            .args([directory.join("*.log"), scratch.join("out")])
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let log = BufReader::new(sink.stderr.take().unwrap()).lines();
        Self { directory, sink, log, written: 0 }
    }

    fn path(&self, number: usize) -> PathBuf {
        self.directory.join(format!("job-{number:06}.log"))
    }

    /// Adds a line to each of these files, and waits until a checkpoint has them all.
    fn ship(&mut self, files: Range<usize>) {
        for number in files {
            let mut file =
                File::options().create(true).append(true).open(self.path(number)).unwrap();
            file.write_all(format!("{:099}\n", self.written).as_bytes()).unwrap();
            self.written += 1;
        }
        let is_durable = |line: String| {
            let event: serde_json::Value = serde_json::from_str(&line).unwrap();
            event["event"] == "checkpoint" && event["records"] == self.written
        };
        assert!(self.log.by_ref().map(Result::unwrap).any(is_durable), "the sink has ended");
    }

    /// A number from one of the process's files under `/proc`.
    fn figure(&self, file: &str, key: &str) -> f64 {
        let text = fs::read_to_string(format!("/proc/{}/{file}", self.sink.id())).unwrap();
        text.split_once(key).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    }
}

pub fn run(scratch: &Path) {
    println!(
        "\n| followed files | idle, of a core | written for a new line: mean | most | peak memory | turnover | its CPU |\n|---|---|---|---|---|---|---|"
    );
    for count in [1_000, 10_000] {
        let mut spool = Spool::follow(&scratch.join(count.to_string()));
        let process = spool.sink.id();
        spool.ship(0..count);
        let first_peak = spool.figure("status", "VmHWM:") / 1024.0;

        let idle = watch(process, || sleep(IDLE));
        let mut sizes = Vec::new();
        let busy = watch(process, || {
            for number in (0..count).step_by(count / NEW_LINES) {
                let before = spool.figure("io", "wchar:");
                spool.ship(number..number + 1);
                sizes.push((spool.figure("io", "wchar:") - before) / 1000.0);
            }
        });
        let turnover = watch(process, || {
            (0..count).for_each(|number| fs::remove_file(spool.path(number)).unwrap());
            spool.ship(count..2 * count);
        });
        cli::kill(spool.sink);

        let share = 100.0 * idle.cpu_seconds / idle.seconds;
        let mean = sizes.iter().sum::<f64>() / sizes.len() as f64;
        let most = sizes.into_iter().fold(0.0, f64::max);
        let peak = [idle, busy, turnover].iter().fold(first_peak, |peak, it| it.peak_mib.max(peak));
        let (seconds, cpu) = (turnover.seconds, turnover.cpu_seconds);
        println!(
            "| {count} | {share:.2}% | {mean:.1} KB | {most:.1} KB | {peak:.0} MiB | {seconds:.2} s | {cpu:.2} s |"
        );
    }
}
