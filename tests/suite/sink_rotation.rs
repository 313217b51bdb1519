//! A sink's source files are known by their bytes, whatever becomes of their names and inodes.

use crate::sink_command::{append, durable, status};
use onceward_tests::cli::{self, Run};
use onceward_tests::operator::stop;
use onceward_tests::parts::lines;
use onceward_tests::site::Site;
use onceward_tests::{on_sites, wait_until};
use rustix::process::Signal;
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::Child;

on_sites!([component, minio]:
    logrotate_is_followed_while_the_sink_runs,
    generations_rotated_while_it_was_down_are_read_in_order,
    a_lost_generation_stops_it_until_the_gap_is_accepted,
    a_reused_inode_is_not_taken_for_the_same_file,
);

/// `app.log`, which gets 200 more numbered lines at each `write`.
struct Log<'a> {
    site: &'a Site,
    path: String,
    written: usize,
}

impl<'a> Log<'a> {
    fn new(site: &'a Site) -> Self {
        let mut log = Self { site, path: site.source("app.log", b""), written: 0 };
        log.write();
        log
    }

    fn write(&mut self) {
        append(&self.path, &lines(self.written..self.written + 200));
        self.written += 200;
    }

    fn logrotate(&self, settings: &str) {
        let settings = format!("{} {{\n{}\n}}\n", self.path, settings.replace(", ", "\n"));
        let arguments = [
            "--force",
            "--state",
            "logrotate.state",
            &self.site.source("logrotate.conf", settings.as_bytes()),
        ];
        self.site.command("/usr/sbin/logrotate", &arguments).run().exits(0);
    }

    fn ship(&self, flags: &str) -> cli::Ran {
        self.site.sink(&self.path, flags).run()
    }

    fn follow(&self) -> Child {
        self.site.sink(&self.path, "--follow --checkpoint-every 10ms").start()
    }

    fn wait_for(&self, sink: &mut Child) {
        let length = lines(0..self.written).len() as u64;
        wait_until("all is durable", || {
            durable(self.site) >= length || sink.try_wait().unwrap().is_some()
        });
    }

    #[track_caller]
    fn assert_all_shipped(&self) {
        self.ship("").exits(0);
        self.site.assert_shipped(&lines(0..self.written));
    }
}

pub fn shell(site: &Site, script: &str) {
    site.command("sh", &["-ec", script]).run().exits(0);
}

const STYLES: [&str; 4] = [
    "create",
    "create, compress",
    "create, compress, delaycompress",
    "copytruncate, compress, delaycompress",
];

fn logrotate_is_followed_while_the_sink_runs(site: &Site) {
    let mut log = Log::new(site);
    let mut sink = log.follow();
    for style in STYLES.iter().flat_map(|style| [style; 2]) {
        log.wait_for(&mut sink);
        log.write();
        log.logrotate(&format!("rotate 2, {style}"));
        log.write();
    }
    log.wait_for(&mut sink);
    stop(sink);
    log.assert_all_shipped();
}

fn generations_rotated_while_it_was_down_are_read_in_order(site: &Site) {
    let mut log = Log::new(site);
    for style in STYLES {
        log.assert_all_shipped();
        for _ in 0..3 {
            log.write();
            log.logrotate(&format!("rotate 11, {style}"));
        }
        log.write();
        // Times are no guide: some tools compress without keeping them.
        shell(site, "for file in app.log.*; do touch $file; sleep 0.01; done");
        assert!(status(site)["source"]["lag_bytes"].as_u64().unwrap() > 0);
        log.assert_all_shipped();
        shell(site, "gzip app.log.1 2>/dev/null || true");
    }
}

fn a_lost_generation_stops_it_until_the_gap_is_accepted(site: &Site) {
    let mut log = Log::new(site);
    log.assert_all_shipped();
    for _ in 0..2 {
        log.write();
        log.logrotate("rotate 1, create, compress");
    }
    log.write();
    for flags in ["", "--follow"] {
        log.ship(flags).exits(5).says("source-gap").says(&log.path).says("--accept-gap");
    }
    site.assert_shipped(&lines(0..200));
    assert!(status(site)["source"]["lag_bytes"].is_null());
    log.ship("--accept-gap").exits(0).says("accepted a gap");
    log.ship("").exits(0);
    site.assert_shipped(&[lines(0..200), lines(400..800)].concat());
}

