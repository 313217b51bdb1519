//! Finding sound objects for every byte of a handle.
//!
//! Any pieces of the right attempts will do. A live writer may replace small ones by a larger one
//! meanwhile, so damage is believed only once the listing holds still.

use super::bucket::PieceStore;
use crate::access;
use crate::format::Handle;
use crate::format::name;
use crate::format::staged::{Attempt, Mark, Role, StagedName};
use crate::store::{At, Source, StoreResult};
use crate::stream::listed;
use crate::{Code, Error, Kind, Result, crc, limits, together};
use alloc::{collections::BTreeMap, format, string::String, vec, vec::Vec};

/// Where the bytes of a handle are.
pub(super) struct Survey {
    /// The whole chunks, in order.
    pub spans: Vec<Span>,
    /// Where they end.
    pub tail_start: Mark,
    /// The rest.
    pub tail: Vec<u8>,
    /// Whether an older revision stands in for some object.
    pub repaired: bool,
}

/// A range of one stored object.
#[derive(Clone)]
pub(super) struct Span {
    pub source: Source,
    pub start: Mark,
    pub end: Mark,
}

#[derive(Clone, PartialEq, Eq)]
struct Piece {
    attempt: Attempt,
    start: Mark,
    end: Mark,
    path: String,
    size: u64,
    version: Option<String>,
    revision: Option<String>,
}

pub(super) fn read(
    pieces: PieceStore<'_>,
    name: &str,
    revision: Option<&str>,
    at: u64,
    block: &mut [u8],
) -> StoreResult<usize> {
    match (revision, pieces.store.as_history()) {
        (Some(revision), Some(history)) => history.read_revision(name, revision, at, block),
        _ => pieces.store.read(name, at, block),
    }
}

/// Finds the first `length` bytes of `handle`. Checks all lengths, and checksums from `check_from` on.
pub(super) fn survey(
    pieces: PieceStore<'_>,
    handle: &Handle,
    length: u64,
    check_from: u64,
) -> Result<Survey> {
    let fetched = BTreeMap::new();
    let mut search = Search { pieces, handle, length, check_from, buffer: Vec::new(), fetched };
    let mut pieces = search.current()?;
    search.fetch_ahead(&pieces)?;
    for _ in 0..limits::ROUNDS {
        let covered = search.cover(&pieces);
        search.fetched.clear();
        let damage = match covered {
            Err(error) if error.kind() == Kind::Damaged => error,
            done => return done,
        };
        let again = search.current()?;
        if again != pieces {
            pieces = again;
            continue;
        }
        let older = search.older()?;
        if older.is_empty() {
            return Err(damage);
        }
        pieces.extend(older);
        return search
            .cover(&pieces)
            .map_err(|error| if error.kind() == Kind::Damaged { damage } else { error });
    }
    Err(Error::new(Code::Contended, &handle.place().directory()))
}

struct Search<'a> {
    pieces: PieceStore<'a>,
    handle: &'a Handle,
    length: u64,
    check_from: u64,
    buffer: Vec<u8>,
    /// By their paths. Each serves once.
    fetched: BTreeMap<String, Fetched>,
}

enum Fetched {
    Bytes(Vec<u8>),
    Checksum(Option<u32>),
}

