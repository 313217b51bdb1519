//! `sink`: records from files or standard input, into rolled files that each appear once.

pub mod args;
mod lag;
mod metrics;
mod monitor;
mod reach;
mod server;
pub mod status;
mod systemd;

use super::args::split_paths;
use super::output::Output;
use super::{signals, unsaved};
use crate::ship::ShipOptions;
use crate::ship::meter::Meter;
use crate::ship::options::Acknowledge;
use crate::sink::{Compression, SinkOptions};
use crate::{Result, Stores, Watch};
use args::{Format, OnGap, SinkArgs, StartAt};
use monitor::Monitor;
use reach::Reach;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::sync::Arc;

pub fn run(args: &SinkArgs, stores: &Stores, output: &Output) -> Result<()> {
    let meter =
        if args.metrics.is_some() { Meter::default().with_backlog() } else { Meter::default() };
    let token = signals::catch({
        let meter = meter.clone();
        let output = output.clone();
        move || output.event(&unsaved::of_sink(&meter.read()))
    });
    let (sources, directory) = split_paths(&args.paths)?;
    allow_more_descriptors();

    let reach = Reach::new(stores, [directory].into_iter().chain(&args.state))?;
    let monitor = Arc::new(Monitor::new(meter.clone(), reach));
    if let Some(address) = &args.metrics {
        server::start(address, monitor.clone(), output)?;
        monitor.start_sampling()?;
    }
    systemd::start(monitor, &token)?;

    let log = output.clone();
    let options = ShipOptions {
        follow: args.follow,
        is_final: args.is_final,
        accept_gap: args.accept_gap || args.on_gap == OnGap::Continue,
        start_at_end: args.start_at == StartAt::End,
        exclude: args.exclude.clone(),
        rotated: args.rotated.clone(),
        encoding: args.encoding.clone(),
        multiline: args.multiline.clone(),
        host: args.host.clone(),
        path_pattern: args.path_pattern.clone(),
        time_format: args.time_format.clone(),
        time_zone: args.time_zone.clone(),
        unended_after: args.unended_after,
        multiline_timeout: args.multiline_timeout,
        cri: args.cri,
        envelope: args.envelope,
        header_line: args.header_line,

        csv: args.csv,
        header: args.header.clone(),
        split_long: args.split_long,
        partition: args.partition.clone(),
        time_field: args.time_field.clone(),
        mode: args.mode,
        checkpoint_every: args.checkpoint_every,
        state: args.state.clone(),
        sink: sink_options(args),
        watch: Watch::new(move |event| log.event(event)).cancel_with(&token),
        resume_at: args.resume_at,
        acknowledge: args.ack.then(|| print_offsets(output.clone())),
        meter,
    };
    stores.ship(sources, directory, &options)?;
    systemd::finish();
    Ok(())
}

/// Each followed file that is held open takes one.
fn allow_more_descriptors() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

fn print_offsets(output: Output) -> Acknowledge {
    Acknowledge(Arc::new(move |offset| output.data(|out| writeln!(out, "{offset}"))))
}

fn sink_options(args: &SinkArgs) -> SinkOptions {
    let compression = match args.compress {
        None => Compression::None,
        Some(Format::Gzip) => Compression::Gzip,
        #[cfg(feature = "zstd")]
        Some(Format::Zstd) => Compression::Zstd,
    };
    let mut options = SinkOptions::new()
        .name(args.name.as_deref().unwrap_or_default())
        .suffix(args.suffix.as_deref().unwrap_or_default())
        .assume_published(args.assume_published)
        .compression(compression);
    if let Some(bytes) = args.roll_size {
        options = options.roll_size(bytes);
    }
    if let Some(time) = args.roll_every {
        options = options.roll_age(time);
    }
    if let Some(time) = args.roll_idle {
        options = options.roll_idle(time);
    }
    if let Some(count) = args.max_open {
        options = options.max_open(count);
    }
    options
}
