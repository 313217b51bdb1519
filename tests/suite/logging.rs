//! What `-v` tells, and what it never does.

use onceward_tests::cli::Run;
use onceward_tests::proxy::Action;
use onceward_tests::servers::{KEY, SECRET};
use onceward_tests::site::Site;

#[test]
fn each_retry_is_logged_with_its_cause_and_no_secret() {
    let site = Site::minio();
    let source = site.source("source", b"private bytes");
    let copy = |target: &str, flags: &[&str]| {
        site.proxy().spoil(2, Action::Answer(503, "SlowDown"), |request| request.publishes());
        site.cli(&["cp", &source, &site.url(target)]).args(flags).run().exits(0).stderr
    };
    assert!(!copy("plain", &[]).contains("trying again"));

    let log = copy("verbose", &["-v"]);
    let retries = log.lines().filter(|line| line.contains("trying again"));
    assert_eq!(retries.filter(|line| line.contains("HTTP 503 SlowDown")).count(), 2, "{log}");
    for secret in [KEY, SECRET, "Signature", "private bytes"] {
        assert!(!log.contains(secret), "{log}");
    }
}

#[test]
fn takeovers_and_recoveries_are_logged() {
    let site = Site::component();
    let save =
        || site.cli(&["-v", "checkpoint", "save", "job", "--state", "private"]).run().exits(0);
    save().says("job\", which has no checkpoint");
    assert!(!save().says("job\" at checkpoint 1-").stderr.contains("private"));

    site.cli(&["write", "file", "--expect-size", "6"]).feed(b"one").exits(2);
    let resume = ["write", "file", "--expect-size", "6", "--resume-at", "3", "-v"];
    site.cli(&resume).feed(b"two").exits(0).says("recovered \"file\" at offset 3");

    let log =
        site.cli(&["sink", "-", "out", "-v", "--log", "json"]).feed(b"line\n").exits(0).stderr;
    let events: Vec<serde_json::Value> =
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(events[0]["event"], "log");
    assert!(events[0]["message"].as_str().unwrap().starts_with("took over the sink"));
}

#[test]
fn a_failed_cleanup_is_logged() {
    let site = Site::minio();
    site.persisted("file", b"bytes");
    site.proxy().set(|request| match &*request.method {
        "DELETE" | "POST" => Action::Answer(403, "AccessDenied"),
        _ => Action::Pass,
    });
    let log = site.cli(&["gc", &site.url(""), "--older-than", "0s", "-v"]).run().exits(4).stderr;
    assert!(log.contains("cleanup left") && log.contains("AccessDenied"), "{log}");
}
