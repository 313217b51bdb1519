//! Real Flink in a JVM of its own, which makes and restores the snapshots of one small job.

use crate::cli::{Run, repository};
use crate::jvm::{self, Flink};
use crate::servers;
use crate::site::Site;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

pub type Settings<'a> = &'a [(&'a str, &'a str)];

/// Each has its name in 1.15, and its later one.
const SETTINGS: Settings = &[
    ("rest.bind-port", "0"),
    ("parallelism.default", "2"),
    // Hadoop's threads keep the class loader of the first job.
    ("classloader.check-leaked-classloader", "false"),
    ("restart-strategy", "none"),
    ("restart-strategy.type", "none"),
    ("execution.checkpointing.min-pause", "10000 d"),
    ("pipeline.sources.pause-until-first-checkpoint", "false"),
    ("execution.checkpointing.externalized-checkpoint-retention", "RETAIN_ON_CANCELLATION"),
    ("state.checkpoints.num-retained", "3"),
    ("state.storage.fs.memory-threshold", "1kb"),
];

pub const ROCKSDB: Settings = &[
    ("state.backend", "rocksdb"),
    ("state.backend.type", "rocksdb"),
    ("state.backend.incremental", "true"),
];

pub struct Driver<'a> {
    site: &'a Site,
    flink: Flink,
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl<'a> Driver<'a> {
    pub fn start(site: &'a Site, flink: Flink) -> Self {
        let classes = site.scratch("classes");
        let libraries = flink.home().join("lib/*");
        let class_path = std::env::join_paths([&classes, &libraries]).unwrap();
        if !classes.exists() {
            let sources =
                repository().join("host/jvm/tests/src/main/java/onceward/tests/snapshots");
            let mut javac = site.equip(site.command("javac", &["-proc:none", "--release=11"]));
            javac.args(jvm::SHORT_LIVED.map(|flag| format!("-J{flag}")));
            javac.arg("-d").arg(&classes).arg("--class-path").arg(&class_path);
            javac.args(sources.read_dir().unwrap().map(|source| source.unwrap().path()));
            javac.run().exits(0);
        }

        std::fs::create_dir_all(site.scratch("tmp")).unwrap();
        let mut java = site.equip(site.command("java", &jvm::SHORT_LIVED));
        java.args(jvm::module_flags()).arg("--class-path").arg(class_path);
        java.arg(format!("-Djava.io.tmpdir={}", site.scratch("tmp").display()));
        java.arg("onceward.tests.snapshots.Driver");
        let mut process = java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        Self { site, flink, process, answers }
    }

    fn ask(&mut self, command: &str, settings: &[Settings]) -> String {
        let words = settings.concat().into_iter().map(|(name, value)| format!("\t{name}\t{value}"));
        let line = format!("{command}{}\n", words.collect::<String>());
        self.process.stdin.as_ref().unwrap().write_all(line.as_bytes()).unwrap();
        let mut lines = (&mut self.answers).lines().map(Result::unwrap);
        let answer = lines.find_map(|line| line.strip_prefix("answer: ").map(String::from));
        answer.expect("the JVM has ended")
    }

    /// Each is `onceward`, or one of Flink's S3 plugins: `hadoop` or `native`.
    pub fn load_plugins(&mut self, plugins: &[&str]) {
        let folder = self.site.scratch(&plugins.join("-"));
        for plugin in plugins {
            match *plugin {
                "onceward" => jvm::install(&jvm::plugin_jar(), &folder.join("all")),
                kind => self.flink.install_s3(kind, &folder.join("all")),
            }
        }

        let port = if self.site.is_disk() { 1 } else { self.site.proxy().port };
        let settings = [
            ("folder", folder.to_str().unwrap()),
            ("s3.endpoint", &servers::endpoint(port)),
            ("s3.access-key", servers::KEY),
            ("s3.secret-key", servers::SECRET),
            ("s3.path.style.access", "true"),
            ("s3.path-style-access", "true"),
            ("s3.endpoint.region", servers::REGION),
            ("s3.region", servers::REGION),
            ("io.tmp.dirs", &self.site.scratch("tmp").display().to_string()),
        ];
        assert_eq!(self.ask("plugins", &[&settings]), "loaded");
    }

    fn url(&self, name: &str) -> String {
        let scheme = if self.site.is_disk() { "file://" } else { "" };
        format!("{scheme}{}", self.site.url(name))
    }

    /// A job keeps all its files below `job`, in `checkpoints`, `savepoints`, `changelog` and `out`.
    fn run(&mut self, command: &str, job: &str, settings: &[Settings]) -> String {
        let url = |own| self.url(&format!("{job}/{own}"));
        let places = [
            ("out", &*url("out")),
            ("savepoints", &url("savepoints")),
            ("state.checkpoints.dir", &url("checkpoints")),
            ("dstl.dfs.base-path", &url("changelog")),
        ];
        self.ask(command, &[&[SETTINGS, &places], settings].concat())
    }

    fn name_of(&self, answer: &str) -> String {
        let root = self.site.url("");
        answer.split_once(&root).filter(|_| !answer.starts_with("failed")).expect(answer).1.into()
    }

    /// Runs a job through three snapshots, and gives the last one's name. That has open and pending files.
    pub fn snapshot(&mut self, job: &str, settings: &[Settings]) -> String {
        let answer = self.run("snapshot", job, settings);
        self.name_of(&answer)
    }

    /// The same, and then `kill -9`.
    pub fn snapshot_and_die(mut self, job: &str, settings: &[Settings]) -> String {
        let answer = self.run("hang", job, settings);
        self.name_of(&answer)
    }

    /// Runs the job to its end. The error is what Flink printed.
    pub fn restore(&mut self, job: &str, from: &str, settings: &[Settings]) -> Result<(), String> {
        let from = self.url(from);
        let elsewhere = format!("file://{}", self.site.scratch("later").display());
        let own = [("from", &*from), ("state.checkpoints.dir", &elsewhere)];
        match self.run("restore", job, &[settings, &[&own]].concat()) {
            answer if answer == "finished" => Ok(()),
            failure => Err(failure),
        }
    }
}

impl Drop for Driver<'_> {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
