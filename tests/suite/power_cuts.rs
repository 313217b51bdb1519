//! The power goes right after each acknowledgement, on real filesystems.

use crate::checkpoints::all;
use onceward::checkpoint::JobOptions;
use onceward::report::Query;
use onceward::sink::SinkOptions;
use onceward::{Handle, Options, Outcome};
use onceward_tests::cli::{self, Ran, Run};
use onceward_tests::parts::{Consumer, lines};
use onceward_tests::site::Site;
use onceward_tests::volume::{Filesystem, Volume};
use onceward_tests::{data, node, scale};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Host {
    Rust,
    /// On a filesystem with no rename that never replaces.
    RustWithLinks,
    Node,
}

const HOSTS: [Host; 3] = [Host::Rust, Host::RustWithLinks, Host::Node];

/// There are eight, so that 24 cuts in a row pair each with each host.
const ACTIONS: [&str; 8] =
    ["checkpoint", "sink", "commit", "overwrite", "resume", "publish", "persist", "cp"];

struct Trial {
    // It is unmounted before the site's directory goes.
    volume: Volume,
    site: Site,
    rng: fastrand::Rng,
    host: Host,
    lines: usize,
    consumer: Consumer,
}

impl Trial {
    fn on(filesystem: Filesystem) -> Self {
        let site = Site::component();
        Self {
            volume: Volume::new(filesystem, &site.scratch("store")),
            site,
            rng: fastrand::Rng::with_seed(scale("ONCEWARD_SEED", 1) + filesystem as u64),
            host: Host::Rust,
            lines: 0,
            consumer: Consumer::default(),
        }
    }

    fn run(&self, arguments: &[&str], tampering: Option<&str>) -> Ran {
        let [action, name, source, ..] = arguments else { unreachable!() };
        let mut strace = self.site.equip(self.site.command("strace", &["-f", "-o", "/dev/null"]));
        strace.args(["-e", "trace=fsync,fdatasync,renameat2,linkat"]);
        if let Some(tampering) = tampering {
            strace.arg(format!("--inject={tampering}"));
        }
        if self.host == Host::RustWithLinks {
            strace.arg("--inject=renameat2:error=EINVAL");
            // Their first link names an unnamed file, which such a filesystem has not either.
            if ["checkpoint", "sink", "cp"].contains(action) {
                strace.arg("--inject=linkat:error=EPERM:when=1");
            }
        }
        match (*action, self.host) {
            ("cp", _) => {
                return strace
                    .arg(self.site.binary())
                    .args(["cp", source, &self.site.url(name)])
                    .run();
            }
            (_, Host::Node) => strace.arg("node").arg(node::sources().join("test/actor.js")),
            _ => strace.arg(cli::example("actor")),
        };
        strace.arg(self.site.path("")).args(arguments).run()
    }

    /// Runs a step to its end, and cuts the power. A first try may be killed, so that the second finds
    /// work that is not durable.
    fn act(&mut self, action: &str, name: &str, bytes: &[u8], handle: Option<&Handle>) -> Ran {
        self.volume.sync();
        let source = self.site.source("source", bytes);
        let handle = serde_json::json!(handle);
        let arguments = [action, name, &source, handle.as_str().unwrap_or_default()];
        if self.rng.bool() {
            let kill = match self.rng.u8(..4) {
                0 => format!("fdatasync:signal=KILL:when={}", self.rng.u8(1..=3)),
                _ => format!("fsync:signal=KILL:when={}", self.rng.u8(1..=12)),
            };
            self.run(&arguments, Some(&kill));
        }
        let ran = self.run(&arguments, None).exits(0);
        self.volume.cut_power();
        ran
    }

