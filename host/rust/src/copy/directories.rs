//! The directories that a copy of a tree makes on a disk, with the modes of their sources.

use crate::adapters::local::system;
use crate::location::privacy::{as_shared_at, of_copy};
use crate::{Level, Watch};
use serde_json::json;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Those whose owner is to have fewer rights than copying into them needs, each with its last mode.
#[derive(Default)]
pub struct Directories(Vec<(PathBuf, u32)>);

impl Directories {
    /// Makes `to` before any file goes into it. One that is there is not ours to open or close to others.
    pub fn make(&mut self, from: &Path, to: &Path, watch: &Watch) -> io::Result<()> {
        let source = from.metadata()?;
        let to = std::path::absolute(to)?;
        let is_new = !to.is_dir();
        if let Some(parent) = to.parent().filter(|_| is_new) {
            system::create_durable_directories(parent)?;
            match as_shared_at(&to, of_copy(from, &source)?).create_directory(&to) {
                Err(_) if to.is_dir() => {}
                created => created?,
            }
            system::sync_directory(parent)?;
        }
        let mode = to.metadata()?.mode() & 0o7777;
        let opened = mode & !source.mode();
        if opened & 0o011 != 0 {
            let message = format!(
                "{to:?} keeps its mode {:o}, which lets more users in than {:o} of {from:?}",
                mode & 0o777,
                source.mode() & 0o777
            );
            watch.notice(
                Level::Warning,
                "more-open",
                &message,
                json!({ "file": to.to_string_lossy() }),
            );
        }
        // An earlier run may have made it, and may have closed it or not.
        let may_be_ours = is_new || opened & 0o077 == 0;
        let withheld = !source.mode() & 0o700;
        if withheld != 0 && may_be_ours {
            fs::set_permissions(&to, Permissions::from_mode(mode | 0o700))?;
            self.0.push((to, mode & !withheld));
        }
        Ok(())
    }

    /// Once all files are in: gives each its last mode, the deepest first.
    pub fn close(self, mut fail: impl FnMut(PathBuf, io::Error)) {
        for (path, mode) in self.0.into_iter().rev() {
            if let Err(error) = fs::set_permissions(&path, Permissions::from_mode(mode)) {
                fail(path, error);
            }
        }
    }
}
