//! How an adapter reports a failure, and what each failure means to the caller.

#[cfg(feature = "alloc")]
use crate::error::origin::Source;
use crate::{Code, Error, Result};
use core::fmt;

/// The result of a store call.
pub type StoreResult<T> = Result<T, StoreError>;

/// The failures that the core tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The object or upload does not exist.
    NotFound,
    /// The name is taken.
    Exists,
    /// The object is not the version that was asked for.
    Changed,
    /// No space or quota is left.
    NoSpace,
    /// The caller lacks permission.
    Denied,
    /// The store takes no writes.
    ReadOnly,
    /// Nothing happened, and a later try may work.
    Transient,
    /// The request may have taken effect, or may still.
    OutcomeUnknown,
    /// The name or the store's settings can never work.
    Invalid,
    /// The store cannot do this.
    Unsupported,
    /// Any other failure.
    Failed,
}

/// A fault, with the store's own words for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoreError {
    fault: Fault,
    #[cfg(feature = "alloc")]
    message: alloc::string::String,
    #[cfg(feature = "alloc")]
    source: Source,
}

impl StoreError {
    /// The message reaches users, so it holds no secret. Without `alloc` it is dropped.
    #[cfg_attr(not(feature = "alloc"), expect(unused_variables))]
    pub fn new(fault: Fault, message: &str) -> Self {
        Self {
            fault,
            #[cfg(feature = "alloc")]
            message: message.into(),
            #[cfg(feature = "alloc")]
            source: Source::default(),
        }
    }

    /// Adds the store's own error. It becomes the `source` of the [`Error`] that the caller gets.
    #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
    #[must_use]
    pub fn with_source(mut self, source: impl core::error::Error + Send + Sync + 'static) -> Self {
        self.source = Source(Some(alloc::sync::Arc::new(source)));
        self
    }

    /// Makes this the failure that led to `error`, for a host whose core got only the message.
    #[cfg(feature = "alloc")]
    #[doc(hidden)]
    pub fn as_origin_of(&self, error: Error) -> Error {
        error.caused_by(&self.message, &self.source)
    }

    /// What kind of failure it is.
    pub const fn fault(&self) -> Fault {
        self.fault
    }

    /// The store's own words; may be empty.
    pub fn message(&self) -> &str {
        #[cfg(feature = "alloc")]
        return &self.message;
        #[cfg(not(feature = "alloc"))]
        ""
    }

    /// The error that a caller sees when this happens to `object`.
    pub fn at(&self, object: &str) -> Error {
        let code = match self.fault {
            Fault::NotFound | Fault::Exists | Fault::Changed => Code::Contended,
            Fault::NoSpace => Code::NoSpace,
            Fault::Denied => Code::Denied,
            Fault::ReadOnly => Code::ReadOnly,
            Fault::Transient => Code::Transient,
            Fault::OutcomeUnknown => Code::OutcomeUnknown,
            Fault::Invalid => Code::Rejected,
            Fault::Unsupported => Code::Unsupported,
            Fault::Failed => Code::StoreFailed,
        };
        let error = Error::new(code, object).with_cause(self.message());
        #[cfg(feature = "alloc")]
        let error = self.as_origin_of(error);
        error
    }
}

impl From<Fault> for StoreError {
    fn from(fault: Fault) -> Self {
        Self::new(fault, "")
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message() {
            "" => write!(f, "{:?}", self.fault),
            message => f.write_str(message),
        }
    }
}

impl core::error::Error for StoreError {
    #[cfg(feature = "alloc")]
    fn source(&self) -> Option<&(dyn core::error::Error + 'static)> {
        self.source.get()
    }
}

/// Turns a store's answer into the caller's, naming the object.
pub(crate) trait At<T> {
    fn at(self, object: &str) -> Result<T>;

    /// For an object that may be absent.
    fn found_at(self, object: &str) -> Result<Option<T>>;

    /// For an object whose absence is damage.
    fn needed_at(self, object: &str) -> Result<T>
    where
        Self: Sized,
    {
        self.found_at(object)?.ok_or_else(|| Error::new(Code::Missing, object))
    }
}

impl<T> At<T> for StoreResult<T> {
    fn at(self, object: &str) -> Result<T> {
        self.map_err(|error| error.at(object))
    }

    fn found_at(self, object: &str) -> Result<Option<T>> {
        match self {
            Err(error) if error.fault == Fault::NotFound => Ok(None),
            other => other.map(Some).at(object),
        }
    }
}
