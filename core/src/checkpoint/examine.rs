//! Checking one handle of a checkpoint's against its staged bytes and its target. Nothing here writes.

use crate::format::Handle;
use crate::report::StreamHealth;
use crate::store::Store;
use crate::stream::occupant::{self, Occupant};
use crate::stream::{commit, evidence, query};
use crate::{Code, Error, Kind, Result};
use alloc::string::String;

/// A handle of a checkpoint's, as it is reached from here.
pub(super) struct Reached<'a> {
    pub store: &'a dyn Store,
    pub handle: Handle,
    /// `None` if it lies beyond the root.
    pub target: Option<String>,
}

/// A handle, and what the checkpoints say of it.
pub(super) struct Case<'a> {
    pub reached: Reached<'a>,
    /// Whether it waits to be published.
    pub is_file: bool,
    /// Whether the job goes on from its checkpoint.
    pub goes_on: bool,
    /// Whether a later checkpoint publishes its stream, which retires this handle.
    pub is_published_later: bool,
    pub wants_health: bool,
}

pub(super) struct Examined {
    /// Whether all its bytes are staged, as they were written.
    pub is_sound: bool,
    /// What to make of that: bytes that are gone may have been published.
    pub judged: Result<()>,
    /// A file of which nothing is left may have been consumed; a takeover asks about that.
    pub has_left_no_trace: bool,
    /// The job could not publish it, because its name is taken.
    pub conflict: Option<Error>,
    pub health: Option<StreamHealth>,
}

impl Case<'_> {
    /// `store` leads to the handle's.
    pub fn examine(&self, store: &dyn Store, buffer: &mut [u8]) -> Result<Examined> {
        let handle = &self.reached.handle;
        let staged = commit::verify(store, handle, buffer);
        let mut conflict = None;
        if self.is_file || self.goes_on {
            conflict = self.obstacle(store, buffer)?;
        }

        let mut has_left_no_trace = false;
        let is_excused = match &staged {
            Err(error) if error.code() == Code::Missing => {
                let is_published = self.is_published_later || self.is_published(store, buffer)?;
                has_left_no_trace =
                    !is_published && self.is_file && query::is_gone(store, handle, buffer)?;
                // The job may have published it between those two looks.
                is_published
                    || has_left_no_trace
                    || self.is_file && self.is_published(store, buffer)?
            }
            // A crash came between its commit and its cleanup.
            Err(error) if error.kind() == Kind::Damaged && self.is_file => {
                self.is_published(store, buffer)?
            }
            _ => false,
        };
        let judged = if is_excused { Ok(()) } else { staged.clone() };

        let health =
            self.wants_health.then(|| query::health(store, handle, &staged, &judged, buffer));
        let health = health.transpose()?;
        Ok(Examined { is_sound: staged.is_ok(), judged, has_left_no_trace, conflict, health })
    }

    fn occupant(&self, store: &dyn Store, buffer: &mut [u8]) -> Result<Occupant> {
        let Reached { handle, target, .. } = &self.reached;
        match target {
            Some(target) => occupant::of(store, handle, target, buffer),
            None => Ok(evidence::find(store, handle)?.map_or(Occupant::None, |_| Occupant::Ours)),
        }
    }

    fn is_published(&self, store: &dyn Store, buffer: &mut [u8]) -> Result<bool> {
        Ok(matches!(self.occupant(store, buffer)?, Occupant::Ours))
    }

    fn obstacle(&self, store: &dyn Store, buffer: &mut [u8]) -> Result<Option<Error>> {
        let Reached { handle, target, .. } = &self.reached;
        // From the job's own root, a pending file is compared with its target byte by byte.
        if self.is_file && target.as_deref() == Some(handle.target()) {
            return query::obstacle(store, handle, buffer);
        }
        Ok(match self.occupant(store, buffer)? {
            Occupant::Foreign(conflict) => Some(conflict),
            _ => None,
        })
    }
}
