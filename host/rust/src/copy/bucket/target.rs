//! Writing to a bucket: a file with its labels, a small one with one request, and a directory's marker.

use super::labels::{self, HASH, SOURCE};
use crate::copy::copier::Copier;
use crate::copy::source::Source;
use crate::location::stores::Bucket;
use crate::s3::Labels;
use crate::store::{Fault, Metadata};
use crate::{Kind, Location, Onceward, Options, Outcome, Result, lock};
use onceward_core::stream::{PutProof, WholeFile};
use std::sync::Arc;
use twox_hash::XxHash3_128;

/// A key that a copy writes.
pub struct Target<'a> {
    copier: &'a Copier<'a>,
    bucket: Bucket,
    key: &'a str,
}

impl<'a> Target<'a> {
    /// `None` on a disk.
    pub fn at(location: &'a Location, copier: &'a Copier<'a>) -> Result<Option<Self>> {
        let Location::S3 { bucket, key } = location else { return Ok(None) };
        Ok(Some(Self { copier, bucket: copier.stores.bucket(bucket, "")?, key }))
    }

    /// A client that publishes with the source's labels.
    pub fn client_for(&self, source: &Source<'_>) -> Onceward {
        let mut labels = source.labels();
        labels
            .metadata
            .extend(source.object().map(|it| (SOURCE.into(), it.found.version().into())));
        let store = self.bucket.store.with_labels(Some(labels));
        Onceward::with_runtime(Arc::new(store), &Default::default())
    }

    /// Publishes a small source in place of `seen`, or of nothing.
    pub fn put(
        &self,
        source: &Source<'_>,
        seen: Option<Metadata>,
        options: &Options,
    ) -> Result<Outcome> {
        let mut bytes = vec![0; source.size as usize];
        source.read_at(0, &mut bytes)?;
        source.check_unchanged()?;
        let mut labels = source.labels();
        labels.metadata.insert(HASH.into(), labels::hash(XxHash3_128::oneshot(&bytes)));

        let store = self.bucket.store.with_labels(Some(labels));
        let put = || {
            let mut file = WholeFile::new(&store, self.key, options, crate::runtime::seed()?)?;
            let proof = self.proof(&mut file, options)?;
            file.put(&bytes, seen, proof)
        };
        self.bucket.once.locate(put())
    }

    /// One file probes for all, and the others wait for it.
    fn proof(&self, file: &mut WholeFile<'_>, options: &Options) -> Result<PutProof> {
        let mut known = lock(&self.bucket.proof);
        if let Some(proof) = known.filter(|proof| proof.covers(options)) {
            return Ok(proof);
        }
        if let Some(outage) = self.copier.failed_probe.get() {
            return Err(outage.clone());
        }
        let proof = file.prove().inspect_err(|error| {
            if error.kind() == Kind::Unavailable {
                self.copier.failed_probe.get_or_init(|| error.clone());
            }
        })?;
        Ok(*known.insert(proof))
    }

    /// For a directory: whether a file has its name. MinIO lists nothing below such a key.
    pub fn is_a_file(&self) -> Result<bool> {
        let name = self.key.trim_end_matches('/');
        if name.is_empty() {
            return Ok(false);
        }
        match self.bucket.store.describe(name)() {
            // A policy for what is below a prefix does not cover its own name.
            Err(error) if matches!(error.fault(), Fault::NotFound | Fault::Denied) => Ok(false),
            Err(error) => self.bucket.once.locate(Err(error.at(name))),
            // SeaweedFS answers for a directory too.
            Ok((found, labels)) => {
                Ok(found.size > 0 || !found.token().is_empty() || labels::kept(&labels).is_some())
            }
        }
    }

    /// For a directory. It makes a marker only if one `is_needed`. It brings one that is there up to
    /// date when overwriting, or if that is more open.
    pub fn mark(&self, labels: Labels, is_needed: bool) -> Result<()> {
        let overwrite = self.copier.options.overwrite;
        let directory = self.key.trim_end_matches('/');
        if directory.is_empty() {
            return Ok(());
        }
        let marker = &format!("{directory}/");
        let store = &self.bucket.store;
        let mark = || {
            let is_due = match store.describe(marker)() {
                Err(error) if error.fault() == Fault::NotFound => is_needed,
                Err(error) => return Err(error),
                Ok((found, _)) if found.size > 0 => false,
                Ok((_, had)) => {
                    match (labels::kept_by_marker(&had), labels::kept_by_marker(&labels)) {
                        (Some(had), Some(wanted)) if had.is_more_open_than(wanted) => true,
                        (had @ Some(_), wanted) => overwrite && had != wanted,
                        // SeaweedFS answers for any directory, with a marker or without.
                        (None, wanted) => is_needed && wanted.is_some(),
                    }
                }
            };
            if is_due { store.put_marker(marker, labels) } else { Ok(()) }
        };
        self.bucket.once.locate(mark().map_err(|error| error.at(marker)))
    }
}
