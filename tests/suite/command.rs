//! The command line, as its users meet it.

use onceward_tests::cli::{self, Run};
use onceward_tests::data::{self, MIB};
use onceward_tests::site::{Site, files_below};
use onceward_tests::{on_sites, wait_until};
use rustix::process::Signal;
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;

on_sites!([component, native, minio, seaweedfs]:
    nothing_needs_a_temporary_directory,
    a_failed_producer_publishes_nothing,
    write_resumes_at_a_durable_offset,
    write_asks_which_of_several_streams,
    a_signal_persists_and_publishes_nothing,
    idle_input_becomes_durable,
    a_tree_is_copied_once,
    verify_and_gc_deal_with_damage,
    doctor_passes_and_leaves_nothing,
);

mod on_disk {
    use super::{
        a_changed_source_starts_the_copy_over, a_tree_names_what_it_cannot_copy,
        bad_arguments_name_their_cause,
    };
    onceward_tests::on_sites!([component, native]: a_changed_source_starts_the_copy_over, bad_arguments_name_their_cause, a_tree_names_what_it_cannot_copy);
}

fn nothing_needs_a_temporary_directory(site: &Site) {
    let file = site.source("a-file", b"");
    for (index, unusable) in ["/proc", "/nonexistent", &file].into_iter().enumerate() {
        let target = site.url(&index.to_string());
        let write = |more: &[&str]| {
            let mut command = site.cli(&["write", &target, "--expect-size", "6"]);
            command
                .args(more)
                .envs(["TMPDIR", "HOME", "XDG_CACHE_HOME"].map(|name| (name, unusable)))
                .current_dir("/proc")
                .feed(b"abc")
        };
        write(&[]).exits(2);
        write(&["--resume-at", "3"]).exits(0);
        site.assert_holds(&index.to_string(), b"abcabc");
    }
}

fn a_failed_producer_publishes_nothing(site: &Site) {
    let write = |more: &[&str]| {
        site.cli(&["write", &site.url("file"), "--overwrite"]).args(more).feed(b"short")
    };
    site.write("file", b"old");
    write(&["--", "no-such-program"]).exits(2).says("no-such-program");
    write(&["--", "false"]).exits(2);
    site.assert_only(&["file"]);
    write(&["--", "sh", "-c", "echo half; exit 3"]).exits(2).says("exit status: 3");
    write(&["--", "sh", "-c", "echo half; kill -9 $$"]).exits(2).says("SIGKILL");
    write(&["--", "sh", "-c", "echo half; exec >&-; sleep 0.2; exit 1"]).exits(2);
    write(&["--expect-size", "6"]).exits(2).says("expected 6, found 5");
    write(&["--expect-size", "4"]).exits(2).says("longer");
    write(&["--", "tr", "a-z", "A-Z"]).exits(2).says("bare-pipe");
    site.assert_holds("file", b"old");
    write(&["--trust-pipe", "--", "tr", "a-z", "A-Z"]).exits(0);
    site.assert_holds("file", b"SHORT");
}

fn write_resumes_at_a_durable_offset(site: &Site) {
    let write = |more: &[&str], input: &[u8]| {
        site.cli(&["write", &site.url("file")]).args(more).feed(input)
    };
    write(&["--resume-at", "1"], b"").exits(2).says("beyond-durable");
    write(&["--resume-at", "0", "--expect-size", "99"], b"0123456789")
        .exits(2)
        .says("--resume-at 10");
    write(&["--resume-at", "11"], b"x").exits(2).says("at most 10, found 11");
    write(&["--resume-at", "4", "--expect-size", "99"], b"ab").exits(2);
    write(&["--resume-at", "0", "--", "mistyped"], b"").exits(2);
    assert_eq!(site.durable("file"), 6);
    write(&["--resume-at", "6", "--", "sh", "-c", "printf at$ONCEWARD_RESUME_AT"], b"").exits(0);
    site.assert_only(&["file"]);
    write(&[], b"0123abat6").exits(0).says("already published");
    write(&[], b"other").exits(6).says("--resume-at 5 --overwrite </dev/null");
    site.assert_holds("file", b"0123abat6");
    let mut replace = site.cli(&["write", &site.url("file"), "--resume-at", "5", "--overwrite"]);
    assert!(replace.stdin(std::process::Stdio::null()).output().unwrap().status.success());
    site.assert_holds("file", b"other");
    site.assert_only(&["file"]);
}

