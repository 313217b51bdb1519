//! A Collector that is killed, loses its power and its store, while the OpenTelemetry SDK feeds it.

use super::{Collector, Ports};
use crate::cli::Run;
use crate::proxy::Action;
use crate::site::Site;
use crate::volume::{Filesystem, Volume};
use crate::{go, scale, wait_until};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

static SENDER: LazyLock<PathBuf> = LazyLock::new(|| go::build("tests/senders", "./sdk"));

pub const SENDERS: usize = 16;

pub struct Trial<'a> {
    site: &'a Site,
    /// The Collector's disk: its working directory, and the store unless that is a bucket.
    volume: Volume,
    pub records: u64,
    kills: u64,
    outage: Duration,
    /// For a peer that may not get over an outage by itself.
    pub may_restart: bool,
    /// Whether it was restarted, since it had acknowledged nothing for half a minute after the outage.
    pub was_restarted: bool,
}

impl<'a> Trial<'a> {
    pub fn short(site: &'a Site) -> Self {
        Self::new(site, scale("ONCEWARD_RECORDS", 20_000), scale("ONCEWARD_KILLS", 4), 2)
    }

    pub fn long(site: &'a Site) -> Self {
        Self::new(site, 1_000_000, 50, 60)
    }

    fn new(site: &'a Site, records: u64, kills: u64, outage_seconds: u64) -> Self {
        let volume = Volume::with_size(
            Filesystem::Ext4,
            &site.scratch("store"),
            (64 << 20) + records * 1000,
        );
        let outage = Duration::from_secs(outage_seconds);
        Self { site, volume, records, kills, outage, may_restart: false, was_restarted: false }
    }

    /// Returns once every record and span is acknowledged.
    pub fn feed(&mut self, collector: &mut Collector, ports: Ports, senders_with_uids: usize) {
        let mut sender = self.site.command(&*SENDER, &[]);
        sender.args(ports.addresses()).arg(self.records.to_string());
        sender.args([SENDERS, senders_with_uids].map(|count| count.to_string()));
        let mut sender = Ended(sender.start());
        let counts = BufReader::new(sender.0.stdout.take().unwrap()).lines();

        let acknowledged = std::sync::Arc::new(AtomicU64::new(0));
        let noted = acknowledged.clone();
        std::thread::spawn(move || {
            counts
                .map_while(Result::ok)
                .for_each(|count| _ = noted.fetch_max(count.parse().unwrap(), SeqCst));
        });
        let wait_for =
            |count| wait_until("more is acknowledged", || acknowledged.load(SeqCst) >= count);
        self.torment(collector, wait_for, || acknowledged.load(SeqCst));
        wait_for(self.records);
    }

    /// Starts the Collector, and leaves it running. `reach` returns once so many records are under way.
    pub fn torment(
        &mut self,
        collector: &mut Collector,
        mut reach: impl FnMut(u64),
        progress: impl Fn() -> u64,
    ) {
        collector.command().current_dir(self.site.path(""));
        let mut rng = fastrand::Rng::with_seed(scale("ONCEWARD_SEED", 1));
        let events = self.kills + 2;
        collector.start();
        for event in 1..=events {
            reach(self.records * event / (events + 1));
            std::thread::sleep(Duration::from_micros(rng.u64(..20_000)));
            if event == events / 3 {
                self.take_the_store_away();
                if !self.may_restart || moves_on(&progress) {
                    continue;
                }
                self.was_restarted = true;
            }
            collector.kill();
            if event == 2 * events / 3 {
                self.volume.cut_power();
            }
            collector.start();
        }
    }

    /// A bucket stops answering, and a disk fills up.
    fn take_the_store_away(&self) {
        if !self.site.is_disk() {
            self.site.proxy().set(|_| Action::Reset);
            std::thread::sleep(self.outage);
            return self.site.proxy().heal();
        }
        let ballast = File::create(self.site.path("ballast")).unwrap();
        let mut size = 0;
        let mut step = 1 << 30;
        while step >= 4096 {
            match rustix::fs::fallocate(&ballast, rustix::fs::FallocateFlags::empty(), size, step) {
                Ok(()) => size += step,
                Err(_) => step /= 2,
            }
        }
        std::thread::sleep(self.outage);
        ballast.set_len(0).unwrap();
        ballast.sync_all().unwrap();
    }
}

fn moves_on(progress: impl Fn() -> u64) -> bool {
    let before = progress();
    (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        progress() > before
    })
}

/// The sender would try forever after a test has failed.
struct Ended(std::process::Child);

impl Drop for Ended {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
