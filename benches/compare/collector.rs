//! The exporter in a real Collector, beside the `file` and `awss3` exporters.

use onceward_benches::{Contender, Sample, compare, rounds, watch};
use onceward_tests::cli::{self, Run};
use onceward_tests::collector::trial::{SENDERS, Trial};
use onceward_tests::collector::{Collector, Items, Ports, Tally, WITH_PEERS, published, tally};
use onceward_tests::network::Network;
use onceward_tests::site::{Site, files_below};
use onceward_tests::{go, servers, wait_until};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

static LOAD: LazyLock<PathBuf> = LazyLock::new(|| go::build("tests/senders", "./load"));

const BATCHES: usize = 2000;
/// As from an SDK.
const BATCH: usize = 512;

type NewSite = fn() -> Site;

/// An exporter's name, and its settings on a site.
type Setup = (&'static str, fn(&Site) -> Value);

fn file(site: &Site, more: Value) -> Value {
    let mut settings = json!({ "file": more });
    settings["file"]["path"] = site.url("all.json").into();
    settings
}

/// It finds the server by the standard variables, as ours does.
fn awss3(site: &Site, compression: &str, queue: Value) -> Value {
    let bucket = site.bucket();
    let uploader = json!({
        "s3_bucket": bucket.name,
        "s3_prefix": bucket.prefix,
        "s3_force_path_style": true,
        "compression": compression,
    });
    json!({ "awss3": { "s3uploader": uploader, "sending_queue": queue } })
}

fn onceward(site: &Site, queue: Value) -> Value {
    json!({ "onceward": { "path": site.url(""), "sending_queue": queue } })
}

fn no_queue() -> Value {
    json!({ "enabled": false })
}

fn persistent_queue() -> Value {
    json!({ "storage": "file_storage", "block_on_overflow": true })
}

fn collector(site: &Site, ports: Ports, exporters: &Value) -> Collector {
    let names: Vec<_> = exporters.as_object().unwrap().keys().collect();
    let pipeline = json!({ "receivers": ["otlp"], "exporters": names });
    let storage = json!({ "directory": "queue", "create_directory": true, "fsync": true });
    let settings = json!({
        "extensions": { "file_storage": storage },
        "receivers": ports.receivers(),
        "exporters": exporters,
        "service": { "extensions": ["file_storage"], "pipelines": { "logs": pipeline, "traces": pipeline } },
    });
    Collector::new(site, &WITH_PEERS, None, &settings)
}

/// The time until every record is with the store, and not only in a queue.
fn run_load(site: &Site, exporters: &Value) -> Sample {
    let ports = Ports::free();
    let mut collector = collector(site, ports, exporters);
    let own_metrics = servers::free_port();
    collector.serve_metrics(own_metrics);
    let network = (!site.is_disk()).then(|| Network::with_latency(site.bucket().server.port));
    if let Some(network) = &network {
        collector.command().envs(servers::environment(network.port));
    }
    collector.start();

    let url = format!("http://{}/v1/logs", ports.addresses()[1]);
    let mut load = site.command(&*LOAD, &[&url]);
    let mut load = load.args([SENDERS, BATCHES, BATCH].map(|count| count.to_string())).start();
    BufReader::new(load.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let sample = watch(collector.id(), || {
        load.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
        cli::finish(load).exits(0);
        while metric(site, own_metrics, "otelcol_exporter_sent_log_records") < BATCHES * BATCH {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    });
    collector.stop();
    sample
}

/// The sum of one of a Collector's own metrics.
fn metric(site: &Site, port: u16, name: &str) -> usize {
    let url = format!("http://127.0.0.1:{port}/metrics");
    let page = site.command("curl", &["--silent", &url]).run().exits(0).stdout;
    let page = String::from_utf8(page).unwrap();
    let lines = page.lines().filter(|line| line.starts_with(name));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap() as usize).sum()
}

fn race(title: &str, new_site: NewSite, setups: &[Setup]) {
    let run_of = |(_, settings): &Setup| {
        let settings = *settings;
        move || {
            let site = new_site();
            run_load(&site, &settings(&site))
        }
    };
    let mut runs: Vec<_> = setups.iter().map(run_of).collect();
    let names = setups.iter().map(|(name, _)| *name);
    let mut contenders: Vec<Contender<'_>> =
        names.zip(&mut runs).map(|(name, run)| (name, run as _)).collect();
    compare(title, rounds(), &mut contenders, || {});
}

pub fn speed(_: &Path) {
    let load = format!("{} log records from {SENDERS} senders", BATCHES * BATCH);
    race(
        &format!("{load}, to a disk"),
        Site::component,
        &[
            ("`file`", |site| file(site, json!({}))),
            ("`file`, zstd", |site| file(site, json!({ "compression": "zstd" }))),
            ("onceward", |site| onceward(site, no_queue())),
        ],
    );
    race(
        &format!("{load}, to S3 at 30 ms"),
        Site::minio,
        &[
            ("`awss3`", |site| awss3(site, "none", json!({ "block_on_overflow": true }))),
            ("`awss3`, zstd", |site| awss3(site, "zstd", json!({ "block_on_overflow": true }))),
            ("`awss3`, zstd, persistent queue", |site| awss3(site, "zstd", persistent_queue())),
            ("onceward", |site| onceward(site, no_queue())),
            ("onceward, persistent queue", |site| onceward(site, persistent_queue())),
        ],
    );
}

fn survive(new_site: NewSite, (name, settings): Setup, senders_with_uids: usize) {
    let site = new_site();
    let ports = Ports::free();
    let mut trial = Trial::long(&site);
    trial.may_restart = !name.starts_with("onceward");
    let exporters = settings(&site);
    let mut collector = collector(&site, ports, &exporters);
    let own_metrics = servers::free_port();
    collector.serve_metrics(own_metrics);
    trial.feed(&mut collector, ports, senders_with_uids);
    // A persistent queue is not emptied at a shutdown.
    wait_until("the queue is empty", || {
        metric(&site, own_metrics, "otelcol_exporter_queue_size") == 0
    });
    collector.stop();

    let directory = published(&site);
    let is_output = |name: &String| name.contains(".json") && !name.contains("/.onceward");
    let files = files_below(&directory).into_iter().filter(is_output).count();
    let outcome = |items, sent: u64| {
        let found = tally(&site, &directory.join("**/*.json*"), items);
        let Tally { different, repeated, unreadable } = found;
        let is_exact = found == Tally { different: sent, ..Tally::default() };
        assert!(is_exact || !name.starts_with("onceward"), "{name}: {found:?}");
        (format!("{} | {repeated}", sent - different), unreadable)
    };
    let (logs, unreadable) = outcome(Items::Logs, trial.records);
    let (spans, _) = outcome(Items::Spans, trial.records / 10);
    let after = if trial.was_restarted { "needs a restart" } else { "goes on" };
    let store = if site.is_disk() { "disk" } else { "MinIO" };
    println!("| {store} | {name} | {logs} | {spans} | {unreadable} | {files} | {after} |");
}

pub fn faults(_: &Path) {
    let ours: Setup = ("onceward", |site| onceward(site, no_queue()));
    let queued: Setup = ("onceward, persistent queue", |site| onceward(site, persistent_queue()));
    let half = SENDERS / 2;
    let trials: [(NewSite, Setup, usize); _] = [
        (Site::component, ours, half),
        (Site::component, ("`file`", |site| file(site, json!({}))), half),
        (Site::component, ("`file`, `append`", |site| file(site, json!({ "append": true }))), half),
        (Site::minio, ours, half),
        (Site::minio, queued, SENDERS),
        (Site::minio, ("`awss3`", |site| awss3(site, "none", json!({}))), half),
        (Site::minio, ("`awss3`, no queue", |site| awss3(site, "none", no_queue())), half),
    ];

    println!(
        "\n| store | exporter | records lost | repeated | spans lost | repeated | unreadable lines | files | after the outage |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    // They time nothing, and mostly wait.
    std::thread::scope(|scope| {
        for (new_site, setup, senders_with_uids) in trials {
            scope.spawn(move || survive(new_site, setup, senders_with_uids));
        }
    });
}
