//! Feeding a stream: when to persist, how far it is, and stopping on a signal.

use crate::cli::args::StreamArgs;
use crate::cli::output::bytes;
use crate::cli::signals;
use crate::cli::source::Fingerprint;
use crate::cli::stores::Place;
use crate::{Code, Error, Handle, Result, Stream};
use indicatif::ProgressBar;
use std::time::{Duration, Instant};

pub struct Pump {
    pub stream: Stream,
    /// Of the source's bytes so far, for the stream's resume records.
    pub fingerprint: Option<Fingerprint>,
    target: String,
    bar: ProgressBar,
    every: u64,
    interval: Duration,
    persisted: u64,
    /// When the oldest byte that is not durable arrived.
    waiting_since: Option<Instant>,
}

impl Pump {
    pub fn new(stream: Stream, place: &Place, args: &StreamArgs, bar: ProgressBar) -> Self {
        // On S3 a persist waits for every part under way, so it costs more.
        let default = if place.once.store().as_append().is_some() { 64 << 20 } else { 256 << 20 };
        Self {
            persisted: stream.position(),
            stream,
            fingerprint: None,
            target: place.once.location_of(&place.name),
            bar,
            every: args.persist_every.unwrap_or(default),
            interval: args.persist_interval,
            waiting_since: None,
        }
    }

    /// Takes bytes, or none when the input is idle.
    pub fn feed(&mut self, mut input: &[u8]) -> Result<()> {
        while !input.is_empty() {
            let room = self.every - (self.stream.position() - self.persisted);
            let (block, rest) = input.split_at(room.min(input.len() as u64) as usize);
            self.stream.append(block)?;
            if let Some(fingerprint) = &mut self.fingerprint {
                fingerprint.add(block);
            }
            self.waiting_since.get_or_insert_with(Instant::now);
            if block.len() as u64 == room {
                self.persist()?;
            }
            input = rest;
        }
        self.bar.set_position(self.stream.position());
        if signals::raised() {
            let cause = format!("{} are durable", bytes(self.persist()?.length()));
            return Err(Error::new(Code::Interrupted, &self.target).with_cause(&cause));
        }
        if self.waiting_since.is_some_and(|since| since.elapsed() >= self.interval) {
            self.persist()?;
        }
        Ok(())
    }

    pub fn persist(&mut self) -> Result<Handle> {
        self.note()?;
        let handle = self.stream.persist()?;
        (self.persisted, self.waiting_since) = (self.stream.position(), None);
        Ok(handle)
    }

    pub fn commit(mut self) -> Result<crate::Outcome> {
        self.note()?;
        self.stream.commit()
    }

    fn note(&mut self) -> Result<()> {
        self.fingerprint
            .as_ref()
            .map_or(Ok(()), |fingerprint| self.stream.set_note(&fingerprint.note()))
    }
}
