//! Requests on multipart uploads.

use super::Bucket;
use super::failure::{Failure, is_unmet};
use super::labels::with_attributes;
use super::listing::{decoded, next_page};
use super::objects::{Attributes, Guard, milliseconds, quoted, unquoted};
use super::pace::{PacedBody, Progress};
use super::retry::Effect;
use crate::store::{Fault, OpenUpload, Part, Source, StoreResult};
use aws_sdk_s3::types::{CompletedMultipartUpload, CompletedPart, EncodingType};
use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');

fn tag(reply: Option<&str>) -> Result<String, Failure> {
    reply.map(|tag| unquoted(tag).into()).ok_or_else(|| Failure::lacking("ETag"))
}

impl Bucket {
    pub async fn begin(&self, key: &str, attributes: Attributes) -> StoreResult<String> {
        let request = |_| async {
            let request = self.client().create_multipart_upload().bucket(&self.name).key(key);
            let request = with_attributes!(request, attributes);
            request.send().await?.upload_id.ok_or_else(|| Failure::lacking("upload id"))
        };
        self.policy.run(Effect::Write, request).await
    }

    pub async fn send_part(
        &self,
        key: &str,
        id: &str,
        number: u32,
        bytes: Bytes,
        crc32: u32,
    ) -> StoreResult<String> {
        let request = async |progress: Progress| {
            let request = (self
                .client()
                .upload_part()
                .bucket(&self.name)
                .key(key)
                .upload_id(id)
                .part_number(number as i32))
            .content_length(bytes.len() as i64)
            .body(PacedBody::stream(&bytes, &self.throttle, &progress))
            .set_checksum_crc32(self.checksum(crc32));
            tag(request.customize().interceptor(progress.connection).send().await?.e_tag())
        };
        self.policy.run(Effect::Write, request).await
    }

    /// The source's name is its whole key.
    pub async fn copy_part(
        &self,
        key: &str,
        id: &str,
        number: u32,
        source: &Source,
    ) -> StoreResult<String> {
        let mut from = format!("{}/{}", self.name, utf8_percent_encode(&source.name, IN_PATH));
        if let Some(revision) = &source.revision {
            from = format!("{from}?versionId={}", utf8_percent_encode(revision, IN_PATH));
        }
        // AWS takes a range only of a source above 5 MB, and a smaller one is always copied whole.
        let ranged = source.offset > 0 || source.length >= super::options::MIN_PART.into();
        let range = ranged.then(|| {
            format!("bytes={}-{}", source.offset, (source.offset + source.length).saturating_sub(1))
        });
        let copy = async |pin: Option<String>| {
            let request = |_| async {
                let request = (self.client().upload_part_copy().bucket(&self.name).key(key))
                    .upload_id(id)
                    .part_number(number as i32)
                    .copy_source(&from)
                    .set_copy_source_range(range.clone())
                    .set_copy_source_if_match(pin.clone());
                tag(request.send().await?.copy_part_result().and_then(|result| result.e_tag()))
            };
            self.policy.run(Effect::SlowWrite, request).await
        };
        let Some(version) = &source.version else {
            return copy(None).await;
        };
        match copy(Some(quoted(version))).await {
            Err(error) if error.fault() == Fault::Unsupported || is_unmet(&error) => {}
            copied => return copied,
        }

        // R2 has no such condition, and Ceph may refuse one that holds. So we look ourselves.
        let key = &source.name;
        self.require_version(key, version).await?;
        let copied = copy(None).await?;
        self.require_version(key, version).await?;
        Ok(copied)
    }

    pub async fn complete(
        &self,
        key: &str,
        id: &str,
        tags: &[String],
        guard: Guard,
    ) -> StoreResult<()> {
        let part = |(number, tag): (i32, &String)| {
            CompletedPart::builder().part_number(number).e_tag(quoted(tag)).build()
        };
        let parts = CompletedMultipartUpload::builder()
            .set_parts(Some((1..).zip(tags).map(part).collect()))
            .build();
        let request = |_| async {
            let request = (self
                .client()
                .complete_multipart_upload()
                .bucket(&self.name)
                .key(key)
                .upload_id(id))
            .multipart_upload(parts.clone())
            .set_if_none_match(guard.if_none_match.clone())
            .set_if_match(guard.if_match.clone());
            tag(request.send().await?.e_tag()).map(drop)
        };
        self.policy.run(Effect::SlowWrite, request).await.map_err(|error| guard.explain(error))
    }

    pub async fn abort(&self, key: &str, id: &str) -> StoreResult<()> {
        let request = |_| async {
            Ok(self
                .client()
                .abort_multipart_upload()
                .bucket(&self.name)
                .key(key)
                .upload_id(id)
                .send()
                .await?)
        };
        match self.policy.run(Effect::Write, request).await {
            Err(error) if error.fault() != Fault::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    pub async fn parts(&self, key: &str, id: &str) -> StoreResult<Vec<Part>> {
        let (mut parts, mut marker) = (Vec::new(), None);
        loop {
            let request = |_| async {
                let request = self.client().list_parts().bucket(&self.name).key(key).upload_id(id);
                Ok(request.set_part_number_marker(marker.clone()).send().await?)
            };
            let page = self.policy.run(Effect::Read, request).await?;
            let listed =
                page.parts().iter().filter_map(|part| part.part_number().zip(part.e_tag()));
            parts.extend(listed.map(|(number, tag)| Part {
                number: number.unsigned_abs(),
                tag: unquoted(tag).into(),
            }));
            marker = next_page(page.is_truncated, marker, page.next_part_number_marker)?;
            if marker.is_none() {
                return Ok(parts);
            }
        }
    }

    pub async fn uploads(&self, key: &str) -> StoreResult<Vec<OpenUpload>> {
        let (mut uploads, mut marker) = (Vec::new(), None::<String>);
        loop {
            let request = |_| async {
                let request = self
                    .client()
                    .list_multipart_uploads()
                    .bucket(&self.name)
                    .prefix(key)
                    .encoding_type(EncodingType::Url);
                let after = marker.as_ref().map(|_| key.to_owned());
                Ok(request
                    .set_key_marker(after)
                    .set_upload_id_marker(marker.clone())
                    .send()
                    .await?)
            };
            let page = self.policy.run(Effect::Read, request).await?;
            let is_key = |listed: Option<&str>| {
                listed == Some(key) || decoded(listed, page.encoding_type()) == key
            };
            let ours = page.uploads().iter().filter(|upload| is_key(upload.key()));
            uploads.extend(ours.filter_map(|upload| {
                Some(OpenUpload {
                    id: upload.upload_id()?.into(),
                    began: milliseconds(upload.initiated()),
                })
            }));
            // The exact key sorts before all that only start with it.
            let more = page
                .is_truncated
                .filter(|_| page.uploads().iter().all(|upload| is_key(upload.key())));
            marker = next_page(more, marker, page.next_upload_id_marker.clone())?;
            if marker.is_none() {
                return Ok(uploads);
            }
        }
    }
}
