//! The directories that records are sorted into. Whatever a value holds, it stays inside its own.

use crate::format::digest::digest;
use crate::format::name;
use crate::{Code, Error, Result};
use alloc::{format, string::String};
use core::fmt::Write;

/// Stands for a value that is missing or empty. Hive, Spark and DuckDB know it.
pub const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// Bytes in one name on a disk.
const LONGEST: usize = 255;

/// The directory `key=value`, escaped as Hive does it, so that any text gives one plain name.
///
/// A name that would pass 255 bytes is cut, and ends in a hash of the whole.
///
/// ```
/// use onceward_core::sink::partition_name;
///
/// assert_eq!(partition_name("host", "../etc"), "host=..%2Fetc");
/// assert_eq!(partition_name("host", ""), "host=__HIVE_DEFAULT_PARTITION__");
/// ```
pub fn partition_name(key: &str, value: &str) -> String {
    let mut name = String::with_capacity(key.len() + 1 + value.len());
    escape(key, &mut name);
    name.push('=');
    escape(if value.is_empty() { DEFAULT_PARTITION } else { value }, &mut name);
    if name.len() <= LONGEST {
        return name;
    }
    let kept = &name[..name.floor_char_boundary(LONGEST - 33)];
    // Half an escape would not decode.
    let kept = kept.rfind('%').filter(|at| at + 3 > kept.len()).map_or(kept, |at| &kept[..at]);
    format!("{kept}~{:032x}", digest(name.bytes()))
}

fn escape(text: &str, name: &mut String) {
    for c in text.chars() {
        let hides = c == '.' && name.is_empty();
        let is_special = !c.is_ascii_alphanumeric() && "\"#%'*+/:<=>?[\\]^{|}".contains(c);
        if hides || is_special || c.is_control() {
            for byte in c.encode_utf8(&mut [0; 4]).bytes() {
                let _ = write!(name, "%{byte:02X}");
            }
        } else {
            name.push(c);
        }
    }
}

/// Checks that `partition` is empty, or a directory below a sink's that readers would see.
pub fn check_partition(partition: &str) -> Result<()> {
    let is_plain = |part: &str| {
        name::is_plain(part.as_bytes()) && !part.starts_with('.') && part.len() <= LONGEST
    };
    if partition.is_empty()
        || (partition.len() <= 8 * LONGEST && partition.split('/').all(is_plain))
    {
        return Ok(());
    }
    Err(Error::new(Code::BadName, partition).with_cause(
        "a partition has at most 2,040 bytes, in parts of 1 to 255 that do not start with a dot",
    ))
}
