//! Data goes to standard output; messages and progress go to standard error.

use crate::report::Finding;
use crate::{Code, Error, Result};
use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{self, Write};

pub struct Output {
    pub quiet: bool,
    pub json: bool,
    bars: MultiProgress,
}

/// A size for people, and exactly.
pub fn bytes(count: u64) -> String {
    match count {
        1 => "1 byte".into(),
        ..1024 => format!("{count} bytes"),
        _ => format!("{} ({count} bytes)", HumanBytes(count)),
    }
}

/// Text with nothing in it that a terminal would act on.
pub fn inert(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.into() })
        .collect()
}

/// One word for a shell.
pub fn quoted(word: &OsStr) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c);
    match word.to_str() {
        Some(text) if !text.is_empty() && text.chars().all(is_plain) => text.into(),
        Some(text) if !text.contains(char::is_control) => {
            format!("'{}'", text.replace('\'', "'\\''"))
        }
        _ => format!("$'{}'", word.as_encoded_bytes().escape_ascii()),
    }
}

impl Output {
    pub fn new(quiet: bool, json: bool) -> Self {
        Self { quiet, json, bars: MultiProgress::new() }
    }

    pub fn say(&self, message: impl Display) {
        if !self.quiet {
            self.warn(message);
        }
    }

    pub fn warn(&self, message: impl Display) {
        // One write, and a closed standard error must not stop the work.
        let line = format!("onceward: {}\n", inert(&message.to_string()));
        let _ = self.bars.suspend(|| io::stderr().write_all(line.as_bytes()));
    }

    /// Reports an error and returns its exit code.
    pub fn fail(&self, error: &Error) -> u8 {
        self.warn(format_args!("{} ({}): {error}", error.kind().as_str(), error.code().as_str()));
        if self.json {
            let _ = self
                .print_json(&std::collections::BTreeMap::from([("error", Finding::from(error))]));
        }
        error.kind().exit_code()
    }

    /// A reader that leaves early, as `head` does, is no failure.
    pub fn data(&self, print: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let mut out = io::BufWriter::new(io::stdout().lock());
        match print(&mut out).and_then(|()| out.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(error.downcast().unwrap_or_else(|error| {
                    Error::new(Code::StoreFailed, "standard output").with_cause(&error.to_string())
                }))
            }
            _ => Ok(()),
        }
    }

    pub fn print_json(&self, value: &impl Serialize) -> Result<()> {
        self.data(|out| {
            serde_json::to_writer_pretty(&mut *out, value)?;
            writeln!(out)
        })
    }

    /// Shown only on a terminal.
    pub fn bar(&self, label: &str, start: u64, total: Option<u64>) -> ProgressBar {
        if self.quiet || self.bars.is_hidden() {
            return ProgressBar::hidden();
        }
        let template = match total {
            Some(_) => "{msg:20!} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec}, {eta} left",
            None => "{msg:20!} {spinner} {bytes} {bytes_per_sec}",
        };
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = self.bars.add(
            total
                .map_or_else(ProgressBar::no_length, ProgressBar::new)
                .with_finish(ProgressFinish::AndClear),
        );
        let bar = bar.with_style(style).with_message(inert(label)).with_position(start);
        // The bytes of earlier runs say nothing about this one's rate.
        bar.reset_eta();
        bar
    }
}
