//! The files that no snapshot refers to: in a job's directory, and in those of its sinks.

use super::metadata::METADATA;
use super::needs::Needs;
use crate::Result;
use crate::audit::address;
use crate::audit::places::{Entry, Places};
use crate::audit::sightings::{FlinkJob, SHARED_DIRECTORIES};
use crate::audit::unreferenced::Unreferenced;
use crate::format::book::BOOK_DIRECTORY;
use crate::format::staged::StagedName;
use crate::store::EntryKind;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{format, string::String, vec, vec::Vec};

const SHARED: &str = "no given snapshot refers to it; one in progress, or another job, still may";
const STRAY: &str =
    "its snapshot does not refer to it, and Flink will fail to remove the directory";
const KEEPS_ALIVE: &str =
    "its directory has no _metadata: unless that is being written, this file keeps it alive";
const IN_PROGRESS: &str = "Flink staged it, and no given snapshot has it; a running job still may";
const OURS: &str = "the plugin staged it, and no given snapshot has it; gc deletes it, if it is given this very path, the job's snapshots and an age";

/// Where the native S3 writer keeps a file's tails, below the file's own key.
const NATIVE_TAILS: &str = ".incomplete";

pub(in crate::audit) fn list(
    places: &Places<'_>,
    jobs: &[FlinkJob],
    mut needs: Needs,
    out: &mut Unreferenced<'_>,
) -> Result<()> {
    // With no `_metadata` at all, there is nothing whose needs could be unknown.
    let readable: Vec<_> = jobs.iter().filter(|job| job.has_metadata()).cloned().collect();
    if let Some(mut finding) = needs.add_jobs(places, &readable)? {
        finding.message += ". What it needs is not known, so none of Flink's files is listed";
        finding.remedy += ". If you give the snapshot up, move it away and try again";
        out.hold_back(finding);
        return Ok(());
    }

    let mut lister = Lister { places, needs: &needs, out, entered: BTreeSet::new() };
    for job in jobs {
        for (directory, has_metadata) in &job.snapshots {
            lister.state(directory, if *has_metadata { STRAY } else { KEEPS_ALIVE })?;
        }
        for own in SHARED_DIRECTORIES.iter().filter(|_| job.owns_directory) {
            lister.state(&address::join(&job.directory, own), SHARED)?;
        }
    }
    // A changelog has a directory of its own, which all the job's checkpoints share.
    for directory in &needs.directories {
        if address::split(directory).1 == "dstl" && jobs.iter().any(|job| job.owns_directory) {
            lister.state(directory, SHARED)?;
        }
    }
    needs.outputs.iter().try_for_each(|output| lister.output(output))
}

struct Lister<'a, 'b> {
    places: &'a Places<'a>,
    needs: &'a Needs,
    out: &'a mut Unreferenced<'b>,
    entered: BTreeSet<String>,
}

impl Lister<'_, '_> {
    /// Visits the files in each directory from `top` down.
    fn walk(
        &mut self,
        top: &str,
        visit: &mut impl FnMut(&mut Self, &str, &[Entry]) -> Result<()>,
    ) -> Result<()> {
        let mut pending = vec![String::from(top)];
        while let Some(directory) = pending.pop() {
            if !self.entered.insert(directory.clone()) {
                continue;
            }
            let listed = self.places.list(&directory, |entry| entry.own != BOOK_DIRECTORY);
            let visited = listed.and_then(|mut entries| {
                let below = entries.iter().rev().filter(|it| it.kind == EntryKind::Directory);
                pending.extend(below.map(|entry| address::join(&directory, &entry.own)));
                entries.retain(|entry| entry.kind == EntryKind::Object);
                visit(self, &directory, &entries)
            });
            visited.or_else(|error| self.out.pass_over(error))?;
        }
        Ok(())
    }

    fn state(&mut self, top: &str, reason: &str) -> Result<()> {
        self.walk(top, &mut |this, directory, files| {
            for file in files {
                if file.own != METADATA && !this.needs.names.contains(&file.own) {
                    this.out.add(directory, file, reason.into());
                }
            }
            Ok(())
        })
    }

