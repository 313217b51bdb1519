//! A Flink cluster whose JobManager and TaskManagers are processes, on loopback.

use crate::cli::{self, Run};
use crate::jvm::{self, Flink};
use crate::servers::{self, free_port};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const JOB_MANAGER: &str = "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint";
const TASK_MANAGER: &str = "org.apache.flink.runtime.taskexecutor.TaskManagerRunner";

const SETTINGS: &str = "
jobmanager.rpc.address: 127.0.0.1
jobmanager.bind-host: 127.0.0.1
taskmanager.host: 127.0.0.1
taskmanager.bind-host: 127.0.0.1
rest.address: 127.0.0.1
rest.bind-address: 127.0.0.1
taskmanager.numberOfTaskSlots: 3
taskmanager.load-balance.mode: SLOTS
taskmanager.cpu.cores: 2
taskmanager.memory.framework.heap.size: 128m
taskmanager.memory.framework.off-heap.size: 128m
taskmanager.memory.task.heap.size: 384m
taskmanager.memory.task.off-heap.size: 0m
taskmanager.memory.network.min: 32m
taskmanager.memory.network.max: 32m
taskmanager.memory.managed.size: 16m
taskmanager.memory.jvm-metaspace.size: 256m
taskmanager.memory.jvm-overhead.min: 192m
taskmanager.memory.jvm-overhead.max: 192m
heartbeat.interval: 500 ms
heartbeat.timeout: 120 s
heartbeat.rpc-failure-threshold: 1
pekko.ask.timeout: 120 s
web.refresh-interval: 100
restart-strategy.type: fixed-delay
restart-strategy.fixed-delay.attempts: 10000
restart-strategy.fixed-delay.delay: 500 ms
execution.checkpointing.interval: 1 s
execution.checkpointing.externalized-checkpoint-retention: RETAIN_ON_CANCELLATION
s3.path.style.access: true
";

const LOGGING: &str = "
rootLogger.level = INFO
rootLogger.appenderRef.out.ref = out
appender.out.type = Console
appender.out.name = out
appender.out.layout.type = PatternLayout
appender.out.layout.pattern = %d %p %c{1} %m%n
";

pub struct Setup<'a> {
    pub flink: Flink,
    pub has_plugin: bool,
    pub task_managers: usize,
    /// The port of MinIO, or of a proxy before it.
    pub s3_port: u16,
    pub checkpoints: &'a str,
    pub java_flags: &'a [&'a str],
}

pub struct Cluster {
    flink: Flink,
    directory: PathBuf,
    java_flags: Vec<String>,
    port: u16,
    /// The JobManager is the first.
    processes: Vec<Child>,
    started: usize,
    jar: String,
}

impl Cluster {
    pub fn start(directory: &Path, setup: &Setup<'_>) -> Self {
        let plugins = directory.join("plugins/s3-fs-hadoop");
        setup.flink.install_s3("hadoop", &plugins);
        if setup.has_plugin {
            jvm::install(&jvm::plugin_jar(), &plugins);
        }

        let port = free_port();
        let particular = [
            ("rest.port", port.to_string()),
            ("jobmanager.rpc.port", free_port().to_string()),
            ("execution.checkpointing.dir", setup.checkpoints.into()),
            ("s3.endpoint", servers::endpoint(setup.s3_port)),
            ("s3.endpoint.region", servers::REGION.into()),
            ("s3.access-key", servers::KEY.into()),
            ("s3.secret-key", servers::SECRET.into()),
        ];
        let particular: String =
            particular.map(|(name, value)| format!("{name}: {value}\n")).concat();
        std::fs::write(directory.join("config.yaml"), [SETTINGS, &particular].concat()).unwrap();
        std::fs::write(directory.join("log4j.properties"), LOGGING).unwrap();
        std::fs::create_dir(directory.join("tmp")).unwrap();

        let mut cluster = Self {
            flink: setup.flink,
            directory: directory.into(),
            java_flags: setup.java_flags.iter().map(|flag| flag.to_string()).collect(),
            port,
            processes: Vec::new(),
            started: 0,
            jar: String::new(),
        };
        cluster.start_all(setup.task_managers);
        cluster
    }

    fn start_all(&mut self, task_managers: usize) {
        for class in [JOB_MANAGER].into_iter().chain([TASK_MANAGER].repeat(task_managers)) {
            let process = self.spawn(class);
            self.processes.push(process);
        }
        self.wait_until("the TaskManagers are there", |cluster| {
            cluster.get("overview")["taskmanagers"] == task_managers
        });

        let jar = format!("jarfile=@{}", jvm::of_tests("onceward-tests.jar").display());
        let stored = self.request("jars/upload", &["--form", &jar]);
        self.jar = stored["filename"].as_str().unwrap().rsplit('/').next().unwrap().into();
    }

