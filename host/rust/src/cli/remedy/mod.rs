//! The next step after an error or a finding, as commands that can be pasted.

mod commands;

pub use commands::Commands;

use super::args::Cli;
use super::typed::{CommandLine, quoted_location};
use crate::report::{Finding, parse_lineage};
use crate::{Code, Kind};
use commands::Task;

/// One thing that the user can do. In print, its command ends the line.
pub struct Offer {
    words: String,
    command: Option<String>,
}

impl Offer {
    pub fn new(words: &str, command: String) -> Self {
        Self { words: words.into(), command: Some(command) }
    }

    fn in_words(words: &str) -> Self {
        Self { words: words.into(), command: None }
    }
}

impl std::fmt::Display for Offer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.words)?;
        self.command.iter().try_for_each(|command| write!(f, ", run: {command}"))
    }
}

pub struct Adviser {
    pub commands: Commands,
}

fn is_in_bucket(object: &str) -> bool {
    object.starts_with("s3://")
}

fn move_away(object: &str) -> String {
    let program = if is_in_bucket(object) { "aws s3 mv" } else { "mv -n" };
    format!("{program} {} {}", quoted_location(object), quoted_location(format!("{object}.moved")))
}

fn remove(object: &str) -> String {
    let program = if is_in_bucket(object) { "aws s3 rm" } else { "rm" };
    format!("{program} {}", quoted_location(object))
}

impl Adviser {
    pub fn new(cli: &Cli, typed: &CommandLine) -> Self {
        Self { commands: Commands::new(cli, typed) }
    }

    /// Puts the offers in place of a finding's remedy, one on each line. `object` is its path or URL.
    pub fn advise(&self, finding: &mut Finding, object: &str) {
        let code = Code::from_name(&finding.code).filter(|_| finding.impact.is_none());
        let offers = code.map(|code| self.offers(code, finding, object)).unwrap_or_default();
        if !offers.is_empty() {
            let lines: Vec<_> = offers.iter().map(ToString::to_string).collect();
            finding.remedy = lines.join("\n");
            finding.commands = offers.into_iter().filter_map(|offer| offer.command).collect();
        }
    }

    /// The same, for a finding that may be in a savepoint.
    pub fn advise_in(&self, finding: &mut Finding, object: &str, is_in_savepoint: bool) {
        if is_in_savepoint && finding.kind == Kind::Damaged.as_str() {
            finding.remedy = SAVEPOINT.into();
        } else {
            self.advise(finding, object);
        }
    }

    fn offers(&self, code: Code, finding: &Finding, object: &str) -> Vec<Offer> {
        let commands = &self.commands;
        let is_sink = commands.task == Task::Sink;
        match code {
            Code::SourceGap if is_sink => vec![
                self.again("to go on without those lines", &["--accept-gap"]),
                Offer::in_words("put the missing file back, and run the sink again"),
            ],
            Code::TooLarge if is_sink && finding.message.contains("--split-long") => {
                vec![self.again("to cut it into several records", &["--split-long"])]
            }
            Code::BadArgument
                if commands.task == Task::Copy && finding.message.contains("follow or skip") =>
            {
                let mut offers = vec![self.again("to copy links as links", &["--links=copy"])];
                if !is_in_bucket(object) {
                    offers.push(self.again("to copy what they lead to", &["--links=follow"]));
                }
                offers.push(self.again("to leave them out", &["--links=skip"]));
                offers
            }
            Code::SourceGap => Vec::new(),
            Code::UploadLost => vec![self.again("to start again from the source", &[])],
            _ if code.kind() == Kind::Damaged => self.for_damage(object),
            Code::TargetDiffers | Code::TargetChanged => self.for_taken_name(object),
            Code::StateLost => vec![
                Offer::in_words(
                    "give the sink the --state and --name that it had, or another directory",
                ),
                Offer::new(
                    "if its state is lost, to give up its unpublished files and to ship all of its source again, with what is published",
                    commands.restart_sink(),
                ),
            ],
            Code::Gone | Code::Unconfirmed => self.for_doubt(code, object),
            Code::Fenced => {
                vec![Offer::new(
                    &format!("{}. To see how far it is", code.remedy()),
                    commands.status(),
                )]
            }
            Code::BeyondDurable => {
                vec![Offer::new(
                    &format!("{}. To see that length", code.remedy()),
                    commands.status(),
                )]
            }
            Code::Unconditional if commands.task != Task::Look => vec![
                self.again("if only one writer ever runs, to promise that", &["--single-writer"]),
                Offer::in_words("use another store"),
            ],
            Code::Unsupported => {
                vec![Offer::new(
                    &format!("{}. To see what it lacks", code.remedy()),
                    commands.doctor(),
                )]
            }
            Code::Denied if commands.task == Task::Repair && finding.expected.is_some() => {
                Vec::from_iter(
                    commands
                        .as_owner_of(object)
                        .map(|it| Offer::new("to repair it as that user", it)),
                )
            }
            Code::NoSpace => self.for_full_disk(),
            _ if matches!(code.kind(), Kind::Unavailable | Kind::Refused) => self.retry(code),
            _ => Vec::new(),
        }
    }

