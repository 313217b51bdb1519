//! How many of a request's bytes the kernel still holds.
//!
//! It takes megabytes at once, so on a slow link a body can seem to stand still for minutes.

use crate::lock;
use aws_sdk_s3::config::interceptors::BeforeTransmitInterceptorContextRef;
use aws_sdk_s3::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_s3::error::BoxError;
use aws_smithy_runtime_api::client::connection::CaptureSmithyConnection;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

/// The connection of the one request that it intercepts.
#[derive(Clone, Debug, Default)]
pub(super) struct Connection(Arc<OnceLock<CaptureSmithyConnection>>);

impl Connection {
    /// The bytes that the server had not acknowledged, at most `age` ago. Only Linux tells.
    pub fn unacknowledged(&self, queues: &Queues, age: Duration) -> Option<u64> {
        let connection = self.0.get()?.get()?;
        let ports = (connection.local_addr()?.port(), connection.remote_addr()?.port());
        let mut known = lock(&queues.0);
        known.take_if(|(read, _)| read.elapsed() > age);
        known
            .get_or_insert_with(|| {
                let table = read_queues();
                (Instant::now(), table)
            })
            .1
            .get(&ports)
            .copied()
    }
}

/// Unacknowledged bytes, by the local and the remote port.
type Table = HashMap<(u16, u16), u64>;

/// The kernel's table, as last read. It has every socket of the machine, so requests share a reading.
#[derive(Default)]
pub(super) struct Queues(Mutex<Option<(Instant, Table)>>);

fn read_queues() -> Table {
    let port = |address: &str| u16::from_str_radix(address.rsplit_once(':')?.1, 16).ok();
    let parse = |line: &str| {
        let [_, from, to, _, queues, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let bytes = u64::from_str_radix(queues.split_once(':')?.0, 16).ok()?;
        Some(((port(from)?, port(to)?), bytes))
    };
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(std::fs::read_to_string);
    tables.iter().flatten().flat_map(|table| table.lines()).filter_map(parse).collect()
}

impl Intercept for Connection {
    fn name(&self) -> &'static str {
        "onceward connection"
    }

    fn read_before_transmit(
        &self,
        _: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        state: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if let Some(capture) = state.load::<CaptureSmithyConnection>() {
            self.0.get_or_init(|| capture.clone());
        }
        Ok(())
    }
}
