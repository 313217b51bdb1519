//! Finding the files of each family: the one that is being written, and its rotated generations.

use super::content::{HEAD, inode, unpacked_name};
use super::matching::{copied_from, holds};
use super::sources::{Sources, entries};
use super::twins::drop_twins;
use super::unreadable;
use crate::Result;
use crate::ship::position::{Entry, Inode};
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A stamp with so many digits is a date, such as 203001, and one with fewer a count.
const DATE: usize = 6;

#[derive(Clone)]
pub struct Found {
    pub family: PathBuf,
    pub path: PathBuf,
    /// The number or date in its name.
    stamp: Vec<u8>,
    device: u64,
    pub inode: Inode,
    pub size: u64,
    /// In nanoseconds.
    pub modified: i128,
}

impl Found {
    pub fn new(family: &Path, path: &Path, found: &Metadata) -> Self {
        let modified = i128::from(found.mtime()) * 1_000_000_000 + i128::from(found.mtime_nsec());
        Self {
            family: family.into(),
            path: path.into(),
            stamp: Vec::new(),
            device: found.dev(),
            inode: inode(found),
            size: found.len(),
            modified,
        }
    }

    pub fn look(family: &Path, path: &Path) -> Result<Option<Self>> {
        match path.metadata() {
            Ok(found) => Ok(found.is_file().then(|| Self::new(family, path, &found))),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(unreadable(path, &error)),
        }
    }

    pub fn is_rotated(&self) -> bool {
        self.path != self.family
    }

    pub fn number(&self) -> Option<u64> {
        count(&self.stamp)
    }

    /// The numbers in its stamp, if that is a date that they sort: one that starts with its year or its second.
    pub fn date(&self) -> Option<Vec<u128>> {
        let parts =
            || self.stamp.split(|byte| !byte.is_ascii_digit()).filter(|part| !part.is_empty());
        let sorts = parts().next().is_some_and(|first| {
            first.len() >= 10 || (first.len() >= 4 && first.starts_with(b"20"))
        });
        (sorts && digits(&self.stamp) >= DATE).then(|| parts().map(parse).collect())?
    }
}

pub fn own_name(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_bytes()
}

fn digits(stamp: &[u8]) -> usize {
    stamp.iter().filter(|byte| byte.is_ascii_digit()).count()
}

fn parse<T: std::str::FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}

fn count(stamp: &[u8]) -> Option<u64> {
    parse(stamp).filter(|_| stamp.len() < DATE)
}

/// The count in the name that an entry's file had, as in `app.log.3.gz`.
pub fn former_number(entry: &Entry) -> Option<u64> {
    let mut origins = origins(own_name(&entry.path.0));
    count(origins.find(|(origin, _)| origin == own_name(&entry.family.0))?.1)
}

/// The names that this one may be a generation of, each with its stamp: `app.log.1`,
/// `app.log-20300131.gz`, `app.1.log`, `app-2030-01-31T10-00-00.log`. But not `data-2.csv`.
pub fn origins(name: &[u8]) -> impl Iterator<Item = (Vec<u8>, &[u8])> {
    let name = unpacked_name(name).unwrap_or(name);
    let dot = name.iter().rposition(|byte| *byte == b'.').unwrap_or(name.len());
    let is_stamp = |stamp: &[u8]| {
        stamp.first().is_some_and(u8::is_ascii_digit)
            && stamp.iter().all(|byte| byte.is_ascii_digit() || b".-_:T".contains(byte))
    };
    (1..name.len()).filter(|at| b".-_".contains(&name[*at])).filter_map(move |at| {
        let (stem, rest) = (&name[..at], &name[at + 1..]);
        if is_stamp(rest) {
            return Some((stem.into(), rest));
        }
        let inner = name.get(at + 1..dot).filter(|inner| is_stamp(inner))?;
        (name[at] == b'.' || digits(inner) >= DATE).then(|| ([stem, &name[dot..]].concat(), inner))
    })
}

