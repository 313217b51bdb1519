//! Listings of keys and versions, through every page.

use super::failure::{Failure, right_region};
use super::objects::describe;
use super::retry::Effect;
use super::{Bucket, client};
use crate::store::{EntryKind, Fault, Metadata, Revision, StoreError, StoreResult};
use aws_sdk_s3::types::EncodingType;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    OneLevel,
    /// Every key below the directory, its own too.
    All,
}

/// Entries by their names below the directory, and the marker for the next page.
pub(crate) type Page = (Vec<(String, Metadata)>, Option<String>);

/// XML cannot hold every key, so keys are asked for URL-encoded. Not every server complies.
pub(super) fn decoded(key: Option<&str>, encoding: Option<&EncodingType>) -> String {
    let key = key.unwrap_or_default();
    match encoding {
        Some(EncodingType::Url) => {
            percent_encoding::percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy().into()
        }
        _ => key.into(),
    }
}

/// The marker for the next page. One that does not move would list for ever.
pub(super) fn next_page<T: PartialEq>(
    truncated: Option<bool>,
    before: Option<T>,
    next: Option<T>,
) -> StoreResult<Option<T>> {
    match next {
        _ if truncated != Some(true) => Ok(None),
        next if next.is_some() && next != before => Ok(next),
        _ => Err(StoreError::new(
            Fault::Failed,
            "a listing is cut short and says not where it goes on",
        )),
    }
}

fn with_slash(directory: String) -> String {
    if directory.is_empty() || directory.ends_with('/') { directory } else { directory + "/" }
}

impl Bucket {
    /// The first request, which also finds the region. A `HEAD` has no body to say what is wrong, and
    /// some servers answer a put to a missing bucket by creating it.
    pub async fn check(&self) -> StoreResult<()> {
        let list = || {
            let request = self.client().list_objects_v2().bucket(&self.name);
            request.prefix(&self.prefix).delimiter("/").max_keys(1).send()
        };
        let request = |_| async {
            let mut reply = list().await;
            if let Some(region) = reply.as_ref().err().and_then(right_region) {
                self.redirected.get_or_init(|| client::in_region(&self.given, region));
                reply = list().await;
            }
            reply?.name.map(drop).ok_or_else(|| Failure::lacking("listing"))
        };
        match self.policy.run(Effect::Read, request).await {
            // A reader may be allowed its objects and no listing.
            Err(error) if error.message().contains("AccessDenied") => Ok(()),
            Err(error) if error.fault() == Fault::NotFound => Err(StoreError::new(
                Fault::Invalid,
                &format!("the endpoint does not answer as S3 does ({error})"),
            )),
            checked => checked,
        }
    }

    pub async fn list_page(
        &self,
        directory: String,
        prefix: &str,
        depth: Depth,
        marker: Option<String>,
    ) -> StoreResult<Page> {
        let directory = with_slash(directory);
        let request = |_| async {
            let request = self
                .client()
                .list_objects_v2()
                .bucket(&self.name)
                .prefix([&directory, prefix].concat());
            let page = request
                .set_delimiter((depth == Depth::OneLevel).then(|| "/".into()))
                .encoding_type(EncodingType::Url)
                .set_continuation_token(marker.clone())
                .send()
                .await?;
            // Anything else that parses as an empty listing would hide what is stored.
            if page.name.is_some() { Ok(page) } else { Err(Failure::lacking("listing")) }
        };
        let page = self.policy.run(Effect::Read, request).await?;
        let own = |key: Option<&str>| {
            Some(decoded(key, page.encoding_type()).strip_prefix(&directory)?.to_owned())
        };
        let objects = page.contents().iter().filter_map(|object| {
            Some((
                own(object.key()).filter(|own| !own.is_empty() || depth == Depth::All)?,
                describe(object.size(), object.e_tag(), object.last_modified()),
            ))
        });
        let directories = page.common_prefixes().iter().filter_map(|common| {
            Some((
                own(common.prefix())?.strip_suffix('/')?.to_owned(),
                Metadata::new(EntryKind::Directory, 0),
            ))
        });
        let entries = objects.chain(directories).collect();
        Ok((entries, next_page(page.is_truncated, marker, page.next_continuation_token.clone())?))
    }

    /// `None` if they fill more than so many pages.
    pub async fn revisions(
        &self,
        directory: String,
        prefix: &str,
        pages: usize,
    ) -> StoreResult<Option<Vec<Revision>>> {
        let (directory, mut revisions, mut marker) =
            (with_slash(directory), Vec::new(), None::<(String, Option<String>)>);
        for _ in 0..pages {
            let request = |_| async {
                let (key, version) = marker.clone().unzip();
                let request = self
                    .client()
                    .list_object_versions()
                    .bucket(&self.name)
                    .prefix([&directory, prefix].concat());
                let request = request.delimiter("/").encoding_type(EncodingType::Url);
                Ok(request
                    .set_key_marker(key)
                    .set_version_id_marker(version.flatten())
                    .send()
                    .await?)
            };
            let page = match self.policy.run(Effect::Read, request).await {
                Err(error) if error.fault() == Fault::Unsupported => return Ok(Some(revisions)),
                page => page?,
            };
            let older = page.versions().iter().filter(|version| version.is_latest() != Some(true));
            revisions.extend(older.filter_map(|version| {
                let name = decoded(version.key(), page.encoding_type())
                    .strip_prefix(&directory)?
                    .to_owned();
                Some(Revision {
                    name,
                    id: version.version_id()?.into(),
                    size: version.size()?.unsigned_abs(),
                })
            }));
            let key = page.next_key_marker().map(|key| decoded(Some(key), page.encoding_type()));
            marker = next_page(
                page.is_truncated,
                marker,
                key.map(|key| (key, page.next_version_id_marker.clone())),
            )?;
            if marker.is_none() {
                return Ok(Some(revisions));
            }
        }
        Ok(None)
    }
}
