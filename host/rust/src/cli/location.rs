//! Locations as users type them: a path, `file://` or `s3://`.

use crate::{Code, Error, Result};
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

#[derive(Clone, PartialEq, Eq)]
pub enum Location {
    Local(PathBuf),
    /// The key is taken as typed, with no percent-decoding, as other S3 tools take it.
    S3 {
        bucket: String,
        key: String,
    },
}

impl Location {
    pub fn parse(text: &OsStr) -> Result<Self> {
        let bad = |cause| Error::new(Code::BadArgument, &text.to_string_lossy()).with_cause(cause);
        let bytes = text.as_bytes();
        let scheme_length = bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let (scheme, rest) = bytes.split_at(scheme_length);
        match (scheme.to_ascii_lowercase().as_slice(), rest.strip_prefix(b"://")) {
            _ if bytes.is_empty() => Err(bad("a location is empty")),
            _ if bytes == b"-" => {
                Err(bad("`-` is not a location; `onceward write` takes standard input"))
            }
            (b"", _) | (_, None) => Ok(Self::Local(text.into())),
            (b"file", Some(rest)) => match rest.strip_prefix(b"localhost").unwrap_or(rest) {
                path @ [b'/', ..] => Ok(Self::Local(
                    OsString::from_vec(percent_encoding::percent_decode(path).collect()).into(),
                )),
                _ => Err(bad("a file URL has three slashes, as in file:///data/report.csv")),
            },
            (b"s3", Some(rest)) => {
                let rest = str::from_utf8(rest).map_err(|_| bad("an S3 key must be UTF-8"))?;
                let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
                if bucket.contains('@') {
                    let error = Error::new(Code::BadArgument, "");
                    return Err(error.with_cause(
                        "the S3 URL holds a user name or password, which belong in the credentials",
                    ));
                }
                Ok(Self::S3 { bucket: bucket.into(), key: key.into() })
            }
            // Only the scheme is shown: the rest may hold a password or a signature.
            _ => Err(Error::new(Code::BadArgument, &format!("{}://", scheme.escape_ascii()))
                .with_cause("a location is a path, file:// or s3://")),
        }
    }

    /// Whether it is a directory, or is spelled as one.
    pub fn is_directory(&self) -> bool {
        match self {
            Self::Local(path) => {
                path.is_dir()
                    || path.file_name().is_none()
                    || [&b"/"[..], b"/."]
                        .iter()
                        .any(|end| path.as_os_str().as_bytes().ends_with(end))
            }
            Self::S3 { key, .. } => key.is_empty() || key.ends_with('/'),
        }
    }

    /// The same, spelled as a directory.
    pub fn as_directory(&self) -> Self {
        match self {
            _ if self.is_directory() => self.clone(),
            Self::Local(path) => Self::Local(path.join("")),
            Self::S3 { bucket, key } => Self::S3 { bucket: bucket.clone(), key: format!("{key}/") },
        }
    }

    pub fn file_name(&self) -> &OsStr {
        match self {
            Self::Local(path) => path.file_name().unwrap_or_default(),
            Self::S3 { key, .. } => key.rsplit('/').next().unwrap_or_default().as_ref(),
        }
    }

    /// The entry `own` of this directory. A name from a listing cannot lead out of it.
    pub fn join(&self, own: &OsStr) -> Result<Self> {
        let bad = |cause| {
            Error::new(
                Code::BadName,
                &format!("{}/{}", self.to_string().trim_end_matches('/'), own.to_string_lossy()),
            )
            .with_cause(cause)
        };
        if matches!(own.as_bytes(), b"" | b"." | b"..") || own.as_bytes().contains(&b'/') {
            return Err(bad("it is not the name of a file"));
        }
        Ok(match self {
            Self::Local(path) => Self::Local(path.join(own)),
            Self::S3 { bucket, key } => {
                let slash = if self.is_directory() { "" } else { "/" };
                let own = own.to_str().ok_or_else(|| bad("it is not UTF-8"))?;
                Self::S3 { bucket: bucket.clone(), key: [key, slash, own].concat() }
            }
        })
    }

    /// The parts of a directory's full name: of its resolved path, or of its key.
    pub fn parts(&self) -> Result<Vec<OsString>> {
        Ok(match self {
            Self::Local(path) => crate::cli::stores::resolve(path, true)
                .map_err(|error| self.io_error(&error))?
                .0
                .iter()
                .map(Into::into)
                .collect(),
            Self::S3 { key, .. } => key.split_terminator('/').map(Into::into).collect(),
        })
    }

    /// This directory's name from `root`; `None` if it does not lie there.
    pub fn name_below(&self, root: &Self) -> Result<Option<String>> {
        let same_store = match (self, root) {
            (Self::S3 { bucket, .. }, Self::S3 { bucket: other, .. }) => bucket == other,
            (this, root) => matches!((this, root), (Self::Local(_), Self::Local(_))),
        };
        let parts = self.parts()?;
        let below = parts.strip_prefix(&root.parts()?[..]).filter(|_| same_store);
        Ok(below.map(|below| below.join(OsStr::new("/")).to_string_lossy().into()))
    }

    pub fn error(&self, code: Code, cause: &str) -> Error {
        Error::new(code, &self.to_string()).with_cause(cause)
    }

    /// An error from reading a local source.
    pub fn io_error(&self, error: &std::io::Error) -> Error {
        let code = match error.kind() {
            std::io::ErrorKind::NotFound => Code::NotFound,
            std::io::ErrorKind::PermissionDenied => Code::Denied,
            _ => Code::StoreFailed,
        };
        self.error(code, &error.to_string())
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => write!(f, "{}", path.display()),
            Self::S3 { bucket, key } => write!(f, "s3://{bucket}/{key}"),
        }
    }
}

/// Quoted and escaped, for a terminal.
impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.to_string())
    }
}
