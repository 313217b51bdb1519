//! The order of system calls that durability rests on, as `strace` sees it.

use onceward_tests::cli::Run;
use onceward_tests::data::{self, MIB};
use onceward_tests::on_sites;
use onceward_tests::site::Site;

on_sites!([component, native]:
    data_is_synced_then_renamed_then_the_directory_synced,
    an_assembled_file_is_synced_before_its_rename,
    a_record_follows_the_sync_of_what_it_covers,
    without_renameat2_a_link_publishes,
    a_failed_fsync_ends_the_command,
    a_grown_source_is_copied_after_a_cleanup_that_failed,
);

fn trace(site: &Site, inject: &[&str], arguments: &[&str], exit: i32) -> Vec<String> {
    let calls = "trace=write,copy_file_range,fsync,fdatasync,rename,renameat,renameat2,link,linkat,unlink,unlinkat";
    let mut strace = site.command("strace", &["-f", "-y", "-s", "0", "-o", "trace", "-e", calls]);
    strace.args(inject).arg(site.binary()).args(arguments).run().exits(exit);
    whole_calls(&std::fs::read_to_string(site.scratch("trace")).unwrap())
}

/// `strace` prints a call in two halves if another thread does something meanwhile.
fn whole_calls(trace: &str) -> Vec<String> {
    let mut calls: Vec<String> = Vec::new();
    for line in trace.lines() {
        let Some((_, rest)) = line.split_once(" resumed>") else {
            calls.push(line.trim_end_matches(" <unfinished ...>").into());
            continue;
        };
        let is_same_thread = |call: &&mut String| call.split(' ').next() == line.split(' ').next();
        calls.iter_mut().rfind(is_same_thread).unwrap().push_str(rest);
    }
    calls
}

#[test]
fn the_halves_of_a_call_are_joined() {
    let trace = "7 fsync(4 <unfinished ...>\n8 fsync(5) = 0\n7 <... fsync resumed>) = -1 EIO\n";
    assert_eq!(whole_calls(trace), ["7 fsync(4) = -1 EIO", "8 fsync(5) = 0"]);
}

/// Where the last successful call with all these words is.
#[track_caller]
fn last(calls: &[String], words: &[&str]) -> usize {
    let found = calls
        .iter()
        .rposition(|call| words.iter().all(|word| call.contains(word)) && !call.contains("= -1"));
    found.unwrap_or_else(|| panic!("no call with {words:?} in {calls:#?}"))
}

/// `fill` writes to the file that ends in `staged`, and the one that ends in `carrier` is renamed.
fn assert_published_in_order(site: &Site, calls: &[String], [fill, staged, carrier]: [&str; 3]) {
    let renamed = last(calls, &["renameat2(", carrier, "/file\"", "RENAME_NOREPLACE"]);
    let order = [
        last(calls, &[fill, staged]),
        last(calls, &["fdatasync(", staged]),
        last(&calls[..renamed], &["fsync(", ".onceward>"]),
        renamed,
        last(calls, &["fsync(", &format!("{}>", site.url("").trim_end_matches('/'))]),
        last(calls, &["unlink", ".sealed"]),
    ];
    assert!(order.is_sorted(), "{order:?} in {calls:#?}");
}

fn data_is_synced_then_renamed_then_the_directory_synced(site: &Site) {
    let calls = trace(
        site,
        &[],
        &["cp", &site.source("source", &data::bytes(1, MIB)), &site.url("file")],
        0,
    );
    assert_published_in_order(site, &calls, ["write(", ".segment", ".segment"]);
}

fn an_assembled_file_is_synced_before_its_rename(site: &Site) {
    site.cli(&["write", &site.url("file"), "--expect-size", "99"]).feed(b"bytes").exits(2);
    let calls = trace(site, &[], &["write", &site.url("file"), "--resume-at", "5"], 0);
    assert_published_in_order(site, &calls, ["copy_file_range(", ".scratch", ".copy"]);
    let is_segment_deleted = |call: &String| call.contains("unlink") && call.contains(".segment");
    let first_deleted = calls.iter().position(is_segment_deleted).unwrap();
    let directory = format!("{}>", site.url("").trim_end_matches('/'));
    assert!(last(&calls, &["fsync(", &directory]) < first_deleted);
}

fn a_record_follows_the_sync_of_what_it_covers(site: &Site) {
    let calls = trace(
        site,
        &[],
        &["write", &site.url("file"), "--expect-size", "99", "--", "printf", "bytes"],
        2,
    );
    let (synced, recorded) =
        (last(&calls, &["fdatasync(", ".segment"]), last(&calls, &["link", "5.resume"]));
    last(&calls[synced..recorded], &["fsync(", ".onceward>"]);
    last(&calls[synced..recorded], &["fsync(", "store>"]);
    last(&calls[recorded..], &["fsync(", ".onceward>"]);
}

fn without_renameat2_a_link_publishes(site: &Site) {
    // The first link is that of an unnamed file, so a record takes its fallback too.
    let inject = ["-e", "inject=renameat2:error=EINVAL", "-e", "inject=linkat:error=EPERM:when=1"];
    let calls =
        trace(site, &inject, &["cp", &site.source("source", b"bytes"), &site.url("file")], 0);
    last(&calls, &["link", ".tmp", ".resume"]);
    assert!(last(&calls, &["link", ".segment", "/file\""]) < last(&calls, &["fsync(", "store>"]));
    site.assert_holds("file", b"bytes");
    site.assert_only(&["file"]);
}

fn a_failed_fsync_ends_the_command(site: &Site) {
    let source = site.source("source", &data::bytes(1, 3 * MIB));
    let cp = ["cp", &source, &site.url("file"), "--persist-every", "1MiB"];
    let calls = trace(site, &["-e", "inject=fdatasync:error=EIO:when=4"], &cp, 4);
    let syncs: Vec<_> = calls
        .iter()
        .filter(|call| call.contains("fdatasync(") && call.contains(".segment"))
        .collect();
    assert!(syncs.len() == 2 && syncs[1].contains("EIO"), "{syncs:#?}");
    site.cli(&cp).run().exits(0).says("(1048576 bytes)");
    site.assert_holds("file", &data::bytes(1, 3 * MIB));
}

fn a_grown_source_is_copied_after_a_cleanup_that_failed(site: &Site) {
    let cp = ["cp", "source", &site.url("file"), "--overwrite"];
    site.source("source", b"first");
    trace(site, &["-e", "inject=unlink,unlinkat:error=EIO"], &cp, 0);
    site.source("source", b"first, and more");
    site.cli(&cp).run().exits(0);
    site.assert_holds("file", b"first, and more");
    site.assert_only(&["file"]);
}
