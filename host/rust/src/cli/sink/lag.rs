//! From a lag in bytes to one in time: how long the oldest byte that is not durable has waited.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// Past so many, every second one is dropped.
const SIGHTINGS: usize = 4096;

#[derive(Default)]
pub struct Lag {
    /// `None` until it is known.
    pub bytes: Option<u64>,
    /// When the source was first seen with so many bytes, counting those that are durable.
    sightings: VecDeque<(Instant, u64)>,
}

impl Lag {
    /// `durable` is how many bytes of the source the run has saved.
    pub fn sample(&mut self, now: Instant, durable: u64, behind: u64) {
        self.bytes = Some(behind);
        let total = durable.saturating_add(behind);
        // A file may have gone, or be smaller than what it gives.
        self.sightings.iter_mut().for_each(|(_, seen)| *seen = total.min(*seen));
        if self.sightings.back().is_none_or(|(_, seen)| *seen < total) {
            self.sightings.push_back((now, total));
        }
        self.sightings.retain(|(_, seen)| *seen > durable);

        if self.sightings.len() > SIGHTINGS {
            let sightings = self.sightings.make_contiguous().chunks(2);
            self.sightings = sightings.map(|pair| (pair[0].0, pair[pair.len() - 1].1)).collect();
        }
    }

    pub fn time(&self, now: Instant) -> Duration {
        self.sightings.front().map_or(Duration::ZERO, |(since, _)| now - *since)
    }
}

#[test]
fn the_lag_is_the_age_of_the_oldest_byte_that_waits() {
    let start = Instant::now();
    let mut lag = Lag::default();
    let mut seconds_after = |second, durable, behind| {
        let now = start + Duration::from_secs(second);
        lag.sample(now, durable, behind);
        lag.time(now).as_secs()
    };
    assert_eq!(seconds_after(0, 0, 0), 0);
    assert_eq!(seconds_after(10, 0, 100), 0);
    assert_eq!(seconds_after(20, 0, 300), 10);
    assert_eq!(seconds_after(30, 99, 201), 20);
    assert_eq!(seconds_after(40, 100, 200), 20);
    assert_eq!(seconds_after(50, 100, 0), 0, "its file was deleted");
    for second in 0..3 * SIGHTINGS as u64 {
        assert_eq!(seconds_after(60 + second, 100, 1 + second), second);
    }
}
