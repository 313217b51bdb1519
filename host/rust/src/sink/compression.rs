//! Compressing batches into frames that each stand alone.
//!
//! The standard tools read a file of many frames as one. So a file can end at any frame, and resume
//! after a crash with no state of the compressor.

use std::io;

/// How a sink compresses its files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// Not at all.
    #[default]
    None,
    /// gzip, at level 6. Names end in `.gz`.
    #[cfg(feature = "gzip")]
    Gzip,
    /// zstd, at level 3 and with checksums. Names end in `.zst`.
    #[cfg(feature = "zstd")]
    Zstd,
}

impl Compression {
    /// Its name, and how the names of its files end.
    pub(crate) const fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::None => ("", ""),
            #[cfg(feature = "gzip")]
            Self::Gzip => ("gzip", ".gz"),
            #[cfg(feature = "zstd")]
            Self::Zstd => ("zstd", ".zst"),
        }
    }

    /// `None` if this build lacks it.
    #[cfg(feature = "ship")]
    pub(crate) fn named(name: &str) -> Option<Self> {
        match name {
            "" => Some(Self::None),
            "gzip" => Some(Self::Gzip),
            #[cfg(feature = "zstd")]
            "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// One frame; none for no bytes.
    pub(super) fn frame(self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            _ if bytes.is_empty() => Ok(Vec::new()),
            Self::None => Ok(bytes.into()),
            #[cfg(feature = "gzip")]
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
                io::Write::write_all(&mut encoder, bytes)?;
                encoder.finish()
            }
            #[cfg(feature = "zstd")]
            Self::Zstd => {
                let mut compressor = zstd::bulk::Compressor::new(3)?;
                compressor.include_checksum(true)?;
                compressor.compress(bytes)
            }
        }
    }
}
