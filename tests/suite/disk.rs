//! What goes wrong on a local disk.

use onceward::report::Query;
use onceward::store::Fault;
use onceward::{Code, Kind, Options, Outcome};
use onceward_tests::breaker::{Breaker, Operation};
use onceward_tests::cli::Run;
use onceward_tests::data::{self, MIB};
use onceward_tests::site::Site;
use onceward_tests::{fails, on_sites};
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

on_sites!([component, native]:
    a_cut_segment_is_damaged_and_an_older_handle_works,
    bytes_past_a_handle_are_never_published,
    a_deleted_segment_is_named,
    a_change_at_the_same_length_is_damage,
    a_blocked_target_keeps_the_staged_bytes,
    a_refusal_at_any_step_loses_nothing,
    a_full_or_read_only_filesystem_is_refused_until_fixed,
    a_denied_directory_is_refused_until_fixed,
    a_parent_that_is_a_file_is_refused,
    a_failed_sync_is_never_retried,
    a_failed_write_leaves_no_hole,
    links_are_neither_followed_nor_replaced,
    permissions_carry_over,
    verify_beside_a_writer_that_publishes_finds_nothing,
    gc_finishes_a_cleanup_that_was_cut_short,
);

fn a_cut_segment_is_damaged_and_an_older_handle_works(site: &Site) {
    let mut stream = site.stream("file", b"older");
    let older = stream.persist().unwrap();
    stream.append(b" newer").unwrap();
    let newer = stream.persist().unwrap();
    site.edit(&site.staged()[0], |bytes| bytes.truncate(7));
    for error in [
        fails(site.once.recover(&newer, &Options::new()), Code::WrongLength),
        fails(site.once.commit(&newer), Code::WrongLength),
    ] {
        assert_eq!(
            (error.object(), error.expected(), error.found()),
            (&*site.url(&site.staged()[0]), Some(11), Some(7))
        );
    }
    site.resumed(&older, b"!").commit().unwrap();
    site.assert_holds("file", b"older!");
}

fn bytes_past_a_handle_are_never_published(site: &Site) {
    let (sealed, persisted) =
        (site.sealed("sealed", b"bytes"), site.persisted("persisted", b"bytes"));
    site.staged().iter().for_each(|name| site.edit(name, |bytes| bytes.extend(b"junk")));
    site.once.commit(&sealed).unwrap();
    site.resumed(&persisted, b"!").commit().unwrap();
    site.assert_holds("sealed", b"bytes");
    site.assert_holds("persisted", b"bytes!");
    site.assert_only_with_receipts(&["persisted", "sealed"]);
}

fn a_deleted_segment_is_named(site: &Site) {
    let first = site.persisted("file", b"first");
    let mut live = site.resumed(&first, b" second");
    let (second, segments) = (live.persist().unwrap(), site.staged());
    site.remove(&segments[0]);
    assert_eq!(
        fails(site.once.recover(&second, &Options::new()), Code::Missing).object(),
        site.url(&segments[0])
    );
    assert_eq!(fails(site.once.commit(&second), Code::Missing).object(), site.url(&segments[0]));
    fails(site.once.commit(&first), Code::Gone);
    site.remove(&segments[1]);
    live.append(b" third").unwrap();
    fails(live.persist(), Code::Missing);
    site.write("file", b"first");
    assert_eq!(site.once.commit(&first).unwrap(), Outcome::AlreadyPublished);
    fails(site.once.commit(&second), Code::TargetDiffers);
}

fn a_change_at_the_same_length_is_damage(site: &Site) {
    let changes: [fn(&mut Vec<u8>); 2] =
        [|bytes| bytes[MIB / 2] ^= 4, |bytes| bytes[MIB - 4096..].fill(0)];
    for change in changes {
        let mut stream = site.stream("file", &data::bytes(1, MIB));
        let (persisted, sealed) = (stream.persist().unwrap(), stream.seal().unwrap());
        site.edit(&site.staged()[0], change);
        fails(site.once.recover(&persisted, &Options::new()), Code::WrongChecksum);
        assert_eq!(
            fails(site.once.commit(&persisted), Code::WrongChecksum).object(),
            site.url(&site.staged()[0])
        );
        fails(sealed.commit(), Code::WrongChecksum);
        sealed.discard().unwrap();
        site.assert_only(&[]);
    }
}

