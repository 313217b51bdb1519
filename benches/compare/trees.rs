//! The memory of `cp -r`, as a tree grows.

use crate::onceward;
use onceward_benches::process;
use onceward_tests::servers::{self, BUCKET, Server};
use onceward_tests::site::files_below;
use std::path::Path;

/// In each directory.
const FILES: usize = 500;

pub fn run(scratch: &Path) {
    let server = Server::minio(None).with_buckets();
    println!(
        "\n| `cp -r` of small files | to MinIO | the same again | back to a disk |\n|---|---|---|---|"
    );
    for count in [10_000, 100_000] {
        let tree = scratch.join(format!("tree{count}"));
        for number in 0..count {
            let directory = tree.join((number / FILES).to_string());
            std::fs::create_dir_all(&directory).unwrap();
            std::fs::write(directory.join(number.to_string()), number.to_string()).unwrap();
        }

        let url = format!("s3://{BUCKET}/tree{count}/");
        let back = scratch.join(format!("back{count}"));
        let copy = |from: &Path, to: &Path| {
            let mut command = onceward(&["cp", "-r"]);
            let sample = process(command.envs(servers::environment(server.port)).args([from, to]));
            format!("{:.0} MiB", sample.peak_mib)
        };
        let cells =
            [copy(&tree, url.as_ref()), copy(&tree, url.as_ref()), copy(url.as_ref(), &back)];
        assert_eq!(files_below(&back).len(), count);
        println!("| {count} | {} |", cells.join(" | "));
    }
}
