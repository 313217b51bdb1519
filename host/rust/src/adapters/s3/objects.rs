//! Requests on whole objects: put, get, head and delete.

use super::Bucket;
use super::failure::{Failure, is_unmet, root_cause};
use super::labels::{Labels, with_attributes};
use super::pace::{PacedBody, Progress};
use super::retry::Effect;
use crate::store::{Condition, EntryKind, Fault, Metadata, StoreError, StoreResult};
use aws_sdk_s3::operation::get_object::{GetObjectOutput, builders::GetObjectFluentBuilder};
use aws_sdk_s3::primitives::{DateTime, DateTimeFormat};
use aws_sdk_s3::types::{
    ChecksumMode, Delete, ObjectIdentifier, ServerSideEncryption, StorageClass,
};
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use bytes::Bytes;
use std::sync::Mutex;

const TOKEN: &str = "onceward-token";
/// The answer to a `HEAD` has no body to give the reason.
const BARE_REFUSAL: &str = "HTTP 400, as for a session token that is expired or wrong";

/// Servers differ in where they quote a tag, so the core sees none quoted.
pub(super) fn unquoted(tag: &str) -> &str {
    tag.trim_matches('"')
}

pub(super) fn quoted(tag: &str) -> String {
    format!("\"{tag}\"")
}

pub(super) fn milliseconds(time: Option<&DateTime>) -> Option<u64> {
    time?.to_millis().ok()?.try_into().ok()
}

pub(super) fn describe(
    size: Option<i64>,
    tag: Option<&str>,
    modified: Option<&DateTime>,
) -> Metadata {
    let size = size.unwrap_or_default().unsigned_abs();
    let mut found =
        Metadata::new(EntryKind::Object, size).with_version(unquoted(tag.unwrap_or_default()));
    found.modified = milliseconds(modified);
    found
}

/// What keeps a write from doing harm: its condition, as headers.
#[derive(Clone, Default)]
pub(super) struct Guard {
    pub if_none_match: Option<String>,
    pub if_match: Option<String>,
    /// Whether a put whose reply is lost is left at that.
    pub is_sent_once: bool,
}

impl Guard {
    /// S3 refuses both conditions with the same status.
    pub fn explain(&self, error: StoreError) -> StoreError {
        let taken = self.if_none_match.is_some() && is_unmet(&error);
        if taken { StoreError::new(Fault::Exists, error.message()) } else { error }
    }
}

/// What an object is created with.
#[derive(Clone)]
pub(super) struct Attributes {
    pub labels: Labels,
    pub kms_key: Option<String>,
    pub storage_class: Option<StorageClass>,
    pub encryption: Option<ServerSideEncryption>,
}

/// Which bytes of a key a read must see.
#[derive(Clone)]
pub(super) enum Pin {
    Current,
    Revision(String),
    Version(String),
}

async fn get_version(
    request: GetObjectFluentBuilder,
    version: &str,
) -> Result<GetObjectOutput, Failure> {
    let refusal =
        match request.clone().if_match(quoted(version)).send().await.map_err(Failure::from) {
            Err(Failure::Final(error)) if is_unmet(&error) => error,
            reply => return reply,
        };
    // Ceph may refuse a condition that holds, and the reply tells as much.
    let reply = request.send().await?;
    let is_same = reply.e_tag().map(unquoted) == Some(version);
    if is_same { Ok(reply) } else { Err(Failure::Final(refusal)) }
}

impl Bucket {
    /// A single writer sends no condition, since the store may reject one.
    pub fn guard(&self, condition: Option<Condition<'_>>) -> Guard {
        match condition.filter(|_| !self.options.single_writer) {
            None => Guard::default(),
            Some(Condition::Absent) => {
                Guard { if_none_match: Some("*".into()), ..Guard::default() }
            }
            Some(Condition::Version(tag)) => {
                let is_bare = self.wants_bare_tags.get() == Some(&true);
                let tag = if is_bare { tag.into() } else { quoted(tag) };
                Guard { if_match: Some(tag), ..Guard::default() }
            }
        }
    }