fn a_blocked_target_keeps_the_staged_bytes(site: &Site) {
    let (handle, (once, faulty)) = (site.sealed("file", b"ours"), site.faulty());
    site.write("file", b"theirs");
    fails(once.commit(&handle), Code::TargetDiffers);
    site.remove("file");
    fs::create_dir(site.path("file")).unwrap();
    fails(once.commit(&handle), Code::TargetNotFile);
    fails(once.open("file", &Options::new().overwrite(true)), Code::TargetNotFile);
    fs::remove_dir(site.path("file")).unwrap();
    faulty.faults.set(|call, _| (call == "rename").then_some(Fault::Failed));
    assert_eq!(fails(once.commit(&handle), Code::StoreFailed).kind(), Kind::Refused);
    faulty.faults.heal();
    assert_eq!(once.commit(&handle).unwrap(), Outcome::Published);
    site.assert_holds("file", b"ours");
}

fn a_refusal_at_any_step_loses_nothing(site: &Site) {
    for (fault, code) in [
        (Fault::NoSpace, Code::NoSpace),
        (Fault::ReadOnly, Code::ReadOnly),
        (Fault::Denied, Code::Denied),
    ] {
        let mut refusals = 0;
        for step in 0.. {
            let (once, faulty) = site.faulty();
            let mut saved = None;
            let mut job = || {
                while saved.as_ref().is_none_or(|handle: &onceward::Handle| handle.length() < 6) {
                    let options = Options::new().record(b"");
                    let mut stream = saved.as_ref().map_or_else(
                        || once.open("file", &options),
                        |handle| once.recover(handle, &options),
                    )?;
                    stream.append(b"abc")?;
                    saved = Some(stream.persist()?);
                }
                once.commit(saved.as_ref().unwrap())
            };
            faulty.faults.fail_after(step, fault);
            if let Err(error) = job() {
                assert_eq!(error.code(), code);
                assert!(error.object().starts_with(site.url("").trim_end_matches('/')), "{error}");
                assert!(site.read("file").is_none_or(|found| found == b"abcabc"));
                refusals += 1;
            }
            let is_last = faulty.faults.calls().len() <= step;
            faulty.faults.heal();
            job().unwrap();
            site.assert_holds("file", b"abcabc");
            fs::remove_dir_all(site.path("")).unwrap();
            if is_last {
                break;
            }
        }
        assert!(refusals > 20);
    }
}

struct Mounted(PathBuf);

impl Mounted {
    fn set(&self, options: &str) -> bool {
        Command::new("mount")
            .args(["-t", "tmpfs", "-o", options, "tmpfs"])
            .arg(&self.0)
            .run()
            .status
            .success()
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        Command::new("umount").arg(&self.0).run();
    }
}

fn a_full_or_read_only_filesystem_is_refused_until_fixed(site: &Site) {
    let (small, bytes) = (Mounted(site.path("")), data::bytes(1, 3 * MIB));
    let source = site.source("source", &bytes);
    let cp = ["cp", &source, &site.url("file"), "--persist-every", "256KiB"];
    if !small.set("size=1m") {
        // Where mounting is not allowed, a limit on file size is the real refusal at hand.
        let limited = [
            "-c",
            "trap '' XFSZ; ulimit -f 2048; exec \"$@\"",
            "sh",
            site.binary().to_str().unwrap(),
        ];
        site.command("sh", &limited).args(cp).run().exits(4).says(&site.url(""));
    } else {
        site.cli(&cp).run().exits(4).says("no-space").says(&site.url(""));
        assert!(small.set("remount,ro,size=16m"));
        site.cli(&cp).run().exits(4).says("read-only").says(&site.url(""));
        site.cli(&["verify", &site.url("")]).run().exits(0);
        site.cli(&["doctor", &site.url("")]).run().exits(4).says("make it writable");
        assert!(small.set("remount,rw,size=16m"));
    }
    assert_eq!(site.read("file"), None);
    site.cli(&cp).run().exits(0).says("resuming");
    site.assert_holds("file", &bytes);
    site.assert_only(&["file"]);
}

fn a_denied_directory_is_refused_until_fixed(site: &Site) {
    let chmod =
        |path: PathBuf, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    // A copy that any user can reach, made by another process so that none of ours holds it open.
    site.command("cp", &[site.binary().to_str().unwrap(), "onceward"]).run().exits(0);
    let source = site.source("source", b"bytes");
    let cp = || {
        let mut command =
            site.command(site.scratch("onceward"), &["cp", &source, &site.url("file")]);
        if rustix::process::geteuid().is_root() {
            command.uid(65534).gid(65534);
        }
        command.run()
    };
    chmod(site.scratch(""), 0o711);
    chmod(site.path(""), 0o555);
    cp().exits(4).says("denied").says(&site.url(""));
    chmod(site.path(""), 0o777);
    chmod(source.clone().into(), 0o000);
    cp().exits(4).says("denied").says(&source);
    chmod(source.clone().into(), 0o644);
    cp().exits(0);
    site.assert_only(&["file"]);
}

