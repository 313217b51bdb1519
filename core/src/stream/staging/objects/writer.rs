//! Writing in the durable mode: whole chunks as they fill, and for the tail only what is new.

use super::assemble::{assemble, takes_unequal_parts};
use super::bucket::{Bucket, payload};
use super::pieces::Pieces;
use super::probe;
use super::survey::{Span, survey};
use crate::access;
use crate::format::Handle;
use crate::format::staged::{Mark, Role};
use crate::store::{At, Fault, PartLimits, Pending, Store};
use crate::stream::staging::staged::Resume;
use crate::stream::staging::staged::Staged;
use crate::{Code, Error, Result, Seed, limits};
use alloc::{collections::VecDeque, string::String, vec::Vec};
use serde::{Deserialize, Serialize};

/// This many tail pieces of one level are replaced by one of the next. A larger number sends each
/// byte fewer times; a smaller one leaves recovery fewer pieces to read.
const FAN_IN: usize = 64;

/// Which chunks are merged on the server, so that a stream of any length fits the part limit.
#[derive(Clone, Copy)]
struct Grouping {
    /// Chunks before this offset each become a part.
    plain: u64,
    /// After it, each so many bytes become one.
    group: u64,
    capacity: u64,
}

impl Grouping {
    fn new(limits: PartLimits, chunk: u64) -> Self {
        let parts = u64::from(limits.max_parts);
        let per_group = (limits.max_part_size / chunk).min(parts / 4).clamp(1, 256);
        let plain = parts / 2 / per_group * per_group;
        // The last group may be unfinished, and so still in single chunks.
        let groups = parts.saturating_sub(plain + per_group);
        let capacity = (plain + (groups + 1) * per_group).saturating_mul(chunk).min(limits::LENGTH);
        Self { plain: plain * chunk, group: per_group * chunk, capacity }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct TailPiece {
    start: Mark,
    end: Mark,
    level: u32,
}

impl TailPiece {
    fn name(self, handle: &Handle) -> String {
        piece_name(handle, self.start, self.end)
    }
}

/// All that a writer knows once its bytes are durable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::stream) struct ParkedWriter {
    tail: Vec<TailPiece>,
    has_staged: bool,
}

/// A piece on its way.
struct Sending {
    name: String,
    size: u64,
    crc: u32,
    request: Pending<()>,
}

impl Sending {
    fn start(bucket: Bucket<'_>, handle: &Handle, bytes: &[u8], start: Mark, end: Mark) -> Self {
        let (name, payload) = (piece_name(handle, start, end), payload(bytes, start, end));
        // The name fixes the bytes, so a request that lands twice or late does no harm.
        let request = bucket.objects.send(&name, payload, None, None);
        Self { name, size: bytes.len() as u64, crc: payload.crc32, request }
    }

    fn finish(self, store: &dyn Store) -> Result<()> {
        let landed = || {
            let found = store.stat(&self.name);
            found.is_ok_and(|found| {
                found.size == self.size && found.crc32.is_none_or(|crc| crc == self.crc)
            })
        };
        match (self.request)() {
            Err(error) if error.fault() == Fault::OutcomeUnknown && landed() => Ok(()),
            sent => sent.at(&self.name),
        }
    }
}

struct NextTail {
    piece: TailPiece,
    /// How many of the tail's pieces it leaves standing.
    kept: usize,
    sending: Sending,
}

fn piece_name(handle: &Handle, start: Mark, end: Mark) -> String {
    String::from(&*handle.place().object(handle.head.attempt, Role::Piece { start, end }))
}

pub(in crate::stream) struct PieceWriter {
    grouping: Grouping,
    /// The unfinished chunk, and where it starts.
    buffer: Vec<u8>,
    chunk_start: Mark,
    /// So many of its first bytes are only in the store, and the buffer starts after them.
    released: usize,
    /// This attempt's pieces of that chunk, and where they end.
    tail: Vec<TailPiece>,
    tail_end: Mark,
    sending: VecDeque<Sending>,
    /// The tail's next piece, while it is on its way.
    next_tail: Option<NextTail>,
    /// Pieces that are dead once everything being sent has arrived.
    covered: Vec<String>,
    /// Whether the store may hold anything of this stream.
    has_staged: bool,
}

impl PieceWriter {
    pub fn open(store: &dyn Store, handle: &Handle, seed: &mut Seed) -> Result<Self> {
        let writer = Self::unprobed(store, handle)?;
        probe::require_exclusion(store, handle, seed)?;
        Ok(writer)
    }

