//! Addresses: the one spelling of a place, whichever store has it.
//!
//! An address is an absolute path or a URL. Only below a root whose place is not known is it relative.

use crate::format::name;
use alloc::{format, string::String};

/// The address of a path or URL, as Flink or a user spells it.
pub(super) fn parse(text: &str) -> String {
    let address = match text.split_once(':') {
        Some(("file", path)) => format!("/{}", path.trim_start_matches('/')),
        Some(("s3a" | "s3n" | "s3p", rest)) => format!("s3:{rest}"),
        _ => text.into(),
    };
    match address.trim_end_matches('/') {
        "" if !address.is_empty() => "/".into(),
        trimmed => trimmed.into(),
    }
}

pub(super) fn is_absolute(address: &str) -> bool {
    address.starts_with('/') || address.contains(":/")
}

/// The directory and the own name. A top is its own directory.
pub(super) fn split(address: &str) -> (&str, &str) {
    match name::split(address) {
        ("", own) if address.starts_with('/') => ("/", own),
        (scheme, _) if scheme.ends_with(":/") => (address, ""),
        halves => halves,
    }
}

/// The own name of the directory that it lies in.
pub(super) fn parent_name(address: &str) -> &str {
    split(split(address).0).1
}

pub(super) fn join(directory: &str, below: &str) -> String {
    if directory == "/" { format!("/{below}") } else { name::join(directory, below) }
}

/// The name of `address` from `directory`, if it lies there or is that directory.
pub(super) fn below<'a>(directory: &str, address: &'a str) -> Option<&'a str> {
    match address.strip_prefix(directory)? {
        rest if rest.is_empty() || directory == "/" => Some(rest),
        rest => rest.strip_prefix('/'),
    }
}

/// Where `address` is, now that the directory `from` is at `to`.
pub(super) fn rebase(address: &str, from: &str, to: &str) -> Option<String> {
    below(from, address).map(|rest| join(to, rest))
}

/// The root of its filesystem or bucket, if a host can have a store for that.
pub(super) fn top(address: &str) -> Option<&str> {
    if address.starts_with('/') {
        return Some("/");
    }
    let bucket = address.strip_prefix("s3://")?.split('/').next()?;
    address.get(.."s3://".len() + bucket.len())
}

#[test]
fn each_spelling_gives_one_address() {
    for (text, address) in [
        ("file:/a/b", "/a/b"),
        ("file:///a/b/", "/a/b"),
        ("file:/", "/"),
        ("/a:b", "/a:b"),
        ("s3a://bucket/a", "s3://bucket/a"),
        ("s3://bucket/", "s3://bucket"),
        ("hdfs://host:9000/a", "hdfs://host:9000/a"),
    ] {
        assert_eq!(parse(text), address);
    }
    assert_eq!(split("/a"), ("/", "a"));
    assert_eq!(split("s3://bucket"), ("s3://bucket", ""));
    assert_eq!(below("/a", "/ab"), None);
    assert_eq!(rebase("/a/b", "/", "s3://bucket").as_deref(), Some("s3://bucket/a/b"));
}
