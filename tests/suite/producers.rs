//! A dead producer publishes nothing.

use onceward::Code;
use onceward::sink::SinkOptions;
use onceward_tests::cli::{Ran, Run};
use onceward_tests::site::Site;
use onceward_tests::{fails, on_sites};

on_sites!([component, minio]:
    a_bare_pipe_replaces_no_file,
    a_bare_pipe_makes_a_new_file_unless_that_is_empty,
    a_bare_pipe_becomes_no_checkpoint,
    a_command_does_not_pass_a_bare_pipe_on,
);

/// Runs a line in bash, where `$AT` is the site.
fn bash(site: &Site, line: &str) -> Ran {
    let path = format!("{}:/usr/bin:/bin", site.binary().parent().unwrap().display());
    let at = site.url("");
    site.command("bash", &["-c", line]).env("PATH", path).env("AT", at.trim_end_matches('/')).run()
}

/// The first command that a refusal offers.
fn offered(ran: &Ran) -> &str {
    ran.stderr.split('`').nth(1).unwrap()
}

fn a_bare_pipe_replaces_no_file(site: &Site) {
    site.write("it's here", b"good");
    let write = r#"onceward write "$AT/it's here" --overwrite"#;
    bash(site, &format!("false | {write}")).exits(2).says("bare-pipe");
    let unread = bash(site, &format!("echo half | {{ {write}; cat; }}")).says("half\n");
    site.assert_holds("it's here", b"good");
    site.assert_only(&["it's here"]);

    site.source("file", b"redirected");
    for (line, bytes) in [
        (offered(&unread).replace("COMMAND", "printf command"), "command"),
        (format!("printf sized | {write} --expect-size 5"), "sized"),
        (format!("{write} <file"), "redirected"),
        (format!("printf vouched | {write} --trust-pipe"), "vouched"),
    ] {
        bash(site, &line).exits(0);
        site.assert_holds("it's here", bytes.as_bytes());
    }

    // The stream that is resumed may overwrite, though this run does not ask to.
    bash(site, &format!("{write} -- sh -c 'printf half; exit 1'")).exits(2);
    bash(site, r#"false | onceward write "$AT/it's here" --resume-at 4"#)
        .exits(2)
        .says("bare-pipe");
    site.assert_holds("it's here", b"vouched");
}

fn a_bare_pipe_makes_a_new_file_unless_that_is_empty(site: &Site) {
    bash(site, "false | onceward write $AT/file").exits(2).says("--trust-pipe");
    site.assert_only(&[]);
    bash(site, "printf new | onceward write $AT/file --overwrite").exits(0);
    bash(site, "true | onceward write $AT/empty --trust-pipe").exits(0);
    site.assert_holds("file", b"new");
    site.assert_holds("empty", b"");
}

fn a_bare_pipe_becomes_no_checkpoint(site: &Site) {
    let save = "onceward checkpoint save $AT/job";
    let latest = || bash(site, "onceward checkpoint load $AT/job").exits(0).stdout;
    bash(site, &format!("{save} --state whole")).exits(0);
    let names = site.names();
    let refusals = [
        format!("echo half | {save}"),
        format!("echo half | {save} -"),
        format!("{save} <(echo half)"),
    ]
    .map(|line| bash(site, &line).exits(2).says("bare-pipe"));
    bash(site, &format!("{save} --state x --blob b=<(echo half)")).exits(2).says("bare-pipe");
    bash(site, &format!("{save} -- no-such-program")).exits(2);
    assert_eq!(site.names(), names, "a refusal fences nobody");
    bash(site, &format!("{save} -- sh -c 'printf half; exit 1'")).exits(2).says("input-failed");
    bash(site, &format!("printf half | {save} --expect-size 5")).exits(2).says("input-failed");
    assert_eq!(latest(), b"whole");

    site.source("file", b"redirected");
    let offers = refusals.iter().map(|ran| (offered(ran).replace("COMMAND", "printf run"), "run"));
    for (line, state) in offers.chain([
        (format!("printf sized | {save} --expect-size 5"), "sized"),
        (format!("{save} <file"), "redirected"),
        (format!("printf vouched | {save} --trust-pipe --blob b=<(echo blob)"), "vouched"),
    ]) {
        bash(site, &line).exits(0);
        assert_eq!(latest(), state.as_bytes());
    }
}

fn a_command_does_not_pass_a_bare_pipe_on(site: &Site) {
    let write = "onceward write $AT/file --overwrite";
    let save = "onceward checkpoint save $AT/job";
    let stored = || bash(site, "onceward checkpoint load $AT/job").exits(0).stdout;
    for command in [write, save] {
        bash(site, &format!("{command} -- printf good")).exits(0);
        for (producer, filter) in [
            ("false", "cat"),
            ("false", "gzip"),
            ("false", "sh -c 'cat; true'"),
            ("printf half", "sh -c 'printf start; cat; true'"),
        ] {
            bash(site, &format!("{producer} | {command} -- {filter}")).exits(2).says("pipefail");
        }
    }
    assert_eq!((site.read("file").unwrap(), stored()), (b"good".into(), b"good".into()));

    for command in [write, save] {
        // The pipe is left to the loop that it is meant for.
        let line = format!("seq 2 | while read n; do {command} -- printf $n; done");
        bash(site, &line).exits(0);
    }
    assert_eq!((site.read("file").unwrap(), stored()), (b"2".into(), b"2".into()));
    // As `ssh` under cron: it reads an empty pipe, and does not need it.
    bash(site, &format!("cat; {write} -- sh -c 'cat; printf remote'")).exits(0);
    site.assert_holds("file", b"remote");
    bash(site, &format!("printf vouched | {write} --trust-pipe -- cat")).exits(0);
    site.assert_holds("file", b"vouched");
}

#[test]
fn closing_a_sink_with_unsaved_records_is_an_error() {
    let site = Site::native();
    let open = || site.once.sink("out", &SinkOptions::new()).unwrap().0;
    let mut sink = open();
    sink.write(b"saved\n").and_then(|()| sink.checkpoint(b"1")).unwrap();
    sink.close().unwrap();
    let mut sink = open();
    sink.write(b"dropped\n").unwrap();
    assert_eq!(fails(sink.close(), Code::Unsaved).object(), site.url("out"));
    let mut sink = open();
    sink.write_file("", "", |file| file.append(b"dropped")).unwrap();
    fails(sink.prepare(0, b""), Code::BadArgument);
    fails(sink.close(), Code::Unsaved);
}
