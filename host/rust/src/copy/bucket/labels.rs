//! What a copy stores with an object, as its user metadata.

use crate::copy::kept::Kept;
use crate::s3::Labels;
use rustix::fs::Timespec;

/// In octal, with the bits of its kind.
const MODE: &str = "onceward-mode";
const GROUP: &str = "onceward-gid";
/// In seconds since 1970, with nine decimals. rclone reads it too.
const MODIFIED: &str = "mtime";
/// The XXH3-128 of its bytes, for an object that one request has written.
pub const HASH: &str = "onceward-xxh3";
/// The ETag of the object that it is a copy of, for a larger one.
pub const SOURCE: &str = "onceward-source-etag";

const DIRECTORY: &str = "application/x-directory";

pub fn of(kept: Kept) -> Labels {
    let mut labels = Labels::default();
    let mut set = |name: &str, value: String| labels.metadata.insert(name.into(), value);
    set(MODE, format!("{:o}", kept.mode));
    if let Some(group) = kept.group {
        set(GROUP, group.to_string());
    }
    if let Some(Timespec { tv_sec, tv_nsec }) = kept.modified {
        set(MODIFIED, format!("{tv_sec}.{tv_nsec:09}"));
    }
    labels
}

/// For a directory's marker. SeaweedFS keeps no metadata with one, so they are parameters of its content type.
pub fn of_marker(kept: Kept) -> Labels {
    let mut parameters: Vec<_> =
        of(kept).metadata.iter().map(|(name, value)| format!("; {name}={value}")).collect();
    parameters.sort();
    Labels { content_type: Some(DIRECTORY.to_owned() + &parameters.concat()), ..Labels::default() }
}

/// `None` for an object that no copy has made.
pub fn kept(labels: &Labels) -> Option<Kept> {
    parse(|name| labels.metadata.get(name).map(String::as_str))
}

/// The same for a marker.
pub fn kept_by_marker(labels: &Labels) -> Option<Kept> {
    let parameters = labels.content_type.as_deref()?.strip_prefix(DIRECTORY)?;
    parse(|name| parameters.split("; ").find_map(|each| each.strip_prefix(name)?.strip_prefix('=')))
}

fn parse<'a>(get: impl Fn(&str) -> Option<&'a str>) -> Option<Kept> {
    let time = |text: &str| {
        let (seconds, decimals) = text.split_once('.').unwrap_or((text, ""));
        let nanoseconds: u32 = format!("{decimals:0<9.9}").parse().ok()?;
        Some(Timespec { tv_sec: seconds.parse().ok()?, tv_nsec: nanoseconds.into() })
    };
    Some(Kept {
        mode: u32::from_str_radix(get(MODE)?, 8).ok()?,
        // The highest number tells `chown` to keep the group that is there.
        group: get(GROUP).and_then(|group| group.parse().ok()).filter(|group| *group != u32::MAX),
        modified: get(MODIFIED).and_then(time),
    })
}

/// Those of a copy of an object. What vouches for its bytes is the copy's own to set.
pub fn passed_on(mut labels: Labels) -> Labels {
    labels.metadata.retain(|name, _| name != HASH && name != SOURCE);
    labels
}

/// Whether `found` has all the user metadata and headers that are `wanted`. A server may add others.
pub fn has_all(found: &Labels, wanted: &Labels) -> bool {
    fn has<T: PartialEq>(found: &Option<T>, wanted: &Option<T>) -> bool {
        wanted.is_none() || found == wanted
    }
    wanted.metadata.iter().all(|(name, value)| found.metadata.get(name) == Some(value))
        && has(&found.content_type, &wanted.content_type)
        && has(&found.content_encoding, &wanted.content_encoding)
        && has(&found.content_language, &wanted.content_language)
        && has(&found.content_disposition, &wanted.content_disposition)
        && has(&found.cache_control, &wanted.cache_control)
        && has(&found.expires, &wanted.expires)
}

pub fn hash(value: u128) -> String {
    format!("{value:032x}")
}
