//! The `onceward` command: arguments, printing and signals. It is in the library only so that the
//! Python package can carry it too.

mod args;
mod checkpoint;
mod copy;
mod output;
mod progress;
mod reports;
mod signals;
mod sink;
mod typed;
mod verify;

use crate::{Result, Stores};
use args::{Cli, Command};
use clap::{CommandFactory, Parser};
use output::Output;
use std::ffi::OsString;
use typed::CommandLine;

#[cfg(fuzzing)]
pub use crate::ship::fuzz::run as fuzz;

/// Runs a command line, and gives its exit code. It may end the process, and takes over its signals.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments: Vec<_> = arguments.into_iter().collect();
    let cli = Cli::parse_from(&arguments);
    let output = Output::new(&cli);
    if cli.verbose {
        let output = output.clone();
        crate::binding::forward_log(move |event| output.event(event));
    }

    let ran = run(&cli, &CommandLine::new(&arguments), &output);
    let exit = ran.unwrap_or_else(|error| output.fail(&error));
    signals::die_if_raised(exit);
    exit
}

fn run(cli: &Cli, typed: &CommandLine, output: &Output) -> Result<u8> {
    let mut stores = Stores::with_options(cli.store.options());
    if let Some(directory) = &cli.store.staging {
        stores = stores.staging(directory)?;
    }
    let copier = copy::Copier { stores: &stores, staging: cli.store.staging.as_deref(), output };
    match &cli.command {
        Command::Cp(args) => copier.cp(args),
        Command::Write(args) => copier.write(args, typed).map(|()| 0),
        Command::Sink(args) => sink::run(args, &stores, output).map(|()| 0),
        Command::Status(args) => reports::status(args, &stores, output),
        Command::Verify(args) => verify::run(args, &stores, output),
        Command::Gc(args) => reports::gc(args, &stores, output),
        Command::Checkpoint(args) => checkpoint::run(args, typed, &stores, output),
        Command::Doctor(args) => reports::doctor(args, &stores, output),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "onceward", &mut script);
            output.data(|out| out.write_all(&script)).map(|()| 0)
        }
    }
}
