//! Running the real command.

use rustix::process::{Pid, Signal, kill_process};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn profile_directory() -> PathBuf {
    std::env::current_exe().unwrap().ancestors().nth(2).unwrap().into()
}

/// The command as `cargo test --workspace` builds it, or the one that `ONCEWARD_BIN` names.
pub static COMPONENT: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = std::env::var_os("ONCEWARD_BIN")
        .map_or_else(|| profile_directory().join("onceward"), PathBuf::from);
    assert!(path.exists(), "{path:?} is missing: run tests/run, which builds it");
    path.canonicalize().unwrap()
});

/// The command on the native core alone.
pub static NATIVE: LazyLock<PathBuf> = LazyLock::new(|| {
    let directory = profile_directory().with_file_name("native");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(
        "build --quiet --locked -p onceward --no-default-features --features cli --target-dir"
            .split(' '),
    );
    assert!(cargo.arg(&directory).current_dir(repository()).status().unwrap().success());
    directory.join("debug/onceward")
});

pub fn example(name: &str) -> PathBuf {
    profile_directory().join("examples").join(name)
}

/// A finished run.
#[derive(Debug)]
pub struct Ran {
    pub status: std::process::ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            status: output.status,
            stdout: output.stdout,
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.status.code(),
            Some(code),
            "{}{}",
            String::from_utf8_lossy(&self.stdout[..self.stdout.len().min(4000)]),
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let all = self.printed();
        assert!(all.contains(words), "expected {words:?} in: {all}");
        self
    }

    pub(crate) fn printed(&self) -> String {
        format!("{}{}", String::from_utf8_lossy(&self.stdout), self.stderr)
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.stdout).unwrap()
    }
}

pub trait Run {
    /// Starts it with pipes for all three streams.
    fn start(&mut self) -> Child;

    fn feed(&mut self, input: &[u8]) -> Ran {
        let mut child = self.start();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            finish(child)
        })
    }

    fn run(&mut self) -> Ran {
        self.feed(b"")
    }
}

impl Run for Command {
    fn start(&mut self) -> Child {
        self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }
}

pub fn finish(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

pub fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

/// `kill -9`.
pub fn kill(mut child: Child) -> Ran {
    child.kill().unwrap();
    finish(child)
}
