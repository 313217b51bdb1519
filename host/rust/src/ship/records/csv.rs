//! The quotes and fields of CSV.

use super::{BOM, without_newline};

pub const SEPARATORS: [u8; 4] = *b",;\t|";

/// Whether the newline of `line` is quoted. A quote opens only at the start of a field, so that
/// `5" disk` is plain text.
pub fn ends_in_quotes(line: &[u8], mut is_quoted: bool) -> bool {
    let mut after_closing = None;
    for at in memchr::memchr_iter(b'"', line) {
        let before = &line[..at];
        let starts_field =
            before == BOM || before.last().is_none_or(|byte| SEPARATORS.contains(byte));
        if is_quoted {
            (is_quoted, after_closing) = (false, Some(at + 1));
        } else {
            is_quoted = starts_field || after_closing == Some(at);
        }
    }
    is_quoted
}

/// The fields of a record, without their quotes and the spaces around them.
pub fn fields(record: &[u8], separator: u8) -> Vec<String> {
    let record = without_newline(record.strip_prefix(BOM).unwrap_or(record));
    let text = |field: &[u8]| String::from_utf8_lossy(field).trim().to_owned();
    let (mut fields, mut field) = (Vec::new(), Vec::new());
    let (mut bytes, mut is_quoted) = (record.iter().copied().peekable(), false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' if is_quoted && bytes.next_if_eq(&b'"').is_some() => field.push(byte),
            b'"' if is_quoted || field.is_empty() => is_quoted = !is_quoted,
            _ if byte == separator && !is_quoted => fields.push(text(&std::mem::take(&mut field))),
            _ => field.push(byte),
        }
    }
    fields.push(text(&field));
    fields
}

/// The names in a header.
pub struct Columns {
    pub separator: u8,
    pub names: Vec<String>,
}

impl Columns {
    pub fn of(header: &[u8]) -> Self {
        let count = |separator: &u8| fields(header, *separator).len();
        let separator = SEPARATORS.into_iter().rev().max_by_key(count).unwrap_or(b',');
        Self { separator, names: fields(header, separator) }
    }

    /// Letter case counts only where two names differ in nothing else.
    pub fn place_of(&self, name: &str) -> Option<usize> {
        let exact = self.names.iter().position(|own| own == name);
        exact
            .or_else(|| self.names.iter().position(|own| own.to_lowercase() == name.to_lowercase()))
    }
}
