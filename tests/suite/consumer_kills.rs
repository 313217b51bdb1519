//! A consumer deletes each file as it appears, while a sink is killed again and again. No run gets a flag.
//! `ONCEWARD_KILLS` sets how many kills there are.

use onceward_tests::cli::{self, Run};
use onceward_tests::parts::{Consumer, lines};
use onceward_tests::proxy::Action;
use onceward_tests::site::Site;
use onceward_tests::{scale, wait_until};
use std::process::{Child, Command};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

const NODE_SINK: &str = r#"import fs from "node:fs";
import { Client } from "onceward";
const lines = fs.readFileSync("source", "utf8").split(/(?<=\n)/);
const sink = await new Client("store").sink("out", { rollSize: 300 });
for (let at = sink.position ? Number(Buffer.from(sink.position)) : 0; at < lines.length; ) {
  await sink.write(lines[at++]);
  if (at % 40 === 0) await sink.checkpoint(String(at));
}
await sink.finish(String(lines.length));"#;

struct Trial<'a> {
    site: &'a Site,
    sink: &'a (dyn Fn() -> Command + Sync),
    consumer: Mutex<Consumer>,
}

impl Trial<'_> {
    /// `kill` ends one run, given its number. Each run finds `step` more lines in the source.
    fn run(&self, kills: u64, step: usize, mut kill: impl FnMut(u64, Child)) {
        let is_done = AtomicBool::new(false);
        let source = |run: u64| lines(0..(run as usize + 3) * step);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    self.consumer.lock().unwrap().take(self.site);
                    std::thread::sleep(Duration::from_millis(if self.site.is_disk() {
                        1
                    } else {
                        30
                    }));
                }
            });
            let killed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                for run in 0..kills {
                    let (path, whole) = (self.site.scratch("source"), source(run));
                    let written = path.metadata().map_or(0, |found| found.len() as usize);
                    crate::sink_command::append(path.to_str().unwrap(), &whole[written..]);
                    kill(run, (self.sink)().start());
                }
                (self.sink)().run().exits(0);
            }));
            is_done.store(true, Relaxed);
            killed.unwrap();
        });
        let consumer = &mut *self.consumer.lock().unwrap();
        consumer.take(self.site);
        assert!(consumer.bytes() == source(kills - 1), "records were lost or repeated");
        let left = self.site.names().into_iter().filter(|name| name.contains("/staged/"));
        // Each of the three retained checkpoints keeps the receipt of the file that it has as open.
        assert!(left.count() <= 3, "receipts or staging pile up: {:?}", self.site.names());
        println!("{kills} runs, {} files", consumer.files());
    }

    /// Waits until the run has published a file, and then a random time.
    fn let_publish(&self, child: &mut Child, rng: &mut fastrand::Rng, most: Duration) {
        let files = || self.consumer.lock().unwrap().files();
        let before = files();
        wait_until("a file appears", || files() > before || child.try_wait().unwrap().is_some());
        std::thread::sleep(most.mul_f64(rng.f64()));
    }
}

#[track_caller]
fn kill(child: Child) {
    let ran = cli::kill(child);
    assert!(ran.status.code().is_none(), "it ended by itself: {}", ran.stderr);
}

fn on_a_disk(site: &Site, sink: &(dyn Fn() -> Command + Sync)) {
    let trial = Trial { site, sink, consumer: Mutex::default() };
    let mut rng = fastrand::Rng::with_seed(1);
    trial.run(scale("ONCEWARD_KILLS", 20), 800, |_, mut child| {
        trial.let_publish(&mut child, &mut rng, Duration::from_millis(8));
        kill(child);
    });
}

fn command(site: &Site) -> Command {
    site.sink("source", "--checkpoint-every 5ms --roll-size 300")
}

#[test]
fn from_rust_on_a_disk() {
    let site = Site::component();
    on_a_disk(&site, &|| command(&site));
}

#[test]
fn from_node_on_a_disk() {
    let site = Site::component();
    site.install_package();
    on_a_disk(&site, &|| site.node(&["--input-type=module", "--eval", NODE_SINK]));
}

/// Every other run is stopped at a request that publishes. That lands once the next run has published too.
#[test]
fn on_minio_with_requests_held_past_a_takeover() {
    let site = Site::minio();
    let sink = || command(&site);
    let trial = Trial { site: &site, sink: &sink, consumer: Mutex::default() };
    let (proxy, mut rng) = (site.proxy(), fastrand::Rng::with_seed(1));
    trial.run(scale("ONCEWARD_KILLS", 12), 40, |run, mut child| {
        let held = proxy.held();
        if run % 2 == 0 {
            proxy.spoil(1, Action::Hold, |request| request.publishes());
            wait_until("it publishes", || {
                proxy.held() > held || child.try_wait().unwrap().is_some()
            });
            return kill(child);
        }
        trial.let_publish(&mut child, &mut rng, Duration::from_millis(60));
        kill(child);
        trial.consumer.lock().unwrap().take(&site);
        proxy.release(held);
    });
    assert_eq!(site.open_uploads(), []);
}
