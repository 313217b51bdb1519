//! Sinks: records go in, rolled files come out, and no crash loses or repeats one.
//!
//! ```
//! use onceward::{MemoryStore, Onceward, sink::SinkOptions};
//!
//! let (once, options) = (Onceward::new(MemoryStore::new()), SinkOptions::new().suffix(".txt"));
//! let (mut sink, _) = once.sink("out", &options)?;
//! sink.write(b"first\n")?;
//! sink.checkpoint(b"after the first")?;
//! sink.write(b"lost in the crash\n")?;
//! sink.abandon(); // as a crash would
//!
//! let (mut sink, position) = once.sink("out", &options)?;
//! assert_eq!(position.unwrap(), b"after the first");
//! sink.write(b"second\n")?;
//! let published = sink.finish(b"after the second")?.published;
//! assert_eq!((&*published[0].target, published[0].bytes), ("out/part-00000000000000000001.txt", 13));
//! # Ok::<(), onceward::Error>(())
//! ```

mod compression;
mod framing;
mod gather;
mod options;
mod whole;

pub use compression::Compression;
pub use onceward_core::sink::{
    DEFAULT_PARTITION, Progress, SinkStatus, check_partition, partition_name,
};
pub use options::SinkOptions;
pub use whole::WholeFile;

use crate::runtime::CoreSink;
use crate::stream::BLOCK;
use crate::{Code, Error, Onceward, Result, limits, log};
use framing::{Frame, Framing};
use gather::{Arrival, Batch, Gathered};
use onceward_core::sink::{Pace, Span};
use std::collections::VecDeque;
use std::{fmt, io};
use whole::Ended;

/// The bytes of records in one compressed frame.
pub(crate) const FRAME: usize = 1 << 20;

/// Batches that are compressed at once.
const FRAMING: usize = 2;

pub(crate) fn now() -> u64 {
    options::milliseconds(crate::now())
}

pub(crate) fn frame(compression: Compression, bytes: &[u8]) -> Result<Vec<u8>> {
    compression.frame(bytes).map_err(compression_failed)
}

fn compression_failed(error: io::Error) -> Error {
    Error::new(Code::StoreFailed, "").with_cause(&format!("compression failed: {error}"))
}

impl Onceward {
    /// Takes the sink in `directory` over, publishes what it left pending, and resumes its open files.
    ///
    /// Returns the position that the source goes on from, which is `None` before the first checkpoint.
    ///
    /// # Errors
    /// - [`StateLost`](Code::StateLost): the directory has a sink's files, and not its state.
    /// - [`Damaged`](crate::Kind::Damaged): its latest checkpoint, or an open or pending file, is.
    /// - [`Conflict`](crate::Kind::Conflict): another file has the name of one of its own.
    /// - [`Indeterminate`](crate::Kind::Indeterminate): see [`SinkOptions::assume_published`] and
    ///   [`SinkOptions::restore`].
    pub fn sink(&self, directory: &str, options: &SinkOptions) -> Result<(Sink, Option<Vec<u8>>)> {
        let mut settings = options.core.clone();
        let (encoding, ending) = options.compression.names();
        check_record(&settings.header)?;
        settings.header = frame(options.compression, &settings.header)?;
        settings.encoding = encoding.into();
        if !settings.suffix.ends_with(ending) {
            settings.suffix += ending;
        }

        let state_client = options.state.as_ref().map_or(self, |(once, _)| once);
        let places = Places { output: self.clone(), state: state_client.clone() };
        let state = options.state.as_ref().map(|(once, directory)| (once.store(), &**directory));
        let (core, position) = places.locate(self.core.open_sink(directory, state, &settings))?;
        let location = self.location_of(directory);
        log::sink_takeover(&location, position.is_some());

        let sink = Sink {
            core,
            places,
            location,
            compression: options.compression,
            roll_size: settings.roll_size,
            pace: settings.pace(),
            gathered: Gathered::default(),
            framing: VecDeque::new(),
            ended: Ended::default(),
            rolled: 0,
            has_unsaved: false,
            failure: None,
        };
        Ok((sink, position))
    }
}

struct Places {
    output: Onceward,
    state: Onceward,
}

impl Places {
    fn locate<T>(&self, result: Result<T>) -> Result<T> {
        self.output.locate_across(&self.state, result)
    }
}

fn log_progress(progress: &Progress) {
    log::failed_cleanups(&progress.cleanup_failures);
}

fn check_record(record: &[u8]) -> Result<()> {
    if record.len() > limits::RECORD {
        let error = Error::new(Code::TooLarge, "").with_cause("the record is too long");
        return Err(error.with_values(limits::RECORD as u64, record.len() as u64));
    }
    Ok(())
}

