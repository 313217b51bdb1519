//! Bare pipes: input whose end looks the same whether its producer has finished or died.

use crate::cli::output::quoted;
use crate::{Code, Error};
use rustix::fs::{FileType, Stat};
use std::ffi::OsString;
use std::path::Path;

fn is_pipe(found: rustix::io::Result<Stat>) -> bool {
    let kind = found.map(|found| FileType::from_raw_mode(found.st_mode));
    matches!(kind, Ok(FileType::Fifo | FileType::Socket))
}

pub fn is_stdin() -> bool {
    is_pipe(rustix::fs::fstat(std::io::stdin()))
}

/// Such as the name that a shell gives for `<(producer)`.
pub fn is_at(path: &Path) -> bool {
    is_pipe(rustix::fs::stat(path))
}

/// The user's command line, as it can be typed again.
pub struct CommandLine(Vec<OsString>);

impl CommandLine {
    pub fn new(arguments: &[OsString]) -> Self {
        Self(arguments.iter().skip(1).cloned().collect())
    }

    /// The same without an argument.
    pub fn without(&self, argument: &Path) -> Self {
        let mut arguments = self.0.clone();
        if let Some(at) = arguments.iter().rposition(|each| each == argument) {
            arguments.remove(at);
        }
        Self(arguments)
    }

    pub fn with(&self, more: &str) -> String {
        let words = self.0.iter().filter(|word| *word != "--").map(|word| quoted(word));
        format!("onceward {} {more}", words.collect::<Vec<_>>().join(" "))
    }
}

/// `danger` says what would become of half the input, and `better` is the command to run instead.
pub fn refusal(object: &str, danger: &str, better: &str) -> Error {
    let cause = format!(
        "half an input {danger}. Run `{better}`, or add `--expect-size N`, or redirect a file with `<`. \
         `--trust-pipe` vouches for the pipe"
    );
    Error::new(Code::BarePipe, object).with_cause(&cause)
}
