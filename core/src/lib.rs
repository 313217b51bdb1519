//! The protocol core of onceward: files that survive crashes and appear exactly once.
//!
//! This crate decides everything and does no I/O of its own. A host lends it a
//! [`Store`](store::Store), a buffer and a random [`Seed`]. Streams on an
//! [append store](store::Append) and a [`CompactJob`](checkpoint::CompactJob) need no allocator;
//! all else is behind the `alloc` feature.
//!
//! ```
//! use onceward_core::{Result, Seed, store::Store, stream::{Options, Stream}};
//!
//! fn log(flash: &dyn Store, seed: Seed) -> Result<()> {
//!     let mut stream = Stream::open(flash, "readings.csv", &Options::new(), seed)?;
//!     stream.write(b"21.5\n")?;
//!     let _handle = stream.persist()?; // keep it: `Stream::recover` resumes from here
//!     stream.commit(&mut [0; 256])?;
//!     Ok(())
//! }
//! ```
#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod access;
#[cfg(feature = "audit")]
#[doc(hidden)]
pub mod audit;
#[cfg(feature = "alloc")]
#[doc(hidden)]
pub mod batch;
pub mod checkpoint;
#[cfg(feature = "alloc")]
pub mod conformance;
#[cfg(feature = "alloc")]
#[doc(hidden)]
pub mod copy;
mod crc;
mod error;
#[cfg(feature = "alloc")]
#[doc(hidden)]
pub mod flink;
pub mod format;
#[cfg(feature = "alloc")]
#[doc(hidden)]
pub mod inspect;
pub mod limits;
#[cfg(feature = "alloc")]
#[doc(hidden)]
pub mod repair;
#[cfg(feature = "alloc")]
#[doc(hidden)]
pub mod report;
#[cfg(feature = "audit")]
#[doc(hidden)]
pub mod seatunnel;
mod seed;
#[cfg(feature = "alloc")]
#[doc(hidden)]
pub mod sink;
pub mod store;
pub mod stream;
mod text;
#[cfg(feature = "alloc")]
mod together;

#[cfg(feature = "alloc")]
#[doc(hidden)]
pub use error::Side;
pub use error::{Code, Error, Kind, Result};
pub use seed::Seed;
