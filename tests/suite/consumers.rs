//! Once means once, also when a consumer takes the file.

use onceward::checkpoint::JobOptions;
use onceward::report::Query;
use onceward::sink::SinkOptions;
use onceward::store::Fault;
use onceward::{Code, Options, Outcome, limits};
use onceward_tests::cli::{self, Run};
use onceward_tests::parts::{Consumer, lines};
use onceward_tests::proxy::{Action, Request};
use onceward_tests::site::Site;
use onceward_tests::{fails, on_sites, wait_until};
use std::process::Child;
use std::time::Duration;

on_sites!([component, native, minio, seaweedfs]:
    a_file_that_was_taken_goes_on_from_any_handle,
    a_job_goes_on_after_its_pending_file_was_taken,
);

mod on_a_disk {
    use super::*;

    on_sites!([component, native]:
        a_crash_at_any_call_of_a_commit_repeats_nothing,
        an_emptied_partition_can_be_removed,
    );
}

mod in_a_bucket {
    use super::*;

    on_sites!([minio, seaweedfs]:
        a_crash_after_the_publishing_request_repeats_nothing,
        a_replaced_writers_late_request_repeats_nothing,
        a_lost_reply_is_settled_although_the_file_is_taken,
        a_small_write_whose_reply_is_lost_appears_once,
        a_small_write_is_sent_again_if_it_cannot_have_landed,
        an_upload_that_expired_in_its_commit_is_not_guessed_at,
    );
}

fn a_file_that_was_taken_goes_on_from_any_handle(site: &Site) {
    for (name, bytes) in [("out/file", &b"first"[..]), ("out/empty", b"")] {
        let older = site.persisted(name, bytes);
        let mut rival = site.once.recover(&older, &Options::new().resume_at(0)).unwrap();
        let sealed = site.resumed(&older, bytes).seal().unwrap();
        assert_eq!(sealed.commit().unwrap(), Outcome::Published);
        site.assert_holds(name, &bytes.repeat(2));
        site.remove(name);

        assert_eq!(sealed.commit().unwrap(), Outcome::AlreadyPublished);
        fails(site.once.recover(&older, &Options::new()), Code::Published);
        fails(site.once.commit(&older), Code::Published);
        assert!(rival.append(b"other").and_then(|()| rival.commit()).is_err());
        assert_eq!(site.parts(), [""; 0]);
    }
}

fn a_job_goes_on_after_its_pending_file_was_taken(site: &Site) {
    let store = site.once.checkpoints("state");
    let (job, _) = store.take_over(&JobOptions::new()).unwrap();
    let mut file = job.open("out/file", &Options::new()).unwrap();
    file.append(b"rows").unwrap();
    let mut draft = job.begin().unwrap();
    draft.add_file(file.seal().unwrap().handle()).unwrap();
    draft.save().unwrap();
    site.remove("out/file");

    store.savepoint(None, &site.once.checkpoints("saved")).unwrap();
    assert_eq!(site.once.verify(&Query::new("")).unwrap().streams_unchecked, 0);
    store.take_over(&JobOptions::new()).unwrap();
    assert_eq!(site.parts(), [""; 0]);
    assert!(!site.names().iter().any(|name| name.contains("/staged/")), "{:?}", site.names());
}

/// The file was resumed, so it is copied together.
fn a_crash_at_any_call_of_a_commit_repeats_nothing(site: &Site) {
    for calls in 0.. {
        let name = format!("out/{calls}");
        let sealed = site.resumed(&site.persisted(&name, b"one, "), b"two").seal().unwrap();
        let (once, faulty) = site.faulty();
        faulty.faults.fail_after(calls, Fault::Failed);
        let _ = once.commit(sealed.handle());
        let mut consumer = Consumer::default();
        consumer.take(site);
        sealed.commit().unwrap();
        consumer.take(site);
        assert_eq!(consumer.bytes(), b"one, two", "after {calls} calls");
        assert_eq!(site.names_beside_receipts(), [""; 0]);
        if faulty.faults.calls().len() <= calls {
            return;
        }
    }
}

fn an_emptied_partition_can_be_removed(site: &Site) {
    let handle = site.sealed("out/day=1/file", b"rows");
    site.once.commit(&handle).unwrap();
    let (mut sink, _) = site.once.sink("out", &SinkOptions::new()).unwrap();
    sink.write_to("day=1", b"more\n").unwrap();
    sink.finish(b"").unwrap();
    site.cli(&["write", &site.url("out/day=1/dump"), "--", "echo"]).run().exits(0);
    Consumer::default().take(site);
    std::fs::remove_dir(site.path("out/day=1")).unwrap();
    assert_eq!(site.once.commit(&handle).unwrap(), Outcome::AlreadyPublished);
    assert!(!site.path("out/day=1").exists());
}

