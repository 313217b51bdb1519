//! What each way in which a request can fail means. No message here repeats a credential.

use crate::store::{Fault, StoreError};
use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use std::error::Error;

const REGION: &str = "x-amz-bucket-region";
/// Other servers have no full stop. Unlike the `Server` header, the words pass any proxy.
const MINIOS_REFUSAL: &str = "Access Denied.";

/// One failed try.
pub(super) enum Failure {
    /// Trying again would give the same.
    Final(StoreError),
    /// The server was not reached.
    Unreached(String),
    /// The request may or may not have been carried out.
    Broken(String),
    /// S3 itself says that it has failed, and that another try may succeed.
    Busy(String),
    /// No credentials could be loaded, so nothing was sent.
    Unsigned,
    /// The reply is not S3's.
    Garbled(String),
    /// Another conditional write to the key is under way.
    Raced,
    /// MinIO's refusal. It also gives that to a write whose directory a deletion has just removed.
    MaybeDenied(StoreError),
    /// A read starts past the object's end.
    PastEnd,
}

impl Failure {
    fn of(fault: Fault, message: &str) -> Self {
        Self::Final(StoreError::new(fault, message))
    }

    pub fn lacking(what: &str) -> Self {
        Self::Garbled(format!("the reply has no {what}"))
    }
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}

impl<E: ProvideErrorMetadata + Error + 'static> From<SdkError<E, HttpResponse>> for Failure {
    fn from(error: SdkError<E, HttpResponse>) -> Self {
        let said = |words: &str| causes(&error).any(|cause| cause.to_string().contains(words));
        match &error {
            SdkError::ServiceError(answer) => from_answer(answer.err(), answer.raw()),
            SdkError::ResponseError(_) => Self::Broken(root_cause(&error)),
            // A provider's own words may quote what a credential process printed.
            _ if said("credential") || said("identity") => Self::Unsigned,
            _ if said("certificate") => Self::of(
                Fault::Invalid,
                &format!(
                    "the server's certificate is not trusted ({}); name its authority in AWS_CA_BUNDLE",
                    root_cause(&error)
                ),
            ),
            _ if said("corrupt message") => {
                Self::of(Fault::Invalid, "the endpoint does not speak TLS; it may need http://")
            }
            _ if said("(Connect)") || said("connect timeout") => {
                Self::Unreached(root_cause(&error))
            }
            SdkError::ConstructionFailure(_) => Self::of(Fault::Invalid, &root_cause(&error)),
            _ if said("endpoint") => Self::of(Fault::Invalid, &root_cause(&error)),
            _ => Self::Broken(root_cause(&error)),
        }
    }
}

fn is_wrong_region(code: &str, status: u16) -> bool {
    matches!(status, 301 | 307)
        || matches!(
            code,
            "AuthorizationHeaderMalformed"
                | "IllegalLocationConstraintException"
                | "InvalidRegion"
                | "PermanentRedirect"
        )
}

/// The bucket's region, if a request failed for going to another.
pub(super) fn right_region<E: ProvideErrorMetadata>(
    error: &SdkError<E, HttpResponse>,
) -> Option<&str> {
    let response = error.raw_response()?;
    let region = response.headers().get(REGION)?;
    // It becomes part of a host name.
    let is_plain = region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let is_wrong = is_wrong_region(error.code().unwrap_or_default(), response.status().as_u16());
    (is_plain && is_wrong).then_some(region)
}

/// Whether the server has refused a request for its condition.
pub(super) fn is_unmet(error: &StoreError) -> bool {
    error.fault() == Fault::Changed && error.message().starts_with("HTTP 412")
}

fn from_answer(error: &impl ProvideErrorMetadata, response: &HttpResponse) -> Failure {
    let (status, code) = (response.status().as_u16(), error.code().unwrap_or_default());
    let words = error.message().unwrap_or_default().escape_debug().to_string().replace("\\'", "'");
    let told = format!("HTTP {status} {} {words}", code.escape_debug()).trim_end().to_owned();
    match (code, status) {
        ("NoSuchBucket", _) => Failure::of(Fault::Invalid, "the bucket does not exist"),
        ("InvalidAccessKeyId", _) => {
            Failure::of(Fault::Denied, "the server does not know the access key id")
        }
        ("SignatureDoesNotMatch", _) => {
            Failure::of(Fault::Denied, "the secret key does not match the access key id")
        }
        ("ExpiredToken" | "InvalidToken" | "InvalidTokenId", _) => {
            Failure::of(Fault::Denied, "the session token is expired or wrong")
        }
        ("RequestTimeTooSkewed", _) => {
            Failure::of(Fault::Denied, "this machine's clock is too far from the server's")
        }
        ("InvalidObjectState", _) => {
            Failure::of(Fault::Failed, "the object is archived; restore it first")
        }
        _ if is_wrong_region(code, status) => {
            let right = response.headers().get(REGION);
            let hint =
                right.map_or(told, |region| format!("the bucket is in {}", region.escape_debug()));
            Failure::of(Fault::Invalid, &format!("the region is wrong; set AWS_REGION ({hint})"))
        }
        ("XMinioStorageFull" | "XMinioAdminBucketQuotaExceeded" | "QuotaExceeded", _)
        | (_, 507) => Failure::of(Fault::NoSpace, &told),
        ("PreconditionFailed" | "InvalidPart", _) | (_, 412) => Failure::of(Fault::Changed, &told),
        ("NoSuchKey" | "NoSuchUpload" | "NoSuchVersion", _) => Failure::of(Fault::NotFound, &told),
        ("AccessDenied", _) if words == MINIOS_REFUSAL => {
            Failure::MaybeDenied(StoreError::new(Fault::Denied, &told))
        }
        ("AccessDenied", _) | (_, 401 | 403) => Failure::of(Fault::Denied, &told),
        ("ConditionalRequestConflict" | "OperationAborted", _) => Failure::Raced,
        ("NotImplemented", _) | (_, 501) => Failure::of(Fault::Unsupported, &told),
        ("SlowDown" | "InternalError", _) | (_, 429 | 503) => Failure::Busy(told),
        ("RequestTimeout" | "IncompleteBody" | "BadDigest" | "XAmzContentChecksumMismatch", _) => {
            Failure::Busy(told)
        }
        (_, 408 | 500..) => Failure::Broken(told),
        ("", 200..=299) => Failure::Garbled(told),
        // A copy or a completion can fail after its status line was sent.
        (_, 200..=299) => Failure::Broken(told),
        (_, 404) => Failure::of(Fault::NotFound, &told),
        (_, 416) => Failure::PastEnd,
        _ => Failure::of(Fault::Invalid, &told),
    }
}
