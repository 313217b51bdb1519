//! Which family each unknown file belongs to by its name, and learning the names that families use.

use super::super::ledger::{Entry, Family, Ledger};
use super::super::naming::{self, own_name, stem};
use super::{Decider, Standing};
use crate::ship::position::SourcePath;
use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Claims {
    /// For each file that no entry ships, its family.
    pub families: HashMap<usize, PathBuf>,
    /// For each family, those of them that no entry knows.
    pub new: BTreeMap<PathBuf, Vec<usize>>,
    /// The files of the sources, by their stems.
    stems: HashMap<String, Vec<usize>>,
}

impl Claims {
    /// A few sources that the file is named after: those with the longest stem, and then the nearest.
    pub fn namesakes(&self, decider: &Decider<'_>, file: usize) -> Vec<usize> {
        let path = &decider.files[file].path;
        let shared = |other: &usize| {
            path.iter().zip(&decider.files[*other].path).take_while(|(a, b)| a == b).count()
        };
        let nearby = |all: &Vec<usize>| {
            let mut near: Vec<_> =
                around(all, all.partition_point(|other| *other < file), 4).to_vec();
            near.sort_by_key(|other| std::cmp::Reverse(shared(other)));
            near
        };
        let name = own_name(path);
        naming::stems(&name)
            .filter_map(|stem| self.stems.get(stem))
            .flat_map(nearby)
            .filter(|other| *other != file)
            .collect()
    }
}

/// The sources that a file of `--rotated` may belong to.
#[derive(Default)]
struct Owners<'a> {
    by_stem: HashMap<String, &'a PathBuf>,
    /// `None` where there are several. Under `None` is the only one of all.
    by_directory: HashMap<Option<&'a Path>, Option<&'a PathBuf>>,
}

pub fn around<T>(all: &[T], place: usize, reach: usize) -> &[T] {
    &all[place.saturating_sub(reach)..all.len().min(place + reach)]
}

impl<'a> Decider<'a> {
    pub(super) fn claims(&self, ledger: &Ledger) -> Claims {
        let mut claims = Claims::default();
        let open: Vec<_> =
            (0..self.files.len()).filter(|file| self.standings[*file] != Standing::Taken).collect();
        for (file, found) in
            self.files.iter().enumerate().filter(|(_, found)| found.is_covered && !open.is_empty())
        {
            claims.stems.entry(stem(&own_name(&found.path)).into()).or_default().push(file);
        }
        let shapes = ledger
            .families
            .iter()
            .flat_map(|(name, family)| family.shapes.iter().map(move |shape| (&shape.0, name)));
        let shapes: HashMap<_, _> = shapes.collect();
        let directories: HashSet<_> = shapes.keys().map(|shape| shape.parent()).collect();
        let owners = LazyCell::new(|| self.owners(ledger));

        for file in open {
            let (path, is_covered) = (&self.files[file].path, self.files[file].is_covered);
            let is_source = self.ask.sources.files.contains(path)
                || (is_covered && ledger.families.contains_key(path));
            let learned = || {
                let fitting = directories.contains(&path.parent()).then(|| naming::shapes(path))?;
                fitting.iter().find_map(|shape| shapes.get(shape)).map(|name| name.to_path_buf())
            };
            // People exclude compressed files to get no repeats, and not to lose generations.
            let is_allowed =
                is_covered || naming::is_packed_name(path) || !self.ask.sources.excludes(path);
            let by_name = || learned().or_else(|| self.presume(path, is_covered, ledger));
            let family = (is_source.then(|| path.clone()))
                .or_else(by_name)
                .filter(|_| is_allowed)
                .or_else(|| {
                    let glob = self.ask.sources.rotated.iter().find(|glob| glob.matches(path))?;
                    Some(self.owner(file, &claims, &owners).unwrap_or(&glob.text).clone())
                })
                .or_else(|| is_covered.then(|| path.clone()));
            if let Some(family) = family {
                if self.standings[file] == Standing::Free {
                    claims.new.entry(family.clone()).or_default().push(file);
                }
                claims.families.insert(file, family);
            }
        }
        claims
    }

