//! The `onceward` command. It is in the library only so that the Python package can carry it too.

mod archived;
mod args;
mod checkpoint;
mod copy;
mod directories;
mod input;
mod location;
mod output;
mod pipe;
mod pump;
mod reports;
mod rights;
mod signals;
mod sink;
mod source;
mod stores;
mod tree;
mod write;

use crate::Result;
use args::{Cli, Command};
use clap::{CommandFactory, Parser};
use output::Output;
use pipe::CommandLine;
use std::ffi::OsString;
use stores::Stores;

pub use location::Location;
#[cfg(fuzzing)]
pub use sink::fuzz::run as fuzz;

/// Runs a command line, and gives its exit code. It may end the process, and takes over its signals.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments: Vec<_> = arguments.into_iter().collect();
    let cli = Cli::parse_from(&arguments);
    let output = Output::new(cli.quiet, cli.command.wants_json());
    let exit = run(&cli, &CommandLine::new(&arguments), &output)
        .unwrap_or_else(|error| output.fail(&error));
    signals::die_if_raised(exit);
    exit
}

fn run(cli: &Cli, typed: &CommandLine, output: &Output) -> Result<u8> {
    let stores = Stores::new(&cli.store);
    match &cli.command {
        Command::Cp(args) => tree::run(args, &stores, output),
        Command::Write(args) => write::run(args, typed, &stores, output).map(|()| 0),
        Command::Sink(args) => Ok(sink::run(args, &stores, output)),
        Command::Status(args) => reports::status(args, &stores, output),
        Command::Verify(args) => reports::verify(args, &stores, output),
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
