//! `verify` and `status --check` on sinks.

use crate::sink_command::append;
use onceward_tests::cli::Run;
use onceward_tests::operator::{follow_for, stop};
use onceward_tests::parts::lines;
use onceward_tests::site::Site;
use onceward_tests::{on_sites, wait_until};
use serde_json::json;

on_sites!([component, minio]:
    bytes_and_findings_count_once_however_many_checkpoints_have_them,
    a_state_and_its_output_are_checked_together,
    the_check_fails_for_a_wrong_path_a_finding_and_a_stale_sink,
);

fn bytes_and_findings_count_once_however_many_checkpoints_have_them(site: &Site) {
    for start in [0, 10, 20] {
        append(site.scratch("app.log").to_str().unwrap(), &lines(start..start + 10));
        follow_for(site, site.sink("app.log", ""), 10);
    }
    let verify = || site.cli(&["verify", &site.url("out"), "--json"]).run();
    let report = verify().exits(0).json();
    assert_eq!(report["stores"][0]["checkpoints"].as_array().unwrap().len(), 3);
    assert_eq!([&report["sound_bytes"], &report["streams_checked"]], [lines(0..30).len(), 1]);
    site.flip(&site.staged()[0]);
    assert_eq!(verify().exits(5).json()["findings"].as_array().unwrap().len(), 1);
}

fn a_state_and_its_output_are_checked_together(site: &Site) {
    site.source("app.log", &lines(0..10));
    follow_for(site, site.sink("app.log", "--state state"), 10);
    let out = site.url("out");
    let verify = |arguments: &[&str]| site.cli(&["verify"]).args(arguments).run();
    verify(&[&out]).exits(0).says("keeps its state elsewhere");
    verify(&["state"]).exits(0).says("This sink's files are elsewhere");
    verify(&[&out, "--state", "stale"]).exits(2).says("stale");
    site.write("typo/file", b"not ours");
    verify(&[&site.url("typo"), "--state", "state"])
        .exits(2)
        .says("the sink with that state writes to");
    site.cli(&["status", &site.url("typo"), "--state", "state", "--check"]).run().exits(2);
    site.cli(&["status", "state", "--check"]).run().exits(2).says("give its directory");
    // A neighbour that keeps its state beside its files has not lost it.
    site.source("beside.log", b"line\n");
    site.cli(&["sink", "beside.log", "shared"]).run().exits(0);
    site.cli(&["sink", "beside.log", "shared", "--name=web", "--state=kept"]).run().exits(0);
    site.cli(&["repair", "shared", "--state=kept"]).run().exits(0);

    let report = verify(&[&out, "--state", "state", "--json"]).exits(0).json();
    assert_eq!([&report["sound_bytes"], &report["streams_unchecked"]], [lines(0..10).len(), 0]);
    assert_eq!(report["stateless"], json!([]));
    site.flip(&site.staged()[0]);
    site.cli(&["status", &out, "--state", "state", "--check"]).run().exits(5);
    site.paste(&verify(&[&out, "--state", "state"]).exits(5).offers()[0]).exits(0);
    site.assert_shipped(&lines(0..10));
    verify(&[&out, "--state", "state"]).exits(0);
}

#[test]
fn a_sink_that_has_lost_its_state_is_told_the_way_out() {
    let site = Site::component();
    site.source("app.log", &lines(0..10));
    site.sink("app.log", "--name web").run().exits(0);
    std::fs::remove_dir_all(site.path("out/.onceward-sink-web")).unwrap();
    let told = site.paste("onceward verify store/out").says(r#"the sink "web", and not its state"#);
    site.paste(&site.paste(&told.offers()[0]).exits(5).offers()[0]).exits(0);
    site.sink("app.log", "--name web").run().exits(0);
    assert_eq!(site.contents(), [lines(0..10), lines(0..10)]);
}

fn the_check_fails_for_a_wrong_path_a_finding_and_a_stale_sink(site: &Site) {
    let check = |name: &str, limit: &str| {
        site.cli(&["status", &site.url(name), "--check", "--stale-after", limit, "--json"]).run()
    };
    site.write("other/file", b"not ours");
    check("out", "1h").exits(2);
    check("other", "1h").exits(2);

    let source = site.source("app.log", b"whole\nhalf a li");
    site.sink(&source, "").run().exits(0);
    assert_eq!(check("out", "0s").exits(0).json()["ok"], true);
    append(&source, b"ne\n");
    check("out", "1h").exits(0);
    let report = check("out", "0s").exits(3).json();
    assert_eq!([&report["ok"], &report["sinks"][0]["lag_bytes"]], [&json!(false), &json!(12)]);

    // One that runs is not stale in the moment that it wakes.
    let sink = site.sink(&source, "--follow --checkpoint-every 2s").start();
    wait_until("it is durable", || crate::sink_command::durable(site) == 18);
    append(&source, b"more\n");
    check("out", "0s").exits(0);
    stop(sink);

    site.flip(&site.staged()[0]);
    let report = check("out", "1h").exits(5).json();
    site.paste(report["findings"][0]["commands"][0].as_str().unwrap()).exits(0);
    check("out", "1h").exits(0);
}

#[test]
fn a_follower_that_has_missed_its_heartbeats_is_stale_with_nothing_to_ship() {
    let site = Site::component();
    site.source("app.log", b"line\n");
    follow_for(&site, site.sink("app.log", ""), 1);
    site.paste("onceward status store/out --check")
        .exits(0)
        .says("ok; findings: 0; stale sinks: 0 of 1");
    site.paste("touch -d '-16 min' store/out/.onceward-sink/manifests/*").exits(0);
    site.paste("onceward status store/out --check").exits(3).says("16m old, and it follows files");
}

#[test]
fn a_sink_that_has_stopped_at_a_gap_is_stale() {
    let site = Site::component();
    site.source("app.log", &lines(0..100));
    site.sink("app.log", "").run().exits(0);
    site.source("app.log", &lines(500..600));
    site.sink("app.log", "--on-gap stop").env("ONCEWARD_ACCEPT_GAP", "true").run().exits(5);
    site.paste("onceward status store/out --check --stale-after 0s").exits(3);
}

#[test]
fn the_status_of_hundreds_of_sources_stays_short() {
    let site = Site::component();
    (0..500).for_each(|number| drop(site.source(&format!("logs/{number}.log"), b"line\n")));
    site.sink("logs/*.log", "").run().exits(0);
    let size = |flags: &str| {
        let text = String::from_utf8(
            site.paste(&format!("onceward status store/out {flags}")).exits(0).stdout,
        )
        .unwrap();
        (text.lines().count(), text.lines().map(str::len).max().unwrap())
    };
    assert!(size("").0 < 30 && size("--check --json").0 < 20);
    let (lines, longest) = size("--json");
    assert!((500..600).contains(&lines) && longest < 500, "{lines} lines, of up to {longest}");
}
