//! Finding the header of CSV below whatever an export has put above it.
//!
//! What is above the header is not shipped, so a row is passed over only on good evidence.

use super::csv::{Columns, SEPARATORS, ends_in_quotes, fields};
use super::{BLOCK, BOM, Charset, End, unended_hint};
use std::collections::HashSet;
use std::ops::Range;

/// The rows that are looked at.
const SAMPLE: usize = 200;

/// While more is coming, so many rows must follow the header.
const CONVINCING: usize = 10;

/// A row that is not blank.
struct Row {
    place: Range<usize>,
    line: usize,
    text: Vec<u8>,
    cells: Vec<String>,
    follows_blank: bool,
}

/// The place of the header in the first bytes of a source, or why it cannot be told. `line` is the
/// user's word on it.
pub fn find(
    bytes: &[u8],
    charset: Charset,
    line: Option<u32>,
    end: End,
) -> Result<Option<Range<usize>>, String> {
    if charset.misses_utf16(bytes) {
        return Err(
            "it is UTF-16, so its records cannot be told apart; give --encoding utf-16".into()
        );
    }
    let mut rows = sample(bytes, charset, line.map_or(1, |line| line as usize));
    let is_full = rows.len() == SAMPLE || (rows.len() > 2 && bytes.len() >= BLOCK);
    let chosen = match rows.len() {
        0 => return Ok(None),
        _ if line.is_some() => Ok(0),
        _ => choose(&mut rows),
    };

    let following = rows.len() - 1 - chosen.unwrap_or_else(|[_, later]| later);
    let is_ripe = match end {
        End::Final => true,
        End::Quiet => following > 0,
        End::Open => is_full || (chosen.is_ok() && (line.is_some() || following >= CONVINCING)),
    };
    let header = match chosen {
        _ if !is_ripe => return Ok(None),
        Ok(header) => &rows[header],
        Err(pair) => {
            let [first, second] = pair.map(|row| rows[row].describe());
            return Err(format!(
                "its header may be {first} or {second}; say which with --header-line, which holds for all files of a run"
            ));
        }
    };
    let is_whole = header.text.ends_with(b"\n") && header.place.end <= bytes.len();
    match unended_hint(&header.text, true) {
        _ if is_whole => Ok(Some(header.place.clone())),
        Some(hint) if end == End::Final => {
            Err(format!("its header does not end ({hint}), so it would take the records with it"))
        }
        _ => Ok(None),
    }
}

/// Whether a source starts with a row of the table that `header` names, as after a truncation.
pub fn goes_on_below(header: &[u8], bytes: &[u8], charset: Charset) -> bool {
    let [mut header, mut rows] = [header, bytes].map(|bytes| sample(bytes, charset, 1));
    let Some(header) = header.first_mut() else { return false };
    let Columns { separator, names } = Columns::of(&header.text);
    header.cells = names;
    rows.truncate(CONVINCING);
    rows.iter_mut().for_each(|row| row.cells = fields(&row.text, separator));
    let is_data =
        |row: &Row| row.has_number() && row.cells.iter().zip(&header.cells).all(|(a, b)| a != b);
    let fits = |first: &Row| first.text.ends_with(b"\n") && first.cells.len() == header.cells.len();
    let is_whole = |row: &&Row| row.text.ends_with(b"\n");
    header.is_names() && rows.first().is_some_and(fits) && rows.iter().filter(is_whole).all(is_data)
}

/// The rows from line `first` on. The last may be unended, and its place then reaches past `bytes`.
fn sample(bytes: &[u8], charset: Charset, first: usize) -> Vec<Row> {
    let mut rows = Vec::<Row>::new();
    let (mut at, mut is_quoted, mut follows_blank) = (0, false, false);
    for line in 1.. {
        if at == bytes.len() || (rows.len() == SAMPLE && !is_quoted) {
            break;
        }
        let length = charset.line_length(&bytes[at..], 0).unwrap_or(bytes.len() - at);
        let (text, _) = charset.decode(&bytes[at..at + length]);
        let place = at..at + length;
        at += length;

        let plain = text.strip_prefix(BOM).unwrap_or(&text).trim_ascii();
        let plain = plain.strip_prefix(b"\"").unwrap_or(plain);
        let is_blank = plain.iter().all(|byte| SEPARATORS.contains(byte)) && !text.contains(&b'"');
        let is_hint = rows.is_empty() && plain.len() <= 6 && plain.starts_with(b"sep=");
        match rows.last_mut() {
            Some(row) if is_quoted => {
                row.text.extend(&*text);
                row.place.end = at;
            }
            _ if line < first || is_blank || is_hint => {
                follows_blank = true;
                continue;
            }
            _ => rows.push(Row { place, line, text: text.to_vec(), cells: vec![], follows_blank }),
        }
        (is_quoted, follows_blank) = (ends_in_quotes(&text, is_quoted), false);
        // Comments may be longer than the sample, so only their start and their end are kept.
        if rows.len() == SAMPLE / 2 && rows.iter().all(Row::is_comment) {
            rows.drain(SAMPLE / 4..SAMPLE / 2 - CONVINCING);
        }
    }
    rows.last_mut().into_iter().for_each(|last| last.place.end += usize::from(is_quoted));
    rows
}

