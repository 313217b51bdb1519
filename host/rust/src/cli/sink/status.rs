//! What `status` says of a sink: the core's report, and how far it lags behind its source.

use super::files;
use super::position::Position;
use crate::cli::output::bytes;
use crate::cli::reports::time;
use crate::cli::stores::Place;
use crate::sink::SinkStatus;
use serde::Serialize;
use std::io::{self, Write};

/// The position of a sink that this command keeps.
#[derive(Serialize)]
pub struct SourceStatus {
    /// Of standard input, if that is what it last read.
    stdin_offset: Option<u64>,
    /// The files that may still grow.
    files: Vec<FilePosition>,
    /// The bytes, as they are stored, that are not in the sink. `None` if that cannot be seen from here.
    lag_bytes: Option<u64>,
}

#[derive(Serialize)]
struct FilePosition {
    path: String,
    offset: u64,
}

impl SourceStatus {
    pub fn of(sink: &SinkStatus) -> Option<Self> {
        let position = Position::parse(Some(&sink.position), "").ok()?;
        let growing = position.files.iter().filter(|entry| !entry.complete || !entry.is_rotated());
        let file = |entry: &super::position::Entry| FilePosition {
            path: entry.path.0.to_string_lossy().into(),
            offset: entry.shipped.offset,
        };
        Some(Self {
            stdin_offset: position.sources.is_empty().then_some(position.stdin_offset),
            files: growing.map(file).collect(),
            lag_bytes: files::lag(&position),
        })
    }
}

pub fn print(
    out: &mut dyn Write,
    place: &Place,
    sink: &SinkStatus,
    source: Option<&SourceStatus>,
) -> io::Result<()> {
    let state = place.once.location_of(&sink.state);
    writeln!(
        out,
        "sink        {state:?}, checkpoint {} at {}",
        sink.checkpoint,
        time(sink.saved_ms)
    )?;
    match source {
        None => writeln!(
            out,
            "  position  \"{}\"",
            sink.position[..sink.position.len().min(200)].escape_ascii()
        )?,
        Some(SourceStatus { stdin_offset: Some(offset), .. }) => {
            writeln!(out, "  position  offset {offset} of standard input")?
        }
        Some(source) => {
            for file in &source.files {
                writeln!(out, "  position  offset {} of {:?}", file.offset, file.path)?;
            }
            let unknown = "unknown: the source is not here as the sink left it";
            writeln!(out, "  lag       {}", source.lag_bytes.map_or(unknown.into(), bytes))?;
        }
    }
    writeln!(out, "  published files: {}, {}", sink.published_files, bytes(sink.published_bytes))?;
    match sink.watermark {
        0 => writeln!(out, "  watermark 0: no file is on record as published yet")?,
        number => writeln!(out, "  watermark {number}: all files up to this number are published")?,
    }
    for (label, files) in [("pending", &sink.pending), ("open", &sink.open)] {
        for file in files {
            let name =
                if sink.apart { file.target.clone() } else { place.once.location_of(&file.target) };
            writeln!(out, "  {label:9} {name:?}, {}", bytes(file.bytes))?;
        }
    }
    if !sink.prepared.is_empty() {
        writeln!(out, "  prepared  {:?}", sink.prepared)?;
    }
    Ok(())
}