    pub fn attributes(
        &self,
        name: &str,
        token: Option<&str>,
        given: Option<&Labels>,
    ) -> Attributes {
        // A sink reads its state again, which it could not from an archive.
        let of_output =
            token.filter(|_| !name.split('/').any(|part| part.starts_with(".onceward-")));
        let options = &self.options;
        let implied = options.kms_key.as_ref().map(|_| "aws:kms");
        let mut labels = token.and(given).cloned().unwrap_or_default();
        labels.metadata.extend(token.map(|token| (TOKEN.into(), token.into())));
        labels.content_type = of_output.and(options.content_type.clone()).or(labels.content_type);
        Attributes {
            labels,
            kms_key: options.kms_key.clone(),
            storage_class: of_output.and(options.storage_class.as_deref()).map(Into::into),
            encryption: options.encryption.as_deref().or(implied).map(Into::into),
        }
    }

    pub fn checksum(&self, crc32: u32) -> Option<String> {
        self.checksums.then(|| BASE64.encode(crc32.to_be_bytes()))
    }

    pub async fn put(
        &self,
        key: &str,
        bytes: Bytes,
        crc32: u32,
        attributes: Attributes,
        guard: Guard,
    ) -> StoreResult<()> {
        let put = self.put_as_guarded(key, &bytes, crc32, &attributes, &guard).await;
        let Some(tag) = guard.if_match.filter(|_| self.wants_bare_tags.get().is_none()) else {
            return put;
        };

        // Ceph may refuse a tag in quotes. The first such write is the core's probe, which goes on
        // to prove that the other spelling is honoured.
        let bare = unquoted(&tag);
        let is_misread =
            put.as_ref().is_err_and(is_unmet) && self.require_version(key, bare).await.is_ok();
        if is_misread {
            let guard = Guard { if_match: Some(bare.into()), ..Guard::default() };
            self.put_as_guarded(key, &bytes, crc32, &attributes, &guard).await?;
        } else {
            put?;
        }
        self.wants_bare_tags.get_or_init(|| is_misread);
        Ok(())
    }

    pub async fn require_version(&self, key: &str, version: &str) -> StoreResult<()> {
        if self.head(key).await?.0.version() == version {
            Ok(())
        } else {
            Err(Fault::Changed.into())
        }
    }

    async fn put_as_guarded(
        &self,
        key: &str,
        bytes: &Bytes,
        crc32: u32,
        attributes: &Attributes,
        guard: &Guard,
    ) -> StoreResult<()> {
        let effect = if guard.is_sent_once { Effect::Once } else { Effect::Write };
        let put = self.policy.run(effect, async |progress: Progress| {
            let request = self.client().put_object().bucket(&self.name).key(key);
            let request = with_attributes!(request, attributes)
                .content_length(bytes.len() as i64)
                .body(PacedBody::stream(bytes, &self.throttle, &progress))
                .set_checksum_crc32(self.checksum(crc32))
                .set_if_none_match(guard.if_none_match.clone())
                .set_if_match(guard.if_match.clone());
            let reply = request.customize().interceptor(progress.connection).send().await?;
            reply.e_tag.map(drop).ok_or_else(|| Failure::lacking("ETag"))
        });
        put.await.map_err(|error| guard.explain(error))
    }

    pub async fn head(&self, key: &str) -> StoreResult<(Metadata, Labels)> {
        let ask = |checksum: bool| {
            self.policy.run(Effect::Read, move |_| async move {
                let mode = checksum.then_some(ChecksumMode::Enabled);
                Ok(self
                    .client()
                    .head_object()
                    .bucket(&self.name)
                    .key(key)
                    .set_checksum_mode(mode)
                    .send()
                    .await?)
            })
        };
        let head = match ask(self.checksums).await {
            // The checksum of an encrypted object takes a permission of its own.
            Err(error) if error.fault() == Fault::Denied && self.checksums => ask(false).await,
            head => head,
        };
        let head = head.map_err(|error| match error.message() {
            "HTTP 400" => StoreError::new(Fault::Denied, BARE_REFUSAL),
            _ => error,
        })?;
        let mut metadata = head.metadata.clone().unwrap_or_default();
        let token = &metadata.remove(TOKEN).unwrap_or_default();
        let mut found =
            describe(head.content_length(), head.e_tag(), head.last_modified()).with_token(token);
        // A checksum of the parts' checksums ends in "-<parts>", and does not decode.
        let whole = head.checksum_type().is_none_or(|kind| kind.as_str() == "FULL_OBJECT");
        let decoded =
            head.checksum_crc32().filter(|_| whole).and_then(|crc| BASE64.decode(crc).ok());
        found.crc32 = decoded.and_then(|crc| crc.try_into().ok()).map(u32::from_be_bytes);
        let labels = Labels {
            metadata,
            content_type: head.content_type,
            content_encoding: head.content_encoding,
            content_language: head.content_language,
            content_disposition: head.content_disposition,
            cache_control: head.cache_control,
            expires: (head.expires_string)
                .and_then(|date| DateTime::from_str(&date, DateTimeFormat::HttpDate).ok()),
        };
        Ok((found, labels))
    }

