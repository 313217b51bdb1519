//! The command line of `onceward checkpoint`.

use crate::checkpoint::CheckpointId;
use clap::{Args, Subcommand, ValueEnum, ValueHint};
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Args)]
pub struct CheckpointArgs {
    #[command(subcommand)]
    pub action: Action,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// The root that the job names its store and its streams from [default: as the store remembers it]
    #[arg(long, global = true, value_name = "URL", value_hint = ValueHint::DirPath)]
    pub root: Option<OsString>,
    /// On a disk, the mode of new files, such as 640 [default: no more open than their sources or the store]
    #[arg(long, global = true, value_name = "OCTAL", value_parser = crate::cli::args::mode)]
    pub mode: Option<u32>,
}

#[derive(Subcommand)]
pub enum Action {
    /// Take the store over, and save a checkpoint; prints its id
    Save(SaveArgs),
    /// Print a checkpoint's state; takes no ownership
    Load {
        #[command(flatten)]
        chosen: Chosen,
        /// Print this blob, not the state
        #[arg(long, value_name = "NAME")]
        blob: Option<String>,
    },
    /// List the checkpoints of a store, or of every store below a directory
    List {
        /// A store, or a directory with stores below it
        #[arg(value_hint = ValueHint::DirPath)]
        location: OsString,
        /// Only the latest of each store
        #[arg(long)]
        latest: bool,
    },
    /// Take the store over, and delete one checkpoint or all
    Delete {
        #[command(flatten)]
        chosen: Chosen,
        /// Delete every checkpoint
        #[arg(long, conflicts_with = "id", required_unless_present = "id")]
        all: bool,
        /// Do so also to a sink's state, although the sink will then ship everything again
        #[arg(long, requires = "all")]
        yes: bool,
    },
    /// Go back to an older checkpoint; by default the newest sound one before the latest
    Rollback {
        #[command(flatten)]
        chosen: Chosen,
        /// Take the store over and do it, accepting what is repeated
        #[arg(long)]
        yes: bool,
        /// Only say what would be repeated
        #[arg(long, conflicts_with = "yes")]
        dry_run: bool,
    },
    /// Copy a checkpoint into a savepoint, which is self-contained, movable and yours
    Savepoint {
        #[command(flatten)]
        chosen: Chosen,
        /// The savepoint's directory
        #[arg(value_name = "DEST", value_hint = ValueHint::DirPath)]
        destination: OsString,
    },
    /// Take a store over, and make a copy of a snapshot its latest checkpoint
    Restore(RestoreArgs),
}

#[derive(Args)]
pub struct Chosen {
    /// The checkpoint store's directory
    #[arg(value_hint = ValueHint::DirPath)]
    pub store: OsString,
    /// A checkpoint, such as 3-17
    #[arg(long, value_parser = id)]
    pub id: Option<CheckpointId>,
}

#[derive(Args)]
pub struct SaveArgs {
    /// The checkpoint store's directory
    #[arg(value_hint = ValueHint::DirPath)]
    pub store: OsString,
    /// The state [default: standard input, unless that is a bare pipe]
    pub file: Option<PathBuf>,
    /// The state itself
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with_all = ["file", "command"])]
    pub state: Option<OsString>,
    /// Save only if the state has exactly this size
    #[arg(long, value_name = "N", value_parser = crate::quantity::size)]
    pub expect_size: Option<u64>,
    /// Take the end of a pipe for the end of its state or blob, even if its producer has died
    #[arg(long)]
    pub trust_pipe: bool,
    /// Keep the last N checkpoints; the store remembers it [default: 3]
    #[arg(long, value_name = "N")]
    pub retain: Option<u32>,
    /// Add a file as a named blob
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file)]
    pub blob: Vec<(String, PathBuf)>,
    /// Keep a blob of a retained checkpoint, without writing it again
    #[arg(long, value_name = "NAME")]
    pub share: Vec<String>,
    /// After `indeterminate`: count the pending file in question as published
    #[arg(long)]
    pub assume_published: bool,
    /// Run this, and save its output as the state only if it exits 0
    #[arg(last = true, value_name = "COMMAND", conflicts_with = "file")]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct RestoreArgs {
    /// A savepoint, or another job's store
    #[arg(value_hint = ValueHint::DirPath)]
    pub snapshot: OsString,
    /// The store to restore into
    #[arg(value_hint = ValueHint::DirPath)]
    pub store: OsString,
    /// Which of the other job's checkpoints [default: its latest]
    #[arg(long, value_parser = id)]
    pub id: Option<CheckpointId>,
    /// What becomes of the snapshot
    #[arg(long, value_name = "MODE", default_value = "no-claim")]
    pub claim_mode: Mode,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Mode {
    /// It is left as it is
    NoClaim,
    /// It is claimed, copied, and then deleted
    Claim,
    /// The same as no-claim
    Legacy,
}

fn id(text: &str) -> Result<CheckpointId, String> {
    text.parse().map_err(|error: crate::Error| error.cause().into())
}

fn named_file(text: &str) -> Result<(String, PathBuf), String> {
    text.split_once('=')
        .map(|(name, file)| (name.into(), file.into()))
        .ok_or_else(|| "expected NAME=FILE".into())
}
