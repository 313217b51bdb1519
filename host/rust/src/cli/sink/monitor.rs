//! What other threads know of a running sink. Nothing here waits for a store or a source.

use super::lag::Lag;
use super::reach::Reach;
use crate::pulse::Pulse;
use crate::ship::meter::Meter;
use crate::{Result, lock};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// A sink that neither works nor waits for its bucket for so long is stuck.
const STUCK: Duration = Duration::from_secs(60);

const SAMPLE_EVERY: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Starting,
    Idle,
    Shipping,
    Outage,
    Stuck,
}

impl Condition {
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Idle => "idle",
            Self::Shipping => "shipping",
            Self::Outage => "waiting for the store",
            Self::Stuck => "stuck",
        }
    }
}

pub struct Monitor {
    pub meter: Meter,
    pub reach: Reach,
    pub pulse: Pulse,
    pub started: Instant,
    pub lag: Mutex<Lag>,
}

/// On a thread of its own, until the process ends.
pub fn repeat(pause: Duration, mut step: impl FnMut() + Send + 'static) -> Result<()> {
    let spawned = std::thread::Builder::new().spawn(move || {
        loop {
            step();
            std::thread::sleep(pause);
        }
    });
    spawned.map(drop).map_err(|error| crate::no_thread(&error))
}

impl Monitor {
    /// For the sink that runs on this thread.
    pub fn new(meter: Meter, reach: Reach) -> Self {
        let pulse = Pulse::of_this_thread();
        Self { meter, reach, pulse, started: Instant::now(), lag: Mutex::default() }
    }

    pub fn start_sampling(self: &Arc<Self>) -> Result<()> {
        self.reach.start_probing()?;
        let monitor = self.clone();
        repeat(SAMPLE_EVERY, move || {
            let readings = monitor.meter.read();
            if let Some(behind) = readings.lag_bytes() {
                lock(&monitor.lag).sample(Instant::now(), readings.durable.bytes, behind);
            }
        })
    }

    pub fn condition(&self) -> Condition {
        let readings = self.meter.read();
        let is_behind = readings.read != readings.durable || lock(&self.lag).bytes > Some(0);
        match readings.last_checkpoint {
            _ if self.pulse.silence() > STUCK => Condition::Stuck,
            _ if self.reach.outage().is_some() => Condition::Outage,
            None => Condition::Starting,
            Some(_) if is_behind => Condition::Shipping,
            Some(_) => Condition::Idle,
        }
    }
}