fn write_asks_which_of_several_streams(site: &Site) {
    let write = |more: &[&str], input: &[u8]| {
        site.cli(&["write", &site.url("file")]).args(more).feed(input)
    };
    write(&["--expect-size", "99"], b"one").exits(2);
    write(&["--expect-size", "99"], b"another").exits(2);
    let status = site.cli(&["status", &site.url("file"), "--json"]).run().json();
    let short = status["streams"]
        .as_array()
        .unwrap()
        .iter()
        .find(|stream| stream["durable_bytes"] == 3)
        .unwrap();
    let lineage = short["lineage"].as_str().unwrap();
    write(&["--resume-at", "3"], b"!").exits(2).says("--lineage").says(lineage);
    write(&["--resume-at", "3", "--lineage", lineage], b"!").exits(0);
    site.assert_holds("file", b"one!");
    assert_eq!(site.durable("file"), 7);
}

fn a_signal_persists_and_publishes_nothing(site: &Site) {
    for (name, signal) in [("interrupted", Signal::INT), ("terminated", Signal::TERM)] {
        let mut child = site.cli(&["write", &site.url(name), "--persist-interval", "1h"]).start();
        let mut input = child.stdin.take().unwrap();
        input.write_all(&data::bytes(1, MIB)).unwrap();
        wait_until("all input is read", || rustix::io::ioctl_fionread(&input).unwrap() == 0);
        cli::signal(&child, signal);
        // In a pipeline the producer dies of the same signal.
        drop(input);
        assert_eq!(cli::finish(child).says("are durable").status.signal(), Some(signal.as_raw()));
        assert_eq!((site.durable(name), site.read(name)), (MIB as u64, None));
    }
}

fn idle_input_becomes_durable(site: &Site) {
    let mut child = site.cli(&["write", &site.url("file"), "--persist-interval", "10ms"]).start();
    child.stdin.as_ref().unwrap().write_all(b"bytes").unwrap();
    wait_until("the bytes are durable", || site.durable("file") == 5);
    child.kill().unwrap();
    child.wait().unwrap();
    site.cli(&["status", &site.url("")]).run().exits(0).says("5 bytes durable");
}

fn a_tree_is_copied_once(site: &Site) {
    let files = [("a b+%.txt", 10), ("deep/er/large", 9 * MIB), ("deep/é", 0)];
    for (name, size) in files {
        site.source(&format!("tree/{name}"), &data::bytes(1, size));
    }
    site.cli(&["cp", "tree", &site.url("copy")]).run().exits(2).says("-r");
    site.cli(&["cp", "tree/a b+%.txt", &site.url("copy/")]).run().exits(0);
    site.cli(&["cp", "-r", "tree", &site.url("copy")])
        .run()
        .exits(0)
        .says("2 published, 1 already published");
    site.cli(&["cp", "-r", "tree", &site.url("copy")])
        .run()
        .exits(0)
        .says("0 published, 3 already published");
    site.assert_only(&["copy/a b+%.txt", "copy/deep/er/large", "copy/deep/é"]);
    site.cli(&["cp", "-r", &site.url("copy"), &site.url("again")]).run().exits(0);
    site.cli(&["cp", "-r", &site.url("again"), "back"]).run().exits(0);
    for (name, size) in files {
        assert!(std::fs::read(site.scratch("back").join(name)).unwrap() == data::bytes(1, size));
    }
    site.cli(&["cp", "-r", &site.url("copy"), &site.url("copy/inner")])
        .run()
        .exits(2)
        .says("inside");
    site.cli(&["cp", "-r", &site.url("nowhere"), "back"]).run().exits(2).says("not-found");
}

fn verify_and_gc_deal_with_damage(site: &Site) {
    let (target, everything) = (site.url("dir/file"), site.url(""));
    site.cli(&["verify", &target]).run().exits(2).says("not-found");
    site.cli(&["write", &target, "--expect-size", "99"]).feed(b"0123456789").exits(2);
    assert_eq!(
        site.cli(&["verify", &everything, "--json"]).run().exits(0).json()["sound_bytes"],
        10
    );
    site.edit(&site.staged()[0], |bytes| bytes.truncate(4));
    let finding =
        site.cli(&["verify", &target, "--json"]).run().exits(5).json()["findings"][0].clone();
    assert_eq!(
        (&finding["code"], &finding["expected"], &finding["found"]),
        (&"wrong-length".into(), &10.into(), &4.into())
    );
    site.cli(&["write", &target, "--resume-at", "10"]).run().exits(5).says("onceward gc");
    site.edit(site.names_ending(".resume").last().unwrap(), |bytes| bytes[20] ^= 1);
    site.cli(&["verify", &everything]).run().exits(5).says(".resume");
    site.cli(&["write", &target, "--resume-at", "10"]).run().exits(5).says(".resume");
    let before = site.names();
    site.cli(&["gc", &everything, "--older-than", "1h"]).run().exits(5).says("live");
    site.cli(&["gc", &everything, "--older-than", "0s", "--dry-run"])
        .run()
        .exits(0)
        .says("would free");
    assert_eq!(site.names(), before);
    site.cli(&["gc", &target, "--older-than", "0s"]).run().exits(0).says("deleted");
    site.assert_only(&[]);
}

