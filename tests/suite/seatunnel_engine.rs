//! The storage in SeaTunnel's real engine, and `verify` on the files of its own storages.

use onceward_tests::seatunnel::{JOB, Node, await_commits, committed};
use onceward_tests::site::Site;
use onceward_tests::verdicts::{Verdict, text};
use onceward_tests::volume::Mount;
use onceward_tests::wait_until;

fn start_job(node: &Node, restores: bool) {
    let answer = node.submit(restores);
    assert!(answer.get("jobId").is_some(), "{answer}");
}

/// Runs the job on one of SeaTunnel's own storages, and kills it.
fn leave_ser_files(site: &Site, storage: &str) {
    let node = Node::start(site, storage, None);
    start_job(&node, false);
    await_commits(site, 3);
    // Or the kill could tear a file, which another test does on purpose.
    node.signal(rustix::process::Signal::STOP);
    while Verdict::of(site, "checkpoints").exit != 0 {
        node.signal(rustix::process::Signal::CONT);
        await_commits(site, 1);
        node.signal(rustix::process::Signal::STOP);
    }
}

fn finish(site: &Site, node: &Node) {
    let before = committed(site);
    await_commits(site, 2);
    site.source("stop", b"");
    wait_until("the job finishes", || node.job_status() == "FINISHED");
    assert!(committed(site) > before);
    wait_until("the job's checkpoints are deleted", || site.names().is_empty());
}

fn kill_the_master(site: &Site, master: Node) -> Node {
    let successor = Node::start(site, "onceward", Some(&master));
    await_commits(site, 8);
    drop(master);
    await_commits(site, 3);
    successor
}

#[test]
fn a_job_switches_over_and_survives_a_killed_master_and_a_full_disk() {
    let site = Site::component();
    let disk = Mount::tmpfs(&site.path("checkpoints"), "1m");
    leave_ser_files(&site, "localfile");
    assert!(Verdict::of(&site, "checkpoints").outlooks().contains(&"restores"));

    let master = Node::start(&site, "onceward", None);
    start_job(&master, true);
    let master = kill_the_master(&site, master);

    // The job frees blocks as it deletes old checkpoints, so they are taken again until it fails.
    let ballast = disk.path().join("ballast");
    let mut file = std::fs::File::create(&ballast).unwrap();
    wait_until("a checkpoint fails", || {
        while std::io::Write::write_all(&mut file, &[0; 4096]).is_ok() {}
        master.log().contains("its last checkpoint is whole")
    });
    Verdict::of(&site, "checkpoints").assert_clean();
    drop(file);
    std::fs::remove_file(ballast).unwrap();

    finish(&site, &master);
    assert!(!disk.path().join(JOB).exists());
}

#[test]
#[ignore = "slow: docs/testing.md has its command"]
fn a_job_on_s3_survives_a_killed_master() {
    let site = Site::minio();
    let master = Node::start(&site, "onceward", None);
    start_job(&master, false);
    let master = kill_the_master(&site, master);
    Verdict::of(&site, "checkpoints").assert_clean();
    finish(&site, &master);
}

#[test]
#[ignore = "slow: docs/testing.md has its command"]
fn a_torn_file_fails_a_restore_as_foreseen_and_never_starts_the_job_from_nothing() {
    let site = Site::component();
    leave_ser_files(&site, "hdfs");
    site.names_ending(".crc").iter().for_each(|name| site.remove(name));
    let newest = site.names_ending(".ser").pop().unwrap();
    let whole = site.read(&newest).unwrap();
    let before = committed(&site);

    for (storage, length) in [("hdfs", 0), ("localfile", whole.len() / 2), ("onceward", 0)] {
        site.write(&newest, &whole[..length]);
        let verdict = Verdict::of(&site, "checkpoints");
        let words = match storage {
            "onceward" => &newest,
            _ => text(&verdict.only_finding()["impact"]["engine_says"]),
        };
        let node = Node::start(&site, storage, None);
        let answer = node.submit(true).to_string();
        wait_until(words, || answer.contains(words) || node.log().contains(words));
        assert_ne!(node.job_status(), "RUNNING");
        assert_eq!(committed(&site), before);
    }

    site.write(&newest, &whole);
    let node = Node::start(&site, "onceward", None);
    start_job(&node, true);
    finish(&site, &node);
}