/// The header, or two rows that could each be it.
fn choose(rows: &mut [Row]) -> Result<usize, [usize; 2]> {
    let separator = SEPARATORS.into_iter().rev().max_by_key(|separator| {
        let (count, width) = table(rows, *separator);
        let first = rows.iter().position(|row| width > 1 && row.cells.len() == width);
        let is_headed =
            first.is_some_and(|at| rows[at].is_names() && heads_numbers(&rows[at..], 0));
        (is_headed, count, width)
    });
    let (_, width) = table(rows, separator.unwrap_or(b','));
    let header = choose_for_width(rows, width)?;
    first_table(&rows[..header]).map_or(Ok(header), |first| Err([first, header]))
}

/// The header of a table among rows that would be left out as notes. Keys with their values are none.
fn first_table(rows: &[Row]) -> Option<usize> {
    (0..rows.len()).find(|at| {
        let header = &rows[*at];
        let is_row = |row: &&Row| row.cells.len() == header.cells.len() && row.reach() > 1;
        let table = &rows[*at..=*at + rows[at + 1..].iter().take_while(is_row).count()];
        let is_table = match (header.reach(), table.len()) {
            (..2, _) | (_, ..3) => false,
            (2, length) => length > CONVINCING && heads_numbers(table, 0),
            (_, length) => length > CONVINCING || heads_numbers(table, 0),
        };
        is_table && header.is_names() && !header.is_comment()
    })
}

fn choose_for_width(rows: &[Row], width: usize) -> Result<usize, [usize; 2]> {
    // A title may be padded with empty cells.
    let is_full = |row: &&Row| row.cells.len() == width;
    let reach = rows.iter().filter(is_full).map(Row::reach).max().unwrap_or(0);
    let spans_table = |row: &Row| width == 1 || (is_full(&row) && row.reach() == reach);
    let mut first = rows.iter().position(spans_table).unwrap_or(0);
    // A few rows may have a remark in a column with no name.
    let within = rows[first..].iter().filter(|row| row.reach() <= rows[0].reach()).count();
    if is_full(&&rows[0])
        && rows[0].reach() > 1
        && rows[0].is_names()
        && 2 * within >= rows.len() - first
    {
        first = 0;
    }
    if first > 0 && !rows[first].is_names() {
        // The rows may have more cells than their header.
        let block = rows[..=first].iter().rposition(|row| row.follows_blank).unwrap_or(0);
        let names = (block..first).rev().filter(|at| rows[*at].reach() > 1 && rows[*at].is_names());
        return match names.max_by_key(|at| rows[*at].reach()) {
            Some(at) if at == block || heads_numbers(&rows[at..], 0) => Ok(at),
            Some(at) => Err([0, at]),
            None => Err([0, first]),
        };
    }

    // Notes above the header may be as wide as the table.
    let table = &rows[first..];
    let is_later_header = |at: &usize| {
        let follows_date = *at <= 3 && table[0].has_number() && table[*at].has_distinct_cells();
        let heads = heads_numbers(table, *at) || (follows_date && heads_numbers(&table[*at..], 0));
        spans_table(&table[*at]) && table[*at].is_names() && heads
    };
    if let Some(later) = (1..table.len()).find(is_later_header) {
        let are_notes = table[..later].iter().all(Row::is_note);
        let is_set_apart = table[later].follows_blank && (later == 1 || width == 2);
        let is_sure = (are_notes || is_set_apart) && table.len() - later > 2;
        return if is_sure { Ok(first + later) } else { Err([first, first + later]) };
    }
    let heads_numbers = heads_numbers(table, 0);
    if !heads_numbers && table.len() > 2 && table[1].is_names() && table[0].is_note() {
        return Err([first, first + 1]);
    }
    let after_blanks: Vec<_> = (1..table.len()).filter(|at| table[*at].follows_blank).collect();
    if let [later @ ..CONVINCING] = after_blanks[..]
        && !heads_numbers
        && later + 1 < table.len()
        && table[later].is_names()
    {
        return Err([first, first + later]);
    }

    let is_set_apart = table[0].follows_blank || rows[..first].iter().all(Row::is_comment);
    if heads_numbers || is_set_apart { Ok(first) } else { Err([0, first]) }
}