    /// The source whose name this one has, with a number or a date added.
    fn presume(&self, path: &Path, is_covered: bool, ledger: &Ledger) -> Option<PathBuf> {
        let (snapshot, sources, name) = (self.ask.snapshot, self.ask.sources, own_name(path));
        let is_there = |source: &PathBuf| {
            snapshot.at(source).is_some() || ledger.families.contains_key(source)
        };
        let resolve = |origin: PathBuf| snapshot.aliases.get(&origin).cloned().unwrap_or(origin);
        // `worker.1.log` beside `worker.log` may be a log of its own.
        let mut origins = naming::origins(path, false);
        origins.retain(|origin| !is_covered || name.starts_with(&*own_name(origin)));
        if let Some(origin) =
            origins.iter().rfind(|origin| is_there(&resolve(origin.to_path_buf())))
        {
            let source = resolve(origin.clone());
            return self
                .presume(origin, sources.covers(origin), ledger)
                .or_else(|| sources.covers(&source).then_some(source));
        }

        let has_number_added = |start: &&str| {
            is_covered && start.contains('.') && name[start.len()..].contains(char::is_numeric)
        };
        let mut extended =
            naming::stems(&name).filter(has_number_added).map(|start| path.with_file_name(start));
        // Between two rotations there may be no file that a glob could match.
        let is_plain = |origin: &PathBuf| {
            origin
                .extension()
                .is_some_and(|text| text.to_string_lossy().starts_with(char::is_alphabetic))
        };
        let absent = || {
            origins.into_iter().find(|origin| {
                sources.files.contains(origin) || (is_plain(origin) && sources.covers(origin))
            })
        };
        extended.find(|source| is_there(source) && sources.covers(source)).or_else(absent)
    }

    fn is_source(&self, path: &Path) -> bool {
        self.ask.sources.covers(path) && !self.ask.sources.is_rotated(path)
    }

    fn owners<'b>(&'b self, ledger: &'b Ledger) -> Owners<'b> {
        let present = self.files.iter().filter(|found| found.is_covered).map(|found| &found.path);
        let all = self.ask.sources.files.iter().chain(ledger.families.keys()).chain(present);
        let mut owners = Owners::default();
        for source in all.filter(|source| self.is_source(source)) {
            owners.by_stem.entry(stem(&own_name(source)).into()).or_insert(source);
            for directory in [source.parent(), None] {
                let only = owners.by_directory.entry(directory).or_insert(Some(source));
                only.take_if(|other| *other != source);
            }
        }
        owners
    }

    /// `--rotated` gives a file to the source that it is named after, or else to the only one beside it,
    /// or the only one of all. Failing that, its glob is a family of its own.
    fn owner<'b>(
        &'b self,
        file: usize,
        claims: &Claims,
        owners: &Owners<'b>,
    ) -> Option<&'b PathBuf> {
        let (path, name) = (&self.files[file].path, own_name(&self.files[file].path));
        let mut namesakes =
            claims.namesakes(self, file).into_iter().map(|other| &self.files[other].path);
        let only = |directory| *owners.by_directory.get(&directory)?;
        namesakes
            .find(|source| self.is_source(source))
            .or_else(|| naming::stems(&name).find_map(|stem| owners.by_stem.get(stem).copied()))
            .or_else(|| only(path.parent()))
            .or_else(|| only(None))
    }

    /// The names under which a family is written: its own, and each hop of its links.
    pub(super) fn names_of(&self, name: &'a Path) -> Vec<&'a Path> {
        let hops = self.ask.snapshot.hops.get(name).into_iter().flatten();
        hops.map(PathBuf::as_path).chain([name]).collect()
    }

    /// Says whether the shape is new.
    pub(super) fn learn(&self, name: &Path, family: &mut Family, path: &Path) -> bool {
        let shape = naming::shape(path, &self.names_of(name));
        let is_new = family.shapes.iter().all(|known| known.0 != shape);
        if is_new {
            family.shapes.insert(0, SourcePath(shape));
            family.shapes.truncate(8);
        }
        is_new
    }

    /// Content that has turned up under another name teaches its family that shape. But where a source
    /// has only been renamed, it goes to the family of its new name.
    pub(super) fn learn_names(&mut self, ledger: &mut Ledger) {
        let mut renamed = Vec::<Entry>::new();
        for (name, family) in &mut ledger.families {
            for at in (0..family.entries.len()).rev() {
                let entry = &mut family.entries[at];
                let Some(found) = entry.file.map(|file| &self.files[file]).filter(|found| {
                    found.path != entry.path || (found.path != *name && family.shapes.is_empty())
                }) else {
                    continue;
                };
                entry.path.clone_from(&found.path);
                let has_successor = self.ask.snapshot.at(name).is_some();
                let is_alike = naming::shape(name, &[]) == naming::shape(&found.path, &[]);
                let is_kin =
                    self.names_of(name).iter().any(|name| naming::is_kin(&found.path, name));
                let is_rotation = (is_kin
                    || ((has_successor
                        || (!found.is_covered && found.path.parent() == name.parent()))
                        && !is_alike))
                    && self.ask.sources.covers(name);

                if found.path == *name || own_name(&found.path).starts_with('.') {
                    continue;
                } else if is_rotation && !self.ask.sources.files.contains(&found.path) {
                    self.learn(name, family, &found.path);
                } else if found.is_covered
                    && !family
                        .shapes
                        .iter()
                        .any(|shape| naming::shapes(&found.path).contains(&shape.0))
                {
                    renamed.push(family.entries.remove(at));
                }
            }
        }
        for entry in renamed {
            let fresh =
                || Family { since: Some(entry.version.modified), ..Family::default() }.into();
            ledger.families.entry(entry.path.clone()).or_insert_with(fresh).entries.push(entry);
        }
    }
}
