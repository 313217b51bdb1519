//! From a path or a URL to a store, and a name in it.

pub(crate) mod checkpoints;
pub(crate) mod doctor;
mod options;
mod outside;
mod place;
pub(crate) mod privacy;
pub(crate) mod stores;
mod streams;
mod url;

#[cfg(feature = "ship")]
pub(crate) use options::ObjectSettings;
pub use options::StoreOptions;
#[cfg(feature = "ship")]
pub(crate) use outside::address;
pub(crate) use outside::{Outside, is_address};
pub(crate) use place::Place;
pub use stores::Stores;
pub use url::Location;
pub(crate) use url::{join, locate, resolve};
