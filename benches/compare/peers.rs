//! Programs that stay running between rounds, so that no start-up is timed and a JIT is warm.

use onceward_benches::{Sample, watch};
use onceward_tests::cli::{profile_directory, repository};
use onceward_tests::servers::TOOLS;
use onceward_tests::site::Site;
use onceward_tests::{c, go};
use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

pub struct Peer(RefCell<Child>);

impl Peer {
    fn start(mut command: Command) -> Self {
        Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap().into())
    }

    pub fn flink() -> Self {
        let mut java = Command::new("java");
        java.arg("--class-path").arg(TOOLS.with_file_name("flink-2.3").join("lib/*"));
        java.arg(repository().join("benches/peers/FlinkPeer.java"));
        Self::start(java)
    }

    pub fn python(site: &Site) -> Self {
        Self::start(site.python(&[repository().join("benches/peers/peer.py").to_str().unwrap()]))
    }

    pub fn node(site: &Site) -> Self {
        Self::start(site.node(&[repository().join("host/js/bench.js").to_str().unwrap()]))
    }

    pub fn c() -> Self {
        let program = profile_directory().join("c-peer");
        c::build(&[repository().join("benches/peers/peer.c")], "onceward", &["-O2"], &program);
        Self::start(Command::new(program))
    }

    pub fn go() -> Self {
        Self::start(Command::new(go::build("host/go", "./internal/benchpeer")))
    }

    pub fn ask(&self, words: &[&str]) -> Result<String, String> {
        let (mut child, mut line) = (self.0.borrow_mut(), String::new());
        writeln!(child.stdin.as_mut().unwrap(), "{}", words.join("\t")).unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        line.strip_prefix("ok ")
            .map(|answer| answer.trim().into())
            .ok_or_else(|| line.trim().into())
    }

    pub fn time(&self, words: &[&str]) -> Sample {
        let process = self.0.borrow().id();
        watch(process, || drop(self.ask(words).unwrap()))
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.0.get_mut().wait();
    }
}