/// The one writer of a directory's files with one name. Opening it again fences this one.
///
/// # Order of calls
///
/// 1. [`Onceward::sink`] gives the sink and a position. Move your source there.
/// 2. [`write`](Self::write) each record.
/// 3. [`checkpoint`](Self::checkpoint) with the position after the last record: on a timer, also while the
///    source is idle, and whenever [`wants_checkpoint`](Self::wants_checkpoint) says so.
/// 4. Repeat 2 and 3. At the end of the source, [`finish`](Self::finish). To stop before that,
///    checkpoint and [`close`](Self::close).
///
/// With a coordinator of your own, step 3 is [`prepare`](Self::prepare), and later [`commit`](Self::commit).
///
/// # Errors
///
/// A record or a partition that is refused changes nothing. After any other error, open the sink
/// again, and go on from the position that it then gives.
///
/// Only a checkpoint keeps records. Dropping the sink with later ones loses them as a crash would, and
/// says so on standard error.
pub struct Sink {
    core: Box<dyn CoreSink>,
    places: Places,
    location: String,
    compression: Compression,
    roll_size: u64,
    pace: Pace,
    gathered: Gathered,
    /// The batches that come before all that is gathered, oldest first.
    framing: VecDeque<Framing>,
    ended: Ended,
    /// Files that wait for a checkpoint.
    rolled: u32,
    /// Whether it has taken records or files that no call has tried to save.
    has_unsaved: bool,
    /// A failure that lost gathered records: nothing after it may seem to succeed.
    failure: Option<Error>,
}

impl Sink {
    /// Adds one record, with its line ending if it is to have one. Files roll only between records.
    ///
    /// # Errors
    /// [`TooLarge`](Code::TooLarge) for more than [`limits::RECORD`] bytes. Any other ends the sink.
    pub fn write(&mut self, record: &[u8]) -> Result<()> {
        self.write_to("", record)
    }

    /// Adds one record to a partition: a directory such as `dt=2030-01-31/level=info`.
    /// [`partition_name`] makes a part of one from any text.
    pub fn write_to(&mut self, partition: &str, record: &[u8]) -> Result<()> {
        self.gather(partition, record, None, now())
    }

    /// `span` says where in a source the record is.
    pub(crate) fn gather(
        &mut self,
        partition: &str,
        record: &[u8],
        span: Option<Span>,
        now: u64,
    ) -> Result<()> {
        self.check_sound()?;
        check_record(record)?;
        if record.is_empty() {
            return check_partition(partition);
        }
        if !self.gathered.extend(partition, record, span, now, self.batch_size()) {
            check_partition(partition)?;
            self.let_go(partition)?;
            self.gathered.begin(partition, record, span, now);
        }
        self.has_unsaved = true;
        if self.gathered.has_room(0, self.pace) { Ok(()) } else { self.flush_all() }
    }

    /// Whether a record of this length would only be gathered, so that adding it cannot block.
    pub(crate) fn gathers(&self, partition: &str, length: usize) -> bool {
        let size = self.gathered.size_of(partition);
        size.is_some_and(|size| size + length <= self.batch_size())
            && self.gathered.has_room(length, self.pace)
    }

    /// Adds records that lie side by side in `bytes`, each up to the next of `ends`. Without
    /// compression a large batch is not copied on its way.
    pub fn write_batch(&mut self, partition: &str, bytes: &[u8], ends: &[u32]) -> Result<()> {
        self.write_from(partition, bytes, ends, None)
    }

    /// `span` is for all of `bytes`.
    pub(crate) fn write_from(
        &mut self,
        partition: &str,
        bytes: &[u8],
        ends: &[u32],
        span: Option<Span>,
    ) -> Result<()> {
        let starts = [0].into_iter().chain(ends.iter().map(|end| *end as usize));
        let ranges = starts.zip(ends).map(|(start, end)| start..*end as usize);
        let misfit = || {
            Error::new(Code::BadArgument, "")
                .with_cause("the ends of the records must rise, up to the length of the batch")
        };
        if ends.last().map_or(0, |end| *end as usize) != bytes.len() {
            return Err(misfit());
        }
        check_partition(partition)?;
        for range in ranges.clone() {
            check_record(bytes.get(range).filter(|record| !record.is_empty()).ok_or_else(misfit)?)?;
        }
        let now = now();
        if self.compression != Compression::None
            || !(BLOCK / 4..=limits::BATCH).contains(&bytes.len())
        {
            for range in ranges {
                let span = span.map(|all| Span {
                    start: all.start + range.start as u64,
                    end: all.end - (bytes.len() - range.end) as u64,
                    ..all
                });
                self.gather(partition, &bytes[range], span, now)?;
            }
            return Ok(());
        }
        self.flush(partition)?;
        self.has_unsaved = true;
        self.send(partition, Arrival { first: now, last: now }, |core, now| {
            core.write(partition, bytes, ends, span.as_slice(), now)
        })
    }

