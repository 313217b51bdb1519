//! Other commands for the location that the user has given.

use crate::cli::args::{Cli, Command, split_paths};
use crate::cli::checkpoint::args::Action;
use crate::cli::typed::{CommandLine, quoted, quoted_location};
use crate::copy::target_of;
use crate::{Location, Result};
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// What the command line does, as far as a remedy depends on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Task {
    Copy,
    Write,
    Sink,
    Save,
    Repair,
    /// Any other that writes.
    Manage,
    Look,
}

pub struct Commands {
    pub task: Task,
    location: OsString,
    /// A second checkpoint store, which the command reads.
    snapshot: Option<OsString>,
    state: Option<OsString>,
    name: Option<String>,
    /// With a space before each.
    store_flags: String,
    /// `None` if its input cannot be given again, or it holds a producer or a state, which may be secret.
    typed: Option<CommandLine>,
}

fn last(paths: &[OsString]) -> OsString {
    paths.last().cloned().unwrap_or_default()
}

/// The one file that `cp` writes, or else its directory.
fn copy_target(paths: &[OsString], is_recursive: bool) -> Result<OsString> {
    match split_paths(paths)? {
        ([source], destination) if !is_recursive => {
            let target = target_of(&Location::parse(source)?, &Location::parse(destination)?)?;
            Ok(target.to_string().into())
        }
        (_, destination) => Ok(destination.clone()),
    }
}

impl Commands {
    pub fn new(cli: &Cli, typed: &CommandLine) -> Self {
        let mut this = Self {
            task: Task::Look,
            location: OsString::new(),
            snapshot: None,
            state: None,
            name: None,
            store_flags: cli
                .store
                .flags()
                .iter()
                .map(|flag| format!(" {}", quoted(flag)))
                .collect(),
            typed: Some(typed.clone()),
        };
        match &cli.command {
            Command::Cp(args) => {
                this.task = Task::Copy;
                this.location =
                    copy_target(&args.paths, args.recursive).unwrap_or_else(|_| last(&args.paths));
            }
            Command::Write(args) => {
                this.task = Task::Write;
                this.location.clone_from(&args.destination);
                this.typed = None;
            }
            Command::Sink(args) => {
                this.task = Task::Sink;
                this.location = last(&args.paths);
                this.state.clone_from(&args.state);
                this.name.clone_from(&args.name);
                this.typed.take_if(|_| args.paths.iter().any(|path| path == "-"));
            }
            Command::Repair(args) => {
                this.task = Task::Repair;
                this.location.clone_from(&args.report.location);
                this.state.clone_from(&args.state.state);
                this.name.clone_from(&args.name);
            }
            Command::Status(args) => {
                this.location.clone_from(&args.report.location);
                this.state.clone_from(&args.state.state);
            }
            Command::Verify(args) => {
                this.location.clone_from(&args.report.location);
                this.state.clone_from(&args.state.state);
            }
            Command::Gc(args) => {
                this.task = Task::Manage;
                this.location.clone_from(&args.report.location);
            }
            Command::Doctor(args) => this.location.clone_from(&args.location),
            Command::Checkpoint(args) => this.take_action(&args.action),
            Command::Completions { .. } => {}
        }
        this
    }

    fn take_action(&mut self, action: &Action) {
        self.task = match action {
            Action::Save(_) => Task::Save,
            Action::Load { .. } | Action::List { .. } => Task::Look,
            _ => Task::Manage,
        };
        self.location.clone_from(match action {
            Action::Save(args) => &args.store,
            Action::List { location, .. } => location,
            Action::Restore(args) => &args.store,
            Action::Load { chosen, .. }
            | Action::Delete { chosen, .. }
            | Action::Rollback { chosen, .. }
            | Action::Savepoint { chosen, .. } => &chosen.store,
        });
        match action {
            Action::Restore(args) => self.snapshot = Some(args.snapshot.clone()),
            Action::Save(args) if args.file.as_ref().is_none_or(|file| file == "-") => {
                self.typed = None
            }
            _ => {}
        }
    }

    pub fn is_on_disk(&self) -> bool {
        matches!(Location::parse(&self.location), Ok(Location::Local(_)))
    }

    /// The command line itself, with more flags.
    pub fn again(&self, flags: &[&str]) -> Option<String> {
        self.typed.as_ref().map(|typed| typed.with_flags(flags))
    }

    /// `first`, and then the command line itself if that ends by itself and can be given.
    pub fn then_again(&self, first: String) -> String {
        match self.again(&[]).filter(|_| matches!(self.task, Task::Copy | Task::Save)) {
            Some(again) => format!("{first} && {again}"),
            None => first,
        }
    }

    fn on(&self, verb: &str, location: &OsStr) -> String {
        format!("onceward {verb} {}{}", quoted_location(location), self.store_flags)
    }

    fn with_state(&self, command: String) -> String {
        match &self.state {
            Some(state) => format!("{command} --state {}", quoted_location(state)),
            None => command,
        }
    }

    fn repair_of(&self, location: &OsStr, name: Option<&str>, flags: &str) -> String {
        let name = name.map(|name| format!(" {}", quoted(format!("--name={name}").as_ref())));
        let command = self.with_state(self.on("repair", location));
        format!("{command}{} {flags}", name.unwrap_or_default()).trim_end().into()
    }

    /// For the damage of `object`, which may be empty.
    pub fn repair(&self, object: &str, flags: &str) -> String {
        let has_it = |store: &&OsString| {
            let name = || Location::parse(object)?.name_below(&Location::parse(store)?);
            name().is_ok_and(|name| name.is_some())
        };
        let location = self.snapshot.as_ref().filter(has_it).unwrap_or(&self.location);
        self.repair_of(location, self.name.as_deref(), flags)
    }

    /// Shows the way out for a sink here that has lost its state.
    pub fn plan_for_sink(&self, name: &str) -> String {
        self.repair_of(&self.location, Some(name).filter(|name| !name.is_empty()), "")
    }

    pub fn restart_sink(&self) -> String {
        let name = self.name.as_deref().unwrap_or_default();
        self.repair_of(&self.location, Some(name), "--yes --accept repeat")
    }

    pub fn status(&self) -> String {
        self.with_state(self.on("status", &self.location))
    }

    pub fn doctor(&self) -> String {
        self.on("doctor", &self.location)
    }

    pub fn write(&self) -> String {
        self.on("write", &self.location)
    }

    /// Deletes one unfinished stream at the location, or all.
    pub fn gc(&self, lineage: Option<&str>) -> String {
        let lineage = lineage.map(|lineage| format!(" --lineage {lineage}")).unwrap_or_default();
        format!("{} --older-than 0s{lineage}", self.on("gc", &self.location))
    }

    /// The command line itself, as the user who owns a file.
    pub fn as_owner_of(&self, file: &str) -> Option<String> {
        let found = Path::new(file).metadata().ok()?;
        let again = self.again(&[])?;
        Some(format!(
            "setpriv --reuid {} --regid {} --init-groups {again}",
            found.uid(),
            found.gid()
        ))
    }
}
