//! A stream's objects as a listing shows them.

use crate::format::name;
use crate::format::staged::{Place, StagedName};
use crate::store::{EntryKind, Metadata, Store};
use crate::{Result, access};
use alloc::{string::String, vec::Vec};

/// A stored object whose name is in our format.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct StagedObject {
    /// Its full name.
    pub path: String,
    pub name: StagedName,
    pub found: Metadata,
}

impl StagedObject {
    pub fn recognise(directory: &str, own: &str, found: &Metadata) -> Option<Self> {
        let name = StagedName::parse(own).filter(|_| found.kind == EntryKind::Object)?;
        Some(Self { path: name::join(directory, own), name, found: found.clone() })
    }

    pub fn directory(&self) -> &str {
        name::split(&self.path).0
    }
}

/// Our objects in `directory` whose own names start with `prefix`, sorted by name.
pub(crate) fn list(store: &dyn Store, directory: &str, prefix: &str) -> Result<Vec<StagedObject>> {
    let entries = access::entries(store, directory, prefix)?;
    Ok(entries
        .iter()
        .filter_map(|(own, found)| StagedObject::recognise(directory, own, found))
        .collect())
}

/// The objects of one stream, sorted by name.
pub(crate) fn of_stream(store: &dyn Store, place: Place<'_>) -> Result<Vec<StagedObject>> {
    list(store, &place.directory(), &place.prefix())
}
