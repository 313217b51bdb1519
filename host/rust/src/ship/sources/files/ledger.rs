//! What the sink knows of each run of bytes, whatever file has it by now.

use super::content::{Content, HOLE};
use super::mark::{Digest, HEAD, Mark, Trail};
use crate::ship::position::{Position, SourcePath, bytes, path};
use crate::{Code, Error, Result};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Inode {
    pub number: u64,
    /// In nanoseconds, where the filesystem keeps it. It tells a reused number apart.
    pub born: Option<u64>,
}

/// While it stays the same, a file is not read again. Its times are in nanoseconds.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub size: u64,
    pub modified: u64,
    pub changed: u64,
}

impl Version {
    /// Whether a later version has other bytes, and not only another name or mode.
    pub const fn is_written(self, later: Self) -> bool {
        self.size != later.size || self.modified != later.modified
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    #[default]
    Shipping,
    /// It is from before the sink.
    LeftOut,
    /// It only repeats what is shipped of another entry.
    Copy,
}

/// A last record that is held back, with all that it takes to ship it once its file has gone.
#[derive(Serialize, Deserialize)]
pub struct Rest {
    #[serde(with = "bytes")]
    pub bytes: Vec<u8>,
    #[serde(with = "bytes")]
    pub bom: Vec<u8>,
    pub end: Mark,
}

/// Of CSV.
#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    /// Empty if the file has none, and goes on below that of the generation before.
    pub place: Range<u64>,
    /// Empty if it is long.
    #[serde(with = "bytes")]
    pub text: Vec<u8>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub id: u64,
    pub role: Role,
    /// Its file, as it was last seen. These are hints: the content decides.
    #[serde(with = "path")]
    pub path: PathBuf,
    pub inode: Inode,
    pub version: Version,
    pub is_packed: bool,
    /// What is in the sink, or is never to be.
    pub shipped: Mark,
    /// Its first bytes, as long as they are more than is shipped.
    pub peeked: Option<Box<Mark>>,
    /// Of its first line.
    pub lead: Option<Digest>,
    /// How long it is known to be.
    pub seen: u64,
    /// That is all of it. The length of a compressed file shows only once it is read.
    pub is_measured: bool,
    /// This version has nothing more to ship.
    pub is_read: bool,
    /// Its writer was seen in a later file.
    pub is_left: bool,
    /// The user has called it complete.
    pub is_final: bool,
    pub rest: Option<Box<Rest>>,
    pub header: Option<Box<Header>>,
    /// When its last file lost its name, in seconds.
    pub gone: Option<u64>,
    /// Its place in the snapshot.
    #[serde(skip)]
    pub file: Option<usize>,
    /// Since when it has not been written. `None` until this run has seen it: what became of it before,
    /// nobody watched.
    #[serde(skip)]
    pub quiet_since: Option<Duration>,
    /// Holes before this offset have been there since this time.
    #[serde(skip)]
    pub holes: Option<(u64, Duration)>,
}

impl Entry {
    /// What a file must start with to be this one.
    pub fn identity(&self) -> &Mark {
        self.peeked.as_deref().filter(|_| self.shipped.offset == 0).unwrap_or(&self.shipped)
    }

    /// Whether content that has its identity differs in what was seen after that.
    pub fn is_denied_by(&self, content: &mut Content, may_be_cut: bool) -> io::Result<bool> {
        let Some(peeked) = &self.peeked else { return Ok(false) };
        let head = content.head()?;
        let is_cut = may_be_cut && head.len() < peeked.head_length();
        Ok(!is_cut && !peeked.starts(&head))
    }

    pub fn is_empty(&self) -> bool {
        self.identity().offset == 0
    }

    /// Half a line is the start of too many files to tell one by.
    pub const fn has_line(&self) -> bool {
        self.lead.is_some() || self.shipped.offset > 0
    }

    /// Whether bytes were seen that are not in the sink.
    pub fn is_owed(&self) -> bool {
        self.role == Role::Shipping
            && (self.seen > self.shipped.offset || (self.is_packed && !self.is_measured))
    }

    /// A mapped file ends in NULs, and is written without growing.
    pub const fn is_padded(&self) -> bool {
        !self.is_packed && self.seen < self.version.size
    }

    /// Whether its file was written without growing, as only a mapped one should be.
    pub const fn is_rewritten(&self, later: Version) -> bool {
        later.modified != self.version.modified
            && later.size <= self.version.size
            && !self.is_padded()
    }

    pub fn advance(&mut self, shipped: Mark) {
        (self.shipped, self.rest) = (shipped, None);
        self.peeked.take_if(|peeked| peeked.offset <= shipped.offset);
        self.seen = self.seen.max(shipped.offset);
    }

    /// For a file that has this version, and cannot be read.
    pub fn owe(&mut self, version: Version) {
        self.is_read &= !self.version.is_written(version);
        if !self.is_packed && version.size > self.version.size.max(self.seen) {
            (self.seen, self.rest) = (version.size, None);
        }
    }

