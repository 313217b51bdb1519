//! What `status` prints for a sink.

use crate::cli::reports::time;
use crate::location::Place;
use crate::quantity::bytes;
use crate::ship::status::SourceStatus;
use crate::sink::SinkStatus;
use std::io::{self, Write};

const LISTED: usize = 20;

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
            for file in source.files.iter().take(LISTED) {
                writeln!(out, "  position  offset {} of {:?}", file.offset, file.path)?;
            }
            if let more @ 1.. = source.files.len().saturating_sub(LISTED) {
                writeln!(out, "  position  in {more} more files, which --json lists")?;
            }
            let unknown = "unknown: the source is not here as the sink left it";
            writeln!(out, "  lag       {}", source.lag_bytes.map_or(unknown.into(), bytes))?;
        }
    }
    if let Some(SourceStatus { gaps: Some(gaps), .. }) = source {
        writeln!(out, "  gaps      {gaps} accepted")?;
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