fn a_reused_inode_is_not_taken_for_the_same_file(site: &Site) {
    let mut log = Log::new(site);
    log.assert_all_shipped();
    // The same inode, with other bytes and more of them.
    shell(site, "mkdir away; cp app.log away/kept; : >app.log");
    log.write();
    log.write();
    log.ship("").exits(5).says("truncated, replaced or deleted");
    shell(site, "mv away/kept app.log.1");
    log.assert_all_shipped();
}

#[test]
fn other_ways_to_name_generations_are_understood() {
    for names in [
        ["app.log.1", "app.log.2", "app.log.3", "app.log.4"],
        ["app.0.log", "app.1.log", "app.2.log", "app.3.log"],
        ["app.log-20300131", "app.log-20300201", "app.log-20300202", "app.log-20310101"],
        [
            "app.2030-01-31.9.log",
            "app.2030-01-31.10.log",
            "app-2030-02-01T10-00-00.000.log",
            "app.log.2030-02-02_01",
        ],
    ] {
        let site = &Site::component();
        let mut log = Log::new(site);
        log.assert_all_shipped();
        for (name, then) in names.into_iter().zip(["gzip", "true", "gzip", "true"]) {
            log.write();
            shell(
                site,
                &format!(
                    "mv app.log {name}; touch app.log; touch -d 2001-01-01 {name}; {then} {name}"
                ),
            );
            if name == names[2] {
                log.assert_all_shipped();
                shell(site, "rm app*.gz");
            }
        }
        shell(site, "echo pid >app.log.lock; echo unrelated >app-2.log");
        log.write();
        log.assert_all_shipped();
        log.write();
        shell(site, "mv app.log app.log.old");
        log.write();
        log.assert_all_shipped();
    }
}

#[test]
fn a_hole_between_generations_is_a_gap() {
    let site = &Site::component();
    let mut log = Log::new(site);
    log.assert_all_shipped();
    for _ in 0..3 {
        log.logrotate("rotate 9, create");
        log.write();
    }
    shell(site, "mv app.log.2 aside");
    log.ship("").exits(5).says("generation number 2 is missing");
    shell(site, "mv aside app.log.2");
    log.assert_all_shipped();
    shell(site, "mv app.log app.log.a");
    log.write();
    shell(site, "mv app.log app.log.b; touch app.log");
    log.assert_all_shipped();
}

#[test]
fn a_copy_is_not_shipped_before_or_after_its_truncation() {
    let site = &Site::component();
    let mut log = Log::new(site);
    log.assert_all_shipped();
    log.write();
    shell(site, "cp app.log app.log.1");
    // The sink reads more than the copy has.
    log.write();
    log.assert_all_shipped();
    shell(site, ": >app.log");
    log.write();
    log.assert_all_shipped();
}

#[test]
fn a_deleted_file_is_read_to_its_end_through_its_descriptor() {
    let site = &Site::component();
    let mut log = Log::new(site);
    let mut sink = log.follow();
    log.wait_for(&mut sink);
    cli::signal(&sink, Signal::STOP);
    let mut writer = std::fs::File::options().append(true).open(&log.path).unwrap();
    log.write();
    shell(site, "rm app.log");
    cli::signal(&sink, Signal::CONT);
    log.wait_for(&mut sink);
    // Its writer goes on for a while.
    writer.write_all(&lines(400..600)).unwrap();
    log.written += 200;
    log.write();
    // The sink lets the deleted file go at its next look, which more lines make sure of.
    log.wait_for(&mut sink);
    log.write();
    append(&log.path, b"half");
    log.wait_for(&mut sink);
    stop(sink).says("was removed").says("held back 4 bytes");
    log.assert_all_shipped();
}

#[test]
fn a_writer_may_finish_its_line_in_the_rotated_file() {
    let site = &Site::component();
    let ship = |script: &str| {
        shell(site, script);
        site.sink("app.log", "").run().exits(0)
    };
    ship("printf 'one\\ntw' >app.log");
    ship("mv app.log app.log.1; touch app.log").says("held back");
    ship("printf 'o\\nnever ended' >>app.log.1; echo three >app.log");
    ship("echo ' but late' >>app.log.1");
    assert_eq!(site.texts(), ["one\n", "two\nnever ended", "three\n", " but late\n"]);
}

#[test]
fn generations_that_start_alike_are_told_apart() {
    let site = &Site::component();
    let log = Log { site, path: site.source("app.log", b"started\n"), written: 0 };
    let mut expected = String::from("started\n");
    for style in ["create", "create, compress"] {
        log.ship("").exits(0);
        for rest in ["started\n", "started\n", "started\nworking\n"] {
            log.logrotate(&format!("rotate 9, {style}"));
            append(&log.path, rest.as_bytes());
            expected += rest;
        }
        log.ship("").exits(0);
        site.assert_shipped(expected.as_bytes());
        shell(site, "gzip app.log.? 2>/dev/null || true");
    }
}

