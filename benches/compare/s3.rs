//! `cp` and `write` to MinIO on loopback, beside `s5cmd` and `rclone`.

use crate::{onceward, random_file};
use onceward_benches::{compare, cpu_seconds, process, rounds};
use onceward_tests::data;
use onceward_tests::proxy::Proxy;
use onceward_tests::servers::{self, BUCKET, Server, TOOLS, block_on};
use onceward_tests::site::files_below;
use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const CONCURRENCY: &str = "5";
pub const FILES: usize = 1000;

/// The binary itself: the launcher that pip installs would add Python's start-up.
pub fn s5cmd() -> Command {
    let installed = TOOLS.join("../s5cmd/s5cmd");
    let is_binary = |name: &&String| Path::new(name).ends_with("s5cmd");
    Command::new(installed.join(files_below(&installed).iter().find(is_binary).unwrap()))
}

/// Gives their directory.
pub fn small_files(scratch: &Path) -> PathBuf {
    let small = scratch.join("small/");
    crate::empty(&small);
    for seed in 0..FILES as u64 {
        std::fs::write(small.join(seed.to_string()), data::bytes(seed, 4096)).unwrap();
    }
    small
}

pub fn run(scratch: &Path) {
    let (server, source) =
        (Server::minio(None).with_buckets(), random_file(scratch.join("source"), 1));
    let (client, url) = (server.client(), format!("s3://{BUCKET}/file"));
    let send = |command: &mut Command, from: &Path, to: &str| {
        command.env_clear().env("HOME", scratch).envs(servers::environment(server.port));
        process(command.arg(from).arg(to))
    };
    let upload = |command: &mut Command, to: &str| send(command, &source, to);
    let rclone =
        ["copyto", "--s3-upload-concurrency", CONCURRENCY, "--multi-thread-streams", CONCURRENCY];
    compare(
        "1 GiB to MinIO, five parts at a time",
        rounds(),
        &mut [
            ("`s5cmd`", &mut || upload(s5cmd().args(["cp", "--concurrency", CONCURRENCY]), &url)),
            ("`rclone`", &mut || {
                upload(
                    Command::new(TOOLS.join("rclone")).args(rclone),
                    &format!("test:{BUCKET}/file"),
                )
            }),
            ("`onceward cp`", &mut || {
                upload(&mut onceward(&["cp", "--concurrency", CONCURRENCY]), &url)
            }),
            ("`onceward cp --durable`", &mut || {
                upload(&mut onceward(&["cp", "--durable", "--concurrency", CONCURRENCY]), &url)
            }),
        ],
        || drop(block_on(client.delete_object().bucket(BUCKET).key("file").send()).unwrap()),
    );

    let pipe = |command: &mut Command| {
        let mut cat = Command::new("cat").arg(&source).stdout(Stdio::piped()).spawn().unwrap();
        command.env_clear().env("HOME", scratch).envs(servers::environment(server.port));
        let before = cpu_seconds(server.id());
        let sample = process(command.arg(&url).stdin(cat.stdout.take().unwrap()));
        assert!(cat.wait().unwrap().success());
        (sample, cpu_seconds(server.id()) - before)
    };
    let of_server = [RefCell::new(Vec::new()), RefCell::new(Vec::new())];
    let note = |at: usize, (sample, seconds)| {
        of_server[at].borrow_mut().push(seconds);
        sample
    };
    compare(
        "1 GiB from a pipe to MinIO, both at their defaults",
        rounds(),
        &mut [
            ("`s5cmd pipe`", &mut || note(0, pipe(s5cmd().arg("pipe")))),
            ("`onceward write`", &mut || note(1, pipe(&mut onceward(&["write"])))),
        ],
        || drop(block_on(client.delete_object().bucket(BUCKET).key("file").send()).unwrap()),
    );
    let [theirs, ours] = of_server.map(|seconds| {
        let mut seconds = seconds.into_inner();
        seconds.sort_by(f64::total_cmp);
        seconds[seconds.len() / 2]
    });
    println!("\nMinIO's own CPU is {theirs:.2} s for `s5cmd pipe`, and {ours:.2} s for `write`.");

    let small = small_files(scratch);
    let round = Cell::new(0);
    let to = |scheme: &str| format!("{scheme}{BUCKET}/small{}/", round.get());
    compare(
        "1,000 files of 4 KiB to MinIO, five at a time",
        rounds(),
        &mut [
            ("`s5cmd`", &mut || {
                send(s5cmd().args(["--numworkers", CONCURRENCY, "cp"]), &small, &to("s3://"))
            }),
            ("`rclone`", &mut || {
                send(
                    Command::new(TOOLS.join("rclone")).args(["copy", "--transfers", CONCURRENCY]),
                    &small,
                    &to("test:"),
                )
            }),
            ("`onceward cp`", &mut || {
                send(
                    &mut onceward(&["cp", "-r", "--concurrency", CONCURRENCY]),
                    &small,
                    &to("s3://"),
                )
            }),
        ],
        || {
            let listed = client
                .list_objects_v2()
                .bucket(BUCKET)
                .prefix(format!("small{}/", round.replace(round.get() + 1)));
            assert_eq!(block_on(listed.send()).unwrap().contents().len(), FILES);
        },
    );

    println!(
        "\n| requests for 1 GiB | PUT, POST and LIST | GET and HEAD | deletes |\n|---|---|---|---|"
    );
    for (mode, flags) in [("direct", &["cp"][..]), ("durable", &["cp", "--durable"])] {
        let proxy = Proxy::start(server.port);
        process(
            onceward(flags)
                .envs(servers::environment(proxy.port))
                .arg(&source)
                .arg(format!("{url}-{mode}")),
        );
        let deletes = proxy
            .count(|request| request.method == "DELETE" || request.query.starts_with("delete"));
        let reads =
            proxy.count(|request| request.method == "HEAD" || request.query.contains("GetObject"));
        println!("| {mode} | {} | {reads} | {deletes} |", proxy.seen().len() - reads - deletes);
    }
}
