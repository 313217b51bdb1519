//! A family's turn: its entries are read oldest first.

use super::content::Content;
use super::disk::{self, File};
use super::ledger::{Allowance, Entry, Family, Role};
use super::mark::Trail;
use super::reading::{Reading, Stop, ship_rest};
use super::snapshot::Snapshot;
use crate::ship::records::Records;
use crate::ship::shipper::Shipper;
use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Past so many files, one sync of their filesystem is quicker.
const SYNCED_SINGLY: usize = 32;

pub struct Reader<'a> {
    pub records: Records<'a>,
    pub allowance: Allowance,
    /// The one compressed file that is half read, with its family and its entry.
    unpacking: Option<(PathBuf, u64, Content, Trail)>,
    /// For each device, the files that were read since the last checkpoint.
    unsynced: HashMap<u64, HashMap<u64, Arc<File>>>,
    /// Since then, records were read that no file with a name has.
    pub has_only_copy: bool,
    /// The families whose new files a later look must settle.
    pub unsettled: HashSet<PathBuf>,
}

pub fn has_work(entry: &Entry) -> bool {
    entry.role == Role::Shipping
        && if entry.file.is_some() {
            !entry.is_read
        } else {
            entry.gone.is_some() && entry.rest.is_some()
        }
}

/// One that cannot be read holds nothing up. One that has just moved is looked for again.
fn open_next<'e>(
    snapshot: &Snapshot,
    next: Option<&'e mut Entry>,
) -> Result<Option<(&'e mut Entry, Content)>, Stop> {
    let Some(file) = next.as_ref().and_then(|next| next.file) else { return Ok(None) };
    match Content::open(&snapshot.files[file]) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Stop::Changed),
        opened => Ok(next.zip(opened.ok())),
    }
}

impl<'a> Reader<'a> {
    pub fn new(records: Records<'a>) -> Self {
        let (allowance, unpacking, unsynced, has_only_copy, unsettled) = Default::default();
        Self { records, allowance, unpacking, unsynced, has_only_copy, unsettled }
    }

    /// Reads up to about `share` bytes of each file. With none, it only finds their headers.
    pub fn read_family(
        &mut self,
        shipper: &mut Shipper<'a>,
        snapshot: &Snapshot,
        name: &Path,
        family: &mut Family,
        share: u64,
    ) -> Result<(), Stop> {
        let mut resumed = self.unpacking.take_if(|(own, ..)| own == name);
        let mut outcome = Ok(());
        for at in 0..family.entries.len() {
            let (earlier, rest) = family.entries.split_at_mut(at);
            let (entry, later) = rest.split_first_mut().expect("it is in range");
            if !has_work(entry) {
                continue;
            }
            let source = name.to_string_lossy();
            let Some(found) = entry.file.map(|file| &snapshot.files[file]) else {
                self.has_only_copy = true;
                ship_rest(shipper, &mut self.records, &source, entry)?;
                continue;
            };
            let opened = match resumed
                .take_if(|(_, id, content, _)| *id == entry.id && content.stat.inode == entry.inode)
            {
                Some((.., content, trail)) => Ok((content, trail)),
                None if entry.is_packed && self.unpacking.is_some() => return Err(Stop::Turn),
                None => Content::open(found)
                    .map_err(Stop::from)
                    .and_then(|content| self.resume(entry, content)),
            };
            // The later generations need not wait for one that cannot be read.
            let (mut content, mut trail) = match opened {
                Err(Stop::Unreadable(error)) => {
                    outcome = Err(Stop::Unreadable(io::Error::new(
                        error.kind(),
                        format!("{:?}: {error}", found.path),
                    )));
                    continue;
                }
                opened => opened?,
            };

            // A writer has left a rotated file once it writes to a later one.
            let next = later.iter_mut().find(|later| {
                later.role == Role::Shipping && later.file.is_some() && !later.is_empty()
            });
            let is_left = !found.is_named || (next.is_some() && entry.path != name);
            let is_finished = is_left || content.is_packed() || shipper.options.is_final;
            let joins_lines = self.records.syntax.joins_lines();
            let awaits_next = joins_lines && is_finished && self.unsettled.contains(name);
            let next = next.filter(|next| joins_lines && next.shipped.offset == 0);
            let next = open_next(snapshot, next)?;
            if let Some(metadata) = content
                .file
                .metadata()
                .filter(|_| entry.is_owed() || entry.is_padded() || content.is_packed())
            {
                shipper.output.keep_private(&metadata, &found.path)?;
            }
            for read in [&content].into_iter().chain(next.as_ref().map(|(_, content)| content)) {
                let unsynced = self.unsynced.entry(read.stat.device).or_default();
                unsynced.extend(
                    (unsynced.len() <= SYNCED_SINGLY && !read.stat.is_deleted)
                        .then(|| (read.stat.inode.number, read.file.clone())),
                );
            }

            let (before, turn_end) = (trail.offset, trail.offset.saturating_add(share));
            let mut reading = Reading {
                shipper,
                records: &mut self.records,
                name: &source,
                entry,
                content: &mut content,
                trail: &mut trail,
                is_finished,
                turn_end,
                next,
                awaits_next,
            };
            let is_csv = reading.shipper.options.reads_header();
            let previous =
                earlier.iter().rev().take_while(|_| is_csv).find(|it| it.header.is_some());
            let header = previous.filter(|it| !it.is_final).and_then(|it| it.header.as_deref());
            let read = reading.read_start(header).and_then(|bom| match bom {
                _ if share == 0 => Ok(()),
                Some(bom) => reading.read(bom),
                None => {
                    if !reading.shipper.options.follow && reading.entry.seen > 0 {
                        reading.shipper.output.say_headless(&source);
                    }
                    (reading.entry.seen, reading.entry.is_read) = (reading.trail.offset, true);
                    Ok(())
                }
            });
            self.has_only_copy |= !found.is_named && trail.offset > before;
            if matches!(read, Err(Stop::Turn)) && content.is_packed() {
                self.unpacking = Some((name.into(), entry.id, content, trail));
            }
            read?;
        }
        outcome
    }

    fn resume(
        &mut self,
        entry: &mut Entry,
        mut content: Content,
    ) -> Result<(Content, Trail), Stop> {
        let (before, after, now) = (entry.version, content.stat.version, disk::now());
        let has_begun = entry.is_empty() && before.size == 0 && after.size > 0;
        if entry.is_rewritten(after) || has_begun {
            return Err(Stop::Changed);
        }
        let trail = self.allowance.verify(entry, &mut content, now)?.ok_or(Stop::Changed)?;
        entry.observe(&mut content, now)?;
        Ok((content, trail))
    }

    /// After a power cut, the position must not be ahead of the source.
    pub fn sync(&mut self) -> io::Result<()> {
        let mut synced = Ok(());
        for files in std::mem::take(&mut self.unsynced).into_values() {
            let is_many = files.len() > SYNCED_SINGLY;
            for file in files.values().take(if is_many { 1 } else { SYNCED_SINGLY }) {
                let is_unsupported = |error: &io::Error| {
                    matches!(
                        error.kind(),
                        io::ErrorKind::InvalidInput
                            | io::ErrorKind::ReadOnlyFilesystem
                            | io::ErrorKind::Unsupported
                    )
                };
                synced = synced.and(
                    file.sync(is_many)
                        .or_else(|error| if is_unsupported(&error) { Ok(()) } else { Err(error) }),
                );
            }
        }
        synced
    }
}
