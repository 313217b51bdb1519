//! A bad network between us and real servers.

use onceward::{Code, Kind, Options, Outcome};
use onceward_tests::cli::Run;
use onceward_tests::data::{self, MIB};
use onceward_tests::proxy::{Action, Request};
use onceward_tests::site::Site;
use onceward_tests::{fails, on_sites};
use std::collections::HashSet;
use std::time::Duration;

on_sites!([minio, seaweedfs]:
    a_lost_reply_is_settled_by_reading_back,
    each_request_can_fail_once_in_any_way,
    an_error_behind_a_200_is_tried_again,
    a_garbled_first_look_is_tried_again,
    a_stall_is_given_up_on_and_a_slow_link_is_not,
    an_outage_is_unavailable_and_loses_nothing,
    a_failed_recovery_deletes_nothing,
    a_store_that_ignores_conditions_is_refused,
);

fn a_lost_reply_is_settled_by_reading_back(site: &Site) {
    for (retry_for, direct, size) in [
        (60, false, 100),
        (60, false, 6 * MIB),
        (60, true, 6 * MIB),
        (0, false, 100),
        (0, false, 6 * MIB),
        (0, true, 6 * MIB),
    ] {
        let (target, bytes) = (format!("file-{retry_for}-{direct}-{size}"), data::bytes(1, size));
        let once =
            site.with_options(|options| options.retry_for = Some(Duration::from_secs(retry_for)));
        let mut stream = once.open(&target, &Options::new().direct(direct)).unwrap();
        site.proxy()
            .spoil(usize::from(!direct), Action::LoseReply, |request| request.is_put_of(".piece"));
        stream.append(&bytes).unwrap();
        let (sealed, path) = (stream.seal().unwrap(), target.clone());
        site.proxy().spoil(1, Action::LoseReply, move |request| {
            request.is_put_of(&path) || request.is_complete()
        });
        let outcome = sealed.commit().unwrap();
        assert!(retry_for > 0 || outcome == Outcome::Published);
        site.assert_holds(&target, &bytes);
    }
    assert_eq!((site.staged(), site.open_uploads()), (vec![], vec![]));
}

fn write_recover_commit(once: &onceward::Onceward, target: &str, bytes: &[u8]) {
    let mut stream = once.open(target, &Options::new().record(b"")).unwrap();
    stream.append(&bytes[..6 * MIB]).unwrap();
    let mut stream = once.recover(&stream.persist().unwrap(), &Options::new()).unwrap();
    stream.append(&bytes[6 * MIB..]).unwrap();
    stream.commit().unwrap();
}

fn each_request_can_fail_once_in_any_way(site: &Site) {
    let bytes = data::bytes(1, 7 * MIB);
    for action in [
        Action::Answer(503, "SlowDown"),
        Action::Answer(500, "InternalError"),
        Action::Reset,
        Action::LoseReply,
        Action::CutReply,
    ] {
        let mut spoilt = HashSet::new();
        site.proxy().set(move |request| {
            match spoilt.insert(format!("{} {}?{}", request.method, request.path, request.query)) {
                true => action,
                false => Action::Pass,
            }
        });
        write_recover_commit(&site.with_options(|_| ()), "file", &bytes);
        site.assert_holds("file", &bytes);
        site.assert_only(&["file"]);
        site.remove("file");
    }
}

fn an_error_behind_a_200_is_tried_again(site: &Site) {
    let steps: [fn(&Request) -> bool; 2] =
        [|request| request.headers.contains("x-amz-copy-source"), Request::is_complete];
    for step in steps {
        let handle = site.sealed("file", &data::bytes(1, 5 * MIB));
        let before = site.proxy().count(step);
        site.proxy().spoil(2, Action::Answer(200, "InternalError"), step);
        assert_eq!(site.once.commit(&handle).unwrap(), Outcome::Published);
        assert_eq!(site.proxy().count(step) - before, 3);
        site.assert_holds("file", &data::bytes(1, 5 * MIB));
        site.remove("file");
    }
}

/// It goes beside the check of the bucket, before anything has shown that the server is S3.
fn a_garbled_first_look_is_tried_again(site: &Site) {
    site.write("in/file", b"bytes");
    let is_look =
        |request: &Request| request.method == "GET" && !request.query.contains("max-keys=1&");
    site.proxy().spoil(1, Action::WebPage, is_look);
    let copy = site.scratch("copy");
    site.cli(&["cp", "-r", &site.url("in/"), copy.to_str().unwrap()]).run().exits(0);
    assert_eq!(std::fs::read(copy.join("file")).unwrap(), b"bytes");
}

