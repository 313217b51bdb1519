//! No false comfort from `verify`, and no remedy that harms.

use onceward::report::Query;
use onceward::sink::SinkOptions;
use onceward_tests::cli::{Ran, Run};
use onceward_tests::on_sites;
use onceward_tests::parts::part;
use onceward_tests::site::Site;

on_sites!([component, minio]:
    a_taken_name_of_an_open_file_is_a_finding,
    the_offered_command_gives_up_only_the_damaged_stream,
    a_rollback_keeps_an_open_file_whose_name_a_stranger_has,
);

/// The command that a run offers, as a script whose `$0` is the program.
fn offered(stopped: &Ran) -> String {
    let offer = stopped.stderr.lines().find_map(|line| line.split_once("run: onceward "));
    format!("\"$0\" {}", offer.unwrap().1)
}

fn leave_open(site: &Site, checkpoints: u8) {
    let (mut sink, _) = site.once.sink("out", &SinkOptions::new()).unwrap();
    sink.write(b"a record\n").unwrap();
    (0..checkpoints).for_each(|position| drop(sink.checkpoint(&[position]).unwrap()));
}

fn a_taken_name_of_an_open_file_is_a_finding(site: &Site) {
    leave_open(site, 1);
    site.write(&part(1), b"a stranger's bytes");
    // From the sink's own root, from below it, and from above it.
    let codes = || {
        let above = if site.is_disk() { site.url("..") } else { site.url("") };
        [site.url(""), site.url("out"), above].map(|location| {
            let report = site.cli(&["verify", &location, "--json"]).run().exits(5).json();
            assert_eq!(report["stores"][0]["blocked"], true);
            let findings = report["findings"].as_array().unwrap().iter();
            findings.map(|it| it["code"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
        })
    };
    assert_eq!(codes(), ["target-differs"; 3]);
    site.remove(&site.staged()[0]);
    assert_eq!(codes(), ["missing target-differs"; 3]);
    assert!(!site.once.verify(&Query::new("")).unwrap().stores[0].resumable);
}

fn a_rollback_keeps_an_open_file_whose_name_a_stranger_has(site: &Site) {
    leave_open(site, 2);
    site.write(&part(1), b"a stranger's bytes");
    let state = site.once.checkpoints("out/.onceward-sink");
    state.roll_back(&state.plan_rollback(None).unwrap()).unwrap();
    let (sink, _) = site.once.sink("out", &SinkOptions::new()).unwrap();
    site.remove(&part(1));
    sink.finish(b"end").unwrap();
    site.assert_shipped(b"a record\n");
}

fn the_offered_command_gives_up_only_the_damaged_stream(site: &Site) {
    let write = |more: &[&str]| site.cli(&["write", &site.url("a file")]).args(more).run();
    write(&["--", "sh", "-c", "printf damaged; exit 1"]).exits(2);
    let record = site.names_ending(".resume").pop().unwrap();
    write(&["--", "sh", "-c", "printf sound; exit 1"]).exits(2);
    site.edit(&record, |bytes| bytes[20] ^= 1);

    let gc = offered(&write(&["--resume-at", "5", "--", "true"]).exits(5));
    site.command("bash", &["-c", &gc]).arg(site.binary()).run().exits(0);
    site.command("bash", &["-c", &gc])
        .arg(site.binary())
        .run()
        .exits(2)
        .says("no unfinished stream");
    write(&["--resume-at", "5", "--", "true"]).exits(0);
    site.assert_holds("a file", b"sound");
}

#[test]
fn the_offered_command_finds_a_stream_that_is_staged_elsewhere() {
    let site = Site::component();
    let write = |more: &[&str]| {
        site.cli(&["write", &site.url("file"), "--staging", &site.url("else where")])
            .args(more)
            .run()
    };
    write(&["--", "sh", "-c", "printf damaged; exit 1"]).exits(2);
    site.edit(&site.staged()[0], |bytes| bytes[0] ^= 1);
    let gc = offered(&write(&["--resume-at", "7", "--", "true"]).exits(5));
    site.command("bash", &["-c", &gc]).arg(site.binary()).run().exits(0);
    site.assert_only(&[]);
}