impl Search<'_> {
    /// Asks at once for what the search would ask of each piece in turn: the bytes of the tail, and
    /// the checksums of whole chunks.
    fn fetch_ahead(&mut self, pieces: &[Piece]) -> Result<()> {
        if together::at_once(self.pieces.store) == 1 {
            return Ok(());
        }
        let tail_start = self.pieces.tail_start(self.length);
        let is_tail = |piece: &Piece| piece.end.offset > tail_start;
        let is_needed = |piece: &Piece| {
            self.handle.ranges().any(|(start, link)| {
                link.attempt == piece.attempt
                    && start.offset < piece.end.offset
                    && piece.start.offset < link.end.offset
            })
        };
        // Flink's files share a bound on memory that has no room for a second copy of a tail.
        let mut room = if self.handle.is_flink { 0 } else { self.pieces.chunk };
        let mut wanted = Vec::new();
        for piece in pieces.iter().filter(|piece| is_needed(piece)) {
            if is_tail(piece) && piece.size <= room {
                room -= piece.size;
                wanted.push(piece);
            } else if !is_tail(piece) && piece.start.offset >= self.check_from {
                wanted.push(piece);
            }
        }
        if wanted.len() < 2 {
            return Ok(());
        }

        let answers = together::each(self.pieces.store, &wanted, |store, piece| {
            if is_tail(piece) {
                return access::read_whole(store, &piece.path, piece.size, usize::MAX)
                    .map(Fetched::Bytes);
            }
            Ok(Fetched::Checksum(store.stat(&piece.path).needed_at(&piece.path)?.crc32))
        });
        for (piece, answer) in wanted.into_iter().zip(answers) {
            match answer {
                Ok(fetched) => _ = self.fetched.insert(piece.path.clone(), fetched),
                Err(error) if error.kind() == Kind::Unavailable => return Err(error),
                // The search meets it again, if it needs this piece.
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// The pieces that start within the bytes wanted. Those that a live writer adds do not count.
    fn piece(&self, name: &StagedName, path: String, size: u64) -> Option<Piece> {
        let Role::Piece { start, end } = name.role else {
            return None;
        };
        let piece =
            Piece { attempt: name.attempt, start, end, path, size, version: None, revision: None };
        (start.offset < self.length).then_some(piece)
    }

    fn current(&self) -> Result<Vec<Piece>> {
        let place = self.handle.place();
        let objects = listed::of_stream(self.pieces.store, place)?;
        let listed = |object: listed::StagedObject| {
            let version =
                Some(object.found.version()).filter(|tag| !tag.is_empty()).map(String::from);
            Some(Piece { version, ..self.piece(&object.name, object.path, object.found.size)? })
        };
        Ok(objects.into_iter().filter_map(listed).collect())
    }

    fn older(&self) -> Result<Vec<Piece>> {
        let Some(history) = self.pieces.store.as_history() else {
            return Ok(Vec::new());
        };
        let (place, directory) = (self.handle.place(), self.handle.place().directory());
        let revisions = match history.revisions(&directory, &place.prefix()).at(&directory) {
            // Repair is a bonus: without the permission for it, the damage is what to report.
            Err(error) if error.kind() == Kind::Refused => Vec::new(),
            listed => listed?,
        };
        let listed = |revision: crate::store::Revision| {
            let (name, path) =
                (StagedName::parse(&revision.name)?, name::join(&directory, &revision.name));
            Some(Piece { revision: Some(revision.id), ..self.piece(&name, path, revision.size)? })
        };
        Ok(revisions.into_iter().filter_map(listed).collect())
    }

    fn cover(&mut self, pieces: &[Piece]) -> Result<Survey> {
        let mut found = Survey {
            spans: Vec::new(),
            tail_start: Mark::default(),
            tail: Vec::new(),
            repaired: false,
        };
        let (mut at, tail_start) = (Mark::default(), self.pieces.tail_start(self.length));
        for (_, link) in self.handle.ranges() {
            let mut ahead: Vec<_> =
                pieces.iter().filter(|piece| piece.attempt == link.attempt).collect();
            ahead.sort_by_key(|piece| core::cmp::Reverse(piece.start));
            let mut here = Vec::new();
            while at.offset < link.end.offset.min(self.length) {
                here.extend(core::iter::from_fn(|| {
                    ahead.pop_if(|piece| piece.start.offset <= at.offset)
                }));
                here.retain(|piece: &&Piece| {
                    let whole_chunks = piece.end.offset.is_multiple_of(self.pieces.chunk);
                    let joins = piece.start.offset < at.offset || piece.start == at;
                    joins
                        && piece.end.offset > at.offset
                        && (at.offset >= tail_start || whole_chunks)
                });
                here.sort_by_key(|piece| (core::cmp::Reverse(piece.end), piece.revision.is_some()));
                let gap_end = ahead
                    .last()
                    .map_or(link.end.offset, |next| next.start.offset.min(link.end.offset));
                at = self
                    .take_any(&here, at, link.end, &mut found)?
                    .ok_or_else(|| self.gap(link.attempt, at, gap_end))?;
            }
            if at.offset == link.end.offset && at != link.end {
                let error = Error::new(Code::WrongChecksum, &self.handle.place().directory());
                return Err(error.with_values(link.end.crc.into(), at.crc.into()));
            }
        }
        Ok(found)
    }

    fn gap(&self, attempt: Attempt, at: Mark, end: u64) -> Error {
        let place = self.handle.place();
        let name = format!(
            "{}/{}{:016x}{:016x}.{:016x}-*",
            &*place.directory(),
            &*place.prefix(),
            attempt.order,
            attempt.nonce,
            at.offset
        );
        Error::new(Code::Missing, &name)
            .with_cause(&format!("no piece holds bytes {} to {end}", at.offset))
    }

    /// Takes the first sound piece, and returns how far it reaches. If none is, the first one's damage counts.
    fn take_any(
        &mut self,
        pieces: &[&Piece],
        at: Mark,
        link_end: Mark,
        found: &mut Survey,
    ) -> Result<Option<Mark>> {
        let mut damage = None;
        for piece in pieces {
            let kept = found.tail.len();
            match self.take(piece, at, link_end, found) {
                Err(error) if error.kind() == Kind::Damaged => damage = damage.or(Some(error)),
                taken => return taken.map(Some),
            }
            found.tail.truncate(kept);
        }
        damage.map_or(Ok(None), Err)
    }

    fn take(
        &mut self,
        piece: &Piece,
        at: Mark,
        link_end: Mark,
        found: &mut Survey,
    ) -> Result<Mark> {
        let size = piece.end.offset - piece.start.offset;
        if piece.size != size {
            return Err(Error::new(Code::WrongLength, &piece.path).with_values(size, piece.size));
        }
        let known_end = if piece.end.offset <= link_end.offset { piece.end } else { link_end };
        let tail_start = self.pieces.tail_start(self.length);
        let span_end = if known_end.offset > tail_start {
            self.scan(
                piece,
                at,
                tail_start.max(at.offset),
                known_end.offset.min(self.length),
                &mut found.tail,
            )?
        } else {
            let checked = at.offset >= self.check_from || piece.revision.is_some();
            if checked && !self.store_vouches(piece)? {
                self.scan(piece, at, at.offset, at.offset, &mut found.tail)?;
            }
            known_end
        };
        found.repaired |= piece.revision.is_some();
        if at.offset < tail_start {
            let source = Source {
                name: piece.path.clone(),
                revision: piece.revision.clone(),
                version: piece.version.clone(),
                offset: at.offset - piece.start.offset,
                length: span_end.offset - at.offset,
            };
            found.spans.push(Span { source, start: at, end: span_end });
            found.tail_start = span_end;
        }
        Ok(span_end.after(&found.tail[span_end.offset.saturating_sub(tail_start) as usize..]))
    }

    /// Whether the store reports the right checksum, which saves reading the piece.
    fn store_vouches(&mut self, piece: &Piece) -> Result<bool> {
        if piece.revision.is_some() {
            return Ok(false);
        }
        let expected = crc::of_range(piece.start.crc, piece.end.crc, piece.size);
        let reported = match self.fetched.remove(&piece.path) {
            Some(Fetched::Checksum(crc)) => crc,
            _ => self.pieces.store.stat(&piece.path).needed_at(&piece.path)?.crc32,
        };
        match reported {
            Some(found) if found != expected => Err(wrong_checksum(piece, expected, found)),
            reported => Ok(reported.is_some()),
        }
    }

    /// Reads and checks the whole piece. Adds its bytes from `keep_from` to `keep_to` to `tail`, and
    /// returns the mark at `keep_from`.
    fn scan(
        &mut self,
        piece: &Piece,
        at: Mark,
        keep_from: u64,
        keep_to: u64,
        tail: &mut Vec<u8>,
    ) -> Result<Mark> {
        let wanted = piece.size.min(self.pieces.chunk) as usize;
        if self.buffer.len() < wanted {
            self.buffer = vec![0; wanted];
        }
        let (pieces, mut running, mut first_kept) = (self.pieces, piece.start, at);
        let fetched = self.fetched.remove(&piece.path).filter(|_| piece.revision.is_none());
        let read = |offset, block: &mut [u8]| match &fetched {
            Some(Fetched::Bytes(bytes)) if bytes.len() == block.len() => {
                block.copy_from_slice(bytes);
                Ok(bytes.len())
            }
            _ => read(pieces, &piece.path, piece.revision.as_deref(), offset, block),
        };
        access::scan(&read, &piece.path, 0..piece.size, &mut self.buffer, &mut |_, block| {
            let within = |offset: u64| {
                offset.saturating_sub(running.offset).min(block.len() as u64) as usize
            };
            let (from, to) = (within(keep_from), within(keep_to));
            tail.extend_from_slice(&block[from..to]);
            running = running.after(&block[..from]);
            if running.offset == keep_from {
                first_kept = running;
            }
            running = running.after(&block[from..]);
            Ok(())
        })?;
        if running != piece.end {
            let [expected, found] =
                [piece.end, running].map(|end| crc::of_range(piece.start.crc, end.crc, piece.size));
            return Err(wrong_checksum(piece, expected, found));
        }
        Ok(first_kept)
    }
}

fn wrong_checksum(piece: &Piece, expected: u32, found: u32) -> Error {
    Error::new(Code::WrongChecksum, &piece.path).with_values(expected.into(), found.into())
}
