//! The files and globs that the user named.

use crate::{Code, Location, Result};
use glob::{MatchOptions, Pattern};
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// As in a shell.
const MATCHING: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

#[derive(Clone)]
pub struct Glob {
    pub text: PathBuf,
    /// The directory in which it starts, and its parts from there.
    pub root: PathBuf,
    parts: Vec<Pattern>,
}

/// The parts of a glob that the next name may fit. Keeping all at once takes no backtracking.
pub type Places = BTreeSet<usize>;

impl Glob {
    /// A name that exists is never a pattern.
    fn new(text: &Path) -> Result<Self> {
        let is_plain = |part: &OsStr| !part.as_bytes().iter().any(|byte| b"*?[".contains(byte));
        let existing = text.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(text);
        let skipped = existing.iter().count();
        let literal = skipped + text.iter().skip(skipped).take_while(|part| is_plain(part)).count();

        let bad = |error: glob::PatternError| {
            Location::Local(text.into()).error(Code::BadArgument, error.msg)
        };
        let parts = text
            .iter()
            .skip(literal)
            .map(|part| Pattern::new(&part.to_string_lossy()).map_err(bad));
        let root = text.iter().take(literal).collect();
        Ok(Self { text: text.into(), root, parts: parts.collect::<Result<_>>()? })
    }

    fn is_any_depth(&self, place: usize) -> bool {
        self.parts.get(place).is_some_and(|part| part.as_str() == "**")
    }

    /// `**` may stand for nothing.
    fn from(&self, place: usize) -> impl Iterator<Item = usize> {
        place..=(place..).find(|place| !self.is_any_depth(*place)).unwrap_or(place)
    }

    pub fn start(&self) -> Places {
        self.from(0).collect()
    }

    /// `**` follows no link, which could lead in a circle. A name that is not UTF-8 is matched as it is shown.
    pub fn after(&self, places: &Places, name: &OsStr, is_link: bool) -> Places {
        let name = name.to_string_lossy();
        let next = |&place: &usize| match self.parts.get(place)? {
            _ if self.is_any_depth(place) => (!is_link && !name.starts_with('.')).then_some(place),
            part => part.matches_with(&name, MATCHING).then_some(place + 1),
        };
        places.iter().filter_map(next).flat_map(|place| self.from(place)).collect()
    }

    /// Whether files may match in a directory that has these places, and whether in those below it.
    pub fn reach(&self, places: &Places) -> (bool, bool) {
        let last = self.parts.len().saturating_sub(1);
        (
            places.contains(&last),
            places.iter().any(|place| *place < last || self.is_any_depth(*place)),
        )
    }

    pub fn matches(&self, path: &Path) -> bool {
        let after = |places, name| self.after(&places, name, false);
        let below = path.strip_prefix(&self.root);
        below.is_ok_and(|below| below.iter().fold(self.start(), after).contains(&self.parts.len()))
    }
}

#[derive(Clone, Default)]
pub struct Sources {
    pub files: BTreeSet<PathBuf>,
    pub globs: Vec<Glob>,
    pub rotated: Vec<Glob>,
    excluded: Vec<Glob>,
    /// The sink's directory, whose files a glob must not feed back.
    output: Option<PathBuf>,
}

/// The directories that exist are resolved, so that each file has one name from run to run.
fn resolve(argument: &OsString) -> Result<PathBuf> {
    let location = Location::parse(argument)?;
    let Location::Local(path) = &location else {
        return Err(location.error(Code::BadArgument, "a sink reads local files or standard input"));
    };
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        let cause =
            "it is not a regular file; use a glob for a directory's files, and - for a pipe";
        return Err(location.error(Code::BadArgument, cause));
    }
    let (resolved, _) =
        crate::location::resolve(path, false).map_err(|error| location.io_error(&error))?;
    Ok(Path::new("/").join(resolved))
}

impl Sources {
    pub fn parse(
        named: &[OsString],
        rotated: &[OsString],
        excluded: &[String],
        output: &Location,
    ) -> Result<Self> {
        let all =
            |arguments: &[OsString]| arguments.iter().map(resolve).collect::<Result<Vec<_>>>();
        let pattern = |text: &String| match text.trim_end_matches('/') {
            name if !name.contains('/') || name.starts_with("**/") => {
                Ok(Path::new("/**").join(name))
            }
            path => resolve(&format!("{path}/*").into()).map(|below| below.with_file_name("")),
        };
        let excluded: Vec<_> = excluded.iter().map(pattern).collect::<Result<_>>()?;
        let output = match output {
            Location::Local(_) => Some(Path::new("/").join(output.parts()?.join(OsStr::new("/")))),
            Location::S3 { .. } => None,
        };
        Ok(Self { output, ..Self::of(&all(named)?, &all(rotated)?, &excluded)? })
    }

    pub fn of(named: &[PathBuf], rotated: &[PathBuf], excluded: &[PathBuf]) -> Result<Self> {
        let all = |paths: &[PathBuf]| {
            paths.iter().map(|path| Glob::new(path)).collect::<Result<Vec<_>>>()
        };
        let (files, globs): (Vec<_>, _) =
            all(named)?.into_iter().partition(|glob| glob.parts.is_empty());
        let files = files.into_iter().map(|file| file.text).collect();
        Ok(Self { files, globs, rotated: all(rotated)?, excluded: all(excluded)?, output: None })
    }

    pub fn named(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().chain(self.globs.iter().map(|glob| &glob.text))
    }

    /// The globs of `--rotated` and of `--exclude`, as [`of`](Self::of) takes them.
    pub fn texts(&self) -> [Vec<PathBuf>; 2] {
        [&self.rotated, &self.excluded]
            .map(|globs| globs.iter().map(|glob| glob.text.clone()).collect())
    }

    pub fn is_output(&self, path: &Path) -> bool {
        self.output.as_ref().is_some_and(|output| path.starts_with(output))
            && path.file_name().is_some_and(|own| own.as_bytes().starts_with(b"part-"))
            && !self.files.contains(path)
    }

    /// Whether the user has spelt the directory out, as the start of a source.
    fn is_given(&self, directory: &Path) -> bool {
        let next_file = self.files.range::<Path, _>((Bound::Excluded(directory), Bound::Unbounded));
        let mut starts = self.globs.iter().map(|glob| &glob.root).chain(next_file.take(1));
        starts.any(|start| start.starts_with(directory))
    }

    pub fn excludes(&self, path: &Path) -> bool {
        // `**` passes no hidden directory, and a name is excluded below those too.
        let by_name = Path::new("/").join(path.file_name().unwrap_or_default());
        let is_match = |glob: &Glob| {
            let counts = |above: &Path| !glob.is_any_depth(0) || !self.is_given(above);
            glob.matches(&by_name) || path.ancestors().any(|it| glob.matches(it) && counts(it))
        };
        self.is_output(path) || self.excluded.iter().any(is_match)
    }

    pub fn is_rotated(&self, path: &Path) -> bool {
        self.rotated.iter().any(|glob| glob.matches(path))
    }

    /// Whether a family of this name is read. Others are of an earlier run, and only remembered.
    pub fn ships(&self, family: &Path) -> bool {
        self.covers(family) || self.rotated.iter().any(|glob| glob.text == family)
    }

    pub fn covers(&self, path: &Path) -> bool {
        let is_named =
            self.files.contains(path) || self.globs.iter().any(|glob| glob.matches(path));
        is_named && !self.excludes(path)
    }
}
