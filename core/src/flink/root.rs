//! Where a file's receipt book belongs.
//!
//! Flink names only the file. Its book must outlive the file's partition, which a consumer may delete,
//! and should not lie among buckets, where a reader may not expect it.

use crate::format::name;
use alloc::vec::Vec;

/// Whether this is a checkpoint's own file, which is published at once, and is in no state.
pub(super) fn is_metadata(target: &str) -> bool {
    name::split(target).1 == "_metadata"
}

/// The directories that can hold the book of `target`, from the best down to the file's own. All are
/// names from the top of its filesystem or bucket. `outputs` are the ones that the operator has given.
pub fn roots<'a>(target: &'a str, outputs: &[&str]) -> Vec<&'a str> {
    let mut above: Vec<_> = name::above(target).collect();
    let given = above.iter().position(|directory| outputs.contains(directory));
    let levels = if is_metadata(target) { 0 } else { given.unwrap_or_else(|| partitions(&above)) };
    above.truncate(levels + 1);
    above.reverse();
    above
}

/// How many of the nearest directories may be partitions.
fn partitions(above: &[&str]) -> usize {
    let own_names: Vec<_> = above.iter().map(|directory| name::split(directory).1).collect();
    let numbers = own_names.iter().take_while(|own| is_number(own) && !is_certain(own)).count();
    // A bucket assigner of the user's may give any name, so the first other directory may be one too.
    let may_be_bucket = own_names.get(numbers).is_some_and(|own| !is_certain(own));
    let near = numbers + usize::from(may_be_bucket);
    let far = own_names[near..].iter().take_while(|own| is_certain(own) || is_number(own));
    near + far.count()
}

/// A name as the SQL sink makes it, or Flink's default bucket assigner.
fn is_certain(own: &str) -> bool {
    own.contains('=') || (is_number(own) && own.contains("--"))
}

/// A number, a date or a time.
fn is_number(own: &str) -> bool {
    own.starts_with(|first: char| first.is_ascii_digit())
        && own.bytes().all(|byte| byte.is_ascii_digit() || b"-_.:T".contains(&byte))
}

#[test]
fn a_book_lies_above_every_partition() {
    for (target, best) in [
        ("data/out/2027-01-01--10/part", "data/out"),
        ("data/out/day=1/hour=2/part", "data/out"),
        ("data/out/day=1/eu/part", "data/out"),
        ("data/out/day=1/17/part", "data/out"),
        ("data/out/eu/part", "data/out"),
        ("data/out/2027/01/eu/part", "data/out"),
        ("data/out/eu/2027/01/part", "data/out"),
        ("data/out/2027/01/part", "data"),
        ("data/out/part", "data"),
        ("out/part", ""),
        ("7/part", ""),
        ("part", ""),
    ] {
        assert_eq!(roots(target, &[])[0], best, "{target}");
    }
    assert_eq!(
        roots("data/out/a/b/part", &["data/o", "data/out"]),
        ["data/out", "data/out/a", "data/out/a/b"]
    );
    assert_eq!(roots("data/out/part", &["data", "data/out"]), ["data/out"]);
}
