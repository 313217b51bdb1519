//! Feeding a stream: when to persist, how far it is, and stopping when asked to.

use super::CopyOptions;
use super::fingerprint::Fingerprint;
use crate::location::{Location, Place};
use crate::quantity::bytes;
use crate::{Code, Detail, Error, Event, Handle, Level, Outcome, Result, Stream};
use std::time::{Duration, Instant};

const PROGRESS_EVERY: Duration = Duration::from_millis(50);

pub struct Pump<'a> {
    pub stream: Stream,
    /// Of the source's bytes so far, for the stream's resume records.
    pub fingerprint: Option<Fingerprint>,
    options: &'a CopyOptions,
    target: String,
    total: Option<u64>,
    persist_every: u64,
    persisted: u64,
    /// When the oldest byte that is not durable arrived.
    waiting_since: Option<Instant>,
    last_progress: Instant,
}

impl<'a> Pump<'a> {
    pub fn new(
        stream: Stream,
        place: &Place,
        target: &Location,
        options: &'a CopyOptions,
        total: Option<u64>,
    ) -> Self {
        // On S3 a persist waits for every part under way, so it costs more.
        let default = if place.once.store().as_append().is_some() { 64 << 20 } else { 256 << 20 };
        let mut pump = Self {
            persisted: stream.position(),
            stream,
            fingerprint: None,
            options,
            target: target.to_string(),
            total,
            persist_every: options.persist_every.unwrap_or(default),
            waiting_since: None,
            last_progress: Instant::now(),
        };
        pump.tell_progress();
        pump
    }

    /// Takes bytes, or none when the input is idle.
    pub fn feed(&mut self, mut input: &[u8]) -> Result<()> {
        while !input.is_empty() {
            let room = self.persist_every - (self.stream.position() - self.persisted);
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

        if self.last_progress.elapsed() >= PROGRESS_EVERY {
            self.tell_progress();
        }
        if self.options.watch.is_cancelled() {
            let cause = format!("{} are durable", bytes(self.persist()?.length()));
            return Err(Error::new(Code::Interrupted, &self.target).with_cause(&cause));
        }
        if self.waiting_since.is_some_and(|since| since.elapsed() >= self.options.persist_interval)
        {
            self.persist()?;
        }
        Ok(())
    }

    pub fn persist(&mut self) -> Result<Handle> {
        self.set_note()?;
        let handle = self.stream.persist()?;
        self.persisted = self.stream.position();
        self.tell_progress();
        self.waiting_since = None;
        Ok(handle)
    }

    pub fn commit(&mut self) -> Result<Outcome> {
        self.tell_progress();
        self.set_note()?;
        self.stream.try_commit()
    }

    fn set_note(&mut self) -> Result<()> {
        match &self.fingerprint {
            Some(fingerprint) => self.stream.set_note(&fingerprint.note()),
            None => Ok(()),
        }
    }

    fn tell_progress(&mut self) {
        self.last_progress = Instant::now();
        let position = self.stream.position();
        self.options.watch.tell(Event {
            level: Level::Debug,
            message: format!("{:?} has {}", self.target, bytes(position)),
            detail: Detail::Progress {
                file: self.target.clone(),
                bytes: position,
                total: self.total,
                durable: self.persisted,
            },
        });
    }
}
