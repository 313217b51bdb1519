//! Finding each entry's file. An inode or a name only says where to look first; the content decides.

use super::super::content::Content;
use super::super::ledger::{Allowance, Entry, Family, Ledger, Role};
use super::super::mark::{Digest, HEAD};
use super::super::naming::{are_twins, is_kin, is_packed_name, own_name, shape};
use super::claims::{Claims, around};
use super::judge::was_made_before;
use super::{Decider, Standing};
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::Path;

/// For so many seconds, content that has gone is looked for outside its family too.
const FRESH: u64 = 60;

/// Files by the length and the digest of their first bytes, in the order of their paths.
type Heads = HashMap<(usize, Digest), Vec<usize>>;

fn has_moved<T>(outcome: &io::Result<T>) -> bool {
    outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

impl Decider<'_> {
    pub(super) fn bind_by_inode(&mut self, ledger: &mut Ledger, allowance: &mut Allowance) {
        let mut by_inode: Vec<_> =
            self.files.iter().map(|found| found.stat.inode).zip(0..).collect();
        by_inode.sort_unstable();
        let mut entries: Vec<_> = ledger
            .families
            .iter_mut()
            .flat_map(|(name, family)| family.entries.iter_mut().map(move |entry| (name, entry)))
            .collect();
        // An inode that is used again is its newer entry's.
        entries.sort_by_key(|(_, entry)| (entry.gone.is_some(), Reverse(entry.id)));

        for (name, entry) in entries {
            let inode = entry.inode;
            let same = by_inode[by_inode.partition_point(|(other, _)| *other < inode)..].iter();
            let mut same = same.take_while(|(other, _)| *other == inode).map(|(_, file)| *file);
            entry.file = None;
            if let Some(file) = same.find(|file| self.is_own_file(name, entry, *file, allowance)) {
                self.take(entry, file);
            }
        }
    }

    pub(super) fn take(&mut self, entry: &mut Entry, file: usize) {
        entry.file = Some(file);
        self.standings[file] =
            if entry.role == Role::Copy { Standing::Copy } else { Standing::Taken };
    }

    fn is_own_file(
        &mut self,
        name: &Path,
        entry: &mut Entry,
        file: usize,
        allowance: &mut Allowance,
    ) -> bool {
        let (found, now) = (&self.files[file], self.ask.now);
        let is_watched = entry.quiet_since.is_some();
        let is_anonymous = entry.inode.born.is_none() && !entry.has_line();
        if self.standings[file] != Standing::Free || (is_anonymous && found.path != entry.path) {
            return false;
        }
        if found.stat.version == entry.version && is_watched {
            return true;
        }
        if entry.version.is_written(found.stat.version) {
            let is_improbable = entry.gone.is_some()
                || entry.is_empty()
                || (entry.path != name && found.path == name);
            let may_be_reused = entry.inode.born.is_none()
                && is_improbable
                && (found.is_named || !is_watched || entry.is_empty());
            // What a new file is shows only once it has a line.
            let goes_on = || {
                Content::open(found)
                    .and_then(|mut content| entry.is_denied_by(&mut content, false))
                    .is_ok_and(|is_denied| !is_denied)
            };
            let has_begun = !entry.has_line()
                && entry.role == Role::Shipping
                && self.is_live(file, name)
                && goes_on();
            if has_begun {
                (entry.peeked, entry.seen, entry.rest) = (None, 0, None);
            }
            if may_be_reused || has_begun || entry.role == Role::Copy {
                return false;
            }
        }
        let mut verify = || {
            let mut content = Content::open(found)?;
            let version = content.stat.version;
            let is_known = version == entry.version
                || (content.is_packed() && !entry.version.is_written(version));
            let is_it = is_known || allowance.verify(entry, &mut content, now)?.is_some();
            is_it.then(|| entry.observe(&mut content, now)).transpose()
        };
        let verified = verify();
        self.is_stale |= has_moved(&verified);
        // If it cannot be read, reading it will tell why.
        if verified.is_err() && !has_moved(&verified) {
            entry.owe(found.stat.version);
        }
        !has_moved(&verified) && !matches!(verified, Ok(None))
    }

    /// Looks for the content of entries that have no file with a name. Says whether it has found any.
    pub(super) fn search(&mut self, ledger: &mut Ledger, claims: &Claims) -> bool {
        let is_lost = |entry: &Entry| {
            !entry.is_empty() && entry.file.is_none_or(|file| !self.files[file].is_named)
        };
        let mut lost = Vec::new();
        for (name, family) in &ledger.families {
            let is_sought = |entry: &Entry| {
                is_lost(entry)
                    && (entry.role != Role::Copy || entry.gone.is_none())
                    && (self.is_fresh(entry) || claims.new.contains_key(name))
            };
            lost.extend(
                family.entries.iter().enumerate().filter(|(_, entry)| is_sought(entry)).map(
                    |(at, entry)| {
                        (
                            entry.role,
                            Reverse(entry.identity().offset),
                            Reverse(entry.id),
                            name.clone(),
                            at,
                        )
                    },
                ),
            );
        }
        // Whatever has a long entry may have a shorter one too, so the long ones choose first.
        lost.sort();
        let heads = self
            .heads(lost.iter().map(|(.., name, at)| &ledger.families[name].entries[*at]), claims);

        let mut has_found = false;
        for equals in lost.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            // Most tools keep a file's time as they copy or compress it.
            for (needs_same_time, (.., name, at)) in [true, false]
                .into_iter()
                .flat_map(|needs| equals.iter().map(move |each| (needs, each)))
            {
                let family = ledger.families.get_mut(name).expect("it was just listed");
                let candidates =
                    self.candidates(name, family, *at, &heads, claims, needs_same_time);
                has_found |= self.bind_first(&mut family.entries[*at], &candidates);
            }
        }
        for family in ledger.families.values_mut() {
            // What a copy repeats is not shipped, if its original has gone unread.
            let is_unread = |entry: &&Entry| {
                entry.file.is_none() && entry.is_owed() && entry.shipped.offset == 0
            };
            let unread: Vec<_> =
                family.entries.iter().filter(is_unread).map(|entry| entry.lead).collect();
            family.entries.retain(|entry| {
                match entry.file.filter(|file| self.standings[*file] == Standing::Copy) {
                    Some(file) if unread.contains(&entry.lead) => {
                        (self.standings[file], has_found) = (Standing::Free, true);
                        false
                    }
                    file => entry.role != Role::Copy || file == entry.file,
                }
            });
        }
        has_found
    }

    fn is_fresh(&self, entry: &Entry) -> bool {
        entry.gone.is_none_or(|gone| self.ask.now.as_secs() < gone + FRESH)
    }

    fn heads<'e>(&mut self, lost: impl Iterator<Item = &'e Entry>, claims: &Claims) -> Heads {
        let (mut heads, mut earliest) = (Heads::new(), u64::MAX);
        for entry in lost {
            heads.entry((entry.identity().head_length(), entry.identity().head)).or_default();
            earliest =
                earliest.min(if self.is_fresh(entry) { entry.version.modified } else { u64::MAX });
        }
        let lengths: BTreeSet<_> = heads.keys().map(|(length, _)| *length).collect();
        for (file, found) in self.files.iter().enumerate().take_while(|_| !lengths.is_empty()) {
            let is_bystander =
                found.stat.version.changed < earliest || own_name(&found.path).starts_with('.');
            if self.standings[file] == Standing::Taken
                || (is_bystander && !claims.families.contains_key(&file))
            {
                continue;
            }
            let head = Content::open(found).and_then(|mut content| content.bytes(0, HEAD));
            self.is_stale |= has_moved(&head);
            let head = head.unwrap_or_default();
            for length in lengths.range(..=head.len()) {
                heads
                    .entry((*length, Digest::of(&head[..*length])))
                    .and_modify(|files| files.push(file));
            }
        }
        heads
    }

    /// The files that may have an entry's content, the likeliest first, each with the length that it must have.
    fn candidates(
        &self,
        name: &Path,
        family: &Family,
        at: usize,
        heads: &Heads,
        claims: &Claims,
        needs_same_time: bool,
    ) -> Vec<(usize, Option<u64>)> {
        let (entry, snapshot) = (&family.entries[at], self.ask.snapshot);
        let alike = heads
            .get(&(entry.identity().head_length(), entry.identity().head))
            .map_or(&[][..], Vec::as_slice);
        // Where very many start alike, those with the nearest names are tried.
        let near = |path: &Path| {
            around(alike, alike.partition_point(|file| *file < snapshot.place_of(path)), 16)
        };
        let mut files: BTreeSet<_> =
            self.names_of(name).into_iter().chain([&*entry.path]).flat_map(near).copied().collect();
        let own = claims.new.get(name).filter(|_| entry.path == name).into_iter().flatten();
        files.extend(own.filter(|file| alike.binary_search(file).is_ok()));

        let others = || {
            around(&family.entries, at, 16)
                .iter()
                .filter(|other| other.id != entry.id && other.role != Role::Copy)
        };
        let is_alike = |other: &Entry| match entry
            .identity()
            .head_length()
            .min(other.identity().head_length())
        {
            HEAD => other.identity().head == entry.identity().head,
            _ => {
                other.lead.is_some()
                    && other.lead == entry.lead
                    && entry.identity().head_length() < HEAD
            }
        };
        let starts_alike = entry.path != name && others().any(is_alike);
        let is_unique = others().all(|other| other.identity() != entry.identity());
        let mut ranked = Vec::new();
        for file in files.into_iter().filter(|file| self.standings[*file] != Standing::Taken) {
            let found = &self.files[file];
            let is_same_time = found.stat.version.modified == entry.version.modified;
            let is_claimed = claims.families.get(&file).is_some_and(|family| family == name);
            let is_sure = is_same_time
                || are_twins(&found.path, &entry.path)
                || self.standings[file] == Standing::Copy;
            // Where generations start alike, a later one must not pass for an earlier one that was deleted.
            let needs_proof = (starts_alike && !is_sure && entry.is_left && !entry.is_owed())
                || entry.role == Role::Copy;
            let may_be_packed_since = !entry.is_packed && is_packed_name(&found.path) && is_unique;
            // A banner or half a line is also the start of a file that only repeats its twin.
            let has_owner = self.twins(file).any(|twin| self.standings[twin] == Standing::Taken);
            // Each pod or host has a log of one name, and they may all start with one banner.
            let is_neighbours = entry.identity().offset < HEAD as u64
                && claims.families.get(&file).is_some_and(|other| self.are_neighbours(name, other));
            if (is_same_time || !(needs_same_time || is_neighbours))
                && (!has_owner || (entry.has_line() && self.standings[file] == Standing::Free))
                && (is_sure || !starts_alike || may_be_packed_since)
                && (is_claimed
                    || found.is_covered
                    || !claims.families.contains_key(&file)
                    || self.ask.sources.is_rotated(&found.path))
                && self.may_have(name, entry, file, is_claimed)
            {
                let length = needs_proof.then_some(if entry.is_packed {
                    entry.seen
                } else {
                    entry.version.size
                });
                ranked.push((
                    (
                        self.is_live(file, name),
                        !is_claimed,
                        found.stat.version.modified,
                        found.made(),
                    ),
                    file,
                    length,
                ));
            }
        }
        ranked.sort();
        ranked.into_iter().map(|(_, file, length)| (file, length)).collect()
    }

    /// Whether `other` is a live log in another directory, whose name differs at most by numbers.
    fn are_neighbours(&self, name: &Path, other: &Path) -> bool {
        let own_shape = |path: &Path| shape(Path::new(&*own_name(path)), &[]);
        name.parent() != other.parent()
            && own_shape(name) == own_shape(other)
            && self.ask.snapshot.at(other).is_some()
    }

    /// Whether there is a sign of rotation. With none, a file that a source names is new, whatever it equals.
    fn may_have(&self, name: &Path, entry: &Entry, file: usize, is_claimed: bool) -> bool {
        let (found, held) = (&self.files[file], entry.file.map(|held| &self.files[held]));
        let (version, is_twin) = (found.stat.version, are_twins(&found.path, &entry.path));
        let is_same_time = version.modified == entry.version.modified;
        if held.is_some_and(|held| held.is_named || !found.is_named)
            || (entry.role == Role::Copy && self.standings[file] == Standing::Copy)
        {
            return false;
        }
        if self.is_live(file, name) {
            let is_elsewhere = held.is_some_and(|held| !held.stat.is_deleted);
            let is_replaced = entry.path == name && entry.gone.is_none() && !is_elsewhere;
            return entry.role == Role::Shipping
                && !self.repeated.contains(&file)
                && (is_replaced || is_same_time || (is_twin && entry.gone.is_none()));
        }
        let is_new_since =
            self.standings[file] == Standing::Free && version.modified >= entry.version.modified;
        if !(entry.has_line() || (is_new_since && (is_claimed || is_kin(&found.path, name)))) {
            return false;
        }
        if is_claimed || entry.role != Role::Shipping || !self.is_fresh(entry) {
            return is_claimed;
        }
        let is_dormant = !self.ask.sources.covers(name);
        let has_moved = entry.shipped.offset >= HEAD as u64
            && (is_dormant || (version.size > entry.seen && !entry.is_final));
        let is_packed_since = !entry.is_packed && is_packed_name(&found.path);
        let has_successor = entry.path == name && self.ask.snapshot.at(name).is_some();
        let has_sign =
            is_kin(&found.path, name) || is_same_time || is_packed_since || has_successor;
        match found.is_covered {
            true => is_twin || has_moved || (has_sign && !entry.is_final),
            false => version.changed >= entry.version.modified,
        }
    }

    /// A file that is cut short is taken only if nothing else has the content.
    fn bind_first(&mut self, entry: &mut Entry, candidates: &[(usize, Option<u64>)]) -> bool {
        let held = entry.file.map(|held| &self.files[held]);
        let check = |(file, wanted): (usize, Option<u64>)| -> io::Result<_> {
            let mut content = Content::open(&self.files[file])?;
            let Some(trail) = content.trail_at(entry.identity(), true)? else { return Ok(None) };
            let length = content.length_from(trail.offset)?;
            let is_cut_copy = was_made_before(&self.files[file], entry) || content.flaw.is_some();
            if entry.is_denied_by(&mut content, is_cut_copy)? {
                return Ok(None);
            }
            let has_all = held.is_none_or(|held| {
                content.flaw.is_none()
                    && (entry.is_packed || length >= held.stat.version.size.min(entry.seen))
            });
            let is_over = entry.gone.is_some() || (entry.is_left && !entry.is_owed());
            let adds_only_doubt =
                content.flaw.is_some() && is_over && length <= entry.shipped.offset;
            Ok((has_all && !adds_only_doubt && wanted.is_none_or(|wanted| wanted == length))
                .then_some((file, content, length)))
        };
        let mut best = None;
        for candidate in candidates {
            let checked = check(*candidate);
            self.is_stale |= has_moved(&checked);
            let Ok(Some(fitting)) = checked else { continue };
            let (_, content, length) = &fitting;
            let reaches = |offset| content.flaw.is_none() && *length >= offset;
            let worth =
                [entry.peeked.as_ref().map_or(0, |peeked| peeked.offset), entry.seen].map(reaches);
            if best.as_ref().is_none_or(|(most, _)| worth > *most) {
                best = Some((worth, fitting));
            }
            if worth == [true; 2] {
                break;
            }
        }
        let Some((_, (file, mut content, length))) = best else { return false };

        self.verdict.spent.extend(held.map(|held| held.id()));
        self.take(entry, file);
        // If this fails, reading will tell why.
        let _ = entry.observe(&mut content, self.ask.now);
        entry.measure(&content, length);
        entry.is_read = length == entry.shipped.offset && !entry.is_owed();
        true
    }
}
