//! The command line.

use super::store_args::StoreArgs;
use crate::location::Location;
use crate::location::privacy::is_usable_mode;
use crate::quantity::{positive_size, size, time};
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use std::ffi::OsString;
use std::time::Duration;

const ABOUT_ALL: &str = "\
A location is a path, file:///path or s3://bucket/key. Sizes read like 64MiB, times like 5s.

Examples:
  onceward cp disk.img /mnt/backup/          run it again after a crash to resume
  onceward write db.sql -- pg_dump shop      publishes only if pg_dump succeeds
  onceward sink app.log /data/logs --follow  each line once, in rolled files
  onceward status /mnt/backup                what is unfinished there
  onceward repair /data/logs                 the way out of damage

Exit codes: 0 done, 2 invalid, 3 unavailable, 4 refused, 5 damaged, 6 conflict, 7 fenced,
8 indeterminate.";

/// Writes files that survive crashes and appear exactly once
#[derive(Parser)]
#[command(name = "onceward", version, after_help = ABOUT_ALL, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print only errors and results
    #[arg(short, long, global = true, display_order = 900)]
    pub quiet: bool,
    /// Also print each retry, takeover, recovery and failed cleanup, and each file of a tree
    #[arg(short, long, global = true, display_order = 901, conflicts_with = "quiet")]
    pub verbose: bool,
    #[command(flatten)]
    pub store: StoreArgs,
}

#[derive(Subcommand)]
pub enum Command {
    /// Copy files; run it again to resume
    #[command(after_help = "Examples:
  onceward cp disk.img /mnt/backup/
  onceward cp disk.img s3://backups/disk.img --retry-for forever --bwlimit 2MiB
  onceward cp -r photos /mnt/backup/photos      skips what is already there")]
    Cp(CpArgs),
    /// Publish the output of a command, or standard input
    #[command(
        after_help = "A pipe cannot tell a dead producer from a finished one. So a bare one never replaces a file, and \
never makes an empty one. Give the producer as -- COMMAND, or give --expect-size.

Examples:
  onceward write db.sql --overwrite -- pg_dump shop
  onceward write db.sql.gz --overwrite -- bash -o pipefail -c 'pg_dump shop | gzip'
  curl -s \"$URL\" | onceward write disk.img --expect-size 4GiB
  n=$(onceward status disk.img --json | jq '.durable_bytes // 0')
  tail -c +$((n + 1)) source.img | onceward write disk.img --resume-at $n --expect-size 4GiB"
    )]
    Write(WriteArgs),
    /// Ship lines into rolled files, each line exactly once; run it again to go on
    #[command(
        after_help = "Standard input cannot be read again: after a crash the sink has all that it \
acknowledged, and the producer must send the rest.

Each flag can come from the environment too: ONCEWARD_ROLL_SIZE=64MiB, ONCEWARD_FOLLOW=true. \
One that can be repeated takes a value on each line.

Examples:
  onceward sink app.log s3://logs/app --follow --compress zstd
  onceward sink 'spool/*.csv' /data/orders --csv --suffix .csv --final
  onceward sink events.jsonl /data/events --partition 'dt=%Y-%m-%d' --time-field ts
  producer --from 0 | onceward sink - /data/events --resume-at 0 --ack"
    )]
    Sink(Box<crate::cli::sink::args::SinkArgs>),
    /// Show what is durable, pending and published
    #[command(after_help = "Examples:
  onceward status /mnt/backup/disk.img --json
  onceward status s3://logs/app --check         for cron: exits 0 only if all is well")]
    Status(StatusArgs),
    /// Check staged bytes and checkpoints, Flink's and SeaTunnel's too; exits 5 if anything is wrong
    #[command(after_help = "It writes nothing.

Examples:
  onceward verify /mnt/backup
  onceward verify s3://logs/app --state /var/lib/app    a sink that keeps its state apart
  onceward verify s3://flink/checkpoints                will each of them restore?
  onceward verify ./copy --map s3://lake/out=./out      a copy, and its sink's files")]
    Verify(VerifyArgs),
    /// Show the way out of damage, and take it with --yes
    #[command(
        after_help = "It ships the records of a sink's damaged file again from their source, so run it \
where that is. It sets damaged bytes aside, and can be killed and run again. It exits 5 after a plan, and 8 if \
you have to choose.

