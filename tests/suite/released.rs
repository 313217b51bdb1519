//! A program that follows a release's user docs keeps working. `tests/released` has those programs; the
//! Rust ones run as doctests, and the others with their packages' tests.

use onceward_tests::cli::{self, Run};
use onceward_tests::parts::lines;
use onceward_tests::site::Site;
use std::collections::BTreeMap;
use std::io::Read;

/// The programs that no longer run, each with the step that the changelog gives.
const UPGRADES: [(&str, &str); 1] = [(
    "echo 'offset=42' | onceward checkpoint save /var/lib/job",
    "onceward checkpoint save /var/lib/job --state 'offset=42'",
)];

/// What the commands call beside onceward.
const OTHERS: &str = r#"set -o pipefail
printf '#!/bin/sh\necho dump of $1\n' >pg_dump; chmod +x pg_dump; PATH=$PWD:$PATH
curl() { cat source.img; }
producer() { tail -c +$(($2 + 1)) app.log; }
"#;

fn read(name: &str) -> String {
    std::fs::read_to_string(cli::repository().join(name)).unwrap()
}

fn shell(site: &Site, line: &str) -> std::process::Command {
    let local = |name: &str| site.scratch(name).display().to_string();
    let line = (line.replace("s3://", &site.url("")).replace("4GiB", "5"))
        .replace("/mnt/", &local("mnt/"))
        .replace("/data/", &local("data/"))
        .replace("/var/lib", &local("lib"));
    let exec = if line.contains("--follow") { "exec " } else { "" };
    let mut bash = site.command("bash", &["-c", &format!("{OTHERS}{exec}{line}")]);
    bash.env("PATH", format!("{}:/usr/bin:/bin", site.binary().parent().unwrap().display()));
    bash
}

#[test]
fn its_commands_run() {
    let site = Site::minio();
    for name in ["disk.img", "source.img", "photos/a.jpg"] {
        site.source(name, b"bytes");
    }
    site.source("app.log", &lines(0..10));
    site.source("spool/1.csv", b"id\n1\n");
    site.source("events.jsonl", b"{\"ts\": \"2030-01-31T10:00:00Z\", \"level\": \"info\"}\n");
    for line in read("tests/released/ec7cf22/commands.txt").lines() {
        let mut line = line.to_owned();
        if let Some((old, new)) = UPGRADES.iter().find(|(old, _)| line.starts_with(old)) {
            shell(&site, &line).run().exits(2).says("--state TEXT");
            assert!(read("CHANGELOG.md").contains(new));
            line = line.replace(old, new);
        }
        let mut command = shell(&site, &line).start();
        if line.contains("--follow") {
            command.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
            cli::signal(&command, rustix::process::Signal::TERM);
        }
        let ran = cli::finish(command);
        assert!(ran.status.success(), "{line}: {}", ran.stderr);
    }
    shell(&site, "onceward checkpoint load /var/lib/job2").run().exits(0).says("offset=42");
    assert_eq!(std::fs::read(site.scratch("db.sql")).unwrap(), b"dump of shop\n");
    site.assert_holds("backups/photos/a.jpg", b"bytes");
}

/// Other tests run the examples. Before one is changed, its released form moves to `tests/released`.
#[test]
fn its_examples_are_the_ones_that_are_run() {
    let sums = ["--check", "--quiet", "tests/released/ec7cf22/examples.sha256"];
    Site::native().command("sha256sum", &sums).current_dir(cli::repository()).run().exits(0);
}

/// The lines of each interface, without comments.
fn interfaces(wit: &str) -> BTreeMap<&str, Vec<&str>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    let mut name = "";
    for line in wit.lines().filter(|line| !line.is_empty() && !line.trim().starts_with("///")) {
        name = line.strip_prefix("interface ").or(line.strip_prefix("world ")).unwrap_or(name);
        all.entry(name).or_default().push(line);
    }
    all
}

#[test]
fn its_hosts_find_every_export_and_serve_only_the_imports_that_the_changelog_adds() {
    let (released, current) =
        (read("tests/released/ec7cf22/onceward.wit"), read("wit/onceward.wit"));
    let (released, current) = (interfaces(&released), interfaces(&current));
    let mut new = current["storage {"].clone();
    new.retain(|line| !released["storage {"].contains(line));
    let added: Vec<_> =
        new.iter().filter_map(|line| Some(line.trim().split_once(": func")?.0)).collect();
    assert_eq!(added, ["answer", "at-once", "start"]);
    assert!(!new.iter().any(|line| line.trim().starts_with("resource")));
    for (name, lines) in released {
        let mut rest = current[name].iter();
        for line in lines {
            assert!(rest.any(|kept| *kept == line), "{name} has lost: {line}");
        }
    }
}
