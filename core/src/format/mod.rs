//! Everything that is stored: checksummed, versioned encodings, and the names of objects.
//!
//! Each has one parser, which trusts nothing and never panics, and one emitter.

#[cfg(feature = "alloc")]
pub(crate) mod batch;
#[cfg(feature = "alloc")]
pub(crate) mod book;
pub(crate) mod compact;
#[cfg(feature = "alloc")]
pub(crate) mod digest;
pub(crate) mod handle;
pub(crate) mod layout;
#[cfg(feature = "alloc")]
pub(crate) mod ledger;
#[cfg(feature = "alloc")]
pub(crate) mod manifest;
pub(crate) mod name;
#[cfg(feature = "alloc")]
pub(crate) mod record;
#[cfg(feature = "alloc")]
pub(crate) mod recoverable;
#[cfg(feature = "alloc")]
pub(crate) mod sink;
pub(crate) mod staged;
#[cfg(feature = "alloc")]
pub(crate) mod token;
pub(crate) mod wire;

pub use handle::Handle;
pub use name::{RECEIPTS_DIRECTORY, STAGING_DIRECTORY, check_name, is_our_directory};
