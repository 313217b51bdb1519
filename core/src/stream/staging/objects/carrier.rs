//! Publishing through an upload, which is the carrier of an intent. See [`fate`](super::fate) for its canary.

use super::abort_notice;
use super::assemble::Contents;
use super::bucket::Bucket;
use super::fate::send_filler;
use super::uploads::{self, Marked};
use crate::format::{Handle, token};
use crate::store::{At, Condition};
use crate::stream::intent::{Fate, Intent};
use crate::{Code, Result, Seed, together};
use alloc::{string::String, vec::Vec};

/// Publishes `contents`. `may_publish` runs once the intent is stored.
pub(super) fn publish(
    bucket: Bucket<'_>,
    handle: &Handle,
    contents: &Contents<'_>,
    condition: Condition<'_>,
    may_publish: &mut dyn FnMut(&Intent<'_>) -> Result<()>,
    seed: &mut Seed,
) -> Result<()> {
    let target = handle.target();
    let intent = Intent::for_new_carrier(bucket.store, handle, seed);
    let token = token::of(handle);
    let request = uploads::Request { object: target, token: Some(&token), intent: Some(&intent) };
    let marked = uploads::begin(bucket, handle, &request, seed)?;

    let tags = match fill(bucket, handle, &marked, contents, &intent) {
        Ok(tags) => tags,
        Err(error) => {
            marked.finish(bucket, false);
            return Err(error);
        }
    };

    match intent.declare().and_then(|()| may_publish(&intent)) {
        // The intent may land later, and must then find its carrier.
        Err(error) if error.code() == Code::OutcomeUnknown => return Err(error),
        declared => declared.inspect_err(|_| _ = intent.withdraw())?,
    }
    match bucket.objects.complete(&marked.upload, &tags, Some(condition)).at(target) {
        // Whatever the answer, an earlier try of the request may have landed, or may still.
        Err(error) => match intent.revoke() {
            Ok(Fate::Spent) => Ok(()),
            _ => Err(error),
        },
        completed => completed,
    }
}

/// Sends all parts, and returns the carrier's tags. From then on, no rival's cleanup aborts either upload.
fn fill(
    bucket: Bucket<'_>,
    handle: &Handle,
    marked: &Marked,
    contents: &Contents<'_>,
    intent: &Intent<'_>,
) -> Result<Vec<String>> {
    let carrier = &marked.upload;
    // Some stores list an upload that is gone as one with no parts, so the canary gets one.
    let filler = marked.canary.as_ref().map(|canary| send_filler(bucket.objects, canary, intent));
    let first = contents.send(bucket, carrier, 1..=1);
    if let Some(wait) = filler {
        wait().at(&carrier.name)?;
    }
    let mut tags = first?;

    // This comes before the other parts, since the last might replace an abort notice.
    let looks = together::each(bucket.store, &Vec::from_iter(marked.uploads()), |store, upload| {
        abort_notice::require_none(Bucket::of(store, handle)?.objects, upload)
    });
    looks.into_iter().collect::<Result<()>>()?;

    tags.extend(contents.send(bucket, carrier, 2..=contents.part_count())?);
    Ok(tags)
}
