//! Readiness, status and the watchdog, for a unit of `Type=notify`.

use super::monitor::{Condition, Monitor, repeat};
use crate::{Cancel, Result};
use sd_notify::{NotifyState, notify};
use std::sync::Arc;
use std::time::Duration;

const TICK: Duration = Duration::from_millis(250);

/// A start that is making progress gets this much more time, again and again.
const MORE_TIME: Duration = Duration::from_secs(60);

/// Without systemd, it does nothing.
pub fn start(monitor: Arc<Monitor>, token: &Cancel) -> Result<()> {
    if std::env::var_os("NOTIFY_SOCKET").is_none() {
        return Ok(());
    }
    let ping_every =
        sd_notify::watchdog_enabled().map_or(MORE_TIME, |time| time.min(MORE_TIME)) / 4;
    let token = token.clone();
    let mut told = None;
    let mut pinged = monitor.started;
    repeat(TICK.min(ping_every), move || {
        let condition = monitor.condition();
        let is_stopping = token.is_cancelled();
        if told.replace((condition, is_stopping)) != Some((condition, is_stopping)) {
            tell(condition, is_stopping);
        }
        let since_ping = pinged.elapsed();
        if since_ping >= ping_every && monitor.pulse.silence() < since_ping {
            pinged = std::time::Instant::now();
            ping(condition);
        }
    })
}

/// A run may come to its end before the first tick.
pub fn finish() {
    let _ = notify(&[NotifyState::Ready, NotifyState::Stopping]);
}

fn tell(condition: Condition, is_stopping: bool) {
    let status = NotifyState::Status(condition.as_str());
    let _ = match condition {
        _ if is_stopping => notify(&[NotifyState::Stopping, status]),
        Condition::Starting | Condition::Stuck => notify(&[status]),
        // A restart would not end an outage, and would let go of the rotated files that the sink holds.
        _ => notify(&[NotifyState::Ready, status]),
    };
}

fn ping(condition: Condition) {
    let more_time = NotifyState::ExtendTimeoutUsec(MORE_TIME.as_micros() as u32);
    let _ = match condition {
        Condition::Starting => notify(&[NotifyState::Watchdog, more_time]),
        _ => notify(&[NotifyState::Watchdog]),
    };
}
