//! Errors: a few kinds that say what to do, and under each a stable code that says what happened.

#[cfg(feature = "alloc")]
pub(crate) mod origin;

#[cfg(feature = "alloc")]
pub use origin::Side;

#[cfg(feature = "alloc")]
use alloc::{borrow::ToOwned, string::String};
use core::fmt;
#[cfg(feature = "alloc")]
use origin::Origin;

/// The result of every fallible call.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// What the caller should do about an error. There will never be other kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Fix the call or the input.
    Invalid,
    /// Try again as is.
    Unavailable,
    /// Fix the storage, then try again; nothing is lost.
    Refused,
    /// Trying again cannot help: restore the bytes or roll back.
    Damaged,
    /// The target holds other bytes.
    Conflict,
    /// A newer writer took over: stop.
    Fenced,
    /// Choose how to settle it.
    Indeterminate,
}

impl Kind {
    /// The name used in every language and in JSON.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Invalid => "invalid",
            Self::Unavailable => "unavailable",
            Self::Refused => "refused",
            Self::Damaged => "damaged",
            Self::Conflict => "conflict",
            Self::Fenced => "fenced",
            Self::Indeterminate => "indeterminate",
        }
    }

    /// The exit code of the command line.
    pub const fn exit_code(self) -> u8 {
        self as u8 + 2
    }
}

macro_rules! codes {
    ($($kind:ident { $($code:ident $name:literal $what:literal $remedy:literal)* })*) => {
        /// What happened. A code's name and kind never change.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Code {
            $($(#[doc = $what] $code,)*)*
        }

        impl Code {
            /// Every code of this release.
            pub const ALL: &[Self] = &[$($(Self::$code,)*)*];

            /// The kind that this code belongs to.
            pub const fn kind(self) -> Kind {
                match self { $($(Self::$code => Kind::$kind,)*)* }
            }

            /// The name used in every language and in JSON.
            pub const fn as_str(self) -> &'static str {
                match self { $($(Self::$code => $name,)*)* }
            }

            /// What happened, in words.
            pub const fn summary(self) -> &'static str {
                match self { $($(Self::$code => $what,)*)* }
            }

            /// The next step.
            pub const fn remedy(self) -> &'static str {
                match self { $($(Self::$code => $remedy,)*)* }
            }
        }
    };
}

codes! {
    Invalid {
        BadArgument "bad-argument" "the request cannot be carried out as given" "correct it and try again"
        BadName "bad-name" "this name cannot be used" "use a relative UTF-8 name with no empty, `.`, `..` or `.onceward` part"
        TooLarge "too-large" "a limit is exceeded" "stay within the limit"
        NotFound "not-found" "there is nothing here" "check the location"
        Rejected "rejected" "the store rejects the name or its own settings" "correct the location or the settings"
        HandleForeign "handle-foreign" "these bytes are not a handle" "pass the exact bytes that persist or seal returned"
        HandleCut "handle-cut" "the handle is cut short" "use a whole copy of it, or an older handle"
        HandleCorrupt "handle-corrupt" "the handle fails its checks" "use a sound copy of it, or an older handle"
        LaterVersion "later-version" "this was written in a later format version" "upgrade onceward"
        WrongStore "wrong-store" "the handle belongs to another kind of store" "use the store that the stream was written to"
        Sealed "sealed" "the stream is sealed" "commit it, or recover from a handle persisted earlier"
        Published "published" "the stream has been published" "there is nothing to resume; open a new stream to write more"
        Poisoned "poisoned" "an earlier failure ended this attempt" "recover from the last handle"
        BeyondDurable "beyond-durable" "the offset lies beyond the durable bytes" "resume at or before the durable length"
        InputFailed "input-failed" "the input did not arrive whole, so nothing was published" "fix the producer, then run again"
        BarePipe "bare-pipe" "a pipe cannot tell a dead producer from a finished one, so nothing was read" "give the producer after `--`, or say how its end is known"
        Unsaved "unsaved" "what was written since the last checkpoint is dropped" "save a checkpoint before the end, and write it again from the last one"
    }
    Unavailable {
        Transient "transient" "the store did not answer properly" "try again; nothing is lost"
        OutcomeUnknown "outcome-unknown" "the store may or may not have carried out the request" "try again; a repeat is safe"
        Contended "contended" "another writer changed this object meanwhile" "try again"
        Interrupted "interrupted" "the work was stopped before its end" "run it again to resume"
    }
    Refused {
        NoSpace "no-space" "the store is full" "free some space, then try again; nothing is lost"
        Denied "denied" "access is denied" "fix the permissions or credentials, then try again; nothing is lost"
        ReadOnly "read-only" "the store is read-only" "make it writable, then try again; nothing is lost"
        StoreFailed "store-failed" "the store failed" "fix the cause, then try again; what was persisted is kept"
        Unsupported "unsupported" "the store lacks something that this needs" "use a store that has it"
        Unconditional "unconditional" "the store ignores conditional writes" "use another store, or choose single-writer mode if only one writer ever runs"
        Trapped "trapped" "the component stopped" "raise its memory limit or report a bug, then recover from the last handle"
    }
    Damaged {
        Missing "missing" "stored bytes are missing" "restore the object, go back to an older handle or checkpoint, or discard the stream and write it again"
        WrongLength "wrong-length" "the object has the wrong length" "restore the object, go back to an older handle or checkpoint, or discard the stream and write it again"
        WrongChecksum "wrong-checksum" "the object has the wrong CRC-32" "restore the object, go back to an older handle or checkpoint, or discard the stream and write it again"
        Unreadable "unreadable" "the object is not in a valid format" "restore the object, or go back to an older one"
        SourceGap "source-gap" "some of the source can no longer be read" "put the missing file back, or accept the gap"
        UploadLost "upload-lost" "the multipart upload expired, was aborted or had a part replaced" "start again from the source"
    }
    Conflict {
        TargetDiffers "target-differs" "the target holds other bytes" "choose another name, move the target away, or ask to overwrite it"
        TargetChanged "target-changed" "the target is not the one seen when the stream was opened" "look at the new target, then choose another name or ask again to overwrite it"
        TargetNotFile "target-not-file" "the target is a directory, a link or a device" "choose another name, or move it away"
        ForeignFile "foreign-file" "a batch is to replace the directory's files, and this one is not ours to delete" "move it away, or choose another directory"
        StateLost "state-lost" "a sink has written here, but its state is not there" "give the sink its state, or choose another directory or name"
        Claimed "claimed" "another store has claimed this snapshot" "restore from another snapshot, or finish the restore that claimed it"
    }
    Fenced {
        Fenced "fenced" "a newer writer has taken over" "stop; the newer writer has every checkpoint that was acknowledged"
    }
    Indeterminate {
        Gone "gone" "the staged bytes are gone, and nothing shows that they were published" "if a consumer took the file, count it as published; otherwise write it again"
        Unconfirmed "unconfirmed" "a commit was cut short, and nothing shows any more whether it published the file" "if a consumer has the file, count it as published; if none has, delete this object and try again"
        PartlyTaken "partly-taken" "a batch failed half way, and a consumer has taken some of its files" "finish that batch, and write this one only if it has other rows"
        Undecided "undecided" "the sink has prepared checkpoints, and only their coordinator knows their fate" "open it with the number of the last one that was completed"
    }
}

