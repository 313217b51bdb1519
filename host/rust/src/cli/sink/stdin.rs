//! Standard input as a source. It cannot be read again, so only what was acknowledged is promised.

use super::Ending;
use super::records::{Records, TooLong};
use super::shipper::{Shipper, too_long};
use crate::cli::input::Input;
use crate::cli::signals;
use crate::{Code, Error, Result};

const NAME: &str = "standard input";

pub fn run(shipper: &mut Shipper<'_>) -> Result<Ending> {
    let (args, durable) = (shipper.args, shipper.position.stdin_offset);
    let start = args.resume_at.unwrap_or(durable);
    if start > durable {
        let cause = format!("it starts at offset {start}, and the sink has only {durable} bytes");
        shipper.meet_gap(Error::new(Code::SourceGap, NAME).with_cause(&cause))?;
        shipper.position.stdin_offset = start;
    }
    // An input that goes on from an offset has no header of its own.
    let header = shipper.position.stdin_header.clone();
    let mut wants_header = args.reads_header() && (args.resume_at.is_none() || header.is_empty());
    if args.reads_header() && !wants_header {
        shipper.set_header(&header, NAME)?;
    }
    shipper.position.sources.clear();
    shipper.checkpoint()?;
    let (mut input, mut records) = (Input::start(&[], start, true)?, Records::new(args));
    // A dead producer looks like a finished one. One that can resend gets to finish its line.
    let can_resend = args.ack || args.resume_at.is_some();
    let mut repeated = durable.saturating_sub(start);
    loop {
        let block = input.next()?;
        // Ctrl-C ends the producer too, and that must not pass for the end of its last line.
        let has_ended = block.is_none() && !signals::raised();
        let at_end = has_ended && (args.is_final || !can_resend);
        let block = block.unwrap_or_default();
        let (old, mut new) = block.split_at(repeated.min(block.len() as u64) as usize);
        repeated -= old.len() as u64;
        loop {
            let count = std::io::Read::read(&mut new, records.space()).unwrap_or(0);
            records.filled(count);
            drain(shipper, &mut records, &mut wants_header, at_end)?;
            if new.is_empty() {
                break;
            }
        }
        if has_ended || signals::raised() {
            let (offset, rest) = (shipper.position.stdin_offset, records.unfinished());
            if !rest.is_empty() {
                let why = "the producer must send it again; --final would take it at the end of the input";
                shipper.say_held_back(NAME, offset..offset + rest.len() as u64, rest, why);
            }
            return Ok(if has_ended { Ending::Finished } else { Ending::Signalled });
        }
        shipper.tick()?;
    }
}

fn drain(
    shipper: &mut Shipper<'_>,
    records: &mut Records,
    wants_header: &mut bool,
    at_end: bool,
) -> Result<()> {
    loop {
        let offset = shipper.position.stdin_offset;
        let next = records.next(*wants_header, at_end);
        let Some(group) = next.map_err(|TooLong| too_long(NAME, offset, shipper.args.is_csv()))?
        else {
            return Ok(());
        };
        if std::mem::take(wants_header) {
            if !shipper.set_header(group.bytes, NAME)? {
                return Ok(());
            }
            shipper.position.stdin_header = group.bytes.into();
        } else {
            shipper.ship(&group, NAME, offset)?;
        }
        shipper.position.stdin_offset += group.bytes.len() as u64;
        // One checkpoint must have both an unended record and the end of its file.
        if at_end && !group.bytes.ends_with(b"\n") {
            shipper.roll()?;
        }
        shipper.tick()?;
    }
}
