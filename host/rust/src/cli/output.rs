//! Data goes to standard output; messages and progress go to standard error.

use super::args::{Cli, Command};
use super::remedy::Adviser;
use super::sink::args::LogFormat;
use super::typed::CommandLine;
use crate::report::Finding;
use crate::{Code, Detail, Error, Event, Level, Result};
use indicatif::MultiProgress;
use serde::Serialize;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Arc;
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
    pub adviser: Arc<Adviser>,
}

/// Text with nothing in it that a terminal would act on.
pub fn inert(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.into() })
        .collect()
}

/// A line for each thing that the user can do. There is at least one.
pub fn next_steps(finding: &Finding) -> Vec<String> {
    let leads = ["Next"].into_iter().chain(std::iter::repeat("Or"));
    leads.zip(finding.remedy.split('\n')).map(|(lead, words)| format!("{lead}: {words}")).collect()
}

fn describe(finding: &Finding) -> Vec<String> {
    let object = match &*finding.object {
        "" => String::new(),
        object => format!("{object:?}: "),
    };
    let mut lines = next_steps(finding);
    lines[0] = format!("{object}{}. {}", finding.message, lines[0]);
    lines
}

impl Output {
    pub fn new(cli: &Cli, typed: &CommandLine) -> Self {
        Self {
            quiet: cli.quiet,
            verbose: cli.verbose,
            json: cli.command.wants_json(),
            logs_json: matches!(&cli.command, Command::Sink(args) if args.log == LogFormat::Json),
            screen: MultiProgress::new(),
            adviser: Adviser::new(cli, typed).into(),
        }
    }

    pub fn event(&self, event: &Event) {
        if self.quiet && event.level < Level::Warning {
            return;
        }
        if self.logs_json {
            let mut object = event.to_json();
            object["time"] = humantime::format_rfc3339_millis(SystemTime::now()).to_string().into();
            if let Detail::Failed { error } = &event.detail {
                let finding = self.finding_of(error);
                object["message"] = describe(&finding).join(" ").into();
                object["error"] = serde_json::json!(finding);
            }
            return self.write_line(&object.to_string());
        }
        match &event.detail {
            Detail::Failed { error } => {
                let mut lines = describe(&self.finding_of(error));
                lines[0] =
                    format!("{} ({}): {}", error.kind().as_str(), error.code().as_str(), lines[0]);
                lines.iter().for_each(|line| self.warn(line));
            }
            _ if event.level == Level::Debug && !self.verbose => {}
            _ => self.warn(&event.message),
        }
    }

    fn finding_of(&self, error: &Error) -> Finding {
        let mut finding = Finding::from(error);
        self.adviser.advise(&mut finding, error.object());
        finding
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
            let report = std::collections::BTreeMap::from([("error", self.finding_of(error))]);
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