/// All that the sources lead to, sorted by family and name.
pub fn list(sources: &Sources, known: &[Entry]) -> Result<Vec<Found>> {
    let mut heads = sources.expand()?;
    heads.extend(
        known.iter().map(|entry| &entry.family.0).filter(|family| sources.covers(family)).cloned(),
    );
    // For each directory, the names whose generations are wanted, and the family of each.
    let mut directories = BTreeMap::<PathBuf, BTreeMap<Vec<u8>, &Path>>::new();
    let mut want = |directory: &Path, own: &[u8], family| {
        directories.entry(directory.into()).or_default().insert(own.into(), family)
    };
    for (target, head) in heads.iter().filter_map(|head| Some((link_target(head)?, &**head))) {
        // `current` may point to `app-20300131.log`, and to its successor tomorrow.
        for own in
            origins(own_name(&target)).map(|(origin, _)| origin).chain([own_name(&target).into()])
        {
            want(target.parent().unwrap_or(&target), &own, head);
        }
    }
    heads.iter().for_each(|head| _ = want(head.parent().unwrap_or(head), own_name(head), head));
    sources.roots().for_each(|root| _ = directories.entry(root).or_default());
    let (history, mut all) = (History::new(known), Vec::new());
    for (directory, heads) in directories {
        for name in &entries(&directory)? {
            let (own, path) = (name.as_bytes(), directory.join(name));
            let family_of = |origin: &[u8]| {
                // Between two rotations there may be no file that a glob could match.
                let absent = || {
                    Some(directory.join(OsStr::from_bytes(origin)))
                        .filter(|head| sources.covers(head))
                };
                let is_plain = own.starts_with(origin) && has_extension(origin);
                heads
                    .get(origin)
                    .map(|family| family.to_path_buf())
                    .or_else(|| is_plain.then(absent)?)
            };
            let origin = origins(own).find_map(|(origin, stamp)| {
                Some((family_of(&origin)?, own.starts_with(&origin), stamp))
            });
            let family = origin.as_ref().map(|(family, ..)| &**family).or(heads.get(own).copied());
            let Some(mut found) =
                family.map(|family| Found::look(family, &path)).transpose()?.flatten()
            else {
                continue;
            };
            match origin {
                // What it is shows only once it has bytes.
                Some((_, false, _))
                    if found.size == 0
                        && !history.families.contains_key(&found.inode)
                        && sources.covers(&path) =>
                {
                    continue;
                }
                Some((_, false, _))
                    if sources.covers(&path) && !history.has_generation(&found)? =>
                {
                    found.family = path
                }
                Some((.., stamp)) => found.stamp = stamp.into(),
                None => {}
            }
            all.push(found);
        }
    }
    // Of the names of one file, that of the family counts, and then one that is no link.
    all.sort_by_cached_key(|found| {
        (found.device, found.inode.number, found.is_rotated(), found.path.is_symlink())
    });
    all.dedup_by_key(|found| (found.device, found.inode.number));
    all.sort_by(|a, b| (&a.family, &a.path).cmp(&(&b.family, &b.path)));
    drop_twins(all)
}

fn has_extension(name: &[u8]) -> bool {
    let extension = Path::new(OsStr::from_bytes(name)).extension();
    extension
        .is_some_and(|extension| extension.as_bytes().first().is_some_and(u8::is_ascii_alphabetic))
}

/// What the position says of each inode and each family.
struct History<'a> {
    families: HashMap<Inode, &'a Path>,
    members: HashMap<&'a Path, Vec<&'a Entry>>,
}

impl<'a> History<'a> {
    fn new(known: &'a [Entry]) -> Self {
        let mut members = HashMap::<_, Vec<_>>::new();
        known.iter().for_each(|entry| members.entry(&*entry.family.0).or_default().push(entry));
        Self {
            families: known.iter().map(|entry| (entry.inode, &*entry.family.0)).collect(),
            members,
        }
    }

    /// `worker.1.log` beside `worker.log` may be a file of its own. It takes a sign of rotation to say otherwise.
    fn has_generation(&self, found: &Found) -> Result<bool> {
        if let Some(family) = self.families.get(&found.inode) {
            return Ok(*family == found.family);
        }
        let live = Found::look(&found.family, &found.family)?;
        for entry in self.members.get(&*found.family).into_iter().flatten() {
            let is_sign = match &live {
                _ if entry.is_rotated() => {
                    !own_name(&entry.path.0).starts_with(own_name(&found.family))
                }
                _ if entry.complete => false,
                Some(live) if live.inode == entry.inode && holds(live, entry)? => {
                    // A copy for truncation has all that was shipped, or is still being made, a block at a time.
                    let is_long = found.size >= entry.shipped.offset.min(HEAD as u64);
                    is_long && copied_from(live, found)?.is_some()
                }
                _ => true,
            };
            if is_sign {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// A link's file is rotated where it lies.
fn link_target(path: &Path) -> Option<PathBuf> {
    let target = path.parent()?.join(path.read_link().ok()?);
    Some(target.parent()?.canonicalize().ok()?.join(target.file_name()?))
}

/// Whether two listings have the same files under the same names.
pub fn is_same(before: &[Found], after: &[Found]) -> bool {
    before
        .iter()
        .map(|found| (&found.path, found.inode))
        .eq(after.iter().map(|found| (&found.path, found.inode)))
}
