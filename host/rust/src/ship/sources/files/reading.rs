//! Shipping what is new in one file.

use super::content::{Content, HOLE, before_hole};
use super::decide::PATIENCE;
use super::disk;
use super::ledger::{Entry, Header, Rest};
use super::mark::{TAIL, Trail};
use super::notes;
use crate::quantity::bytes;
use crate::ship::records::{BLOCK, Charset, End, Origin, Records, bom, header};
use crate::ship::shipper::Shipper;
use crate::{Code, Error, Result};
use std::io;
use std::ops::Range;
use std::time::Duration;

/// A hole that is not filled in this time stays.
const FILLING: Duration = Duration::from_secs(3);

/// Why reading has stopped short of the end.
pub enum Stop {
    /// The others get their turn first.
    Turn,
    /// Time must pass.
    Later,
    /// The file is no longer what was decided.
    Changed,
    Unreadable(io::Error),
    /// Of this file, or of the sink.
    Fault(Error),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::NotFound {
            Self::Changed
        } else {
            Self::Unreadable(error)
        }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Fault(error)
    }
}

pub struct Reading<'a, 'b> {
    pub shipper: &'a mut Shipper<'b>,
    pub records: &'a mut Records<'b>,
    /// Of the source, as records and messages give it.
    pub name: &'a str,
    pub entry: &'a mut Entry,
    pub content: &'a mut Content,
    pub trail: &'a mut Trail,
    /// Nobody will add to it, so its last line needs no newline.
    pub is_finished: bool,
    /// The offset at which its turn ends.
    pub turn_end: u64,
    /// The next generation, if none of it is shipped and a record may go on in it.
    pub next: Option<(&'a mut Entry, Content)>,
    /// A generation in which a record may go on has no entry yet.
    pub awaits_next: bool,
}

impl Reading<'_, '_> {
    fn is_quiet_for(&self, time: Duration) -> bool {
        self.entry.quiet_since.is_some_and(|since| disk::now() - since >= time)
    }

    /// Gives the source's BOM, and sets its header. `None` while it has no row below a header.
    /// `earlier` is the header of the generation before.
    pub fn read_start(&mut self, earlier: Option<&Header>) -> Result<Option<Vec<u8>>, Stop> {
        let bom = bom(&self.content.head()?).to_vec();
        self.records.learn_charset(&bom);
        // A run without --encoding has ended its last line inside a character.
        let aligned = self.trail.offset.next_multiple_of(self.records.charset.unit());
        self.skip_to(aligned.min(self.entry.seen))?;
        if !self.shipper.options.reads_header() {
            return Ok(Some(bom));
        }

        let first = self.content.bytes(0, HOLE.len())?;
        let start = if first == HOLE { self.content.data_from(0)?.unwrap_or(0) } else { 0 };
        if self.entry.header.is_none() {
            self.entry.header = self.find_header(start, earlier)?.map(Box::new);
        }
        let Some(Header { place, mut text }) = self.entry.header.as_deref().cloned() else {
            return Ok(None);
        };
        if text.is_empty() {
            text = self.content.bytes(place.start, (place.end - place.start) as usize)?;
        }
        let above = if self.trail.offset == 0 { place.start.saturating_sub(start) } else { 0 };
        let above = self.content.bytes(start, above as usize)?;
        self.shipper.output.set_header(&text, &above, self.records.charset, self.name)?;
        self.skip_to(place.end)?;
        Ok(Some(bom))
    }

    fn skip_to(&mut self, offset: u64) -> io::Result<()> {
        if self.trail.offset < offset {
            *self.trail = self.content.trail_to(offset, true)?;
            self.entry.advance(self.trail.mark());
        }
        Ok(())
    }

