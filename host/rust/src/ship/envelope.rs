//! A record as a line of JSON that says where it came from.

use super::records::joining::Stamp;
use super::records::{BOM, without_newline};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use std::borrow::Cow;

#[derive(Serialize)]
pub struct Envelope<'a> {
    host: &'a str,
    file: &'a str,
    offset: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream: Option<&'a str>,
    message: Cow<'a, str>,
    /// The message's own bytes, if they are not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
}

pub fn this_host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

impl<'a> Envelope<'a> {
    pub fn new(
        host: &'a str,
        file: &'a str,
        offset: u64,
        stamp: Option<Stamp<'a>>,
        record: &'a [u8],
    ) -> Self {
        let record = without_newline(record.strip_prefix(BOM).unwrap_or(record));
        let message = String::from_utf8_lossy(record);
        let base64 = matches!(message, Cow::Owned(_)).then(|| BASE64_STANDARD.encode(record));
        let (time, stream) = stamp.map(|stamp| (stamp.text, stamp.stream)).unzip();
        Self { host, file, offset, time, stream, message, base64 }
    }

    pub fn to_line(&self) -> Vec<u8> {
        let mut line = serde_json::to_vec(self).expect("it has only strings and a number");
        line.push(b'\n');
        line
    }
}