fn doctor_passes_and_leaves_nothing(site: &Site) {
    let report = site.cli(&["doctor", &site.url("not/yet"), "--json"]).run().exits(0).json();
    let checks = report["checks"].as_array().unwrap();
    assert!(checks.len() >= 10 && checks.iter().all(|check| check["grade"] == "ok"), "{report}");
    site.assert_only(&[]);
    assert!(!site.path("not").exists());
}

fn a_changed_source_starts_the_copy_over(site: &Site) {
    let cp = ["cp", "source", &site.url("file"), "--persist-every", "1MiB"];
    // The first MiB of each has the same CRC-32, and so has the whole.
    let version = |seed| [data::image(seed, MIB), data::image(seed, 2 * MIB)].concat();
    let source = site.source("source", &version(1));
    let stamp = std::fs::metadata(&source).unwrap().modified().unwrap();
    site.command(
        "sh",
        &["-c", "ulimit -c 0; ulimit -f 3000; exec \"$@\"", "sh", site.binary().to_str().unwrap()],
    )
    .args(cp)
    .run();
    assert_eq!(site.durable("file"), MIB as u64);
    site.source("source", &version(2));
    std::fs::File::options().write(true).open(&source).unwrap().set_modified(stamp).unwrap();
    site.cli(&cp).run().exits(0).says("changed since the last run; starting over");
    site.assert_holds("file", &version(2));
    assert_eq!(site.durable("file"), MIB as u64);
}

fn bad_arguments_name_their_cause(site: &Site) {
    site.source("source", b"bytes");
    let cases: [(&[&str], &str); 9] = [
        (&["cp", "missing", "out"], "\"missing\""),
        (&["cp", "/dev/zero", "out"], "not a regular file"),
        (&["cp", "/proc/self/status", "store/proc"], "more than its size says"),
        (&["cp", "source", "gs://user:secret@bucket/key"], "\"gs://\""),
        (&["cp", "source", "file://relative"], "three slashes"),
        (&["cp", "-", "out"], "onceward write"),
        (&["cp", "source", ""], "empty"),
        (&["cp", "source", "out", "--persist-every", "0"], "above zero"),
        (&["gc", ".", "--older-than", "soon"], "such as"),
    ];
    for (arguments, words) in cases {
        site.cli(arguments).run().exits(2).says(words);
    }
    site.cli(&["cp", "source"]).arg(OsStr::from_bytes(b"caf\xe9")).run().exits(2).says("not UTF-8");
    let escaped = site.cli(&["cp", "\x1b[2Jgone\n", "out"]).run().exits(2);
    assert_eq!(escaped.stderr.chars().filter(|c| c.is_control()).collect::<String>(), "\n");
    assert_eq!(
        site.cli(&["verify", "missing", "--json"]).run().exits(2).json()["error"]["code"],
        "not-found"
    );
    site.cli(&["cp", "source", &format!("file://{}", site.url("a%20b"))]).run().exits(0);
    site.assert_holds("a b", b"bytes");
}

fn a_tree_names_what_it_cannot_copy(site: &Site) {
    site.source("tree/good", b"bytes");
    site.source("tree/.onceward/staged", b"bytes");
    std::fs::create_dir(site.scratch("tree/empty")).unwrap();
    std::fs::write(site.scratch("tree").join(OsStr::from_bytes(b"caf\xe9")), b"bytes").unwrap();
    std::os::unix::fs::symlink("good", site.scratch("tree/link")).unwrap();
    site.cli(&["cp", "-r", "tree", &site.url("")])
        .run()
        .exits(2)
        .says("tree/link")
        .says("not UTF-8")
        .says("1 published, 0 already published, 2 failed");
    assert_eq!(files_below(&site.path("")), ["good"]);
    assert!(site.path("empty").is_dir());
}

#[test]
fn a_flag_may_stand_between_the_source_and_the_destination() {
    let site = Site::component();
    let source = site.source("source", b"bytes");
    site.cli(&["cp", &source]).run().exits(2).says("give a source and a destination");
    site.cli(&["cp", &source, "--overwrite", &site.url("file")]).run().exits(0);
    site.assert_holds("file", b"bytes");
}