    fn find_header(
        &mut self,
        start: u64,
        earlier: Option<&Header>,
    ) -> Result<Option<Header>, Stop> {
        self.records.clear();
        loop {
            let offset = start + self.records.unfinished().len() as u64;
            let block = self.content.bytes(offset, BLOCK)?;
            self.records.extend(&block);
            let (bytes, charset) = (self.records.unfinished(), self.records.charset);
            if let Some(Header { text, .. }) = earlier
                && header::goes_on_below(text, bytes, charset)
            {
                return Ok(Some(Header { place: 0..0, text: text.clone() }));
            }

            let is_quiet = !self.shipper.options.follow || self.is_quiet_for(PATIENCE / 2);
            let end = match block.is_empty() {
                true if self.is_finished => End::Final,
                true if is_quiet => End::Quiet,
                _ => End::Open,
            };
            match self.records.find_header(self.name, end)? {
                Some(place) => {
                    let text =
                        if place.len() <= TAIL { bytes[place.clone()].into() } else { vec![] };
                    let place = start + place.start as u64..start + place.end as u64;
                    return Ok(Some(Header { place, text }));
                }
                None if !block.is_empty() => {}
                None if end == End::Open => return Err(Stop::Later),
                None => return Ok(None),
            }
        }
    }

    pub fn read(&mut self, bom: Vec<u8>) -> Result<(), Stop> {
        self.records.clear();
        let mut seen = self.trail.clone();
        let options = self.shipper.options;
        // A file that still grows is read as far as it went, so that a run comes to an end.
        while (self.content.is_packed() || seen.offset < self.content.stat.version.size)
            && self.fill(&mut seen)?
        {
            self.drain(End::Open)?;
        }

        let shortfall = self.entry.seen.saturating_sub(seen.offset);
        let shrunk = (shortfall > 0 && self.entry.rest.is_none()).then(|| {
            format!(
                "{} that were seen at offset {} are in no file any more",
                bytes(shortfall),
                seen.offset
            )
        });
        if let Some(cause) = self.content.flaw.take().or(shrunk) {
            if !self.is_quiet_for(PATIENCE) {
                return Err(Stop::Later);
            }
            self.shipper.meet_gap(
                Error::new(Code::SourceGap, &self.entry.path.to_string_lossy()).with_cause(&cause),
            )?;
        }
        (self.entry.seen, self.entry.is_measured) = (seen.offset, true);

        let waits = self.end_records()?;
        let rest = self.records.unfinished();
        let has_long_header = self.entry.header.as_ref().is_some_and(|it| it.text.is_empty());
        let is_short = (1..=TAIL).contains(&rest.len()) && !has_long_header;
        self.entry.rest =
            is_short.then(|| Rest { bytes: rest.into(), bom, end: seen.mark() }.into());
        let has_grown = self.content.file.stat()?.version != self.content.stat.version;
        let is_mapped = self.entry.is_padded() && !self.is_finished;
        if (waits && (options.follow || !has_grown)) || (is_mapped && options.follow) {
            return Err(Stop::Later);
        }
        if !options.follow && !rest.is_empty() {
            let why = "it may be half written. If the file is complete, run again with --final";
            self.shipper.say_held_back(self.name, self.trail.offset..seen.offset, rest, why);
        }
        self.entry.is_read = rest.is_empty() && !is_mapped;
        self.entry.is_final |= options.is_final;
        Ok(())
    }

    /// Reads the next block. Says whether there was any.
    fn fill(&mut self, seen: &mut Trail) -> Result<bool, Stop> {
        let unit = self.records.charset.unit() as usize;
        // What is read must not be newer than the file's time as it is known.
        let left = if self.content.is_packed() {
            u64::MAX
        } else {
            self.content.stat.version.size - seen.offset
        };
        let space = &mut self.records.space()[..left.min(BLOCK as u64) as usize];
        let mut count = self.content.read_at(seen.offset, space)?;
        // Near its start, only what was peeked at tells a file from the next one in its place.
        let is_other = !self.content.is_packed() && self.entry.is_denied_by(self.content, false)?;
        if is_other || !self.content.still_has(seen)? {
            return Err(Stop::Changed);
        }
        if memchr::memchr(0, &space[..count]).is_some() {
            // What a writer is filling in may have been read half way.
            let data = before_hole(&space[..count], unit);
            if !self.content.is_packed() && self.content.bytes(seen.offset, data)? != space[..data]
            {
                return Err(Stop::Later);
            }
            self.content.put_back(&space[data..count]);
            count = data;
            if count == 0 {
                return self.pass_hole(seen);
            }
        }
        seen.push(&space[..count]);
        self.records.filled(count);
        if seen.offset > self.entry.seen {
            (self.entry.seen, self.entry.rest) = (seen.offset, None);
            self.entry.quiet_since =
                self.entry.quiet_since.max(self.entry.is_padded().then(disk::now));
        }
        Ok(count > 0)
    }

