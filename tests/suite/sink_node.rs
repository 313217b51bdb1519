//! The recipe for Kubernetes, on a node whose pods rotate, come and go, through an outage and kills.

use crate::sink_readers::duckdb;
use onceward_tests::cli::{self, Run};
use onceward_tests::proxy::Action;
use onceward_tests::site::Site;
use onceward_tests::wait_until;
use serde_json::Value;
use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// As the kubelet's `containerLogMaxFiles`.
const MOST_FILES: usize = 5;
const TICK: Duration = Duration::from_millis(100);

/// The warnings that say that lines may be lost.
const LOSSES: [&str; 5] = ["gap", "missed", "at-risk", "removed", "replaced"];

/// One file of a pod.
struct Generation {
    lines: Range<u64>,
    /// How long the sink's log was when it was made.
    log_length: u64,
}

struct Pod {
    name: String,
    live: PathBuf,
    /// `None` once the pod has gone.
    file: Option<File>,
    lines: u64,
    generations: Vec<Generation>,
    sink_log: PathBuf,
    began: Instant,
}

impl Pod {
    fn start(site: &Site, number: usize) -> Self {
        let name = format!("web-{number}");
        let live = PathBuf::from(site.source(&format!("pods/shop_{name}_0a1b/app/0.log"), b""));
        let (generations, sink_log, began) = (Vec::new(), site.scratch("log"), Instant::now());
        let mut pod = Self { name, file: None, live, lines: 0, generations, sink_log, began };
        pod.begin_generation();
        pod
    }

    fn begin_generation(&mut self) {
        let log_length = self.sink_log.metadata().map_or(0, |log| log.len());
        self.generations.push(Generation { lines: self.lines..self.lines, log_length });
        self.file = Some(open(&self.live));
    }

    fn rotated_name(&self, generation: usize) -> String {
        format!("{}.20300131-{generation:06}", self.live.display())
    }

    fn write(&mut self, tag: &str, text: &str) {
        let line = format!("2030-01-31T10:00:00.123456789Z stdout {tag} {text}\n");
        self.file.as_ref().unwrap().write_all(line.as_bytes()).unwrap();
        self.generations.last_mut().unwrap().lines.end = self.lines + 1;
    }

    /// A row for each of its files: its lines, and whether a warning has named it since it was made.
    fn rows(&self, warnings: &[(u64, String)]) -> String {
        let row = |(number, Generation { lines, log_length }): (usize, &Generation)| {
            let rotated = self.rotated_name(number);
            let is_named = warnings.iter().any(|(offset, path)| {
                offset >= log_length && (self.live == Path::new(path) || path.starts_with(&rotated))
            });
            format!("{},{},{},{is_named}\n", self.name, lines.start, lines.end)
        };
        self.generations.iter().enumerate().map(row).collect()
    }

    /// Some lines come in two parts, and a rotation may come between those.
    fn log(&mut self, rng: &mut fastrand::Rng) {
        let (is_split, rotates) = (rng.u8(..4) == 0, rng.u8(..40) == 0);
        let (name, number) = (format!("{} ", self.name), self.lines.to_string());
        if is_split {
            self.write("P", &name);
        }
        if rotates {
            self.rotate();
        }
        self.write("F", &if is_split { number } else { name + &number });
        self.lines += 1;
    }