fn a_parent_that_is_a_file_is_refused(site: &Site) {
    site.write("parent", b"a file");
    let write = || site.cli(&["write", &site.url("parent/below/file")]).feed(b"bytes");
    write().exits(4).says("a parent of it is a file").says("parent/below/file");
    site.remove("parent");
    write().exits(0);
    site.assert_only(&["parent/below/file"]);
}

fn a_failed_sync_is_never_retried(site: &Site) {
    let (once, faulty) = site.faulty();
    let mut stream = once.open("file", &Options::new()).unwrap();
    stream.append(b"safe").unwrap();
    let handle = stream.persist().unwrap();
    stream.append(b" lost").unwrap();
    faulty.faults.set(|call, _| (call == "sync").then_some(Fault::Failed));
    fails(stream.persist(), Code::StoreFailed);
    faulty.faults.heal();
    let calls = faulty.faults.calls();
    fails(stream.persist(), Code::Poisoned);
    fails(stream.commit(), Code::Poisoned);
    assert_eq!(faulty.faults.calls(), calls);
    site.resumed(&handle, b"!").commit().unwrap();
    site.assert_holds("file", b"safe!");
}

fn a_failed_write_leaves_no_hole(site: &Site) {
    let (once, faulty) = site.faulty();
    let mut stream = once.open("file", &Options::new()).unwrap();
    faulty.faults.set(|call, _| (call == "append").then_some(Fault::NoSpace));
    let error = std::io::Write::write_all(&mut stream, &data::bytes(1, MIB)).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    assert_eq!(error.downcast::<onceward::Error>().unwrap().code(), Code::NoSpace);
    faulty.faults.heal();
    fails(stream.append(b"more"), Code::Poisoned);
    fails(stream.commit(), Code::Poisoned);
}

fn links_are_neither_followed_nor_replaced(site: &Site) {
    let (outside, handle) = (site.source("outside", b"bytes"), site.sealed("file", b"bytes"));
    let segment = site.staged().remove(0);
    site.remove(&segment);
    symlink(&outside, site.path(&segment)).unwrap();
    fails(site.once.commit(&handle), Code::Unreadable);
    symlink(&outside, site.path("link")).unwrap();
    site.cli(&["write", &site.url("link"), "--overwrite"]).run().exits(6).says("target-not-file");
    site.cli(&["gc", &site.url(""), "--older-than", "0s"]).run().exits(0).says("foreign");
    assert_eq!(site.names(), [&segment, "link"]);
}

fn verify_beside_a_writer_that_publishes_finds_nothing(site: &Site) {
    let (breaker, mut stream) =
        (Breaker::new(site), site.once.open("file", &Options::new().record(b"")).unwrap());
    stream.append(b"first").unwrap();
    stream.persist().unwrap();
    breaker.before(Operation::Read, ".segment", move || {
        stream.append(b" second").unwrap();
        stream.commit().unwrap();
    });
    assert_eq!(breaker.once.verify(&Query::new("")).unwrap().findings, []);
    site.assert_only(&["file"]);
}

fn permissions_carry_over(site: &Site) {
    let mode = |name| site.path(name).metadata().unwrap().mode() & 0o777;
    fs::set_permissions(site.source("secret", b"bytes"), Permissions::from_mode(0o700)).unwrap();
    site.cli(&["cp", "secret", &site.url("")]).run().exits(0);
    assert_eq!(mode("secret"), 0o700);
    site.cli(&["write", &site.url("secret"), "--overwrite", "--trust-pipe"])
        .feed(b"newer")
        .exits(0);
    assert_eq!((mode("secret"), site.read("secret").unwrap()), (0o700, b"newer".into()));
}

fn gc_finishes_a_cleanup_that_was_cut_short(site: &Site) {
    let (once, faulty) = site.faulty();
    let recorded = |target| {
        let mut stream = once.open(target, &Options::new().record(b"")).unwrap();
        stream.append(b"bytes").unwrap();
        stream
    };
    faulty.faults.set(|call, _| (call == "delete").then_some(Fault::Denied));
    recorded("file").commit().unwrap();
    assert_eq!(site.once.verify(&Query::new("")).unwrap().findings, []);
    assert_eq!(once.gc(&Query::new("")).unwrap().failures[0].code, "denied");
    // This one equals the target so far, and may yet grow.
    let growing = recorded("file").persist().unwrap();
    assert!(site.once.gc(&Query::new("")).unwrap().freed_bytes > 0);
    site.once.verify_handle(&growing).unwrap();
    site.once.discard(&growing).unwrap();
    site.assert_only(&["file"]);
}
