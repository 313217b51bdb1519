//! A sink's ledger as it is stored: changes in the order of their keys, in pages and in the state.

use super::manifest::{emit_list, parse_list};
use super::wire::{Flaw, Reader, Writer};
use crate::limits;
use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

/// What a value belongs to. Ranges sort first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    /// The value is the `u64` at which the range ends.
    Range {
        file: u64,
        source: u64,
        start: u64,
    },
    Entry(String),
}

/// `None` removes what older pages have for its key.
pub(crate) type Value = Option<Vec<u8>>;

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
