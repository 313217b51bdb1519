//! What the released command stored opens and finishes, wherever it was stopped.

use onceward::report::Query;
use onceward_tests::cli::{self, Run};
use onceward_tests::data::{self, MIB};
use onceward_tests::parts::lines;
use onceward_tests::proxy::Action;
use onceward_tests::site::Site;
use onceward_tests::wait_until;
use std::process::Command;

/// A job: what the release did before, the command that is stopped and run again, and its result.
struct Job {
    name: &'static str,
    before: &'static str,
    command: &'static str,
    source: fn() -> Vec<u8>,
}

const JOBS: [Job; 6] = [
    Job { name: "cp", before: "", command: "cp source $AT/out/file", source: large },
    Job { name: "durable cp", before: "", command: "cp source $AT/out/file --durable", source: large },
    Job {
        name: "resumed overwrite",
        before: "$0 write $AT/out/file -- echo old
            $0 write $AT/out/file --overwrite -- sh -c 'head -c 9 source; exit 1' || true",
        command: "write $AT/out/file --overwrite --resume-at $AT_OFFSET -- tail -c +$((AT_OFFSET + 1)) source",
        source: small,
    },
    Job { name: "sink", before: "", command: "sink source $AT/out --roll-size 300", source: small },
    Job {
        name: "resumed sink",
        before: "$0 sink - $AT/out --resume-at 0 --ack --checkpoint-every 10ms < <(head -n 3 source; exec sleep 9 2>&-) >acks & sink=$!
            until grep -qv '^0$' acks; do sleep .05; done; kill $sink; wait $sink || true",
        command: "sink - $AT/out --resume-at 0 --checkpoint-every 1h <source",
        source: small,
    },
    Job {
        name: "rotated sink",
        before: "head -n 3 source >log; $0 sink log $AT/out
            sed -n 4,6p source >>log; mv log log.1; sed -n 7,9p source >log; $0 sink log $AT/out
            sed -n 10,12p source >>log; gzip <log.1 >log.3.gz; gzip <log >log.2.gz
            sed -n 13,15p source >next; mv next log.1; sed -n '16,$p' source >next; mv next log",
        command: "sink log $AT/out --roll-size 100",
        source: small,
    },
];

fn small() -> Vec<u8> {
    lines(0..20)
}

fn large() -> Vec<u8> {
    data::bytes(1, 9 * MIB)
}

fn released() -> String {
    std::env::var("ONCEWARD_RELEASED").expect("run tests/upgrade")
}

fn bash(site: &Site, script: &str, binary: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut bash = site.command("bash", &["-c", script]);
    bash.arg(binary).env("AT", site.url("").trim_end_matches('/'));
    bash
}

impl Job {
    fn prepare(&self, site: &Site) {
        site.source("source", &(self.source)());
        bash(site, self.before, released()).run().exits(0);
    }

    fn start(&self, site: &Site, wrapper: &str, binary: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = bash(site, &format!("exec {wrapper} $0 {}", self.command), binary);
        command.env("AT_OFFSET", site.durable("out/file").to_string());
        command
    }

    fn finish(&self, site: &Site, step: &str) {
        let name = self.name;
        assert_eq!(site.once.verify(&Query::new("")).unwrap().findings, [], "{name}, {step}");
        let ran = self.start(site, "", site.binary()).run();
        assert!(ran.status.success(), "{name}, {step}: {}", ran.stderr);
        assert!(site.contents().concat() == (self.source)(), "{name}, {step}");
    }
}

#[test]
fn on_a_disk() {
    for job in &JOBS {
        let mut stops = 0;
        for call in ["fsync", "fdatasync", "linkat", "rename", "renameat2", "unlink", "rmdir"] {
            for when in 1.. {
                let site = Site::component();
                job.prepare(&site);
                let strace =
                    format!("strace -f -o /dev/null --inject={call}:signal=KILL:when={when}");
                if job.start(&site, &strace, released()).run().status.success() {
                    break;
                }
                job.finish(&site, &format!("{call} {when}"));
                stops += 1;
            }
        }
        println!("{} on a disk: {stops} stops", job.name);
        assert!(stops > 10);
    }
}

#[test]
fn the_release_refuses_a_migrated_sink() {
    let (site, job) = (&Site::component(), &JOBS[5]);
    job.prepare(site);
    job.finish(site, "after the release");
    let refused = job.start(site, "", released()).run();
    assert!(!refused.status.success());
    refused.says("later");
    job.finish(site, "after the refusal");
}

#[test]
fn on_minio() {
    for job in &JOBS {
        for writes in 0.. {
            let site = Site::minio();
            job.prepare(&site);
            let mut command = job.start(&site, "", released());
            let mut left = writes;
            site.proxy().set(move |request| match (&*request.method, left) {
                ("GET" | "HEAD", _) => Action::Pass,
                (_, 0) => Action::Hold,
                _ => {
                    left -= 1;
                    Action::Pass
                }
            });
            let mut run = command.start();
            wait_until("it is held", || {
                site.proxy().held() > 0 || run.try_wait().unwrap().is_some()
            });
            if cli::kill(run).status.success() {
                println!("{} on MinIO: {writes} stops", job.name);
                assert!(writes > 5);
                break;
            }
            site.proxy().heal();
            job.finish(&site, &format!("after {writes} writes"));
        }
    }
}
