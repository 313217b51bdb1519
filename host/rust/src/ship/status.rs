//! How far a shipper has got, and how far it lags behind its source.

use super::sources::files::status::{lag, offsets};
use crate::Onceward;
use crate::sink::SinkStatus;
use serde::Serialize;
use std::num::NonZeroU64;

/// The position of a sink that a shipper keeps.
#[derive(Serialize)]
pub struct SourceStatus {
    /// Of standard input, if that is what it last read.
    pub stdin_offset: Option<u64>,
    /// The files that may still grow.
    pub files: Vec<FilePosition>,
    /// The bytes, as they are stored, that are not in the sink. `None` if that cannot be seen from here.
    pub lag_bytes: Option<u64>,
    /// How many gaps all its runs have gone past, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gaps: Option<NonZeroU64>,
}

#[derive(Serialize)]
pub struct FilePosition {
    pub path: String,
    pub offset: u64,
}

impl SourceStatus {
    /// `client` has the sink's state.
    pub fn of(client: &Onceward, sink: &SinkStatus) -> Option<Self> {
        let (position, ledger) = super::read_saved(client, sink).ok()?;
        let file = |(path, offset): (&std::path::Path, u64)| FilePosition {
            path: path.to_string_lossy().into(),
            offset,
        };
        Some(Self {
            stdin_offset: position.is_stdin.then_some(position.stdin_offset),
            files: offsets(&ledger).map(file).collect(),
            gaps: NonZeroU64::new(position.gaps),
            lag_bytes: if position.is_stdin { None } else { lag(ledger, &position) },
        })
    }
}
