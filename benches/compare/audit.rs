//! `verify` on a checkpoint of Flink's that refers to many files, beside a listing of them.

use onceward_benches::{compare, process, rounds};
use onceward_tests::cli::Run;
use onceward_tests::large_snapshot::{file_name, metadata};
use onceward_tests::site::Site;
use std::path::Path;
use std::process::Command;

fn fill(site: &Site, files: usize) {
    site.write("job/chk-1/_metadata", &metadata(&site.url("job/shared"), files));
    std::thread::scope(|scope| {
        for first in 0..8 {
            let write = |number| site.write(&format!("job/shared/{}", file_name(number)), b"x");
            scope.spawn(move || (first..files).step_by(8).for_each(write));
        }
    });
}

pub fn run(_: &Path) {
    for files in [10_000, 100_000] {
        let site = Site::component();
        fill(&site, files);
        let mut find = Command::new("find");
        find.arg(site.path("job")).args(["-printf", "%s %p\n"]);
        let mut verify = site.cli(&["verify", &site.url("job")]);
        verify.run().exits(0).says(&format!("state files: {files};"));
        compare(
            &format!("{files} files of state, on a disk"),
            rounds(),
            &mut [
                ("`find`", &mut || process(&mut find)),
                ("`verify`", &mut || process(&mut verify)),
            ],
            || {},
        );
    }

    let files = 100_000;
    let site = Site::minio();
    fill(&site, files);
    let before = site.proxy().seen().len();
    let sample = process(&mut site.cli(&["verify", &site.url("job")]));
    let requests = &site.proxy().seen()[before..];
    let listings =
        requests.iter().filter(|request| request.parameter("list-type").is_some()).count();
    println!(
        "\n{files} files on MinIO: {} requests, {listings} of them pages of listings; {:.1} s, {:.0} MiB",
        requests.len(),
        sample.seconds,
        sample.peak_mib
    );
}