    /// For a compressed file that was read to its end.
    pub fn measure(&mut self, content: &Content, length: u64) {
        if content.is_packed() {
            (self.seen, self.is_measured) = (self.seen.max(length), content.flaw.is_none());
        }
    }

    /// Takes note of the file that has it.
    pub fn observe(&mut self, content: &mut Content, now: Duration) -> io::Result<()> {
        let (inode, version) = (content.stat.inode, content.stat.version);
        let is_new = self.shipped.offset < HEAD as u64 || self.lead.is_none();
        let mut head = if is_new { content.head()? } else { Vec::new() };
        let has_grown = !content.is_packed() && version.size > self.seen;
        let last = version.size.saturating_sub(HOLE.len() as u64);
        let ends_in_data = has_grown && content.bytes(last, HOLE.len())? != HOLE;
        let is_truncated = content.file.stat()?.version.size < version.size
            || (is_new && self.shipped.offset == 0 && !self.identity().starts(&head));
        if is_truncated {
            return Err(io::ErrorKind::NotFound.into());
        }

        let written = Duration::from_nanos(version.modified).min(now);
        if inode != self.inode || self.version.is_written(version) {
            self.quiet_since = Some(self.quiet_since.map_or(written, |_| now));
            (self.is_read, self.is_final) = (false, false);
        }
        self.quiet_since.get_or_insert(written);
        self.is_measured &= version.size == self.version.size;
        (self.inode, self.version, self.is_packed) = (inode, version, content.is_packed());
        if is_new {
            head.truncate(if self.is_packed {
                HEAD
            } else {
                version.size.min(HEAD as u64) as usize
            });
            self.lead = Digest::of_lead(&head);
            self.peeked = (head.len() as u64 > self.shipped.offset).then(|| Mark::of(&head).into());
        }
        if ends_in_data {
            (self.seen, self.rest) = (version.size, None);
        }
        self.seen = self.seen.max(self.identity().offset);
        Ok(())
    }
}

/// Pays for reading again all that was shipped of a file that has only grown.
#[derive(Default)]
pub struct Allowance(Duration);

impl Allowance {
    /// The trail of what is shipped, if the entry's own file still has it. Its ends are always compared.
    pub fn verify(
        &mut self,
        entry: &Entry,
        content: &mut Content,
        now: Duration,
    ) -> io::Result<Option<Trail>> {
        let (before, after) = (entry.version, content.stat.version);
        let is_rewritten = entry.is_rewritten(after);
        let has_paused = entry.quiet_since.is_none_or(|since| now - since > Duration::from_secs(1));
        let is_thorough =
            is_rewritten || (after != before && has_paused && self.pays(entry.shipped.offset, now));
        if entry.is_denied_by(content, false)? {
            return Ok(None);
        }
        let trail = content.trail_at(entry.identity(), is_thorough)?;
        Ok(trail.map(|trail| if entry.shipped.offset > 0 { trail } else { Trail::new() }))
    }

    /// It grows by 4 MB in a second, for up to a minute.
    fn pays(&mut self, bytes: u64, now: Duration) -> bool {
        let spent = self.0.max(now.saturating_sub(Duration::from_secs(60)))
            + Duration::from_micros(bytes / 4);
        (spent <= now).then(|| self.0 = spent).is_some()
    }
}

/// A source, and the files that its content has gone to.
#[derive(Default, Serialize, Deserialize)]
pub struct Family {
    /// Of the names that its generations get.
    pub shapes: Vec<SourcePath>,
    /// Files that are no later than this are from before the sink. `None` until it is known.
    pub since: Option<u64>,
    /// The first bytes of the unseen generations that were found, and not yet entered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub awaited: Vec<Digest>,
    /// Oldest first.
    #[serde(skip)]
    pub entries: Vec<Entry>,
    /// How long it has been seen with a file in doubt, and how long with a gap.
    #[serde(skip)]
    pub waits: [Option<Duration>; 2],
    /// The inodes of its files, in the order of their names, when it last had unseen generations.
    #[serde(skip)]
    pub listing: Vec<Inode>,
}

/// What the sink stores under one key.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Record<F, E> {
    Source(SourcePath),
    Family(SourcePath, F),
    File(SourcePath, E),
}

#[derive(Default)]
pub struct Ledger {
    /// The files and globs of the last run.
    pub sources: Vec<PathBuf>,
    /// By the name that they are written under.
    pub families: BTreeMap<PathBuf, Box<Family>>,
    pub last_id: u64,
    /// The families that may differ from what is stored. `None` if anything may.
    pub changed: Option<BTreeSet<PathBuf>>,
    /// By their keys: the digests of the stored values, and whether a save has met them.
    stored: BTreeMap<Digest, (Digest, bool)>,
}

