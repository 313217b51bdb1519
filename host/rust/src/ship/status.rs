//! How far a shipper has got, and how far it lags behind its source.

use super::position::{Entry, Position};
use super::sources::files;
use crate::sink::SinkStatus;
use serde::Serialize;

/// The position of a sink that a shipper keeps.
#[derive(Serialize)]
pub struct SourceStatus {
    /// Of standard input, if that is what it last read.
    pub stdin_offset: Option<u64>,
    /// The files that may still grow.
    pub files: Vec<FilePosition>,
    /// The bytes, as they are stored, that are not in the sink. `None` if that cannot be seen from here.
    pub lag_bytes: Option<u64>,
}

#[derive(Serialize)]
pub struct FilePosition {
    pub path: String,
    pub offset: u64,
}

impl SourceStatus {
    pub fn of(sink: &SinkStatus) -> Option<Self> {
        let position = Position::parse(Some(&sink.position), "").ok()?;
        let growing = position.files.iter().filter(|entry| !entry.complete || !entry.is_rotated());
        let file = |entry: &Entry| FilePosition {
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
