//! The recipe for Kubernetes, on a node whose pods rotate, come and go, through an outage and kills.

use crate::sink_readers::duckdb;
use onceward_tests::cli::{self, Run};
use onceward_tests::proxy::Action;
use onceward_tests::site::Site;
use onceward_tests::wait_until;
use serde_json::Value;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// As the kubelet's `containerLogMaxFiles`.
const MOST_FILES: usize = 5;
const TICK: Duration = Duration::from_millis(100);

struct Pod {
    name: String,
    live: PathBuf,
    file: File,
    lines: u64,
    rotations: u64,
    began: Instant,
}

impl Pod {
    fn start(site: &Site, number: usize) -> Self {
        let name = format!("web-{number}");
        let live = PathBuf::from(site.source(&format!("pods/shop_{name}_0a1b/app/0.log"), b""));
        Self { name, file: open(&live), live, lines: 0, rotations: 0, began: Instant::now() }
    }

    fn write(&mut self, tag: &str, text: &str) {
        self.file
            .write_all(format!("2030-01-31T10:00:00.123456789Z stdout {tag} {text}\n").as_bytes())
            .unwrap();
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
        self.rotations += 1;
        fs::rename(&self.live, format!("{}.20300131-{:06}", self.live.display(), self.rotations))
            .unwrap();
        self.file = open(&self.live);
    }
}

fn open(path: &Path) -> File {
    File::options().append(true).create(true).open(path).unwrap()
}

/// Gives each pod that has run, with how many lines it wrote.
fn run_pods(site: &Site, count: usize, is_over: &AtomicBool) -> Vec<(String, u64)> {
    let (mut rng, mut ended) = (fastrand::Rng::with_seed(1), Vec::new());
    let mut pods: Vec<_> = (0..count).map(|number| Pod::start(site, number)).collect();
    while !is_over.load(SeqCst) {
        (0..count.max(100) / 2).for_each(|_| pods[rng.usize(..count)].log(&mut rng));
        let pod = &mut pods[rng.usize(..count)];
        if pod.began.elapsed() > Duration::from_secs(8) && rng.u8(..4) == 0 {
            pod.log(&mut rng);
            fs::remove_dir_all(pod.live.ancestors().nth(2).unwrap()).unwrap();
            let old = std::mem::replace(pod, Pod::start(site, count + ended.len()));
            ended.push((old.name, old.lines));
        }
        std::thread::sleep(TICK);
    }
    ended.into_iter().chain(pods.into_iter().map(|pod| (pod.name, pod.lines))).collect()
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

fn node(pods: usize, outage: Duration, kills: u32) {
    let (site, is_over) = (&Site::minio(), AtomicBool::new(false));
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
            std::thread::sleep(outage / (kills / 2));
            assert_eq!(cli::kill(sink).status.code(), None);
            sink = recipe(site, true);
        }
        is_over.store(true, SeqCst);
        cli::kill(sink);
        node.join().unwrap()
    });
    cli::finish(recipe(site, false)).exits(0);

    let log = fs::read_to_string(site.scratch("log")).unwrap();
    let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let warned: Vec<_> = events
        .filter(|event| event["level"] == "warning")
        .map(|event| event["source"].to_string())
        .collect();
    let is_named = |pod: &str| warned.iter().any(|source| source.contains(&format!("_{pod}_")));
    let table: String =
        written.iter().map(|(pod, lines)| format!("{pod},{lines},{}\n", is_named(pod))).collect();
    site.source("store/pods.csv", format!("pod,lines,is_named\n{table}").as_bytes());
    site.parts()
        .iter()
        .for_each(|part| _ = site.source(&format!("store/{part}"), &site.read(part).unwrap()));

    let query = "WITH shipped AS (FROM read_json('out/**/part-*', hive_partitioning = true)),
            whole AS (FROM shipped WHERE regexp_full_match(message, 'web-\\d+ \\d+')),
            found AS (SELECT pod, count(*) AS count FROM whole GROUP BY pod),
            pods AS (SELECT lines, is_named, lines - coalesce(count, 0) AS missing FROM 'pods.csv' LEFT JOIN found USING (pod))
        SELECT (SELECT count(*) - count(DISTINCT message) FROM whole),
            (SELECT count(*) FROM whole WHERE split_part(message, ' ', 1) != pod OR host != 'node-1' OR container != 'app'),
            (SELECT count(*) FROM shipped JOIN 'pods.csv' USING (pod) WHERE NOT is_named AND message NOT IN (SELECT message FROM whole)),
            (SELECT coalesce(sum(missing), 0) FROM pods WHERE NOT is_named),
            (SELECT sum(missing) FROM pods), (SELECT sum(lines) FROM pods), (SELECT count(*) FROM pods WHERE is_named)";
    let counts = duckdb(site, query);
    println!(
        "{} pods; missing lines, lines, and pods that a warning named: {:?}",
        written.len(),
        &counts[4..]
    );
    assert_eq!(counts[..4], [0; 4], "repeated, misplaced, split, and missing in silence");
    assert!(counts[4] < counts[5] / 2 && written.len() > pods);
}

#[test]
fn a_small_node() {
    node(20, Duration::from_secs(8), 4);
}

#[test]
#[ignore = "it takes minutes"]
fn a_node_of_200_pods() {
    node(200, Duration::from_secs(60), 10);
}
