//! The benchmarks. Run them with `benches/run`.

mod audit;
mod checkpoints;
mod collector;
mod disk;
mod faults;
mod flink_job;
mod following;
mod network;
mod partitions;
mod peers;
mod s3;
mod sink;
mod streams;
mod trees;

use onceward_tests::{cli, data};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

type Benchmark = fn(&Path);

fn main() {
    let wanted: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let all: &[(&str, Benchmark)] = &[
        // A child's peak memory starts from the size of this process, which grows as it goes.
        ("trees", trees::run),
        ("flink", streams::beside_flink),
        ("files", streams::many_files),
        ("faults", faults::run),
        ("recovery", streams::recovery),
        ("languages", streams::in_other_languages),
        ("s3", s3::run),
        ("partitions", partitions::run),
        ("disk", disk::run),
        ("sink", sink::run),
        ("large", disk::large),
        ("large", sink::large),
        ("following", following::run),
        ("checkpoints", checkpoints::run),
        ("audit", audit::run),
        ("network", network::small_copies),
        ("round-trips", network::round_trips),
        ("embedded", streams::in_c_and_go),
        ("collector", collector::speed),
        ("collector-faults", collector::faults),
        ("plugin-disk", flink_job::to_disk),
        ("plugin-s3", flink_job::to_s3),
        ("plugin-memory", flink_job::memory),
    ];
    assert!(
        wanted.iter().all(|name| all.iter().any(|known| known.0 == name)),
        "unknown benchmark in {wanted:?}"
    );
    let chart = cli::profile_directory().with_file_name("benchmarks.svg");
    for (name, run) in all
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
    {
        run(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap().path());
        // The others compare sizes, or repeat what is shown.
        if ["flink", "files", "recovery", "languages", "s3", "partitions"].contains(name) {
            std::fs::write(&chart, onceward_benches::chart()).unwrap();
        }
    }
}

fn onceward(arguments: &[&str]) -> Command {
    let mut command = Command::new(&*cli::COMPONENT);
    command.arg("--quiet").args(arguments);
    command
}

fn random_file(path: PathBuf, gibibytes: u64) -> PathBuf {
    let mut file = std::fs::File::create(&path).unwrap();
    (0..gibibytes << 10).for_each(|seed| file.write_all(&data::bytes(seed, data::MIB)).unwrap());
    path
}

fn empty(directory: &Path) {
    let _ = std::fs::remove_dir_all(directory);
    std::fs::create_dir(directory).unwrap();
}
