//! The one retry policy: exponential waits with jitter, and timeouts on stalled progress.

use super::connection::Queues;
use super::failure::Failure;
use super::outage::{Outages, Request, SILENCE};
use super::pace::Progress;
use crate::store::{Fault, StoreError, StoreResult};
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tokio::time::Instant;

const DEFAULT_WINDOW: Duration = Duration::from_secs(60);
const DEFAULT_STALL: Duration = Duration::from_secs(30);
/// For a server that has never answered, which is more often a mistake than an outage.
const FIRST_CONTACT_WINDOW: Duration = Duration::from_secs(2);
const FIRST_CONTACT_STALL: Duration = Duration::from_secs(8);
const FIRST_WAIT: Duration = Duration::from_millis(25);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// How often a write is sent again after a refusal that may be a mistake.
const DOUBTS: u32 = 3;
const NO_CREDENTIALS: &str = "no credentials could be loaded; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or sign in again";

/// What a request does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Read,
    Write,
    /// A write that is not sent again while an earlier try may have been carried out unheard.
    Once,
    /// A write that the server works on in silence.
    SlowWrite,
}

pub(super) struct Policy {
    window: Option<Duration>,
    stall: Duration,
    server: String,
    answered: AtomicBool,
    /// Whether an answer has shown that the server speaks S3's protocol.
    is_s3: AtomicBool,
    queues: Queues,
    pub outages: Outages,
}

impl Policy {
    pub fn new(window: Option<Duration>, stall: Option<Duration>, endpoint: Option<&str>) -> Self {
        let server = endpoint.map_or_else(
            || "the S3 endpoint".into(),
            |url| format!("the endpoint {}", url.escape_debug()),
        );
        let stall = stall.unwrap_or(DEFAULT_STALL).min(Duration::from_secs(86_400));
        Self {
            window,
            stall,
            server,
            answered: AtomicBool::new(false),
            is_s3: AtomicBool::new(false),
            queues: Queues::default(),
            outages: Outages::default(),
        }
    }

    pub async fn run<T, F>(&self, effect: Effect, request: impl Fn(Progress) -> F) -> StoreResult<T>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let watched = self.outages.request();
        let mut failing_since = None;
        let mut wait = FIRST_WAIT;
        let mut maybe_done = false;
        let mut doubts = if effect == Effect::Read { 0 } else { DOUBTS };
        loop {
            let stall = match effect {
                _ if self.is_wary() => self.stall.min(FIRST_CONTACT_STALL),
                Effect::SlowWrite => self.stall * 10,
                _ => self.stall,
            };
            let (progress, started) = (Progress::new(), Instant::now());
            let tried = tokio::select! {
                tried = request(progress.clone()) => tried,
                () = progress.stalled(stall, &self.queues) => Err(Failure::Broken(format!("no progress for {stall:?}"))),
                never = self.notice_silence(&progress, &watched), if effect != Effect::SlowWrite => match never {},
            };
            if matches!(tried, Err(Failure::Busy(_))) {
                self.answered.store(true, Relaxed);
            }
            let cause = match tried {
                Ok(value) => return self.answered_with(&watched, Ok(value)),
                Err(Failure::MaybeDenied(_)) if doubts > 0 => {
                    doubts -= 1;
                    tokio::time::sleep(FIRST_WAIT).await;
                    continue;
                }
                // A refusal of this try says nothing about an earlier one, which may still land.
                Err(Failure::Final(error) | Failure::MaybeDenied(error))
                    if maybe_done && !matches!(error.fault(), Fault::Changed | Fault::NotFound) =>
                {
                    return Err(StoreError::new(
                        Fault::OutcomeUnknown,
                        &format!("a try broke off, and the next was refused: {error}"),
                    ));
                }
                Err(Failure::Final(error) | Failure::MaybeDenied(error)) => {
                    return self.answered_with(&watched, Err(error));
                }
                Err(Failure::PastEnd) => {
                    return self.answered_with(
                        &watched,
                        Err(StoreError::new(Fault::Changed, "it is shorter now")),
                    );
                }
                // S3 wants a new upload after this, which is the core's to begin.
                Err(Failure::Raced) if effect == Effect::SlowWrite => {
                    return Err(Fault::Changed.into());
                }
                Err(Failure::Raced) => "another write to the key is under way".into(),
                Err(Failure::Garbled(cause)) if !self.is_s3.load(Relaxed) => {
                    return Err(StoreError::new(
                        Fault::Invalid,
                        &format!("{} does not answer as S3 does ({cause})", self.server),
                    ));
                }
                Err(Failure::Unreached(cause)) => {
                    format!("cannot connect to {}: {cause}", self.server)
                }
                // Credentials that have worked are being refreshed. Others were never there.
                Err(Failure::Unsigned) if !self.answered.load(Relaxed) => {
                    return Err(StoreError::new(Fault::Denied, NO_CREDENTIALS));
                }
                Err(Failure::Unsigned) => "the credentials could not be refreshed".into(),
                Err(Failure::Broken(cause) | Failure::Garbled(cause))
                    if effect == Effect::Once && progress.may_be_whole() =>
                {
                    let cause = format!("{}: {cause}", self.server);
                    return Err(StoreError::new(Fault::OutcomeUnknown, &cause));
                }
                Err(Failure::Broken(cause) | Failure::Busy(cause) | Failure::Garbled(cause)) => {
                    maybe_done |= effect != Effect::Read;
                    format!("{}: {cause}", self.server)
                }
            };
            let wary = self.is_wary();
            let window =
                self.window.unwrap_or(if wary { FIRST_CONTACT_WINDOW } else { DEFAULT_WINDOW });
            let since = *failing_since.get_or_insert(if wary { started } else { Instant::now() });
            let left = window.saturating_sub(since.elapsed());
            if left.is_zero() {
                let fault = if maybe_done { Fault::OutcomeUnknown } else { Fault::Transient };
                return Err(StoreError::new(fault, &format!("{cause} (tried for {window:?})")));
            }
            watched.count_retry();
            watched.fail(since.elapsed(), &cause);
            let pause = wait.mul_f64(0.5 + fastrand::f64() / 2.0).min(left);
            tracing::warn!("trying again in {} ms: {cause}", pause.as_millis());
            tokio::time::sleep(pause).await;
            wait = (wait * 2).min(LONGEST_WAIT);
        }
    }

    pub fn note_is_s3(&self) {
        self.is_s3.store(true, Relaxed);
    }

    async fn notice_silence(&self, progress: &Progress, request: &Request<'_>) -> Infallible {
        progress.stalled(SILENCE, &self.queues).await;
        request.fail(SILENCE, &format!("{} does not answer", self.server));
        std::future::pending().await
    }

    fn is_wary(&self) -> bool {
        self.window.is_none() && !self.answered.load(Relaxed)
    }

    fn answered_with<T>(&self, request: &Request<'_>, answer: StoreResult<T>) -> StoreResult<T> {
        request.succeed();
        self.answered.store(true, Relaxed);
        answer
    }
}
