//! Which names a copy leaves out.

use crate::{Code, Error, Result};
use glob::{MatchOptions, Pattern};
use std::ffi::OsStr;
use std::path::Path;

struct Rule {
    pattern: Pattern,
    is_for_directories: bool,
}

pub struct Excluded(Vec<Rule>);

impl Excluded {
    pub fn parse(globs: &[String]) -> Result<Self> {
        globs.iter().map(|glob| Rule::parse(glob)).collect::<Result<_>>().map(Self)
    }

    /// `name` leads from the source directory to the file.
    pub fn has(&self, name: impl AsRef<OsStr>, is_directory: bool) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let name = Path::new(&name).to_string_lossy();
        let mut rules = self.0.iter().filter(|rule| is_directory || !rule.is_for_directories);
        rules.any(|rule| rule.pattern.matches_with(&name, options))
    }
}

impl Rule {
    fn parse(glob: &str) -> Result<Self> {
        let bad = |cause: &str| Error::new(Code::BadArgument, glob).with_cause(cause);
        let names = glob.trim_end_matches('/');
        if names.is_empty() {
            return Err(bad("it excludes nothing; give a glob such as *.log or cache/"));
        }
        let from_the_top = match names.strip_prefix('/').or_else(|| names.strip_prefix("./")) {
            Some(anchored) => anchored.into(),
            None => format!("**/{names}"),
        };
        let pattern = Pattern::new(&from_the_top)
            .map_err(|error| bad(&format!("it is no glob: {}", error.msg)))?;
        Ok(Self { pattern, is_for_directories: names != glob })
    }
}
