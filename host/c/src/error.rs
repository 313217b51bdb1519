//! An error, as C sees it.

use crate::arguments::{Text, c_text, give};
use crate::store::StoreNumber;
use onceward::Error;
use std::ffi::CString;

/// What to do about an error. Each value is the command's exit code for it.
#[repr(C)]
pub enum Kind {
    /// Fix the call or the input.
    Invalid = 2,
    /// Try again as it is.
    Unavailable = 3,
    /// Fix the storage, then try again. Nothing is lost.
    Refused = 4,
    /// Trying again cannot help: repair it, restore the bytes or roll back.
    Damaged = 5,
    /// The target holds other bytes.
    Conflict = 6,
    /// A newer writer has taken over: stop.
    Fenced = 7,
    /// Choose how to settle it.
    Indeterminate = 8,
}

impl From<onceward::Kind> for Kind {
    fn from(kind: onceward::Kind) -> Self {
        match kind {
            onceward::Kind::Invalid => Self::Invalid,
            onceward::Kind::Unavailable => Self::Unavailable,
            onceward::Kind::Refused => Self::Refused,
            onceward::Kind::Damaged => Self::Damaged,
            onceward::Kind::Conflict => Self::Conflict,
            onceward::Kind::Fenced => Self::Fenced,
            onceward::Kind::Indeterminate => Self::Indeterminate,
        }
    }
}

/// Why a call failed. Read it from any thread, and change nothing in it. No text is NULL, and all go when it is freed.
#[repr(C)]
pub struct Failure {
    pub kind: Kind,
    /// What happened, such as "target-differs". Later versions may add codes.
    pub code: Text,
    /// The path or URL that it is about. It may be empty.
    pub object: Text,
    /// One line for people, with the object, the cause and the remedy.
    pub message: Text,
    /// The next step, alone.
    pub remedy: Text,
    /// Whether there is a length or a checksum that was `expected`, and one that was `found`.
    pub has_values: bool,
    pub expected: u64,
    pub found: u64,
    /// What your store gave to onceward_reply_failure, if that led to this error. Otherwise 0.
    pub store_number: i64,
}

impl Failure {
    pub fn give(error: &Error) -> *mut Self {
        let text = |text: &str| Text(c_text(text).into_raw());
        let source = std::error::Error::source(error);
        let number = source.and_then(|source| source.downcast_ref::<StoreNumber>());
        give(Self {
            kind: error.kind().into(),
            code: text(error.code().as_str()),
            object: text(error.object()),
            message: text(&error.to_string()),
            remedy: text(error.code().remedy()),
            has_values: error.expected().is_some(),
            expected: error.expected().unwrap_or_default(),
            found: error.found().unwrap_or_default(),
            store_number: number.map_or(0, |number| number.0),
        })
    }
}

/// Frees an error.
#[unsafe(no_mangle)]
extern "C" fn onceward_error_free(error: Option<Box<Failure>>) {
    let Some(error) = error else { return };
    for text in [error.code, error.object, error.message, error.remedy] {
        // SAFETY: `give` made it from a `CString`.
        drop(unsafe { CString::from_raw(text.0.cast_mut()) });
    }
}
