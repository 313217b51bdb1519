//! A sink's log: lines for people, or one JSON object for each event.

use super::args::LogFormat;
use crate::Error;
use crate::cli::output::Output;
use crate::report::Finding;
use serde_json::{Value, json};
use std::io::Write;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// Only in JSON.
    Debug,
    Info,
    Warning,
    Error,
}

#[derive(Clone, Copy)]
pub struct Log<'a> {
    pub output: &'a Output,
    pub format: LogFormat,
}

impl Log<'_> {
    /// `fields` is an object.
    pub fn event(&self, level: Level, event: &str, message: &str, mut fields: Value) {
        let (name, is_routine) = match level {
            Level::Debug => ("debug", true),
            Level::Info => ("info", true),
            Level::Warning => ("warning", false),
            Level::Error => ("error", false),
        };
        match self.format {
            _ if is_routine && self.output.quiet => {}
            LogFormat::Text if level == Level::Debug => {}
            LogFormat::Text => self.output.warn(message),
            LogFormat::Json => {
                let time =
                    humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string();
                for (key, value) in
                    [("time", &*time), ("level", name), ("event", event), ("message", message)]
                {
                    fields[key] = value.into();
                }
                let _ = std::io::stderr().write_all(format!("{fields}\n").as_bytes());
            }
        }
    }

    /// Reports an error and returns its exit code.
    pub fn fail(&self, error: &Error) -> u8 {
        if self.format == LogFormat::Text {
            return self.output.fail(error);
        }
        self.event(
            Level::Error,
            "failed",
            &error.to_string(),
            json!({ "error": Finding::from(error) }),
        );
        error.kind().exit_code()
    }
}