Examples:
  onceward repair /data/logs                          writes nothing
  onceward repair /data/logs --yes                    loses and repeats no record
  onceward repair /data/logs --yes --accept repeat"
    )]
    Repair(RepairArgs),
    /// Delete what is provably ours and dead
    #[command(override_usage = "onceward gc [OPTIONS] <LOCATION> [--snapshots <URL>...]")]
    #[command(after_help = "Examples:
  onceward gc /mnt/backup --older-than 7d --dry-run
  onceward gc /mnt/backup/disk.img --older-than 0s      give up on one target
  onceward gc /flink/checkpoints --dry-run              what no checkpoint refers to
  onceward gc /data/out --older-than 7d --snapshots /flink/checkpoints /flink/savepoints")]
    Gc(GcArgs),
    /// Save, load and manage a job's checkpoints
    #[command(after_help = "Examples:
  onceward checkpoint save /var/lib/job --state 'offset=42' --retain 5
  onceward checkpoint save /var/lib/job -- print-state         saves only if it succeeds
  onceward checkpoint load /var/lib/job
  onceward checkpoint list /var/lib --latest
  onceward checkpoint savepoint /var/lib/job s3://backups/before-upgrade
  onceward checkpoint restore s3://backups/before-upgrade /var/lib/job2")]
    Checkpoint(crate::cli::checkpoint::args::CheckpointArgs),
    /// Try whether a directory or bucket can keep the guarantees; exits 4 if not
    #[command(after_help = "Example:\n  onceward doctor s3://backups/daily")]
    Doctor(ReportArgs),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(onceward completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    pub fn wants_json(&self) -> bool {
        match self {
            Self::Doctor(args) => args.json,
            Self::Status(args) => args.report.json,
            Self::Repair(args) => args.report.json,
            Self::Verify(args) => args.report.json,
            Self::Gc(args) => args.report.json,
            Self::Checkpoint(args) => args.json,
            Self::Cp(_) | Self::Write(_) | Self::Sink(_) | Self::Completions { .. } => false,
        }
    }
}

#[derive(Args)]
#[command(override_usage = "onceward cp [OPTIONS] <SRC>... <DEST>")]
pub struct CpArgs {
    /// What to copy, and then the new file or a directory to put it in
    #[arg(value_name = "PATH", required = true, value_hint = ValueHint::AnyPath)]
    pub paths: Vec<OsString>,
    /// Copy what is in the directory SRC into DEST, whether or not DEST exists
    #[arg(short, long)]
    pub recursive: bool,
    /// What to do with the symbolic links in SRC; without this, each is an error
    #[arg(long, value_name = "CHOICE")]
    pub links: Option<crate::copy::Links>,
    /// Leave out what fits this glob, such as '*.log' or 'cache/'; a first / ties it to the top of SRC
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// List the files that would be published, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// On S3: stage ordinary objects, which outlive an expired upload, and copy them on the server
    #[arg(long)]
    pub durable: bool,
    #[command(flatten)]
    pub stream: StreamArgs,
}

#[derive(Args)]
pub struct WriteArgs {
    /// The new file
    #[arg(value_name = "DEST", value_hint = ValueHint::FilePath)]
    pub destination: OsString,
    /// Keep the first N durable bytes, and take the input as the bytes from N on
    #[arg(long, value_name = "N", value_parser = size)]
    pub resume_at: Option<u64>,
    /// Which unfinished stream to resume, if there are several; `status` lists them
    #[arg(long, value_name = "ID", requires = "resume_at", value_parser = lineage)]
    pub lineage: Option<u64>,
    /// Publish only if the whole file has exactly this size
    #[arg(long, value_name = "N", value_parser = size)]
    pub expect_size: Option<u64>,
    /// Take the end of a pipe for the end of the file, even if its producer has died
    #[arg(long)]
    pub trust_pipe: bool,
    #[command(flatten)]
    pub stream: StreamArgs,
    /// Run this, and publish its output only if it exits 0
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct StreamArgs {
    /// Persist after this many bytes [default: 64MiB; 256MiB on S3]
    #[arg(long, value_name = "SIZE", value_parser = positive_size)]
    pub persist_every: Option<u64>,
    /// Persist also when bytes have waited this long
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = time)]
    pub persist_interval: Duration,
    /// Replace the file that is there now, and no later one
    #[arg(long)]
    pub overwrite: bool,
}

