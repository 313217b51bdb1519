//! The state handles in `_metadata`, and the files that they name.

use super::names;
use super::sink_state::StateKind;
use crate::audit::address;
use crate::audit::reader::{Flaw, Parsed, Reader};
use crate::limits;
use alloc::collections::BTreeMap;
use alloc::{format, rc::Rc, string::String, vec::Vec};
use core::ops::Range;

/// A changelog holds a keyed handle, and that a stream.
const DEEPEST: u8 = 8;

/// What a file holds, which decides how a restore fails without it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Keyed,
    Changelog,
    Operator,
    Channel,
}

pub(super) struct StateFile {
    pub own: String,
    pub size: u64,
    /// A merged file has other segments too, and a changelog's is a byte longer than its handle says.
    pub may_be_longer: bool,
    pub part: Part,
    pub operator: Rc<str>,
}

/// Some bytes of state.
#[derive(Clone, Default)]
pub(super) struct Stream {
    /// `None` for `_metadata` itself.
    pub path: Option<String>,
    pub range: Range<u64>,
}

/// One subtask's list of a kind that `FileSink` or the SQL sink may have written.
pub(super) struct SinkState {
    pub operator: Rc<str>,
    pub kind: StateKind,
    pub stream: Stream,
    /// Where each element starts in the stream.
    pub offsets: Vec<u64>,
}

/// All that a snapshot's handles name.
#[derive(Default)]
pub(super) struct References {
    /// By the address of their directory, or its name from the snapshot's own.
    pub files: BTreeMap<String, Vec<StateFile>>,
    pub sinks: Vec<SinkState>,
    /// The snapshot's own directory, as Flink wrote it, if any handle tells.
    pub origin: Option<String>,
    count: usize,
}

/// Reads the handles of one operator.
pub(super) struct Handles<'a, 'b> {
    pub reader: &'a mut Reader<'b>,
    pub references: &'a mut References,
    pub operator: Rc<str>,
    pub checkpoint: u64,
    /// Whether each handle of a channel starts with a tag.
    pub tags_channels: bool,
}

impl Handles<'_, '_> {
    pub fn subtask(&mut self) -> Parsed<()> {
        for is_managed in [true, false] {
            if self.reader.u32()? != 0 {
                self.operator_state(is_managed)?;
            }
        }
        self.keyed(0)?;
        self.keyed(0)?;
        for _inputs_then_outputs in 0..2 {
            for _ in 0..self.reader.count()? {
                self.channel()?;
            }
        }
        Ok(())
    }

    /// Flink adds kinds of handle with no new version, and numbers them in order.
    fn unknown(&self, tag: u8) -> Flaw {
        match tag {
            18..32 => self.reader.unsupported(1, format!("it has a state handle of type {tag}")),
            _ => self.reader.malformed(1, format!("no state handle here has the type {tag}")),
        }
    }

    fn operator_state(&mut self, is_managed: bool) -> Parsed<()> {
        let is_merged = match self.reader.u8()? {
            0 => return Ok(()),
            4 => false,
            17 => true,
            tag => return Err(self.unknown(tag)),
        };

        let mut lists = BTreeMap::new();
        let mut furthest = Furthest::default();
        for _ in 0..self.reader.count()? {
            let kind = StateKind::named(&self.reader.utf()?).filter(|_| is_managed);
            if self.reader.u8()? > 2 {
                return Err(self.reader.malformed(1, "a list has an unknown mode"));
            }
            let mut offsets = Vec::new();
            for _ in 0..self.reader.count()? {
                let offset = furthest.read(self.reader)?;
                if kind.is_some() {
                    offsets.push(offset);
                }
            }
            if let Some(kind) = kind.filter(|_| !offsets.is_empty()) {
                lists.insert(kind, offsets);
            }
        }
        if is_merged {
            self.reader.skip_utf()?;
            self.reader.skip_utf()?;
            self.reader.skip(1)?;
        }

        let stream = self.stream(Part::Operator, 0)?;
        furthest.check(&stream)?;
        if self.references.sinks.len() >= limits::SINK_FILES {
            let cause = format!("it has more than {} states of sinks", limits::SINK_FILES);
            return Err(self.reader.unsupported(0, cause));
        }
        for (kind, offsets) in lists {
            let operator = self.operator.clone();
            self.references.sinks.push(SinkState {
                operator,
                kind,
                stream: stream.clone(),
                offsets,
            });
        }
        Ok(())
    }

    fn keyed(&mut self, depth: u8) -> Parsed<()> {
        match self.tag(depth)? {
            0 => Ok(()),
            3 | 7 => self.key_groups(Part::Keyed, depth).map(drop),
            12 => self.key_groups(Part::Keyed, depth).and_then(|_| self.reader.skip_utf()),
            5 => self.incremental(false),
            11 => self.incremental(true),
            8 => self.changelog(8, depth),
            14 => self.changelog(16, depth),
            9 => self.changes_in_memory(),
            10 => self.changes_in_files(),
            13 => self.changes_in_files().and_then(|()| self.reader.skip_utf()),
            tag => Err(self.unknown(tag)),
        }
    }

    fn tag(&mut self, depth: u8) -> Parsed<u8> {
        if depth > DEEPEST {
            return Err(self.reader.malformed(0, "its state handles hold each other without end"));
        }
        self.reader.u8()
    }

    fn key_groups(&mut self, part: Part, depth: u8) -> Parsed<Stream> {
        self.reader.count()?;
        let mut furthest = Furthest::default();
        for _ in 0..self.reader.count()? {
            // Raw state has -1 for a key group that it has not written.
            let mut ahead = *self.reader;
            if ahead.u64()? == u64::MAX {
                *self.reader = ahead;
            } else {
                furthest.read(self.reader)?;
            }
        }
        let stream = self.stream(part, depth + 1)?;
        furthest.check(&stream).map(|()| stream)
    }

