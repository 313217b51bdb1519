//! A stream: bytes that are staged, persisted to handles, and published in one step.
//!
//! Each open or recovery is an attempt, which writes only names of its own. So recovery changes no
//! stored byte, and a stale writer cannot hurt its successor.

pub(crate) mod area;
pub(crate) mod commit;
pub(crate) mod evidence;
pub(crate) mod exclusion;
pub(crate) mod holder;
mod in_place;
pub(crate) mod intent;
mod options;
pub(crate) mod outcome;
mod receipt;
mod recovery;
pub(crate) mod staging;
pub(crate) mod sweep;
mod table;

#[cfg(feature = "alloc")]
pub(crate) mod book;
#[cfg(feature = "alloc")]
pub(crate) mod group;
#[cfg(feature = "alloc")]
pub(crate) mod listed;
#[cfg(feature = "alloc")]
mod many;
#[cfg(feature = "alloc")]
mod map;
#[cfg(feature = "alloc")]
pub(crate) mod occupant;
#[cfg(feature = "alloc")]
mod parking;
#[cfg(feature = "alloc")]
pub(crate) mod query;
#[cfg(feature = "alloc")]
pub(crate) mod records;
#[cfg(feature = "alloc")]
pub(crate) mod shards;
#[cfg(feature = "alloc")]
mod ticket;
#[cfg(feature = "alloc")]
pub(crate) mod waves;
#[cfg(feature = "alloc")]
mod whole;

pub use commit::{adopt, commit, verify};
#[cfg(feature = "alloc")]
pub(crate) use options::Look;
pub use options::Options;
pub use outcome::Outcome;
pub use sweep::discard;
#[cfg(feature = "alloc")]
pub use {
    group::commit_all,
    parking::Parked,
    records::{Resumable, resumable},
    ticket::Ticket,
    whole::{PutProof, WholeFile},
};

use crate::format::handle::Layout;
use crate::format::staged::{Attempt, Mark};
use crate::format::{Handle, check_name};
use crate::store::{At, EntryKind, Store};
use crate::text::Text;
use crate::{Code, Error, Result, Seed, limits};
use holder::Holder;
use staging::segments::SegmentWriter;
#[cfg(feature = "alloc")]
use {
    crate::store::{Answer, Call, Pending},
    crate::together,
    staging::objects::{self, DirectWriter, PieceWriter, probe},
};

/// One attempt at writing a file.
///
/// `S` points to the store: a `&dyn Store`, or an `Arc` or `Rc` of one. Dropping a stream publishes
/// nothing and deletes nothing.
pub struct Stream<S: StoreRef> {
    store: S,
    /// As of the last persist.
    handle: Handle,
    written: Mark,
    writer: Writer,
    /// Inherited bytes whose checksums were put off.
    unchecked: bool,
    /// Whether the caller has been given a handle, or brought one.
    is_shared: bool,
    seed: Seed,
    #[cfg(feature = "alloc")]
    journal: Option<records::Journal>,
    #[cfg(feature = "alloc")]
    has_ticket: bool,
    /// Whether its probe and its first resume record are still to come.
    #[cfg(feature = "alloc")]
    is_late: bool,
    /// The look at its target, while that is under way.
    #[cfg(feature = "alloc")]
    look: Option<Pending<Answer>>,
}

/// A pointer to a store.
pub trait StoreRef {
    /// The store.
    fn store(&self) -> &dyn Store;
}

impl StoreRef for &(dyn Store + '_) {
    fn store(&self) -> &dyn Store {
        *self
    }
}

#[cfg(feature = "alloc")]
impl StoreRef for alloc::rc::Rc<dyn Store> {
    fn store(&self) -> &dyn Store {
        &**self
    }
}

#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
impl StoreRef for alloc::sync::Arc<dyn Store + Send + Sync> {
    fn store(&self) -> &dyn Store {
        &**self
    }
}

