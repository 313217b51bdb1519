//! A sink that follows its files, as its monitoring sees it.

use crate::cli::{self, Run};
use crate::operator::{events_named, stop};
use crate::site::Site;
use crate::wait_until;
use std::path::PathBuf;
use std::process::{Child, Command};

pub struct Observed {
    /// `None` once it has been stopped.
    child: Option<Child>,
    log: PathBuf,
    pub address: String,
}

impl Observed {
    pub fn start(site: &Site, mut sink: Command) -> Self {
        let log = site.scratch("observed.log");
        sink.args(["--follow", "--log=json", "--metrics=127.0.0.1:0"]);
        let child = sink.stderr(std::fs::File::create(&log).unwrap()).spawn().unwrap();
        let mut this = Self { child: Some(child), log, address: String::new() };
        wait_until("it listens", || !this.events("metrics").is_empty());
        this.address = this.events("metrics")[0].split('/').nth(2).unwrap().into();
        this
    }

    pub fn child(&self) -> &Child {
        self.child.as_ref().unwrap()
    }

    /// The messages of the events with this name.
    pub fn events(&self, name: &str) -> Vec<String> {
        let log = std::fs::read_to_string(&self.log).unwrap();
        events_named(&log, name).map(|event| event["message"].as_str().unwrap().into()).collect()
    }

    /// The status and the body.
    #[track_caller]
    pub fn get(&self, path: &str) -> (u16, String) {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--noproxy", "*", "--write-out", "%{http_code}"]);
        let ran = curl.arg(format!("http://{}{path}", self.address)).run();
        assert!(ran.status.success(), "{}", std::fs::read_to_string(&self.log).unwrap());
        let mut body = String::from_utf8(ran.stdout).unwrap();
        (body.split_off(body.len() - 3).parse().unwrap(), body)
    }

    /// `name` lacks the prefix `onceward_`.
    pub fn value(&self, name: &str) -> Option<f64> {
        let lead = format!("onceward_{name} ");
        self.get("/metrics").1.lines().find_map(|line| line.strip_prefix(&lead)?.parse().ok())
    }

    #[track_caller]
    pub fn wait_for(&self, name: &str, is_wanted: impl Fn(f64) -> bool) {
        wait_until(name, || {
            std::thread::sleep(std::time::Duration::from_millis(50));
            self.value(name).is_some_and(&is_wanted)
        });
    }

    #[track_caller]
    pub fn stop(mut self) {
        stop(self.child.take().unwrap());
    }
}

impl Drop for Observed {
    fn drop(&mut self) {
        self.child.take().map(cli::kill);
    }
}