    fn round(&mut self, number: usize) {
        let action = ACTIONS[number % ACTIONS.len()];
        self.host = HOSTS[number % HOSTS.len()];
        println!("cut {number}: {action} by {:?}", self.host);
        let name = &format!("{number}/new/file");
        let bytes = &data::bytes(number as u64, self.rng.usize(2..150_000));
        let (first, second) = bytes.split_at(bytes.len() / 2);

        if self.rng.u8(..3) == 0 {
            self.crowd(&format!("{number}/new/.onceward"));
        }
        match action {
            "checkpoint" => self.checkpoint(name, bytes),
            "sink" => self.sink(),
            "commit" => {
                let handle = match self.rng.bool() {
                    true => self.site.sealed(name, bytes),
                    false => self
                        .site
                        .resumed(&self.site.persisted(name, first), second)
                        .persist()
                        .unwrap(),
                };
                self.act(action, name, bytes, Some(&handle));
                self.take(name, bytes);
                assert_eq!(self.site.once.commit(&handle).unwrap(), Outcome::AlreadyPublished);
                assert_eq!(self.site.read(name), None);
            }
            "persist" | "resume" => {
                let ran = match action {
                    "persist" => self.act(action, name, bytes, None),
                    _ => self.act(action, name, second, Some(&self.site.persisted(name, first))),
                };
                let handle = serde_json::from_value(ran.json()).unwrap();
                self.site.once.recover(&handle, &Options::new()).unwrap().commit().unwrap();
                self.take(name, bytes);
            }
            _ => {
                if action == "overwrite" {
                    self.site.write(name, first);
                }
                self.act(action, name, bytes, None);
                self.take(name, bytes);
            }
        }
    }

    /// Fills a staging directory, so that its new streams go to shards.
    fn crowd(&self, staging: &str) {
        (0..128).for_each(|number| self.site.write(&format!("{staging}/{number}"), b""));
    }

    fn take(&self, name: &str, expected: &[u8]) {
        self.site.assert_holds(name, expected);
        self.site.remove(name);
    }

    fn checkpoint(&mut self, name: &str, bytes: &[u8]) {
        self.act("checkpoint", name, bytes, None);
        self.take(name, bytes);
        assert_eq!(self.site.once.verify(&Query::new("job")).unwrap().findings, []);

        let store = self.site.once.checkpoints("job");
        let latest = store.take_over(&JobOptions::new()).unwrap().1.expect("a checkpoint");
        assert!(all(store.read_state(&latest)) == bytes, "an older checkpoint is loaded");
        assert_eq!(self.site.read(name), None);
    }

    fn sink(&mut self) {
        self.lines += self.rng.usize(1..300);
        let input = lines(0..self.lines);
        self.act("sink", "", &input, None);
        self.consumer.take(&self.site);

        let (sink, position) = self.site.once.sink("out", &SinkOptions::new()).unwrap();
        let position = position.expect("a position");
        assert_eq!(position, input.len().to_string().as_bytes());
        // Otherwise its open file goes on through the next cut.
        if self.rng.bool() {
            sink.finish(&position).unwrap();
            self.consumer.take(&self.site);
            assert!(self.consumer.bytes() == input);
        }
    }

    fn finish(mut self) {
        self.site.once.sink("out", &SinkOptions::new()).unwrap().0.finish(b"0").unwrap();
        self.consumer.take(&self.site);
        assert!(self.consumer.bytes() == lines(0..self.lines));
    }
}

/// The filesystems start at different pairs of action and host.
fn survives(filesystem: Filesystem, first: usize, cuts: u64) {
    let mut trial = Trial::on(filesystem);
    trial.site.node(&["--version"]).run().exits(0);
    for number in (first..).take(scale("ONCEWARD_CUTS", cuts) as usize) {
        trial.round(number);
    }
    trial.finish();
}

#[test]
fn ext4_without_a_journal() {
    survives(Filesystem::Ext4WithoutJournal, 0, 24);
}

#[test]
fn ext4() {
    survives(Filesystem::Ext4, 0, 8);
}

#[test]
fn xfs() {
    survives(Filesystem::Xfs, 8, 8);
}

#[test]
fn btrfs() {
    survives(Filesystem::Btrfs, 16, 8);
}

#[test]
fn a_cut_loses_what_was_not_synced() {
    use Filesystem::*;
    for filesystem in [Ext4, Ext4WithoutJournal, Xfs, Btrfs] {
        let mut trial = Trial::on(filesystem);
        let source = trial.site.source("source", b"bytes");
        trial.run(&["publish", "file", &source], Some("fsync,fdatasync:retval=0")).exits(0);
        trial.site.assert_holds("file", b"bytes");
        trial.volume.cut_power();
        assert_eq!(trial.site.read("file"), None, "{filesystem:?}");
    }
}