#[derive(Args)]
pub struct ReportArgs {
    /// A target, or a directory with all below it
    #[arg(value_hint = ValueHint::AnyPath)]
    pub location: OsString,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct StateArgs {
    /// The --state of the sinks that write to the location
    #[arg(long, value_name = "URL", value_hint = ValueHint::DirPath)]
    pub state: Option<OsString>,
}

#[derive(Args)]
pub struct StatusArgs {
    #[command(flatten)]
    pub report: ReportArgs,
    #[command(flatten)]
    pub state: StateArgs,
    /// Read all staged bytes too, print a verdict, and exit 2 if nothing is there, 3 for a stale sink, 5 for a finding
    #[arg(long)]
    pub check: bool,
    /// A sink that has work is stale once its latest checkpoint is this old
    #[arg(long, value_name = "TIME", default_value = "15m", requires = "check", value_parser = time)]
    pub stale_after: Duration,
}

#[derive(Args)]
pub struct RepairArgs {
    #[command(flatten)]
    pub report: ReportArgs,
    #[command(flatten)]
    pub state: StateArgs,
    /// Only the sink with this --name
    #[arg(long, value_name = "ID")]
    pub name: Option<String>,
    /// Take each way that loses and repeats nothing. That stops a sink or job that it repairs
    #[arg(long)]
    pub yes: bool,
    /// Also take the ways of the plan that have this cost
    #[arg(long, value_name = "COST", requires = "yes")]
    pub accept: Option<Accept>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Accept {
    Repeat,
    Lose,
}

#[derive(Args)]
pub struct VerifyArgs {
    #[command(flatten)]
    pub report: ReportArgs,
    #[command(flatten)]
    pub state: StateArgs,
    /// Add each stream's byte ranges, and each blob's checkpoints, to the JSON
    #[arg(long, requires = "json")]
    pub details: bool,
    #[command(flatten)]
    pub maps: MapArgs,
}

#[derive(Args)]
pub struct MapArgs {
    /// What Flink's snapshots name below FROM is now below TO; may be repeated
    #[arg(long, value_name = "FROM=TO", value_parser = map)]
    pub map: Vec<(String, String)>,
}

fn address(text: &str) -> Result<String, String> {
    let address =
        Location::parse_flinks(text).and_then(|location| crate::location::address(&location));
    address.map_err(|error| error.cause().into())
}

/// A partition's name has `=` too, so the one that a path or a URL follows comes first.
fn map(text: &str) -> Result<(String, String), String> {
    let starts = ["=/", "=./", "=../", "=s3://", "=file://", "="];
    let at = starts.iter().find_map(|start| text.find(start));
    let (from, to) = text.split_at(at.ok_or("it reads like /flink/checkpoints=./copy")?);
    if !from.starts_with('/') && !from.contains(":/") {
        return Err("FROM is an absolute path or a URL, as the snapshot has it".into());
    }
    let to = address(&to[1..])?;
    if to.starts_with('/') && !std::path::Path::new(&to).is_dir() {
        return Err(format!("TO is a directory, and {to:?} is none"));
    }
    Ok((from.into(), to))
}

#[derive(Args)]
pub struct GcArgs {
    #[command(flatten)]
    pub report: ReportArgs,
    /// Show the plan and delete nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Also delete unfinished streams that have not been written for this long, and older receipts
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub older_than: Option<Duration>,
    /// Look only at this unfinished stream; `status` lists them
    #[arg(long, value_name = "ID", value_parser = lineage)]
    pub lineage: Option<u64>,
    /// Where ALL checkpoints and savepoints of the Flink jobs that write here or below are. With --older-than,
    /// the plugin's staged files that none of them has are deleted
    #[arg(long, value_name = "URL", num_args = 1.., value_parser = address, value_hint = ValueHint::DirPath)]
    pub snapshots: Vec<String>,
    #[command(flatten)]
    pub maps: MapArgs,
}

/// The sources and the destination. They are one argument, since `clap` allows no flag between a list and a last one.
pub fn split_paths(paths: &[OsString]) -> crate::Result<(&[OsString], &OsString)> {
    match paths {
        [sources @ .., destination] if !sources.is_empty() => Ok((sources, destination)),
        _ => Err(crate::Error::new(crate::Code::BadArgument, "")
            .with_cause("give a source and a destination")),
    }
}

fn lineage(text: &str) -> Result<u64, String> {
    crate::report::parse_lineage(text).map_err(|error| error.cause().into())
}

pub fn mode(text: &str) -> Result<u32, &'static str> {
    let digits = text.strip_prefix("0o").unwrap_or(text);
    let mode = u32::from_str_radix(digits, 8).ok().filter(|mode| is_usable_mode(*mode));
    mode.ok_or("expected an octal mode that lets the owner read, such as 600 or 640")
}
