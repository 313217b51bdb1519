//! Unchanged jobs on a real cluster, through kills, savepoints and changes of parallelism.

use onceward_tests::cluster::{Cluster, Setup};
use onceward_tests::jvm::{self, Flink};
use onceward_tests::scale;
use onceward_tests::site::Site;

const KINDS: [&str; 2] = ["files", "sql"];

#[test]
fn on_flink_1_20_each_record_is_there_once() {
    each_record_is_there_once(Flink("1.20"));
}

#[test]
fn on_flink_2_3_each_record_is_there_once() {
    each_record_is_there_once(Flink("2.3"));
}

/// A `FileSink` job and a SQL job, each of which writes to a disk and to MinIO.
struct Trial {
    cluster: Cluster,
    disk: Site,
    s3: Site,
    records: u64,
    jobs: [String; 2],
    /// What each job was started from.
    starts: [Option<String>; 2],
}

impl Trial {
    fn run(&mut self, rate: u64, parallelism: u32) {
        for (index, kind) in KINDS.into_iter().enumerate() {
            let outputs = format!("file://{},{}", self.disk.url(kind), self.s3.url(kind));
            let arguments = [kind, &self.records.to_string(), &rate.to_string(), &outputs];
            self.jobs[index] =
                self.cluster.run(&arguments, parallelism, self.starts[index].as_deref());
        }
    }

    fn count(&self, job: &str, what: &str) -> u64 {
        self.cluster.checkpoints(job)["counts"][what].as_u64().unwrap_or_default()
    }

    fn wait_for_checkpoints(&self) {
        let before = self.jobs.each_ref().map(|job| self.count(job, "completed"));
        for (job, before) in self.jobs.iter().zip(before) {
            self.cluster.wait_until("it saves checkpoints", |cluster| {
                assert!(!cluster.has_finished(job), "it has run out of records");
                self.count(job, "completed") >= before + 2
            });
        }
    }

    fn kill_task_manager(&mut self, number: usize) {
        let before = self.jobs.each_ref().map(|job| self.count(job, "restored"));
        self.cluster.kill_task_manager(number);
        for (job, before) in self.jobs.iter().zip(before) {
            self.cluster.wait_until("it restores", |_| self.count(job, "restored") > before);
        }
    }

    /// With no high availability, an operator starts each job from its newest checkpoint.
    fn kill_all(&mut self) {
        self.cluster.kill_all();
        let names = self.s3.names_ending("/_metadata");
        for (job, start) in self.jobs.iter().zip(&mut self.starts) {
            let prefix = format!("checkpoints/{job}/chk-");
            let number =
                |name: &String| name.strip_prefix(&prefix)?.split('/').next()?.parse::<u64>().ok();
            let newest = names.iter().filter_map(number).max().unwrap();
            *start = Some(self.s3.url(&format!("{prefix}{newest}")));
        }
    }

    fn stop(&mut self) {
        let savepoints = format!("file://{}", self.disk.url("savepoints"));
        self.starts = self.jobs.each_ref().map(|job| Some(self.cluster.stop(job, &savepoints)));
    }
}

fn each_record_is_there_once(flink: Flink) {
    let records = scale("ONCEWARD_FLINK_RECORDS", 100_000);
    let kills = scale("ONCEWARD_FLINK_KILLS", 1);
    // So slow that the last kill still meets a running job.
    let rate = records / (40 * kills + 100);

    let disk = Site::component();
    let s3 = Site::minio();
    let setup = Setup {
        flink,
        has_plugin: true,
        task_managers: 2,
        s3_port: s3.bucket().server.port,
        checkpoints: &s3.url("checkpoints"),
        java_flags: &jvm::SHORT_LIVED,
    };
    let cluster = Cluster::start(&disk.scratch("flink"), &setup);
    let mut trial =
        Trial { cluster, disk, s3, records, jobs: Default::default(), starts: [None, None] };

    let mut parallelism = 2;
    trial.run(rate, parallelism);
    for kill in 1..=kills {
        trial.wait_for_checkpoints();
        // At any moment of a checkpoint.
        std::thread::sleep(std::time::Duration::from_millis(fastrand::u64(..1000)));
        if kill % 7 == 0 {
            trial.kill_all();
            trial.run(rate, parallelism);
        } else {
            trial.kill_task_manager(kill as usize % 2);
        }
        if kill == kills / 2 {
            trial.wait_for_checkpoints();
            trial.stop();
            parallelism = 3;
            trial.run(rate, parallelism);
        }
    }
    trial.wait_for_checkpoints();
    trial.stop();

    // While the jobs are stopped, this must leave them what they need.
    for site in [&trial.disk, &trial.s3] {
        let mut query = onceward::report::Query::new("");
        query.abandoned_before = Some(u64::MAX);
        assert_eq!(site.once.gc(&query).unwrap().failures, []);
    }
    trial.run(records, 5 - parallelism);
    trial.jobs.iter().for_each(|job| trial.cluster.wait_for_end(job));

    for site in [&trial.disk, &trial.s3] {
        KINDS.into_iter().for_each(|kind| assert_holds_each_once(site, kind, records));
    }
    let logs = trial.cluster.logs();
    assert_eq!(logs[0].matches("onceward is active for file://, s3://, s3a://\n").count(), 1);
    assert!(!logs.concat().contains("Cannot create recoverable writer"));
}

fn assert_holds_each_once(site: &Site, kind: &str, records: u64) {
    let mut names = site.names();
    names.retain(|name| name.starts_with(kind));
    let receipts = format!("{kind}/.onceward-flink-receipts/");
    assert!(names.iter().any(|name| name.starts_with(&receipts) && name.ends_with(".receipt")));

    names.retain(|name| !name.contains("/.") && !name.ends_with('/'));
    let mut numbers = Vec::new();
    for name in &names {
        let text = String::from_utf8(site.read(name).unwrap()).unwrap();
        numbers.extend(text.lines().map(|line| line.parse::<u64>().unwrap()));
    }
    numbers.sort_unstable();
    assert!(
        numbers.iter().copied().eq(0..records),
        "{} has {} records",
        site.url(kind),
        numbers.len()
    );
    println!("{}: {records} records once each, in {} files", site.url(kind), names.len());
}