    /// The entries of the ledger, as of the position that the sink was opened with.
    ///
    /// # Errors
    /// [`BadArgument`](Code::BadArgument) once it has saved a checkpoint.
    pub fn read_entries(&mut self) -> Result<Vec<(String, Vec<u8>)>> {
        let mut all = Vec::new();
        loop {
            let entries = self.places.locate(self.core.read_entries())?;
            if entries.is_empty() {
                return Ok(all);
            }
            all.extend(entries);
        }
    }

    /// Sets or removes an entry of the ledger, which holds what is too large for a position. The next
    /// checkpoint saves that with its position, and writes no entry that has not changed.
    ///
    /// # Errors
    /// [`TooLarge`](Code::TooLarge) past [`limits::ENTRY_KEY`] or [`limits::POSITION`]. Any other ends the sink.
    pub fn set_entry(&mut self, key: &str, value: Option<&[u8]>) -> Result<()> {
        self.places.locate(self.core.set_entry(key, value))
    }

    /// Sets the header for the records that follow. If it is another, they start new files.
    pub fn set_header(&mut self, header: &[u8]) -> Result<()> {
        check_record(header)?;
        let header = frame(self.compression, header)?;
        self.flushed(|core| core.set_header(&header))
    }

    /// Ends every open file. The next checkpoint publishes them.
    pub fn roll(&mut self) -> Result<()> {
        self.flushed(|core| core.roll())
    }

    /// Whether so many files have rolled that a checkpoint should not wait for its time. One holds
    /// at most [`limits::HANDLES`] of them.
    pub fn wants_checkpoint(&self) -> bool {
        self.rolled >= self.pace.rolled_files
    }

    /// Makes all records so far durable together with `position`, then publishes the rolled files.
    ///
    /// It rolls only files whose time is up, so call it also while the source is idle. If nothing
    /// has changed, it writes nothing.
    ///
    /// # Errors
    /// - [`TooLarge`](Code::TooLarge): the position has more than [`limits::POSITION`] bytes.
    /// - [`Fenced`](Code::Fenced): the sink has been opened again. Stop.
    /// - [`Conflict`](crate::Kind::Conflict): another file has the name of one of ours.
    pub fn checkpoint(&mut self, position: &[u8]) -> Result<Progress> {
        self.save(|core| core.checkpoint(position, now())).inspect(log_progress)
    }

    /// Fails with [`Fenced`](Code::Fenced) if another writer has opened the sink. It also works after a
    /// failure, so ask it before you open the sink again, which would fence that writer.
    pub fn check(&mut self) -> Result<()> {
        self.places.locate(self.core.check())
    }

    /// Rolls and publishes every file. The state stays, so that a later run goes on from `position`.
    pub fn finish(mut self, position: &[u8]) -> Result<Progress> {
        self.has_unsaved = false;
        self.save(|core| core.finish(position)).inspect(log_progress)
    }

    /// Ends the sink, and leaves its open files to the next run. Fails with [`Code::Unsaved`] if it has
    /// taken records since the last checkpoint, which are then dropped.
    pub fn close(mut self) -> Result<()> {
        self.take_unsaved().map_or(Ok(()), Err)
    }

    /// Ends the sink as a crash would: the records since the last checkpoint are dropped.
    pub fn abandon(mut self) {
        self.has_unsaved = false;
    }

    fn take_unsaved(&mut self) -> Option<Error> {
        let has_unsaved = std::mem::take(&mut self.has_unsaved);
        has_unsaved.then(|| Error::new(Code::Unsaved, &self.location))
    }

    fn save<T>(&mut self, call: impl FnOnce(&mut dyn CoreSink) -> Result<T>) -> Result<T> {
        let saved = self.give_up_ended().and_then(|()| self.flushed(call));
        // After any other error the caller knows that the sink has ended.
        if !saved
            .as_ref()
            .is_err_and(|error| matches!(error.code(), Code::BadArgument | Code::TooLarge))
        {
            self.rolled = 0;
            self.has_unsaved = false;
        }
        saved
    }

