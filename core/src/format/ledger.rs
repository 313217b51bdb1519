//! A sink's ledger as it is stored: changes in the order of their keys, in pages and in the state.

use super::manifest::{emit_list, parse_list};
use super::wire::{Flaw, Reader, Writer};
use crate::limits;
use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

/// What a value belongs to. Ranges sort first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    /// The value is a [`Taken`].
    Range {
        file: u64,
        source: u64,
        start: u64,
    },
    Entry(String),
}

/// `None` removes what older pages have for its key.
pub(crate) type Value = Option<Vec<u8>>;

/// What a file has taken of a source, from the start of a range on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Taken {
    pub end: u64,
    /// Of the source. With partitions, they are fewer than the range has.
    pub bytes: u64,
    /// Those of one write all count for its first source.
    pub records: u64,
}

impl Taken {
    /// A number that is not there counts as 0.
    pub fn parse(value: &[u8]) -> Self {
        let mut body = Reader(value);
        let [end, bytes, records] = [(); 3].map(|()| body.u64().unwrap_or(0));
        Self { end, bytes, records }
    }

    pub fn to_bytes(self) -> Vec<u8> {
        [self.end, self.bytes, self.records].map(u64::to_le_bytes).concat()
    }
}

/// The ledger at one checkpoint.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct LedgerState {
    /// Oldest first. Each is a blob of the checkpoint.
    pub pages: Vec<u64>,
    /// The changes since the last page.
    pub recent: BTreeMap<Key, Value>,
}

pub(crate) fn page_name(page: u64) -> String {
    format!("{page:016x}")
}

pub(crate) fn parse_change(body: &mut Reader<'_>) -> Result<(Key, Value), Flaw> {
    let key = match body.flag()? {
        false => Key::Range { file: body.u64()?, source: body.u64()?, start: body.u64()? },
        true => Key::Entry(body.text()?.into()),
    };
    let value = body.flag()?.then(|| body.bytes().map(Into::into)).transpose()?;
    Ok((key, value))
}

pub(crate) fn emit_change(out: &mut Writer<'_>, key: &Key, value: &Value) {
    out.u8(matches!(key, Key::Entry(_)).into());
    match key {
        Key::Range { file, source, start } => {
            [file, source, start].into_iter().for_each(|number| out.u64(*number));
        }
        Key::Entry(name) => out.text(name),
    }
    out.u8(value.is_some().into());
    value.iter().for_each(|value| out.bytes(value));
}

impl LedgerState {
    pub fn parse(body: &mut Reader<'_>) -> Result<Self, Flaw> {
        let pages = parse_list(body, limits::BLOBS, |body| body.u64())?;
        let recent = parse_list(body, limits::SINK_STATE, parse_change)?;
        if !recent.is_sorted_by(|a, b| a.0 < b.0) {
            return Err(Flaw::Malformed);
        }
        Ok(Self { pages, recent: recent.into_iter().collect() })
    }

    pub fn emit(&self, out: &mut Writer<'_>) {
        emit_list(out, self.pages.iter(), |out, page| out.u64(*page));
        emit_list(out, self.recent.iter(), |out, (key, value)| emit_change(out, key, value));
    }
}