    fn output(&mut self, top: &str) -> Result<()> {
        let needs = self.needs;
        let start = format!("{top}/");
        let in_output =
            needs.uploads.range(start.clone()..).take_while(|it| it.starts_with(&start));
        let mut hinted: BTreeSet<String> = in_output.cloned().collect();
        let mut published = BTreeMap::new();
        let writes_uploads = !hinted.is_empty();

        self.walk(top, &mut |this, directory, files| {
            for file in files {
                let target = staged_for(directory, &file.own);
                match StagedName::parse(&file.own).filter(|name| name.is_flink) {
                    Some(name) if !needs.lineages.contains(&name.lineage) => {
                        this.out.add(directory, file, OURS.into());
                    }
                    None if target.is_some() && !needs.names.contains(&file.own) => {
                        this.out.add(directory, file, IN_PROGRESS.into());
                    }
                    _ => {}
                }
                if !writes_uploads {
                    continue;
                }
                match (target, Series::of(&address::join(directory, &file.own))) {
                    (Some(target), _) => _ = hinted.insert(target),
                    (None, Some((series, number))) => {
                        let last = published.entry(series).or_insert(number);
                        *last = number.max(*last);
                    }
                    (None, None) => {}
                }
            }
            Ok(())
        })?;

        hinted.extend(published.iter().map(|(series, last)| series.name(last.saturating_add(1))));
        self.uploads(hinted).or_else(|error| self.out.pass_over(error))
    }

    /// Uploads can be listed only by their whole name. A sink numbers its files, so each hints at the next.
    fn uploads(&mut self, mut hinted: BTreeSet<String>) -> Result<()> {
        let mut asked = BTreeSet::new();
        while let Some(target) = hinted.pop_first() {
            if !asked.insert(target.clone()) {
                continue;
            }
            let open = self.places.call(&target, |store, name| {
                store.as_multipart().map_or(Ok(Vec::new()), |objects| objects.uploads(name))
            })?;
            let open = open.unwrap_or_default();
            if let Some((series, number)) = Series::of(&target).filter(|_| !open.is_empty()) {
                hinted.insert(series.name(number.saturating_add(1)));
            }

            let (directory, own) = address::split(&target);
            for upload in open.iter().filter(|upload| !self.needs.names.contains(&upload.id)) {
                let entry = Entry {
                    own: own.into(),
                    kind: EntryKind::Other,
                    size: 0,
                    modified: upload.began,
                };
                let reason =
                    format!("its upload {:?}, of unknown size, is open: {IN_PROGRESS}", upload.id);
                self.out.add(directory, &entry, reason);
            }
        }
        Ok(())
    }
}

/// The target's address, if this is a file that one of Flink's own writers stages.
fn staged_for(directory: &str, own: &str) -> Option<String> {
    let beside = |lead, mark| {
        let (target, uuid) = own.strip_prefix(lead)?.rsplit_once(mark)?;
        (uuid.len() == 36).then(|| address::join(directory, target))
    };
    let (target, tails) = address::split(address::split(directory).0);
    let native = (tails == NATIVE_TAILS).then(|| target.into());
    beside(".", ".inprogress.").or_else(|| beside("_", "_tmp_")).or(native)
}

/// The names that differ only in their last number, such as `part-…-7.csv`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Series {
    start: String,
    ending: String,
}

impl Series {
    fn of(address: &str) -> Option<(Self, u64)> {
        let (start, rest) = address.rsplit_once('-').filter(|(_, rest)| !rest.contains('/'))?;
        let ending = rest.trim_start_matches(|digit: char| digit.is_ascii_digit());
        let number = rest.strip_suffix(ending)?.parse().ok()?;
        Some((Self { start: start.into(), ending: ending.into() }, number))
    }

    fn name(&self, number: u64) -> String {
        format!("{}-{number}{}", self.start, self.ending)
    }
}