enum Writer {
    Segment(SegmentWriter),
    #[cfg(feature = "alloc")]
    Pieces(PieceWriter),
    #[cfg(feature = "alloc")]
    Direct(DirectWriter),
    /// Why it takes no more bytes.
    Closed(Code),
}

impl<S: StoreRef> Stream<S> {
    /// Starts a new stream to `target`. A target that exists is judged at commit.
    #[inline(always)]
    pub fn open(store: S, target: &str, options: &Options, seed: Seed) -> Result<Self> {
        let mut stream = Self::idle(store, Handle::blank(), seed);
        stream.begin(target, options)?;
        Ok(stream)
    }

    fn begin(&mut self, target: &str, options: &Options) -> Result<()> {
        self.take_up(options)?;
        self.describe(target, options)?;
        self.start().inspect_err(|_| drop(self.discard()))
    }

    /// All else is done in place, since each move of a stream costs a device code and stack.
    #[inline(always)]
    fn idle(store: S, handle: Handle, seed: Seed) -> Self {
        Self {
            #[cfg(feature = "alloc")]
            journal: None,
            #[cfg(feature = "alloc")]
            has_ticket: false,
            #[cfg(feature = "alloc")]
            is_late: false,
            #[cfg(feature = "alloc")]
            look: None,
            store,
            written: Mark::default(),
            handle,
            writer: Writer::Closed(Code::Poisoned),
            unchecked: false,
            is_shared: false,
            seed,
        }
    }

    /// Notes who else keeps its handles.
    #[cfg_attr(not(feature = "alloc"), expect(unused_variables))]
    fn take_up(&mut self, options: &Options) -> Result<()> {
        #[cfg(feature = "alloc")]
        {
            self.journal = options.record.as_deref().map(records::Journal::new).transpose()?;
            self.has_ticket = options.ticket.is_some();
        }
        Ok(())
    }

    #[inline(never)]
    fn describe(&mut self, target: &str, options: &Options) -> Result<()> {
        let store = self.store.store();
        let Self { handle, seed, .. } = self;
        check_name(target)?;
        let (lineage, order) = options.admission().unwrap_or_else(|| (seed.next(), 0));
        handle.lineage = lineage;
        handle.target.push(target);
        handle.staging.push(&options.staging);
        #[cfg(not(feature = "alloc"))]
        observe_target(store, target, options, &mut handle.seen)?;
        #[cfg(feature = "alloc")]
        match options.look {
            Look::Never => {}
            Look::Beside if together::at_once(store) > 1 => {
                self.look = together::start(store, Call::Stat { name: target });
            }
            _ => observe_target(store, target, options, &mut handle.seen)?,
        }
        handle.overwrite = options.overwrite;
        handle.layout = new_layout(store, target, options)?;
        handle.head.attempt = Attempt { order, nonce: seed.next() };
        #[cfg(feature = "alloc")]
        {
            handle.is_flink = options.is_flink;
            self.is_late = options.stage_late && matches!(handle.layout, Layout::Pieces { .. });
        }
        // A compact job's cleanup knows no shards.
        #[cfg(feature = "alloc")]
        if options.admitted.is_none() {
            handle.is_sharded = shards::is_wanted(store, handle.place());
        }
        Ok(())
    }

    #[inline(never)]
    fn start(&mut self) -> Result<()> {
        #[cfg(feature = "alloc")]
        if self.is_late {
            self.writer = Writer::Pieces(PieceWriter::unprobed(self.store.store(), &self.handle)?);
            return Ok(());
        }
        // The record comes first, so that whatever a crash leaves can be found from it.
        self.keep_resume_record()?;
        let store = self.store.store();
        self.writer = match self.handle.layout {
            Layout::Segments => Writer::Segment(SegmentWriter::create(store, &self.handle)?),
            #[cfg(feature = "alloc")]
            Layout::Pieces { .. } => {
                Writer::Pieces(PieceWriter::open(store, &self.handle, &mut self.seed)?)
            }
            #[cfg(feature = "alloc")]
            Layout::Direct { .. } => {
                Writer::Direct(DirectWriter::open(store, &mut self.handle, &mut self.seed)?)
            }
        };
        Ok(())
    }