#[test]
fn only_the_latest_receipts_are_kept() {
    let site = Site::native();
    let seal = |numbers: std::ops::Range<usize>| -> Vec<_> {
        numbers.map(|number| site.sealed(&format!("out/{number}"), b"")).collect()
    };
    let commit = |handles: &[_]| site.once.commit_all(handles).into_iter().map(Result::unwrap);
    let oldest = seal(0..100);
    assert!(commit(&oldest).all(|outcome| outcome == Outcome::Published));
    // So that even a coarse clock tells them apart.
    std::thread::sleep(Duration::from_millis(20));
    let latest = seal(100..100 + limits::RECEIPTS);
    assert!(commit(&latest).all(|outcome| outcome == Outcome::Published));
    Consumer::default().take(&site);

    assert!(site.names().len() <= limits::RECEIPTS + 1);
    assert!(commit(&latest).all(|outcome| outcome == Outcome::AlreadyPublished));
    fails(site.once.commit(&oldest[0]), Code::Gone);
    assert_eq!(site.once.status(&Query::new("")).unwrap(), Default::default());
    site.cli(&["gc", &site.url("")]).run().exits(0).says("freed 0");
    assert!(site.names().len() >= limits::RECEIPTS);
    site.cli(&["gc", &site.url(""), "--older-than", "0s"]).run().exits(0);
    assert!(!site.path(onceward::RECEIPTS_DIRECTORY).exists());
}

/// `strace` kills the command at each call that changes a name. It also hides the rename that never replaces.
#[test]
fn behind_a_link_a_kill_at_any_step_repeats_nothing() {
    for (call, hides_rename) in
        [("linkat", true), ("unlink", true), ("fsync", true), ("unlink", false)]
    {
        for when in 1.. {
            let site = Site::native();
            site.source("source", &lines(0..3));
            let (mut consumer, sink) = (Consumer::default(), ["sink", "source", &site.url("out")]);
            let mut strace = site.command("strace", &["-f", "-o", "/dev/null"]);
            strace.args(hides_rename.then_some("--inject=renameat2:error=EINVAL"));
            strace.arg(format!("--inject={call}:signal=KILL:when={when}"));
            let ran = strace.arg(site.binary()).args(sink).run();
            consumer.take(&site);
            site.cli(&sink).run().exits(0);
            consumer.take(&site);
            assert!(consumer.bytes() == lines(0..3), "{call} {when}");
            assert!(!site.names().iter().any(|name| name.contains("/staged/")), "{call} {when}");
            if ran.status.success() {
                break;
            }
        }
    }
}

#[test]
fn a_rerun_of_cp_or_write_does_not_repeat_what_it_had_published() {
    let site = Site::native();
    site.source("source", b"bytes");
    let cp = ["cp", "source", &site.url("out/copy")];
    let write = ["write", &site.url("out/dump"), "--resume-at", "5", "--expect-size", "5"];
    site.cli(&["write", &site.url("out/dump"), "--expect-size", "9"]).feed(b"bytes").exits(2);
    for (command, name) in [(&cp[..], "out/copy"), (&write, "out/dump")] {
        let mut strace = site.command("strace", &["-f", "-o", "/dev/null"]);
        strace.arg("--inject=unlink:error=EIO").arg(site.binary()).args(command).run().exits(0);
        site.remove(name);
        site.cli(command).run().exits(0).says("already published");
    }
    site.assert_only(&[]);
}

/// Starts a sink of three lines, and waits until the proxy holds the request that publishes them.
fn sink_held_as_it_publishes(site: &Site) -> Child {
    site.source("source", &lines(0..3));
    site.proxy().spoil(1, Action::Hold, |request| request.publishes());
    let sink = site.sink("source", "").start();
    wait_until("it publishes", || site.proxy().held() == 1);
    sink
}

fn a_crash_after_the_publishing_request_repeats_nothing(site: &Site) {
    let sink = sink_held_as_it_publishes(site);
    cli::kill(sink);
    site.proxy().release(1);
    let mut consumer = Consumer::default();
    consumer.take(site);
    assert_eq!(consumer.files(), 1);
    site.sink("source", "").run().exits(0);
    consumer.take(site);
    assert_eq!((consumer.bytes(), site.open_uploads()), (lines(0..3), vec![]));
}

