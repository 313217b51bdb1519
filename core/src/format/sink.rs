//! A sink's state, which is the state of its checkpoints, and the names of its files.
//!
//! The state holds no handle itself. It takes them, in order, from its checkpoint's streams, where
//! cleanup and `verify` see them.

use super::Handle;
use super::ledger::LedgerState;
use super::manifest::{emit_list, parse_list};
use super::name;
use super::wire::{Envelope, Flaw, Reader, Writer};
use crate::limits;
use alloc::{format, string::String, vec::Vec};

const ENVELOPE: Envelope = Envelope { magic: *b"OWSK", version: 2 };

/// A state with no ledger stays at the version that every release reads.
const WITHOUT_LEDGER: Envelope = Envelope { version: 1, ..ENVELOPE };

const STATE_DIRECTORY: &str = ".onceward-sink";
const STAGING_HOME: &str = ".onceward-staging-";
const DIGITS: usize = 20;

/// Far below the end of a `u64`, so that no sum of a parsed number overflows.
const LAST_NUMBER: u64 = 1 << 63;

/// What the sink with this name, which may be empty, calls its objects.
#[derive(Clone, Copy)]
pub(crate) struct SinkNames<'a>(pub &'a str);

impl<'a> SinkNames<'a> {
    /// The sink whose state is in `directory`, if that is named as a sink's.
    pub fn of_state(directory: &'a str) -> Option<Self> {
        match name::split(directory).1.strip_prefix(STATE_DIRECTORY)? {
            "" => Some(Self("")),
            rest => rest.strip_prefix('-').map(Self),
        }
    }

    /// The sink that has written a file with this own name.
    pub fn of_file(own: &'a str) -> Option<Self> {
        let rest = own.strip_prefix("part-")?;
        let names = [""].into_iter().chain(rest.match_indices('-').map(|(at, _)| &rest[..at]));
        names.map(Self).find(|names| names.number(own).is_some())
    }

    fn after(self, lead: &str) -> String {
        if self.0.is_empty() { lead.into() } else { format!("{lead}-{}", self.0) }
    }

    pub fn state(self, directory: &str) -> String {
        name::join(directory, &self.after(STATE_DIRECTORY))
    }

    /// How the own names of its files begin.
    pub fn prefix(self) -> String {
        self.after("part") + "-"
    }

    pub fn file(self, number: u64, suffix: &str) -> String {
        format!("{}{number:0DIGITS$}{suffix}", self.prefix())
    }

    /// The number in the name of one of its files.
    pub fn number(self, file: &str) -> Option<u64> {
        let digits = name::split(file).1.strip_prefix(&self.prefix())?.get(..DIGITS)?;
        digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())?
    }
}

/// Stands in for the checkpoint store's directory, beside the output, when the store is elsewhere.
/// The id keeps a sink that was given other state from cleaning up after this one.
pub(crate) fn staging_home(output: &str, store_id: u64) -> String {
    name::join(output, &format!("{STAGING_HOME}{store_id:016x}"))
}

/// The id in the own name of such a directory.
pub(crate) fn store_of_home(own: &str) -> Option<u64> {
    let mut scan = name::Scanner(own.as_bytes());
    scan.hex(STAGING_HOME, 16).filter(|_| scan.0.is_empty())
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct SinkState {
    /// The output directory, from the root that the handles' names start at.
    pub directory: String,
    /// The store's last rewind that the numbering has allowed for.
    pub rewound: u32,
    /// How many files were committed, and their size.
    pub files: u64,
    pub bytes: u64,
    /// Its sealed files have moved on, to a manifest's files.
    pub committed: SinkCheckpoint,
    /// Oldest first.
    pub prepared: Vec<SinkCheckpoint>,
}

/// The sink at one source position.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SinkCheckpoint {
    /// The coordinator's number for it, or for the last one before it.
    pub number: u64,
    pub position: Option<Vec<u8>>,
    /// The number of the next file.
    pub next: u64,
    /// The lowest number of a file that is not sealed, or else `next`.
    pub lowest: u64,
    /// A hash of the header, suffix and encoding that the open files have.
    pub format: u128,
    pub open: Vec<(Handle, Times)>,
    /// Since the checkpoint before.
    pub sealed: Vec<Handle>,
    pub ledger: LedgerState,
}

/// When a file got its first and its last record, in milliseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Times {
    pub opened: u64,
    pub written: u64,
}

impl Default for SinkCheckpoint {
    fn default() -> Self {
        let (open, sealed, ledger) = Default::default();
        Self { number: 0, position: None, next: 1, lowest: 1, format: 0, open, sealed, ledger }
    }
}

