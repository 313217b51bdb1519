//! What an operator does: paste the commands that the program offers, and tamper with what it stores.

use crate::cli::{self, Ran, Run};
use crate::servers::TOOLS;
use crate::site::Site;
use crate::wait_until;
use rustix::process::Signal;
use serde_json::Value;
use std::process::{Child, Command};

impl Ran {
    /// The commands that it offers, in order.
    pub fn offers(&self) -> Vec<String> {
        let all = self.printed();
        all.lines().filter_map(|line| Some(line.rsplit_once(", run: ")?.1.into())).collect()
    }

    /// The one whose words or command have this text.
    #[track_caller]
    pub fn offer(&self, text: &str) -> String {
        let all = self.printed();
        let lines = all.lines().filter(|line| line.contains(text));
        let offer = lines.filter_map(|line| line.rsplit_once(", run: ")).next();
        offer.unwrap_or_else(|| panic!("nothing with {text:?} is offered in: {all}")).1.into()
    }
}

impl Site {
    /// A shell that has the command, and on S3 that of AWS.
    pub fn shell(&self, script: &str) -> Command {
        let _ = std::fs::create_dir(self.scratch("bin"));
        let _ = std::os::unix::fs::symlink(self.binary(), self.scratch("bin/onceward"));
        let mut path = format!("{}:/usr/bin:/bin", self.scratch("bin").display());
        if !self.is_disk() {
            path += &format!(":{}", TOOLS.join("../python/bin").display());
        }
        let mut shell = self.command("bash", &["-c", script]);
        shell.env("PATH", path);
        shell
    }

    pub fn paste(&self, command: &str) -> Ran {
        self.shell(command).run()
    }

    /// Changes one bit in the middle of an object.
    pub fn flip(&self, name: &str) {
        self.edit(name, |bytes| {
            let middle = bytes.len() / 2;
            bytes[middle] ^= 1;
        });
    }
}

/// The events with this name, in what `--log json` has written so far.
pub(crate) fn events_named(log: &str, name: &str) -> impl Iterator<Item = Value> {
    let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    events.filter(move |event| event["event"] == name)
}

/// Ends a sink that follows files, as its service manager does.
#[track_caller]
pub fn stop(sink: Child) -> Ran {
    cli::signal(&sink, Signal::TERM);
    cli::finish(sink).exits(0)
}

/// Runs a sink that follows files until it has made so many records durable, and leaves its files open.
#[track_caller]
pub fn follow_for(site: &Site, mut sink: Command, records: u64) {
    let log = site.scratch("follow.log");
    sink.args(["--follow", "--log=json", "--checkpoint-every=20ms"]);
    let mut sink = sink.stderr(std::fs::File::create(&log).unwrap()).spawn().unwrap();
    wait_until("the records are durable", || {
        let text = std::fs::read_to_string(&log).unwrap();
        assert!(sink.try_wait().unwrap().is_none(), "{text}");
        events_named(&text, "checkpoint").any(|event| event["records"] == records)
    });
    stop(sink);
}
