//! Rules for the [proxy](crate::proxy), which play what other servers' documentation says they do.

use crate::proxy::{Action, Request};
use std::collections::{BTreeMap, HashMap};

/// AWS: once a key has been put or deleted, no upload that was begun before completes on a condition.
/// This plays it for the uploads that are open now.
pub fn aws_after_a_write_to(ids: Vec<String>) -> impl FnMut(&Request) -> Action {
    move |request| {
        let is_spoilt = request.parameter("uploadId").is_some_and(|id| {
            let id = percent_encoding::percent_decode_str(id).decode_utf8_lossy();
            ids.iter().any(|spoilt| *spoilt == id)
        });
        let is_conditional =
            request.header("if-none-match").or(request.header("if-match")).is_some();
        match request.is_complete() && is_spoilt && is_conditional {
            true => Action::Answer(409, "ConditionalRequestConflict"),
            false => Action::Pass,
        }
    }
}

/// AWS: every published object is in an archive.
pub fn archive(request: &Request) -> Action {
    let is_read = request.method == "GET" && request.header("range").is_some();
    match is_read && !request.path.contains("/.") {
        true => Action::Answer(403, "InvalidObjectState"),
        false => Action::Pass,
    }
}

/// AWS: each bucket takes only requests that are signed for its region.
pub fn regions(of_bucket: fn(&str) -> &'static str) -> impl FnMut(&Request) -> Action {
    move |request| {
        let region = of_bucket(request.path.split('/').nth(1).unwrap());
        match request.header("authorization").unwrap().contains(&format!("/{region}/")) {
            true => Action::Pass,
            false => Action::Redirect(region),
        }
    }
}

/// AWS: a directory bucket lists only prefixes that end in a slash.
pub fn directory_bucket(request: &Request) -> Action {
    match request.parameter("prefix") {
        Some(prefix) if !prefix.is_empty() && !prefix.ends_with("%2F") => {
            Action::Answer(400, "InvalidRequest")
        }
        _ => Action::Pass,
    }
}

/// R2: a copy takes no condition, and all parts but the last have one size.
pub fn r2() -> impl FnMut(&Request) -> Action {
    let mut uploads = HashMap::<String, BTreeMap<u32, usize>>::new();
    move |request| {
        if request.header("x-amz-copy-source-if-match").is_some() {
            return Action::Answer(501, "NotImplemented");
        }
        let Some(id) = request.parameter("uploadId") else { return Action::Pass };
        let parts = uploads.entry(id.into()).or_default();
        if let Some(number) = request.parameter("partNumber") {
            parts.insert(number.parse().unwrap(), part_size(request));
        }
        let sizes: Vec<_> = parts.values().collect();
        let are_equal = sizes.split_last().is_none_or(|(last, others)| {
            others.iter().all(|size| *size == sizes[0] && size >= last)
        });
        match request.is_complete() && !are_equal {
            true => Action::Answer(400, "InvalidPart"),
            false => Action::Pass,
        }
    }
}

fn part_size(request: &Request) -> usize {
    let Some(range) = request.header("x-amz-copy-source-range") else {
        return request.body_bytes;
    };
    let (first, last) = range.strip_prefix("bytes=").unwrap().split_once('-').unwrap();
    last.parse::<usize>().unwrap() + 1 - first.parse::<usize>().unwrap()
}

/// Ceph: a tag in quotes matches nothing.
pub fn ceph(request: &Request) -> Action {
    let tag = request.header("if-match").or(request.header("x-amz-copy-source-if-match"));
    match tag.is_some_and(|tag| tag.starts_with('"')) {
        true => Action::Answer(412, "PreconditionFailed"),
        false => Action::Pass,
    }
}
