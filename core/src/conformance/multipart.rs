//! The rules of object stores.

use super::trial::{Broken, Rule, Trial, Verdict, pattern, refused, require};
use crate::store::{Condition, Fault, Multipart, Part, Payload, Source, Upload};
use crate::{crc, limits};
use alloc::{string::String, vec};

pub(super) const RULES: &[Rule] = &[
    (
        "send-checks-its-condition",
        "`send` gives `Exists` or `Changed` unless its condition holds, and replaces if it has none",
        send_checks,
    ),
    ("tokens-are-kept", "`stat` gives the token that `send` or `begin` was given", tokens_are_kept),
    (
        "complete-joins-the-parts",
        "an upload shows only once it is completed, as its parts in the order of their numbers",
        complete_joins,
    ),
    (
        "complete-checks-its-condition",
        "`complete` gives `Exists` or `Changed` unless its condition holds",
        complete_checks,
    ),
    (
        "complete-checks-the-tags",
        "a part's tag differs for other bytes, and `complete` gives `Changed` for an old one",
        complete_checks_tags,
    ),
    (
        "uploads-are-listed-and-aborted",
        "`uploads` and `parts` list what is open, and `abort` ends it, also twice",
        uploads_abort,
    ),
    (
        "delete-many-answers-each",
        "`delete_many` deletes each name, and gives one result for each",
        delete_many,
    ),
    (
        "revisions-read-back",
        "a revision that is listed is no longer current, and has the bytes that it had",
        revisions_read_back,
    ),
];

pub(super) fn payload(bytes: &[u8]) -> Payload<'_> {
    Payload { bytes, crc32: crc::update(0, bytes) }
}

impl Trial<'_> {
    pub(super) fn objects(&self) -> Verdict<&dyn Multipart> {
        self.store.as_multipart().ok_or_else(|| Broken("the store withdrew its capability".into()))
    }

    /// Runs `test` on a new upload, and leaves it open in no case.
    fn upload<T>(
        &self,
        own: &str,
        test: impl FnOnce(&dyn Multipart, &Upload) -> Verdict<T>,
    ) -> Verdict<T> {
        let (objects, name) = (self.objects()?, self.name(own));
        let upload = Upload { id: objects.begin(&name, Some("token"))?, name };
        let verdict = test(objects, &upload);
        let _ = objects.abort(&upload);
        verdict
    }

    fn complete(
        &self,
        bytes: &[u8],
        condition: Condition<'_>,
    ) -> Verdict<crate::store::StoreResult<()>> {
        self.upload("object", |objects, upload| {
            Ok(objects.complete(
                upload,
                &[objects.send_part(upload, 1, payload(bytes))()?],
                Some(condition),
            ))
        })
    }
}

