//! `cp` to MinIO, beside `s5cmd` and `rclone` with as many parts under way.

use crate::{onceward, random_file};
use onceward_benches::{compare, process, rounds};
use onceward_tests::data;
use onceward_tests::proxy::Proxy;
use onceward_tests::servers::{self, BUCKET, Server, TOOLS, block_on};
use std::cell::Cell;
use std::path::Path;
use std::process::Command;

const CONCURRENCY: &str = "5";

pub fn run(scratch: &Path) {
    let (server, source) =
        (Server::minio(None).with_buckets(), random_file(scratch.join("source"), 1));
    let (client, url) = (server.client(), format!("s3://{BUCKET}/file"));
    let send = |command: &mut Command, from: &Path, to: &str| {
        command.env_clear().env("HOME", scratch).envs(servers::environment(server.port));
        process(command.arg(from).arg(to))
    };
    let upload = |command: &mut Command, to: &str| send(command, &source, to);
    // The binary itself: the launcher that pip installs would add Python's start-up.
    let installed = Command::new("find")
        .arg(TOOLS.join("../s5cmd/s5cmd"))
        .args(["-type", "f", "-name", "s5cmd"])
        .output()
        .unwrap();
    let s5cmd = String::from_utf8(installed.stdout).unwrap();
    let rclone =
        ["copyto", "--s3-upload-concurrency", CONCURRENCY, "--multi-thread-streams", CONCURRENCY];
    compare(
        "1 GiB to MinIO, five parts at a time",
        rounds(),
        &mut [
            ("`s5cmd`", &mut || {
                upload(Command::new(s5cmd.trim()).args(["cp", "--concurrency", CONCURRENCY]), &url)
            }),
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

    let small = scratch.join("small/");
    crate::empty(&small);
    (0..1000).for_each(|seed| {
        std::fs::write(small.join(seed.to_string()), data::bytes(seed, 4096)).unwrap()
    });
    let round = Cell::new(0);
    let to = |scheme: &str| format!("{scheme}{BUCKET}/small{}/", round.get());
    compare(
        "1,000 files of 4 KiB to MinIO, five at a time",
        rounds(),
        &mut [
            ("`s5cmd`", &mut || {
                send(
                    Command::new(s5cmd.trim()).args(["--numworkers", CONCURRENCY, "cp"]),
                    &small,
                    &to("s3://"),
                )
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
            assert_eq!(block_on(listed.send()).unwrap().contents().len(), 1000);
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
