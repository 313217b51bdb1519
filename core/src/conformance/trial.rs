//! What the test of each rule works with.

use crate::Result;
use crate::format::name;
use crate::store::{EntryKind, Fault, Store, StoreError, StoreResult};
use alloc::string::String;
use alloc::{format, vec, vec::Vec};

/// What was seen, if a rule is broken.
pub(super) struct Broken(pub String);

pub(super) type Verdict<T = ()> = Result<T, Broken>;

impl From<StoreError> for Broken {
    fn from(error: StoreError) -> Self {
        Self(format!("a call failed with {:?}: {error}", error.fault()))
    }
}

/// A name, what it asks of an adapter, and its test.
pub(super) type Rule = (&'static str, &'static str, fn(&Trial<'_>) -> Verdict);

/// One rule's own directory.
pub(super) struct Trial<'a> {
    pub store: &'a dyn Store,
    pub directory: String,
}

pub(super) fn require(holds: bool, otherwise: &str) -> Verdict {
    if holds { Ok(()) } else { Err(Broken(otherwise.into())) }
}

pub(super) fn refused<T>(answer: StoreResult<T>, fault: Fault, call: &str) -> Verdict {
    match answer {
        Err(error) if error.fault() == fault => Ok(()),
        Err(error) => Err(Broken(format!("{call} gave {:?}, not {fault:?}", error.fault()))),
        Ok(_) => Err(Broken(format!("{call} succeeded, and did not give {fault:?}"))),
    }
}

/// Bytes in which any shift shows.
pub(super) fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|at| (at % 251) as u8).collect()
}

impl Trial<'_> {
    pub fn name(&self, own: &str) -> String {
        name::join(&self.directory, own)
    }

    pub fn put(&self, own: &str, bytes: &[u8]) -> Verdict<String> {
        Ok(self.store.put(&self.name(own), bytes).map(|()| self.name(own))?)
    }

    pub fn holds(&self, name: &str, bytes: &[u8], otherwise: &str) -> Verdict {
        let found = self.store.stat(name)?;
        let mut buffer = vec![0; bytes.len() + 1];
        let count = self.store.read(name, 0, &mut buffer)?;
        let is_described = found.kind == EntryKind::Object && found.size == bytes.len() as u64;
        require(is_described && buffer.get(..count) == Some(bytes), otherwise)
    }

    pub fn is_gone(&self, name: &str) -> Verdict {
        refused(
            self.store.stat(name),
            Fault::NotFound,
            "`stat` of an object that should not be there",
        )
    }

    /// Sorted, each as `name size`, or as `name/` for a directory.
    pub fn list(&self, prefix: &str) -> Verdict<Vec<String>> {
        let mut entries = Vec::new();
        self.store.list(&self.directory, prefix, &mut |own, found| {
            entries.push(if found.kind == EntryKind::Directory {
                format!("{own}/")
            } else {
                format!("{own} {}", found.size)
            });
        })?;
        entries.sort();
        Ok(entries)
    }

    pub fn lists(&self, prefix: &str, expected: &[&str]) -> Verdict {
        let found = self.list(prefix)?;
        require(found == expected, &format!("the listing is {found:?}, not {expected:?}"))
    }
}
