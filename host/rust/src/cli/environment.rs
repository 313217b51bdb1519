//! The flags of `sink` from the environment: `ONCEWARD_ROLL_SIZE` stands for `--roll-size`.

use super::args::Cli;
use super::typed::add_flags;
use clap::builder::{BoolishValueParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, Command, CommandFactory, Parser};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// Either of a pair, on the command line, overrules both in the environment.
const RIVALS: [[&str; 2]; 3] =
    [["accept_gap", "on_gap"], ["follow", "is_final"], ["quiet", "verbose"]];

/// Parses a command line, or exits. It adds the flags from the environment to `arguments`, so that a
/// remedy has them in any shell.
pub fn parse(arguments: &mut Vec<OsString>) -> Cli {
    let mut variables = Vec::new();
    let flags = flags_for(arguments, &mut variables).unwrap_or_else(|error| error.exit());
    add_flags(arguments, flags);
    Cli::try_parse_from(&*arguments).unwrap_or_else(|error| {
        let _ = error.print();
        if error.use_stderr() && !variables.is_empty() {
            crate::warn(&format!("the environment gives flags too: {}", variables.join(", ")));
        }
        std::process::exit(error.exit_code())
    })
}

/// Those that the command line does not give itself.
fn flags_for(
    arguments: &[OsString],
    variables: &mut Vec<String>,
) -> Result<Vec<OsString>, clap::Error> {
    let mut command = Cli::command().ignore_errors(true);
    let typed = command.try_get_matches_from_mut(arguments).unwrap_or_default();
    let Some((typed, sink)) = typed.subcommand_matches("sink").zip(command.find_subcommand("sink"))
    else {
        return Ok(Vec::new());
    };

    let mut flags = Vec::new();
    for argument in sink.get_arguments() {
        let Some(long) = argument.get_long().filter(|long| *long != "help") else { continue };
        let variable = format!("ONCEWARD_{}", long.replace('-', "_").to_uppercase());
        let Some(value) = std::env::var_os(&variable).filter(|value| !value.is_empty()) else {
            continue;
        };
        let id = argument.get_id().as_str();
        let rivals = RIVALS.iter().filter(|pair| pair.contains(&id)).flatten().copied();
        let is_typed = |id| typed.value_source(id) == Some(ValueSource::CommandLine);
        if rivals.chain([id]).any(is_typed) {
            continue;
        }
        let words = words_for(sink, argument, long, &value).ok_or_else(|| {
            let message = format!("{variable} is {value:?}; give true or false\n");
            clap::Error::raw(ErrorKind::InvalidValue, message)
        })?;
        flags.extend(words);
        variables.push(variable);
    }
    Ok(flags)
}

/// `None` if a switch has a value that is neither true nor false.
fn words_for(sink: &Command, argument: &Arg, long: &str, value: &OsStr) -> Option<Vec<OsString>> {
    let with_value = |line: &[u8]| {
        let mut word = OsString::from(format!("--{long}="));
        word.push(OsStr::from_bytes(line.strip_suffix(b"\r").unwrap_or(line)));
        word
    };
    // A file that Windows has saved, or a block of YAML, leaves a line ending.
    let value = value.as_bytes().strip_suffix(b"\n").unwrap_or(value.as_bytes());
    Some(match argument.get_action() {
        ArgAction::SetTrue => {
            let value = OsStr::from_bytes(value.trim_ascii());
            let is_on = BoolishValueParser::new().parse_ref(sink, None, value).ok()?;
            if is_on { vec![format!("--{long}").into()] } else { Vec::new() }
        }
        ArgAction::Append => {
            let lines = value.split(|byte| *byte == b'\n');
            lines.filter(|line| !line.trim_ascii().is_empty()).map(with_value).collect()
        }
        _ => vec![with_value(value)],
    })
}
