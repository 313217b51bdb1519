//! An object store with parts of a few bytes, so that a short run meets every limit.

use crate::world::check;
use fastrand::Rng;
use onceward_core::store::{
    Condition, EntryKind, Fault, Metadata, PartLimits, Revision, Source, StoreResult, Upload,
};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone)]
pub struct Object {
    pub bytes: Vec<u8>,
    token: String,
}

pub struct OpenUpload {
    pub name: String,
    token: String,
    pub parts: BTreeMap<u32, Vec<u8>>,
    /// It was begun late, or by an actor whose markers another may have cleaned up.
    pub is_unattended: bool,
}

pub struct Bucket {
    pub objects: BTreeMap<String, Object>,
    pub uploads: BTreeMap<String, OpenUpload>,
    /// What was replaced or deleted, if it keeps that.
    pub history: Option<Vec<(String, Object)>>,
    pub limits: PartLimits,
    pub page: usize,
    /// Calls that may be under way together.
    pub at_once: u32,
    /// A fault for the conformance suite to find.
    pub drops_started_conditions: bool,
    pub is_proven: bool,
    pub reports_checksums: bool,
    pub has_expired: bool,
    /// Those of all objects that it has ever held.
    pub tokens: BTreeSet<String>,
    begun: u64,
}

/// A write, which may be carried out long after it was asked for.
pub enum Request {
    Put { name: String, bytes: Vec<u8>, token: String, condition: Option<Option<String>> },
    Delete(String),
    Begin { name: String, token: String },
    Part { upload: Upload, number: u32, bytes: Vec<u8> },
    Copy { upload: Upload, number: u32, source: Source },
    Complete { upload: Upload, tags: Vec<String>, condition: Option<Option<String>> },
    Abort(Upload),
}

impl Request {
    pub fn object(&self) -> &str {
        match self {
            Self::Put { name, .. } | Self::Delete(name) | Self::Begin { name, .. } => name,
            Self::Part { upload, .. }
            | Self::Copy { upload, .. }
            | Self::Complete { upload, .. }
            | Self::Abort(upload) => &upload.name,
        }
    }

    /// Whether it makes, replaces or deletes its object.
    pub const fn changes_object(&self) -> bool {
        matches!(self, Self::Put { .. } | Self::Delete(_) | Self::Complete { .. })
    }
}

/// A condition that owns its version.
pub fn owned(condition: Option<Condition<'_>>) -> Option<Option<String>> {
    condition.map(|condition| match condition {
        Condition::Absent => None,
        Condition::Version(version) => Some(version.into()),
    })
}

/// As an ETag does, it depends on the bytes alone.
pub fn tag(bytes: &[u8]) -> String {
    bytes
        .iter()
        .fold(7, |hash: u64, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3))
        .to_string()
}

impl Bucket {
    pub fn new(rng: &mut Rng) -> Self {
        let mut limits = PartLimits::default();
        (limits.part_size, limits.concurrency) = (rng.u32(3..9), rng.u32(1..4));
        (limits.max_part_size, limits.max_parts) = (4 * u64::from(limits.part_size), 16);
        Self {
            objects: BTreeMap::new(),
            uploads: BTreeMap::new(),
            history: (rng.u8(..4) == 0).then(Vec::new),
            limits,
            page: rng.usize(2..12),
            is_proven: rng.u8(..4) > 0,
            reports_checksums: rng.bool(),
            at_once: [1, 2, 8, 8][rng.usize(..4)],
            drops_started_conditions: false,
            has_expired: false,
            tokens: BTreeSet::new(),
            begun: 0,
        }
    }

    pub fn describe(object: &Object) -> Metadata {
        let mut found = Metadata::new(EntryKind::Object, object.bytes.len() as u64)
            .with_version(&tag(&object.bytes));
        found.modified = Some(0);
        found
    }

    pub fn stat(&self, name: &str) -> StoreResult<Metadata> {
        let object = self.objects.get(name).ok_or(Fault::NotFound)?;
        let mut found = Self::describe(object).with_token(&object.token);
        found.crc32 = self.reports_checksums.then(|| crc32fast::hash(&object.bytes));
        Ok(found)
    }

