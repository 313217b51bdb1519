//! `sink` of 100-byte lines, beside `cat` and a sync.

use crate::{empty, onceward};
use onceward_benches::{compare, process, rounds};
use std::io::Write;
use std::path::Path;
use std::process::Command;

fn write_lines(path: &Path, gibibytes: u64) {
    let mut file = std::io::BufWriter::new(std::fs::File::create(path).unwrap());
    let mut rng = fastrand::Rng::with_seed(1);
    for number in 0..(gibibytes << 30) / 100 {
        let (user, time) = (rng.u32(..), rng.u16(..));
        writeln!(file, "{number:012} INFO request from user {user:010} took {time:05} us, status 200, path /api/v1/orders/items").unwrap();
    }
    assert_eq!(file.into_inner().unwrap().metadata().unwrap().len(), (gibibytes << 30) / 100 * 100);
}

pub fn run(scratch: &Path) {
    ship(scratch, 1, rounds());
}

pub fn large(scratch: &Path) {
    ship(scratch, 10, 1);
}

fn ship(scratch: &Path, gibibytes: u64, rounds: usize) {
    let (source, out) = (scratch.join("source"), scratch.join("out"));
    empty(&out);
    let sink = || process(onceward(&["sink", "--checkpoint-every", "1s"]).args([&source, &out]));
    let script = "cat \"$0\" >\"$1/file\" && sync \"$1/file\" \"$1\"";
    write_lines(&source, gibibytes);
    compare(
        &format!("{gibibytes} GiB of 100-byte lines to disk, a checkpoint each second"),
        rounds,
        &mut [
            ("`cat` and `sync`", &mut || {
                process(Command::new("sh").args(["-c", script]).args([&source, &out]))
            }),
            ("`onceward sink`", &mut || sink()),
        ],
        || empty(&out),
    );
}
