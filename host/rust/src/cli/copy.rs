//! `cp` and `write`.

use super::args::{CpArgs, StreamArgs, WriteArgs, split_paths};
use super::output::Output;
use super::progress::Bars;
use super::remedy::Offer;
use super::reports::time;
use super::signals;
use super::typed::CommandLine;
use super::unsaved::Transfers;
use crate::copy::CopyOptions;
use crate::copy::piped::Piped;
use crate::quantity::bytes;
use crate::report::StreamStatus;
use crate::{Code, Detail, Location, Result, Stores, Watch};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub struct Copier<'a> {
    pub stores: &'a Stores,
    pub output: &'a Output,
}

impl Copier<'_> {
    pub fn cp(&self, args: &CpArgs) -> Result<u8> {
        let (sources, destination) = split_paths(&args.paths)?;
        let has_told_failure = Arc::default();
        let mut options = self
            .options(&args.stream, &has_told_failure)
            .recursive(args.recursive)
            .dry_run(args.dry_run)
            .durable(args.durable);
        options.links = args.links;
        options.exclude.clone_from(&args.exclude);
        let copied = self.stores.copy(sources, destination, &options);
        drop(options);

        match copied {
            Ok(_) => Ok(0),
            Err(error) if has_told_failure.load(Relaxed) => {
                if error.code() == Code::Interrupted {
                    signals::skip_farewell();
                }
                Ok(error.kind().exit_code())
            }
            Err(error) => Err(error),
        }
    }

    pub fn write(&self, args: &WriteArgs, typed: &CommandLine) -> Result<()> {
        let target = Location::parse(&args.destination)?;
        let piped = Piped {
            target: &target,
            command: &args.command,
            resume_at: args.resume_at,
            lineage: args.lineage,
            expect_size: args.expect_size,
            trust_pipe: args.trust_pipe,
            suggestion: typed.with("-- COMMAND"),
            bare_command: self.output.adviser.commands.write(),
            options: self.options(&args.stream, &Arc::default()),
        };
        let left = piped.publish(self.stores)?;
        self.name_leftovers(&left);
        Ok(())
    }

    fn name_leftovers(&self, streams: &[StreamStatus]) {
        let lineage = match streams {
            [] => return,
            [only] => Some(&*only.lineage),
            _ => None,
        };
        for stream in streams {
            self.output.warn(format_args!(
                "another run has left {} staged for this file: lineage {}, last written {}",
                bytes(stream.staged_bytes),
                stream.lineage,
                time(stream.modified_ms)
            ));
        }
        let gc = self.output.adviser.commands.gc(lineage);
        self.output.warn(Offer::new("unless such a run is still writing, to free that", gc));
    }

    fn options(&self, args: &StreamArgs, has_told_failure: &Arc<AtomicBool>) -> CopyOptions {
        let transfers = Arc::new(Transfers::default());
        let token = signals::catch({
            let transfers = transfers.clone();
            let output = self.output.clone();
            move || transfers.unsaved().iter().for_each(|line| output.warn(line))
        });

        let output = self.output.clone();
        let bars = Bars::new(&output);
        let has_told_failure = has_told_failure.clone();
        let watch = Watch::new(move |event| {
            bars.show(event);
            transfers.follow(event);
            match event.detail {
                Detail::Progress { .. } => return,
                Detail::Notice { name: "would-publish", .. } => {
                    let _ = output.data(|out| writeln!(out, "{}", event.message));
                    return;
                }
                Detail::Failed { .. } => has_told_failure.store(true, Relaxed),
                _ => {}
            }
            output.event(event);
        });

        let options = CopyOptions::new()
            .overwrite(args.overwrite)
            .persist_interval(args.persist_interval)
            .watch(watch.cancel_with(&token));
        match args.persist_every {
            Some(bytes) => options.persist_every(bytes),
            None => options,
        }
    }
}
