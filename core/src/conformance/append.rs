//! The rules of disks and flash.

use super::trial::{Broken, Rule, Trial, Verdict, pattern, refused, require};
use crate::crc;
use crate::store::{Append, Condition, Fault, FileId, StoreResult};

pub(super) const RULES: &[Rule] = &[
    (
        "create-never-replaces",
        "`create` of a name that is taken gives `Exists`, and changes nothing",
        create_never_replaces,
    ),
    (
        "append-adds-all",
        "`append` adds all its bytes to the end of its own file, and a sync lets others read them",
        append_adds_all,
    ),
    (
        "rename-moves",
        "`rename` frees the old name, makes the directories above the new one, and gives `NotFound` for a free name",
        rename_moves,
    ),
    (
        "rename-never-replaces",
        "`rename` on the condition `Absent` gives `Exists` for a name that is taken, and changes nothing",
        rename_never_replaces,
    ),
    (
        "rename-checks-the-version",
        "`rename` on a version replaces only that version, or else the store gives no versions",
        rename_checks_version,
    ),
    (
        "directories-keep-their-files",
        "`remove_empty_directory` leaves a directory that holds anything",
        directories_keep_files,
    ),
    ("shortcuts-agree", "`copy` and `crc32` give what reading would, or decline", shortcuts_agree),
];

impl Trial<'_> {
    fn disk(&self) -> Verdict<&dyn Append> {
        self.store.as_append().ok_or_else(|| Broken("the store withdrew its capability".into()))
    }

    /// Creates a file, and syncs and closes it after `fill`.
    fn fill<T>(&self, name: &str, fill: impl FnOnce(FileId) -> StoreResult<T>) -> Verdict<T> {
        let disk = self.disk()?;
        let file = disk.create(name)?;
        let filled = fill(file).and_then(|value| disk.sync(file).map(|()| value));
        disk.close(file);
        Ok(filled?)
    }
}

fn create_never_replaces(trial: &Trial<'_>) -> Verdict {
    let (disk, name) = (trial.disk()?, trial.put("object", b"first")?);
    refused(
        disk.create(&name).map(|file| disk.close(file)),
        Fault::Exists,
        "`create` of a name that is taken",
    )?;
    trial.holds(&name, b"first", "`create` changed the object")
}

fn append_adds_all(trial: &Trial<'_>) -> Verdict {
    let (disk, bytes, [one, other]) =
        (trial.disk()?, pattern(70_000), ["a/b/one", "other"].map(|own| trial.name(own)));
    let while_open = trial.fill(&one, |file| {
        disk.append(file, &bytes[..3]).and_then(|()| disk.sync(file))?;
        let seen =
            trial.holds(&one, &bytes[..3], "the synced bytes of an open file do not read back");
        let beside = trial.fill(&other, |file| disk.append(file, b"other"));
        disk.append(file, &[])
            .and_then(|()| disk.append(file, &bytes[3..]))
            .map(|()| seen.and(beside))
    })?;
    while_open?;
    disk.sync_existing(&one)?;
    [&*trial.name("a/b"), &trial.directory, ""]
        .into_iter()
        .try_for_each(|directory| disk.sync_directory(directory))?;
    trial.holds(&one, &bytes, "a file lacks some of what was appended")?;
    trial.holds(&other, b"other", "two open files were mixed up")
}

fn rename_moves(trial: &Trial<'_>) -> Verdict {
    let (disk, from, to) = (trial.disk()?, trial.put("from", b"bytes")?, trial.name("a/b/to"));
    disk.rename(&from, &to, Condition::Absent)?;
    trial.is_gone(&from)?;
    refused(
        disk.rename(&from, &trial.name("other"), Condition::Absent),
        Fault::NotFound,
        "`rename` of a free name",
    )?;
    trial.holds(&to, b"bytes", "the new name has other bytes")
}

fn rename_never_replaces(trial: &Trial<'_>) -> Verdict {
    let (from, to) = (trial.put("from", b"new")?, trial.put("to", b"first")?);
    refused(
        trial.disk()?.rename(&from, &to, Condition::Absent),
        Fault::Exists,
        "`rename` onto a name that is taken",
    )?;
    trial.lists("", &["from 3", "to 5"])
}

fn rename_checks_version(trial: &Trial<'_>) -> Verdict {
    let (disk, from, to) = (trial.disk()?, trial.put("from", b"new")?, trial.put("to", b"first")?);
    let (seen, other) = (trial.store.stat(&to)?, trial.store.stat(&from)?);
    if seen.version().is_empty() {
        return Ok(());
    }
    refused(
        disk.rename(&from, &to, Condition::Version(other.version())),
        Fault::Changed,
        "`rename` onto another version",
    )?;
    disk.rename(&from, &to, Condition::Version(seen.version()))?;
    trial.lists("", &["to 3"])
}

fn directories_keep_files(trial: &Trial<'_>) -> Verdict {
    let name = trial.put("a/file", b"bytes")?;
    trial.disk()?.remove_empty_directory(&trial.name("a"));
    trial.holds(&name, b"bytes", "the file has changed")
}

fn shortcuts_agree(trial: &Trial<'_>) -> Verdict {
    let (disk, bytes, copy) = (trial.disk()?, pattern(1000), trial.name("copy"));
    let source = trial.put("source", &bytes)?;
    let count = trial.fill(&copy, |file| {
        disk.append(file, &bytes[..10]).and_then(|()| disk.copy(file, &source, 10, 500))
    })?;
    require(count <= 500, "`copy` copied more than it was asked to")?;
    trial.holds(&copy, &bytes[..10 + count as usize], "`copy` gave other bytes than it counted")?;
    let continued = disk.crc32(&source, 10, 500, crc::update(0, &bytes[..10]))?;
    require(
        continued.is_none_or(|crc| crc == crc::update(0, &bytes[..510])),
        "`crc32` gave a wrong checksum",
    )?;
    require(disk.crc32(&source, 990, 11, 0)?.is_none(), "`crc32` vouched for bytes past the end")
}