    pub fn bytes(&self, name: &str, revision: Option<&str>) -> StoreResult<&[u8]> {
        let object = match revision {
            None => self.objects.get(name),
            Some(id) => {
                self.history.iter().flatten().nth(id.parse().unwrap()).map(|(_, object)| object)
            }
        };
        Ok(&object.ok_or(Fault::NotFound)?.bytes)
    }

    pub fn revisions(&self, directory: &str, prefix: &str) -> Vec<Revision> {
        let revision = |(id, (name, object)): (usize, &(String, Object))| {
            let (parent, own) = name.rsplit_once('/').unwrap_or(("", name));
            let revision = || Revision {
                name: own.into(),
                id: id.to_string(),
                size: object.bytes.len() as u64,
            };
            (parent == directory && own.starts_with(prefix)).then(revision)
        };
        self.history.iter().flatten().enumerate().filter_map(revision).collect()
    }

    fn write(
        &mut self,
        name: &str,
        object: Option<Object>,
        condition: Option<Option<String>>,
    ) -> StoreResult<String> {
        if let Some(version) = condition {
            check(
                version.as_deref().map_or(Condition::Absent, Condition::Version),
                self.stat(name).ok(),
            )?;
        }
        self.tokens.extend(object.as_ref().map(|object| object.token.clone()));
        let old = match object {
            Some(object) => self.objects.insert(name.into(), object),
            None => self.objects.remove(name),
        };
        if let Some((history, old)) = self.history.as_mut().zip(old) {
            history.push((name.into(), old));
        }
        Ok(String::new())
    }

    fn add_part(&mut self, upload: &Upload, number: u32, bytes: Vec<u8>) -> StoreResult<String> {
        if bytes.len() as u64 > self.limits.max_part_size
            || !(1..=self.limits.max_parts).contains(&number)
        {
            return Err(Fault::Invalid.into());
        }
        let (open, tag) = (self.uploads.get_mut(&upload.id).ok_or(Fault::NotFound)?, tag(&bytes));
        open.parts.insert(number, bytes);
        Ok(tag)
    }

    /// The answer is a part's tag or an upload's id, where there is one.
    pub fn apply(&mut self, request: Request) -> StoreResult<String> {
        match request {
            Request::Put { name, bytes, token, condition } => {
                // A copy, so that the meter does not count what is stored as the core's.
                self.write(&name, Some(Object { bytes, token }.clone()), condition)
            }
            Request::Delete(name) => self.write(&name, None, None),
            Request::Begin { name, token } => {
                self.begun += 1;
                self.uploads.insert(
                    self.begun.to_string(),
                    OpenUpload { name, token, parts: BTreeMap::new(), is_unattended: false },
                );
                Ok(self.begun.to_string())
            }
            Request::Part { upload, number, bytes } => self.add_part(&upload, number, bytes),
            Request::Copy { upload, number, source } => {
                let bytes = self.bytes(&source.name, source.revision.as_deref())?;
                if source.version.is_some_and(|version| version != tag(bytes)) {
                    return Err(Fault::Changed.into());
                }
                let range =
                    bytes.get(source.offset as usize..(source.offset + source.length) as usize);
                self.add_part(&upload, number, range.ok_or(Fault::Failed)?.into())
            }
            Request::Complete { upload, tags, condition } => {
                let open = self.uploads.get(&upload.id).ok_or(Fault::NotFound)?;
                let part = |(number, wanted)| {
                    open.parts.get(&number).filter(|bytes| tag(bytes) == wanted).cloned()
                };
                let parts: Vec<_> =
                    (1..).zip(tags).map(part).collect::<Option<_>>().ok_or(Fault::Changed)?;
                let is_large = |part: &Vec<u8>| part.len() >= self.limits.part_size as usize;
                if parts.split_last().is_none_or(|(_, before)| !before.iter().all(is_large)) {
                    return Err(Fault::Invalid.into());
                }
                let object = Object { bytes: parts.concat(), token: open.token.clone() };
                self.write(&upload.name, Some(object), condition)
                    .inspect(|_| drop(self.uploads.remove(&upload.id)))
            }
            Request::Abort(upload) => {
                Ok(self.uploads.remove(&upload.id).map(|_| String::new()).unwrap_or_default())
            }
        }
    }
}
