//! The files that a sink is filling: opening, rolling and resuming them, within its bounds.

use super::SinkOptions;
use super::ledger::{Ledger, Ranges, Span};
use crate::checkpoint::{FileSummary, Job};
use crate::format::ledger::Key;
use crate::format::sink::{SinkCheckpoint, SinkNames, Times};
use crate::format::{Handle, name};
use crate::store::Store;
use crate::stream::occupant::{self, Occupant};
use crate::stream::{Look, Options, StoreRef, Stream, Ticket, waves};
use crate::{Code, Error, Result, Seed, Side, limits, together};
use alloc::{collections::BTreeMap, string::String, vec, vec::Vec};
use core::ops::Range;

struct OpenFile<S: StoreRef> {
    stream: Stream<S>,
    times: Times,
    /// Orders the files by their last write, where the clock cannot.
    turn: u64,
    ranges: Ranges,
}

impl<S: StoreRef> OpenFile<S> {
    fn new(stream: Stream<S>, times: Times) -> Self {
        Self { stream, times, turn: 0, ranges: Ranges::default() }
    }

    /// A clock that steps back must not put a roll off for longer than its time.
    fn is_due(&mut self, options: &SinkOptions, now: u64) -> bool {
        self.times =
            Times { opened: self.times.opened.min(now), written: self.times.written.min(now) };
        now - self.times.opened >= options.roll_age || now - self.times.written >= options.roll_idle
    }
}

/// A file that was open at the checkpoint.
struct Resumed {
    handle: Handle,
    times: Times,
    options: Options,
    seed: Seed,
}

impl Resumed {
    /// `None` for one that has been published since a checkpoint that the sink was `rewound` to.
    fn recover<'a>(
        &self,
        store: &'a dyn Store,
        rewound: bool,
        buffer: &mut [u8],
    ) -> Result<Option<Stream<&'a dyn Store>>> {
        let Self { handle, options, seed, .. } = self;
        if rewound
            && matches!(occupant::of(store, handle, handle.target(), buffer)?, Occupant::Ours)
        {
            return Ok(None);
        }
        match Stream::recover(store, handle.clone(), options, seed.again(), buffer) {
            Err(error) if rewound && error.code() == Code::Missing => Ok(None),
            recovered => recovered.map(Some),
        }
    }
}

pub(super) struct Files<S: StoreRef> {
    pub job: Job<S>,
    pub ledger: Ledger<S>,
    pub options: SinkOptions,
    store: S,
    directory: String,
    seed: Seed,
    buffer: Vec<u8>,
    /// By partition.
    open: BTreeMap<String, OpenFile<S>>,
    /// The targets of the files that the caller writes, by lineage.
    begun: BTreeMap<u64, String>,
    /// Rolled files whose last bytes are still to be sent, together.
    rolled: Vec<Stream<S>>,
    /// Since the last checkpoint.
    pub sealed: Vec<Handle>,
    pub next: u64,
    /// That of the open files, and that of the next record.
    format: u128,
    wanted_format: u128,
    turn: u64,
    /// The one partition whose chunks may be on their way to an object store.
    sending: String,
    /// How many files were rolled only to make room.
    pub evicted: u64,
    /// How many records with spans each unpublished file has, by its number.
    pub records: BTreeMap<u64, u64>,
}

/// The bytes of one write.
pub(super) struct Batch<'a> {
    pub bytes: &'a [u8],
    /// Where a file may end. They rise, and the last is the length of `bytes`.
    pub ends: &'a [u32],
    pub spans: &'a [Span],
    /// How many records lie between two ends.
    pub records_each: u32,
}

impl<S: StoreRef + Clone> Files<S> {
    pub fn new(
        job: Job<S>,
        ledger: Ledger<S>,
        store: S,
        directory: &str,
        options: &SinkOptions,
        seed: Seed,
    ) -> Self {
        Self {
            job,
            ledger,
            options: options.clone(),
            store,
            directory: directory.into(),
            seed,
            buffer: vec![0; limits::BUFFER],
            open: BTreeMap::new(),
            begun: BTreeMap::new(),
            rolled: Vec::new(),
            sealed: Vec::new(),
            next: 1,
            format: 0,
            wanted_format: options.format(),
            turn: 0,
            sending: String::new(),
            evicted: 0,
            records: BTreeMap::new(),
        }
    }