    /// A body that breaks off is resumed where it broke, from the same version.
    pub async fn get(
        &self,
        key: &str,
        pin: Pin,
        offset: u64,
        length: usize,
    ) -> StoreResult<Vec<u8>> {
        let state = Mutex::new((Vec::with_capacity(length), pin));
        let received = || crate::lock(&state).0.len();
        let fetch = async |progress| {
            let (from, pin) = (offset + received() as u64, crate::lock(&state).1.clone());
            let last = offset + length as u64 - 1;
            let request = self.client().get_object().bucket(&self.name).key(key);
            let request = request.range(format!("bytes={from}-{last}"));
            let reply = match &pin {
                Pin::Current => request.send().await.map_err(Failure::from),
                Pin::Revision(id) => request.version_id(id).send().await.map_err(Failure::from),
                Pin::Version(tag) => get_version(request, tag).await,
            };
            let mut reply = match reply {
                Err(Failure::PastEnd) => return Ok(true),
                reply => reply?,
            };
            if from > 0 && reply.content_range().is_none() && reply.content_length() != Some(0) {
                return Err(Failure::lacking("Content-Range"));
            }
            if let (Pin::Current, Some(tag)) = (pin, reply.e_tag()) {
                crate::lock(&state).1 = Pin::Version(unquoted(tag).into());
            }
            while let Some(block) = reply.body.next().await {
                let block = match block {
                    // Progress was made, so this starts a new run of tries.
                    Err(error) if offset + received() as u64 > from => {
                        tracing::warn!("a download broke off, and goes on: {}", root_cause(&error));
                        return Ok(false);
                    }
                    block => block.map_err(|error| Failure::Broken(root_cause(&error)))?,
                };
                let wanted = block.len().min(length - received());
                crate::lock(&state).0.extend_from_slice(&block[..wanted]);
                if wanted < block.len() {
                    break;
                }
                if let Some(wait) = self.throttle.admit(block.len(), &progress) {
                    wait.await;
                }
            }
            Ok(true)
        };
        while received() < length && !self.policy.run(Effect::Read, &fetch).await? {}
        Ok(std::mem::take(&mut crate::lock(&state).0))
    }

    pub async fn delete(&self, key: &str) -> StoreResult<()> {
        let request = |_| async {
            Ok(self.client().delete_object().bucket(&self.name).key(key).send().await?)
        };
        match self.policy.run(Effect::Write, request).await {
            Err(error) if error.fault() != Fault::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    /// Keys that the batch did not delete are tried one by one, which also gives each its own error.
    pub async fn delete_many(&self, keys: Vec<String>) -> Vec<StoreResult<()>> {
        let fits_xml = |key: &String| !key.contains(char::is_control);
        let batch = if keys.len() > 1 && keys.iter().all(fits_xml) {
            Some(self.delete_batch(&keys).await)
        } else {
            None
        };
        let mut results = Vec::new();
        for key in &keys {
            results.push(match &batch {
                Some(Ok(failed)) if !failed.contains(key) => Ok(()),
                Some(Err(error))
                    if error.fault() == Fault::Transient
                        || error.fault() == Fault::OutcomeUnknown =>
                {
                    Err(error.clone())
                }
                _ => self.delete(key).await,
            });
        }
        results
    }

    async fn delete_batch(&self, keys: &[String]) -> StoreResult<Vec<String>> {
        let objects = keys
            .iter()
            .filter_map(|key| ObjectIdentifier::builder().key(key).build().ok())
            .collect();
        let batch = Delete::builder().set_objects(Some(objects)).quiet(true).build().ok();
        let request = |_| async {
            Ok(self
                .client()
                .delete_objects()
                .bucket(&self.name)
                .set_delete(batch.clone())
                .send()
                .await?)
        };
        let failed = self.policy.run(Effect::Write, request).await?.errors.unwrap_or_default();
        Ok(failed.into_iter().filter_map(|error| error.key).collect())
    }
}
