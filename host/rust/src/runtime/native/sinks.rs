//! Sinks on the natively linked core.

use crate::runtime::CoreSink;
use crate::{Handle, Result, SharedStore};
use onceward_core::sink::{Progress, Sink, Span};
use onceward_core::stream::Ticket;

impl CoreSink for Sink<SharedStore> {
    fn write(
        &mut self,
        partition: &str,
        bytes: &[u8],
        ends: &[u32],
        spans: &[Span],
        now: u64,
    ) -> Result<u32> {
        self.write_from(partition, bytes, ends, spans, now)
    }

    fn write_frame(
        &mut self,
        partition: &str,
        bytes: &[u8],
        records: u32,
        spans: &[Span],
        now: u64,
    ) -> Result<u32> {
        self.write_frame(partition, bytes, records, spans, now)
    }

    fn set_entry(&mut self, key: &str, value: Option<&[u8]>) -> Result<()> {
        self.set_entry(key, value)
    }

    fn read_entries(&mut self) -> Result<Vec<(String, Vec<u8>)>> {
        self.read_entries()
    }

    fn touch(&mut self, partition: &str, now: u64) -> Result<()> {
        self.touch(partition, now);
        Ok(())
    }

    fn set_header(&mut self, header: &[u8]) -> Result<()> {
        self.set_header(header);
        Ok(())
    }

    fn roll(&mut self) -> Result<()> {
        self.roll()
    }

    fn begin_file(&mut self, partition: &str, suffix: &str) -> Result<(String, Ticket)> {
        self.begin_file(partition, suffix)
    }

    fn add_file(&mut self, handle: &Handle) -> Result<()> {
        self.add_file(handle)
    }

    fn drop_file(&mut self, lineage: u64) -> Result<()> {
        self.drop_file(lineage);
        Ok(())
    }

    fn check(&mut self) -> Result<()> {
        self.check()
    }

    fn checkpoint(&mut self, position: &[u8], now: u64) -> Result<Progress> {
        self.checkpoint(position, now)
    }

    fn finish(&mut self, position: &[u8]) -> Result<Progress> {
        self.finish(position)
    }

    fn prepare(&mut self, number: u64, position: &[u8], now: u64) -> Result<()> {
        self.prepare(number, position, now)
    }

    fn commit(&mut self, number: u64) -> Result<Progress> {
        self.commit(number)
    }

    fn abort(&mut self, number: u64) -> Result<()> {
        self.abort(number);
        Ok(())
    }
}
