//! A sink's figures, in Prometheus' text format.

use super::monitor::Monitor;
use crate::lock;
use prometheus::{Gauge, IntCounter, Registry, Result, TextEncoder};
use std::time::Instant;

pub fn render(monitor: &Monitor) -> Result<String> {
    let registry = Registry::new_custom(Some("onceward".into()), None)?;
    let counter = |name: &str, value: u64, help: &str| {
        let counter = IntCounter::new(name, help)?;
        counter.inc_by(value);
        registry.register(Box::new(counter))
    };
    let gauge = |name: &str, value: f64, help: &str| {
        let gauge = Gauge::new(name, help)?;
        gauge.set(value);
        registry.register(Box::new(gauge))
    };

    let now = monitor.meter.read();
    counter("read_records_total", now.read.records, "Records taken from the source.")?;
    counter("read_bytes_total", now.read.bytes, "Bytes that those records have in the source.")?;
    counter("published_records_total", now.published_records, "Records in published files.")?;
    counter("published_bytes_total", now.published_bytes, "Stored bytes of published files.")?;
    counter("published_files_total", now.published_files, "Files published.")?;
    counter("gaps_total", now.gaps, "Gaps in the source that were accepted.")?;
    gauge("open_files", now.open_files as f64, "Files being filled, at the last checkpoint.")?;
    gauge("unreadable_files", now.unreadable_files as f64, "Sources that cannot be read.")?;
    let age = now.last_checkpoint.unwrap_or(monitor.started).elapsed().as_secs_f64();
    gauge("checkpoint_age_seconds", age, "Time since all that was read was last durable.")?;

    let outage = monitor.reach.outage();
    counter("store_retries_total", monitor.reach.retries(), "Requests that were tried again.")?;
    gauge("store_up", outage.is_none().into(), "0 while the store is out of reach.")?;
    let length = outage.unwrap_or_default().as_secs_f64();
    gauge("store_outage_seconds", length, "How long the store has been out of reach.")?;

    let lag = lock(&monitor.lag);
    if let Some(bytes) = lag.bytes {
        gauge("lag_bytes", bytes as f64, "Bytes of the source that are not durable in the sink.")?;
        let time = lag.time(Instant::now()).as_secs_f64();
        gauge("lag_seconds", time, "How long the oldest of those bytes has waited.")?;
    }
    TextEncoder::new().encode_to_string(&registry.gather())
}
