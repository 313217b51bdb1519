//! What follows an acknowledged manifest: its files are published, and what it no longer reaches is deleted.

use super::Owner;
use crate::checkpoint::Directory;
use crate::checkpoint::cleanup::{Reach, sweep_area};
use crate::format::{Handle, layout};
use crate::report::{Finding, GcReport};
use crate::stream::StoreRef;
use crate::stream::group::Group;
use crate::stream::holder::Holder;
use crate::{Code, Error, Kind, Result, Seed, Side, limits};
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
    /// files are tried in order, and only up to a failure.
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
        let require_no_successor = || {
            if self.has_successor()? {
                return Err(Error::new(Code::Fenced, &self.path));
            }
            Ok(())
        };
        let check = || require_no_successor().map_err(|error| self.on_state(error));
        let in_order = self.kind.publishes_in_order();
        let mut group = Group::new(self.staging().0, files, Holder::Owner(&check), in_order);

        let mut standings = alloc::vec![Standing::Pending; files.len()];
        let mut failure = None;
        let mut buffer = Vec::new();
        for (file, standing) in files.iter().zip(&mut standings) {
            buffer.resize(limits::BUFFER, 0);
            match group.commit(file, &mut seed, &mut buffer) {
                Ok(_) => *standing = Standing::Published,
                Err(error) if forgive(&error) => *standing = Standing::Forgiven,
                Err(error) => {
                    let first = failure.get_or_insert(error);
                    if in_order || matches!(first.kind(), Kind::Unavailable | Kind::Fenced) {
                        break;
                    }
                }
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
                let mut sweep =
                    |directory, area| sweep_area(directory, area, &reach, false, &mut report);
                let (store, path) = self.staging();
                sweep(self.directory(), layout::MANIFESTS);
                if self.blobs_dirty {
                    sweep(self.directory(), layout::BLOBS);
                }
                if self.staged_dirty {
                    sweep(Directory { store, path: &path }, layout::STAGED);
                }
                // Blobs are staged with the checkpoints, wherever the streams are.
                if self.blobs_dirty && index.apart {
                    sweep(self.directory(), layout::STAGED);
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
