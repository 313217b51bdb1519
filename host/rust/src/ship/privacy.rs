//! Keeping a sink's files and state no more open than any source whose records they hold.

use super::ShipOptions;
use super::sources::files::Files;
use crate::adapters::local::rights::Rights;
use crate::location::privacy::{Privacy, STDIN};
use crate::{Location, Result};
use std::fs::Metadata;
use std::path::Path;

pub struct SourcePrivacy {
    privacy: Privacy,
    /// The directory on a disk that the sink writes to.
    output: Location,
}

impl SourcePrivacy {
    /// Sets the rights that the sink starts with. `None` if its sources have no say in them.
    pub fn new(
        options: &ShipOptions,
        privacy: Privacy,
        directory: &Location,
        files: Option<&Files<'_>>,
    ) -> Result<Option<Self>> {
        let output = match (directory, &options.state) {
            (Location::S3 { .. }, Some(state)) => Location::parse(state)?.as_directory(),
            _ => directory.clone(),
        };
        if let Some(mode) = options.mode {
            return privacy.set(mode, &output).map(|()| None);
        }
        for source in files.map_or_else(|| vec![STDIN.into()], Files::plain_paths) {
            privacy.follow(&source, &output);
        }
        Ok(Some(Self { privacy, output }))
    }

    /// The rights that the records of `source` need, if those of the open files are too wide for them.
    pub fn needed_by(&self, source: &Metadata, path: &Path) -> Option<Rights> {
        self.privacy.narrowed_to(path, source, &self.output)
    }

    pub fn apply(&self, rights: Rights) {
        self.privacy.apply(rights);
    }
}
