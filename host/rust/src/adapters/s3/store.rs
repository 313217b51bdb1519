//! The store traits, as blocking calls over the requests.

use super::listing::{Depth, Page};
use super::objects::{Attributes, Pin};
use super::{Labels, S3Store};
use crate::store::{
    Condition, Exclusion, History, Metadata, Multipart, OpenUpload, Overlap, Part, PartLimits,
    Payload, Pending, Revision, Source, Store, StoreResult, Upload, Visit,
};
use bytes::Bytes;
use std::sync::atomic::Ordering::Relaxed;

impl S3Store {
    /// Reads as [`Store::read`] does, but fails with [`Changed`](crate::store::Fault::Changed) unless the object still has
    /// this [version](Metadata::version). Reads pinned to one version fit together.
    pub(crate) fn read_version(
        &self,
        name: &str,
        version: &str,
        offset: u64,
        buffer: &mut [u8],
    ) -> StoreResult<usize> {
        self.read_pinned(name, Pin::Version(version.into()), offset, buffer)
    }

    /// Starts a [`Store::stat`] that gives the object's labels too.
    pub(crate) fn describe(&self, name: &str) -> Pending<(Metadata, Labels)> {
        self.start_read(name, async |bucket, key| bucket.head(&key).await)
    }

    /// Those that a file gets if it is `given` these. The store's own content type comes first.
    #[cfg(feature = "copy")]
    pub(crate) fn labels_for(&self, given: Labels) -> Labels {
        let content_type = self.bucket.options.content_type.clone().or(given.content_type);
        Labels { content_type, ..given }
    }

    /// Stores the empty object whose key is a directory's name and a slash.
    #[cfg(feature = "copy")]
    pub(crate) fn put_marker(&self, marker: &str, labels: Labels) -> StoreResult<()> {
        let attributes = Attributes { labels, ..self.attributes(marker, None) };
        self.start(marker, async move |bucket, key| {
            bucket.put(&key, Bytes::new(), 0, attributes, bucket.guard(None)).await
        })()
    }

    /// Starts to list one page of all keys below a directory, however deep.
    #[cfg(feature = "copy")]
    pub(crate) fn page_of_tree(&self, directory: &str, marker: Option<String>) -> Pending<Page> {
        self.page(directory, "", Depth::All, marker)
    }

    fn page(
        &self,
        directory: &str,
        prefix: &str,
        depth: Depth,
        marker: Option<String>,
    ) -> Pending<Page> {
        let prefix = prefix.to_owned();
        self.start_read(directory, move |bucket, key| {
            let prefix = prefix.clone();
            let marker = marker.clone();
            async move { bucket.list_page(key, &prefix, depth, marker).await }
        })
    }

    pub(super) fn attributes(&self, name: &str, token: Option<&str>) -> Attributes {
        self.bucket.attributes(name, token, self.labels.as_deref())
    }

    fn read_pinned(
        &self,
        name: &str,
        pin: Pin,
        offset: u64,
        buffer: &mut [u8],
    ) -> StoreResult<usize> {
        let length = buffer.len();
        let bytes = self
            .start(name, async move |bucket, key| bucket.get(&key, pin, offset, length).await)(
        )?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        Ok(bytes.len())
    }
}

impl Store for S3Store {
    fn put(&self, name: &str, bytes: &[u8]) -> StoreResult<()> {
        let bytes = Bytes::copy_from_slice(bytes);
        self.start(name, async |bucket, key| bucket.create(&key, bytes).await)()
    }

    fn read(&self, name: &str, offset: u64, buffer: &mut [u8]) -> StoreResult<usize> {
        self.read_pinned(name, Pin::Current, offset, buffer)
    }

    fn stat(&self, name: &str) -> StoreResult<Metadata> {
        Ok(self.describe(name)()?.0)
    }

    fn list(&self, directory: &str, prefix: &str, visit: &mut Visit<'_>) -> StoreResult<()> {
        let mut marker = None;
        loop {
            let (entries, next) = self.page(directory, prefix, Depth::OneLevel, marker)()?;
            entries.iter().for_each(|(own, found)| visit(own, found));
            marker = next;
            if marker.is_none() {
                return Ok(());
            }
        }
    }

    fn delete(&self, name: &str) -> StoreResult<()> {
        self.start(name, async |bucket, key| bucket.delete(&key).await)()
    }

