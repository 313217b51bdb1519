//! Which file is which. A name or an inode only says where to look first; the bytes decide.

use super::content::{Content, HEAD, Trail, ask, is_opaque, is_packed, stored_mark, unpacked_name};
use super::listing::{Found, own_name};
use super::sources::{Sources, entries};
use crate::Result;
use crate::ship::position::{Entry, Mark};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

/// Whether `found` starts with the entry's bytes.
pub fn holds(found: &Found, entry: &Entry) -> Result<bool> {
    if entry.packed.is_some() && is_packed(&found.path) && stored_mark(&found.path)? == entry.packed
    {
        return Ok(true);
    }
    // With no bytes to go by, only the inode is left.
    if entry.identity().offset == 0 {
        return Ok(entry.packed.is_none() && found.inode == entry.inode);
    }
    Ok(ask(&found.path, |content| content.has(entry.identity()))? == Some(true))
}

pub struct Matching<'a> {
    pub entries: Vec<Entry>,
    /// For each entry, its file.
    pub files: Vec<Option<Found>>,
    /// The files that are no entry's.
    pub unknown: Vec<Found>,
    /// Rotated files that only repeat the start of a known one, as between a copy and its truncation.
    /// One that is being compressed has no mark yet.
    pub copies: Vec<(Found, Option<Mark>)>,
    /// Files that are matched though their bytes cannot be read.
    pub assumed: Vec<PathBuf>,
    /// For each directory, the files that are not listed.
    others: HashMap<PathBuf, Vec<Found>>,
    sources: &'a Sources,
}

impl<'a> Matching<'a> {
    pub fn new(sources: &'a Sources, entries: &[Entry], listed: &[Found]) -> Result<Self> {
        let files = vec![None; entries.len()];
        let mut matching = Self {
            entries: entries.into(),
            files,
            unknown: Vec::new(),
            copies: Vec::new(),
            assumed: Vec::new(),
            others: HashMap::new(),
            sources,
        };
        let mut copies = matching.by_inode(listed)?;
        // What looks like a copy may be a known generation, newly compressed.
        matching.by_bytes()?;
        let is_copy = |found: &mut Found| copies.contains_key(&found.path);
        for found in Vec::from_iter(matching.unknown.extract_if(.., is_copy)) {
            matching.copies.extend(copies.remove(&found.path).map(|mark| (found, mark)));
        }
        matching.by_start()?;
        matching.by_count()?;
        matching.find_backups()?;
        Ok(matching)
    }

    fn lost(&self) -> Vec<usize> {
        (0..self.entries.len()).filter(|at| self.files[*at].is_none()).collect()
    }

    /// Returns the unknown files that look like copies of the one being written.
    fn by_inode(&mut self, listed: &[Found]) -> Result<HashMap<PathBuf, Option<Mark>>> {
        let mut all_copies = HashMap::new();
        let mut by_inode = HashMap::<_, Vec<_>>::new();
        (0..self.entries.len())
            .for_each(|at| by_inode.entry(self.entries[at].inode).or_default().push(at));
        for family in listed.chunk_by(|a, b| a.family == b.family) {
            let live = family.iter().find(|found| !found.is_rotated());
            let (mut has_new, mut rotated_first) = (false, Vec::from_iter(family));
            // A copy is judged before its original, so a truncation in between cannot make it look new.
            rotated_first.sort_by_key(|found| !found.is_rotated());
            let (mut copies, mut is_live_known) = (Vec::new(), false);
            for found in rotated_first {
                let candidates =
                    by_inode.get(&found.inode).map_or(&[][..], |candidates| candidates);
                match self.pick(candidates, found, !has_new)? {
                    Some(at) => {
                        is_live_known |=
                            !found.is_rotated() && self.entries[at].identity().offset > 0;
                        self.files[at] = Some(found.clone());
                    }
                    None => {
                        has_new = true;
                        let copy = live.map(|live| copied_from(live, found)).transpose()?.flatten();
                        copies.extend(copy.map(|mark| (found.path.clone(), mark)));
                        self.unknown.push(found.clone());
                    }
                }
            }
            // Else they came before that file, and only start as it does.
            all_copies.extend(copies.into_iter().filter(|_| is_live_known));
        }
        Ok(all_copies)
    }

