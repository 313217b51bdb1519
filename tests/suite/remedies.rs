//! Every error code that the command can give, and its remedy, pasted as it is printed.

use crate::sink_command::append;
use onceward::sink::SinkOptions;
use onceward::store::Fault;
use onceward::{Code, Options};
use onceward_tests::breaker::{Breaker, Operation};
use onceward_tests::cli::{self, Ran, Run};
use onceward_tests::data::{self, MIB};
use onceward_tests::operator::follow_for;
use onceward_tests::parts::{lines, part};
use onceward_tests::proxy::Action;
use onceward_tests::site::Site;
use onceward_tests::volume::Mount;
use onceward_tests::wait_until;
use rustix::process::Signal;

/// `None` if only a program that uses the library can meet it.
fn walk_of(code: Code) -> Option<fn(Code)> {
    Some(match code {
        Code::BadArgument
        | Code::BadName
        | Code::NotFound
        | Code::Rejected
        | Code::LaterVersion
        | Code::WrongStore
        | Code::Published
        | Code::InputFailed
        | Code::BarePipe
        | Code::TargetNotFile
        | Code::Claimed
        | Code::Undecided => only_the_user_knows_what_was_meant,
        Code::TooLarge => a_long_record_is_split,
        Code::BeyondDurable => the_durable_length_is_shown,
        Code::Transient
        | Code::OutcomeUnknown
        | Code::Denied
        | Code::StoreFailed
        | Code::Unsupported
        | Code::Unconditional => a_bucket_that_fails_is_tried_again,
        Code::Contended | Code::Interrupted | Code::TargetChanged => {
            a_copy_that_is_disturbed_goes_on
        }
        Code::NoSpace | Code::ReadOnly => a_copy_gets_past_its_disk,
        Code::Missing | Code::WrongLength | Code::WrongChecksum | Code::Unreadable => {
            damage_is_repaired
        }
        Code::SourceGap => a_gap_is_accepted,
        Code::TargetDiffers => a_taken_name_is_freed,
        Code::StateLost => a_sink_without_its_state_starts_again,
        Code::Fenced => the_newer_writer_is_shown,
        Code::Gone | Code::Unconfirmed => a_doubt_is_settled_either_way,
        // `cp` starts over by itself.
        Code::UploadLost => return None,
        Code::HandleForeign
        | Code::HandleCut
        | Code::HandleCorrupt
        | Code::Poisoned
        | Code::Unsaved => return None,
        Code::Sealed | Code::Trapped | Code::ForeignFile | Code::PartlyTaken => return None,
        _ => panic!("{code:?} has no walk"),
    })
}

#[test]
fn every_code_has_a_remedy_that_works() {
    let codes = std::sync::Mutex::new(Code::ALL.iter());
    let next = || codes.lock().unwrap().next().copied();
    let work = || {
        while let Some(code) = next() {
            walk_of(code).inspect(|walk| walk(code));
        }
    };
    std::thread::scope(|scope| [(); 2].map(|()| drop(scope.spawn(work))));
}

#[track_caller]
fn failed(ran: Ran, code: Code) -> Ran {
    let ran = ran.says(&format!("{} ({})", code.kind().as_str(), code.as_str())).says("Next: ");
    if code == Code::Interrupted { ran } else { ran.exits(code.kind().exit_code().into()) }
}