    fn spawn(&mut self, class: &str) -> Child {
        self.started += 1;
        let log =
            std::fs::File::create(self.directory.join(format!("{}.log", self.started))).unwrap();
        // It ends with this thread, however that ends.
        let mut java = Command::new("setpriv");
        java.args(["--pdeathsig", "KILL", "java", "-Xmx512m"]);
        java.args(&self.java_flags).args(jvm::module_flags());
        java.arg(format!("-Djava.io.tmpdir={}", self.directory.join("tmp").display()));
        java.arg("-Dlog4j.configurationFile=log4j.properties");
        java.arg("--class-path").arg(self.flink.home().join("lib/*"));
        java.args([class, "--configDir", "."]);
        java.env_clear().env("PATH", "/usr/bin:/bin").env("AWS_EC2_METADATA_DISABLED", "true");
        java.current_dir(&self.directory).stdin(Stdio::null());
        java.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap()
    }

    /// Null if nobody answers.
    fn request(&self, path: &str, arguments: &[&str]) -> Value {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--noproxy", "*", "--max-time", "300"]).args(arguments);
        let answer = curl.arg(format!("http://127.0.0.1:{}/{path}", self.port)).run();
        serde_json::from_slice(&answer.stdout).unwrap_or_default()
    }

    pub fn get(&self, path: &str) -> Value {
        self.request(path, &[])
    }

    fn post(&self, path: &str, body: &Value) -> Value {
        self.request(
            path,
            &["--header", "Content-Type: application/json", "--data", &body.to_string()],
        )
    }

    /// Polls until `ready`. The deadline only keeps a broken build from hanging.
    #[track_caller]
    pub fn wait_until(&self, what: &str, mut ready: impl FnMut(&Self) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(600);
        while !ready(self) {
            if Instant::now() > deadline {
                let logs = self.logs().concat();
                let causes: Vec<_> =
                    logs.lines().filter(|line| line.contains("Exception")).collect();
                panic!(
                    "gave up waiting until {what}:\n{}",
                    causes[causes.len().saturating_sub(30)..].join("\n")
                );
            }
            std::thread::sleep(Duration::from_millis(250));
        }
    }

    /// That of each process so far.
    pub fn logs(&self) -> Vec<String> {
        let read = |number| std::fs::read_to_string(self.directory.join(format!("{number}.log")));
        (1..=self.started).map(|number| read(number).unwrap()).collect()
    }

    /// Starts `ClusterJob`, and gives the job's id.
    pub fn run(&self, arguments: &[&str], parallelism: u32, from: Option<&str>) -> String {
        let request = json!({
            "entryClass": "onceward.tests.ClusterJob",
            "programArgsList": arguments,
            "parallelism": parallelism,
            "savepointPath": from,
        });
        let answer = self.post(&format!("jars/{}/run", self.jar), &request);
        answer["jobid"].as_str().unwrap_or_else(|| panic!("{answer}")).into()
    }

    /// Panics if the job has failed for good.
    pub fn has_finished(&self, job: &str) -> bool {
        let state = &self.get(&format!("jobs/{job}/status"))["status"];
        assert_ne!(state, "FAILED", "{}", self.get(&format!("jobs/{job}/exceptions")));
        state == "FINISHED"
    }

    pub fn checkpoints(&self, job: &str) -> Value {
        self.get(&format!("jobs/{job}/checkpoints"))
    }

    pub fn wait_for_end(&self, job: &str) {
        self.wait_until("the job ends", |cluster| cluster.has_finished(job));
    }

    /// Gives the savepoint's URL. The job's files stay open.
    pub fn stop(&self, job: &str, directory: &str) -> String {
        let asked =
            self.post(&format!("jobs/{job}/stop"), &json!({ "targetDirectory": directory }));
        let path = format!("jobs/{job}/savepoints/{}", asked["request-id"].as_str().unwrap());
        self.wait_until("the savepoint is made", |cluster| {
            cluster.get(&path)["status"]["id"] == "COMPLETED"
        });
        let answer = self.get(&path);
        answer["operation"]["location"].as_str().unwrap_or_else(|| panic!("{answer}")).into()
    }

    /// The process id of a TaskManager, counted from 0.
    pub fn task_manager(&self, number: usize) -> u32 {
        self.processes[number + 1].id()
    }

    /// `kill -9`, and a new one in its place.
    pub fn kill_task_manager(&mut self, number: usize) {
        cli::kill(self.processes.remove(number + 1));
        let new = self.spawn(TASK_MANAGER);
        self.processes.insert(number + 1, new);
    }

    /// `kill -9` for the JobManager and then the rest, and a new cluster with no jobs.
    pub fn kill_all(&mut self) {
        let task_managers = self.processes.len() - 1;
        self.processes.drain(..).for_each(|process| drop(cli::kill(process)));
        self.start_all(task_managers);
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.processes.drain(..).for_each(|process| drop(cli::kill(process)));
    }
}