impl Code {
    /// The code with this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|code| code.as_str() == name)
    }
}

/// What was expected and what was found. A device keeps neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Values(#[cfg(feature = "alloc")] Option<(u64, u64)>);

impl Values {
    #[cfg_attr(not(feature = "alloc"), expect(unused_variables))]
    pub const fn new(expected: u64, found: u64) -> Self {
        Self(
            #[cfg(feature = "alloc")]
            Some((expected, found)),
        )
    }
}

/// A code, with the object it concerns and what was expected and found.
///
/// Without `alloc` an error is only its code, one byte, which keeps a device's program small.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    code: Code,
    values: Values,
    #[cfg(feature = "alloc")]
    object: String,
    #[cfg(feature = "alloc")]
    cause: String,
    #[cfg(feature = "alloc")]
    origin: Origin,
}

impl Error {
    /// An error about `object`, which may be empty.
    #[cfg_attr(not(feature = "alloc"), expect(unused_variables))]
    pub fn new(code: Code, object: &str) -> Self {
        Self {
            code,
            values: Values::default(),
            #[cfg(feature = "alloc")]
            object: object.into(),
            #[cfg(feature = "alloc")]
            cause: String::new(),
            #[cfg(feature = "alloc")]
            origin: Origin::default(),
        }
    }

    /// Adds the length, checksum, version or limit that was expected, and the one found.
    #[must_use]
    pub fn with_values(self, expected: u64, found: u64) -> Self {
        self.with(Values::new(expected, found))
    }

    pub(crate) fn with(self, values: Values) -> Self {
        Self { values, ..self }
    }

    const fn values(&self) -> Option<(u64, u64)> {
        #[cfg(feature = "alloc")]
        return self.values.0;
        #[cfg(not(feature = "alloc"))]
        None
    }

    /// Adds the particular cause.
    #[must_use]
    #[cfg_attr(not(feature = "alloc"), expect(unused_variables, unused_mut))]
    pub fn with_cause(mut self, cause: &str) -> Self {
        #[cfg(feature = "alloc")]
        cause.clone_into(&mut self.cause);
        self
    }

    /// Adds to the particular cause.
    #[cfg(feature = "alloc")]
    #[doc(hidden)]
    #[must_use]
    pub fn with_more_cause(mut self, more: &str) -> Self {
        if !self.cause.is_empty() {
            self.cause += "; ";
        }
        self.cause += more;
        self
    }

    /// Names the object differently, as a host does to show its full location.
    #[cfg(feature = "alloc")]
    #[must_use]
    pub fn with_object(mut self, object: &str) -> Self {
        self.object = object.into();
        self
    }

