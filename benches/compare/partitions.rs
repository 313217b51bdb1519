//! `sink` of JSON lines into zstd partitions, beside DuckDB's partitioned Parquet.

use crate::{empty, onceward};
use onceward_benches::{compare, process, rounds};
use onceward_tests::servers::TOOLS;
use onceward_tests::site::files_below;
use std::io::Write;
use std::path::Path;
use std::process::Command;

const RECORDS: u64 = 3_000_000;
const EACH_SECOND: u64 = 40;
const LEVELS: [&str; 6] = ["info", "info", "info", "debug", "warn", "error"];
/// Four levels in each of 21 hours.
const PARTITIONS: usize = 4 * 21;

fn write_records(path: &Path) {
    let mut file = std::io::BufWriter::new(std::fs::File::create(path).unwrap());
    let mut rng = fastrand::Rng::with_seed(1);
    for number in 0..RECORDS {
        let at = number / EACH_SECOND;
        let time = format!("2030-01-31T{:02}:{:02}:{:02}Z", at / 3600, at / 60 % 60, at % 60);
        let level = rng.choice(LEVELS).unwrap();
        let [user, took, order] = [rng.u32(..), rng.u32(..65_536), rng.u32(..1_000_000)];
        writeln!(
            file,
            r#"{{"time":"{time}","level":"{level}","service":"orders","user":{user},"took_us":{took},"status":200,"path":"/api/v1/orders/{order}","message":"request handled"}}"#
        )
        .unwrap();
    }
    file.flush().unwrap();
}

pub fn run(scratch: &Path) {
    let source = scratch.join("source.jsonl");
    let out = scratch.join("out");
    write_records(&source);
    empty(&out);

    let query = "COPY (SELECT *, strftime(time, '%Y-%m-%d') AS dt, strftime(time, '%H') AS h \
        FROM read_json('source.jsonl')) TO 'out' \
        (FORMAT parquet, COMPRESSION zstd, PARTITION_BY (dt, h, level))";
    let flags = "sink source.jsonl out --partition dt=%Y-%m-%d/h=%H --partition level \
        --time-field time --compress zstd";
    let flags: Vec<_> = flags.split(' ').collect();
    let mebibytes = source.metadata().unwrap().len() >> 20;
    compare(
        &format!("{mebibytes} MiB of JSON lines into zstd partitions, by hour and by a field"),
        rounds(),
        &mut [
            ("DuckDB, as Parquet", &mut || {
                process(Command::new(TOOLS.join("duckdb")).args(["-c", query]).current_dir(scratch))
            }),
            ("`onceward sink`", &mut || process(onceward(&flags).current_dir(scratch))),
        ],
        || {
            let mut files = files_below(&out);
            files.retain(|name| name.starts_with("dt="));
            files.dedup_by(|a, b| Path::new(a).parent() == Path::new(b).parent());
            assert_eq!(files.len(), PARTITIONS);
            empty(&out);
        },
    );
}
