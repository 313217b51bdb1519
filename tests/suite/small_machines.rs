//! Limits on address space, threads and disk space.

use onceward::Code;
use onceward::checkpoint::JobOptions;
use onceward_tests::cli::{self, Run};
use onceward_tests::data::{self, MIB};
use onceward_tests::site::Site;
use onceward_tests::volume::Mount;
use onceward_tests::{fails, on_sites, wait_until};
use std::process::Command;

on_sites!([component, minio]: two_gibibytes_of_address_space_are_enough);

/// Forty small files, and one that is read ahead and checked by two threads.
fn make_tree(site: &Site) -> Vec<u8> {
    let large = data::bytes(1, 20 * MIB);
    site.source("tree/large", &large);
    for number in 0..40 {
        site.source(&format!("tree/{number}"), b"small");
    }
    large
}

fn two_gibibytes_of_address_space_are_enough(site: &Site) {
    let large = make_tree(site);
    let mut limited = site.command("prlimit", &["--as=2147483648"]);
    limited.arg(site.binary()).args(["cp", "-r", "tree", &site.url("copy")]);
    limited.run().exits(0).says("41 published");
    site.assert_holds("copy/large", &large);
}

#[test]
fn no_handler_is_set_for_the_signals_of_a_trap() {
    let site = Site::component();
    let child = site.cli(&["write", "store/file", "--", "sleep", "20"]).start();
    wait_until("the component runs", || !site.staged().is_empty());
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    cli::signal(&child, rustix::process::Signal::TERM);
    cli::finish(child);

    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:\t")).unwrap();
    // SIGSEGV and SIGBUS are caught by every Rust program, to report a stack overflow.
    let illegal_and_arithmetic = 1 << (4 - 1) | 1 << (8 - 1);
    assert_eq!(u64::from_str_radix(caught, 16).unwrap() & illegal_and_arithmetic, 0);
}

/// The command, where no thread can be started. A real limit would not bind root.
fn without_threads(site: &Site, arguments: &[&str]) -> Command {
    let refusal = "--inject=clone,clone3:error=EAGAIN";
    let mut strace = site.command("strace", &["-o", "/dev/null", "--trace=clone,clone3", refusal]);
    strace.arg(site.binary()).args(arguments);
    strace
}

#[test]
fn a_local_copy_needs_no_thread() {
    let site = Site::component();
    let large = make_tree(&site);
    without_threads(&site, &["cp", "-r", "tree", "store/copy"]).run().exits(0).says("41 published");
    site.assert_holds("copy/large", &large);
}

#[test]
fn s3_is_refused_without_threads() {
    let site = Site::minio();
    let source = site.source("source", b"bytes");
    let ran = without_threads(&site, &["cp", &source, &site.url("file")]).run().exits(4);
    assert!(!ran.says("thread").stderr.contains("panicked"));
}

#[test]
fn a_save_that_fills_the_disk_leaves_room_to_delete() {
    let site = Site::component();
    let _disk = Mount::tmpfs(&site.path(""), "20m");
    let state = site.source("state", &data::bytes(1, 6 * MIB));
    let save = || site.cli(&["checkpoint", "save", "store/job", &state]).run();
    for _ in 0..3 {
        save().exits(0);
    }
    save().exits(4).says("No space");
    assert_eq!(site.names_ending(".blob").len(), 3);

    site.cli(&["checkpoint", "savepoint", "store/job", "store/savepoint"]).run().exits(4);
    assert_eq!(site.names_ending(".blob").len(), 3);
    site.cli(&["checkpoint", "delete", "store/job", "--id", "1-1"]).run().exits(0);
    save().exits(0);
}

#[test]
fn a_save_whose_source_fails_keeps_no_blob() {
    let site = Site::component();
    let producer = ["--", "sh", "-c", "head -c 1M /dev/zero; exit 1"];
    site.cli(&["checkpoint", "save", "store/job"]).args(producer).run().exits(2);
    assert_eq!(site.names_ending(".blob"), [""; 0]);
}

#[test]
fn saves_that_fail_again_and_again_leave_room_too() {
    let site = Site::component();
    let _disk = Mount::tmpfs(&site.path(""), "256k");
    let store = site.once.checkpoints("job");
    let save = |size| {
        let (job, _) = store.take_over(&JobOptions::new())?;
        let mut draft = job.begin()?;
        draft.add_blob("blob", &*data::bytes(1, size))?;
        draft.append(&[0; 30_000])?;
        draft.save()
    };
    let first = save(150_000).unwrap().id;

    // The first find no room for their manifests, and each takeover leaves a marker.
    for _ in 0..30 {
        fails(save(50_000), Code::NoSpace);
        assert_eq!(site.names_ending(".blob").len(), 1);
    }
    store.delete(first).unwrap();
    save(50_000).unwrap();
}