    /// What to do.
    pub const fn kind(&self) -> Kind {
        self.code.kind()
    }

    /// What happened.
    pub const fn code(&self) -> Code {
        self.code
    }

    /// The object concerned; empty if there is none.
    pub fn object(&self) -> &str {
        #[cfg(feature = "alloc")]
        return &self.object;
        #[cfg(not(feature = "alloc"))]
        ""
    }

    /// The particular cause, such as the system's own message; may be empty.
    pub fn cause(&self) -> &str {
        #[cfg(feature = "alloc")]
        return &self.cause;
        #[cfg(not(feature = "alloc"))]
        ""
    }

    /// The value that was expected.
    pub fn expected(&self) -> Option<u64> {
        self.values().map(|(expected, _)| expected)
    }

    /// The value that was found.
    pub fn found(&self) -> Option<u64> {
        self.values().map(|(_, found)| found)
    }

    /// What happened, without the object and the remedy.
    pub fn message(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            f.write_str(self.code.summary())?;
            if !self.cause().is_empty() {
                write!(f, ": {}", self.cause())?;
            }
            match (self.code, self.values()) {
                (_, None) => Ok(()),
                (Code::WrongChecksum, Some((expected, found))) => {
                    write!(f, " (expected {expected:08x}, found {found:08x})")
                }
                (
                    Code::TooLarge | Code::LaterVersion | Code::BeyondDurable,
                    Some((most, found)),
                ) => {
                    write!(f, " (at most {most}, found {found})")
                }
                (_, Some((expected, found))) => write!(f, " (expected {expected}, found {found})"),
            }
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.object().is_empty() {
            // Quoted and escaped: a name may hold line breaks or terminal escapes.
            write!(f, "{:?}: ", self.object())?;
        }
        write!(f, "{}. Next: {}", self.message(), self.code.remedy())
    }
}

/// This is what users read when `main` returns the error, so it has the remedy too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.code)
    }
}

/// Where an error comes from. It is for hosts.
#[cfg(feature = "alloc")]
#[doc(hidden)]
impl Error {
    /// In a call on two stores: the one that its object is named in.
    pub fn side(&self) -> Side {
        self.origin.side.unwrap_or(Side::Own)
    }

    /// Says which store its object is named in, unless a step nearer to the failure has.
    #[must_use]
    pub fn on(mut self, side: Side) -> Self {
        self.origin.side.get_or_insert(side);
        self
    }

    /// For a call that takes its two stores the other way round.
    pub(crate) fn with_sides_swapped(mut self) -> Self {
        self.origin.side = Some(if self.side() == Side::Own { Side::Other } else { Side::Own });
        self
    }

    /// The very words of the failed store call that led to it, if one did.
    pub fn store_message(&self) -> Option<&str> {
        self.origin.store_message.as_deref()
    }

    /// Adds the error of a reader or of other code of the caller's.
    #[cfg(target_has_atomic = "ptr")]
    #[must_use]
    pub fn with_source(mut self, source: impl core::error::Error + Send + Sync + 'static) -> Self {
        self.origin.source = origin::Source(Some(alloc::sync::Arc::new(source)));
        self
    }

    /// Says which failed store call led to it.
    #[must_use]
    pub(crate) fn caused_by(mut self, message: &str, source: &origin::Source) -> Self {
        self.origin.store_message = Some(message.into());
        self.origin.source = source.clone();
        self
    }
}

/// Its `source` is the store's own error, where the store gave one.
impl core::error::Error for Error {
    #[cfg(feature = "alloc")]
    fn source(&self) -> Option<&(dyn core::error::Error + 'static)> {
        self.origin.source.get()
    }
}

impl embedded_io::Error for Error {
    fn kind(&self) -> embedded_io::ErrorKind {
        match self.code.kind() {
            Kind::Invalid => embedded_io::ErrorKind::InvalidInput,
            Kind::Damaged => embedded_io::ErrorKind::InvalidData,
            Kind::Conflict => embedded_io::ErrorKind::AlreadyExists,
            _ => embedded_io::ErrorKind::Other,
        }
    }
}

#[cfg(feature = "std")]
impl From<Error> for std::io::Error {
    /// Keeps the error inside, where `downcast` finds it.
    fn from(error: Error) -> Self {
        use std::io::ErrorKind;
        let kind = match (error.code, error.kind()) {
            (Code::NoSpace, _) => ErrorKind::StorageFull,
            (Code::Denied, _) => ErrorKind::PermissionDenied,
            (Code::ReadOnly, _) => ErrorKind::ReadOnlyFilesystem,
            (Code::NotFound, _) => ErrorKind::NotFound,
            (_, Kind::Invalid) => ErrorKind::InvalidInput,
            (_, Kind::Damaged) => ErrorKind::InvalidData,
            (_, Kind::Conflict) => ErrorKind::AlreadyExists,
            _ => ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}
