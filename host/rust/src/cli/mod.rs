//! The `onceward` command: arguments, printing and signals. It is in the library only so that the
//! Python package can carry it too.

mod args;
mod check;
mod checkpoint;
mod copy;
mod environment;
mod output;
mod progress;
mod remedy;
mod repair;
mod reports;
mod signals;
mod sink;
mod status;
mod store_args;
mod typed;
mod unsaved;
mod verify;

use crate::{Code, Detail, Result, Stores};
use args::{Cli, Command};
use clap::CommandFactory;
use output::Output;
use std::ffi::OsString;
use typed::CommandLine;

#[cfg(fuzzing)]
pub use crate::ship::fuzz::run as fuzz;

/// Runs a command line, and gives its exit code. It may end the process, and takes over its signals.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let mut arguments: Vec<_> = arguments.into_iter().collect();
    let cli = environment::parse(&mut arguments);
    let typed = CommandLine::new(&arguments);
    let output = Output::new(&cli, &typed);
    forward_log(output.clone(), cli.verbose);

    let exit = run(&cli, &typed, &output).unwrap_or_else(|error| {
        if error.code() == Code::Interrupted {
            signals::skip_farewell();
        }
        output.fail(&error)
    });
    signals::die_if_raised(exit);
    exit
}

fn forward_log(output: Output, is_verbose: bool) {
    crate::binding::forward_log(move |event| {
        if is_verbose || !matches!(event.detail, Detail::Notice { name: "log", .. }) {
            output.event(event);
        }
    });
}

fn run(cli: &Cli, typed: &CommandLine, output: &Output) -> Result<u8> {
    let mut stores = Stores::with_options(cli.store.options());
    if let Some(directory) = &cli.store.staging {
        stores = stores.staging(directory)?;
    }
    if let Some(words) = unsaved::of_short_work(&cli.command) {
        let output = output.clone();
        signals::end_at_once(move || output.warn(words));
    }

    let copier = copy::Copier { stores: &stores, output };
    match &cli.command {
        Command::Cp(args) => copier.cp(args),
        Command::Write(args) => copier.write(args, typed).map(|()| 0),
        Command::Sink(args) => sink::run(args, &stores, output).map(|()| 0),
        Command::Status(args) if args.check => check::run(args, &stores, output),
        Command::Status(args) => status::run(args, &stores, output),
        Command::Verify(args) => verify::run(args, &stores, output),
        Command::Repair(args) => repair::run(args, &stores, output),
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
