//! The rule of a store that starts calls without waiting for them.

use super::multipart::payload;
use super::trial::{Broken, Rule, Trial, Verdict, refused, require};
use crate::store::{Answer, Call, Condition, Fault, Overlap, Upload};
use alloc::{format, vec::Vec};

pub(super) const RULES: &[Rule] = &[(
    "started-calls-agree",
    "a call that is started answers and fails as the method of the same name does",
    started_calls_agree,
)];

fn started_calls_agree(trial: &Trial<'_>) -> Verdict {
    let overlap = trial.objects()?.as_overlap();
    let overlap = overlap.ok_or_else(|| Broken("the store withdrew its capability".into()))?;
    basic_calls(trial, overlap)?;
    calls_of_uploads(trial, overlap)
}

fn basic_calls(trial: &Trial<'_>, overlap: &dyn Overlap) -> Verdict {
    let names: Vec<_> = (0..4).map(|number| trial.name(&format!("{number}"))).collect();
    let puts: Vec<_> = names
        .iter()
        .map(|name| overlap.start(Call::Put { name, bytes: name.as_bytes() }))
        .collect();
    puts.into_iter().try_for_each(|wait| wait().map(drop))?;
    let again = overlap.start(Call::Put { name: &names[0], bytes: b"other" })();
    refused(again, Fault::Exists, "a started put to a name that is taken")?;

    // They are waited for in the opposite order.
    let read = |name| (name, overlap.start(Call::Read { name, offset: 1, length: 8192 }));
    let reads: Vec<_> = names.iter().map(|name| read(name)).collect();
    for (name, wait) in reads.into_iter().rev() {
        let is_right = matches!(wait()?, Answer::Bytes(bytes) if bytes == name.as_bytes()[1..]);
        require(is_right, "a started read gives other bytes")?;
    }

    let found = trial.store.stat(&names[0])?;
    let answer = overlap.start(Call::Stat { name: &names[0] })()?;
    let is_right = matches!(answer, Answer::Metadata(told) if told == found);
    require(is_right, "a started `stat` gives other metadata")?;
    let answer = overlap.start(Call::List { directory: &trial.directory, prefix: "1" })()?;
    let is_right = matches!(answer, Answer::Entries(all) if all.iter().map(|it| &it.0).eq(["1"]));
    require(is_right, "a started `list` gives other entries")?;

    overlap.start(Call::Delete { name: &names[0] })()?;
    let answer = overlap.start(Call::DeleteMany { names: &names[1..] })()?;
    let is_right = matches!(answer, Answer::Deleted(results) if results.len() == names.len() - 1);
    require(is_right, "a started `delete_many` does not give one result for each name")?;
    trial.lists("", &[])
}

fn calls_of_uploads(trial: &Trial<'_>, overlap: &dyn Overlap) -> Verdict {
    let objects = trial.objects()?;
    let name = trial.put("taken", b"")?;
    let Answer::Id(id) = overlap.start(Call::Begin { name: &name, token: None })()? else {
        return Err(Broken("a started `begin` gives no id".into()));
    };
    let upload = &Upload { name, id };

    let try_open_upload = || {
        let tags = &[objects.send_part(upload, 1, payload(b"bytes"))()?];
        let parts = objects.parts(upload)?;
        let answer = overlap.start(Call::Parts { upload })()?;
        let is_right = matches!(answer, Answer::Parts(told) if told == parts);
        require(is_right, "a started `parts` gives other parts")?;
        let answer = overlap.start(Call::Uploads { name: &upload.name })()?;
        let is_right =
            matches!(answer, Answer::Uploads(open) if open.iter().any(|it| it.id == upload.id));
        require(is_right, "a started `uploads` lacks an open upload")?;

        let condition = Some(Condition::Absent);
        let answer = overlap.start(Call::Complete { upload, tags, condition })();
        refused(answer, Fault::Exists, "a started `complete` to a name that is taken")
    };
    let verdict = try_open_upload();
    overlap.start(Call::Abort { upload })()?;
    verdict?;
    require(objects.uploads(&upload.name)?.is_empty(), "a started `abort` leaves the upload")
}
