//! `cp` and `write` on a local disk, beside `dd` and a plain loop with the same sync points.

use crate::{empty, onceward, random_file};
use onceward_benches::{compare, process, rounds, time};
use onceward_tests::data::MIB;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::process::Command;

fn plain_copy(source: &Path, directory: &Path) {
    let (mut from, mut to) =
        (File::open(source).unwrap(), File::create(directory.join("file")).unwrap());
    let mut buffer = vec![0; MIB];
    for block in 1.. {
        let count @ 1.. = from.read(&mut buffer).unwrap() else { break };
        to.write_all(&buffer[..count]).unwrap();
        if block % 64 == 0 {
            to.sync_data().unwrap();
        }
    }
    to.sync_data().unwrap();
    File::open(directory).unwrap().sync_all().unwrap();
}

fn copy(scratch: &Path, gibibytes: u64, rounds: usize) {
    let out = scratch.join("out");
    empty(&out);
    let source = random_file(scratch.join("source"), gibibytes);
    let dd = ["if=source", "of=out/file", "bs=1M", "conv=fsync", "status=none"];
    compare(
        &format!("{gibibytes} GiB to disk"),
        rounds,
        &mut [
            ("`dd conv=fsync`", &mut || process(Command::new("dd").args(dd).current_dir(scratch))),
            ("plain loop, a sync each 64 MiB", &mut || time(|| plain_copy(&source, &out))),
            ("`onceward cp`", &mut || process(onceward(&["cp"]).arg(&source).arg(&out))),
        ],
        || empty(&out),
    );
}

pub fn large(scratch: &Path) {
    copy(scratch, 10, 1);
}

pub fn run(scratch: &Path) {
    copy(scratch, 1, rounds());
    let out = scratch.join("out");
    let byte = scratch.join("byte");
    std::fs::write(&byte, "x").unwrap();
    compare(
        "One byte to disk",
        5 * rounds(),
        &mut [
            ("plain loop", &mut || time(|| plain_copy(&byte, &out))),
            ("`onceward write`", &mut || {
                process(
                    onceward(&["write"]).arg(out.join("file")).stdin(File::open(&byte).unwrap()),
                )
            }),
        ],
        || empty(&out),
    );
}