/// `write` writes to `object` on a condition.
fn conditions_hold(
    trial: &Trial<'_>,
    write: impl Fn(&[u8], Condition<'_>) -> Verdict<crate::store::StoreResult<()>>,
) -> Verdict {
    let name = trial.name("object");
    write(b"first", Condition::Absent)??;
    let first = trial.store.stat(&name)?;
    refused(
        write(b"second", Condition::Absent)?,
        Fault::Exists,
        "a create-only write to a name that is taken",
    )?;
    write(b"third", Condition::Version(first.version()))??;
    refused(
        write(b"fourth", Condition::Version(first.version()))?,
        Fault::Changed,
        "a write that names an old version",
    )?;
    trial.holds(&name, b"third", "a write that was refused changed the object")
}

fn send_checks(trial: &Trial<'_>) -> Verdict {
    let (objects, name) = (trial.objects()?, trial.name("object"));
    conditions_hold(trial, |bytes, condition| {
        Ok(objects.send(&name, payload(bytes), None, Some(condition))())
    })?;
    objects.send(&name, payload(b"last"), None, None)()?;
    trial.holds(&name, b"last", "a `send` with no condition did not replace the object")
}

fn complete_checks(trial: &Trial<'_>) -> Verdict {
    conditions_hold(trial, |bytes, condition| trial.complete(bytes, condition))
}

fn tokens_are_kept(trial: &Trial<'_>) -> Verdict {
    trial.objects()?.send(&trial.name("sent"), payload(b""), Some("token"), None)()?;
    trial.complete(b"bytes", Condition::Absent)??;
    for (name, token) in [
        (trial.name("sent"), "token"),
        (trial.name("object"), "token"),
        (trial.put("put", b"")?, ""),
    ] {
        require(
            trial.store.stat(&name)?.token() == token,
            "an object has another token than it was given",
        )?;
    }
    Ok(())
}

fn complete_joins(trial: &Trial<'_>) -> Verdict {
    let size = trial.objects()?.limits().part_size;
    require((1..=limits::CHUNK).contains(&size), "the part size is not from 1 byte to 64 MiB")?;
    let (bytes, size) = (pattern(size as usize + 2), size as usize);
    let name = trial.put("source", &bytes[size - 1..])?;
    let version = Some(trial.store.stat(&name)?.version().into())
        .filter(|version: &String| !version.is_empty());
    trial.upload("object", |objects, upload| {
        let second = objects.copy_part(
            upload,
            2,
            &Source { name, revision: None, version, offset: 1, length: 1 },
        );
        let tags = [objects.send_part(upload, 1, payload(&bytes[..size]))()?, second()?];
        trial.is_gone(&upload.name)?;
        objects.complete(upload, &tags, None)?;
        trial.holds(
            &upload.name,
            &bytes[..=size],
            "a sent part and a copied range make other bytes",
        )
    })
}

fn complete_checks_tags(trial: &Trial<'_>) -> Verdict {
    trial.upload("object", |objects, upload| {
        let old = objects.send_part(upload, 1, payload(b"first"))()?;
        require(
            objects.send_part(upload, 1, payload(b"other"))()? != old,
            "other bytes have the same tag",
        )?;
        match objects.complete(upload, &[old], None) {
            // Some servers keep each version of a part, and take the one that is named.
            Ok(()) => {
                trial.holds(&upload.name, b"first", "`complete` took a part with another tag")
            }
            answer => refused(answer, Fault::Changed, "`complete` with an old tag"),
        }
    })
}

fn uploads_abort(trial: &Trial<'_>) -> Verdict {
    trial.upload("object-beside", |_, _| {
        trial.upload("object", |objects, upload| {
            let tag = objects.send_part(upload, 2, payload(b"bytes"))()?;
            require(
                objects.parts(upload)? == [Part { number: 2, tag }],
                "`parts` does not give the part as it was sent",
            )?;
            let open = objects.uploads(&upload.name)?;
            require(
                open.iter().map(|open| &open.id).eq([&upload.id]),
                "`uploads` does not give exactly this name's upload",
            )?;
            (0..2).try_for_each(|_| objects.abort(upload))?;
            require(
                objects.uploads(&upload.name)?.is_empty(),
                "an aborted upload is still listed",
            )?;
            refused(
                objects.send_part(upload, 1, payload(b"bytes"))(),
                Fault::NotFound,
                "a part for an aborted upload",
            )
        })
    })
}

fn delete_many(trial: &Trial<'_>) -> Verdict {
    let (names, _) = (
        [trial.put("one", b"")?, trial.name("free"), trial.put("<&two>", b"")?],
        trial.put("kept", b"")?,
    );
    let results = trial.objects()?.delete_many(&names);
    require(results.len() == names.len(), "the results are not as many as the names")?;
    results.into_iter().try_for_each(|result| result)?;
    trial.lists("", &["kept 0"])
}

fn revisions_read_back(trial: &Trial<'_>) -> Verdict {
    let (name, Some(history)) = (trial.put("object", b"first")?, trial.store.as_history()) else {
        return Ok(());
    };
    trial.objects()?.send(&name, payload(b"second"), None, None)()?;
    history.revisions(&trial.directory, "obj")?.iter().try_for_each(|revision| {
        let mut buffer = vec![0; 9];
        let count = history.read_revision(&name, &revision.id, 1, &mut buffer)?;
        let is_first =
            (&*revision.name, revision.size, buffer.get(..count)) == ("object", 5, Some(b"irst"));
        require(is_first, "a revision is not the object that was replaced")
    })
}
