//! From a URL to a root and a name, for a language that keeps its own clients.

use crate::adapters::local::rights::Rights;
use crate::{Handle, Location, Onceward, Result, StoreOptions, Stores};
use std::ffi::{OsStr, OsString};
use std::sync::Arc;

/// What a URL is meant to be.
#[derive(Clone, Copy, Debug)]
pub enum Purpose<'a> {
    /// The root of a client.
    Root,
    /// A file, which may have a handle.
    File(Option<&'a Handle>),
    /// A file or a directory to report on.
    Report,
    /// A directory that has a name in its store, so on a disk the root is its parent.
    Directory,
}

/// Gives the root, as a URL or an absolute path, and the name below it.
pub fn locate(url: &OsStr, purpose: Purpose<'_>) -> Result<(OsString, String)> {
    let location = Location::parse(url)?;
    let (root, name) = match purpose {
        Purpose::Root => (location.absolute()?, String::new()),
        Purpose::File(handle) => location.check_file()?.absolute()?.split_file(handle)?,
        Purpose::Report => location.absolute()?.split()?,
        Purpose::Directory => location.absolute()?.split_directory()?,
    };
    Ok(match root {
        Location::Local(path) => (path.components().as_path().into(), name),
        bucket => (bucket.to_string().into(), name),
    })
}

/// The client at a root. On a disk, `mode` gives the permissions of new files.
pub fn client(root: &OsStr, options: StoreOptions, mode: u32) -> Result<Onceward> {
    let rights = Rights { mode: mode & 0o777, ..Rights::default() };
    Stores::with_options(options).client_at(&Location::parse(root)?, &Arc::new(rights.into()))
}
