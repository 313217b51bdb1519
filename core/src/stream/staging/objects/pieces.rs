//! The bytes of a handle in the durable mode, as the commit table sees them.

use super::assemble::Contents;
use super::bucket::{Bucket, PieceStore, ends_with, payload};
use super::survey::{self, Survey};
use super::{carrier, probe};
use crate::access;
use crate::format::staged::{Role, StagedName};
use crate::format::{Handle, name};
use crate::store::{At, Condition};
use crate::stream::holder::Holder;
use crate::stream::intent::Intent;
use crate::stream::listed;
use crate::stream::map::Map;
use crate::stream::staging::staged::{Staged, Take};
use crate::{Code, Error, Kind, Result, Seed};
use alloc::vec::Vec;

pub(super) struct Pieces<'a> {
    pub pieces: PieceStore<'a>,
    pub handle: &'a Handle,
}

impl Pieces<'_> {
    fn survey(&self) -> Result<Survey> {
        survey::survey(self.pieces, self.handle, self.handle.length(), 0)
    }

    fn had_receipt(&self) -> Result<bool> {
        let Some(history) = self.pieces.store.as_history() else {
            return Ok(false);
        };
        let place = self.handle.place();
        let directory = place.directory();
        let revisions = match history.revisions(&directory, &place.prefix()).at(&directory) {
            // What we may not list, we cannot have been given either.
            Err(error) if error.kind() == Kind::Refused => Vec::new(),
            listed => listed?,
        };
        let mut names = revisions.iter().filter_map(|revision| StagedName::parse(&revision.name));
        Ok(names.any(|name| name.role.is_receipt()))
    }

    /// Whether the target was there once. Publishing then explains why only old revisions are left.
    fn target_has_history(&self) -> Result<bool> {
        let (directory, own) = name::split(&self.handle.target);
        let Some(history) = self.pieces.store.as_history() else {
            return Ok(false);
        };
        Ok(history
            .revisions(directory, own)
            .at(directory)?
            .iter()
            .any(|revision| revision.name == own))
    }
}

impl Staged for Pieces<'_> {
    fn check(&mut self, _: &mut [u8]) -> Result<()> {
        self.survey().map(drop)
    }

    fn is_gone(&mut self) -> Result<bool> {
        let (place, handle) = (self.handle.place(), self.handle);
        let objects = listed::of_stream(self.pieces.store, place)?;
        Ok(!objects.iter().any(|object| {
            matches!(object.name.role, Role::Piece { .. })
                && handle.has_attempt(object.name.attempt)
        }))
    }

    fn refuse_revival(&mut self) -> Result<()> {
        if self.had_receipt()? {
            return Err(Error::new(Code::Published, &self.handle.target));
        }
        if self.is_gone()? && self.target_has_history()? {
            return Err(Error::new(Code::Missing, &self.handle.target));
        }
        Ok(())
    }

    fn equals_target(&mut self, buffer: &mut [u8]) -> Result<bool> {
        let (pieces, found) = (self.pieces, self.survey()?);
        for span in &found.spans {
            let source = &span.source;
            let read = |at, block: &mut [u8]| {
                survey::read(pieces, &source.name, source.revision.as_deref(), at, block)
            };
            let ours = |at: u64, block: &mut [u8]| {
                let offset = source.offset + (at - span.start.offset);
                access::scan(
                    &read,
                    &source.name,
                    offset..offset + block.len() as u64,
                    block,
                    &mut |_, _| Ok(()),
                )
            };
            if !access::holds(
                pieces.store,
                &self.handle.target,
                span.start.offset..span.end.offset,
                &ours,
                buffer,
            )? {
                return Ok(false);
            }
        }
        ends_with(pieces.store, self.handle, &found.tail, buffer)
    }

    fn read(&mut self, buffer: &mut [u8], take: &mut Take<'_>) -> Result<()> {
        let (pieces, found) = (self.pieces, self.survey()?);
        for source in found.spans.iter().map(|span| &span.source) {
            let read = |at, block: &mut [u8]| {
                survey::read(pieces, &source.name, source.revision.as_deref(), at, block)
            };
            access::scan(
                &read,
                &source.name,
                source.offset..source.offset + source.length,
                buffer,
                &mut |_, bytes| take(bytes),
            )?;
        }
        take(&found.tail)
    }

    fn map(&mut self, is_sound: bool, buffer: &mut [u8]) -> Result<Map> {
        super::map::map(self.pieces.store, self.handle, is_sound, buffer)
    }

    fn publish(
        &mut self,
        condition: Condition<'_>,
        holder: Holder<'_>,
        seed: &mut Seed,
        _: &mut [u8],
    ) -> Result<()> {
        let handle = self.handle;
        let bucket = Bucket::of(self.pieces.store, handle)?;
        let found = self.survey()?;
        probe::require_exclusion(bucket.store, handle, seed)?;
        // An upload needs a part, even for an empty file.
        let has_tail = !found.tail.is_empty() || found.spans.is_empty();
        let tail = has_tail.then(|| payload(&found.tail, found.tail_start, handle.head.end));
        let mut may_publish = |intent: &Intent<'_>| {
            intent.exclude_others(holder)?;
            if found.repaired {
                return self.refuse_revival();
            }
            // A receipt is deleted only after the staged bytes, so this look comes last. An owner
            // would have been fenced by then.
            if !matches!(holder, Holder::Owner(_)) && self.is_gone()? {
                return Err(Error::new(Code::Missing, &handle.target));
            }
            Ok(())
        };
        let contents = Contents::new(bucket, &handle.target, &found.spans, tail)?;
        carrier::publish(bucket, handle, &contents, condition, &mut may_publish, seed)
    }
}
