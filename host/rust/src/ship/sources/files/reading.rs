//! Shipping what is new in one file.

use super::content::{Content, Trail, inode, is_packed};
use super::plan::{Held, Work};
use super::unreadable;
use crate::Level;
use crate::ship::records::{Records, TooLong, too_long};
use crate::ship::shipper::Shipper;
use crate::{Code, Result};
use serde_json::json;
use std::io;
use std::time::Duration;

/// Descriptors that are kept for files which may lose their names.
const MOST_HELD: usize = 256;

/// A file that ends badly is believed to, once nobody has written it for this long.
const QUIET: Duration = Duration::from_secs(2);

/// How a read ended.
#[derive(PartialEq, Eq)]
pub enum Read {
    Done,
    /// The file is no longer what the plan saw.
    Changed,
    Signalled,
}

pub fn read(
    shipper: &mut Shipper<'_>,
    records: &mut Records,
    work: &Work,
    held: &mut Held,
) -> Result<Read> {
    let (found, is_finished) = (&work.found, work.is_finished || shipper.options.is_final);
    let entry = &shipper.position.files[work.entry];
    let read_as = Some((found.size, found.modified, is_finished));
    if entry.read_as == read_as && !work.is_held {
        return Ok(Read::Done);
    }
    if entry.packed.is_none() {
        let Some((mut content, trail)) = open(shipper, work, held)? else {
            return Ok(Read::Changed);
        };
        if !found.is_rotated()
            && !is_finished
            && (held.len() < MOST_HELD || held.contains_key(&found.family))
        {
            held.extend(content.file().try_clone().map(|file| (found.family.clone(), file)));
        }
        let name = found.path.to_string_lossy();
        match (Reading { shipper, records, work, name: &name, is_finished })
            .ship(&mut content, trail)
        {
            Ok(Read::Done) => {}
            Err(gap) if gap.code() == Code::SourceGap && is_being_written(&content) => {
                return Ok(Read::Changed);
            }
            Err(gap) if gap.code() == Code::SourceGap => shipper.meet_gap(gap)?,
            stopped => return stopped,
        }
        if is_packed(&found.path) {
            // By its descriptor: its name may be the next generation's by now.
            let stored = content.file().try_clone().and_then(|file| Content::of(file).end());
            shipper.position.files[work.entry].packed =
                Some(stored.map_err(|error| unreadable(&found.path, &error))?);
        }
    }
    let entry = &mut shipper.position.files[work.entry];
    (entry.complete, entry.read_as) = (is_finished, read_as);
    let is_this_file =
        |file: &std::fs::File| file.metadata().is_ok_and(|held| inode(&held) == found.inode);
    if is_finished && held.get(&found.family).is_some_and(is_this_file) {
        held.remove(&found.family);
    }
    Ok(Read::Done)
}

fn is_being_written(content: &Content) -> bool {
    let modified = content.file().metadata().and_then(|found| found.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|quiet| quiet < QUIET))
}

/// The file and what was shipped of it; `None` if it has changed since the plan.
fn open(shipper: &Shipper<'_>, work: &Work, held: &Held) -> Result<Option<(Content, Trail)>> {
    let (found, entry) = (&work.found, &shipper.position.files[work.entry]);
    let opened = || {
        let mut content = match held.get(&found.family).filter(|_| work.is_held) {
            Some(file) => Content::of(file.try_clone()?),
            None => Content::open(&found.path)?,
        };
        if inode(&content.file().metadata()?) != found.inode {
            return Ok(None);
        }
        if entry.identity().offset == 0 {
            return Ok(Some((content, Trail::default())));
        }
        let trail = content.trail_at(entry.identity())?;
        Ok(trail.map(|trail| {
            (content, if entry.shipped.offset > 0 { trail } else { Trail::default() })
        }))
    };
    opened().or_else(|error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => Ok(None),
        _ => Err(unreadable(&found.path, &error)),
    })
}

