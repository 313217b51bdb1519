//! The operator state of `FileSink` and of the SQL sink, down to their unfinished files.
//!
//! Other sinks use the same names for their state, so a magic number decides what is read.

use super::recoverable::{self, Staging};
use super::snappy::Chunks;
use crate::audit::address;
use crate::audit::reader::{Parsed, Reader};
use crate::limits;
use alloc::{format, rc::Rc, string::String, vec::Vec};
use core::ops::RangeInclusive;

const BUCKET: u32 = 0x1e76_4b79;
const COLLECTOR: u32 = 0xb91f_252c;
const COMMITTABLE: u32 = 0x1e76_5c80;
const OPEN: u32 = 0xb3a4_073d;
const PENDING: u32 = 0x2c85_3c89;
const REQUESTS: u32 = 0xa946_be83;
const REQUEST: u32 = 0x2fc6_1e19;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum StateKind {
    Writer,
    Committer,
    CompactionPlanner,
    Compactor,
}

impl StateKind {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "writer_raw_states" | "bucket-states" => Some(Self::Writer),
            "streaming_committer_raw_states" => Some(Self::Committer),
            "remaining_compact_commit_raw_state" => Some(Self::CompactionPlanner),
            "remaining_requests_raw_state" => Some(Self::Compactor),
            _ => None,
        }
    }

    const fn magic(self) -> u32 {
        match self {
            Self::Writer => BUCKET,
            Self::Committer => COLLECTOR,
            Self::CompactionPlanner => COMMITTABLE,
            Self::Compactor => REQUESTS,
        }
    }
}

/// What a restore does with a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// It goes on writing.
    Open,
    /// It publishes it.
    Pending,
    /// It publishes it, and a compactor then reads it.
    ToCompact,
}

pub(super) struct SinkFile {
    pub operator: Rc<str>,
    pub role: Role,
    /// The address that it will have; empty if the state does not tell.
    pub target: String,
    /// The directories between the sink's own and the file, which Flink calls a bucket.
    partition: String,
    pub staging: Staging,
}

impl SinkFile {
    /// The address of the sink's directory.
    pub fn output(&self) -> &str {
        let directory = address::split(&self.target).0;
        let above = directory.strip_suffix(self.partition.trim_matches('/'));
        above
            .and_then(|above| above.strip_suffix('/'))
            .filter(|it| !it.is_empty())
            .unwrap_or(directory)
    }
}

/// Reads one list, whose elements start at `offsets` in `stream`.
pub(super) fn read(
    stream: Reader<'_>,
    offsets: &[u64],
    kind: StateKind,
    operator: &Rc<str>,
    files: &mut Vec<SinkFile>,
) -> Parsed<()> {
    let mut header = stream;
    let is_compressed = version(&mut header, 1..=6)? >= 6 && header.flag()?;
    let mut list = List { operator, files, partition: String::new(), near: String::new() };
    for (at, offset) in offsets.iter().enumerate() {
        let end = offsets.get(at + 1).copied().unwrap_or(stream.left());
        let mut rest = stream;
        rest.skip(*offset)?;
        let length = end.checked_sub(*offset);
        let element =
            rest.take(length.ok_or_else(|| rest.malformed(0, "its elements overlap"))?)?;
        if is_compressed {
            let chunks = Chunks::new(element);
            list.element(chunks.reader(), kind).map_err(|flaw| chunks.locate(flaw))?;
        } else {
            list.element(element, kind)?;
        }
    }
    Ok(())
}

/// A magic number with one flipped bit is damage, and not another sink's.
const fn resembles(found: u32, magic: u32) -> bool {
    (found ^ magic).count_ones() <= 1
}

fn version(reader: &mut Reader<'_>, known: RangeInclusive<u32>) -> Parsed<u32> {
    let version = reader.u32()?;
    check_version(reader, version, known).map(|()| version)
}

fn check_version(reader: &Reader<'_>, version: u32, known: RangeInclusive<u32>) -> Parsed<()> {
    match version {
        _ if known.contains(&version) => Ok(()),
        1..256 => Err(reader.unsupported(0, format!("a part of it has the version {version}"))),
        _ => Err(reader.malformed(0, format!("{version} is no version"))),
    }
}

/// Bytes, with the version of the serializer that wrote them.
#[derive(Clone, Copy)]
struct Versioned<'a> {
    version: u32,
    body: Reader<'a>,
}

impl<'a> Versioned<'a> {
    fn read(reader: &mut Reader<'a>) -> Parsed<Self> {
        Ok(Self { version: reader.u32()?, body: reader.blob()? })
    }

    /// Many, which share their version.
    fn each(reader: &mut Reader<'a>, mut visit: impl FnMut(Self) -> Parsed<()>) -> Parsed<()> {
        let version = reader.u32()?;
        (0..reader.count()?).try_for_each(|_| visit(Self { version, body: reader.blob()? }))
    }

    fn has_magic(mut self, magic: u32) -> Parsed<bool> {
        Ok(self.body.left() >= 4 && resembles(self.body.u32()?, magic))
    }

    fn plain(self, known: RangeInclusive<u32>) -> Parsed<Reader<'a>> {
        check_version(&self.body, self.version, known).map(|()| self.body)
    }

    fn after_magic(self, magic: u32, known: RangeInclusive<u32>) -> Parsed<Reader<'a>> {
        let mut body = self.plain(known)?;
        match body.u32()? {
            found if found == magic => Ok(body),
            found => Err(body.malformed(4, format!("{found:08X} is not the magic {magic:08X}"))),
        }
    }
}

struct List<'a> {
    operator: &'a Rc<str>,
    files: &'a mut Vec<SinkFile>,
    /// Of the files that are being read.
    partition: String,
    /// The address of their directory, where the state has that.
    near: String,
}

