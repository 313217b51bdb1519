//! Strays: files that are named after a source, and are in no shape of its generations.

use super::super::content::Content;
use super::super::ledger::{Entry, Family};
use super::super::naming::{self, own_name, stem};
use super::super::notes;
use super::claims::Claims;
use super::judge::{is_start_of, was_made_before};
use super::{Decider, Standing};
use std::path::Path;

fn has_number(path: &Path, source: &Path) -> bool {
    naming::shape(path, &[source]).to_string_lossy().contains('{')
}

impl Decider<'_> {
    /// Learns the shape of a stray that is a generation after all, and says whether there is one. It
    /// warns of the others. `cut` are the family's compressed files that are not ready.
    pub(super) fn adopt_stray(
        &mut self,
        name: &Path,
        family: &mut Family,
        claims: &Claims,
        cut: &[usize],
    ) -> bool {
        for stray in self.strays(name, family, claims) {
            let path = &self.files[stray].path;
            let is_its_copy = |lost: &Entry| {
                let starts_so = || is_start_of(&mut Content::open(&self.files[stray])?, lost);
                let may_be = self.is_lost(lost)
                    && lost.path == name
                    && was_made_before(&self.files[stray], lost);
                may_be && starts_so().unwrap_or(false)
            };
            if has_number(path, name)
                && (naming::is_packed_name(path) || !self.ask.sources.excludes(path))
                && (self.is_generation_by_name(name, family, stray)
                    || family.entries.iter().any(is_its_copy)
                    || cut.iter().any(|file| self.is_being_packed(stray, *file)))
            {
                return self.learn(name, family, path);
            }
            self.note_once(&notes::STRAY, stray);
        }
        false
    }

    /// Those that have come since the sink, and are no other log's. They add a number to the name, or a
    /// word if its generations do.
    fn strays(&self, name: &Path, family: &Family, claims: &Claims) -> Vec<usize> {
        let shapes = family
            .shapes
            .iter()
            .filter_map(|shape| Some(shape.0.to_str()?.split_once('{')?.0.to_owned()));
        let stems = ['.', '-', '_'].map(|separator| {
            format!("{}{separator}", name.with_file_name(stem(&own_name(name))).display())
        });
        let starting = |start: String| {
            let first = self.ask.snapshot.place_of(start.as_ref());
            (first..self.files.len()).take(256).take_while(move |file| {
                self.files[*file].path.to_string_lossy().starts_with(&start)
            })
        };
        let uses_words = family.shapes.iter().any(|shape| !shape.0.to_string_lossy().contains('{'));
        let is_stray = |file: &usize| {
            let found = &self.files[*file];
            let is_foreign = naming::origins(&found.path, false)
                .iter()
                .any(|origin| origin != name && self.ask.snapshot.at(origin).is_some());
            self.standings[*file] == Standing::Free
                && !claims.families.contains_key(file)
                && found.stat.version.size > 0
                && Some(found.made()) > family.since
                && (has_number(&found.path, name)
                    || (uses_words && own_name(&found.path).starts_with(&*own_name(name))))
                && !is_foreign
        };
        shapes
            .filter(|start| !start.ends_with('/'))
            .chain(stems)
            .flat_map(starting)
            .filter(is_stray)
            .collect()
    }

    /// With no known content to teach it, a name alone may show a generation.
    fn is_generation_by_name(&self, name: &Path, family: &Family, stray: usize) -> bool {
        let path = &self.files[stray].path;
        let has_rotated = family.entries.iter().any(|entry| {
            entry.gone.is_none()
                && self
                    .ask
                    .snapshot
                    .at(&entry.path)
                    .is_none_or(|file| self.files[file].stat.inode != entry.inode)
        });
        let is_named_so = own_name(path).starts_with(&*own_name(name))
            || naming::origins(path, true).iter().any(|source| source == name);
        match family.shapes.is_empty() {
            true => is_named_so && (has_rotated || naming::has_ending(path)),
            false => naming::is_temporary(path),
        }
    }

    /// Whether a compressor has been reading the stray, to make this file.
    fn is_being_packed(&self, stray: usize, file: usize) -> bool {
        let (stray, packed) = (&self.files[stray], &self.files[file]);
        let repeats = || Content::open(packed)?.repeats(&mut Content::open(stray)?);
        stray.stat.version.modified <= packed.stat.version.modified && repeats().unwrap_or(false)
    }
}
