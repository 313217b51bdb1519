//! What other programs make of a sink's output, and the examples that use a sink.

use crate::sink_command::append;
use onceward_tests::cli::{self, Run};
use onceward_tests::site::Site;
use onceward_tests::{servers, wait_until};
use std::process::Command;
use std::time::Duration;

pub fn duckdb(site: &Site, query: &str) -> Vec<u64> {
    let mut command = site.command(servers::TOOLS.join("duckdb"), &["-csv", "-noheader", "-c"]);
    let settings = "SET autoinstall_known_extensions = false; SET threads = 1;";
    let ran = command.arg([settings, query].concat()).current_dir(site.path("")).run().exits(0);
    String::from_utf8(ran.stdout)
        .unwrap()
        .trim()
        .split(',')
        .map(|number| number.parse().unwrap())
        .collect()
}

#[test]
fn duckdb_reads_partitions_beside_a_sink_and_sees_each_record_whole_and_once() {
    for format in ["gzip", "zstd"] {
        let (site, mut written, mut counts) = (Site::component(), 0, vec![0]);
        let source = site.source("events.jsonl", b"");
        let flags = format!(
            "-q --partition dt=%Y-%m-%d --time-field ts --partition host --suffix .jsonl --compress {format} \
             --roll-size 6kB --checkpoint-every 10ms"
        );
        // A record that is cut, or in another's directory, fails the query or its last count.
        let query = "SELECT count(*), count(DISTINCT id), count(*) FILTER (
                length(text) = id % 50 AND dt = DATE '2030-01-01' + (id % 2)::INT AND host = 'a/b ' || id % 3)
            FROM read_json('out/**/part-*', hive_partitioning = true, format = 'newline_delimited')";
        let mut write = || {
            let record = |id: u64| {
                let (ts, host, text) =
                    (1_893_456_000 + id % 2 * 86_400, id % 3, "x".repeat(id as usize % 50));
                format!("{{\"id\":{id},\"ts\":{ts},\"host\":\"a/b {host}\",\"text\":\"{text}\"}}\n")
            };
            append(&source, (written..written + 300).map(record).collect::<String>().as_bytes());
            written += 300;
            std::thread::sleep(Duration::from_millis(30));
        };
        while counts.len() < 12 {
            let sink = site.sink(&source, &format!("{flags} --follow")).start();
            wait_until("there is a file", || {
                write();
                !site.parts().is_empty()
            });
            let seen = std::thread::scope(|scope| {
                let reader = scope.spawn(|| [(); 3].map(|()| duckdb(&site, query)));
                while !reader.is_finished() {
                    write();
                }
                reader.join().unwrap()
            });
            assert_eq!(cli::kill(sink).status.code(), None);
            for seen in seen {
                assert!(
                    seen == [seen[0]; 3] && Some(&seen[0]) >= counts.last(),
                    "{seen:?} after {counts:?}"
                );
                counts.push(seen[0]);
                counts.dedup();
            }
        }
        site.sink(&source, &flags).run().exits(0);
        assert_eq!(duckdb(&site, query), [written; 3]);
    }
}

#[test]
fn the_parquet_example_writes_each_row_once_across_kills() {
    let site = Site::component();
    let run = |rows: &str| site.command(cli::example("parquet"), &[&site.url("out"), rows]).start();
    for files in [2, 9, 20] {
        let job = run("1000000");
        wait_until("it gets on", || site.parts().len() >= files);
        cli::kill(job);
    }
    let rows = site.parts().len() as u64 * 1000 + 2500;
    cli::finish(run(&rows.to_string())).exits(0);
    assert_eq!(
        duckdb(&site, "SELECT count(*), count(DISTINCT id), max(id) + 1 FROM 'out/*.parquet'"),
        [rows; 3]
    );
}

#[test]
fn the_plugin_example_ships_each_reading_once_across_power_cuts() {
    let directory = cli::example("edge").ancestors().nth(3).unwrap().join("plugin");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(
        "build --quiet --locked -p edge-plugin --target wasm32-wasip2 --target-dir".split(' '),
    );
    cargo.arg(&directory).current_dir(cli::repository()).run().exits(0);
    let plugin = directory.join("wasm32-wasip2/debug/edge_plugin.wasm");
    let ran = Command::new(cli::example("edge"))
        .arg(plugin)
        .run()
        .exits(0)
        .says("sensor=cellar%2Fnorth/part-");
    assert_eq!(ran.stderr, "the power is cut\n".repeat(3));
    let output = String::from_utf8(ran.stdout).unwrap();
    let numbers: Vec<u64> =
        output.lines().filter_map(|line| line.split(',').next()?.parse().ok()).collect();
    let (odd, even) = ((1..600).step_by(2), (0..600).step_by(2));
    assert_eq!(numbers, Vec::from_iter(odd.chain(even).filter(|number| number % 7 != 0)));
}

#[test]
fn the_systemd_units_command_ships_a_log() {
    let (site, unit) = (Site::minio(), cli::repository().join("examples/onceward-sink.service"));
    let unit = std::fs::read_to_string(unit).unwrap().replace("\\\n", "");
    let line = unit
        .lines()
        .find_map(|line| line.strip_prefix("ExecStart=/usr/local/bin/onceward "))
        .unwrap();
    let line = line
        .replace("/var/log/app/app.log", &site.source("app.log", b"line\n"))
        .replace("s3://logs/app", &site.url("out"))
        .replace("%H", "host.example")
        .replace("%%", "%");
    let sink = site
        .cli(&line.split_whitespace().collect::<Vec<_>>())
        .args(["--checkpoint-every=0s", "--roll-idle=0s"])
        .start();
    wait_until("it has published", || !site.parts().is_empty());
    cli::signal(&sink, rustix::process::Signal::TERM);
    cli::finish(sink).exits(0);
    assert_eq!(site.unpack("zstd", &site.contents().concat()), b"line\n");
}