    /// NULs at the end of a file are no data. Others are waited for, and then passed.
    fn pass_hole(&mut self, seen: &mut Trail) -> Result<bool, Stop> {
        let (now, size, is_padded) =
            (disk::now(), self.content.stat.version.size, self.entry.is_padded());
        let first_met = self.entry.holes.filter(|(before, _)| seen.offset < *before);
        let (_, since) = *self.entry.holes.insert(first_met.unwrap_or((size, now)));
        let stays = self.content.is_packed()
            || now - since >= FILLING
            || (!is_padded && self.is_quiet_for(FILLING));
        // Looking through all of a mapped file takes long.
        if !stays && is_padded && self.shipper.options.follow && !self.is_finished {
            return Ok(false);
        }
        let Some(end) = self.content.data_from(seen.offset)? else {
            self.entry.holes = None;
            return Ok(false);
        };
        if !stays || self.content.bytes(seen.offset, HOLE.len())? != HOLE {
            return Err(Stop::Later);
        }

        let length = hole_length(seen.offset..end, self.records.charset);
        let nuls = vec![0; length.min(BLOCK as u64) as usize];
        if is_part_of_record(length, self.records) {
            self.records.extend(&nuls);
            seen.push(&nuls);
            return Ok(true);
        }
        self.drain(End::Final)?;
        notes::HOLE.tell(
            self.shipper.watch,
            &self.entry.path,
            &format!("{} at offset {}", bytes(length), seen.offset),
        );
        let end = seen.offset + length;
        while seen.offset < end {
            seen.push(&nuls[..nuls.len().min((end - seen.offset) as usize)]);
        }
        self.trail.clone_from(seen);
        self.entry.advance(seen.mark());
        Ok(true)
    }

    fn drain(&mut self, end: End) -> Result<(), Stop> {
        while self.ship_next(false, end)?.is_some() {
            let is_over = self.trail.offset >= self.turn_end
                || self.shipper.is_due()
                || self.shipper.watch.is_cancelled();
            if is_over && end == End::Open {
                self.content.put_back(self.records.unfinished());
                return Err(Stop::Turn);
            }
        }
        Ok(())
    }

    /// Ships a group, if there is one. Gives those of its bytes that are the next generation's.
    fn ship_next(&mut self, single: bool, end: End) -> Result<Option<Vec<u8>>> {
        let origin = Origin { name: self.name, id: self.entry.id, offset: self.trail.offset };
        let Some(group) = self.records.next(single, end, origin)? else { return Ok(None) };
        self.shipper.ship(&group, origin)?;
        let own = if single { self.entry.seen - origin.offset } else { u64::MAX };
        let (own, beyond) = group.bytes.split_at(own.min(group.bytes.len() as u64) as usize);
        self.trail.push(own);
        self.entry.advance(self.trail.mark());
        Ok(Some(beyond.into()))
    }