impl Ledger {
    /// It takes over what a position of version 1 has. `object` is the sink, for errors.
    pub fn load(
        entries: Vec<(String, Vec<u8>)>,
        position: &mut Position,
        object: &str,
    ) -> Result<Self> {
        let damaged = |cause: &dyn ToString| {
            Error::new(Code::Unreadable, object).with_cause(&cause.to_string())
        };
        let mut ledger = Self {
            sources: position.sources.drain(..).map(|path| path.0).collect(),
            ..Self::default()
        };
        for (key, value) in entries {
            let key = key.try_into().map_err(|error| damaged(&error))?;
            ledger.stored.insert(key, (Digest::of(&value), false));
            match serde_json::from_slice::<Record<Family, Entry>>(&value)
                .map_err(|error| damaged(&error))?
            {
                Record::Source(path) => ledger.sources.push(path.0),
                Record::Family(name, Family { shapes, since, awaited, .. }) => {
                    let family = ledger.families.entry(name.0).or_default();
                    (family.shapes, family.since, family.awaited) = (shapes, since, awaited);
                }
                Record::File(name, entry) => {
                    ledger.last_id = ledger.last_id.max(entry.id);
                    ledger.families.entry(name.0).or_default().entries.push(entry);
                }
            }
        }
        for file in position.files.drain(..) {
            ledger.migrate(serde_json::from_str(file.get()).map_err(|error| damaged(&error))?);
        }
        for (name, family) in &mut ledger.families {
            family
                .entries
                .sort_by_key(|entry| (entry.path == *name && entry.gone.is_none(), entry.id));
            family.entries.shrink_to_fit();
        }
        Ok(ledger)
    }

    fn migrate(&mut self, old: FirstEntry) {
        self.last_id += 1;
        let is_packed = old.packed.is_some() || super::naming::is_packed_name(&old.path.0);
        let is_left_out = old.packed.is_some() && old.shipped.offset == 0;
        let entry = Entry {
            id: self.last_id,
            role: if is_left_out { Role::LeftOut } else { Role::Shipping },
            is_final: old.complete && old.path.0 == old.family.0,
            seen: if old.complete || is_packed { old.shipped.offset } else { old.size },
            path: old.path.0,
            inode: old.inode,
            is_packed,
            is_measured: old.packed.is_some(),
            is_left: old.complete,
            shipped: old.shipped,
            peeked: (!old.complete).then(|| old.peeked.into()),
            ..Entry::default()
        };
        self.families.entry(old.family.0).or_default().entries.push(entry);
    }

    /// Where its files and their generations lie.
    pub fn directories(&self) -> BTreeSet<PathBuf> {
        let paths = self.families.values().flat_map(|family| {
            let present = family.entries.iter().filter(|entry| entry.gone.is_none());
            present.map(|entry| &entry.path).chain(family.shapes.iter().map(|shape| &shape.0))
        });
        let directories: HashSet<_> = paths.filter_map(|path| path.parent()).collect();
        directories.into_iter().map(Into::into).collect()
    }

    /// Calls `set` for each key whose value is no longer the stored one.
    pub fn save(&mut self, mut set: impl FnMut(&str, Option<&[u8]>) -> Result<()>) -> Result<()> {
        let changed = self.changed.replace(BTreeSet::new());
        let mut put = |kind: &str, name: &[u8], record: Record<&Family, &Entry>| {
            let key = Digest::of(&[kind.as_bytes(), name].concat());
            let value = serde_json::to_vec(&record).expect("it has only strings and numbers");
            let digest = Digest::of(&value);
            let before = self.stored.insert(key, (digest, changed.is_none()));
            let before = before.map(|(digest, _)| digest);
            if before == Some(digest) { Ok(()) } else { set(&String::from(key), Some(&value)) }
        };
        for source in self.sources.iter().filter(|_| changed.is_none()) {
            put(
                "source",
                source.as_os_str().as_encoded_bytes(),
                Record::Source(SourcePath(source.clone())),
            )?;
        }
        let families: Vec<_> = match &changed {
            Some(names) => {
                names.iter().filter_map(|name| self.families.get_key_value(name)).collect()
            }
            None => self.families.iter().collect(),
        };
        for (name, family) in families {
            put(
                "family",
                name.as_os_str().as_encoded_bytes(),
                Record::Family(SourcePath(name.clone()), family),
            )?;
            for entry in &family.entries {
                put(
                    "file",
                    &entry.id.to_le_bytes(),
                    Record::File(SourcePath(name.clone()), entry),
                )?;
            }
        }
        if changed.is_some() {
            return Ok(());
        }
        let mut stale = self.stored.extract_if(.., |_, (_, is_met)| !std::mem::take(is_met));
        stale.try_for_each(|(key, _)| set(&String::from(key), None))
    }
}

/// A file in a position of version 1.
#[derive(Deserialize)]
struct FirstEntry {
    family: SourcePath,
    path: SourcePath,
    inode: Inode,
    shipped: Mark,
    peeked: Mark,
    packed: Option<Mark>,
    size: u64,
    complete: bool,
}
