//! What Flink keeps of a stream in its state: a handle, and the root that its names start from.

use super::Handle;
use super::wire::{Envelope, Flaw};
use crate::Result;
use alloc::{string::String, vec::Vec};

/// None of Flink's own recoverables starts with this magic.
const ENVELOPE: Envelope = Envelope { magic: *b"OWFR", version: 1 };

/// A handle with its store's root.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recoverable {
    /// An absolute path, or an `s3://` URL.
    pub root: String,
    /// The handle.
    pub handle: Handle,
}

impl Recoverable {
    /// The encoding.
    pub fn to_bytes(&self) -> Vec<u8> {
        let handle = self.handle.to_bytes();
        ENVELOPE.to_vec(&|out| {
            out.bytes(self.root.as_bytes());
            out.bytes(&handle);
        })
    }

    /// Parses and checks one. The bytes need not be trusted.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::parse(bytes).map_err(Flaw::in_handle)
    }

    fn parse(bytes: &[u8]) -> Result<Self, Flaw> {
        let mut body = ENVELOPE.open(bytes)?;
        let root = core::str::from_utf8(body.bytes()?).map_err(|_| Flaw::Malformed)?;
        let handle = Handle::parse(body.bytes()?)?;
        body.finish()?;
        Ok(Self { root: root.into(), handle })
    }
}