    /// Does what its opening has put off, since bytes are about to be staged. A failure ends the attempt.
    #[cfg(feature = "alloc")]
    fn catch_up(&mut self) -> Result<()> {
        if let Some(wait) = self.look.take() {
            let target = &self.handle.target;
            let looked = match wait().found_at(target) {
                Ok(Some(Answer::Metadata(found))) if found.kind != EntryKind::Object => {
                    Err(Error::new(Code::TargetNotFile, target))
                }
                looked => looked.map(drop),
            };
            looked.inspect_err(|_| self.close(Code::Poisoned))?;
        }
        if core::mem::take(&mut self.is_late) {
            let started = self.keep_resume_record().and_then(|()| {
                probe::require_exclusion(self.store.store(), &self.handle, &mut self.seed)
            });
            started.inspect_err(|_| drop(self.discard()))?;
        }
        Ok(())
    }

    /// How many bytes the stream holds, durable or not.
    pub const fn position(&self) -> u64 {
        self.written.offset
    }

    /// The handle of the last persist, seal or recovery.
    pub const fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Adds bytes, which are not durable yet. Any failure ends the attempt.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.add(bytes, |written| written.after(bytes))
    }

    /// As [`write`](Self::write), for a caller that computes the CRC-32 of `bytes` faster. With a
    /// wrong one, the stream is found damaged and is not published.
    #[cfg(feature = "alloc")]
    #[doc(hidden)]
    pub fn write_summed(&mut self, bytes: &[u8], crc32: u32) -> Result<()> {
        let length = bytes.len() as u64;
        self.add(bytes, |written| Mark {
            offset: written.offset + length,
            crc: crate::crc::join(written.crc, crc32, length),
        })
    }

    /// `after` moves a mark past `bytes`. An object store cuts them into chunks, and sums those itself.
    fn add(&mut self, bytes: &[u8], after: impl FnOnce(Mark) -> Mark) -> Result<()> {
        #[cfg(feature = "alloc")]
        if matches!(self.writer, Writer::Pieces(_)) && self.would_send(bytes.len()) {
            self.catch_up()?;
        }
        let store = self.store.store();
        let Self { handle, written, .. } = self;
        let room = match &self.writer {
            Writer::Closed(code) => return Err(Error::new(*code, &handle.target)),
            Writer::Segment(_) => limits::LENGTH,
            #[cfg(feature = "alloc")]
            Writer::Pieces(writer) => writer.capacity(),
            #[cfg(feature = "alloc")]
            Writer::Direct(writer) => writer.capacity(),
        };
        let wanted = written.offset + bytes.len() as u64;
        let result = match &mut self.writer {
            _ if wanted > room => {
                let error = Error::new(Code::TooLarge, &handle.target).with_values(room, wanted);
                Err(error
                    .with_cause("the store cannot publish a longer stream with this part size"))
            }
            Writer::Segment(writer) => {
                writer.write(store, handle, bytes).map(|()| *written = after(*written))
            }
            #[cfg(feature = "alloc")]
            Writer::Pieces(writer) => writer.write(store, handle, written, bytes, &mut self.seed),
            #[cfg(feature = "alloc")]
            Writer::Direct(writer) => writer.write(store, handle, written, bytes),
            Writer::Closed(_) => Ok(()),
        };
        result.map_err(|error| self.fail(error))
    }

    /// Makes everything written durable, and returns the handle that resumes from here.
    ///
    /// A failed sync ends the attempt, and is never tried again.
    pub fn persist(&mut self) -> Result<&Handle> {
        self.is_shared = true;
        self.flush(false)?;
        self.keep_resume_record()?;
        Ok(&self.handle)
    }

    /// Persists and ends the stream. Sealing again returns the same handle.
    pub fn seal(&mut self, buffer: &mut [u8]) -> Result<&Handle> {
        self.is_shared = true;
        self.end(buffer)?;
        Ok(&self.handle)
    }

    fn end(&mut self, buffer: &mut [u8]) -> Result<()> {
        if !self.handle.sealed {
            self.flush(true)?;
            if self.unchecked {
                let store = self.store.store();
                let handle = &self.handle;
                verify(store, handle, buffer)
                    .map_err(|error| table::explain(store, handle, error, false, buffer))?;
            }
            self.handle.sealed = true;
            self.close(Code::Sealed);
        }
        self.keep_resume_record()
    }

    /// Seals and publishes. After a failure it can be called again. A job's stream refuses, since
    /// its checkpoint publishes it.
    #[inline(always)]
    pub fn commit(&mut self, buffer: &mut [u8]) -> Result<Outcome> {
        #[cfg(feature = "alloc")]
        if self.has_ticket {
            return Err(Ticket::refuse_commit(&self.handle.target));
        }
        self.publish(buffer)
    }

    /// As [`commit`](Self::commit), also for a stream with a ticket.
    pub(crate) fn publish(&mut self, buffer: &mut [u8]) -> Result<Outcome> {
        #[cfg(feature = "alloc")]
        if self.is_unstaged() {
            return self.publish_unstaged(buffer);
        }
        // The commit checks every byte itself.
        self.unchecked = false;
        self.end(buffer)?;
        let holder = if self.is_shared { Holder::Caller } else { Holder::Nobody };
        #[cfg(feature = "alloc")]
        let holder = if self.journal.is_some() { Holder::Records } else { holder };
        commit::commit_for(self.store.store(), &self.handle, holder, &mut self.seed, buffer)
    }

    /// Whether the store holds nothing of it, so that one put publishes it.
    #[cfg(feature = "alloc")]
    pub(crate) fn is_unstaged(&self) -> bool {
        matches!(&self.writer, Writer::Pieces(writer) if writer.unstaged().is_some())
            && (self.journal.is_none() || self.is_late)
    }

    /// That put. It changes nothing in the stream.
    #[cfg(feature = "alloc")]
    fn put_on(&self, store: &dyn Store, seed: &mut Seed) -> Result<Outcome> {
        let bytes = match &self.writer {
            Writer::Pieces(writer) => writer.unstaged(),
            _ => None,
        };
        let bytes = bytes.ok_or_else(|| Error::new(Code::Poisoned, &self.handle.target))?;
        let mut handle = self.handle.clone();
        handle.head.end = self.written;
        let _litter = probe::require_for_put(store, &handle, handle.replaces(), seed)?;
        objects::commit_unstaged(store, &handle, bytes, seed).map_err(|error| match error.code() {
            // No intent tells a put that never landed from one whose file a consumer has taken.
            Code::OutcomeUnknown if self.is_late => {
                Error::new(Code::Unconfirmed, &handle.target).with_cause(error.cause())
            }
            _ => error,
        })
    }

    #[cfg(feature = "alloc")]
    fn publish_unstaged(&mut self, buffer: &mut [u8]) -> Result<Outcome> {
        let mut seed = self.seed.fork();
        let published = self.put_on(self.store.store(), &mut seed);
        match &published {
            Ok(_) => {
                self.handle.head.end = self.written;
                self.handle.sealed = true;
                self.close(Code::Published);
            }
            // A recorded stream may hold the only copy of its bytes, so they are kept for a later try.
            Err(error) if self.journal.is_some() && error.kind() != crate::Kind::Unavailable => {
                let _ = self.end(buffer);
            }
            Err(_) => {}
        }
        published
    }

    /// Deletes everything that this stream has staged, in all its attempts.
    pub fn discard(&mut self) -> Result<()> {
        #[cfg(feature = "alloc")]
        match &mut self.writer {
            // A request that landed after the sweep would stay for good.
            Writer::Pieces(writer) => writer.wait_out(),
            Writer::Direct(writer) => writer.wait_out(),
            _ => {}
        }
        self.close(Code::Poisoned);
        discard(self.store.store(), &self.handle)
    }

    /// Sets the note that the next resume record carries. See [`Options::record()`].
    #[cfg(feature = "alloc")]
    #[doc(hidden)]
    pub fn set_note(&mut self, note: &[u8]) -> Result<()> {
        let unrecorded = || {
            Error::new(Code::BadArgument, &self.handle.target)
                .with_cause("the stream keeps no record")
        };
        self.journal.as_mut().ok_or_else(unrecorded)?.set_note(note)
    }

    #[cfg_attr(not(feature = "alloc"), expect(unused_variables))]
    fn flush(&mut self, sealing: bool) -> Result<()> {
        #[cfg(feature = "alloc")]
        if matches!(self.writer, Writer::Pieces(_)) {
            self.catch_up()?;
        }
        let store = self.store.store();
        let handle = &mut self.handle;
        let result = match &mut self.writer {
            Writer::Closed(code) => return Err(Error::new(*code, &handle.target)),
            Writer::Segment(writer) => writer.sync(store, handle, self.written),
            #[cfg(feature = "alloc")]
            Writer::Pieces(writer) => match writer.wait(store) {
                // The tail is still in memory, so a failure to send it can be tried again.
                Ok(()) => return writer.persist_tail(store, handle, self.written),
                failed => failed,
            },
            #[cfg(feature = "alloc")]
            Writer::Direct(writer) => writer.flush(store, handle, self.written, sealing),
        };
        result.map_err(|error| self.fail(error))
    }

    /// Ends the attempt.
    fn fail(&mut self, error: Error) -> Error {
        self.close(Code::Poisoned);
        table::explain(self.store.store(), &self.handle, error, false, &mut [0; 64])
    }

    fn keep_resume_record(&mut self) -> Result<()> {
        #[cfg(feature = "alloc")]
        if let Some(journal) = &mut self.journal {
            match journal.keep(self.store.store(), &self.handle) {
                Err(error) if error.code() == Code::Missing => return Err(self.fail(error)),
                kept => kept?,
            }
        }
        Ok(())
    }

    fn close(&mut self, why: Code) {
        if let Writer::Segment(writer) = core::mem::replace(&mut self.writer, Writer::Closed(why)) {
            writer.close(self.store.store());
        }
    }
}