fn a_replaced_writers_late_request_repeats_nothing(site: &Site) {
    let replaced = sink_held_as_it_publishes(site);
    site.sink("source", "").run().exits(0);
    let mut consumer = Consumer::default();
    consumer.take(site);
    site.proxy().release(1);
    cli::finish(replaced).exits(7);
    consumer.take(site);
    assert_eq!((consumer.bytes(), site.open_uploads()), (lines(0..3), vec![]));
}

fn a_lost_reply_is_settled_although_the_file_is_taken(site: &Site) {
    let handle = site.sealed("out/file", b"rows");
    let mut actions = vec![Action::Hold, Action::LoseReply];
    site.proxy().set(move |request| match request.publishes() {
        true => actions.pop().unwrap_or(Action::Pass),
        false => Action::Pass,
    });
    std::thread::scope(|scope| {
        let commit = scope.spawn(|| site.once.commit(&handle));
        wait_until("it tries again", || site.proxy().held() == 1);
        site.remove("out/file");
        site.proxy().release(1);
        assert_eq!(commit.join().unwrap().unwrap(), Outcome::Published);
    });
    site.assert_only_with_receipts(&[]);
}

fn a_small_write_whose_reply_is_lost_appears_once(site: &Site) {
    let write = |name| site.cli(&["write", &site.url(name), "--", "printf", "rows"]);
    site.proxy().spoil(1, Action::LoseReply, Request::publishes);
    write("stays").run().exits(0);
    site.assert_holds("stays", b"rows");

    // The consumer comes before whatever request follows the put.
    let mut actions = vec![Action::Hold, Action::LoseReply];
    site.proxy().set(move |request| {
        let is_due =
            request.path.ends_with("/taken") && (request.publishes() || actions.len() == 1);
        if is_due { actions.pop().unwrap_or(Action::Pass) } else { Action::Pass }
    });
    let writer = write("taken").start();
    wait_until("it looks", || site.proxy().held() == 1);
    site.assert_holds("taken", b"rows");
    site.remove("taken");
    site.proxy().release(1);
    cli::finish(writer).exits(8).says("unconfirmed").says("if a consumer has the file, it is");
    assert_eq!(site.read("taken"), None);

    // A put that never arrived looks the same, and its bytes are kept.
    site.proxy().spoil(1, Action::Answer(504, "GatewayTimeout"), Request::publishes);
    let offer = write("unsent").run().exits(8).offer("if no consumer has the file");
    assert_eq!(site.read("unsent"), None);
    site.paste(&offer).exits(0);
    site.assert_holds("unsent", b"rows");
}

fn a_small_write_is_sent_again_if_it_cannot_have_landed(site: &Site) {
    let refusals = [(503, "SlowDown"), (500, "InternalError"), (400, "RequestTimeout")];
    for (status, code) in refusals {
        site.proxy().spoil(2, Action::Answer(status, code), Request::publishes);
        site.cli(&["write", &site.url(code), "--", "printf", "rows"]).run().exits(0);
        site.assert_holds(code, b"rows");
    }

    // The limit keeps the end of the body from being sent before the connection breaks.
    let bytes = onceward_tests::data::bytes(1, 1 << 20);
    let source = site.source("source", &bytes);
    site.proxy().spoil(1, Action::Reset, Request::publishes);
    let write = ["write", &site.url("cut"), "--bwlimit", "1MiB", "--", "cat", &source];
    site.cli(&write).run().exits(0);
    site.assert_holds("cut", &bytes);

    site.proxy().spoil(1, Action::Reset, Request::publishes);
    site.cli(&["write", &site.url("cut"), "--overwrite", "--", "printf", "new"]).run().exits(0);
    site.assert_holds("cut", b"new");
    assert_eq!(site.staged(), Vec::<String>::new());
}

fn an_upload_that_expired_in_its_commit_is_not_guessed_at(site: &Site) {
    let sink = sink_held_as_it_publishes(site);
    cli::kill(sink);
    site.expire_uploads();
    let [intent] = &site.names_ending(".intent")[..] else { panic!("{:?}", site.names()) };
    site.sink("source", "").run().exits(8).says("unconfirmed").says(&site.url(intent));
    site.remove(intent);
    site.sink("source", "").run().exits(0);
    site.assert_shipped(&lines(0..3));
}