/// No command can be right, so there is none, and the words are followed.
fn only_the_user_knows_what_was_meant(code: Code) {
    let site = if matches!(code, Code::Rejected | Code::WrongStore) {
        Site::minio()
    } else {
        Site::component()
    };
    site.source("source", b"bytes\n");
    let (wrong, right) = match code {
        Code::BadArgument => (
            "onceward sink source out --host web",
            "onceward sink source out --host web --envelope",
        ),
        Code::BadName => ("onceward cp source .onceward", "onceward cp source file"),
        Code::NotFound => ("onceward cp sauce file", "onceward cp source file"),
        Code::Rejected => {
            ("onceward cp source s3://no-such-bucket/file", "onceward status s3://plain/ready")
        }
        Code::InputFailed => ("onceward write file -- false", "onceward write file -- cat source"),
        Code::BarePipe => (
            "cat source | onceward checkpoint save job",
            "onceward checkpoint save job -- cat source",
        ),
        Code::TargetNotFile => {
            ("onceward write store -- true", "onceward write store/file -- true")
        }
        Code::LaterVersion => {
            site.once
                .sink("out", &SinkOptions::new())
                .unwrap()
                .0
                .finish(br#"{"onceward_source":99}"#)
                .unwrap();
            ("onceward sink source store/out", "onceward sink source store/other")
        }
        Code::Undecided => {
            let (mut sink, _) = site.once.sink("out", &SinkOptions::new()).unwrap();
            sink.prepare(1, b"").unwrap();
            ("onceward sink source store/out", "onceward sink source store/out --name own")
        }
        Code::WrongStore => {
            site.cli(&["write", &site.url("file"), "--", "sh", "-c", "printf bytes; exit 1"]).run();
            for name in site.names() {
                site.source(&format!("copy/{name}"), &site.read(&name).unwrap());
            }
            (
                "onceward write copy/file --resume-at 5 -- true",
                "onceward write copy/file -- cat source",
            )
        }
        Code::Published => {
            // It dies between publishing and cleaning up.
            let breaker = Breaker::new(&site);
            breaker.set(|operation, _| (operation == Operation::Delete).then_some(Fault::Denied));
            let mut stream = breaker.once.open("file", &Options::new().record(&[])).unwrap();
            stream.append(b"bytes").unwrap();
            let _ = stream.commit();
            (
                "onceward write store/file --resume-at 5 -- cat source",
                "onceward write store/other -- cat source",
            )
        }
        Code::Claimed => {
            site.paste("onceward checkpoint save job source --blob b=source && onceward checkpoint savepoint job store/kept").exits(0);
            let breaker = Breaker::new(&site);
            breaker.set(|operation, name| {
                (operation == Operation::Write && name.ends_with(".blob")).then_some(Fault::Denied)
            });
            let first = breaker.once.checkpoints("first");
            let claim = onceward::checkpoint::ClaimMode::Claim;
            first.restore(&breaker.once.checkpoints("kept"), None, claim).unwrap_err();
            (
                "onceward checkpoint restore store/kept second --claim-mode claim",
                "onceward checkpoint restore job second",
            )
        }
        _ => unreachable!(),
    };
    assert_eq!(failed(site.paste(wrong), code).offers(), [""; 0]);
    site.paste(right).exits(0);
}

fn a_long_record_is_split(code: Code) {
    let site = Site::component();
    let text = [&b"short\n"[..], &vec![b'x'; 17 * MIB], b"\n"].concat();
    let source = site.source("it's a log", &text);
    site.paste(&failed(site.sink(&source, "").run(), code).offers()[0]).exits(0);
    site.assert_shipped(&text);
}

fn the_durable_length_is_shown(code: Code) {
    let site = Site::component();
    site.paste("onceward write ./-file -- sh -c 'printf bytes; exit 1'").exits(2);
    let ran = failed(site.paste("onceward write ./-file --resume-at 9 -- true"), code);
    site.paste(&ran.offers()[0]).exits(0).says("5 bytes durable");
    site.paste("onceward write ./-file --resume-at 5 -- true").exits(0);
}

fn a_bucket_that_fails_is_tried_again(code: Code) {
    let site = Site::minio();
    let source = site.source("source", b"bytes");
    site.proxy().set(move |request| match code {
        Code::Transient => Action::Answer(503, "SlowDown"),
        Code::OutcomeUnknown if request.method == "PUT" => Action::LoseReply,
        Code::Denied => Action::Answer(403, "AccessDenied"),
        Code::StoreFailed => Action::Answer(403, "InvalidObjectState"),
        Code::Unsupported if request.method == "PUT" => Action::Answer(501, "NotImplemented"),
        Code::Unconditional => Action::IgnoreCondition,
        _ => Action::Pass,
    });
    let ran =
        failed(site.cli(&["cp", &source, &site.url("a file"), "--retry-for", "0s"]).run(), code);
    if code == Code::Unsupported {
        site.paste(&ran.offers()[0]).exits(4).says("FAILED");
        return;
    }
    if code != Code::Unconditional {
        site.proxy().heal();
    }
    site.paste(&ran.offers()[0]).exits(0);
    site.assert_holds("a file", b"bytes");
}

fn a_copy_that_is_disturbed_goes_on(code: Code) {
    let site = Site::minio();
    let bytes = data::bytes(1, 40 * MIB);
    let source = site.source("source", &bytes);
    site.write("file", b"the old one");
    site.proxy().spoil(1, Action::Hold, |request| request.is_part());
    let flags = ["--overwrite", "--part-size=5MiB", "--concurrency=1"];
    let copy = site.cli(&["cp", &source, &site.url("file")]).args(flags).start();
    wait_until("it is under way", || site.proxy().held() == 1);
    match code {
        Code::Contended => append(&source, b"more"),
        Code::Interrupted => cli::signal(&copy, Signal::TERM),
        _ => site.write("file", b"a stranger's"),
    }
    site.proxy().release(1);
    site.paste(&failed(cli::finish(copy), code).offers()[0]).exits(0);
    site.assert_holds("file", &std::fs::read(source).unwrap());
    if code == Code::TargetChanged {
        site.assert_holds("file.moved", b"a stranger's");
    }
}

fn a_copy_gets_past_its_disk(code: Code) {
    let site = Site::component();
    let bytes = data::bytes(1, 6 * MIB);
    site.source("source", &bytes);
    let disk = Mount::tmpfs(&site.scratch("small"), "8m");
    let copy = || failed(site.paste("onceward cp source small/file --persist-every 1MiB"), code);
    let offer = if code == Code::ReadOnly {
        disk.remount("ro");
        let offer = copy().offers().remove(0);
        disk.remount("rw");
        offer
    } else {
        site.source("small/other", &data::bytes(2, 4 * MIB));
        let again = copy().offers().remove(0);
        std::fs::remove_file(site.scratch("small/other")).unwrap();
        // There is room for the file, and not for joining its resumed parts.
        failed(site.paste(&again), code).offer("does not fit twice")
    };
    site.paste(&offer).exits(0);
    assert!(std::fs::read(disk.path().join("file")).unwrap() == bytes);
}

fn damage_is_repaired(code: Code) {
    let site = Site::component();
    let source = site.source("app.log", &lines(0..100));
    follow_for(&site, site.sink(&source, ""), 100);
    let segment = &site.staged()[0];
    match code {
        Code::Missing => site.remove(segment),
        Code::WrongLength => site.edit(segment, |bytes| bytes.truncate(9)),
        Code::WrongChecksum => site.flip(segment),
        _ => site.write(&site.names_ending(".manifest").pop().unwrap(), &lines(0..9)),
    }
    // What the unit's environment gives is in the command, for a shell that lacks it.
    let ran = site.sink(&source, "").env("ONCEWARD_LOG", "json").run().exits(5);
    let event: serde_json::Value =
        serde_json::from_str(ran.stderr.lines().last().unwrap()).unwrap();
    let offer = failed(site.sink(&source, "").run(), code).offers().remove(0);
    assert_eq!(event["error"]["commands"], serde_json::json!([offer]));
    site.paste(&offer).exits(0);
    site.sink(&source, "").run().exits(0);
    site.assert_shipped(&lines(0..100));
}

fn a_gap_is_accepted(code: Code) {
    let site = Site::component();
    let source = site.source("app.log", &lines(0..100));
    site.sink(&source, "").run().exits(0);
    let packed = site.paste("seq 100000 | gzip | head -c 9000").stdout;
    site.source("old.log.gz", &packed);
    let mut sink =
        site.cli(&["sink", "--on-gap", "stop", "--", "app.log", "old.log.gz", &site.url("out")]);
    let ran = failed(sink.env("ONCEWARD_SUFFIX", ".it's").run(), code);
    append(&source, &lines(100..200));
    site.paste(&ran.offers()[0]).exits(0).says("accepted a gap");
    assert!(site.parts().last().unwrap().ends_with(".it's"));
    assert_eq!(site.texts().concat().matches("line ").count(), 200);
}

fn a_taken_name_is_freed(code: Code) {
    let site = Site::component();
    site.source("source", b"ours\n");
    for (offer, kept) in [("out of the way", Some(b"theirs".into())), ("to replace", None)] {
        site.write("a file", b"theirs");
        let ran = failed(site.paste("onceward cp source 'store/a file'"), code);
        site.paste(&ran.offer(offer)).exits(0);
        site.assert_holds("a file", b"ours\n");
        assert_eq!(site.read("a file.moved"), kept);
        site.paste("rm store/a*").exits(0);
    }

    site.write("dump", b"theirs");
    failed(site.paste("onceward write store/dump -- echo early"), code);
    let ran = failed(site.paste("onceward write store/dump -- echo later"), code);
    let replaced = site.paste(&ran.offers()[0]).exits(0).says("another run has left");
    site.assert_holds("dump", b"later\n");
    site.paste(&replaced.offers()[0]).exits(0);
    site.assert_only_with_receipts(&["dump"]);

    site.paste(": >empty && onceward sink empty store/out").exits(0);
    site.write(&part(1), b"theirs");
    site.paste(&failed(site.sink("source", "").run(), code).offers()[0]).exits(0);
    site.sink("source", "").run().exits(0);
    assert_eq!(site.texts(), ["ours\n", "theirs"]);
}

fn a_sink_without_its_state_starts_again(code: Code) {
    for (flags, state) in [("", "store/out/.onceward-sink"), ("--name web --state state", "state")]
    {
        let site = Site::component();
        let source = site.source("app.log", &lines(0..10));
        site.sink(&source, flags).run().exits(0);
        std::fs::remove_dir_all(site.scratch(state)).unwrap();
        let ran =
            failed(site.sink(&source, flags).run(), code).says("to ship all of its source again");
        site.paste(&ran.offers()[0]).exits(0);
        site.sink(&source, flags).run().exits(0);
        assert_eq!(site.contents(), [lines(0..10), lines(0..10)]);
    }
}

fn the_newer_writer_is_shown(code: Code) {
    let site = Site::component();
    let source = site.source("app.log", b"");
    let first = site.sink(&source, "--follow --checkpoint-every 10ms").start();
    wait_until("it has started", || site.sink_status().is_some());
    site.sink(&source, "").run().exits(0);
    append(&source, b"line\n");
    site.paste(&failed(cli::finish(first), code).offers()[0]).exits(0).says("lag       5 bytes");
}

fn a_doubt_is_settled_either_way(code: Code) {
    for (offer, expected) in [("if a consumer has", lines(3..6)), ("if none has", lines(0..6))] {
        let site = Site::minio();
        let source = site.source("app.log", &lines(0..3));
        site.proxy().spoil(1, Action::Hold, |request| request.publishes());
        let sink = site.sink(&source, "").start();
        wait_until("it publishes", || site.proxy().held() == 1);
        cli::kill(sink);
        site.expire_uploads();
        if code == Code::Gone {
            site.names()
                .iter()
                .filter(|name| name.contains("/staged/"))
                .for_each(|name| site.remove(name));
        }
        append(&source, &lines(3..6));
        site.paste(&failed(site.sink(&source, "").run(), code).offer(offer)).exits(0);
        site.sink(&source, "").run().exits(0);
        site.assert_shipped(&expected);
    }
}

#[test]
fn a_sinks_state_is_deleted_only_after_the_warning() {
    let site = Site::component();
    let source = site.source("app.log", &lines(0..10));
    site.sink(&source, "").run().exits(0);
    let before = site.names();
    let asked = site.paste("onceward checkpoint delete store/out/.onceward-sink --all").exits(2);
    let asked = asked.says("will ship everything again");
    assert_eq!(site.names(), before);
    site.paste(&asked.offers()[0]).exits(0);
    let mut ran = site.sink(&source, "").run();
    if !ran.status.success() {
        site.paste(&ran.offers()[0]).exits(0);
        ran = site.sink(&source, "").run();
    }
    ran.exits(0);
    assert_eq!(site.contents(), [lines(0..10), lines(0..10)]);
}

#[test]
fn a_rollback_offers_its_own_command() {
    let site = Site::component();
    site.paste("onceward checkpoint save job --state 1 && onceward checkpoint save job --state 2")
        .exits(0);
    site.paste(&site.paste("onceward checkpoint rollback job").exits(2).offers()[0]).exits(0);
    assert_eq!(site.paste("onceward checkpoint load job").stdout, b"1");
}

#[test]
fn no_remedy_repeats_a_producer_or_a_state() {
    let site = Site::minio();
    site.proxy().set(|_| Action::Answer(403, "AccessDenied"));
    let url = site.url("file");
    for command in [
        &["write", &url, "--", "echo", "secret"][..],
        &["checkpoint", "save", &url, "--state", "secret"],
    ] {
        assert!(!site.cli(command).run().exits(4).stderr.contains("secret"));
    }
}

#[test]
fn a_write_names_what_failed_runs_have_left_and_no_other_targets() {
    for site in [Site::component(), Site::minio()] {
        let write = |name: &str, script: &str| {
            site.cli(&["write", &site.url(name), "--", "sh", "-c", script]).run()
        };
        for name in ["dump", "dump", "other"] {
            write(name, "printf half; exit 1").exits(2);
        }
        let ran = write("dump", "printf whole").exits(0);
        assert_eq!(ran.stderr.matches("another run has left").count(), 2);
        site.paste(&ran.offers()[0]).exits(0);
        assert_eq!((site.staged().len(), site.durable("other")), (1, 4));
        assert_eq!(write("dump", "printf whole").exits(0).offers(), [""; 0]);
    }
}