    fn pick(
        &self,
        candidates: &[usize],
        found: &Found,
        trust_times: bool,
    ) -> Result<Option<usize>> {
        for &at in candidates.iter().filter(|at| self.files[**at].is_none()) {
            let entry = &self.entries[at];
            let is_unchanged = entry
                .read_as
                .is_some_and(|(size, time, _)| (size, time) == (found.size, found.modified));
            let may_be_reused =
                found.inode.born.is_none() && entry.is_rotated() && !found.is_rotated();
            if !may_be_reused && ((trust_times && is_unchanged) || holds(found, entry)?) {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    /// A file that was copied or compressed, in its own family or out of it.
    fn by_bytes(&mut self) -> Result<()> {
        if self.lost().is_empty() {
            return Ok(());
        }
        let peek = |found: &Found| {
            Ok((found.path.clone(), ask(&found.path, Content::peek)?.unwrap_or_default()))
        };
        let starts: HashMap<_, Trail> = self.unknown.iter().map(peek).collect::<Result<_>>()?;
        self.unknown.sort_by_key(|found| (!found.is_rotated(), found.modified));
        for at in self.lost() {
            let entry = &self.entries[at];
            // Files can be equal by chance, so only a long one is taken for an earlier run's source, moved.
            let may_have_moved =
                !self.sources.covers(&entry.family.0) && entry.identity().offset >= HEAD as u64;
            let has_left = !entry.path.0.exists();
            let may_be = |found: &Found| match found.family == entry.family.0 {
                true => found.is_rotated() || !entry.is_rotated(),
                false => has_left && (may_have_moved || are_twins(&found.path, &entry.path.0)),
            };
            for index in 0..self.unknown.len() {
                let found = &self.unknown[index];
                if may_be(found)
                    && Content::starts_as(&starts[&found.path], entry.identity())
                    && holds(found, entry)?
                {
                    self.files[at] = Some(self.unknown.remove(index));
                    break;
                }
            }
        }
        Ok(())
    }

    /// A file that was copied and truncated, of which we had read more than the copy got.
    fn by_start(&mut self) -> Result<()> {
        for at in self.lost() {
            let entry = &mut self.entries[at];
            if entry.is_rotated() || entry.shipped.offset <= HEAD as u64 {
                continue;
            }
            for (index, found) in self.unknown.iter().enumerate() {
                let shorter_end = |content: &mut Content| {
                    let starts_so = Content::starts_as(&content.peek()?, &entry.shipped);
                    Ok(starts_so
                        .then(|| content.end())
                        .transpose()?
                        .filter(|end| end.offset < entry.shipped.offset))
                };
                if found.is_rotated()
                    && found.family == entry.family.0
                    && let Some(end) = ask(&found.path, shorter_end)?.flatten()
                {
                    (entry.shipped, self.files[at]) = (end, Some(self.unknown.remove(index)));
                    break;
                }
            }
        }
        Ok(())
    }

    /// A finished generation has gone, and one has come that we cannot decompress: it is taken for the same.
    fn by_count(&mut self) -> Result<()> {
        for at in self.lost() {
            let entry = &mut self.entries[at];
            let is_successor =
                |found: &Found| is_opaque(&found.path) && found.family == entry.family.0;
            if entry.packed.is_none()
                && (entry.complete || (entry.is_rotated() && entry.shipped.offset >= entry.size))
                && let Some(index) = self.unknown.iter().position(is_successor)
            {
                entry.packed = stored_mark(&self.unknown[index].path)?;
                self.assumed.push(self.unknown[index].path.clone());
                self.files[at] = Some(self.unknown.remove(index));
            }
        }
        Ok(())
    }

    /// A file that was made while a generation was still written, and repeats its start, is not the next one.
    fn find_backups(&mut self) -> Result<()> {
        for found in std::mem::take(&mut self.unknown) {
            let was_written_later = |original: &&Found| {
                original.is_rotated()
                    && original.family == found.family
                    && found.inode.born.is_some_and(|born| i128::from(born) < original.modified)
            };
            let originals = self
                .files
                .iter()
                .flatten()
                .filter(|_| found.is_rotated())
                .filter(was_written_later);
            match originals
                .map(|original| copied_from(original, &found))
                .find_map(Result::transpose)
                .transpose()?
            {
                Some(mark @ Some(_)) => self.copies.push((found, mark)),
                _ => self.unknown.push(found),
            }
        }
        Ok(())
    }

    /// Looks for an entry's file under names that are no generation's, such as `app.log.old`. Also
    /// returns a newer file with such a name, which may be a generation too.
    pub fn stray(
        &mut self,
        entry: &Entry,
        listed: &[Found],
    ) -> Result<Option<(Found, Option<Found>)>> {
        let family = &entry.family.0;
        let directory = family.parent().unwrap_or(family);
        if !self.others.contains_key(directory) {
            let listed: HashSet<_> = listed.iter().map(|found| found.inode).collect();
            let paths = entries(directory)?.into_iter().map(|own| directory.join(own));
            let others = paths
                .filter(|path| !self.sources.covers(path))
                .filter_map(|path| Found::look(family, &path).ok()?);
            self.others.insert(
                directory.into(),
                others.filter(|found| !listed.contains(&found.inode)).collect(),
            );
        }
        let others = &self.others[directory];
        let is_akin = |found: &Found| own_name(&found.path).starts_with(own_name(family));
        for found in others.iter().filter(|found| found.inode == entry.inode || is_akin(found)) {
            if holds(found, entry)? {
                let newer = others.iter().find(|other| {
                    is_akin(other)
                        && other.modified > found.modified
                        && other.size > 0
                        && !are_twins(&other.path, &found.path)
                });
                let mut found = found.clone();
                found.family.clone_from(family);
                return Ok(Some((found, newer.cloned())));
            }
        }
        Ok(None)
    }
}

/// Whether one is named as the compressed form of the other.
fn are_twins(one: &Path, other: &Path) -> bool {
    let packs =
        |packed: &Path, plain: &Path| unpacked_name(own_name(packed)) == Some(own_name(plain));
    packs(one, other) || packs(other, one)
}

/// `Some` if all of a rotated file is the start of `original`, with its mark unless it is half compressed.
pub fn copied_from(original: &Found, found: &Found) -> Result<Option<Option<Mark>>> {
    if !found.is_rotated() || original.size == 0 || is_opaque(&found.path) {
        return Ok(None);
    }
    let start = |found: &Found| Ok(ask(&found.path, Content::peek)?.unwrap_or_default());
    if !start(found)?.may_equal(&start(original)?) {
        return Ok(None);
    }
    Ok(match ask(&found.path, Content::end)? {
        None => is_packed(&found.path).then_some(None),
        Some(mark) if mark.offset == 0 => None,
        Some(mark) => {
            (ask(&original.path, |content| content.has(&mark))? == Some(true)).then_some(Some(mark))
        }
    })
}
