//! The world behind the core's traits. Each call first asks the run what is to become of it.

use crate::bucket::{Request, owned, tag};
use crate::run::{self, Mishap};
use crate::world::{World, world};
use onceward_core::format::RECEIPTS_DIRECTORY;
use onceward_core::store::{
    Append, Condition, Exclusion, Fault, FileId, History, Metadata, Multipart, OpenUpload, Overlap,
    Part, PartLimits, Payload, Pending, Revision, Source, Store, StoreResult, Upload, Visit,
};

pub struct Simulated;

pub const STORE: &dyn Store = &Simulated;

/// Who may use the directory of the latest receipts is settled for the whole run.
fn pause(call: &str, name: &str) -> Option<Mishap> {
    let mishap = run::pause(call, name);
    match mishap {
        _ if !name.contains(RECEIPTS_DIRECTORY) => mishap,
        Some(Mishap::Kill | Mishap::PowerCut) => mishap,
        _ if world(|world| world.denies_receipts) => Some(Mishap::Refusal(Fault::Denied)),
        Some(Mishap::Refusal(Fault::Denied)) => Some(Mishap::Refusal(Fault::Failed)),
        _ => mishap,
    }
}

fn failure<T>(mishap: Mishap) -> StoreResult<T> {
    Err(match mishap {
        Mishap::Refusal(fault) => fault,
        Mishap::LostReply | Mishap::Late => Fault::OutcomeUnknown,
        Mishap::Kill | Mishap::PowerCut => Fault::Failed,
    }
    .into())
}

fn read<T>(
    call: &'static str,
    name: &str,
    look: impl FnOnce(&mut World) -> StoreResult<T>,
) -> StoreResult<T> {
    match pause(call, name) {
        None => world(look),
        Some(Mishap::LostReply | Mishap::Late) => Err(Fault::Transient.into()),
        Some(mishap) => failure(mishap),
    }
}

/// A change of the name `name` on the disk.
fn change<T>(
    call: &'static str,
    name: &str,
    act: impl FnOnce(&mut World) -> StoreResult<T>,
) -> StoreResult<T> {
    let act = || world(|world| world.watch(name, act));
    match pause(call, name) {
        None => act(),
        Some(mishap @ (Mishap::LostReply | Mishap::Late)) => act().and(failure(mishap)),
        Some(mishap) => failure(mishap),
    }
}

/// Sends a request. It lands at any moment from now on, at the latest when it is waited for.
pub fn send(call: &'static str, request: Request) -> Pending<String> {
    let name = request.object().to_owned();
    let mishap = pause(call, &name);
    if let Some(mishap @ (Mishap::Refusal(_) | Mishap::Kill | Mishap::PowerCut)) = mishap {
        return Box::new(move || failure(mishap));
    }
    let flight = world(|world| world.launch(request));
    Box::new(move || {
        let mishap = mishap.or_else(|| pause("wait for", &name));
        world(|world| match mishap {
            None => {
                world.land(flight);
                world.flights[flight].answer.take().unwrap()
            }
            Some(Mishap::LostReply) => {
                world.land(flight);
                failure(Mishap::LostReply)
            }
            // Once it is on its way, nobody can promise that nothing happened.
            Some(_) => {
                world.flights[flight].is_late = true;
                failure(Mishap::Late)
            }
        })
    })
}

fn fill(bytes: &[u8], offset: u64, buffer: &mut [u8]) -> usize {
    std::io::Read::read(&mut bytes.get(offset as usize..).unwrap_or_default(), buffer).unwrap()
}

fn checked(payload: Payload<'_>) -> Vec<u8> {
    let is_right = payload.crc32 == crc32fast::hash(payload.bytes);
    assert!(is_right || !world(|world| world.is_strict), "a payload has a wrong checksum");
    payload.bytes.into()
}

fn is_disk() -> bool {
    world(|world| world.is_disk())
}

