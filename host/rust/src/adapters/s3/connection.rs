//! How many of a request's bytes the kernel still holds.
//!
//! It takes megabytes at once, so on a slow link a body can seem to stand still for minutes.

use aws_sdk_s3::config::interceptors::BeforeTransmitInterceptorContextRef;
use aws_sdk_s3::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_s3::error::BoxError;
use aws_smithy_runtime_api::client::connection::CaptureSmithyConnection;
use std::sync::{Arc, OnceLock};

/// The connection of the one request that it intercepts.
#[derive(Clone, Debug, Default)]
pub(super) struct Connection(Arc<OnceLock<CaptureSmithyConnection>>);

impl Connection {
    /// The bytes that the server has not acknowledged. Only Linux tells.
    pub fn unacknowledged(&self) -> Option<u64> {
        let connection = self.0.get()?.get()?;
        let (local, remote) = (connection.local_addr()?, connection.remote_addr()?);
        let table = if local.is_ipv4() { "/proc/net/tcp" } else { "/proc/net/tcp6" };
        let has_port = |address: &str, port: u16| address.ends_with(&format!(":{port:04X}"));
        std::fs::read_to_string(table).ok()?.lines().find_map(|line| {
            let [_, from, to, _, queues, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
            else {
                return None;
            };
            if !has_port(from, local.port()) || !has_port(to, remote.port()) {
                return None;
            }
            u64::from_str_radix(queues.split_once(':')?.0, 16).ok()
        })
    }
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
