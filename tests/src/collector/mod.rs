//! A real OpenTelemetry Collector, made by its own builder from the manual's manifest.

pub mod trial;

use crate::cli::{self, Run, repository};
use crate::servers::{TOOLS, free_port};
use crate::site::Site;
use crate::{go, wait_until};
use rustix::process::Signal;
use serde_json::{Value, json};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::LazyLock;

const VERSION: &str = "v0.165.0";

pub static MANUALS: LazyLock<PathBuf> = LazyLock::new(|| build("manuals", &[]));

/// With the `file` and `awss3` exporters too.
pub static WITH_PEERS: LazyLock<PathBuf> = LazyLock::new(|| build("peers", &["file", "awss3"]));

fn build(name: &str, more_exporters: &[&str]) -> PathBuf {
    let directory = go::directory().join(name);
    let _ = fs::remove_dir_all(&directory);
    fs::create_dir(&directory).unwrap();
    std::os::unix::fs::symlink(repository().join("host/go"), directory.join("onceward-go"))
        .unwrap();

    let mut manifest = fs::read_to_string(example("builder.yaml")).unwrap();
    for exporter in more_exporters {
        let contrib = "github.com/open-telemetry/opentelemetry-collector-contrib";
        manifest += &format!("  - gomod: {contrib}/exporter/{exporter}exporter {VERSION}\n");
    }
    fs::write(directory.join("builder.yaml"), manifest).unwrap();

    let builder = format!("go.opentelemetry.io/collector/cmd/builder@{VERSION}");
    let mut run = go::go("", &["run", &builder, "--config", "builder.yaml"]);
    run.arg(format!("--gcflags={}", go::COMPILER_FLAGS));
    run.current_dir(&directory).run().exits(0);
    directory.join("collector/otelcol")
}

pub fn example(name: &str) -> PathBuf {
    repository().join("examples/collector").join(name)
}

/// What starts a Collector, again and again.
pub struct Collector {
    command: Command,
    log: PathBuf,
    running: Option<Child>,
}

/// Where a Collector takes OTLP.
#[derive(Clone, Copy)]
pub struct Ports {
    pub grpc: u16,
    pub http: u16,
}

impl Ports {
    pub fn free() -> Self {
        Self { grpc: free_port(), http: free_port() }
    }

    pub fn addresses(self) -> [String; 2] {
        [self.grpc, self.http].map(|port| format!("127.0.0.1:{port}"))
    }

    pub fn receivers(self) -> Value {
        let [grpc, http] = self.addresses();
        json!({ "otlp": { "protocols": { "grpc": { "endpoint": grpc }, "http": { "endpoint": http } } } })
    }
}

impl Collector {
    /// `settings` are laid over the manual's `example`, if there is one.
    pub fn new(site: &Site, program: &Path, example: Option<&str>, settings: &Value) -> Self {
        // Its own metrics would all want one port.
        let quiet = json!({ "service": { "telemetry": { "metrics": { "level": "none" } } } });
        let mut command = site.command(program, &["--feature-gates=stanza.synchronousLogEmitter"]);
        if let Some(name) = example {
            command.arg("--config").arg(self::example(name));
        }
        command.args([quiet, settings.clone()].map(|more| format!("--config=yaml:{more}")));
        Self { command, log: site.scratch("collector.log"), running: None }
    }

    pub fn serve_metrics(&mut self, port: u16) {
        let reader = json!({ "pull": { "exporter": { "prometheus": { "host": "127.0.0.1", "port": port } } } });
        let metrics = json!({ "level": "basic", "readers": [reader] });
        let settings = json!({ "service": { "telemetry": { "metrics": metrics } } });
        self.command.arg(format!("--config=yaml:{settings}"));
    }

    pub fn command(&mut self) -> &mut Command {
        &mut self.command
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn id(&self) -> u32 {
        self.running.as_ref().unwrap().id()
    }

    pub fn start(&mut self) {
        let spawned = self.command.stderr(File::create(&self.log).unwrap()).spawn();
        let running = self.running.insert(spawned.unwrap());
        wait_until("the Collector is ready", || {
            let log = fs::read_to_string(&self.log).unwrap();
            assert!(running.try_wait().unwrap().is_none(), "{log}");
            log.contains("Everything is ready")
        });
    }

    pub fn kill(&mut self) {
        let ended = cli::kill(self.running.take().unwrap());
        assert!(
            ended.status.code().is_none() && !self.log().contains("DATA RACE"),
            "{}",
            self.log()
        );
    }

    pub fn stop(&mut self) {
        let running = self.running.take().unwrap();
        cli::signal(&running, Signal::TERM);
        assert!(cli::finish(running).status.success(), "{}", self.log());
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.running.take().map(cli::kill);
    }
}

/// What a reader finds of the numbers from 0 that were sent.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub different: u64,
    pub repeated: u64,
    /// Lines that are no JSON.
    pub unreadable: u64,
}

#[derive(Clone, Copy)]
pub enum Items {
    Logs,
    Spans,
}

/// Reads the files of a pattern with DuckDB. An item starts with its number.
pub fn tally(site: &Site, pattern: &Path, items: Items) -> Tally {
    let path = match items {
        Items::Logs => "$.resourceLogs[*].scopeLogs[*].logRecords[*].body.stringValue",
        Items::Spans => "$.resourceSpans[*].scopeSpans[*].spans[*].name",
    };
    let query = format!(
        "SET autoinstall_known_extensions = false;
         CREATE TABLE lines AS SELECT CASE WHEN json_valid(json::VARCHAR) THEN json END AS json
         FROM read_ndjson_objects('{}', ignore_errors = true, hive_partitioning = false);
         SELECT count(DISTINCT number), count(*), (SELECT count(*) FROM lines WHERE json IS NULL)
         FROM (SELECT split_part(unnest(json ->> '{path}'), ' ', 1)::BIGINT AS number FROM lines)",
        pattern.display()
    );
    let mut duckdb = site.command(TOOLS.join("duckdb"), &["-csv", "-noheader", "-c", &query]);
    let row = String::from_utf8(duckdb.run().exits(0).stdout).unwrap();
    let counts: Vec<u64> = row.trim().split(',').map(|count| count.parse().unwrap()).collect();
    Tally { different: counts[0], repeated: counts[1] - counts[0], unreadable: counts[2] }
}

/// A directory that has what the site has published.
pub fn published(site: &Site) -> PathBuf {
    if site.is_disk() {
        return site.path("");
    }
    let copy = site.scratch("published");
    let mut rclone = site.command(TOOLS.join("rclone"), &["copy", "--exclude", ".onceward*/**"]);
    rclone.envs(crate::servers::environment(site.bucket().server.port));
    rclone.arg(site.url("").replace("s3://", "test:")).arg(&copy).run().exits(0);
    copy
}