    fn as_multipart(&self) -> Option<&dyn Multipart> {
        Some(self)
    }

    fn as_history(&self) -> Option<&dyn History> {
        Some(self)
    }

    fn location(&self) -> &str {
        &self.location
    }
}

impl Multipart for S3Store {
    fn limits(&self) -> PartLimits {
        self.bucket.options.limits
    }

    fn exclusion(&self) -> Exclusion {
        match (self.bucket.options.single_writer, self.proven.load(Relaxed)) {
            (true, _) => Exclusion::SingleWriter,
            (false, true) => Exclusion::Proven,
            (false, false) => Exclusion::Unproven,
        }
    }

    fn remember_proven(&self) {
        self.proven.store(true, Relaxed);
    }

    fn as_overlap(&self) -> Option<&dyn Overlap> {
        (self.bucket.at_once > 1).then_some(self)
    }

    fn send(
        &self,
        name: &str,
        payload: Payload<'_>,
        token: Option<&str>,
        condition: Option<Condition<'_>>,
    ) -> Pending<()> {
        let (bytes, crc32) = (Bytes::copy_from_slice(payload.bytes), payload.crc32);
        let attributes = self.attributes(name, token);
        let mut guard = self.bucket.guard(condition);
        // A put that names the version which it replaces cannot land twice.
        guard.is_sent_once = self.publishes_once && token.is_some() && guard.if_match.is_none();
        self.start(name, async move |bucket, key| {
            bucket.put(&key, bytes, crc32, attributes, guard).await
        })
    }

    fn begin(&self, name: &str, token: Option<&str>) -> StoreResult<String> {
        let attributes = self.attributes(name, token);
        self.start(name, async |bucket, key| bucket.begin(&key, attributes).await)()
    }

    fn send_part(&self, upload: &Upload, number: u32, payload: Payload<'_>) -> Pending<String> {
        let (id, bytes, crc32) =
            (upload.id.clone(), Bytes::copy_from_slice(payload.bytes), payload.crc32);
        self.start(&upload.name, async move |bucket, key| {
            bucket.send_part(&key, &id, number, bytes, crc32).await
        })
    }

    fn copy_part(&self, upload: &Upload, number: u32, source: &Source) -> Pending<String> {
        let id = upload.id.clone();
        let source = Source { name: self.key(&source.name), ..source.clone() };
        self.start(&upload.name, async move |bucket, key| {
            bucket.copy_part(&key, &id, number, &source).await
        })
    }

    fn complete(
        &self,
        upload: &Upload,
        tags: &[String],
        condition: Option<Condition<'_>>,
    ) -> StoreResult<()> {
        let (id, tags, guard) = (upload.id.clone(), tags.to_vec(), self.bucket.guard(condition));
        self.start(&upload.name, async move |bucket, key| {
            bucket.complete(&key, &id, &tags, guard).await
        })()
    }

    fn abort(&self, upload: &Upload) -> StoreResult<()> {
        let id = upload.id.clone();
        self.start(&upload.name, async move |bucket, key| bucket.abort(&key, &id).await)()
    }

    fn parts(&self, upload: &Upload) -> StoreResult<Vec<Part>> {
        let id = upload.id.clone();
        self.start(&upload.name, async move |bucket, key| bucket.parts(&key, &id).await)()
    }

    fn uploads(&self, name: &str) -> StoreResult<Vec<OpenUpload>> {
        self.start(name, async |bucket, key| bucket.uploads(&key).await)()
    }

    fn delete_many(&self, names: &[String]) -> Vec<StoreResult<()>> {
        let keys = names.iter().map(|name| self.key(name)).collect();
        let deleted = self.start("", async |bucket, _| Ok(bucket.delete_many(keys).await))();
        deleted.unwrap_or_else(|error| vec![Err(error); names.len()])
    }
}

impl History for S3Store {
    fn revisions(&self, directory: &str, prefix: &str) -> StoreResult<Vec<Revision>> {
        let prefix = prefix.to_owned();
        let wait = self.start(directory, async move |bucket, key| {
            bucket.revisions(key, &prefix, usize::MAX).await
        });
        wait().map(Option::unwrap_or_default)
    }

    fn read_revision(
        &self,
        name: &str,
        revision: &str,
        offset: u64,
        buffer: &mut [u8],
    ) -> StoreResult<usize> {
        self.read_pinned(name, Pin::Revision(revision.into()), offset, buffer)
    }
}
