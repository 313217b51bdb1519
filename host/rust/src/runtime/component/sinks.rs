//! Calls on the component's `sinks` interface.

use super::bindings::Onceward;
use super::embed::sinks as wit;
use super::instance::{Pool, Remote, new_client, parse, use_once};
use crate::runtime::{CoreSink, Elsewhere, OpenedSink};
use crate::{Handle, Result, limits};
use onceward_core::sink::{Progress, SinkOptions, Span};
use onceward_core::stream::Ticket;

fn sink(exports: &Onceward) -> wit::GuestSink<'_> {
    exports.onceward_core_sinks().sink()
}

pub(super) fn open(
    pool: &Pool,
    directory: &str,
    state: Option<Elsewhere<'_>>,
    options: &SinkOptions,
) -> Result<OpenedSink> {
    let mut lease = pool.enlarged(limits::OPEN_BYTES as usize).lease()?;
    let (resource, position) = lease.call(|exports, host, client| {
        let set = exports.onceward_core_sinks().sink_options();
        let made = set.call_constructor(&mut *host)?;
        set.call_name(&mut *host, made, &options.name)?;
        set.call_suffix(&mut *host, made, &options.suffix)?;
        set.call_header(&mut *host, made, &options.header)?;
        set.call_encoding(&mut *host, made, &options.encoding)?;
        set.call_roll_size(&mut *host, made, options.roll_size)?;
        set.call_roll_age(&mut *host, made, options.roll_age)?;
        set.call_roll_idle(&mut *host, made, options.roll_idle)?;
        set.call_max_open(&mut *host, made, options.max_open)?;
        set.call_assume_published(&mut *host, made, options.assume_published)?;
        options.restore.map(|number| set.call_restore(&mut *host, made, number)).transpose()?;
        if let Some((store, directory)) = state {
            let other = new_client(exports, host, store)?;
            use_once(host, other, |host| set.call_state(host, made, other, directory).map(Ok))??;
        }
        use_once(host, made, |host| sink(exports).call_open(host, client, directory, made))
    })?;
    Ok((Box::new(Remote { lease, resource }), position))
}

fn lower(spans: &[Span]) -> Vec<wit::Span> {
    let span = |&Span { source, start, end, upto }| wit::Span { source, start, end, upto };
    spans.iter().map(span).collect()
}

impl CoreSink for Remote {
    fn write(
        &mut self,
        partition: &str,
        bytes: &[u8],
        ends: &[u32],
        spans: &[Span],
        now: u64,
    ) -> Result<u32> {
        let spans = lower(spans);
        self.call(|exports, host, this| {
            sink(exports).call_write_from(host, this, partition, bytes, ends, &spans, now)
        })
    }

    fn write_frame(
        &mut self,
        partition: &str,
        bytes: &[u8],
        records: u32,
        spans: &[Span],
        now: u64,
    ) -> Result<u32> {
        let spans = lower(spans);
        self.call(|exports, host, this| {
            sink(exports).call_write_frame(host, this, partition, bytes, records, &spans, now)
        })
    }

    fn set_entry(&mut self, key: &str, value: Option<&[u8]>) -> Result<()> {
        self.call(|exports, host, this| sink(exports).call_set_entry(host, this, key, value))
    }

    fn read_entries(&mut self) -> Result<Vec<(String, Vec<u8>)>> {
        self.call(|exports, host, this| sink(exports).call_read_entries(host, this))
    }

    fn touch(&mut self, partition: &str, now: u64) -> Result<()> {
        self.call(|exports, host, this| {
            sink(exports).call_touch(host, this, partition, now).map(Ok)
        })
    }

    fn set_header(&mut self, header: &[u8]) -> Result<()> {
        self.call(|exports, host, this| sink(exports).call_set_header(host, this, header).map(Ok))
    }

    fn roll(&mut self) -> Result<()> {
        self.call(|exports, host, this| sink(exports).call_roll(host, this))
    }

    fn begin_file(&mut self, partition: &str, suffix: &str) -> Result<(String, Ticket)> {
        self.call(|exports, host, this| {
            sink(exports).call_begin_file(host, this, partition, suffix)
        })
        .map(|(target, ticket)| (target, ticket.into()))
    }

    fn add_file(&mut self, handle: &Handle) -> Result<()> {
        self.call(|exports, host, this| sink(exports).call_add_file(host, this, &handle.to_bytes()))
    }

    fn drop_file(&mut self, lineage: u64) -> Result<()> {
        self.call(|exports, host, this| sink(exports).call_drop_file(host, this, lineage).map(Ok))
    }

    fn check(&mut self) -> Result<()> {
        self.call(|exports, host, this| sink(exports).call_check(host, this))
    }

    fn checkpoint(&mut self, position: &[u8], now: u64) -> Result<Progress> {
        parse(&self.call(|exports, host, this| {
            sink(exports).call_checkpoint(host, this, &position.into(), now)
        })?)
    }

    fn finish(&mut self, position: &[u8]) -> Result<Progress> {
        parse(
            &self.call(|exports, host, this| {
                sink(exports).call_finish(host, this, &position.into())
            })?,
        )
    }

    fn prepare(&mut self, number: u64, position: &[u8], now: u64) -> Result<()> {
        self.call(|exports, host, this| {
            sink(exports).call_prepare(host, this, number, &position.into(), now)
        })
    }

    fn commit(&mut self, number: u64) -> Result<Progress> {
        parse(&self.call(|exports, host, this| sink(exports).call_commit(host, this, number))?)
    }

    fn abort(&mut self, number: u64) -> Result<()> {
        self.call(|exports, host, this| sink(exports).call_abort(host, this, number).map(Ok))
    }
}
