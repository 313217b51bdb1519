//! Commands to suggest, in the user's own words.

use std::ffi::{OsStr, OsString};
use std::path::Path;

/// The user's command line, as it can be typed again.
pub struct CommandLine(Vec<OsString>);

impl CommandLine {
    pub fn new(arguments: &[OsString]) -> Self {
        Self(arguments.iter().skip(1).cloned().collect())
    }

    /// The same without an argument.
    pub fn without(&self, argument: &Path) -> Self {
        let mut arguments = self.0.clone();
        if let Some(at) = arguments.iter().rposition(|each| each == argument) {
            arguments.remove(at);
        }
        Self(arguments)
    }

    pub fn with(&self, more: &str) -> String {
        let words = self.0.iter().filter(|word| *word != "--").map(|word| quoted(word));
        format!("onceward {} {more}", words.collect::<Vec<_>>().join(" "))
    }
}

/// One word for a shell.
pub fn quoted(word: &OsStr) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c);
    match word.to_str() {
        Some(text) if !text.is_empty() && text.chars().all(is_plain) => text.into(),
        Some(text) if !text.contains(char::is_control) => {
            format!("'{}'", text.replace('\'', "'\\''"))
        }
        _ => format!("$'{}'", word.as_encoded_bytes().escape_ascii()),
    }
}
