//! Standard input as a source. It cannot be read again, so only what was acknowledged is promised.

use super::{Entries, Source, Step};
use crate::input::Input;
use crate::ship::position::Position;
use crate::ship::records::{BLOCK, End, Origin, Records, Syntax, bom};
use crate::ship::shipper::Shipper;
use crate::{Code, Error, Result};
use std::time::{Duration, Instant};

const NAME: &str = "standard input";

pub struct Stdin<'a> {
    input: Input,
    cutter: Cutter<'a>,
    /// How many of its next bytes are durable already.
    repeated: u64,
    /// When bytes last came.
    heard: Instant,
}

/// Cuts the input into records, and ships them.
struct Cutter<'a> {
    records: Records<'a>,
    /// Until a record or the header is cut, the bytes at hand are the first of the input.
    is_at_start: bool,
}

impl<'a> Stdin<'a> {
    pub fn new(syntax: &'a Syntax) -> Result<Self> {
        let cutter = Cutter { records: Records::new(syntax), is_at_start: true };
        Ok(Self { input: Input::start(&[], 0, true)?, cutter, repeated: 0, heard: Instant::now() })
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

impl Source<'_> for Stdin<'_> {
    fn start(&mut self, shipper: &mut Shipper<'_>, _: Entries) -> Result<()> {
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

        // An input that goes on from an offset has no header or BOM of its own.
        let Position { stdin_header: header, stdin_bom: bom, .. } = &shipper.position;
        let lacks_header = options.reads_header() && header.is_empty();
        if options.resume_at.is_some() && shipper.position.stdin_offset > 0 && !lacks_header {
            self.cutter.is_at_start = false;
            self.cutter.records.learn_charset(bom);
            if options.reads_header() {
                shipper.output.set_header(header, b"", self.cutter.records.charset, NAME)?;
            }
        }

        shipper.position.is_stdin = true;
        shipper.checkpoint()
    }

    fn step(&mut self, shipper: &mut Shipper<'_>) -> Result<Step> {
        let block = self.input.next()?;
        // Ctrl-C ends the producer too, and that must not pass for the end of its last line.
        let has_ended = block.is_none() && !shipper.watch.is_cancelled();
        // A dead producer looks like a finished one. One that can resend gets to finish its line.
        let at_end = has_ended && (shipper.options.is_final || !shipper.options.can_resend());

        let block = block.unwrap_or_default();
        if !block.is_empty() {
            self.heard = Instant::now();
        }
        let (old, new) = block.split_at(self.repeated.min(block.len() as u64) as usize);
        self.repeated -= old.len() as u64;
        for block in new.chunks(BLOCK) {
            self.cutter.records.extend(block);
            self.cutter.drain(shipper, End::Open)?;
        }
        let quiet = self.heard.elapsed();
        let wait = shipper.options.unended_after;
        let wait = wait.map(|wait| self.cutter.records.syntax.wait_for_record(wait));
        if at_end || wait.is_some_and(|wait| quiet >= wait) {
            self.cutter.drain(shipper, End::Final)?;
        } else if has_ended || quiet >= self.cutter.patience(shipper) {
            self.cutter.drain(shipper, End::Quiet)?;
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

impl Cutter<'_> {
    /// A producer may wait for its first rows to be acknowledged, so a header is not waited for long.
    fn patience(&self, shipper: &Shipper<'_>) -> Duration {
        match shipper.options.reads_header() {
            true => Duration::from_millis(200),
            false => self.records.syntax.timeout,
        }
    }

    fn drain(&mut self, shipper: &mut Shipper<'_>, end: End) -> Result<()> {
        if self.is_at_start && !self.read_start(shipper, end)? {
            return Ok(());
        }
        loop {
            let origin = Origin { name: NAME, id: 0, offset: shipper.position.stdin_offset };
            let Some(group) = self.records.next(false, end, origin)? else { return Ok(()) };
            shipper.ship(&group, origin)?;
            shipper.position.stdin_offset += group.bytes.len() as u64;
            self.is_at_start = false;
            if shipper.is_due() {
                shipper.checkpoint()?;
            }
        }
    }

    /// Takes the encoding and the header from the first bytes, and says whether records can follow.
    fn read_start(&mut self, shipper: &mut Shipper<'_>, end: End) -> Result<bool> {
        let bytes = self.records.unfinished();
        if bytes.len() < 2 && !bytes.ends_with(b"\n") && end != End::Final {
            return Ok(false);
        }
        shipper.position.stdin_bom = bom(bytes).into();
        self.records.learn_charset(&shipper.position.stdin_bom);
        if !shipper.options.reads_header() {
            return Ok(true);
        }

        let bytes = self.records.unfinished();
        let Some(place) = self.records.find_header(NAME, end)? else {
            if end == End::Final && !bytes.is_empty() {
                shipper.output.say_headless(NAME);
            }
            return Ok(false);
        };
        let (above, header) = (&bytes[..place.start], &bytes[place.clone()]);
        shipper.output.set_header(header, above, self.records.charset, NAME)?;
        shipper.position.stdin_header = header.into();
        shipper.position.stdin_offset += place.end as u64;
        self.records.skip(place.end);
        self.is_at_start = false;
        Ok(true)
    }
}