impl List<'_> {
    fn element(&mut self, mut reader: Reader<'_>, kind: StateKind) -> Parsed<()> {
        // Its length, a version, and another length come before the magic.
        let mut ahead = reader;
        if ahead.left() < 16 || ahead.count()? < 12 {
            return Ok(());
        }
        ahead.skip(8)?;
        if !resembles(ahead.u32()?, kind.magic()) {
            return Ok(());
        }

        let mut element = reader.blob()?;
        let state = Versioned::read(&mut element)?;
        match kind {
            StateKind::Writer => self.bucket(state),
            StateKind::Committer => self.collector(state),
            StateKind::CompactionPlanner => self.committable(state, Role::ToCompact),
            StateKind::Compactor => self.requests(state),
        }
    }

    fn bucket(&mut self, state: Versioned<'_>) -> Parsed<()> {
        let mut reader = state.after_magic(BUCKET, 1..=3)?;
        // Usually text behind its length, but an assigner may have ids of any type.
        let mut id = Versioned::read(&mut reader)?.body;
        self.partition = id.skip(4).and_then(|()| id.into_text()).unwrap_or_default();
        self.near = address::parse(&reader.utf()?);
        reader.skip(8)?;

        let is_wrapped = state.version >= 2;
        if reader.flag()? {
            self.file(Versioned::read(&mut reader)?, Role::Open, is_wrapped)?;
        }
        if state.version < 3 {
            let version = reader.u32()?;
            for _checkpoint in 0..reader.count()? {
                reader.skip(8)?;
                for _ in 0..reader.count()? {
                    let body = reader.blob()?;
                    self.file(Versioned { version, body }, Role::Pending, is_wrapped)?;
                }
            }
        }
        Ok(())
    }

    fn collector(&mut self, state: Versioned<'_>) -> Parsed<()> {
        let mut reader = state.after_magic(COLLECTOR, 1..=2)?;
        if state.version == 1 {
            return Versioned::each(&mut reader, |it| self.committable(it, Role::Pending));
        }
        Versioned::each(&mut reader, |checkpoint| {
            let mut reader = checkpoint.plain(0..=1)?;
            reader.skip(if checkpoint.version == 0 { 8 } else { 12 })?;
            Versioned::each(&mut reader, |subtask| self.subtask(subtask))
        })
    }

    fn subtask(&mut self, subtask: Versioned<'_>) -> Parsed<()> {
        let mut reader = subtask.plain(0..=2)?;
        reader.skip(if subtask.version == 0 { 0 } else { 4 })?;
        Versioned::each(&mut reader, |request| {
            self.committable(Versioned::read(&mut request.plain(0..=0)?)?, Role::Pending)
        })
    }

    fn requests(&mut self, state: Versioned<'_>) -> Parsed<()> {
        let mut reader = state.after_magic(REQUESTS, 1..=1)?;
        for _checkpoint in 0..reader.count()? {
            reader.skip(8)?;
            Versioned::each(&mut reader, |request| {
                let mut reader = request.after_magic(REQUEST, 1..=1)?;
                reader.skip_utf()?;
                Versioned::each(&mut reader, |it| self.committable(it, Role::ToCompact))?;
                Versioned::each(&mut reader, |it| self.committable(it, Role::Pending))
            })?;
        }
        Ok(())
    }

    /// What follows its pending file is only to be cleaned up, and no restore needs that.
    fn committable(&mut self, state: Versioned<'_>, role: Role) -> Parsed<()> {
        if !state.has_magic(COMMITTABLE)? {
            return Ok(());
        }
        let mut reader = state.after_magic(COMMITTABLE, 1..=2)?;
        self.partition = if state.version >= 2 { reader.utf()? } else { String::new() };
        if reader.flag()? { self.file(Versioned::read(&mut reader)?, role, true) } else { Ok(()) }
    }

    fn file(&mut self, mut state: Versioned<'_>, role: Role, is_wrapped: bool) -> Parsed<()> {
        let mut target = String::new();
        if is_wrapped {
            let magic = if role == Role::Open { OPEN } else { PENDING };
            let mut reader = state.after_magic(magic, 1..=2)?;
            if state.version >= 2 {
                if reader.flag()? {
                    target = address::parse(&reader.utf()?);
                }
                reader.skip(if role == Role::Open { 0 } else { 8 })?;
            }
            state = Versioned::read(&mut reader)?;
        }
        if self.files.len() >= limits::SINK_FILES {
            let cause = format!("it has more than {} unfinished files", limits::SINK_FILES);
            return Err(state.body.unsupported(0, cause));
        }

        let near = if target.is_empty() { &self.near } else { &target };
        let staging = recoverable::parse(state.plain(1..=1)?, near)?;
        match &staging {
            Staging::Local(file) => target.clone_from(&file.target),
            Staging::Upload(upload) => target.clone_from(&upload.target),
            Staging::Ours(ours) => {
                if let Ok(ours) = &**ours {
                    target = address::join(&address::parse(&ours.root), ours.handle.target());
                }
            }
            Staging::Other => {}
        }

        let is_sql_input = address::split(&target).1.starts_with(".uncompacted-");
        let role = if role == Role::Pending && is_sql_input { Role::ToCompact } else { role };
        // Only a partition that the target ends in is of use, which also bounds the copies of it.
        let partition = Some(&self.partition).filter(|it| it.len() < target.len());
        let partition = partition.cloned().unwrap_or_default();
        self.files.push(SinkFile {
            operator: self.operator.clone(),
            role,
            target,
            partition,
            staging,
        });
        Ok(())
    }
}
