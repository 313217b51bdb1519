//! SeaTunnel's real engine: nodes on loopback, and one job that counts.

use crate::cli::{self, Run};
use crate::site::{Site, files_below};
use crate::{jvm, servers, wait_until};
use serde_json::{Value, json};
use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::Mutex;

pub const JOB: &str = "7001";

/// Tests ask a node again and again, and should leave it the processors.
const POLL: std::time::Duration = std::time::Duration::from_millis(100);

pub struct Node {
    port: u16,
    process: Option<Child>,
    log: PathBuf,
}

/// One of SeaTunnel's jars. This release of the Maven plugin fetches a jar with no need of its parent's POM.
fn fetch(artifact: &str) -> PathBuf {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let jar = servers::TOOLS.with_file_name(format!("java/{}.jar", artifact.replace(':', "-")));
    if !jar.exists() {
        let mut maven = Command::new("mvn");
        maven.args(["--batch-mode", "org.apache.maven.plugins:maven-dependency-plugin:2.8:get"]);
        maven.arg(format!("-Dartifact=org.apache.seatunnel:{artifact}"));
        maven.arg("-Dtransitive=false").arg(format!("-Ddest={}", jar.display()));
        maven.env("MAVEN_OPTS", jvm::SHORT_LIVED.join(" ")).run().exits(0);
    }
    jar
}

/// The engine, with the plugin beside it as in `lib`. `ONCEWARD_SEATUNNEL` names its version.
pub fn class_path(storage: &str) -> Vec<PathBuf> {
    let version = std::env::var("ONCEWARD_SEATUNNEL").unwrap_or_else(|_| "2.3.8".into());
    let mut jars = vec![jvm::seatunnel_jar(), jvm::of_tests("classes")];
    jars.push(fetch(&format!("seatunnel-starter:{version}")));
    if storage == "hdfs" || version != "2.3.8" {
        jars.push(fetch("seatunnel-hadoop3-3.1.4-uber:2.3.8:jar:optional"));
    }
    jars
}

/// `plugin-config` for the site's `checkpoints`, as it is written for the `hdfs` storage.
fn plugin_config(site: &Site, storage: &str) -> Value {
    if site.is_disk() {
        let namespace = site.url("checkpoints/");
        return match storage {
            "localfile" => json!({ "namespace": namespace }),
            _ => {
                json!({ "namespace": namespace, "storage.type": "hdfs", "fs.defaultFS": "file:///tmp/" })
            }
        };
    }
    json!({
        "namespace": format!("/{}", site.key("checkpoints/")),
        "storage.type": "s3",
        "s3.bucket": format!("s3a://{}", site.bucket().name),
        "fs.s3a.endpoint": servers::endpoint(site.proxy().port),
        "fs.s3a.access.key": servers::KEY,
        "fs.s3a.secret.key": servers::SECRET,
        "fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
    })
}

