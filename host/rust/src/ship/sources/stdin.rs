//! Standard input as a source. It cannot be read again, so only what was acknowledged is promised.

use super::{Source, Step};
use crate::input::Input;
use crate::ship::ShipOptions;
use crate::ship::position::Position;
use crate::ship::records::{Records, TooLong, too_long};
use crate::ship::shipper::Shipper;
use crate::{Code, Error, Result};
use std::io::Read;
use std::time::Duration;

const NAME: &str = "standard input";

pub struct Stdin {
    input: Input,
    cutter: Cutter,
    /// How many of its next bytes are durable already.
    repeated: u64,
}

/// Cuts the input into records, and ships them.
struct Cutter {
    records: Records,
    wants_header: bool,
}

impl Stdin {
    pub fn new(options: &ShipOptions) -> Result<Self> {
        let cutter = Cutter { records: Records::new(options), wants_header: false };
        Ok(Self { input: Input::start(&[], 0, true)?, cutter, repeated: 0 })
    }

    fn say_held_back(&self, shipper: &Shipper<'_>) {
        let rest = self.cutter.records.unfinished();
        if !rest.is_empty() {
            let offset = shipper.position.stdin_offset;
            let why =
                "the producer must send it again; --final would take it at the end of the input";
            shipper.say_held_back(NAME, offset..offset + rest.len() as u64, rest, why);
        }
    }
}

impl Source for Stdin {
    fn start(&mut self, shipper: &mut Shipper<'_>) -> Result<()> {
        let options = shipper.options;
        if let Some(acknowledge) = &options.acknowledge {
            let mut acknowledged = None;
            shipper.on_durable = Some(Box::new(move |position: &Position| {
                let offset = position.stdin_offset;
                let has_moved = acknowledged.replace(offset) != Some(offset);
                if has_moved { acknowledge.0(offset) } else { Ok(()) }
            }));
        }

        let durable = shipper.position.stdin_offset;
        let start = options.resume_at.unwrap_or(durable);
        if start > durable {
            let cause =
                format!("it starts at offset {start}, and the sink has only {durable} bytes");
            shipper.meet_gap(Error::new(Code::SourceGap, NAME).with_cause(&cause))?;
            shipper.position.stdin_offset = start;
        }
        self.repeated = durable.saturating_sub(start);

        // An input that goes on from an offset has no header of its own.
        let header = &shipper.position.stdin_header;
        if options.reads_header() {
            self.cutter.wants_header = options.resume_at.is_none() || header.is_empty();
            if !self.cutter.wants_header {
                shipper.output.set_header(header, NAME)?;
            }
        }

        shipper.position.sources.clear();
        shipper.checkpoint()
    }

    fn step(&mut self, shipper: &mut Shipper<'_>) -> Result<Step> {
        let block = self.input.next()?;
        // Ctrl-C ends the producer too, and that must not pass for the end of its last line.
        let has_ended = block.is_none() && !shipper.watch.is_cancelled();
        // A dead producer looks like a finished one. One that can resend gets to finish its line.
        let at_end = has_ended && (shipper.options.is_final || !shipper.options.can_resend());

        let block = block.unwrap_or_default();
        let (old, mut new) = block.split_at(self.repeated.min(block.len() as u64) as usize);
        self.repeated -= old.len() as u64;
        loop {
            let count = new.read(self.cutter.records.space()).unwrap_or(0);
            self.cutter.records.filled(count);
            self.cutter.drain(shipper, at_end)?;
            if new.is_empty() {
                break;
            }
        }

        if has_ended {
            self.say_held_back(shipper);
            return Ok(Step::Finished);
        }
        Ok(Step::Again(Duration::ZERO))
    }

    fn cancelled(&self, shipper: &Shipper<'_>) {
        self.say_held_back(shipper);
    }
}

impl Cutter {
    fn drain(&mut self, shipper: &mut Shipper<'_>, at_end: bool) -> Result<()> {
        loop {
            let offset = shipper.position.stdin_offset;
            let next = self.records.next(self.wants_header, at_end);
            let next = next.map_err(|TooLong| too_long(NAME, offset, shipper.options.is_csv()))?;
            let Some(group) = next else {
                return Ok(());
            };

            if std::mem::take(&mut self.wants_header) {
                if !shipper.output.set_header(group.bytes, NAME)? {
                    return Ok(());
                }
                shipper.position.stdin_header = group.bytes.into();
            } else {
                shipper.ship(&group, NAME, offset)?;
            }
            shipper.position.stdin_offset += group.bytes.len() as u64;

            // One checkpoint must have both an unended record and the end of its file.
            if at_end && !group.bytes.ends_with(b"\n") {
                shipper.output.roll()?;
            }
            shipper.tick()?;
        }
    }
}