    /// The caller probes the store before anything is sent.
    pub fn unprobed(store: &dyn Store, handle: &Handle) -> Result<Self> {
        Bucket::of(store, handle).map(Self::new)
    }

    fn new(bucket: Bucket<'_>) -> Self {
        Self {
            grouping: Grouping::new(bucket.objects.limits(), bucket.chunk),
            buffer: Vec::new(),
            chunk_start: Mark::default(),
            released: 0,
            tail: Vec::new(),
            tail_end: Mark::default(),
            sending: VecDeque::new(),
            next_tail: None,
            covered: Vec::new(),
            has_staged: false,
        }
    }

    /// Every byte must be durable.
    pub fn park(&self) -> ParkedWriter {
        ParkedWriter { tail: self.tail.clone(), has_staged: self.has_staged }
    }

    /// `kept` spares reading the unfinished chunk back, if it is that chunk.
    pub fn unpark(
        store: &dyn Store,
        handle: &Handle,
        parked: ParkedWriter,
        kept: Vec<u8>,
    ) -> Result<Self> {
        let bucket = Bucket::of(store, handle)?;
        let end = handle.head.end;
        let start = parked.tail.first().map_or(end, |piece| piece.start);
        let fits = start.offset == bucket.piece_store().tail_start(end.offset)
            && parked.tail.is_sorted_by_key(|piece| piece.start.offset)
            && parked.tail.iter().all(|piece| piece.start.offset <= end.offset);
        if !fits {
            let error = Error::new(Code::BadArgument, &handle.target);
            return Err(error.with_cause("this is not what parking the stream gave"));
        }

        let mut writer = Self::new(bucket);
        writer.chunk_start = start;
        writer.tail = parked.tail;
        writer.tail_end = end;
        writer.has_staged = parked.has_staged;
        if start.after(&kept) == end {
            writer.buffer = kept;
        } else {
            writer.released = (end.offset - start.offset) as usize;
        }
        Ok(writer)
    }

    /// Makes the buffer hold the whole unfinished chunk again. The bytes are checked as they are read.
    fn read_back(&mut self, bucket: Bucket<'_>, handle: &Handle) -> Result<()> {
        let length = self.chunk_start.offset + self.released as u64;
        let mut chunk = survey(bucket.piece_store(), handle, length, u64::MAX)?.tail;
        chunk.reserve_exact(self.buffer.len());
        chunk.extend_from_slice(&self.buffer);
        self.buffer = chunk;
        self.released = 0;
        Ok(())
    }

    /// The new attempt takes the unfinished chunk as its own, so attempts meet at whole chunks.
    pub fn resume(
        store: &dyn Store,
        handle: &mut Handle,
        resume: Resume,
        seed: &mut Seed,
    ) -> Result<Self> {
        let bucket = Bucket::of(store, handle)?;
        let found = survey(
            bucket.piece_store(),
            handle,
            resume.length,
            if resume.check { 0 } else { u64::MAX },
        )?;
        if found.repaired {
            Pieces { pieces: bucket.piece_store(), handle }.refuse_revival()?;
        }
        let mut next = handle.clone();
        next.cut(found.tail_start);
        let from = next.fold_point();
        next.hand_over(resume.attempt, from);
        next.head.end = found.tail_start.after(&found.tail);
        let mut writer = Self::open(store, &next, seed)?;
        let folded = &found.spans[found.spans.partition_point(|span| span.start < from)..];
        for group in
            folded.chunk_by(|_, span| !span.start.offset.is_multiple_of(writer.grouping.group))
        {
            merge(bucket, &next, group, seed)?;
        }
        (writer.buffer, writer.has_staged) = (found.tail, true);
        (writer.chunk_start, writer.tail_end) = (found.tail_start, found.tail_start);
        *handle = next;
        Ok(writer)
    }

