//! The small objects that a stream keeps beside its bytes: resume records and upload markers.

use super::Handle;
use super::name::{self, check_name};
use super::staged::{StagedName, resolve_label};
use super::wire::{Envelope, Flaw};
use crate::limits;
use crate::text::Text;
use alloc::{string::String, vec::Vec};

/// A handle kept in the store itself, with the writer's note.
pub(crate) struct ResumeRecord {
    pub handle: Handle,
    pub note: Vec<u8>,
}

impl ResumeRecord {
    const ENVELOPE: Envelope = Envelope { magic: *b"OWRR", version: 1 };
    pub const MAX_SIZE: usize = limits::HANDLE + limits::NOTE + 32;

    pub fn emit(handle: &Handle, note: &[u8]) -> Vec<u8> {
        let handle = handle.to_bytes();
        Self::ENVELOPE.to_vec(&|out| {
            out.bytes(&handle);
            out.bytes(note);
        })
    }

    /// Parses the record named `staged` in `directory`, and points its handle at the target as it
    /// is reached from there, whichever root its writer had.
    pub fn parse(bytes: &[u8], directory: &str, staged: &StagedName) -> Result<Self, Flaw> {
        let mut body = Self::ENVELOPE.open(bytes)?;
        let (mut handle, note) = (Handle::parse(body.bytes()?)?, body.bytes()?.into());
        body.finish()?;
        let target = resolve_label(directory, &handle.target);
        handle.target = Text::new(&target).ok_or(Flaw::BadName)?;
        let place = handle.place();
        let belongs = *place.directory() == *directory
            && (place.hash(), handle.lineage, handle.head.attempt)
                == (staged.hash, staged.lineage, staged.attempt);
        if belongs { Ok(Self { handle, note }) } else { Err(Flaw::Malformed) }
    }
}

/// Tells of a multipart upload, which some stores list only by its exact name.
pub(crate) struct Marker {
    /// The own name of a staged object, or else the label of the target.
    pub name: String,
    /// Empty in the marker that is written before the upload begins.
    pub id: String,
    /// The id of the upload that shows whether that one has expired; empty if there is none.
    pub canary: String,
}

impl Marker {
    const ENVELOPE: Envelope = Envelope { magic: *b"OWUP", version: 2 };
    pub const MAX_SIZE: usize = limits::NAME + 2 * limits::TAG + 32;

    pub fn emit(&self) -> Vec<u8> {
        Self::ENVELOPE.to_vec(&|out| {
            out.text(&self.name);
            out.text(&self.id);
            out.text(&self.canary);
        })
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Flaw> {
        let mut body = Self::ENVELOPE.open(bytes)?;
        let name = body.text()?.into();
        let id = body.text()?.into();
        // Version 1 ends here.
        let canary = if body.0.is_empty() { "" } else { body.text()? };
        let marker = Self { name, id, canary: canary.into() };
        body.finish()?;
        check_name(&marker.name).map_err(|_| Flaw::BadName)?;
        Ok(marker)
    }

    /// The object that the upload makes, for the marker named `staged` in `directory`.
    pub fn object(&self, directory: &str, staged: &StagedName) -> String {
        match StagedName::parse(&self.name) {
            Some(own) if own.lineage == staged.lineage => name::join(directory, &self.name),
            _ => resolve_label(directory, &self.name),
        }
    }
}