    /// In words, if the command line cannot be given.
    fn again(&self, words: &str, flags: &[&str]) -> Offer {
        match self.commands.again(flags) {
            Some(command) => Offer::new(words, command),
            None if flags.is_empty() => Offer::in_words(&format!("{words}, run it again")),
            None => Offer::in_words(&format!("{words}, run it again with {}", flags.join(" "))),
        }
    }

    fn retry(&self, code: Code) -> Vec<Offer> {
        let words = format!("{}. For that", code.remedy());
        Vec::from_iter(self.commands.again(&[]).map(|again| Offer::new(&words, again)))
    }

    fn for_full_disk(&self) -> Vec<Offer> {
        let commands = &self.commands;
        let mut offers = self.retry(Code::NoSpace);
        if matches!(commands.task, Task::Copy | Task::Write) && commands.is_on_disk() {
            if offers.is_empty() {
                offers.push(Offer::in_words(Code::NoSpace.remedy()));
            }
            let words = "if a resumed file does not fit twice, to write it anew in one go";
            offers.push(Offer::new(words, commands.then_again(commands.repair("", "--yes"))));
        }
        offers
    }

    fn for_damage(&self, object: &str) -> Vec<Offer> {
        let commands = &self.commands;
        // A staged object's name has its stream's lineage in second place.
        let own = object.rsplit('/').next().unwrap_or_default();
        let lineage = own.split('-').nth(1).filter(|lineage| parse_lineage(lineage).is_ok());
        let repair = commands.repair(object, "--yes");
        match (commands.task, lineage) {
            (Task::Repair, _) => Vec::new(),
            (Task::Copy | Task::Write, Some(lineage)) => vec![
                Offer::new(
                    "to give up the staged bytes and start over",
                    commands.gc(Some(lineage)),
                ),
                Offer::new("to set aside only what is damaged", repair),
            ],
            _ => vec![Offer::new("to repair it, or see what a way out costs", repair)],
        }
    }

    fn for_taken_name(&self, object: &str) -> Vec<Offer> {
        let commands = &self.commands;
        let moved = commands.then_again(move_away(object));
        let moved = Offer::new("to move that file out of the way", moved);
        match commands.task {
            Task::Copy => {
                vec![moved, self.again("to replace each target that differs", &["--overwrite"])]
            }
            // It has named the bytes that it keeps, and the command for them.
            Task::Write => Vec::new(),
            _ => vec![moved],
        }
    }

    fn for_doubt(&self, code: Code, object: &str) -> Vec<Offer> {
        let commands = &self.commands;
        // Its one put got no answer. It has named the bytes that it keeps, and the command for them.
        if commands.task == Task::Write && code == Code::Unconfirmed && !object.ends_with(".intent")
        {
            return vec![
                Offer::in_words("if a consumer has the file, it is published"),
                Offer::in_words("if none has, publish the bytes that are kept, or write it again"),
            ];
        }
        if !matches!(commands.task, Task::Sink | Task::Save) {
            return Vec::new();
        }
        let words = "if a consumer has the file, to count it as published in this one run";
        let otherwise = match (code, commands.task) {
            (Code::Unconfirmed, _) => {
                Offer::new("if none has, to publish it", commands.then_again(remove(object)))
            }
            (_, Task::Sink) => Offer::new(
                "if none has, to ship its records again",
                commands.repair(object, "--yes"),
            ),
            _ => Offer::in_words("if none has, write it again"),
        };
        vec![self.again(words, &["--assume-published"]), otherwise]
    }
}

pub const SAVEPOINT: &str =
    "nothing can mend a savepoint: put the object back from a copy, or make a new one from its job";
