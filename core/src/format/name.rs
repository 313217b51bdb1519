//! The rules for names, which keep everything inside a store's root.

use crate::text::Text;
use crate::{Code, Error, Result, limits};

/// Holds a directory, a shard and the longest own name that this build makes.
pub(crate) type ObjectName =
    Text<{ limits::NAME + if cfg!(feature = "alloc") { 140 } else { 120 } }>;

/// The directory beside a target that holds its staged bytes. No target may lie in one.
pub const STAGING_DIRECTORY: &str = ".onceward";

/// The directory, in a store's root or in a staging directory, that holds the latest receipts.
pub const RECEIPTS_DIRECTORY: &str = ".onceward-receipts";

/// How the name of a shard begins: a directory that takes some of a crowded staging directory's streams.
#[cfg(feature = "alloc")]
pub(crate) const SHARD: &str = ".onceward-shard-";

/// Whether this is the own name of a shard.
#[cfg(feature = "alloc")]
pub(crate) fn is_shard(own: &str) -> bool {
    let mut scan = Scanner(own.as_bytes());
    scan.hex(SHARD, 2).is_some() && scan.0.is_empty()
}

/// The staging directory that `directory` is, or is a shard of.
#[cfg(feature = "alloc")]
pub(crate) fn unsharded(directory: &str) -> &str {
    match split(directory) {
        (staging, own) if is_shard(own) => staging,
        _ => directory,
    }
}

/// Whether this is the own name of a directory that we make for staged objects or receipts.
pub fn is_our_directory(own: &str) -> bool {
    #[cfg(feature = "alloc")]
    if is_shard(own) {
        return true;
    }
    matches!(own, STAGING_DIRECTORY | RECEIPTS_DIRECTORY)
}

/// Checks that `name` can be a target or a staging directory.
pub fn check_name(name: &str) -> Result<()> {
    if name.len() > limits::NAME {
        let error = Error::new(Code::TooLarge, name).with_cause("the name is too long");
        return Err(error.with_values(limits::NAME as u64, name.len() as u64));
    }
    let mut parts = name.as_bytes().split(|byte| *byte == b'/');
    if parts.any(|part| !is_plain(part) || part == STAGING_DIRECTORY.as_bytes()) {
        return Err(Error::new(Code::BadName, name));
    }
    Ok(())
}

/// Whether this is one part of a name, which leads neither up nor sideways.
pub(crate) fn is_plain(part: &[u8]) -> bool {
    !matches!(part, b"" | b"." | b"..") && !part.iter().any(|byte| matches!(byte, 0 | b'/'))
}

/// The directory and the own name.
pub(crate) fn split(name: &str) -> (&str, &str) {
    let halves = |slash| Some((name.get(..slash)?, name.get(slash + 1..)?));
    name.bytes().rposition(|byte| byte == b'/').and_then(halves).unwrap_or(("", name))
}

/// The directories that a name lies in, from the nearest to the root.
#[cfg(feature = "alloc")]
pub(crate) fn above(name: &str) -> impl Iterator<Item = &str> {
    core::iter::successors(Some(name), |name| (!name.is_empty()).then(|| split(name).0)).skip(1)
}

/// An entry of a directory, without a heap.
pub(crate) fn object(directory: &str, own: &str) -> ObjectName {
    let mut name = ObjectName::default();
    push_object(&mut name, directory, own);
    name
}

/// The same in place, which spares a device a copy on its stack.
#[inline(never)]
pub(crate) fn push_object(name: &mut ObjectName, directory: &str, own: &str) {
    name.push(directory);
    name.push(if directory.is_empty() { "" } else { "/" });
    name.push(own);
}

#[cfg(feature = "alloc")]
pub(crate) fn join(directory: &str, own: &str) -> alloc::string::String {
    let slash = if directory.is_empty() || own.is_empty() { "" } else { "/" };
    [directory, slash, own].concat()
}

/// A name from `directory`, in which it lies.
#[cfg(feature = "alloc")]
pub(crate) fn below<'a>(directory: &str, name: &'a str) -> &'a str {
    name.strip_prefix(directory).map_or(name, |rest| rest.strip_prefix('/').unwrap_or(rest))
}

/// Takes fixed pieces off the front of an object's own name.
pub(crate) struct Scanner<'a>(pub &'a [u8]);

impl Scanner<'_> {
    /// `lead`, then exactly `digits` lower-case hex digits.
    pub fn hex(&mut self, lead: &str, digits: usize) -> Option<u64> {
        let (number, rest) = self.0.strip_prefix(lead.as_bytes())?.split_at_checked(digits)?;
        let value = number.iter().try_fold(0, |value: u64, digit| match digit {
            b'0'..=b'9' => Some(value << 4 | u64::from(digit - b'0')),
            b'a'..=b'f' => Some(value << 4 | u64::from(digit - b'a' + 10)),
            _ => None,
        })?;
        self.0 = rest;
        Some(value)
    }

    pub fn word(&mut self, word: &str) -> bool {
        self.0.strip_prefix(word.as_bytes()).map(|rest| self.0 = rest).is_some()
    }

    /// At the end of a name: whether it is an adapter's leftover from `put`. `None` if other text follows.
    pub fn leftover(mut self) -> Option<bool> {
        if self.0.is_empty() {
            return Some(false);
        }
        self.hex(".", 16)?;
        (self.0 == b".tmp").then_some(true)
    }
}
