//! Walking the keys below a prefix, from one flat listing. The keys of a directory follow one another.

use super::Walk;
use super::directory::{Directory, Origin};
use crate::copy::bucket::labels;
use crate::copy::copier::Pair;
use crate::s3::{Labels, S3Store};
use crate::store::{Fault, Metadata, Pending};
use crate::{Code, Location, Result};
use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

/// So many markers are read ahead of the walk.
const AHEAD: usize = 32;

/// A directory that the walk is in.
struct Frame<'a> {
    /// From the top: empty, or ending in a slash.
    name: String,
    /// `None` if all in it is left out.
    to: Option<Arc<Directory<'a>>>,
}

struct Prefix<'a, 'b> {
    store: Arc<S3Store>,
    bucket: &'b str,
    /// Empty, or ending in a slash.
    key: String,
    destination: &'b Location,
    frames: Vec<Frame<'a>>,
    /// Whether a copy has made it, so that a directory with no marker had the usual mode.
    is_backup: bool,
}

fn is_marker(name: &str) -> bool {
    name.is_empty() || name.ends_with('/')
}

impl Prefix<'_, '_> {
    fn location(&self, name: &str) -> Location {
        Location::S3 { bucket: self.bucket.into(), key: [&self.key, name].concat() }
    }

    fn start_labels(&self, name: &str) -> Pending<(Metadata, Labels)> {
        self.store.describe(&[&self.key, name].concat())
    }

    /// `None` for a key that is gone, or that no request can name.
    fn labels(&self, name: &str, wait: Pending<(Metadata, Labels)>) -> Result<Option<Labels>> {
        match wait() {
            Err(error) if matches!(error.fault(), Fault::NotFound | Fault::Invalid) => Ok(None),
            Err(error) => Err(error.at(&self.location(name).to_string())),
            Ok((_, labels)) => Ok(Some(labels)),
        }
    }
}

impl<'a> Walk<'a, '_, '_> {
    pub(super) fn copy_from_bucket(
        &self,
        bucket: &str,
        key: &str,
        destination: &Location,
    ) -> Result<()> {
        let mut prefix = Prefix {
            store: self.copier.stores.bucket(bucket, "")?.store,
            bucket,
            key: if is_marker(key) { key.into() } else { format!("{key}/") },
            destination,
            frames: Vec::new(),
            is_backup: false,
        };
        let top = Location::S3 { bucket: bucket.into(), key: key.into() };
        let mut next = Some(prefix.store.page_of_tree(key, None));
        let mut is_empty = true;
        while let Some(wait) = next.take()
            && !self.copier.is_stopped()
        {
            let (entries, marker) = wait().map_err(|error| error.at(&top.to_string()))?;
            next = marker.map(|marker| prefix.store.page_of_tree(key, Some(marker)));
            let mut names = entries.iter().map(|(name, _)| name);
            if is_empty
                && let Some(first) = names.find(|name| !name.contains(crate::STAGING_DIRECTORY))
            {
                let labels = prefix.labels(first, prefix.start_labels(first)).unwrap_or_default();
                prefix.is_backup = labels
                    .is_some_and(|it| labels::kept(&it).or(labels::kept_by_marker(&it)).is_some());
            }
            is_empty &= entries.is_empty();
            self.copy_page(&mut prefix, &entries);
        }
        if is_empty && !self.copier.is_stopped() {
            Err(top.error(Code::NotFound, ""))
        } else {
            Ok(())
        }
    }

    fn copy_page(&self, prefix: &mut Prefix<'a, '_>, entries: &[(String, Metadata)]) {
        let mut markers = entries.iter().map(|(name, _)| name).filter(|name| is_marker(name));
        let mut ahead = VecDeque::new();
        for (name, found) in entries {
            if self.copier.is_stopped() {
                return;
            }
            let more = markers.by_ref().take(AHEAD - ahead.len());
            ahead.extend(more.map(|marker| prefix.start_labels(marker)));
            let marker = ahead.pop_front_if(|_| is_marker(name));
            if let Err(error) = self.copy_key(prefix, name, found.size, marker) {
                self.copier.fail(error);
            }
        }
    }

    fn copy_key(
        &self,
        prefix: &mut Prefix<'a, '_>,
        name: &str,
        size: u64,
        mut marker: Option<Pending<(Metadata, Labels)>>,
    ) -> Result<()> {
        let (directory, own) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
        while prefix.frames.pop_if(|frame| !directory.starts_with(&frame.name)).is_some() {}
        while prefix.frames.last().is_none_or(|frame| frame.name != directory) {
            let known = prefix.frames.last().map(|frame| frame.name.len());
            let end = known.and_then(|at| Some(at + directory[at..].find('/')? + 1));
            let below = &directory[..end.unwrap_or(0)];
            let entered = self.enter_prefix(prefix, below, marker.take_if(|_| below == name));
            prefix
                .frames
                .push(Frame { name: below.into(), to: entered.clone().unwrap_or_default() });
            entered?;
        }

        let from = prefix.location(name);
        let Some(directory) = prefix.frames.last().and_then(|frame| frame.to.clone()) else {
            return Ok(());
        };
        if own.is_empty() && size > 0 {
            return Err(from.error(Code::BadName, "it holds bytes, and its name is a directory's"));
        }
        if !own.is_empty() && !self.leaves_out(&from, Path::new(name), false) {
            let to = directory
                .location
                .join(own.as_ref())
                .map_err(|error| error.with_object(&from.to_string()))?;
            self.copy_file(
                Pair { from, to, is_in_tree: true, is_link: false },
                size,
                Some(directory),
            );
        }
        Ok(())
    }

    /// Makes the directory `name`, which lies right in the last frame. `None` if it is left out.
    fn enter_prefix(
        &self,
        prefix: &Prefix<'a, '_>,
        name: &str,
        marker: Option<Pending<(Metadata, Labels)>>,
    ) -> Result<Option<Arc<Directory<'a>>>> {
        let from = prefix.location(name);
        let (to, parent) = match prefix.frames.last() {
            None => (prefix.destination.clone(), None),
            Some(Frame { to: None, .. }) => return Ok(None),
            Some(Frame { name: above, to: Some(parent) }) => {
                let own = &name[above.len()..name.len() - 1];
                let to = parent
                    .location
                    .join(own.as_ref())
                    .map_err(|error| error.with_object(&from.to_string()))?;
                if self.leaves_out(&from, Path::new(&name[..name.len() - 1]), true) {
                    return Ok(None);
                }
                (to, Some(parent.clone()))
            }
        };
        let marker = marker.map(|wait| prefix.labels(name, wait)).transpose()?.flatten();
        let has_marker = marker.is_some();
        let origin = Origin::Bucket { location: from, marker, is_backup: prefix.is_backup };
        let directory = self.make_directory(origin, to, parent)?;
        if has_marker {
            self.leave(directory.clone(), false);
        }
        Ok(Some(directory))
    }
}