fn a_stall_is_given_up_on_and_a_slow_link_is_not(site: &Site) {
    let stall_timeout = Some(Duration::from_secs(2));
    let (once, bytes) = (
        site.with_options(|options| options.stall_timeout = stall_timeout),
        data::bytes(1, 7 * MIB),
    );
    let (mut upload, mut download) = (Some(Action::Stall), Some(Action::StallReply));
    site.proxy().set(move |request| match (request.path.ends_with(".piece"), &*request.method) {
        (true, "PUT") => upload.take().unwrap_or(Action::Pass),
        (true, "GET") => download.take().unwrap_or(Action::Pass),
        _ => Action::Pass,
    });
    write_recover_commit(&once, "stalled", &bytes);
    site.assert_holds("stalled", &bytes);
    assert!(
        site.proxy().count(|request| request.headers.contains("range: bytes=")
            && !request.headers.contains("range: bytes=0-"))
            > 0
    );

    let slow = site.with_options(|options| {
        (options.stall_timeout, options.bandwidth) = (stall_timeout, Some(10_000))
    });
    let (mut stream, began) =
        (slow.open("slow", &Options::new()).unwrap(), std::time::Instant::now());
    stream.append(&bytes[..30_000]).unwrap();
    stream.commit().unwrap();
    assert!(began.elapsed() > Duration::from_millis(2900), "the rate limit was exceeded");
    assert_eq!(site.proxy().count(|request| request.is_put_of("/slow")), 1);
}

fn an_outage_is_unavailable_and_loses_nothing(site: &Site) {
    let once = site.with_options(|options| options.retry_for = Some(Duration::from_millis(500)));
    let mut stream = once.open("file", &Options::new()).unwrap();
    stream.append(b"bytes").unwrap();
    let before = site.proxy().seen().len();
    site.proxy().set(|_| Action::Answer(503, "SlowDown"));
    assert_eq!(stream.persist().unwrap_err().kind(), Kind::Unavailable);
    assert!((3..20).contains(&(site.proxy().seen().len() - before)));
    site.proxy().heal();
    let sealed = stream.seal().unwrap();
    site.proxy().set(|_| Action::Reset);
    assert_eq!(sealed.commit().unwrap_err().kind(), Kind::Unavailable);
    site.cli(&["status", &site.url("file")]).run().exits(3);
    site.proxy().spoil(8, Action::Reset, |_| true);
    site.cli(&["status", &site.url("file"), "--retry-for", "forever"]).run().exits(0);
    sealed.commit().unwrap();
    site.assert_holds("file", b"bytes");
}

fn a_failed_recovery_deletes_nothing(site: &Site) {
    let (bytes, once) = (
        data::bytes(1, 6 * MIB),
        site.with_options(|options| options.retry_for = Some(Duration::ZERO)),
    );
    let mut stream = once.open("file", &Options::new()).unwrap();
    stream.append(&bytes).unwrap();
    let (handle, before) = (stream.persist().unwrap(), site.proxy().seen().len());
    stream.append(&bytes).unwrap();
    drop(stream);
    for mut allowed in 0.. {
        site.proxy().set(move |_| {
            allowed -= 1;
            if allowed < 0 { Action::Answer(503, "SlowDown") } else { Action::Pass }
        });
        if once.recover(&handle, &Options::new()).is_ok() {
            break;
        }
    }
    assert!(
        site.proxy().seen()[before..]
            .iter()
            .all(|request| matches!(&*request.method, "GET" | "HEAD" | "PUT"))
    );
    site.proxy().heal();
    once.commit(&handle).unwrap();
    site.assert_holds("file", &bytes);
}

fn a_store_that_ignores_conditions_is_refused(site: &Site) {
    let ignored: [fn(&Request) -> bool; 2] =
        [|request| request.headers.contains("if-match"), |request| request.method == "PUT"];
    for (index, ignores) in ignored.into_iter().enumerate() {
        site.proxy().spoil(usize::MAX, Action::IgnoreCondition, ignores);
        fails(site.once.open("file", &Options::new().record(b"")), Code::Unconditional);
        site.cli(&["doctor", &site.url("")])
            .run()
            .exits(4)
            .says(["conditional replace      FAILED", "create-only put          FAILED"][index]);
    }
    site.proxy().spoil(usize::MAX, Action::Answer(501, "NotImplemented"), |request| {
        request.is_complete() && request.headers.contains("if-none-match")
    });
    let cp = |more: &[&str]| {
        site.cli(&["cp", &site.source("source", &data::bytes(1, 9 * MIB)), &site.url("file")])
            .args(more)
            .run()
    };
    cp(&[]).exits(4).says("single-writer");
    site.assert_only(&[]);
    cp(&["--single-writer"]).exits(0);
    site.assert_only(&["file"]);
}
