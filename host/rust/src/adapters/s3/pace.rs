//! Bytes on the move: their progress, and the limit on their rate.

use super::connection::{Connection, Queues};
use crate::lock;
use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::time::{Instant, Sleep, sleep, sleep_until};

/// hyper asks for more only once sixteen frames have drained, so they are small.
const FRAME: u64 = 16 << 10;

/// How far a request has got.
#[derive(Clone)]
pub(super) struct Progress {
    /// When it last moved bytes, or will next be allowed to.
    moved: Arc<Mutex<Instant>>,
    /// Whether the connection has yet to take the end of the request's body.
    is_body_left: Arc<AtomicBool>,
    /// For a request with a body to take as its interceptor.
    pub connection: Connection,
}

impl Progress {
    pub fn new() -> Self {
        Self {
            moved: Arc::new(Mutex::new(Instant::now())),
            is_body_left: Arc::default(),
            connection: Connection::default(),
        }
    }

    /// Whether the server may have got all of the request.
    pub fn may_be_whole(&self) -> bool {
        !self.is_body_left.load(Relaxed)
    }

    /// Resolves once nothing has moved for `patience`.
    pub async fn stalled(&self, patience: Duration, queues: &Queues) {
        let mut held = None;
        loop {
            sleep(patience / 8).await;
            if lock(&self.moved).elapsed() < patience / 8 {
                continue;
            }
            let before =
                std::mem::replace(&mut held, self.connection.unacknowledged(queues, patience / 8));
            let mut moved = lock(&self.moved);
            if before.is_some() && before != held {
                *moved = Instant::now().max(*moved);
            }
            if moved.elapsed() >= patience {
                return;
            }
        }
    }
}

/// Shares a rate among all transfers of a store.
pub(super) struct Throttle {
    rate: Option<u64>,
    free_at: Mutex<Instant>,
}

impl Throttle {
    pub fn new(rate: Option<u64>) -> Arc<Self> {
        Arc::new(Self { rate, free_at: Mutex::new(Instant::now()) })
    }

    /// Small enough at a low rate that no connection falls silent for long.
    fn frame(&self) -> usize {
        self.rate.map_or(FRAME, |rate| (rate / 20).clamp(256, FRAME)) as usize
    }

    /// Counts `bytes` as progress, and returns the wait for them, if any.
    pub fn admit(&self, bytes: usize, progress: &Progress) -> Option<Sleep> {
        let now = Instant::now();
        let turn = self.rate.map(|rate| {
            let mut free_at = lock(&self.free_at);
            // A little credit makes up for timers that fire late.
            let start = (*free_at).max(now.checked_sub(Duration::from_millis(20)).unwrap_or(now));
            *free_at = start + Duration::from_secs_f64(bytes as f64 / rate as f64);
            *free_at
        });
        *lock(&progress.moved) = turn.unwrap_or(now).max(now);
        turn.filter(|turn| *turn > now).map(sleep_until)
    }
}

/// A request body that reports progress and keeps to the rate.
pub(super) struct PacedBody {
    rest: Bytes,
    throttle: Arc<Throttle>,
    progress: Progress,
    wait: Option<Pin<Box<Sleep>>>,
}

impl PacedBody {
    pub fn stream(
        bytes: &Bytes,
        throttle: &Arc<Throttle>,
        progress: &Progress,
    ) -> aws_sdk_s3::primitives::ByteStream {
        progress.is_body_left.store(!bytes.is_empty(), Relaxed);
        aws_sdk_s3::primitives::ByteStream::from_body_1_x(Self {
            rest: bytes.clone(),
            throttle: throttle.clone(),
            progress: progress.clone(),
            wait: None,
        })
    }
}

impl Body for PacedBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let count = self.rest.len().min(self.throttle.frame());
        if count == 0 {
            return Poll::Ready(None);
        }
        if self.wait.is_none() {
            self.wait = self.throttle.admit(count, &self.progress).map(Box::pin);
        }
        if let Some(wait) = &mut self.wait {
            ready!(wait.as_mut().poll(context));
        }
        self.wait = None;
        self.progress.is_body_left.store(count < self.rest.len(), Relaxed);
        Poll::Ready(Some(Ok(Frame::data(self.rest.split_to(count)))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.rest.len() as u64)
    }
}
