//! Publishing a file that is all in memory to an object store, with one put and no stream.

use super::staging::objects::{self, probe};
use super::{Options, Outcome};
use crate::format::staged::{Attempt, Mark};
use crate::format::{Handle, check_name};
use crate::store::{Metadata, Store};
use crate::{Code, Error, Result, Seed};

/// Shows that a store honours the conditions of a put. It serves for all files to that store.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct PutProof {
    may_replace: bool,
}

impl PutProof {
    /// Whether it is enough for a file with these options.
    pub const fn covers(self, options: &Options) -> bool {
        self.may_replace || !options.overwrite
    }
}

/// A small file, whose caller compares it with a target that is there.
#[doc(hidden)]
pub struct WholeFile<'a> {
    store: &'a dyn Store,
    handle: Handle,
    seed: Seed,
    litter: probe::Litter,
}

impl<'a> WholeFile<'a> {
    /// Of the options, it takes the staging directory and overwriting. It sends no request.
    pub fn new(
        store: &'a dyn Store,
        target: &str,
        options: &Options,
        mut seed: Seed,
    ) -> Result<Self> {
        check_name(target)?;
        let objects = store.as_multipart().ok_or_else(|| Error::new(Code::WrongStore, target))?;
        let mut handle = Handle::blank();
        handle.lineage = seed.next();
        handle.target.push(target);
        handle.staging.push(&options.staging);
        handle.overwrite = options.overwrite;
        handle.layout = objects::new_layout(objects, target, false)?;
        handle.head.attempt = Attempt { order: 0, nonce: seed.next() };
        Ok(Self { store, handle, seed, litter: probe::Litter::new() })
    }

    /// Probes the store, if it needs that, with an object in this file's staging.
    pub fn prove(&mut self) -> Result<PutProof> {
        let may_replace = self.handle.overwrite;
        self.litter =
            probe::require_for_put(self.store, &self.handle, may_replace, &mut self.seed)?;
        Ok(PutProof { may_replace })
    }

    /// Publishes `bytes` in place of `seen`, or on the condition that the target is absent. Any other
    /// file there is a conflict, even one with the same bytes.
    pub fn put(mut self, bytes: &[u8], seen: Option<Metadata>, proof: PutProof) -> Result<Outcome> {
        self.handle.head.end = Mark::default().after(bytes);
        if let Some(seen) = seen.as_ref().filter(|_| self.handle.overwrite && proof.may_replace) {
            self.handle.seen.push(seen.version());
        }
        objects::commit_uncompared(self.store, &self.handle, bytes, seen, &mut self.seed)
    }
}