    pub const fn capacity(&self) -> u64 {
        self.grouping.capacity
    }

    pub const fn held(&self) -> u64 {
        self.buffer.capacity() as u64
    }

    /// The whole stream, if none of it has left memory.
    pub fn unstaged(&self) -> Option<&[u8]> {
        (!self.has_staged).then_some(&self.buffer)
    }

    pub fn write(
        &mut self,
        store: &dyn Store,
        handle: &mut Handle,
        written: &mut Mark,
        mut bytes: &[u8],
        seed: &mut Seed,
    ) -> Result<()> {
        let bucket = Bucket::of(store, handle)?;
        let unfinished = self.released + self.buffer.len();
        if self.released > 0 && (unfinished + bytes.len()) as u64 >= bucket.chunk {
            self.read_back(bucket, handle)?;
        }
        while super::bucket::fill(&mut self.buffer, bucket.chunk, written, &mut bytes) {
            self.wait_until(store, bucket.concurrency() - 1)?;
            self.begin_staging(store, handle)?;
            self.sending.push_back(Sending::start(
                bucket,
                handle,
                &self.buffer,
                self.chunk_start,
                *written,
            ));
            self.covered.extend(self.tail.drain(..).map(|piece| piece.name(handle)));
            self.buffer.clear();
            (self.chunk_start, self.tail_end) = (*written, *written);
            let Grouping { plain, group, .. } = self.grouping;
            if written.offset > plain
                && written.offset.is_multiple_of(group)
                && group > bucket.chunk
            {
                self.merge_group(bucket, handle, *written, seed)?;
            }
            if written.offset == bucket.chunk * u64::from(bucket.objects.limits().max_parts) {
                self.require_unequal_parts(bucket, handle, *written, seed)?;
            }
        }
        Ok(())
    }

    fn begin_staging(&mut self, store: &dyn Store, handle: &Handle) -> Result<()> {
        if !self.has_staged {
            probe::require_prefixes_if_single(store, handle.place())?;
        }
        self.has_staged = true;
        Ok(())
    }

    /// From here on, merged chunks are single parts. No handle must get that far unless it can be published.
    fn require_unequal_parts(
        &mut self,
        bucket: Bucket<'_>,
        handle: &Handle,
        written: Mark,
        seed: &mut Seed,
    ) -> Result<()> {
        self.wait(bucket.store)?;
        let mut reached = handle.clone();
        reached.head.end = written;
        let spans = survey(bucket.piece_store(), &reached, written.offset, u64::MAX)?.spans;
        let Some(merged) = spans.iter().find(|span| span.source.length >= 2 * bucket.chunk) else {
            return Ok(());
        };
        if takes_unequal_parts(bucket, handle, &merged.source, seed)? {
            return Ok(());
        }
        let error = Error::new(Code::TooLarge, &handle.target).with_cause(
            "the store takes only parts of one size, so a longer stream needs a larger one",
        );
        Err(error.with_values(written.offset - 1, written.offset))
    }

    fn merge_group(
        &mut self,
        bucket: Bucket<'_>,
        handle: &mut Handle,
        written: Mark,
        seed: &mut Seed,
    ) -> Result<()> {
        self.wait(bucket.store)?;
        handle.head.end = written;
        let from = written.offset - self.grouping.group;
        let mut spans = survey(bucket.piece_store(), handle, written.offset, from)?.spans;
        spans.retain(|span| span.start.offset >= from);
        let [first, _, ..] = &spans[..] else {
            return Ok(());
        };
        merge(bucket, handle, &spans, seed)?;
        // Older handles still need the chunks of earlier attempts.
        let own = spans.iter().filter(|span| span.start >= handle.head_start());
        self.covered.extend(own.map(|span| span.source.name.clone()));
        handle.hand_over(handle.head.attempt, first.start);
        self.wait(bucket.store)
    }