impl SinkCheckpoint {
    fn parse(
        body: &mut Reader<'_>,
        streams: &mut dyn Iterator<Item = Handle>,
        has_ledger: bool,
    ) -> Result<Self, Flaw> {
        let mut take = || streams.next().ok_or(Flaw::Malformed);
        let checkpoint = Self {
            number: body.u64()?,
            position: body.flag()?.then(|| body.bytes().map(Into::into)).transpose()?,
            next: body.u64()?,
            lowest: body.u64()?,
            format: body.u128()?,
            open: parse_list(body, limits::HANDLES, |body| {
                Ok((take()?, Times { opened: body.u64()?, written: body.u64()? }))
            })?,
            sealed: parse_list(body, limits::HANDLES, |_| take())?,
            ledger: if has_ledger { LedgerState::parse(body)? } else { LedgerState::default() },
        };
        let sound =
            (1..=checkpoint.next).contains(&checkpoint.lowest) && checkpoint.next <= LAST_NUMBER;
        if sound { Ok(checkpoint) } else { Err(Flaw::Malformed) }
    }

    fn emit(&self, out: &mut Writer<'_>, has_ledger: bool) {
        out.u64(self.number);
        out.u8(self.position.is_some().into());
        self.position.iter().for_each(|position| out.bytes(position));
        out.u64(self.next);
        out.u64(self.lowest);
        out.u128(self.format);
        emit_list(out, self.open.iter(), |out, (_, times)| {
            out.u64(times.opened);
            out.u64(times.written);
        });
        out.u32(self.sealed.len() as u32);
        if has_ledger {
            self.ledger.emit(out);
        }
    }
}

impl SinkState {
    pub fn parse(bytes: &[u8], streams: Vec<Handle>) -> Result<Self, Flaw> {
        let (body, streams) = (&mut ENVELOPE.open(bytes)?, &mut streams.into_iter());
        let has_ledger = ENVELOPE.is_version_of(bytes);
        let state = Self {
            directory: body.text()?.into(),
            rewound: body.u32()?,
            files: body.u64()?,
            bytes: body.u64()?,
            committed: SinkCheckpoint::parse(body, streams, has_ledger)?,
            prepared: parse_list(body, limits::PREPARED, |body| {
                SinkCheckpoint::parse(body, streams, has_ledger)
            })?,
        };
        body.clone().finish()?;
        let sound = streams.next().is_none()
            && state.committed.sealed.is_empty()
            && state.checkpoints().is_sorted_by(|a, b| a.number < b.number);
        if sound { Ok(state) } else { Err(Flaw::Malformed) }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let has_ledger = self.checkpoints().any(|each| each.ledger != LedgerState::default());
        let envelope = if has_ledger { ENVELOPE } else { WITHOUT_LEDGER };
        envelope.to_vec(&|out| {
            out.text(&self.directory);
            out.u32(self.rewound);
            out.u64(self.files);
            out.u64(self.bytes);
            self.committed.emit(out, has_ledger);
            emit_list(out, self.prepared.iter(), |out, checkpoint| {
                checkpoint.emit(out, has_ledger)
            });
        })
    }

    pub fn checkpoints(&self) -> impl Iterator<Item = &SinkCheckpoint> {
        [&self.committed].into_iter().chain(&self.prepared)
    }

    /// The streams of its checkpoint.
    pub fn streams(&self) -> impl Iterator<Item = &Handle> {
        self.checkpoints().flat_map(|checkpoint| {
            checkpoint.open.iter().map(|(handle, _)| handle).chain(&checkpoint.sealed)
        })
    }

    pub fn newest(&self) -> &SinkCheckpoint {
        self.prepared.last().unwrap_or(&self.committed)
    }

    /// Commits the first `count` prepared checkpoints, and returns the files to publish.
    pub fn commit(&mut self, count: usize) -> Vec<Handle> {
        let mut files = Vec::new();
        for mut checkpoint in self.prepared.drain(..count) {
            files.append(&mut checkpoint.sealed);
            self.committed = checkpoint;
        }
        self.files = self.files.saturating_add(files.len() as u64);
        self.bytes = files.iter().fold(self.bytes, |sum, file| sum.saturating_add(file.length()));
        files
    }

    /// The number up to which every file is published and on record as such.
    pub fn watermark<'a>(
        &self,
        names: SinkNames<'_>,
        pending: impl Iterator<Item = &'a Handle>,
    ) -> u64 {
        let numbers = pending.filter_map(|file| names.number(file.target()));
        numbers.fold(self.committed.lowest, u64::min).saturating_sub(1)
    }
}
