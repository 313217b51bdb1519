//! The calls that the core starts without waiting for them.

use super::listing::Depth;
use super::objects::Pin;
use super::{Bucket, S3Store};
use crate::store::{Answer, Call, Condition, Fault, Overlap, Pending, StoreResult};
use bytes::Bytes;

impl Overlap for S3Store {
    fn at_once(&self) -> u32 {
        self.bucket.at_once
    }

    fn start(&self, call: Call<'_>) -> Pending<Answer> {
        match call {
            Call::Put { name, bytes } => {
                let bytes = Bytes::copy_from_slice(bytes);
                self.start(name, async |bucket, key| {
                    bucket.in_turn(bucket.create(&key, bytes)).await.map(|()| Answer::Done)
                })
            }
            Call::Read { name, offset, length } => {
                self.start_read(name, move |bucket, key| async move {
                    let mut bytes = bucket
                        .in_turn(bucket.get(&key, Pin::Current, offset, length as usize))
                        .await?;
                    bytes.shrink_to_fit();
                    Ok(Answer::Bytes(bytes))
                })
            }
            Call::Stat { name } => self.start_read(name, async |bucket, key| {
                Ok(Answer::Metadata(bucket.in_turn(bucket.head(&key)).await?.0))
            }),
            Call::List { directory, prefix } => {
                let prefix = prefix.to_owned();
                self.start_read(directory, move |bucket, key| {
                    let prefix = prefix.clone();
                    async move {
                        let page = bucket.list_page(key, &prefix, Depth::OneLevel, None);
                        let (entries, next) = bucket.in_turn(page).await?;
                        Ok(if next.is_none() { Answer::Entries(entries) } else { Answer::TooMany })
                    }
                })
            }
            Call::Delete { name } => self.start(name, async |bucket, key| {
                bucket.in_turn(bucket.delete(&key)).await.map(|()| Answer::Done)
            }),
            Call::Begin { name, token } => {
                let attributes = self.attributes(name, token);
                self.start(name, async |bucket, key| {
                    bucket.in_turn(bucket.begin(&key, attributes)).await.map(Answer::Id)
                })
            }
            Call::Complete { upload, tags, condition } => {
                let id = upload.id.clone();
                let tags = tags.to_vec();
                let guard = self.bucket.guard(condition);
                self.start(&upload.name, async move |bucket, key| {
                    bucket
                        .in_turn(bucket.complete(&key, &id, &tags, guard))
                        .await
                        .map(|()| Answer::Done)
                })
            }
            Call::Abort { upload } => {
                let id = upload.id.clone();
                self.start(&upload.name, async move |bucket, key| {
                    bucket.in_turn(bucket.abort(&key, &id)).await.map(|()| Answer::Done)
                })
            }
            Call::Parts { upload } => {
                let id = upload.id.clone();
                self.start(&upload.name, async move |bucket, key| {
                    bucket.in_turn(bucket.parts(&key, &id)).await.map(Answer::Parts)
                })
            }
            Call::Uploads { name } => self.start(name, async |bucket, key| {
                bucket.in_turn(bucket.uploads(&key)).await.map(Answer::Uploads)
            }),
            Call::DeleteMany { names } => {
                let keys = names.iter().map(|name| self.key(name)).collect();
                self.start("", async |bucket, _| {
                    Ok(Answer::Deleted(bucket.in_turn(bucket.delete_many(keys)).await))
                })
            }
            Call::Revisions { directory, prefix } => {
                let prefix = prefix.to_owned();
                self.start(directory, async move |bucket, key| {
                    let revisions = bucket.in_turn(bucket.revisions(key, &prefix, 1)).await?;
                    Ok(revisions.map_or(Answer::TooMany, Answer::Revisions))
                })
            }
        }
    }
}

impl Bucket {
    /// Waits until fewer than the most requests are under way, and then makes this one.
    async fn in_turn<T>(&self, request: impl Future<Output = T>) -> T {
        let _turn = self.turns.acquire().await;
        request.await
    }

    /// A put that never replaces. A single writer sends no condition, and so looks first.
    pub(super) async fn create(&self, key: &str, bytes: Bytes) -> StoreResult<()> {
        if self.options.single_writer {
            match self.head(key).await {
                Err(error) if error.fault() == Fault::NotFound => {}
                found => return found.and(Err(Fault::Exists.into())),
            }
        }
        let crc32 = crc32fast::hash(&bytes);
        let guard = self.guard(Some(Condition::Absent));
        self.put(key, bytes, crc32, self.attributes(key, None, None), guard).await
    }
}