    pub fn names(&self) -> SinkNames<'_> {
        SinkNames(&self.options.name)
    }

    pub fn set_header(&mut self, header: &[u8]) {
        self.options.header = header.into();
        self.wanted_format = self.options.format();
    }

    /// Goes on from a checkpoint. After a rollback, it loses the files that were published since.
    pub fn resume(&mut self, checkpoint: &mut SinkCheckpoint, rewound: bool) -> Result<()> {
        self.next = checkpoint.next;
        self.format = checkpoint.format;
        self.ledger.resume(checkpoint.ledger.clone());
        let mut files = Vec::new();
        for (handle, times) in core::mem::take(&mut checkpoint.open) {
            let ticket = self.job.admit(Some(&handle)).map_err(on_state)?;
            let options = Options::new().ticket(&ticket)?;
            files.push(Resumed { handle, times, options, seed: self.seed.fork() });
        }
        if let [first, _, ..] = &files[..] {
            waves::probe_ahead(self.store.store(), &first.handle, &mut self.seed);
        }

        let store = self.store.store();
        let streams =
            together::each_buffered(store, &files, &mut self.buffer, |store, file, buffer| {
                let stream = file.recover(store, rewound, buffer)?;
                Ok(stream.map(|stream| stream.moved_to(self.store.clone())))
            });
        for (Resumed { handle, times, .. }, stream) in files.into_iter().zip(streams) {
            let Some(stream) = stream? else {
                self.job.release(handle.lineage());
                continue;
            };
            let partition = name::below(&self.directory, name::split(handle.target()).0);
            self.open.insert(partition.into(), OpenFile::new(stream, times));
            checkpoint.open.push((handle, times));
        }
        Ok(())
    }

    pub fn write(&mut self, partition: &str, batch: Batch<'_>, now: u64) -> Result<()> {
        let Batch { bytes, mut ends, spans, records_each } = batch;
        if self.format != self.wanted_format {
            self.roll_all()?;
            self.format = self.wanted_format;
        }
        let (size, mut start) = (self.options.roll_size, 0);
        while let Some(first) = ends.first() {
            if self.open.get_mut(partition).is_some_and(|file| {
                file.is_due(&self.options, now)
                    || file.stream.position() + u64::from(first - start) > size
            }) {
                self.roll(partition)?;
            }
            let mut file = match self.open.remove(partition) {
                Some(file) => file,
                None => self.start(partition, now)?,
            };
            let room = size.saturating_sub(file.stream.position());
            let count = ends.partition_point(|end| u64::from(end - start) <= room).max(1);
            let end = ends[count - 1];
            self.append(partition, &mut file.stream, &bytes[start as usize..end as usize])?;
            let records = count as u64 * u64::from(records_each);
            self.record_ranges(&mut file, spans, start..end, records)?;
            (start, ends) = (end, &ends[count..]);
            if file.stream.position() >= size {
                self.seal(file.stream)?;
            } else {
                self.turn += 1;
                (file.times.written, file.turn) = (now, self.turn);
                self.open.insert(partition.into(), file);
            }
        }
        self.bound_memory()
    }

    /// `file` has got `part` of the bytes of a write.
    fn record_ranges(
        &mut self,
        file: &mut OpenFile<S>,
        spans: &[Span],
        part: Range<u32>,
        records: u64,
    ) -> Result<()> {
        if spans.is_empty() {
            return Ok(());
        }
        let number = self.names().number(file.stream.handle().target()).unwrap_or_default();
        *self.records.entry(number).or_default() += records;
        for (source, (start, taken)) in file.ranges.add(spans, part, records) {
            let key = Key::Range { file: number, source, start };
            self.ledger.set(&mut self.job, key, Some(taken.to_bytes())).map_err(on_state)?;
        }
        Ok(())
    }

    /// How many records these published files have. It forgets them, and all files up to the watermark.
    pub fn take_records(&mut self, published: &[FileSummary], watermark: u64) -> u64 {
        let names = SinkNames(&self.options.name);
        let numbers = published.iter().filter_map(|file| names.number(&file.target));
        let counts = numbers.filter_map(|number| self.records.remove(&number));
        let sum = counts.fold(0, u64::saturating_add);
        self.records.retain(|number, _| *number > watermark);
        sum
    }

    pub fn touch(&mut self, partition: &str, now: u64) {
        if let Some(file) = self.open.get_mut(partition) {
            file.times.written = now;
        }
    }

    /// Each stream may keep several chunks under way, so only one at a time is let to.
    fn append(&mut self, partition: &str, stream: &mut Stream<S>, bytes: &[u8]) -> Result<()> {
        if stream.would_send(bytes.len()) && self.sending != partition {
            let before = core::mem::replace(&mut self.sending, partition.into());
            self.open.get_mut(&before).map_or(Ok(()), |file| file.stream.wait_for_sends())?;
        }
        stream.write(bytes)
    }

    /// On an object store each open file holds its last chunk.
    fn bound_memory(&mut self) -> Result<()> {
        if self.store.store().as_append().is_some() {
            return Ok(());
        }
        while self.open.values().map(|file| file.stream.held()).sum::<u64>() > limits::OPEN_BYTES {
            self.evict(|file| (u64::MAX - file.stream.held(), file.turn))?;
        }
        Ok(())
    }

    fn evict<K: Ord>(&mut self, rank: impl Fn(&OpenFile<S>) -> K) -> Result<()> {
        self.evicted += 1;
        let first = self.open.iter().min_by_key(|(_, file)| rank(file));
        first.map(|(partition, _)| partition.clone()).map_or(Ok(()), |first| self.roll(&first))
    }

    fn start(&mut self, partition: &str, now: u64) -> Result<OpenFile<S>> {
        while self.open.len() >= self.options.max_open as usize {
            self.evict(|file| (file.turn, file.times.written))?;
        }
        let (target, ticket) = self.admit(partition, &self.options.suffix.clone())?;
        let options = Options { look: Look::Beside, ..Options::new() }.ticket(&ticket)?;
        let mut stream = Stream::open(self.store.clone(), &target, &options, self.seed.fork())?;
        stream.write(&self.options.header)?;
        Ok(OpenFile::new(stream, Times { opened: now, written: now }))
    }

    fn admit(&mut self, partition: &str, suffix: &str) -> Result<(String, Ticket)> {
        let own = self.names().file(self.next, suffix);
        self.next += 1;
        Ok((
            name::join(&name::join(&self.directory, partition), &own),
            self.job.admit(None).map_err(on_state)?,
        ))
    }

    fn roll(&mut self, partition: &str) -> Result<()> {
        self.open.remove(partition).map_or(Ok(()), |file| self.seal(file.stream))
    }

    pub fn roll_all(&mut self) -> Result<()> {
        core::mem::take(&mut self.open).into_values().try_for_each(|file| self.seal(file.stream))
    }

    fn seal(&mut self, mut stream: Stream<S>) -> Result<()> {
        stream.wait_for_sends()?;
        self.rolled.push(stream);
        if Stream::are_enough_to_send(&self.rolled) {
            Stream::send_tails(&mut Vec::from_iter(&mut self.rolled))?;
            self.seal_rolled()?;
        }
        Ok(())
    }

    fn seal_rolled(&mut self) -> Result<()> {
        for mut stream in core::mem::take(&mut self.rolled) {
            self.sealed.push(stream.seal(&mut self.buffer)?.clone());
        }
        Ok(())
    }

    /// How many rolled files wait for a checkpoint.
    pub const fn waiting(&self) -> usize {
        self.rolled.len() + self.sealed.len()
    }

    /// Names a file that the caller writes. It comes after all records so far, and before later ones.
    pub fn begin_file(&mut self, partition: &str, suffix: &str) -> Result<(String, Ticket)> {
        self.roll(partition)?;
        let (target, ticket) = self.admit(partition, suffix)?;
        self.begun.insert(ticket.lineage, target.clone());
        Ok((target, ticket))
    }

    pub fn add_file(&mut self, file: &Handle) -> Result<()> {
        let is_begun =
            self.begun.get(&file.lineage()).is_some_and(|target| target == file.target());
        if !is_begun || !file.is_sealed() || file.is_direct() {
            return Err(Error::new(Code::BadArgument, file.target())
                .with_cause("a sink takes, once, a sealed file that it has begun"));
        }
        self.begun.remove(&file.lineage());
        self.sealed.push(file.clone());
        Ok(())
    }

    pub fn drop_file(&mut self, lineage: u64) {
        if self.begun.remove(&lineage).is_some() {
            self.job.release(lineage);
        }
    }

    /// Rolls the files whose time is up, and makes the others durable.
    pub fn persist(&mut self, number: u64, position: &[u8], now: u64) -> Result<SinkCheckpoint> {
        let options = &self.options;
        let due: Vec<_> = self.open.extract_if(.., |_, file| file.is_due(options, now)).collect();
        due.into_iter().try_for_each(|(_, file)| self.seal(file.stream))?;
        let open = self.open.values_mut().map(|file| &mut file.stream);
        Stream::send_tails(&mut Vec::from_iter(open.chain(&mut self.rolled)))?;
        self.seal_rolled()?;
        let persisted =
            self.open.values_mut().map(|file| Ok((file.stream.persist()?.clone(), file.times)));
        let open: Vec<_> = persisted.collect::<Result<_>>()?;
        let unsealed = open
            .iter()
            .map(|(file, _)| file.target())
            .chain(self.begun.values().map(|target| &**target));
        let lowest =
            unsealed.filter_map(|target| self.names().number(target)).fold(self.next, u64::min);
        let mut sealed = core::mem::take(&mut self.sealed);
        // So that a reader of one directory never sees a file before those that it follows.
        sealed.sort_by_cached_key(|file| self.names().number(file.target()));
        let (next, format) = (self.next, self.format);
        Ok(SinkCheckpoint {
            number,
            position: Some(position.into()),
            next,
            lowest,
            format,
            open,
            sealed,
            ledger: self.ledger.snapshot(&mut self.job).map_err(on_state)?,
        })
    }
}

/// For an error of the sink's checkpoints, which may be in another store than its files.
pub(super) fn on_state(error: Error) -> Error {
    error.on(Side::Other)
}
