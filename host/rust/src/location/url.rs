//! Locations as users type them: a path, `file://` or `s3://`.

use crate::{Code, Error, Handle, Result};
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The path or URL of `name`, which lies below `root`.
pub(crate) fn join(root: &str, name: &str) -> String {
    let slash = if root.is_empty() || name.is_empty() || root.ends_with('/') { "" } else { "/" };
    [root, slash, name].concat()
}

/// Gives an error the full location of its object, which lies below `root`.
pub(crate) fn locate<T>(root: &str, result: Result<T>) -> Result<T> {
    result.map_err(|error| {
        let object = join(root, error.object());
        error.with_object(&object)
    })
}

/// A path or a URL that has been read.
#[derive(Clone, PartialEq, Eq)]
pub enum Location {
    /// A path, or a `file://` URL.
    Local(PathBuf),
    /// The key is taken as typed, with no percent-decoding, as other S3 tools take it.
    S3 {
        /// The bucket.
        bucket: String,
        /// The key, or a prefix.
        key: String,
    },
}

impl Location {
    /// Reads a path, `file:///path` or `s3://bucket/key`.
    pub fn parse(text: impl AsRef<OsStr>) -> Result<Self> {
        let text = text.as_ref();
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
    pub(crate) fn is_directory(&self) -> bool {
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
    pub(crate) fn as_directory(&self) -> Self {
        match self {
            _ if self.is_directory() => self.clone(),
            Self::Local(path) => Self::Local(path.join("")),
            Self::S3 { bucket, key } => Self::S3 { bucket: bucket.clone(), key: format!("{key}/") },
        }
    }

    pub(crate) fn file_name(&self) -> &OsStr {
        match self {
            Self::Local(path) => path.file_name().unwrap_or_default(),
            Self::S3 { key, .. } => key.rsplit('/').next().unwrap_or_default().as_ref(),
        }
    }

    /// The entry `own` of this directory. A name from a listing cannot lead out of it.
    pub(crate) fn join(&self, own: &OsStr) -> Result<Self> {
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
    pub(crate) fn parts(&self) -> Result<Vec<OsString>> {
        Ok(match self {
            Self::Local(path) => resolve(path, true)
                .map_err(|error| self.io_error(&error))?
                .0
                .iter()
                .map(Into::into)
                .collect(),
            Self::S3 { key, .. } => key.split_terminator('/').map(Into::into).collect(),
        })
    }

    /// One spelling for a directory, however it was given.
    #[cfg(feature = "ship")]
    pub(crate) fn resolved(&self) -> Result<String> {
        let parts = self.parts()?.join(OsStr::new("/"));
        Ok(match self {
            Self::Local(_) => format!("/{}", parts.display()),
            Self::S3 { bucket, .. } => format!("s3://{bucket}/{}", parts.display()),
        })
    }

    /// This directory's name from `root`; `None` if it does not lie there.
    pub(crate) fn name_below(&self, root: &Self) -> Result<Option<String>> {
        let is_same_store = match (self, root) {
            (Self::S3 { bucket, .. }, Self::S3 { bucket: other, .. }) => bucket == other,
            (Self::Local(_), Self::Local(_)) => true,
            _ => false,
        };
        if !is_same_store {
            return Ok(None);
        }
        let parts = self.parts()?;
        let below = parts.strip_prefix(&root.parts()?[..]);
        Ok(below.map(|below| below.join(OsStr::new("/")).to_string_lossy().into()))
    }

    /// The same, whatever the working directory is later.
    pub(crate) fn absolute(&self) -> Result<Self> {
        match self {
            Self::Local(path) => {
                let absolute = std::path::absolute(path).map_err(|error| self.io_error(&error))?;
                Ok(Self::Local(absolute))
            }
            Self::S3 { .. } => Ok(self.clone()),
        }
    }

    /// The root of the nearest store, and the name below it. On S3 that is the bucket. On a disk it is
    /// a directory itself, or a file's parent.
    pub(crate) fn split(&self) -> Result<(Self, String)> {
        match self {
            Self::Local(_) if self.is_directory() => Ok((self.clone(), String::new())),
            Self::Local(path) => {
                let name = self.utf8(self.file_name().as_ref())?;
                Ok((Self::Local(path.parent().unwrap_or(path).into()), name))
            }
            Self::S3 { bucket, key } => {
                let name = key.strip_suffix('/').unwrap_or(key);
                if !key.is_empty() {
                    onceward_core::format::check_name(name)
                        .map_err(|error| error.with_object(&self.to_string()))?;
                }
                Ok((Self::S3 { bucket: bucket.clone(), key: String::new() }, name.into()))
            }
        }
    }

    /// As [`split`](Self::split), for a file. A handle may have been made below another root: then that
    /// is taken, if this location leads there.
    pub(crate) fn split_file(&self, handle: Option<&Handle>) -> Result<(Self, String)> {
        self.check_file()?;
        let Some(target) = handle.map(Handle::target) else {
            return self.split();
        };
        let root = match self.absolute()? {
            Self::Local(path) if path.ends_with(target) => {
                let root = path.ancestors().nth(target.split('/').count());
                root.map(|root| Self::Local(root.into()))
            }
            Self::Local(_) => None,
            Self::S3 { bucket, key } => key
                .strip_suffix(target)
                .filter(|prefix| prefix.is_empty() || prefix.ends_with('/'))
                .map(|prefix| Self::S3 { bucket, key: prefix.into() }),
        };
        match root {
            Some(root) => Ok((root, target.into())),
            None => {
                let cause = format!("the handle is of another file, {target:?}");
                Err(self.error(Code::BadArgument, &cause))
            }
        }
    }

    /// As [`split`](Self::split), but a directory on a disk is named from its parent.
    pub(crate) fn split_directory(&self) -> Result<(Self, String)> {
        let Self::Local(path) = self else { return self.split() };
        let path = match path.file_name() {
            Some(_) => path.clone(),
            None => path.canonicalize().map_err(|error| self.io_error(&error))?,
        };
        let name = self.utf8(path.file_name().unwrap_or_default().as_ref())?;
        Ok((Self::Local(path.parent().unwrap_or(&path).into()), name))
    }

    /// Refuses a directory.
    pub(crate) fn check_file(&self) -> Result<&Self> {
        if self.is_directory() {
            return Err(self.error(Code::TargetNotFile, ""));
        }
        Ok(self)
    }

    /// A part of this location, as a name in a store.
    pub(crate) fn utf8(&self, name: &Path) -> Result<String> {
        name.to_str().map(Into::into).ok_or_else(|| self.error(Code::BadName, "it is not UTF-8"))
    }

    pub(crate) fn error(&self, code: Code, cause: &str) -> Error {
        Error::new(code, &self.to_string()).with_cause(cause)
    }

    /// An error from reading a local source.
    pub(crate) fn io_error(&self, error: &std::io::Error) -> Error {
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

/// A path as a name below `/`, with the links in its existing directories resolved, and their device.
pub fn resolve(path: &Path, is_directory: bool) -> std::io::Result<(PathBuf, u64)> {
    let path = std::path::absolute(path)?;
    let existing = path
        .ancestors()
        .skip(usize::from(!is_directory))
        .find(|ancestor| ancestor.exists())
        .unwrap_or(&path);
    let mut resolved = existing.canonicalize()?;
    resolved.extend(path.components().skip(existing.components().count()));
    Ok((resolved.components().skip(1).collect(), existing.metadata()?.dev()))
}
