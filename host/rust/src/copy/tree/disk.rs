//! Walking a tree on a disk.

use super::Walk;
use super::directory::{Directory, Origin};
use crate::copy::Links;
use crate::copy::copier::Pair;
use crate::copy::kept::Kept;
use crate::{Code, Level, Location, Result};
use std::ffi::OsString;
use std::fs::{Metadata, ReadDir};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// So many entries of a directory are read at a time, and taken in the order of their names.
const BATCH: usize = 4096;

/// A directory that the walk is in.
struct Frame<'a> {
    from: PathBuf,
    /// From the top.
    name: PathBuf,
    identity: (u64, u64),
    /// Until all its entries are read.
    unread: Option<ReadDir>,
    /// The next one last.
    batch: Vec<OsString>,
    has_entries: bool,
    to: Arc<Directory<'a>>,
}

fn identity(found: &Metadata) -> (u64, u64) {
    (found.dev(), found.ino())
}

fn unread(path: &Path, error: &io::Error) -> crate::Error {
    Location::Local(path.into()).io_error(error)
}

impl Frame<'_> {
    fn next(&mut self) -> Result<Option<OsString>> {
        if self.batch.is_empty()
            && let Some(mut entries) = self.unread.take()
        {
            let names = entries.by_ref().take(BATCH).map(|entry| Ok(entry?.file_name()));
            self.batch =
                names.collect::<io::Result<_>>().map_err(|error| unread(&self.from, &error))?;
            self.batch.sort_by(|a, b| b.cmp(a));
            self.unread = (self.batch.len() == BATCH).then_some(entries);
        }
        Ok(self.batch.pop())
    }
}

impl<'a> Walk<'a, '_, '_> {
    pub(super) fn copy_from_disk(&self, top: &Path, destination: &Location) -> Result<()> {
        let found = top.metadata().map_err(|error| unread(top, &error))?;
        let mut frames =
            vec![self.enter(top.into(), PathBuf::new(), &found, destination.clone(), None)?];
        while let Some(frame) = frames.last_mut()
            && !self.copier.is_stopped()
        {
            let copied = match frame.next() {
                Ok(Some(own)) => self.copy_entry(&mut frames, &own, destination),
                ended => {
                    frames
                        .pop()
                        .into_iter()
                        .for_each(|frame| self.leave(frame.to, frame.has_entries));
                    ended.map(drop)
                }
            };
            if let Err(error) = copied {
                self.copier.fail(error);
            }
        }
        Ok(())
    }

    fn enter(
        &self,
        from: PathBuf,
        name: PathBuf,
        found: &Metadata,
        to: Location,
        parent: Option<Arc<Directory<'a>>>,
    ) -> Result<Frame<'a>> {
        let entries = from.read_dir().map_err(|error| unread(&from, &error))?;
        let kept = Kept::of(&from, found).map_err(|error| unread(&from, &error))?;
        let origin = Origin::Disk { path: from.clone(), kept };
        Ok(Frame {
            to: self.make_directory(origin, to, parent)?,
            from,
            name,
            identity: identity(found),
            unread: Some(entries),
            batch: Vec::new(),
            has_entries: false,
        })
    }

    /// For an entry of the last of `frames`. A directory is added to them.
    fn copy_entry(
        &self,
        frames: &mut Vec<Frame<'a>>,
        own: &OsString,
        destination: &Location,
    ) -> Result<()> {
        let Some((frame, above)) = frames.split_last_mut() else { return Ok(()) };
        let path = frame.from.join(own);
        let name = frame.name.join(own);
        let from = Location::Local(path.clone());

        let mut found = match path.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            found => found.map_err(|error| from.io_error(&error))?,
        };
        let mut broken = None;
        let is_followed = found.is_symlink() && self.copier.options.links == Some(Links::Follow);
        if is_followed {
            match path.metadata() {
                Ok(led_to) => found = led_to,
                Err(error) => broken = Some(error),
            }
        }
        if self.leaves_out(&from, &name, found.is_dir()) {
            return Ok(());
        }
        if let Some(error) = broken {
            return Err(from
                .io_error(&error)
                .with_more_cause("the link leads nowhere; use --links copy, or --exclude it"));
        }
        if found.is_symlink() && !self.copier.takes_link(&from)? {
            return Ok(());
        }
        if !found.is_dir() && !found.is_file() && !found.is_symlink() {
            self.copier.skip(Level::Warning, &from, "it is a pipe, a socket or a device");
            return Ok(());
        }

        let to = frame.to.location.join(own)?;
        frame.has_entries = true;
        let directory = Some(frame.to.clone());
        if !found.is_dir() {
            self.copy_file(
                Pair { from, to, is_in_tree: true, is_link: found.is_symlink() },
                found.len(),
                directory,
            );
            return Ok(());
        }

        let here = identity(&found);
        if frame.identity == here || above.iter().any(|frame| frame.identity == here) {
            return Err(from.error(
                Code::BadArgument,
                "the link leads round in a circle; use --links copy, or --exclude it",
            ));
        }
        let meets_destination = || {
            Ok::<_, crate::Error>(
                from.name_below(destination)?.or(destination.name_below(&from)?).is_some(),
            )
        };
        if is_followed && meets_destination()? {
            return Err(from.error(
                Code::BadArgument,
                "the link leads into the destination; use --links copy, or --exclude it",
            ));
        }
        frames.push(self.enter(path, name, &found, to, directory)?);
        Ok(())
    }
}
