//! Making a file from ranges of its sources, with the records that a shipper gave it.

use crate::Result;
use crate::ship::partition::Partitioner;
use crate::ship::records::{Group, Origin, Records, Syntax};
use crate::ship::sources::files::Generation;
use crate::ship::{ShipOptions, shaping};
use crate::sink::{FRAME, frame};
use jiff::Timestamp;
use onceward_core::sink::SourceRange;
use std::ops::Range;

/// Each run of a sink starts a new range, perhaps in the middle of a record that it splits.
pub fn joined(ranges: &[SourceRange]) -> Vec<SourceRange> {
    let mut joined = Vec::<SourceRange>::new();
    for range in ranges {
        match joined.last_mut() {
            Some(last)
                if last.source == range.source && last.offsets.end == range.offsets.start =>
            {
                last.offsets.end = range.offsets.end;
                last.bytes += range.bytes;
            }
            _ => joined.push(range.clone()),
        }
    }
    joined
}

pub struct Rebuild<'a> {
    options: &'a ShipOptions,
    partitioner: Partitioner,
    partition: &'a str,
    /// About when the records arrived.
    arrival: Timestamp,
    write: &'a mut dyn FnMut(&[u8]) -> Result<()>,
    /// It goes before the first record.
    header: Vec<u8>,
    has_begun: bool,
    frame: Vec<u8>,
    /// A last record with no newline. It ends the file, or it would run into the next source's first.
    unended: Vec<u8>,
}

impl<'a> Rebuild<'a> {
    pub fn new(
        options: &'a ShipOptions,
        partition: &'a str,
        arrival: Timestamp,
        write: &'a mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<Self> {
        Ok(Self {
            options,
            partitioner: Partitioner::new(options)?,
            partition,
            arrival,
            write,
            header: options.given_header().unwrap_or_default().into(),
            has_begun: false,
            frame: Vec::new(),
            unended: Vec::new(),
        })
    }

    /// Adds the partition's records in a range. Gives how many bytes they have there.
    pub fn add(&mut self, generation: &mut Generation, range: Range<u64>) -> Result<u64> {
        let syntax = Syntax::new(self.options)?;
        let mut records = Records::new(&syntax);
        if let Some(header) = generation.read_start(&mut records)?
            && self.options.reads_header()
        {
            self.partitioner.set_header(&header, &generation.name)?;
            self.header = header;
        }
        self.partitioner.set_source(&generation.name);

        let end = range.end;
        let mut taken = 0;
        generation.read(range, &mut records, &mut |group, origin| {
            taken += self.add_group(group, origin, end, &syntax)?;
            Ok(())
        })?;
        Ok(taken)
    }

    fn add_group(
        &mut self,
        group: &Group<'_>,
        mut origin: Origin<'_>,
        range_end: u64,
        syntax: &Syntax,
    ) -> Result<u64> {
        let mut taken = 0;
        for record in group.records() {
            let end = origin.offset + record.len() as u64;
            let (text, _) = group.charset.decode(record);
            for message in shaping::messages(&text, syntax) {
                let stamp = message.stamp.map(|stamp| stamp.time);
                if !self.partitioner.fits(&message.text, stamp, self.arrival, self.partition) {
                    continue;
                }
                let bytes = shaping::bytes_of(message, origin, self.options.host.as_deref());
                if bytes.is_empty() {
                    continue;
                }
                if end == range_end && !bytes.ends_with(b"\n") {
                    self.unended.extend_from_slice(&bytes);
                } else {
                    self.push(&bytes)?;
                }
                taken += record.len() as u64;
            }
            origin.offset = end;
        }
        Ok(taken)
    }

    fn push(&mut self, record: &[u8]) -> Result<()> {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.frame.extend_from_slice(&self.header);
        }
        if self.frame.len() + record.len() > FRAME {
            self.flush()?;
        }
        self.frame.extend_from_slice(record);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let stored = frame(self.options.sink.compression, &self.frame)?;
        self.frame.clear();
        (self.write)(&stored)
    }

    pub fn finish(mut self) -> Result<()> {
        let unended = std::mem::take(&mut self.unended);
        if !unended.is_empty() {
            self.push(&unended)?;
        }
        self.flush()
    }
}
