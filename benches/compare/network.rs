//! S3 at a distance: the round trips that follow one another, and small files beside `s5cmd`.

use crate::onceward;
use crate::s3::{FILES, s5cmd, small_files};
use onceward_benches::{compare, process, rounds};
use onceward_tests::network::Network;
use onceward_tests::round_trips::{Remote, Trips};
use onceward_tests::servers::{self, BUCKET, Server, block_on};
use std::cell::Cell;
use std::path::Path;
use std::process::Command;

pub fn round_trips(_: &Path) {
    println!("\n| on MinIO | round trips | requests |\n|---|---|---|");
    let row =
        |job: &str, trips: Trips| println!("| {job} | {} | {} |", trips.count(), trips.0.len());
    let fresh = Remote::default;
    row("`write` of 3 bytes", fresh().write_3_bytes());
    row("`checkpoint save` with two blobs, 3 retained", fresh().save_checkpoint(3));
    row("the same, 100 retained", fresh().save_checkpoint(100));
    row("`checkpoint load`, 100 retained", fresh().load_checkpoint(100));
    row("one checkpoint of a sink with 100 open partitions", fresh().sink_checkpoint(100));
    row("a sink's whole run over 100 small partitions", fresh().whole_sink(100));
    row("a sink's restart, 10 open files after 60 checkpoints", fresh().sink_restart(10, 60));
    let remote = fresh();
    for report in ["status", "verify", "gc"] {
        row(&format!("`{report}` over 200 directories"), remote.report(report, 200));
    }
}

pub fn small_copies(scratch: &Path) {
    let server = Server::minio(None).with_buckets();
    let network = Network::with_latency(server.port);
    let small = small_files(scratch);
    let names: Vec<_> = small.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();

    let run = Cell::new(0);
    let send = |command: &mut Command| {
        command.env_clear().env("HOME", scratch).envs(servers::environment(network.port));
        process(command.arg(format!("s3://{BUCKET}/run{}/", run.get())))
    };
    let tree = || send(onceward(&["cp", "-r"]).arg(&small));
    compare(
        "1,000 files of 4 KiB to MinIO at 30 ms, all at their defaults",
        rounds(),
        &mut [
            ("`s5cmd`", &mut || send(s5cmd().arg("cp").arg(&small))),
            ("`onceward cp -r`", &mut || tree()),
            ("`onceward cp`, by name", &mut || send(onceward(&["cp"]).args(&names))),
            ("`onceward cp -r` again, unchanged", &mut || {
                tree();
                tree()
            }),
        ],
        || {
            let prefix = format!("run{}/", run.replace(run.get() + 1));
            let listed = server.client().list_objects_v2().bucket(BUCKET).prefix(prefix);
            assert_eq!(block_on(listed.send()).unwrap().contents().len(), FILES);
            network.take();
        },
    );
}