    /// Ships what the end of the file completes. Says whether time will complete more.
    fn end_records(&mut self) -> Result<bool, Stop> {
        let (options, syntax, rest) =
            (self.shipper.options, self.records.syntax, self.records.unfinished());
        if rest.is_empty() {
            return Ok(false);
        }
        let whole_lines = self.records.charset.last_line_end(rest);
        if whole_lines == Some(rest.len()) && self.next.is_some() {
            return self.go_on_in_next();
        }
        if whole_lines == Some(rest.len()) && self.awaits_next {
            return Ok(true);
        }
        // One of several writers may still be on its way out of a rotated file.
        let waits = [self.is_finished.then_some(PATIENCE), options.unended_after];
        let wait = waits.into_iter().flatten().min().map(|wait| syntax.wait_for_record(wait));
        if options.is_final
            || self.content.is_packed()
            || wait.is_some_and(|wait| self.is_quiet_for(wait))
        {
            if !options.is_final && whole_lines != Some(rest.len()) {
                notes::UNENDED.tell(self.shipper.watch, &self.entry.path, "");
            }
            return self.drain(End::Final).map(|()| false);
        }
        let may_get_lines = syntax.start.is_some() && whole_lines.is_some();
        if may_get_lines && self.is_quiet_for(syntax.timeout) {
            self.drain(End::Quiet)?;
            return Ok(wait.is_some() && !self.records.unfinished().is_empty());
        }
        Ok(may_get_lines || (wait.is_some() && (options.follow || self.is_finished)))
    }

    /// A container's log is rotated between any two lines, also those of one record.
    fn go_on_in_next(&mut self) -> Result<bool, Stop> {
        let Some((next, mut content)) = self.next.take() else { return Ok(true) };
        let is_quiet = next
            .quiet_since
            .is_some_and(|since| disk::now() - since >= self.records.syntax.timeout);
        let (mut offset, mut end) = (0, End::Open);
        while self.trail.offset < self.entry.seen {
            match self.ship_next(true, end)? {
                Some(beyond) if beyond.is_empty() => {}
                Some(beyond) => next.advance(super::mark::Mark::of(&beyond)),
                None if end == End::Quiet => return self.give_up_next(),
                None => {
                    let block = content.bytes(offset, BLOCK)?;
                    offset += block.len() as u64;
                    self.records.extend(&block);
                    match block.is_empty() {
                        true if is_quiet || self.shipper.options.is_final => end = End::Quiet,
                        true => return Err(Stop::Later),
                        false => {}
                    }
                }
            }
        }
        self.records.clear();
        Ok(false)
    }

    /// The next generation does not end the record either.
    fn give_up_next(&mut self) -> Result<bool, Stop> {
        let own =
            self.records.unfinished()[..(self.entry.seen - self.trail.offset) as usize].to_vec();
        self.records.clear();
        self.records.extend(&own);
        self.drain(End::Final).map(|()| false)
    }
}

/// Of a run of NULs, in whole characters.
pub fn hole_length(nuls: Range<u64>, charset: Charset) -> u64 {
    (nuls.end - nuls.start).max(HOLE.len() as u64) / charset.unit() * charset.unit()
}

/// Whether a hole of this length, which follows the bytes at hand, is shipped with them.
pub fn is_part_of_record(length: u64, records: &Records<'_>) -> bool {
    let begun = records.unfinished();
    length < TAIL as u64 && !begun.is_empty() && !begun.ends_with(b"\n")
}

/// Ships the last record of an entry whose file has gone.
pub fn ship_rest<'a>(
    shipper: &mut Shipper<'a>,
    records: &mut Records<'a>,
    name: &str,
    entry: &mut Entry,
) -> Result<()> {
    let Some(rest) = entry.rest.take() else { return Ok(()) };
    records.clear();
    records.learn_charset(&rest.bom);
    records.extend(&rest.bytes);
    if let Some(header) = &entry.header {
        shipper.output.set_header(&header.text, b"", records.charset, name)?;
    }
    notes::REST.tell(shipper.watch, &entry.path, "");
    let mut origin = Origin { name, id: entry.id, offset: entry.shipped.offset };
    while let Ok(Some(group)) = records.next(false, End::Final, origin) {
        shipper.ship(&group, origin)?;
        origin.offset += group.bytes.len() as u64;
    }
    entry.advance(rest.end);
    Ok(())
}