    /// RocksDB's or ForSt's.
    fn incremental(&mut self, is_second_form: bool) -> Parsed<()> {
        self.reader.skip(8)?;
        self.reader.skip_utf()?;
        self.reader.skip(if is_second_form { 16 } else { 8 })?;
        self.stream(Part::Keyed, 0)?;
        for _shared_then_private in 0..2 {
            for _ in 0..self.reader.count()? {
                self.reader.skip_utf()?;
                self.stream(Part::Keyed, 0)?;
            }
        }
        if is_second_form { self.reader.skip_utf() } else { Ok(()) }
    }

    fn changelog(&mut self, bytes_of_ids: u64, depth: u8) -> Parsed<()> {
        self.reader.skip(16)?;
        for _base_then_changes in 0..2 {
            for _ in 0..self.reader.count()? {
                self.keyed(depth + 1)?;
            }
        }
        self.reader.skip(bytes_of_ids)?;
        self.reader.skip_utf()
    }

    fn changes_in_memory(&mut self) -> Parsed<()> {
        self.reader.skip(24)?;
        for _ in 0..self.reader.count()? {
            self.reader.skip(4)?;
            self.reader.blob()?;
        }
        self.reader.skip_utf()
    }

    fn changes_in_files(&mut self) -> Parsed<()> {
        self.reader.skip(8)?;
        for _ in 0..self.reader.count()? {
            self.reader.skip(8)?;
            self.stream(Part::Changelog, 0)?;
        }
        self.reader.skip(16)?;
        self.reader.skip_utf()
    }

    fn channel(&mut self) -> Parsed<()> {
        match if self.tags_channels { self.reader.u8()? } else { 1 } {
            1 | 2 => {
                self.reader.skip(12)?;
                let offsets = self.reader.count()?;
                self.reader.skip(8 * offsets + 8)?;
                self.stream(Part::Channel, 0).map(drop)
            }
            3 | 4 => {
                self.reader.skip(12)?;
                self.stream(Part::Channel, 0)?;
                self.reader.blob().map(drop)
            }
            tag => Err(self.unknown(tag)),
        }
    }

    pub fn stream(&mut self, part: Part, depth: u8) -> Parsed<Stream> {
        match self.tag(depth)? {
            0 | 16 => Ok(Stream::default()),
            1 => {
                // No such file exists, but the name tells where the snapshot was written.
                let name = self.reader.utf()?;
                self.note_origin(address::split(&address::parse(&name)).0);
                let bytes = self.reader.blob()?;
                Ok(Stream { path: None, range: bytes.at..bytes.end })
            }
            2 => {
                let size = self.size()?;
                let path = self.reader.utf()?;
                self.file(&path, 0..size, part, part == Part::Changelog)
            }
            6 => {
                let path = self.reader.utf()?;
                let size = self.size()?;
                self.file(&path, 0..size, part, part == Part::Changelog)
            }
            15 => {
                let start = self.size()?;
                let size = self.size()?;
                self.reader.skip(4)?;
                let path = self.reader.utf()?;
                self.reader.skip_utf()?;
                self.file(&path, start..start + size, part, true)
            }
            3 => self.key_groups(part, depth),
            tag => Err(self.unknown(tag)),
        }
    }

    fn size(&mut self) -> Parsed<u64> {
        match self.reader.u64()? {
            size @ ..=limits::LENGTH => Ok(size),
            _ => Err(self.reader.malformed(8, "no file has such a size")),
        }
    }

    fn file(
        &mut self,
        path: &str,
        range: Range<u64>,
        part: Part,
        may_be_longer: bool,
    ) -> Parsed<Stream> {
        self.references.count += 1;
        if self.references.count > limits::STATE_FILES {
            let cause = format!("it refers to more than {} files", limits::STATE_FILES);
            return Err(self.reader.unsupported(0, cause));
        }

        let path = address::parse(path);
        let (directory, own) = address::split(&path);
        self.note_origin(directory);
        let operator = self.operator.clone();
        let file = StateFile { own: own.into(), size: range.end, may_be_longer, part, operator };
        match self.references.files.get_mut(directory) {
            Some(files) => files.push(file),
            None => _ = self.references.files.insert(directory.into(), [file].into()),
        }
        Ok(Stream { path: Some(path), range })
    }

    fn note_origin(&mut self, directory: &str) {
        let own = address::split(directory).1;
        let is_own = names::checkpoint_number(own) == Some(self.checkpoint)
            || names::savepoint_job(own).is_some();
        if self.references.origin.is_none() && is_own {
            self.references.origin = Some(directory.into());
        }
    }
}

/// The highest of some offsets into a stream, and where it stands in `_metadata`.
#[derive(Default)]
struct Furthest {
    offset: u64,
    at: u64,
}

impl Furthest {
    fn read(&mut self, reader: &mut Reader<'_>) -> Parsed<u64> {
        let at = reader.at;
        let offset = reader.u64()?;
        if offset > self.offset {
            *self = Self { offset, at };
        }
        Ok(offset)
    }

    fn check(&self, stream: &Stream) -> Parsed<()> {
        let size = stream.range.end - stream.range.start;
        if self.offset <= size {
            return Ok(());
        }
        let cause = format!("it points to byte {} of a state that has {size}", self.offset);
        Err(Flaw::Malformed { offset: self.at, cause })
    }
}
