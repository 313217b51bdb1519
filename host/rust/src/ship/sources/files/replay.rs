//! Reading ranges of files again, as the records that they were shipped as.

use super::content::{Content, before_hole};
use super::ledger::{Header, Ledger, Role};
use super::located::{Located, locate};
use super::mark::Mark;
use super::reading::{hole_length, is_part_of_record};
use crate::ship::ShipOptions;
use crate::ship::position::Position;
use crate::ship::records::{BLOCK, End, Group, Origin, Records, bom};
use crate::{Code, Location, Result};
use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub type Take<'a> = dyn FnMut(&Group<'_>, Origin<'_>) -> Result<()> + 'a;

/// An entry of the ledger, as it was saved.
struct Saved {
    family: PathBuf,
    path: PathBuf,
    shipped: Mark,
    header: Option<Box<Header>>,
    /// The generation in which its last record may go on.
    next: Option<u64>,
    /// Its place in the snapshot.
    file: Option<usize>,
    /// All that is shipped of it has been compared.
    is_compared: bool,
}

/// A sink's sources, by their numbers in its ledger.
pub struct Replay {
    saved: HashMap<u64, Saved>,
    located: Located,
}

/// A file that still has all that was shipped of it.
pub struct Generation {
    /// Of its source, as records give it.
    pub name: String,
    pub path: PathBuf,
    id: u64,
    content: Content,
    shipped: Mark,
    header: Option<Box<Header>>,
    /// The start of the next generation, as far as the range goes on there.
    beyond: Vec<u8>,
}

fn unread(path: &Path, error: &io::Error) -> crate::Error {
    let location = Location::Local(path.into());
    match error.kind() {
        io::ErrorKind::NotFound => location.error(Code::Contended, "it was rotated"),
        _ => location.io_error(error),
    }
}

impl Replay {
    pub fn new(mut ledger: Ledger, position: &Position) -> Result<Self> {
        let mut saved = HashMap::new();
        for (name, family) in &ledger.families {
            let mut next = None;
            for entry in family.entries.iter().rev().filter(|entry| entry.role == Role::Shipping) {
                let known = Saved {
                    family: name.clone(),
                    path: entry.path.clone(),
                    shipped: entry.shipped,
                    header: entry.header.clone(),
                    next,
                    file: None,
                    is_compared: false,
                };
                saved.insert(entry.id, known);
                if !entry.is_empty() {
                    next = Some(entry.id);
                }
            }
        }

        // What one generation lacks must not hide the others.
        let options = ShipOptions { accept_gap: true, ..ShipOptions::new() };
        let located = locate(&mut ledger, position, &options)?;
        for entry in ledger.families.values().flat_map(|family| &family.entries) {
            saved.entry(entry.id).and_modify(|saved| saved.file = entry.file);
        }
        Ok(Self { saved, located })
    }

    /// The name that a source last had.
    pub fn last_path(&self, id: u64) -> Option<&Path> {
        self.saved.get(&id).map(|saved| &*saved.path)
    }

    /// For a range that ends at `end`. `None` if no file has those bytes any more.
    pub fn open(&mut self, id: u64, end: u64) -> Result<Option<Generation>> {
        let Some((content, path)) = self.content(id)? else { return Ok(None) };
        let Saved { family, shipped, header, next, .. } = &self.saved[&id];
        let next = *next;
        let mut generation = Generation {
            name: family.to_string_lossy().into(),
            path,
            id,
            content,
            shipped: *shipped,
            header: header.clone(),
            beyond: Vec::new(),
        };

        let beyond = end.saturating_sub(generation.shipped.offset);
        if beyond > 0
            && let Some(next) = next.filter(|next| beyond <= self.saved[next].shipped.offset)
            && let Some((mut content, path)) = self.content(next)?
        {
            let bytes = content.bytes(0, beyond as usize);
            generation.beyond = bytes.map_err(|error| unread(&path, &error))?;
        }
        Ok(Some(generation))
    }