impl Store for Simulated {
    fn put(&self, name: &str, bytes: &[u8]) -> StoreResult<()> {
        if !is_disk() {
            let request = Request::Put {
                name: name.into(),
                bytes: bytes.into(),
                token: String::new(),
                condition: Some(None),
            };
            return send("put", request)().map(drop);
        }
        let file = change("put", name, |world| world.disk().put_unsynced(name, bytes))?;
        // Others see the name before it is durable.
        match pause("sync the name of", name) {
            None => world(|world| world.disk().sync_link(name, file)),
            Some(_) => failure(Mishap::LostReply)?,
        }
        Ok(())
    }

    fn read(&self, name: &str, offset: u64, buffer: &mut [u8]) -> StoreResult<usize> {
        read("read", name, |world| {
            Ok(fill(world.get(name).ok_or(Fault::NotFound)?, offset, buffer))
        })
    }

    fn stat(&self, name: &str) -> StoreResult<Metadata> {
        read("stat", name, |world| world.stat(name))
    }

    fn list(&self, directory: &str, prefix: &str, visit: &mut Visit<'_>) -> StoreResult<()> {
        let mut after = None;
        loop {
            let (page, goes_on) = read("list", directory, |world| {
                Ok(world.list(directory, prefix, after.as_deref()))
            })?;
            page.iter().rev().for_each(|(key, found)| visit(key.trim_end_matches('/'), found));
            if !goes_on {
                return Ok(());
            }
            after = page.into_iter().next_back().map(|(key, _)| key);
        }
    }

    fn delete(&self, name: &str) -> StoreResult<()> {
        if !is_disk() {
            return send("delete", Request::Delete(name.into()))().map(drop);
        }
        change("delete", name, |world| {
            world.disk().delete(name);
            Ok(())
        })
    }

    fn as_append(&self) -> Option<&dyn Append> {
        is_disk().then_some(self)
    }

    fn as_multipart(&self) -> Option<&dyn Multipart> {
        (!is_disk()).then_some(self)
    }

    fn as_history(&self) -> Option<&dyn History> {
        (!is_disk()).then_some(self)
    }
}

fn sync(name: &str, find: impl FnOnce(&mut World) -> StoreResult<usize>) -> StoreResult<()> {
    let mishap = pause("sync", name);
    world(|world| {
        let file = find(world)?;
        match mishap {
            None => world.disk().sync(file),
            Some(Mishap::Kill | Mishap::PowerCut) => {}
            Some(_) => world.disk().fail_sync(file),
        }
        mishap.map_or(Ok(()), failure)
    })
}

impl Append for Simulated {
    fn create(&self, name: &str) -> StoreResult<FileId> {
        change("create", name, |world| world.disk().create(name)).map(|file| FileId(file as u64))
    }

    /// One that is refused leaves half of its bytes, as on a full disk.
    fn append(&self, file: FileId, bytes: &[u8]) -> StoreResult<()> {
        let mishap = pause("append", "");
        let length = match mishap {
            None | Some(Mishap::LostReply) => bytes.len(),
            Some(Mishap::Kill | Mishap::PowerCut) => 0,
            Some(_) => bytes.len() / 2,
        };
        world(|world| {
            let (is_strict, disk) = (world.is_strict, world.disk());
            let is_published = |(name, at): (&String, &usize)| {
                *at as u64 == file.0 && crate::workloads::is_output(name)
            };
            assert!(
                length == 0 || !is_strict || !disk.names().iter().any(is_published),
                "guarantee 2: a published file was appended to"
            );
            disk.files[file.0 as usize].bytes.extend(&bytes[..length]);
        });
        mishap.map_or(Ok(()), failure)
    }

    fn sync(&self, file: FileId) -> StoreResult<()> {
        sync("", |_| Ok(file.0 as usize))
    }

    fn close(&self, _: FileId) {}

    fn sync_existing(&self, name: &str) -> StoreResult<()> {
        sync(name, |world| world.disk().find(name))
    }