struct Reading<'a, 'b> {
    shipper: &'a mut Shipper<'b>,
    records: &'a mut Records,
    work: &'a Work,
    name: &'a str,
    is_finished: bool,
}

impl Reading<'_, '_> {
    fn ship(&mut self, content: &mut Content, mut shipped: Trail) -> Result<Read> {
        let (options, found) = (self.shipper.options, &self.work.found);
        let failed = |error| unreadable(&found.path, &error);
        let has_more = is_packed(&found.path)
            || content.file().metadata().map_err(failed)?.len() > shipped.offset;
        if !has_more {
            return Ok(Read::Done);
        }
        if options.reads_header() && shipped.offset > 0 {
            self.read_header(content)?;
        }
        self.records.clear();
        let mut is_first_block = true;
        let mut seen = shipped.clone();
        // A file that still grows is read as far as the plan saw, so that each gets its turn.
        while self.is_finished || seen.offset < found.size {
            let space = self.records.space();
            let count = content.read_at(seen.offset, space).map_err(failed)?;
            if !content.still_has(&seen).map_err(failed)? {
                return Ok(Read::Changed);
            }
            seen.push(&space[..count]);
            self.records.filled(count);
            if count > 0 && std::mem::take(&mut is_first_block) {
                self.shipper.output.keep_private(content.file(), &found.path)?;
            }
            let at_end = count == 0 && self.is_finished;
            if at_end && !options.is_final && !self.records.unfinished().is_empty() {
                // One of several writers may still be on its way out of the rotated file.
                if is_being_written(content) {
                    return Ok(Read::Changed);
                }
                let message = format!(
                    "{:?} ends with no newline; its last line is shipped as it is",
                    self.name
                );
                self.shipper.watch.notice(
                    Level::Warning,
                    "unended",
                    &message,
                    json!({ "source": self.name }),
                );
            }
            self.drain(&mut shipped, at_end)?;
            if self.shipper.watch.is_cancelled() {
                return Ok(Read::Signalled);
            }
            if count == 0 {
                break;
            }
        }
        if !options.follow && !self.records.unfinished().is_empty() {
            let why = "it may be half written. If the file is complete, run again with --final";
            self.shipper.say_held_back(
                self.name,
                shipped.offset..seen.offset,
                self.records.unfinished(),
                why,
            );
        }
        Ok(Read::Done)
    }

    fn drain(&mut self, shipped: &mut Trail, at_end: bool) -> Result<()> {
        let options = self.shipper.options;
        loop {
            let is_header = options.reads_header() && shipped.offset == 0;
            let next = self.records.next(is_header, at_end);
            let Some(group) =
                next.map_err(|TooLong| too_long(self.name, shipped.offset, options.is_csv()))?
            else {
                return Ok(());
            };
            if !is_header {
                self.shipper.ship(&group, self.name, shipped.offset)?;
            } else if !self.shipper.output.set_header(group.bytes, self.name)? {
                return Ok(());
            }
            shipped.push(group.bytes);
            let entry = &mut self.shipper.position.files[self.work.entry];
            (entry.shipped, entry.peeked, entry.complete) =
                (shipped.mark(), Default::default(), false);
            if at_end && !group.bytes.ends_with(b"\n") {
                self.shipper.output.roll()?;
            }
            self.shipper.tick()?;
        }
    }

    fn read_header(&mut self, content: &mut Content) -> Result<()> {
        self.records.clear();
        let mut offset = 0;
        loop {
            let count = content.read_at(offset, self.records.space());
            let count = count.map_err(|error| unreadable(&self.work.found.path, &error))?;
            self.records.filled(count);
            offset += count as u64;
            match self
                .records
                .next(true, count == 0)
                .map_err(|TooLong| too_long(self.name, 0, true))?
            {
                Some(header) => {
                    return self.shipper.output.set_header(header.bytes, self.name).map(drop);
                }
                None if count == 0 => return Ok(()),
                None => {}
            }
        }
    }
}