impl Node {
    /// Starts one with a kind of `storage`. It joins `first`, if that is given.
    pub fn start(site: &Site, storage: &str, first: Option<&Self>) -> Self {
        let port = servers::free_port();
        let member = format!("127.0.0.1:{}", first.map_or(port, |first| first.port));
        // JSON is YAML too.
        let engine = json!({ "seatunnel": { "engine": {
            "backup-count": 1,
            "slot-service": { "dynamic-slot": true },
            "checkpoint": { "interval": 300, "timeout": 60_000, "storage": {
                "type": storage, "max-retained": 3, "plugin-config": plugin_config(site, storage),
            }},
        }}});
        let cluster = json!({ "hazelcast": {
            "cluster-name": "onceward",
            "network": {
                "rest-api": { "enabled": true, "endpoint-groups": {
                    "CLUSTER_WRITE": { "enabled": true }, "DATA": { "enabled": true },
                }},
                "join": {
                    "auto-detection": { "enabled": false },
                    "multicast": { "enabled": false },
                    "tcp-ip": { "enabled": true, "member-list": [member] },
                },
                "port": { "auto-increment": false, "port": port },
                "interfaces": { "enabled": true, "interfaces": ["127.0.0.1"] },
            },
            "properties": {
                "hazelcast.logging.type": "log4j2",
                "hazelcast.phone.home.enabled": false,
                "hazelcast.socket.bind.any": false,
                "hazelcast.wait.seconds.before.join": 0,
                "hazelcast.partition.count": 7,
                "hazelcast.max.no.heartbeat.seconds": 20,
                "hazelcast.heartbeat.interval.seconds": 1,
            },
        }});

        let mut java = site.equip(site.command("java", &jvm::SHORT_LIVED));
        for (name, settings) in [("seatunnel", engine), ("hazelcast", cluster)] {
            let path = site.source(&format!("{name}-{port}.yaml"), settings.to_string().as_bytes());
            java.arg(format!("-D{name}.config={path}"));
        }
        std::fs::create_dir_all(site.scratch("connectors")).unwrap();
        site.source("connectors/plugin-mapping.properties", b"");
        java.env("SEATUNNEL_HOME", site.scratch(""));
        java.arg(format!("-Djava.io.tmpdir={}", site.scratch("").display()));
        java.args(jvm::module_flags()).arg("--class-path");
        java.arg(std::env::join_paths(class_path(storage)).unwrap());
        java.arg("org.apache.seatunnel.core.starter.seatunnel.SeaTunnelServer");

        let log = site.scratch(&format!("node-{port}.log"));
        let out = File::create(&log).unwrap();
        let process = java.stderr(out.try_clone().unwrap()).stdout(out).spawn().unwrap();
        let node = Self { port, process: Some(process), log };
        wait_until("the node starts", || node.log().contains(" is STARTED"));
        node
    }

    pub fn log(&self) -> String {
        std::thread::sleep(POLL);
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap()).into()
    }

    fn request(&self, path: &str, body: Option<&Value>) -> Value {
        std::thread::sleep(POLL);
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--noproxy", "*", "--max-time", "60"]);
        curl.arg(format!("http://127.0.0.1:{}/hazelcast/rest/maps/{path}", self.port));
        if let Some(body) = body {
            curl.args(["--header", "Content-Type: application/json", "--data", &body.to_string()]);
        }
        serde_json::from_slice(&curl.run().stdout).unwrap_or_default()
    }

    /// Starts the job, or restores it. Gives the engine's answer.
    pub fn submit(&self, restores: bool) -> Value {
        let job = json!({
            "env": {
                "job.mode": "STREAMING", "parallelism": 1, "checkpoint.interval": 300,
                "job.retry.times": 1000, "job.retry.interval.seconds": 1,
            },
            "source": [{ "plugin_name": "Counter" }],
            "sink": [{ "plugin_name": "Ranges" }],
        });
        self.request(&format!("submit-job?jobId={JOB}&isStartWithSavePoint={restores}"), Some(&job))
    }

    pub fn job_status(&self) -> String {
        self.request(&format!("job-info/{JOB}"), None)["jobStatus"]
            .as_str()
            .unwrap_or_default()
            .into()
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        cli::signal(self.process.as_ref().unwrap(), signal);
    }
}

/// `kill -9`.
impl Drop for Node {
    fn drop(&mut self) {
        cli::kill(self.process.take().unwrap());
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().filter(|line| !line.starts_with("\tat ")).collect();
            println!("{}", lines[lines.len().saturating_sub(120)..].join("\n"));
        }
    }
}

/// How many numbers the job has committed. Each must be there once.
pub fn committed(site: &Site) -> u64 {
    let range = |name: String| {
        let (first, last) = name.split_once('-').unwrap();
        (first.parse::<u64>().unwrap(), last.parse::<u64>().unwrap())
    };
    let mut ranges: Vec<_> =
        files_below(&site.scratch("committed")).into_iter().map(range).collect();
    ranges.sort_unstable();
    ranges.iter().fold(0, |next, (first, last)| {
        assert_eq!(*first, next, "{ranges:?}");
        last + 1
    })
}

/// Waits until the job has committed so many more checkpoints.
pub fn await_commits(site: &Site, count: usize) {
    let commits = || files_below(&site.scratch("committed")).len();
    let wanted = commits() + count;
    wait_until("the job commits", || commits() >= wanted);
}
