//! Commands to suggest, in the user's own words.

use std::ffi::{OsStr, OsString};
use std::path::Path;

/// The user's command line, as it can be typed again.
#[derive(Clone)]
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

    /// With those of `flags` that it lacks.
    pub fn with_flags(&self, flags: &[&str]) -> String {
        let mut words = self.0.clone();
        let lacking = flags.iter().filter(|flag| !self.0.iter().any(|word| word == *flag));
        add_flags(&mut words, lacking.map(Into::into).collect());
        let words: Vec<_> = words.iter().map(|word| quoted(word)).collect();
        format!("onceward {}", words.join(" "))
    }
}

/// What follows `--` is no flag.
pub fn add_flags(words: &mut Vec<OsString>, flags: Vec<OsString>) {
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words.splice(end..end, flags);
}

/// One word for a shell.
pub fn quoted(word: &OsStr) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c);
    match word.to_str() {
        // zsh expands a leading `=`.
        Some(text) if text.starts_with(|c| c != '=') && text.chars().all(is_plain) => text.into(),
        Some(text) if !text.contains(char::is_control) => {
            format!("'{}'", text.replace('\'', "'\\''"))
        }
        _ => format!("$'{}'", word.as_encoded_bytes().escape_ascii()),
    }
}

/// A location as one word, which no program takes for a flag.
pub fn quoted_location(location: impl AsRef<OsStr>) -> String {
    let location = location.as_ref();
    match location.as_encoded_bytes().starts_with(b"-") {
        true => quoted(Path::new(".").join(location).as_os_str()),
        false => quoted(location),
    }
}
