//! The rules of every store.

use super::trial::{Rule, Trial, Verdict, pattern, refused, require};
use crate::crc;
use crate::store::Fault;
use alloc::{format, vec, vec::Vec};

/// More than a page of S3.
const MANY: usize = 1100;

pub(super) const RULES: &[Rule] = &[
    (
        "put-reads-back",
        "`put` stores exactly its bytes, also none, and `stat` gives their count",
        put_reads_back,
    ),
    (
        "put-never-replaces",
        "`put` of a name that is taken gives `Exists`, and changes nothing",
        put_never_replaces,
    ),
    (
        "read-fills-the-buffer",
        "`read` starts at its offset, and fills the buffer unless the object ends first",
        read_fills,
    ),
    (
        "missing-is-not-found",
        "`stat` and `read` of a free name give `NotFound`, and a missing directory lists as empty",
        missing,
    ),
    (
        "list-one-level",
        "`list` gives the own names directly in a directory that start with the prefix, each once",
        list_one_level,
    ),
    ("list-every-page", "`list` goes through every page", list_every_page),
    ("names-are-exact", "a name is kept exactly, or else refused as `Invalid`", names_are_exact),
    ("delete-one", "`delete` removes one object, and succeeds for a name that is free", delete_one),
    (
        "metadata-follows-bytes",
        "a version tag changes when the bytes do, and a checksum is their CRC-32",
        metadata_follows,
    ),
];

fn put_reads_back(trial: &Trial<'_>) -> Verdict {
    trial.holds(&trial.put("empty", b"")?, b"", "an empty object does not read back")?;
    trial.holds(
        &trial.put("a/b/deep", &pattern(300))?,
        &pattern(300),
        "an object reads back as other bytes",
    )
}

fn put_never_replaces(trial: &Trial<'_>) -> Verdict {
    let name = trial.put("object", b"first")?;
    refused(trial.store.put(&name, b"second"), Fault::Exists, "a second `put`")?;
    trial.holds(&name, b"first", "a second `put` changed the object")
}

fn read_fills(trial: &Trial<'_>) -> Verdict {
    let bytes = pattern(100_000);
    let name = trial.put("object", &bytes)?;
    for (offset, length) in
        [(0, 100_000), (1, 70_000), (99_990, 50), (100_000, 10), (200_000, 10), (7, 0)]
    {
        let (mut buffer, rest) = (vec![0; length], bytes.get(offset..).unwrap_or_default());
        let count = trial.store.read(&name, offset as u64, &mut buffer)?;
        let seen =
            format!("{length} bytes from offset {offset} of 100,000 gave {count}, or other bytes");
        require(buffer.get(..count) == Some(&rest[..length.min(rest.len())]), &seen)?;
    }
    Ok(())
}

fn missing(trial: &Trial<'_>) -> Verdict {
    trial.lists("", &[])?;
    trial.put("object", b"")?;
    trial.is_gone(&trial.name("obj"))?;
    refused(
        trial.store.read(&trial.name("obj"), 0, &mut [0]),
        Fault::NotFound,
        "`read` of a free name",
    )
}

fn list_one_level(trial: &Trial<'_>) -> Verdict {
    for own in ["a/b/x", "a/x", "a/y", "ab/x", "ac", "ba"] {
        trial.put(own, own.as_bytes())?;
    }
    trial.lists("", &["a/", "ab/", "ac 2", "ba 2"])?;
    trial.lists("a", &["a/", "ab/", "ac 2"])?;
    Trial { directory: trial.name("a"), ..*trial }.lists("", &["b/", "x 3", "y 3"])
}

fn list_every_page(trial: &Trial<'_>) -> Verdict {
    (0..MANY).try_for_each(|number| trial.put(&format!("{number:04}"), b"").map(drop))?;
    let (found, expected) =
        (trial.list("")?, Vec::from_iter((0..MANY).map(|number| format!("{number:04} 0"))));
    require(found == expected, &format!("{MANY} objects are listed as {}", found.len()))
}

fn names_are_exact(trial: &Trial<'_>) -> Verdict {
    let mut kept = Vec::new();
    for own in [".dot", "Case", "a b", "a#?&=", "a%20b", "a+b", "case", "é日本"] {
        match trial.store.put(&trial.name(own), own.as_bytes()) {
            Err(error) if error.fault() == Fault::Invalid && !own.starts_with('.') => continue,
            // The core's own names are in lower case, so a store may fold it.
            Err(error) if error.fault() == Fault::Exists && own == "case" => continue,
            put => put?,
        }
        trial.holds(
            &trial.name(own),
            own.as_bytes(),
            &format!("{own:?} reads back as other bytes"),
        )?;
        kept.push(format!("{own} {}", own.len()));
    }
    trial.lists("", &Vec::from_iter(kept.iter().map(|entry| &**entry)))
}

fn delete_one(trial: &Trial<'_>) -> Verdict {
    let (name, _) = (trial.put("x", b"")?, trial.put("xy", b"")?);
    (0..2).try_for_each(|_| trial.store.delete(&name))?;
    trial.is_gone(&name)?;
    trial.lists("", &["xy 0"])
}

fn metadata_follows(trial: &Trial<'_>) -> Verdict {
    let name = trial.put("object", b"first")?;
    let (before, again) = (trial.store.stat(&name)?, trial.store.stat(&name)?);
    require(before.version() == again.version(), "the version changed by itself")?;
    require(
        before.crc32.is_none_or(|crc| crc == crc::update(0, b"first")),
        "the checksum is wrong",
    )?;
    // Made before the old one goes, so that it cannot have the same inode and time.
    let replaced = match trial.store.as_append() {
        Some(disk) => {
            let other = trial.put("other", b"other")?;
            trial
                .store
                .delete(&name)
                .and_then(|()| disk.rename(&other, &name, crate::store::Condition::Absent))
        }
        None => trial.store.delete(&name).and_then(|()| trial.store.put(&name, b"other")),
    };
    let after = replaced.and_then(|()| trial.store.stat(&name))?;
    require(
        after.version().is_empty() || after.version() != before.version(),
        "other bytes have the same version",
    )
}