impl<S: StoreRef> Drop for Stream<S> {
    fn drop(&mut self) {
        self.close(Code::Poisoned);
    }
}

impl<S: StoreRef> embedded_io::ErrorType for Stream<S> {
    type Error = Error;
}

/// `flush` persists.
impl<S: StoreRef> embedded_io::Write for Stream<S> {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        Self::write(self, bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> Result<()> {
        self.persist().map(drop)
    }
}

#[cfg_attr(not(feature = "alloc"), expect(unused_variables))]
fn new_layout(store: &dyn Store, target: &str, options: &Options) -> Result<Layout> {
    if store.as_append().is_some() {
        return Ok(Layout::Segments);
    }
    #[cfg(feature = "alloc")]
    if let Some(objects) = store.as_multipart() {
        return objects::new_layout(objects, target, options.direct);
    }
    Err(Error::new(Code::Unsupported, target)
        .with_cause("it can neither append nor upload in parts"))
}

/// Refuses a target that no commit could replace. If overwriting is asked for, notes the version
/// that may be replaced, if there is a target.
#[inline(never)]
fn observe_target(
    store: &dyn Store,
    target: &str,
    options: &Options,
    seen: &mut Text<{ limits::TAG }>,
) -> Result<()> {
    match &store.stat(target).found_at(target)? {
        Some(found) if found.kind != EntryKind::Object => {
            Err(Error::new(Code::TargetNotFile, target))
        }
        Some(found) if options.overwrite && found.version().is_empty() => {
            Err(Error::new(Code::Unsupported, target).with_cause("it cannot overwrite"))
        }
        Some(found) if options.overwrite => {
            seen.push(found.version());
            Ok(())
        }
        _ => Ok(()),
    }
}