#[test]
fn a_damaged_compressed_generation_is_a_gap() {
    let site = &Site::component();
    let mut log = Log::new(site);
    log.assert_all_shipped();
    for _ in 0..2 {
        log.logrotate("rotate 9, create, compress");
        log.write();
    }
    shell(site, "cp app.log.1.gz whole; truncate -s -200 app.log.1.gz");
    log.ship("").exits(5).says("does not decompress");
    shell(site, "mv whole app.log.1.gz");
    log.assert_all_shipped();
}

#[test]
fn older_generations_are_left_unless_a_glob_names_them() {
    let site = &Site::component();
    let mut log = Log::new(site);
    for _ in 0..3 {
        log.logrotate("rotate 9, create, compress, delaycompress");
        log.write();
    }
    log.ship("--name new").exits(0).says("app.log.3.gz\" is from before this sink");
    site.sink("app.log*", "--name all").run().exits(0);
    log.logrotate("rotate 9, create, compress, delaycompress");
    log.write();
    log.ship("--name new").exits(0);
    site.sink("app.log*", "--name all").run().exits(0);
    site.assert_shipped(&[lines(0..1000), lines(600..1000)].concat());
}

#[test]
fn a_glob_takes_files_as_they_come_and_go() {
    let site = &Site::component();
    let ship = |script: &str| {
        shell(site, script);
        site.sink("spool/**/*.log*", "").run()
    };
    ship("mkdir -p spool/deep; echo a >spool/a.log; echo b >spool/deep/b.log; echo no >spool/.hidden.log").exits(0);
    std::fs::write(site.scratch("spool").join(OsStr::from_bytes(b"\xff.log")), "odd\n").unwrap();
    ship("echo more >>spool/a.log; gzip spool/deep/b.log").exits(0);
    ship("rm spool/a.log; printf 'a\\nmore\\nhalf' >spool/c.log").exits(0).says("was removed");
    ship("mv spool away").exits(0).says("c.log\" has gone");
    ship("mv away spool; echo >>spool/c.log").exits(0);
    ship("mv spool away").exits(0);
    ship("mv away spool").exits(0);
    assert_eq!(site.texts(), ["a\nb\n", "more\nodd\n", "a\nmore\n", "half", "\n"]);
}

#[test]
fn a_log_in_another_directory_is_not_taken_for_one_with_the_same_banner() {
    let cases = [
        ("rm -r a", "b/0.log"),
        ("rm a/0.log; touch a/0.log", "b/0.log"),
        ("rm a/0.log; touch a/0.log", "b/1.log"),
    ];
    for (loss, other) in cases {
        let site = &Site::component();
        let ship = |script: &str| {
            shell(site, &format!("mkdir -p pods; cd pods; {script}"));
            site.sink("pods/*/*.log", "--on-gap continue --envelope").run().exits(0);
        };
        ship("mkdir a; echo banner >a/0.log; touch -d '1 second ago' a/0.log");
        ship(&format!("{loss}; mkdir b; printf 'banner\\nmore\\n' >{other}"));

        let labelled = |line: &str| {
            let record: serde_json::Value = serde_json::from_str(line).unwrap();
            let (_, file) = record["file"].as_str().unwrap().split_once("/pods/").unwrap();
            format!("{file} {}", record["message"].as_str().unwrap())
        };
        let shipped: Vec<_> = site.texts().concat().lines().map(labelled).collect();
        assert_eq!(
            shipped,
            ["a/0.log banner", &format!("{other} banner"), &format!("{other} more")]
        );
    }
}

#[test]
fn a_glob_never_takes_the_sinks_own_files() {
    let site = &Site::component();
    site.write("in.log", b"once\n");
    for _ in 0..2 {
        site.sink(&site.url("**/*.log"), "--suffix .log").run().exits(0);
    }
    assert_eq!(site.texts(), ["once\n"]);
}

#[test]
fn a_source_that_is_moved_or_changed_for_another_is_not_repeated() {
    let site = &Site::component();
    let log = Log::new(site);
    log.assert_all_shipped();
    shell(
        site,
        "mkdir new; cp app.log new/moved.log; rm app.log; echo moved >>new/moved.log; echo other >other.log",
    );
    for source in ["new/moved.log", "other.log", "new/moved.log"] {
        site.sink(source, "").run().exits(0);
    }
    site.assert_shipped(&[&lines(0..200)[..], b"moved\nother\n"].concat());
}
