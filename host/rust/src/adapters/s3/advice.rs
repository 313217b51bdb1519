//! The bucket's own settings, as far as they bear on staged objects.

use super::retry::Effect;
use super::{Bucket, S3Store};
use crate::report::{Check, Grade, Query};
use crate::store::{Fault, StoreResult};
use aws_sdk_s3::types::{BucketVersioningStatus, ExpirationStatus, LifecycleRule};

impl S3Store {
    /// Reads the bucket's versioning and lifecycle rules, for the directory or the staging
    /// directory of `query`. These checks complete [`Onceward::doctor`](crate::Onceward::doctor).
    pub(crate) fn check_settings(&self, query: &Query) -> Vec<Check> {
        let directory = if query.staging.is_empty() { &query.location } else { &query.staging };
        let slash = if directory.is_empty() { "" } else { "/" };
        let versioning = self.start("", async |bucket, _| bucket.versioning().await);
        let lifecycle = self.start(&format!("{directory}{slash}"), async |bucket, key| {
            bucket.lifecycle(&key).await
        });
        let or_unread = |name, read: StoreResult<Check>| {
            let remedy = "look at the bucket's settings yourself, or allow reading them";
            read.unwrap_or_else(|error| {
                Check::new(name, Grade::Warning, &format!("could not be read: {error}"), remedy)
            })
        };
        vec![or_unread("versioning", versioning()), or_unread("lifecycle rules", lifecycle())]
    }
}

impl Bucket {
    async fn versioning(&self) -> StoreResult<Check> {
        let request = |_| async {
            Ok(self.client().get_bucket_versioning().bucket(&self.name).send().await?)
        };
        Ok(match self.policy.run(Effect::Read, request).await?.status {
            Some(BucketVersioningStatus::Enabled) => Check::new(
                "versioning",
                Grade::Warning,
                "on: replaced staged objects are repaired, but deleted ones are still billed",
                "expire noncurrent versions with a lifecycle rule",
            ),
            _ => Check::new("versioning", Grade::Ok, "off", ""),
        })
    }

    async fn lifecycle(&self, prefix: &str) -> StoreResult<Check> {
        let request = |_| async {
            Ok(self.client().get_bucket_lifecycle_configuration().bucket(&self.name).send().await?)
        };
        let rules = match self.policy.run(Effect::Read, request).await {
            Err(error) if error.fault() == Fault::NotFound => Vec::new(),
            read => read?.rules.unwrap_or_default(),
        };
        let threats: Vec<_> = rules.iter().filter_map(|rule| threat(rule, prefix)).collect();
        let remedy = "stage under a prefix that no rule covers (--staging), or finish streams before the rule acts";
        Ok(match threats.is_empty() {
            true => Check::new(
                "lifecycle rules",
                Grade::Ok,
                "none deletes or archives staged objects",
                "",
            ),
            false => Check::new("lifecycle rules", Grade::Warning, &threats.join("; "), remedy),
        })
    }
}

/// What a rule would do to our objects below `prefix`. They carry no tags.
fn threat(rule: &LifecycleRule, prefix: &str) -> Option<String> {
    let (filter, joint) = (rule.filter(), rule.filter().and_then(|filter| filter.and()));
    let needs_tag = filter.is_some_and(|filter| filter.tag().is_some())
        || joint.is_some_and(|joint| !joint.tags().is_empty());
    #[expect(deprecated, reason = "old rules still have their prefix there")]
    let covered = filter
        .and_then(|filter| filter.prefix())
        .or(joint.and_then(|joint| joint.prefix()))
        .or(rule.prefix())
        .unwrap_or_default();
    let deletes = rule.expiration().is_some_and(|expiry| {
        expiry.days().is_some_and(|days| days > 0) || expiry.date().is_some()
    });
    let overlaps = prefix.starts_with(covered) || covered.starts_with(prefix);
    let action = if deletes {
        Some("deletes")
    } else {
        (!rule.transitions().is_empty()).then_some("archives")
    };
    let action =
        action.filter(|_| *rule.status() == ExpirationStatus::Enabled && overlaps && !needs_tag)?;
    Some(format!(
        "rule {:?} {action} staged objects under {covered:?}",
        rule.id().unwrap_or_default()
    ))
}