    fn wait_until(&mut self, store: &dyn Store, most: usize) -> Result<()> {
        while self.sending.len() > most
            && let Some(oldest) = self.sending.pop_front()
        {
            oldest.finish(store)?;
        }
        Ok(())
    }

    /// Waits until every whole chunk is durable.
    pub fn wait(&mut self, store: &dyn Store) -> Result<()> {
        self.wait_until(store, 0)?;
        // What cannot be deleted now goes with the rest of the stream.
        access::delete_all(store, &core::mem::take(&mut self.covered));
        Ok(())
    }

    pub fn wait_out(&mut self) {
        let tail = self.next_tail.take().map(|next| next.sending);
        self.sending.drain(..).chain(tail).for_each(|sending| drop((sending.request)()));
    }

    /// Makes the unfinished chunk durable too.
    pub fn persist_tail(
        &mut self,
        store: &dyn Store,
        handle: &mut Handle,
        written: Mark,
    ) -> Result<()> {
        self.start_tail(store, handle, written)?;
        let covered = self.finish_tail(store, handle)?;
        // What cannot be deleted now goes with the rest of the stream.
        access::delete_all(store, &covered);
        handle.head.end = written;
        Ok(())
    }

    /// Starts to send what is new in the unfinished chunk, and says how many bytes that takes. An empty
    /// stream gets an empty piece, as its trace. [`finish_tail`](Self::finish_tail) must come next.
    pub fn start_tail(
        &mut self,
        store: &dyn Store,
        handle: &Handle,
        written: Mark,
    ) -> Result<usize> {
        if written == self.tail_end && (written.offset > 0 || !self.tail.is_empty()) {
            return Ok(0);
        }
        let mut kept = self.tail.len();
        let mut level = 0;
        while let Some(first) = kept.checked_sub(FAN_IN - 1)
            && self.tail[first].level == level
        {
            kept = first;
            level += 1;
        }
        let start = self.tail.get(kept).map_or(self.tail_end, |piece| piece.start);

        self.begin_staging(store, handle)?;
        let bucket = Bucket::of(store, handle)?;
        let skipped = (start.offset - self.chunk_start.offset) as usize;
        if skipped < self.released {
            self.read_back(bucket, handle)?;
        }
        let bytes = &self.buffer[skipped - self.released..];
        let sending = Sending::start(bucket, handle, bytes, start, written);
        self.next_tail =
            Some(NextTail { piece: TailPiece { start, end: written, level }, kept, sending });
        Ok(bytes.len())
    }

    /// Waits until every byte is durable, and gives the pieces that are dead now.
    pub fn finish_tail(&mut self, store: &dyn Store, handle: &Handle) -> Result<Vec<String>> {
        let next = self.next_tail.take();
        self.wait_until(store, 0)?;
        if let Some(NextTail { piece, kept, sending }) = next {
            sending.finish(store)?;
            self.covered.extend(self.tail.drain(kept..).map(|piece| piece.name(handle)));
            self.tail.push(piece);
            self.tail_end = piece.end;
        }
        Ok(core::mem::take(&mut self.covered))
    }
}

/// Copies neighbouring spans into one piece of the handle's head.
fn merge(bucket: Bucket<'_>, handle: &Handle, spans: &[Span], seed: &mut Seed) -> Result<()> {
    let (Some(first), Some(last)) = (spans.first(), spans.last()) else {
        return Ok(());
    };
    let name = piece_name(handle, first.start, last.end);
    let mut merged = Ok(());
    // The upload may expire, or its last reply be lost.
    for _ in 0..limits::ROUNDS {
        merged = assemble(bucket, handle, &name, spans, seed);
        if merged.is_ok() || bucket.store.stat(&name).is_ok() {
            return Ok(());
        }
        if merged.as_ref().is_err_and(|error| error.code() != Code::Contended) {
            break;
        }
    }
    merged
}
