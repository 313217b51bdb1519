//! The files and globs that the user named.

use super::unreadable;
use crate::Location;
use crate::ship::position::SourcePath;
use crate::{Code, Result};
use glob::{MatchOptions, Pattern};
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// As in a shell.
const MATCHING: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

pub struct Sources {
    pub named: Vec<SourcePath>,
    files: BTreeSet<PathBuf>,
    /// The directory in which each starts, and its parts from there.
    globs: Vec<(PathBuf, Vec<Pattern>)>,
    /// The sink's directory, whose files a glob must not feed back.
    output: Option<PathBuf>,
}

fn has_wildcard(part: &OsStr) -> bool {
    part.as_bytes().iter().any(|byte| b"*?[".contains(byte))
}

impl Sources {
    pub fn parse(arguments: &[OsString], output: &Location) -> Result<Self> {
        let output = match output {
            Location::Local(_) => Some(Path::new("/").join(output.parts()?.join(OsStr::new("/")))),
            Location::S3 { .. } => None,
        };
        let mut sources = Self { output, ..Self::none() };
        for argument in arguments {
            let location = Location::parse(argument)?;
            let Location::Local(path) = &location else {
                return Err(
                    location.error(Code::BadArgument, "a sink reads local files or standard input")
                );
            };
            if path.metadata().is_ok_and(|found| !found.is_file()) {
                let cause = "it is not a regular file; use a glob for a directory's files, and - for a pipe";
                return Err(location.error(Code::BadArgument, cause));
            }
            // The directories that exist are resolved, so that each file has one name from run to run.
            let (resolved, _) =
                crate::location::resolve(path, false).map_err(|error| location.io_error(&error))?;
            sources.add(Path::new("/").join(resolved))?;
        }
        Ok(sources)
    }

    pub fn of(named: &[SourcePath]) -> Result<Self> {
        let mut sources = Self::none();
        named.iter().try_for_each(|path| sources.add(path.0.clone())).map(|()| sources)
    }

    const fn none() -> Self {
        Self { named: Vec::new(), files: BTreeSet::new(), globs: Vec::new(), output: None }
    }

    /// A name that exists is never a pattern.
    fn add(&mut self, path: PathBuf) -> Result<()> {
        let existing = path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&path);
        let parts: Vec<_> = path.iter().skip(existing.iter().count()).collect();
        if parts.iter().any(|part| has_wildcard(part)) {
            let bad = |error: glob::PatternError| {
                Location::Local(path.clone()).error(Code::BadArgument, error.msg)
            };
            let parts = parts.iter().map(|part| Pattern::new(&part.to_string_lossy()).map_err(bad));
            self.globs.push((existing.into(), parts.collect::<Result<_>>()?));
        } else {
            self.files.insert(path.clone());
        }
        self.named.push(SourcePath(path));
        Ok(())
    }

    /// Whether the user named this very file, which must then not go missing.
    pub fn names(&self, path: &Path) -> bool {
        self.files.contains(path)
    }

    pub fn covers(&self, path: &Path) -> bool {
        let is_match = |(root, parts): &(PathBuf, Vec<Pattern>)| {
            path.strip_prefix(root)
                .is_ok_and(|below| matches(parts, &below.iter().collect::<Vec<_>>()))
        };
        self.names(path) || self.globs.iter().any(is_match)
    }

    /// Each glob's directory, as far as it has no wildcard.
    pub fn roots(&self) -> impl Iterator<Item = PathBuf> {
        let globs = self.named.iter().filter(|named| !self.names(&named.0));
        globs.map(|glob| glob.0.iter().take_while(|part| !has_wildcard(part)).collect())
    }

    /// Whether such a directory is not there: it may not be mounted.
    pub fn is_away(&self, path: &Path) -> bool {
        self.roots().any(|root| path.starts_with(&root) && !root.exists())
    }

    /// The files and globs that lead to nothing now.
    pub fn absent(&self) -> Result<Vec<&Path>> {
        let mut absent = Vec::new();
        for named in &self.named {
            if !Self::of(std::slice::from_ref(named))?.expand()?.iter().any(|path| path.exists()) {
                absent.push(&*named.0);
            }
        }
        Ok(absent)
    }

    /// The files that were named, whether or not they exist, and those that match a glob.
    pub fn expand(&self) -> Result<BTreeSet<PathBuf>> {
        let mut found = BTreeSet::new();
        self.globs.iter().try_for_each(|(root, parts)| walk(root, parts, &mut found))?;
        let is_output = |path: &PathBuf| {
            self.output.as_ref().is_some_and(|output| path.starts_with(output))
                && path.file_name().is_some_and(|own| own.as_bytes().starts_with(b"part-"))
        };
        found.retain(|path| !is_output(path));
        found.extend(self.files.iter().cloned());
        Ok(found)
    }
}

fn is_any_depth(part: &Pattern) -> bool {
    part.as_str() == "**"
}

/// A name that is not UTF-8 is matched as it would be shown.
fn fits(part: &Pattern, own: &OsStr) -> bool {
    match is_any_depth(part) {
        true => !own.as_bytes().starts_with(b"."),
        false => part.matches_with(&own.to_string_lossy(), MATCHING),
    }
}

fn matches(parts: &[Pattern], names: &[&OsStr]) -> bool {
    match (parts, names) {
        ([part, rest @ ..], [own, below @ ..]) if is_any_depth(part) => {
            matches(rest, names)
                || (fits(part, own) && (matches(parts, below) || matches(rest, below)))
        }
        ([part, rest @ ..], [own, below @ ..]) => fits(part, own) && matches(rest, below),
        _ => parts.is_empty() && names.is_empty(),
    }
}

/// The names in a directory; none if it is not there.
pub fn entries(directory: &Path) -> Result<Vec<OsString>> {
    let listed = std::fs::read_dir(directory)
        .and_then(|all| all.map(|entry| Ok(entry?.file_name())).collect());
    match listed {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(Vec::new())
        }
        listed => listed.map_err(|error| unreadable(directory, &error)),
    }
}

/// The `glob` crate's own walk passes over names that are not UTF-8, without a word.
fn walk(path: &Path, parts: &[Pattern], found: &mut BTreeSet<PathBuf>) -> Result<()> {
    let Some((part, rest)) = parts.split_first() else {
        found.extend(path.is_file().then(|| path.into()));
        return Ok(());
    };
    if is_any_depth(part) {
        walk(path, rest, found)?;
    }
    for own in entries(path)?.iter().filter(|own| fits(part, own)) {
        let below = path.join(own);
        // A link to a directory could lead in a circle.
        let goes_on = is_any_depth(part) && !below.is_symlink();
        walk(&below, if goes_on { parts } else { rest }, found)?;
    }
    Ok(())
}
