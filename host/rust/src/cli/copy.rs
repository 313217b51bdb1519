//! `cp` and `write`.

use super::args::{CpArgs, StreamArgs, WriteArgs, split_paths};
use super::output::Output;
use super::progress::Bars;
use super::signals;
use super::typed::{CommandLine, quoted};
use crate::copy::piped::Piped;
use crate::copy::{CopyOptions, target_of};
use crate::report::parse_lineage;
use crate::{Detail, Error, Kind, Location, Result, Stores, Watch};
use std::ffi::OsStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub struct Copier<'a> {
    pub stores: &'a Stores,
    pub staging: Option<&'a OsStr>,
    pub output: &'a Output,
}

impl Copier<'_> {
    pub fn cp(&self, args: &CpArgs) -> Result<u8> {
        let (sources, destination) = split_paths(&args.paths)?;
        let has_told_failure = Arc::default();
        let options = self
            .options(&args.stream, &has_told_failure)
            .recursive(args.recursive)
            .durable(args.durable);
        let copied = self.stores.copy(sources, destination, &options);
        drop(options);

        let Err(error) = copied else { return Ok(0) };
        if has_told_failure.load(Relaxed) {
            return Ok(error.kind().exit_code());
        }
        if error.kind() == Kind::Damaged {
            let source = Location::parse(&sources[0])?;
            self.hint_at_gc(&error, &target_of(&source, &Location::parse(destination)?)?);
        }
        Err(error)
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
            options: self.options(&args.stream, &Arc::default()),
        };
        piped.publish(self.stores).inspect_err(|error| self.hint_at_gc(error, &target))
    }

    fn options(&self, args: &StreamArgs, has_told_failure: &Arc<AtomicBool>) -> CopyOptions {
        let output = self.output.clone();
        let bars = Bars::new(&output);
        let has_told_failure = has_told_failure.clone();
        let watch = Watch::new(move |event| {
            bars.show(event);
            match event.detail {
                Detail::Progress { .. } => return,
                Detail::Failed { .. } => has_told_failure.store(true, Relaxed),
                _ => {}
            }
            output.event(event);
        });

        let options = CopyOptions::new()
            .overwrite(args.overwrite)
            .persist_interval(args.persist_interval)
            .watch(watch.cancel_with(&signals::catch()));
        match args.persist_every {
            Some(bytes) => options.persist_every(bytes),
            None => options,
        }
    }

    /// Tells how to get past damaged staging, which `cp` and `write` never throw away by themselves.
    fn hint_at_gc(&self, error: &Error, target: &Location) {
        // A staged object's name has its stream's lineage in second place.
        let own = error.object().rsplit('/').next().unwrap_or_default();
        let lineage = own.split('-').nth(1).unwrap_or_default();
        if error.kind() != Kind::Damaged || parse_lineage(lineage).is_err() {
            return;
        }
        let target = quoted(target.to_string().as_ref());
        let staging =
            self.staging.map(|url| format!(" --staging={}", quoted(url))).unwrap_or_default();
        self.output.warn(format_args!(
            "to give up the staged bytes and start over, run: onceward gc --older-than 0s --lineage {lineage}{staging} -- {target}"
        ));
    }
}