    fn content(&mut self, id: u64) -> Result<Option<(Content, PathBuf)>> {
        let Some(saved) = self.saved.get_mut(&id) else { return Ok(None) };
        let Located { snapshot, unreadable, .. } = &self.located;
        let Some(found) = saved.file.map(|file| &snapshot.files[file]) else {
            // What cannot be read may well be there.
            let listed = unreadable.iter().map(|(path, error)| (path, error));
            let mut all = snapshot.unreadable.iter().chain(listed);
            let is_near =
                |path: &Path| saved.path.starts_with(path) || path.parent() == saved.path.parent();
            return match all.find(|(path, _)| is_near(path)) {
                Some((path, error)) => Err(unread(path, error)),
                None => Ok(None),
            };
        };

        let fail = |error| unread(&found.path, &error);
        let mut content = Content::open(found).map_err(fail)?;
        let is_known = saved.is_compared && content.is_packed();
        if !is_known
            && content.trail_at(&saved.shipped, !saved.is_compared).map_err(fail)?.is_none()
        {
            return Ok(None);
        }
        saved.is_compared = true;
        Ok(Some((content, found.path.clone())))
    }
}

impl Generation {
    /// Sets the encoding of `records` to its own. Gives its header, if it is CSV.
    pub fn read_start(&mut self, records: &mut Records<'_>) -> Result<Option<Vec<u8>>> {
        let fail = |error| unread(&self.path, &error);
        records.learn_charset(bom(&self.content.head().map_err(fail)?));
        let Some(Header { place, text }) = self.header.as_deref() else { return Ok(None) };
        let text = match text.is_empty() {
            true => {
                self.content.bytes(place.start, (place.end - place.start) as usize).map_err(fail)?
            }
            false => text.clone(),
        };
        Ok(Some(records.charset.decode(&text).0.into()))
    }

    /// A last record whose end lay in a generation that has gone is left out.
    pub fn read(
        &mut self,
        range: Range<u64>,
        records: &mut Records<'_>,
        take: &mut Take<'_>,
    ) -> Result<()> {
        let fail = |error| unread(&self.path, &error);
        let content = &mut self.content;
        let mut origin = Origin { name: &self.name, id: self.id, offset: range.start };
        let own_end = range.end.min(self.shipped.offset);
        let mut offset = range.start;
        records.clear();
        while offset < own_end {
            let wanted = (own_end - offset).min(BLOCK as u64) as usize;
            let block = content.bytes(offset, wanted).map_err(fail)?;
            if block.len() < wanted {
                return Err(fail(io::ErrorKind::NotFound.into()));
            }
            let data = before_hole(&block, records.charset.unit() as usize);
            content.put_back(&block[data..]);
            records.extend(&block[..data]);
            offset += data as u64;
            drain(records, End::Open, &mut origin, take)?;
            if data > 0 {
                continue;
            }

            let end = content.data_from(offset).map_err(fail)?.unwrap_or(own_end);
            let length = hole_length(offset..end.min(own_end), records.charset);
            offset += length;
            if is_part_of_record(length, records) {
                records.extend(&vec![0; length as usize]);
            } else {
                drain(records, End::Final, &mut origin, take)?;
                origin.offset = offset;
            }
        }

        records.extend(&self.beyond);
        let is_whole = own_end + self.beyond.len() as u64 == range.end;
        drain(records, if is_whole { End::Final } else { End::Open }, &mut origin, take)?;
        // It may have been cut and written anew meanwhile.
        if !content.is_packed() && content.trail_at(&self.shipped, false).map_err(fail)?.is_none() {
            return Err(fail(io::ErrorKind::NotFound.into()));
        }
        Ok(())
    }
}

fn drain(
    records: &mut Records<'_>,
    end: End,
    origin: &mut Origin<'_>,
    take: &mut Take<'_>,
) -> Result<()> {
    while let Some(group) = records.next(false, end, *origin)? {
        take(&group, *origin)?;
        origin.offset += group.bytes.len() as u64;
    }
    Ok(())
}