    /// The kubelet deletes the oldest, compresses the rest through a temporary name, and renames.
    fn rotate(&mut self) {
        let listed =
            fs::read_dir(self.live.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
        let mut rotated: Vec<_> = listed.filter(|path| *path != self.live).collect();
        rotated.sort();
        let excess = (rotated.len() + 2).saturating_sub(MOST_FILES);
        rotated.drain(..excess).for_each(|path| fs::remove_file(path).unwrap());
        for plain in rotated.iter().filter(|path| path.extension().unwrap() != "gz") {
            let script = "gzip <$0 >$0.tmp && mv $0.tmp $0.gz && rm $0";
            Command::new("sh").args(["-c", script]).arg(plain).run().exits(0);
        }
        fs::rename(&self.live, self.rotated_name(self.generations.len() - 1)).unwrap();
        self.begin_generation();
    }
}

fn open(path: &Path) -> File {
    File::options().append(true).create(true).open(path).unwrap()
}

/// Gives each pod that has run.
fn run_pods(site: &Site, count: usize, is_over: &AtomicBool) -> Vec<Pod> {
    let (mut rng, mut ended) = (fastrand::Rng::with_seed(1), Vec::new());
    let mut pods: Vec<_> = (0..count).map(|number| Pod::start(site, number)).collect();
    // Generations from before a sink's first run are left out.
    wait_until("the sink has begun", || site.sink_status().is_some());
    while !is_over.load(SeqCst) {
        (0..count.max(50) / 2).for_each(|_| pods[rng.usize(..count)].log(&mut rng));
        let pod = &mut pods[rng.usize(..count)];
        if pod.began.elapsed() > Duration::from_secs(8) && rng.u8(..4) == 0 {
            pod.log(&mut rng);
            fs::remove_dir_all(pod.live.ancestors().nth(2).unwrap()).unwrap();
            let old = std::mem::replace(pod, Pod::start(site, count + ended.len()));
            ended.push(Pod { file: None, ..old });
        }
        std::thread::sleep(TICK);
    }
    ended.into_iter().chain(pods).collect()
}

fn recipe(site: &Site, follows: bool) -> Child {
    let manifest = fs::read_to_string(cli::repository().join("examples/kubernetes.yaml")).unwrap();
    let arguments =
        manifest.lines().filter_map(|line| line.trim().strip_prefix("- '")?.strip_suffix('\''));
    let here = |argument: &str| {
        argument
            .replace("/var/log/", "")
            .replace("s3://logs/pods", &site.url("out"))
            .replace("$(NODE)", "node-1")
    };
    let mut sink = site.cli(&[]);
    sink.args(arguments.filter(|argument| follows || *argument != "--follow").map(here));
    sink.arg("--checkpoint-every=1s").stderr(open(&site.scratch("log"))).spawn().unwrap()
}

/// The files that the sink has warned of, each with the warning's offset in its log.
fn warnings(site: &Site) -> Vec<(u64, String)> {
    let (mut warnings, mut offset) = (Vec::new(), 0);
    for line in fs::read_to_string(site.scratch("log")).unwrap().lines() {
        if let Ok(event) = serde_json::from_str::<Value>(line)
            && event["level"] == "warning"
            && LOSSES.iter().any(|loss| event["event"] == *loss)
        {
            warnings.push((offset, event["source"].as_str().unwrap().into()));
        }
        offset += line.len() as u64 + 1;
    }
    warnings
}

fn node(pods: usize, outage: Duration, kills: u32) {
    let (site, is_over) = (&Site::minio(), AtomicBool::new(false));
    let checkpoints = || {
        std::thread::sleep(TICK);
        fs::read_to_string(site.scratch("log")).unwrap().matches(r#""event":"checkpoint""#).count()
    };
    let written = std::thread::scope(|scope| {
        let node = scope.spawn(|| run_pods(site, pods, &is_over));
        let mut sink = recipe(site, true);
        wait_until("it has begun", || site.sink_status().is_some());
        // Half of the kills fall into the outage.
        for kill in 0..kills {
            if kill == kills / 4 {
                site.proxy().set(|_| Action::Reset);
            } else if kill == kills / 4 + kills / 2 {
                site.proxy().heal();
            }
            // A sink that is killed before it can resume would only make the outage longer.
            if kill >= kills / 4 + kills / 2 {
                let before = checkpoints();
                wait_until("it has resumed", || checkpoints() > before);
            }
            std::thread::sleep(outage / (kills / 2));
            assert_eq!(cli::kill(sink).status.code(), None);
            sink = recipe(site, true);
        }
        is_over.store(true, SeqCst);
        cli::kill(sink);
        node.join().unwrap()
    });
    cli::finish(recipe(site, false)).exits(0);

    let warnings = warnings(site);
    let table: String = written.iter().map(|pod| pod.rows(&warnings)).collect();
    site.source("store/files.csv", format!("pod,start,stop,is_named\n{table}").as_bytes());
    site.parts()
        .iter()
        .for_each(|part| _ = site.source(&format!("store/{part}"), &site.read(part).unwrap()));

    let query = "WITH shipped AS (FROM read_json('out/**/part-*', hive_partitioning = true)),
            whole AS (FROM shipped WHERE regexp_full_match(message, 'web-\\d+ \\d+')),
            numbers AS (SELECT pod, is_named, unnest(range(start, stop)) AS number FROM 'files.csv'),
            written AS (SELECT pod || ' ' || number AS message, bool_or(is_named) AS is_named FROM numbers GROUP BY ALL),
            missing AS (FROM written ANTI JOIN whole USING (message))
        SELECT (SELECT count(*) - count(DISTINCT message) FROM whole),
            (SELECT count(*) FROM whole WHERE split_part(message, ' ', 1) != pod OR host != 'node-1' OR container != 'app'),
            (SELECT count(*) FROM (FROM shipped ANTI JOIN written USING (message))
                WHERE pod NOT IN (SELECT split_part(message, ' ', 1) FROM missing)),
            (SELECT count(*) FROM missing WHERE NOT is_named),
            (SELECT count(*) FROM missing), (SELECT count(*) FROM written), (SELECT count(*) FROM written WHERE is_named),
            (SELECT coalesce(min(regexp_extract(message, '\\d+')::int), 0) FROM missing WHERE NOT is_named)";
    let counts = duckdb(site, query);
    println!(
        "{} pods; lines that are missing, written, and in files that a warning named: {:?}",
        written.len(),
        &counts[4..7]
    );
    if counts[3] > 0 {
        let pod = format!("_web-{}_", counts[7]);
        let log = fs::read_to_string(site.scratch("log")).unwrap();
        println!("a line of {pod} is missing in silence; the sink said of that pod:");
        log.lines().filter(|line| line.contains(&pod)).for_each(|line| println!("{line}"));
    }
    assert_eq!(counts[..4], [0; 4], "repeated, misplaced, split, and missing in silence");
    assert!(counts[4] < counts[5] / 2 && written.len() > pods);
}

#[test]
fn a_small_node() {
    // Each run lives long enough to notice the outage.
    node(20, Duration::from_secs(12), 4);
}

#[test]
#[ignore = "it takes minutes"]
fn a_node_of_200_pods() {
    node(200, Duration::from_secs(60), 10);
}
