//! Data goes to standard output; messages and progress go to standard error.

use super::args::{Cli, Command};
use super::sink::args::LogFormat;
use crate::report::Finding;
use crate::{Code, Detail, Error, Event, Level, Result};
use indicatif::MultiProgress;
use serde::Serialize;
use std::fmt::Display;
use std::io::{self, Write};
use std::time::SystemTime;

#[derive(Clone)]
pub struct Output {
    pub quiet: bool,
    verbose: bool,
    /// Whether data is JSON.
    pub json: bool,
    /// Whether messages are.
    logs_json: bool,
    pub screen: MultiProgress,
}

/// Text with nothing in it that a terminal would act on.
pub fn inert(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.into() })
        .collect()
}

impl Output {
    pub fn new(cli: &Cli) -> Self {
        Self {
            quiet: cli.quiet,
            verbose: cli.verbose,
            json: cli.command.wants_json(),
            logs_json: matches!(&cli.command, Command::Sink(args) if args.log == LogFormat::Json),
            screen: MultiProgress::new(),
        }
    }

    pub fn event(&self, event: &Event) {
        if self.quiet && event.level < Level::Warning {
            return;
        }
        if self.logs_json {
            let mut object = event.to_json();
            object["time"] = humantime::format_rfc3339_millis(SystemTime::now()).to_string().into();
            return self.write_line(&object.to_string());
        }
        match &event.detail {
            Detail::Failed { error } => {
                self.warn(format_args!(
                    "{} ({}): {error}",
                    error.kind().as_str(),
                    error.code().as_str()
                ));
            }
            _ if event.level == Level::Debug && !self.verbose => {}
            _ => self.warn(&event.message),
        }
    }

    pub fn warn(&self, message: impl Display) {
        self.write_line(&format!("onceward: {}", inert(&message.to_string())));
    }

    /// One write, and a closed standard error must not stop the work.
    fn write_line(&self, line: &str) {
        let line = format!("{line}\n");
        let _ = self.screen.suspend(|| io::stderr().write_all(line.as_bytes()));
    }

    /// Reports an error and returns its exit code.
    pub fn fail(&self, error: &Error) -> u8 {
        self.event(&Event::failed(error.clone()));
        if self.json {
            let report = std::collections::BTreeMap::from([("error", Finding::from(error))]);
            let _ = self.print_json(&report);
        }
        error.kind().exit_code()
    }

    pub fn say(&self, message: impl Display) {
        if !self.quiet {
            self.warn(message);
        }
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
}