    fn sync_directory(&self, directory: &str) -> StoreResult<()> {
        read("sync the directory", directory, |world| world.disk().sync_directory(directory))
    }

    fn rename(&self, from: &str, to: &str, condition: Condition<'_>) -> StoreResult<()> {
        change("rename to", to, |world| world.disk().rename(from, to, condition))
    }
}

impl Multipart for Simulated {
    fn limits(&self) -> PartLimits {
        world(|world| world.bucket().limits)
    }

    fn exclusion(&self) -> Exclusion {
        if world(|world| world.bucket().is_proven) {
            Exclusion::Proven
        } else {
            Exclusion::Unproven
        }
    }

    fn remember_proven(&self) {
        world(|world| world.bucket().is_proven = true);
    }

    fn as_overlap(&self) -> Option<&dyn Overlap> {
        (self.at_once() > 1).then_some(self)
    }

    fn send(
        &self,
        name: &str,
        payload: Payload<'_>,
        token: Option<&str>,
        condition: Option<Condition<'_>>,
    ) -> Pending<()> {
        let (token, condition) = (token.unwrap_or_default().into(), owned(condition));
        let sent = send(
            "send",
            Request::Put { name: name.into(), bytes: checked(payload), token, condition },
        );
        Box::new(|| sent().map(drop))
    }

    fn begin(&self, name: &str, token: Option<&str>) -> StoreResult<String> {
        send("begin", Request::Begin { name: name.into(), token: token.unwrap_or_default().into() })(
        )
    }

    fn send_part(&self, upload: &Upload, number: u32, payload: Payload<'_>) -> Pending<String> {
        send(
            "send a part of",
            Request::Part { upload: upload.clone(), number, bytes: checked(payload) },
        )
    }

    fn copy_part(&self, upload: &Upload, number: u32, source: &Source) -> Pending<String> {
        send(
            "copy a part of",
            Request::Copy { upload: upload.clone(), number, source: source.clone() },
        )
    }

    fn complete(
        &self,
        upload: &Upload,
        tags: &[String],
        condition: Option<Condition<'_>>,
    ) -> StoreResult<()> {
        send(
            "complete",
            Request::Complete {
                upload: upload.clone(),
                tags: tags.into(),
                condition: owned(condition),
            },
        )()
        .map(drop)
    }

    fn abort(&self, upload: &Upload) -> StoreResult<()> {
        send("abort", Request::Abort(upload.clone()))().map(drop)
    }

    fn parts(&self, upload: &Upload) -> StoreResult<Vec<Part>> {
        read("list the parts of", &upload.name, |world| {
            let parts = &world.bucket().uploads.get(&upload.id).ok_or(Fault::NotFound)?.parts;
            Ok(parts
                .iter()
                .rev()
                .map(|(number, bytes)| Part { number: *number, tag: tag(bytes) })
                .collect())
        })
    }

    fn uploads(&self, name: &str) -> StoreResult<Vec<OpenUpload>> {
        read("list the uploads to", name, |world| {
            let ours = world.bucket().uploads.iter().filter(|(_, upload)| upload.name == name);
            Ok(ours.map(|(id, _)| OpenUpload { id: id.clone(), began: Some(0) }).collect())
        })
    }

    fn delete_many(&self, names: &[String]) -> Vec<StoreResult<()>> {
        names.iter().map(|name| self.delete(name)).collect()
    }
}

impl History for Simulated {
    fn revisions(&self, directory: &str, prefix: &str) -> StoreResult<Vec<Revision>> {
        read("list the revisions in", directory, |world| {
            Ok(world.bucket().revisions(directory, prefix))
        })
    }

    fn read_revision(
        &self,
        name: &str,
        revision: &str,
        offset: u64,
        buffer: &mut [u8],
    ) -> StoreResult<usize> {
        read("read a revision of", name, |world| {
            Ok(fill(world.bucket().bytes(name, Some(revision))?, offset, buffer))
        })
    }
}
