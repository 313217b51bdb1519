//! The settings of an S3 store.

use crate::store::PartLimits;
use crate::{Code, Error, Result, limits};
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

pub(super) const MIN_PART: u32 = 5 << 20;

/// How to reach a bucket and what to publish into it. What is left unset comes from the standard
/// AWS environment variables and files.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct S3Options {
    /// The URL of a server other than AWS, which is then addressed by path. Else `AWS_ENDPOINT_URL`.
    pub endpoint: Option<String>,
    /// Puts the bucket in that server's host name instead, unless the host is an address.
    pub virtual_hosted: bool,
    /// The region to ask first. Else the standard chain, and at last `us-east-1`.
    pub region: Option<String>,
    /// Fixed keys, in place of the standard credential chain.
    pub credentials: Option<Credentials>,
    /// A PEM file of certificate authorities to trust beside the system's. Else `AWS_CA_BUNDLE`.
    pub ca_bundle: Option<PathBuf>,
    /// Server-side encryption for all objects, staged ones too: `AES256`, `aws:kms` or `aws:kms:dsse`.
    pub encryption: Option<String>,
    /// The KMS key, which implies `aws:kms`.
    pub kms_key: Option<String>,
    /// The storage class of published objects.
    pub storage_class: Option<String>,
    /// The content type of published objects.
    pub content_type: Option<String>,
    /// Promises that only one writer ever runs, for a store with no conditional writes.
    pub single_writer: bool,
    /// How long a failing request is tried again; `Duration::MAX` for ever. By default a minute,
    /// but only seconds while the server has never answered.
    pub retry_for: Option<Duration>,
    /// How long a request may make no progress; 30 seconds by default. A server-side copy or
    /// completion, which shows none, gets ten times that.
    pub stall_timeout: Option<Duration>,
    /// Bytes a second, for all uploads and downloads together.
    pub bandwidth: Option<u64>,
    /// Small requests that are under way at once: 256 by default, or a quarter of the limit on open files.
    pub at_once: Option<u32>,
    /// The part size, from 5 to 64 MiB, the parts under way, and the server's limits.
    pub limits: PartLimits,
}

const AT_ONCE: u64 = 256;

impl S3Options {
    pub(super) fn requests_at_once(&self) -> u32 {
        self.at_once.unwrap_or_else(|| {
            let files = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
            files.map_or(AT_ONCE, |files| (files / 4).clamp(1, AT_ONCE)) as u32
        })
    }

    /// Refuses sizes that cannot work.
    pub(crate) fn check(&self) -> Result<()> {
        let bad = |cause| Err(Error::new(Code::BadArgument, "").with_cause(cause));
        if !(MIN_PART..=limits::CHUNK).contains(&self.limits.part_size) {
            return bad("the part size is from 5 MiB to 64 MiB");
        }
        if self.bandwidth == Some(0) || self.limits.concurrency == 0 || self.at_once == Some(0) {
            return bad("the bandwidth and the concurrency are above zero");
        }
        Ok(())
    }
}

/// An access key. It is never shown, not even by `Debug`.
#[derive(Clone)]
pub struct Credentials(pub(super) aws_sdk_s3::config::Credentials);

impl Credentials {
    /// A key, with its session token if it is a temporary one.
    pub fn new(access_key_id: &str, secret_access_key: &str, session_token: Option<&str>) -> Self {
        let token = session_token.map(Into::into);
        Self(aws_sdk_s3::config::Credentials::new(
            access_key_id,
            secret_access_key,
            token,
            None,
            "onceward",
        ))
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credentials(hidden)")
    }
}
