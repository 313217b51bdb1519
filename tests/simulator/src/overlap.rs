//! Calls that are under way together. A write lands at any moment before its answer. A read is made
//! as it starts, or only as it is waited for.

use crate::bucket::{Request, owned};
use crate::store::{Simulated, send};
use crate::world::{random, world};
use onceward_core::store::{
    Answer, Call, History, Multipart, Overlap, Pending, Store, StoreResult,
};

fn write(call: &'static str, request: Request) -> Pending<Answer> {
    let wait = send(call, request);
    Box::new(|| wait().map(|_| Answer::Done))
}

fn read(make: impl FnOnce() -> StoreResult<Answer> + Send + 'static) -> Pending<Answer> {
    if random(2) == 0 {
        return Box::new(make);
    }
    let answer = make();
    Box::new(|| answer)
}

/// A listing of more than two pages is too long.
fn unless_long(count: usize, answer: Answer) -> Answer {
    if count > 2 * world(|world| world.bucket().page) { Answer::TooMany } else { answer }
}

impl Overlap for Simulated {
    fn at_once(&self) -> u32 {
        world(|world| world.bucket().at_once)
    }

    fn start(&self, call: Call<'_>) -> Pending<Answer> {
        match call {
            Call::Put { name, bytes } => {
                let token = String::new();
                write(
                    "put",
                    Request::Put {
                        name: name.into(),
                        bytes: bytes.into(),
                        token,
                        condition: Some(None),
                    },
                )
            }
            Call::Delete { name } => write("delete", Request::Delete(name.into())),
            Call::Abort { upload } => write("abort", Request::Abort(upload.clone())),
            Call::Complete { upload, tags, condition } => {
                let is_careless = world(|world| world.bucket().drops_started_conditions);
                let condition = owned(condition.filter(|_| !is_careless));
                write(
                    "complete",
                    Request::Complete { upload: upload.clone(), tags: tags.into(), condition },
                )
            }
            Call::Begin { name, token } => {
                let token = token.unwrap_or_default().into();
                let wait = send("begin", Request::Begin { name: name.into(), token });
                Box::new(|| wait().map(Answer::Id))
            }
            Call::DeleteMany { names } => {
                let delete = |name: &String| send("delete", Request::Delete(name.clone()));
                let waits: Vec<_> = names.iter().map(delete).collect();
                Box::new(|| {
                    Ok(Answer::Deleted(waits.into_iter().map(|wait| wait().map(drop)).collect()))
                })
            }
            Call::Read { name, offset, length } => {
                let name = name.to_owned();
                read(move || {
                    let mut bytes = vec![0; length as usize];
                    let count = Self.read(&name, offset, &mut bytes)?;
                    Ok(Answer::Bytes(bytes[..count].into()))
                })
            }
            Call::Stat { name } => {
                let name = name.to_owned();
                read(move || Self.stat(&name).map(Answer::Metadata))
            }
            Call::List { directory, prefix } => {
                let [directory, prefix] = [directory, prefix].map(str::to_owned);
                read(move || {
                    let mut entries = Vec::new();
                    Self.list(&directory, &prefix, &mut |own, found| {
                        entries.push((own.into(), found.clone()))
                    })?;
                    Ok(unless_long(entries.len(), Answer::Entries(entries)))
                })
            }
            Call::Revisions { directory, prefix } => {
                let [directory, prefix] = [directory, prefix].map(str::to_owned);
                read(move || {
                    let revisions = Self.revisions(&directory, &prefix)?;
                    Ok(unless_long(revisions.len(), Answer::Revisions(revisions)))
                })
            }
            Call::Parts { upload } => {
                let upload = upload.clone();
                read(move || Self.parts(&upload).map(Answer::Parts))
            }
            Call::Uploads { name } => {
                let name = name.to_owned();
                read(move || Self.uploads(&name).map(Answer::Uploads))
            }
        }
    }
}
