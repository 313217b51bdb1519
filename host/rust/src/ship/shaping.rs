//! From a record as its source has it, to what a file gets.

use super::envelope::Envelope;
use super::records::joining::{self, Message};
use super::records::{Origin, Syntax};
use std::borrow::Cow;

/// The messages of a decoded record. Only one in the CRI format may have several.
pub fn messages<'a>(
    text: &'a [u8],
    syntax: &Syntax,
) -> impl Iterator<Item = Message<'a>> + use<'a> {
    let joined = if syntax.is_cri { joining::messages(text, syntax) } else { Vec::new() };
    let plain = Message { text: Cow::Borrowed(text), stamp: None, offset: 0 };
    joined.into_iter().chain((!syntax.is_cri).then_some(plain))
}

/// `origin` is that of the message's record. With a `host`, it goes into an envelope.
pub fn bytes_of<'a>(message: Message<'a>, origin: Origin<'_>, host: Option<&str>) -> Cow<'a, [u8]> {
    let Some(host) = host else { return message.text };
    let offset = origin.offset + message.offset as u64;
    Envelope::new(host, origin.name, offset, message.stamp, &message.text).to_line().into()
}
