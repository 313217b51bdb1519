//! What the log says of one file.

use crate::Level::{self, Info, Warning};
use crate::Watch;
use serde_json::json;
use std::path::Path;

/// A level, the name of an event, and the words that follow the file's path.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Note(pub Level, pub &'static str, pub &'static str);

impl Note {
    pub fn tell(&self, watch: &Watch, path: &Path, detail: &str) {
        let Self(level, event, words) = self;
        let fields = json!({ "source": path.to_string_lossy() });
        watch.notice(*level, event, &format!("{path:?} {words}{detail}"), fields);
    }
}

pub const WAITING: Note = Note(Warning, "waiting", "is not there yet, and is waited for");
pub const UNREADABLE: Note =
    Note(Warning, "unreadable", "cannot be read, and will be tried again: ");
pub const LEFT_OUT: Note = Note(
    Info,
    "left-out",
    "is from before this sink, and is left out; a glob that matched it would have shipped it",
);
pub const COPY: Note = Note(Info, "copy", "only repeats a file that is shipped, and is left out");
pub const ASSUMED: Note = Note(
    Warning,
    "assumed",
    "cannot be decompressed, and is taken for a copy, since no generation is missing",
);
pub const REPEATED: Note = Note(
    Warning,
    "repeated",
    "repeats lines that are shipped already. Nothing shows that it is a copy, so it is shipped too",
);
pub const STRAY: Note = Note(
    Warning,
    "stray",
    "may be a generation, but is left out for its name; if it is one, give --rotated",
);
pub const REPLACED: Note = Note(
    Warning,
    "replaced",
    "was truncated or replaced, and left no rotated copy; it is shipped from its start",
);
pub const REMOVED: Note = Note(Info, "removed", "was removed");
pub const REMOVED_UNWATCHED: Note = Note(
    Warning,
    "removed",
    "was removed while the sink was down; any lines after its last checkpoint are lost",
);
pub const MISSED: Note = Note(Warning, "missed", "came and went before it could be opened");
pub const OUTRUN: Note = Note(
    Warning,
    "missed",
    "is rotated faster than it is read, so generations may have come and gone unshipped",
);
pub const CUT_OFF: Note = Note(
    Warning,
    "missed",
    "has lost a generation that its writer may have added to since the last look",
);
pub const AT_RISK: Note = Note(
    Warning,
    "at-risk",
    "has come or gone while the store is slow or down; if the sink ends now, its lines may be lost",
);
pub const HOLE: Note =
    Note(Warning, "hole", "has a run of NULs, which is no data and is skipped: ");
pub const UNENDED: Note =
    Note(Warning, "unended", "ends with no newline; its last line is shipped as it is");
pub const REST: Note = Note(
    Warning,
    "unended",
    "has gone; the last record that was held back of it is shipped as it is",
);