    /// The first phase, for a host with its own coordinator: makes all records so far durable as
    /// checkpoint `number`, and publishes nothing. Numbers rise, from 1 or more. After a crash,
    /// [`SinkOptions::restore`] says what became of it.
    ///
    /// ```
    /// # use onceward::{MemoryStore, Onceward, sink::SinkOptions};
    /// let once = Onceward::new(MemoryStore::new());
    /// let (mut sink, _) = once.sink("out", &SinkOptions::new())?;
    /// sink.write(b"a record\n")?;
    /// sink.prepare(1, b"offset 1")?;
    /// drop(sink); // the coordinator completed checkpoint 1, and then we crashed
    ///
    /// let (_, position) = once.sink("out", &SinkOptions::new().restore(1))?;
    /// assert_eq!(position.unwrap(), b"offset 1");
    /// # Ok::<(), onceward::Error>(())
    /// ```
    pub fn prepare(&mut self, number: u64, position: &[u8]) -> Result<()> {
        self.save(|core| core.prepare(number, position, now()))
    }

    /// The second phase: publishes the files of checkpoint `number` and of those before it.
    /// Committing one again, or an older one, changes nothing.
    pub fn commit(&mut self, number: u64) -> Result<Progress> {
        self.places.locate(self.core.commit(number)).inspect(log_progress)
    }

    /// Forgets a prepared checkpoint that will never complete. Its records belong to the next one.
    pub fn abort(&mut self, number: u64) -> Result<()> {
        self.places.locate(self.core.abort(number))
    }

    /// A frame is never split, so it is no larger than a file may be.
    fn batch_size(&self) -> usize {
        match self.compression == Compression::None {
            true => BLOCK,
            false => self.roll_size.min(FRAME as u64) as usize,
        }
    }

    fn check_sound(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn flushed<T>(&mut self, call: impl FnOnce(&mut dyn CoreSink) -> Result<T>) -> Result<T> {
        self.flush_all()?;
        self.places.locate(call(&mut *self.core))
    }

    fn flush_all(&mut self) -> Result<()> {
        self.check_sound()?;
        let batches = self.gathered.take_all();
        batches.into_iter().try_for_each(|(partition, batch)| self.pass_on(&partition, batch))?;
        self.send_frames(0)
    }

    /// Gives the core all of this partition's records.
    fn flush(&mut self, partition: &str) -> Result<()> {
        self.let_go(partition)?;
        self.send_frames(0)
    }

    /// Ends this partition's batch, which may then be compressed beside the work that follows.
    fn let_go(&mut self, partition: &str) -> Result<()> {
        self.check_sound()?;
        let batch = self.gathered.take(partition);
        if batch.bytes.is_empty() { Ok(()) } else { self.pass_on(partition, batch) }
    }

    fn pass_on(&mut self, partition: &str, batch: Batch) -> Result<()> {
        if self.compression == Compression::None {
            return self.send(partition, batch.arrival, |core, now| {
                core.write(partition, &batch.bytes, &batch.ends, &batch.spans, now)
            });
        }
        self.send_frames(FRAMING - 1)?;
        self.framing.push_back(Framing::start(partition, batch, self.compression));
        Ok(())
    }

    /// Gives the core the oldest frames, until so many are `left`.
    fn send_frames(&mut self, left: usize) -> Result<()> {
        while self.framing.len() > left
            && let Some(oldest) = self.framing.pop_front()
        {
            let frame = oldest.finish().map_err(compression_failed);
            let Frame { partition, bytes, records, spans, arrival } =
                frame.inspect_err(|error| self.failure = Some(error.clone()))?;
            self.send(&partition, arrival, |core, now| {
                core.write_frame(&partition, &bytes, records, &spans, now)
            })?;
        }
        Ok(())
    }

    fn send(
        &mut self,
        partition: &str,
        arrival: Arrival,
        write: impl FnOnce(&mut dyn CoreSink, u64) -> Result<u32>,
    ) -> Result<()> {
        let written = write(&mut *self.core, arrival.first).and_then(|rolled| {
            if arrival.last != arrival.first {
                self.core.touch(partition, arrival.last)?;
            }
            Ok(rolled)
        });
        let written = self.places.locate(written);
        self.rolled = written.inspect_err(|error| self.failure = Some(error.clone()))?;
        Ok(())
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        let is_known = self.failure.is_some() || std::thread::panicking();
        if let Some(error) = self.take_unsaved().filter(|_| !is_known) {
            crate::warn(&error.to_string());
        }
    }
}

impl fmt::Debug for Sink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sink").field("output", &self.places.output).finish_non_exhaustive()
    }
}
