//! `kill -9` of a sink, at seeded moments. `ONCEWARD_KILL_FILE` names a real file of lines to ship,
//! and `ONCEWARD_KILLS` the kills on a disk; S3 gets a quarter.

use crate::sink_command::append;
use onceward::report::Query;
use onceward_core::sink::LedgerItem;
use onceward_tests::cli::{self, Run};
use onceward_tests::parts::lines;
use onceward_tests::site::Site;
use onceward_tests::{on_sites, scale, servers};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::time::{Duration, Instant};

on_sites!([component, minio]: plain, gzip, zstd, while_written_and_rotated);
on_sites!([native, seaweedfs]: plain);

struct Trial<'a> {
    site: &'a Site,
    source: String,
    size: u64,
    kills: u64,
}

impl<'a> Trial<'a> {
    fn new(site: &'a Site) -> Self {
        let source = std::env::var("ONCEWARD_KILL_FILE")
            .unwrap_or_else(|_| site.source("source", &lines(0..400_000)));
        let kills = scale("ONCEWARD_KILLS", 60) / if site.is_disk() { 1 } else { 4 };
        Self { site, size: fs::metadata(&source).unwrap().len(), source, kills }
    }

    /// The bytes of the source that the sink has acknowledged.
    fn shipped(&self) -> u64 {
        let store = self.site.once.store();
        let items = onceward_core::sink::read_ledger(&**store, "out/.onceward-sink").unwrap();
        let offset = |item: LedgerItem| {
            let LedgerItem::Entry(_, value) = item else { return None };
            serde_json::from_slice::<serde_json::Value>(&value).unwrap()["file"][1]["shipped"]["offset"].as_u64()
        };
        items.into_iter().filter_map(offset).sum()
    }

    /// Every third run is killed as it recovers. The others then live for a random time, whose bound
    /// is steered so that the kills spread over the whole input.
    fn kill_repeatedly(&self, path: &str, flags: &str, mut meanwhile: impl FnMut(u64) + Send) {
        let roll_size = self.size / if flags.contains("--compress") { 150 } else { 30 };
        let flags = format!("--checkpoint-every 5ms --roll-size {roll_size} {flags}");
        let (mut rng, mut reach, mut recovery) =
            (fastrand::Rng::with_seed(1), Duration::from_millis(20), Duration::ZERO);
        let (mut kills, mut advances, mut shipped) = (0, 0, 0);
        while kills < self.kills || shipped < self.size / 4 * 3 {
            let (goal, recovers) =
                (self.size * kills.min(self.kills) / (self.kills + 2), kills % 3 != 2);
            let ran = std::thread::scope(|scope| {
                scope.spawn(|| meanwhile(goal));
                let (began, mut sink) =
                    (Instant::now(), self.site.sink(path, &format!("{flags} --follow")).start());
                if recovers {
                    // The first line of its log.
                    sink.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
                    recovery = began.elapsed();
                }
                std::thread::sleep(if recovers { reach } else { recovery }.mul_f64(rng.f64()));
                cli::kill(sink)
            });
            assert!(ran.status.code().is_none() && !ran.stderr.contains("Next:"), "{}", ran.stderr);
            let before = std::mem::replace(&mut shipped, self.shipped());
            assert!(shipped >= before, "acknowledged bytes were lost");
            (kills, advances) = (kills + 1, advances + u64::from(shipped > before));
            if recovers && shipped < goal {
                reach = reach.mul_f64(1.3).min(Duration::from_secs(60));
            } else if shipped > before.max(goal) {
                reach = reach.mul_f64(0.6);
            }
        }
        meanwhile(self.size);
        self.site.sink(path, &format!("{flags} --final")).run().exits(0);
        let files = self.site.parts().len();
        println!(
            "{kills} kills, {advances} of them after progress; {} bytes in {files} files",
            self.size
        );
    }

    fn assert_identical(&self, tool: Option<&str>) {
        let unpack = tool
            .map_or("cat".into(), |tool| format!("{} -dc", servers::TOOLS.join(tool).display()));
        let mut compare = self
            .site
            .command("sh", &["-c", &format!("{unpack} | cmp - \"$0\""), &self.source])
            .start();
        let mut input = compare.stdin.take().unwrap();
        for name in self.site.parts() {
            let _ = input.write_all(&self.site.read(&name).unwrap());
        }
        drop(input);
        cli::finish(compare).exits(0);
        assert_eq!((self.site.staged(), self.site.open_uploads()), (vec![], vec![]));
        assert_eq!(self.site.once.verify(&Query::new("out")).unwrap().findings, []);
    }
}

fn ship(site: &Site, tool: Option<&str>) {
    let trial = Trial::new(site);
    trial.kill_repeatedly(
        &trial.source,
        &tool.map_or(String::new(), |tool| format!("--compress {tool}")),
        drop,
    );
    trial.assert_identical(tool);
}

fn plain(site: &Site) {
    ship(site, None);
}

fn gzip(site: &Site) {
    ship(site, Some("gzip"));
}

fn zstd(site: &Site) {
    ship(site, Some("zstd"));
}

fn while_written_and_rotated(site: &Site) {
    let (trial, path) = (Trial::new(site), site.source("app.log", b""));
    // A sink ships only the generations that come after its first start.
    site.sink(&path, "").run().exits(0);
    let (mut source, mut written, mut generations) =
        (BufReader::new(File::open(&trial.source).unwrap()), 0, 0);
    let step = trial.size / trial.kills / 7;
    trial.kill_repeatedly(&path, "", |goal| {
        while written < trial.size.min(goal + 10 * step) {
            let mut bytes = Vec::new();
            source.by_ref().take(step).read_to_end(&mut bytes).unwrap();
            let rotates = written * 40 / trial.size > generations;
            if rotates {
                source.read_until(b'\n', &mut bytes).unwrap();
            }
            append(&path, &bytes);
            written += bytes.len() as u64;
            if rotates {
                let name =
                    |number| if number == 0 { path.clone() } else { format!("{path}.{number}") };
                (0..=generations)
                    .rev()
                    .for_each(|number| fs::rename(name(number), name(number + 1)).unwrap());
                append(&path, b"");
                generations += 1;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    });
    assert!(generations > 30);
    trial.assert_identical(None);
}
