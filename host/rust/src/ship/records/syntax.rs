//! The options that say where a record ends, checked.

use super::Charset;
use crate::limits::RECORD;
use crate::ship::ShipOptions;
use crate::ship::options::{refuse_if, regex};
use crate::{Code, Error, Result};
use encoding_rs::Encoding;
use regex_lite::Regex;
use std::time::Duration;

pub struct Syntax {
    pub is_csv: bool,
    pub header_line: Option<u32>,
    /// What the first line of a record matches.
    pub start: Option<Regex>,
    /// After so long, a record gets no further line.
    pub timeout: Duration,
    pub is_cri: bool,
    pub encoding: Option<&'static Encoding>,
    /// The bytes of the source in one record.
    pub limit: usize,
    pub split_long: bool,
}

impl Syntax {
    pub fn new(options: &ShipOptions) -> Result<Self> {
        let is_for_lines = options.multiline.is_some() || options.cri || options.envelope;
        refuse_if(
            options.is_csv() && is_for_lines,
            "--multiline, --cri and --envelope are for lines, and not for CSV",
        )?;
        refuse_if(
            options.header_line.is_some_and(|line| line == 0 || !options.reads_header()),
            "--header-line counts from 1, needs --csv, and does not go with --header",
        )?;
        refuse_if(
            options.multiline_timeout.is_some() && options.multiline.is_none(),
            "--multiline-timeout needs --multiline",
        )?;
        let encoding = |label: &String| {
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                Error::new(Code::BadArgument, label).with_cause(
                    "--encoding takes a name such as utf-16le, windows-1252, shift_jis or gbk",
                )
            })
        };
        // Escapes and characters take more bytes than they stand for.
        let may_grow = options.envelope || options.encoding.is_some();
        Ok(Self {
            is_csv: options.is_csv(),
            header_line: options.header_line,
            start: options.multiline.as_deref().map(regex).transpose()?,
            timeout: options.multiline_timeout.unwrap_or(Duration::from_secs(2)),
            is_cri: options.cri,
            encoding: options.encoding.as_ref().map(encoding).transpose()?,
            limit: if may_grow { RECORD / 8 } else { RECORD },
            split_long: options.split_long,
        })
    }

    /// For a source that starts so. A BOM there counts more than the option.
    pub fn charset(&self, start: &[u8]) -> Charset {
        Charset(
            self.encoding.map(|given| Encoding::for_bom(start).map_or(given, |(found, _)| found)),
        )
    }

    /// How long an unended record waits, where an unended line would wait for `line`.
    pub fn wait_for_record(&self, line: Duration) -> Duration {
        if self.start.is_some() { line.max(self.timeout) } else { line }
    }

    pub const fn joins_lines(&self) -> bool {
        self.is_cri || self.start.is_some()
    }
}
