//! What follows an acknowledged manifest: its files are published, and what it no longer reaches is deleted.

use super::Owner;
use crate::checkpoint::Directory;
use crate::checkpoint::cleanup::{Reach, sweep_areas};
use crate::format::{Handle, layout};
use crate::report::{Finding, GcReport};
use crate::store::Store;
use crate::stream::group::Group;
use crate::stream::holder::Holder;
use crate::stream::waves::{self, Fence};
use crate::stream::{Outcome, StoreRef};
use crate::{Code, Error, Kind, Result, Seed, Side, limits, together};
use alloc::vec::Vec;

/// Where a file stands after a try to publish it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Pending,
    Published,
    Forgiven,
}

impl<S: StoreRef> Owner<S> {
    /// Publishes the files of acknowledged checkpoints. One that fails stays pending, unless
    /// `forgive` lets it go, and the first such failure is returned after all were tried. A sink's
    /// files are tried in order within each directory, and only up to a failure.
    pub fn publish(&mut self, forgive: impl FnMut(&Error) -> bool) -> Result<()> {
        let in_order = self.kind.publishes_in_order();
        if self.next.apart && !in_order && !self.next.carried.is_empty() {
            return Err(self.directory().wrong_root(&self.next));
        }

        let files = core::mem::take(&mut self.next.carried);
        self.staged_dirty |= !files.is_empty();
        let seed = self.seed.fork();
        let (standings, failure) = self.commit_all(&files, seed, forgive);

        for (file, standing) in files.into_iter().zip(standings) {
            if standing == Standing::Pending {
                self.next.carried.push(file);
                continue;
            }
            self.next.open.remove(&file.lineage());
            if in_order && standing == Standing::Published {
                self.published.push((&file).into());
            }
        }
        match failure {
            Some(error) if self.kind.is_apart() => Err(self.explain(error.on(Side::Own))),
            Some(error) => Err(self.explain(error)),
            None => Ok(()),
        }
    }

    /// Gives where each file stands, and the first failure.
    fn commit_all(
        &self,
        files: &[Handle],
        mut seed: Seed,
        mut forgive: impl FnMut(&Error) -> bool,
    ) -> (Vec<Standing>, Option<Error>) {
        let require_no_successor = |state: &dyn Store| {
            if self.has_successor(state)? {
                return Err(Error::new(Code::Fenced, &self.path));
            }
            Ok(())
        };
        let check =
            |state: &dyn Store| require_no_successor(state).map_err(|error| self.on_state(error));
        let in_order = self.kind.publishes_in_order();
        let store = self.staging().0;

        let mut standings = alloc::vec![Standing::Pending; files.len()];
        let mut failure = None;
        // Says whether to go on.
        let mut note = |at: usize, committed: Result<Outcome>| {
            match committed {
                Ok(_) => standings[at] = Standing::Published,
                Err(error) if forgive(&error) => standings[at] = Standing::Forgiven,
                Err(error) => _ = failure.get_or_insert(error),
            }
            failure.as_ref().is_none_or(|first: &Error| {
                !in_order && !matches!(first.kind(), Kind::Unavailable | Kind::Fenced)
            })
        };

        if together::at_once(store) > 1 {
            let fence = Fence { store: self.store.store(), check: &check };
            for wave in waves::split(files, in_order) {
                let mut goes_on = true;
                for (at, committed) in
                    wave.iter().zip(waves::commit(store, files, &wave, Some(fence), &mut seed))
                {
                    goes_on &= note(*at, committed);
                }
                if !goes_on {
                    break;
                }
            }
            return (standings, failure);
        }

        let check = || check(self.store.store());
        let mut group = Group::new(store, files, Holder::Owner(&check), in_order);
        let mut buffer = Vec::new();
        for (at, file) in files.iter().enumerate() {
            buffer.resize(limits::BUFFER, 0);
            if !note(at, group.commit(file, &mut seed, &mut buffer)) {
                break;
            }
        }
        if let Err(error) = group.finish() {
            failure.get_or_insert(error);
            standings.fill(Standing::Pending);
        }
        (standings, failure)
    }

    /// Deletes what the last acknowledged manifest no longer reaches. Failures are only reported.
    pub fn clean(&mut self) -> Vec<Finding> {
        let mut report = GcReport::default();
        let contents: Result<Vec<_>, _> = self.contents.values().map(Result::as_ref).collect();
        match (contents, &self.acknowledged) {
            (Err(unreadable), _) => report.fail(unreadable),
            (Ok(contents), Some(index)) => {
                let reach = Reach::new(index, &contents);
                let is_apart = self.kind.is_apart();
                let mut areas = Vec::from([layout::MANIFESTS]);
                if self.blobs_dirty {
                    areas.push(layout::BLOBS);
                }
                let has_dead_streams = self.staged_dirty && !is_apart;
                // Blobs are staged with the checkpoints, even if the streams are not.
                let has_dead_blobs = self.blobs_dirty && index.apart;
                if has_dead_streams || has_dead_blobs {
                    areas.push(layout::STAGED);
                }
                sweep_areas(self.directory(), &areas, &reach, &mut report);
                if self.staged_dirty && is_apart {
                    let (store, path) = self.staging();
                    let streams = Directory { store, path: &path };
                    sweep_areas(streams, &[layout::STAGED], &reach, &mut report);
                }
            }
            (Ok(_), None) => {}
        }

        let must_try_again = !report.failures.is_empty();
        self.blobs_dirty = must_try_again;
        self.staged_dirty = must_try_again;
        report.failures
    }
}