/// Splits the rows. Gives how many are as wide as their table, and that width.
fn table(rows: &mut [Row], separator: u8) -> (usize, usize) {
    rows.iter_mut().for_each(|row| row.cells = fields(&row.text, separator));
    let widths: Vec<_> = rows.iter().map(|row| row.cells.len()).collect();
    let count_if_table = |width: usize| {
        let from = widths.iter().position(|own| *own == width)?;
        let count = widths.iter().filter(|own| **own == width).count();
        let is_table = width > 1 && 2 * count > widths.len() - from;
        is_table.then_some((count, width))
    };
    let tables = || widths.iter().filter_map(|width| count_if_table(*width));
    tables().max_by_key(|(count, width)| (*count > 1, *width)).unwrap_or((0, 1))
}

/// Whether a column has words down to the row at `at`, and only numbers below it.
fn heads_numbers(table: &[Row], at: usize) -> bool {
    let (above, below) = table.split_at(at + 1);
    (0..table[at].cells.len()).any(|column| {
        let is_word = |row: &Row| row.cell(column).is_some_and(|cell| !is_number(cell));
        let values: Vec<_> = below.iter().filter_map(|row| row.cell(column)).collect();
        // The last row may be a total.
        let judged = if values.len() > 2 { &values[..values.len() - 1] } else { &values };
        let has_numbers = !judged.is_empty() && judged.iter().all(|cell| is_number(cell));
        above.iter().all(is_word) && has_numbers
    })
}

/// Dates and amounts count too.
fn is_number(cell: &str) -> bool {
    let digits = cell.trim_start_matches(['+', '-', '.', '(', '$', '€', '£']);
    digits.starts_with(|first: char| first.is_ascii_digit())
        && digits.matches(char::is_alphabetic).count() <= 3
}

fn is_missing(cell: &str) -> bool {
    let marks = ["", "-", "?", "\\N", "NA", "N/A", "NaN", "NULL", "None"];
    marks.iter().any(|mark| cell.eq_ignore_ascii_case(mark))
}

impl Row {
    fn cell(&self, column: usize) -> Option<&str> {
        self.cells.get(column).map(String::as_str).filter(|cell| !is_missing(cell))
    }

    /// How many cells it has, but for empty ones at its end.
    fn reach(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// The first column, an index, may have no name.
    fn is_names(&self) -> bool {
        let is_name = |cell: &String| !is_missing(cell) && !is_number(cell);
        let named = &self.cells[..self.reach()];
        named.iter().enumerate().all(|(at, cell)| is_name(cell) || (at == 0 && cell.is_empty()))
    }

    fn has_number(&self) -> bool {
        self.cells.iter().any(|cell| is_number(cell))
    }

    fn has_distinct_cells(&self) -> bool {
        self.cells.iter().collect::<HashSet<_>>().len() == self.cells.len()
    }

    fn is_comment(&self) -> bool {
        let text = self.text.strip_prefix(BOM).unwrap_or(&self.text).trim_ascii();
        text.strip_prefix(b"\"").unwrap_or(text).starts_with(b"#")
    }

    /// Whether it is a sentence that has cells only because of its commas.
    fn is_note(&self) -> bool {
        let commas = self.text.windows(2).filter(|pair| *pair == b", ").count();
        let is_split =
            commas + 1 == self.cells.len() && self.cells.iter().all(|cell| !cell.contains(','));
        is_split && self.cells.iter().any(|cell| cell.split_whitespace().count() >= 3)
    }

    fn describe(&self) -> String {
        let start: String = String::from_utf8_lossy(&self.text).trim().chars().take(60).collect();
        format!("line {} ({start:?})", self.line)
    }
}
